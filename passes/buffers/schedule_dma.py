import itertools
from math import prod

from mtiac.dialects import mtia
from mtiac.dialects.mtia import Core, accesses_of, buffer_of
from mtiac.ir.definition import Trait
from mtiac.ir.locations import hinted_core
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import (
    LOOPS,
    ancestor_in,
    ancestors,
    block_of,
    blocks_of,
    closure,
    is_a,
    loop_depth,
    ops_in,
    owner_of,
    parent_of,
    producer,
    walk,
)
from mtiac.ir.types import is_memory
from mtiac.passes.analysis.aliases import ORDERED, conflict, is_fence, reads_constant_memory, written_groups
from mtiac.passes.analysis.buffers import read_buffers, written_buffer
from mtiac.passes.analysis.slices import backward_slice, core_slice, dma_guards, is_program_loop
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.target.costs import Costs

SHORTEST_SPLIT_CHAIN = 4  # so that each core has a wait of its own for the other to fill
FIRST_STAGE_SHARE = 0.6  # of a chain; the second stage has the stores to issue too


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

    def run(self, function: func.FuncOp) -> None:
        stage = _FirstStage(function, Costs(self.machine))
        while misfits := stage.misfits(stage.mark()):
            stage.candidates = [each for each in stage.candidates if each not in misfits]


def _first_half(loop: ir.OpView, costs: Costs) -> list[mtia.Command]:
    """The first half of a loop's SE commands, if they are short enough for the latency between them to matter."""
    body = ops_in(blocks_of(loop)[-1])
    chain: list[mtia.Command] = [op for op in body if isinstance(op, mtia.SeCommand | mtia.Reduce)]
    sizes = [prod(op.shape) for op in chain]
    if len(chain) < SHORTEST_SPLIT_CHAIN or not costs.is_wait_worth_hiding(max(sizes)):
        return []
    ends = list(itertools.accumulate(map(costs.chained_se, sizes)))
    return [op for op, end in zip(chain, ends, strict=True) if end <= ends[-1] * FIRST_STAGE_SHARE]


class _FirstStage:
    def __init__(self, function: func.FuncOp, costs: Costs) -> None:
        self.function, self.written = function, written_groups(function)
        self.accesses = walk(function, *ORDERED)
        self.writers: dict[ir.Value, list[ir.OpView]] = {}
        guards = dma_guards(function)
        for op in walk(function):
            if (buffer := written_buffer(op)) is not None:
                self.writers.setdefault(buffer, []).extend([*guards.get(op, ()), op])
        loops = [op for op in walk(function, *LOOPS) if not walk(op, mtia.Matmul)]
        self.leading = {written_buffer(op) for loop in loops for op in _first_half(loop, costs)}
        # The buffers that the scalar core could fill, each with the accesses to buffers that this takes.
        self.uses = {each: uses for each in self.writers if (uses := self._uses_of(each)) is not None}
        self.inputs = {each: {used for _, used in uses} - {each} for each, uses in self.uses.items()}
        self.candidates = list(self.uses)

    def _uses_of(self, buffer: ir.Value) -> list[tuple[ir.OpView, ir.Value]] | None:
        writers = self.writers[buffer]
        if _is_carried(buffer) or hinted_core(writers[0].location) == Core.VECTOR:
            return None
        needed = backward_slice(writers)
        if not all(map(self._may_run_ahead, needed)):
            return None
        return [(op, buffer) for op in writers] + [(op, each) for op in needed for each in read_buffers(op)]

    def _may_run_ahead(self, op: ir.OpView) -> bool:
        if is_a(op, mtia.Write, mtia.Lanes, mtia.ReReduce, mtia.Atomic):
            return False
        if not is_a(op, Trait.LOADS) or reads_constant_memory(op, self.written):
            return True
        # Both cores may repeat a scalar load, so they have to see the same value.
        if isinstance(op, mtia.Load) or any(map(is_fence, self.accesses)):
            return False
        loops = [each for each in ancestors(op) if isinstance(each, LOOPS) and not is_program_loop(each)]
        same_loop = walk(loops[-1], Trait.STORES) if loops else []
        return not conflict(op, self.accesses[: self.accesses.index(op)] + same_loop)

    def _is_wanted(self, buffer: ir.Value) -> bool:
        writers = self.writers[buffer]
        if buffer in self.leading or hinted_core(writers[0].location) == Core.SCALAR:
            return True
        return loop_depth(owner_of(buffer)) > 0 and (
            any(isinstance(op, mtia.DmaIn) or (isinstance(op, mtia.Matmul) and not is_memory(op.c)) for op in writers)
            or (all(isinstance(op, mtia.Copy) for op in writers) and any(map(_waits_for_data, accesses_of(buffer))))
        )

    def mark(self) -> list[ir.Value]:
        """Gives the scalar core the candidates that are wanted and have all their inputs, and says which they are."""
        possible: set[ir.Value] = set()
        for buffer in self.candidates:  # in program order, so inputs come first
            if self.inputs[buffer] <= possible:
                possible.add(buffer)
        ahead = closure(filter(self._is_wanted, possible), self.inputs.__getitem__)
        commands.use_one_core(self.function)
        for op in (op for buffer in ahead for op in self.writers[buffer]):
            op.core = Core.SCALAR
        return ahead

    def misfits(self, ahead: list[ir.Value]) -> set[ir.Value]:
        """The buffers that must leave the stage after all."""
        behind = core_slice(self.function, Core.VECTOR)
        late = {each for each in ahead if any(_is_handed_over(op, used, behind) for op, used in self.uses[each])}
        # PEs may reach one broadcast by different branches, and must all issue it from the same core.
        broadcasts = [op for op in self.accesses if isinstance(op, mtia.DmaIn) and op.direction is not None]
        if any(op in behind for op in broadcasts):
            late |= {buffer_of(op.out) for op in broadcasts if op not in behind}
        return late


def _waits_for_data(op: ir.OpView) -> bool:
    """The vector core and the DPE would stand idle while the MLU, and the SE before it, unpack a load for them."""
    return isinstance(op, mtia.Matmul) or (isinstance(op, mtia.Read) and isinstance(parent_of(op), mtia.Lanes))


def _is_carried(buffer: ir.Value) -> bool:
    made = producer(buffer, mtia.Alloc)
    return made is not None and made.carried


def _is_handed_over(op: ir.OpView, buffer: ir.Value, behind: set[ir.OpView]) -> bool:
    """Whether the vector core, which runs `behind`, has its hands on `buffer` by the time of `op`."""
    block = block_of(buffer)
    holder = ancestor_in(block, op)
    return any(
        not holder.is_before_in_block(ancestor_in(block, each)) for each in accesses_of(buffer) if each in behind
    )
