import itertools
import math
from dataclasses import dataclass

from mtiac.dialects import build, mtia
from mtiac.dialects.build import shape_of
from mtiac.dialects.cores import hinted_core, use_one_core
from mtiac.dialects.launch import is_program_loop
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import (
    LOOPS,
    ancestor_in,
    ancestors,
    block_of,
    body_of,
    closure,
    loop_depth,
    ops_in,
    owner_of,
    walk,
)
from mtiac.dialects.views import accesses_of, buffer_of, is_memory, read_buffers, written_buffer
from mtiac.passes.analysis.aliases import (
    ORDERED,
    READS,
    WRITES,
    conflict,
    is_fence,
    reads_constant_memory,
    written_groups,
)
from mtiac.passes.analysis.slices import backward_slice, core_slices, dma_guards
from mtiac.passes.base import Pass
from mtiac.target.registers import SCALAR_CORE, VECTOR_CORE

SHORTEST_SPLIT_CHAIN = 4
LONGEST_SPLIT_COMMAND = 4096  # elements
LATENCY_IN_ELEMENTS = 512  # what the SE could do while a result is on its way
FIRST_STAGE_SHARE = 0.6  # of a chain; the second stage has the stores to issue too


@dataclass(frozen=True)
class ScheduleDma(Pass):
    """Moves the first stage of the software pipeline to the scalar core, which then runs ahead by itself.

    That stage is every load that needs nothing from the vector core, every matrix product of such loads alone, and
    the first half of a chain of short SE commands, whose latencies the second half then fills. It gets as many
    iterations and programs ahead as the circular buffers between the cores have slots, under any control flow and with
    no prologue or epilogue.

    Before:
        scf.for { mtia.dma_in %k; mtia.matmul %s, %q, %k, 0; mtia.unary %p, %s }
    After:
        scf.for { mtia.dma_in %k {core = 0}; mtia.matmul %s, %q, %k, 0 {core = 0}; mtia.unary %p, %s }
    """

    def run(self, function: ir.Operation) -> None:
        stage = _FirstStage(function)
        while misfits := stage.misfits(stage.mark()):
            stage.candidates = [each for each in stage.candidates if each not in misfits]


def _first_half(loop: ir.Operation) -> list[ir.Operation]:
    """The first half of a loop's SE commands, if they are short enough for the latency between them to matter."""
    chain = [op for op in ops_in(body_of(loop)) if op.name in (*mtia.SE_OPS, "mtia.reduce")]
    sizes = [math.prod(shape_of(op.operands[0].type)) for op in chain]
    if len(chain) < SHORTEST_SPLIT_CHAIN or max(sizes) > LONGEST_SPLIT_COMMAND:
        return []
    ends = list(itertools.accumulate(size + LATENCY_IN_ELEMENTS for size in sizes))
    return [op for op, end in zip(chain, ends, strict=True) if end <= ends[-1] * FIRST_STAGE_SHARE]


class _FirstStage:
    def __init__(self, function: ir.Operation) -> None:
        self.function, self.written = function, written_groups(function)
        self.accesses = walk(function, *ORDERED)
        self.writers: dict[ir.Value, list[ir.Operation]] = {}
        guards = dma_guards(function)
        for op in walk(function):
            if (buffer := written_buffer(op)) is not None:
                self.writers.setdefault(buffer, []).extend([*guards.get(op, ()), op])
        loops = [op for op in walk(function, "scf.for") if not walk(op, "mtia.matmul")]
        self.leading = {written_buffer(op) for loop in loops for op in _first_half(loop)}
        # The buffers that the scalar core could fill, each with the accesses to buffers that this takes.
        self.uses = {each: uses for each in self.writers if (uses := self._uses_of(each)) is not None}
        self.inputs = {each: {used for _, used in uses} - {each} for each, uses in self.uses.items()}
        self.candidates = list(self.uses)

    def _uses_of(self, buffer: ir.Value) -> list[tuple[ir.Operation, ir.Value]] | None:
        writers = self.writers[buffer]
        if "carried" in owner_of(buffer).attributes or hinted_core(writers[0].location) == VECTOR_CORE:
            return None
        needed = backward_slice(writers)
        if not all(map(self._may_run_ahead, needed)):
            return None
        return [(op, buffer) for op in writers] + [(op, each) for op in needed for each in read_buffers(op)]

    def _may_run_ahead(self, op: ir.Operation) -> bool:
        if op.name in ("mtia.write", "mtia.lanes", "mtia.re_reduce", *mtia.ATOMIC_OPS):
            return False
        if op.name not in READS or reads_constant_memory(op, self.written):
            return True
        # Both cores may repeat a scalar load, so they have to see the same value.
        if op.name == "mtia.load" or any(map(is_fence, self.accesses)):
            return False
        loops = [each for each in ancestors(op) if each.name in LOOPS and not is_program_loop(each)]
        same_loop = walk(loops[-1], *WRITES) if loops else []
        return not conflict(op, self.accesses[: self.accesses.index(op)] + same_loop)

    def _is_wanted(self, buffer: ir.Value) -> bool:
        writers = self.writers[buffer]
        if buffer in self.leading or hinted_core(writers[0].location) == SCALAR_CORE:
            return True
        return loop_depth(owner_of(buffer)) > 0 and any(
            op.name == "mtia.dma_in" or (op.name == "mtia.matmul" and not is_memory(op.operands[3])) for op in writers
        )

    def mark(self) -> list[ir.Value]:
        """Gives the scalar core the candidates that are wanted and have all their inputs, and says which they are."""
        possible: set[ir.Value] = set()
        for buffer in self.candidates:  # in program order, so inputs come first
            if self.inputs[buffer] <= possible:
                possible.add(buffer)
        ahead = closure(filter(self._is_wanted, possible), self.inputs.__getitem__)
        use_one_core(self.function)
        for op in (op for buffer in ahead for op in self.writers[buffer]):
            op.attributes["core"] = build.attribute(SCALAR_CORE)
        return ahead

    def misfits(self, ahead: list[ir.Value]) -> set[ir.Value]:
        """The buffers that must leave the stage after all."""
        behind = core_slices(self.function)[VECTOR_CORE]
        late = {each for each in ahead if any(_is_handed_over(op, used, behind) for op, used in self.uses[each])}
        # PEs may reach one broadcast by different branches, and must all issue it from the same core.
        broadcasts = [op for op in self.accesses if "direction" in op.attributes]
        if any(op in behind for op in broadcasts):
            late |= {buffer_of(op.operands[0]) for op in broadcasts if op not in behind}
        return late


def _is_handed_over(op: ir.Operation, buffer: ir.Value, behind: set[ir.Operation]) -> bool:
    """Whether the vector core, which runs `behind`, has its hands on `buffer` by the time of `op`."""
    block = block_of(buffer)
    holder = ancestor_in(block, op)
    return any(
        not holder.is_before_in_block(ancestor_in(block, each)) for each in accesses_of(buffer) if each in behind
    )
