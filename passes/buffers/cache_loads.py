from dataclasses import dataclass

from mtiac.dialects import build, commands, mtia
from mtiac.dialects.commands import Block
from mtiac.dialects.control import when
from mtiac.dialects.cores import core_of, on_core
from mtiac.dialects.edit import before
from mtiac.dialects.ints import Int, both, choose
from mtiac.dialects.launch import is_program_loop
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import ancestors, attribute_of, body_of, bytes_of, closure, depends_on, ops_in, producer, walk
from mtiac.dialects.views import View, buffer_bytes
from mtiac.passes.analysis.aliases import groups_of, reads_constant_memory, written_groups
from mtiac.passes.analysis.lifetimes import lifetimes, pack
from mtiac.passes.analysis.strides import REMAINDERS
from mtiac.passes.base import Pass

CACHES_TO_LOCAL_MEMORY = 8  # a cache is this fraction of it


@dataclass(frozen=True)
class CacheLoads(Pass):
    """Keeps in local memory the rows that a PE is likely to load again: a bias, or a row that is passed over twice.

    A cache holds one run of global addresses, which grows as loads adjoin it and starts afresh when one does not. It
    only ever fetches what the kernel asked for, and only from memory that the kernel never writes.

    Before:
        mtia.dma_in %x, %bias + (%i % %width) * 4, %n
    After:
        scf.if not cached { mtia.dma_in %cache[%offset], %address, %n }
        mtia.copy %x, %cache[%offset], %n
    """

    def run(self, function: ir.Operation) -> None:
        local, written = self.machine.local.bytes, written_groups(function)
        size = local // CACHES_TO_LOCAL_MEMORY // 16 * 16
        sharing: dict[object, list[ir.Operation]] = {}
        for op in walk(function, "mtia.dma_in"):
            if reads_constant_memory(op, written) and _is_row(op, size // 2):
                sharing.setdefault((groups_of(op), core_of(op), build.element_of(op.operands[0].type)), []).append(op)
        axes = {attribute_of(op, "program_axis") for op in walk(function, "arith.trunci")} - {None}
        wanted = [loads for loads in sharing.values() if _loops_twice(loads) or all(_repeats(x, axes) for x in loads)]
        # Half of local memory is left for deepening the circular buffers.
        spare = local // 2 - pack(lifetimes(function, self.machine))[1] if wanted else 0
        for loads in wanted[: max(spare // size, 0)]:
            with before(ops_in(body_of(function))[0]), loads[0].location:
                cache = _Cache(size, loads[0])
            for op in loads:
                with before(op):
                    cache.serve(op)
                op.erase()


def _is_row(load: ir.Operation, most_bytes: int) -> bool:
    out = View.of(load.operands[0])
    if len(out.shape) != 1 or mtia.is_pinned(load) or not any(map(is_program_loop, ancestors(load))):
        return False
    return Block.of(load).is_contiguous(out.element_bytes) and buffer_bytes(out.buffer) <= most_bytes


def _repeats(load: ir.Operation, axes: set[int]) -> bool:
    """Whether programs that differ along some axis of the grid can have the same address."""

    def sources(value: ir.Value) -> list[ir.Value]:
        op = producer(value)
        return (
            [] if op is not None and (op.name in REMAINDERS or "program_axis" in op.attributes) else depends_on(value)
        )

    ops = [op for op in map(producer, closure([load.operands[1]], sources)) if op is not None]
    return {attribute_of(op, "program_axis") for op in ops} - {None} != axes


def _loops_twice(loads: list[ir.Operation]) -> bool:
    loops = {next(each for each in ancestors(op) if each.name == "scf.for") for op in loads}
    return len([each for each in loops if not is_program_loop(each)]) > 1


class _Cache:
    """The global addresses from `low` to `high`, held from byte `start` on."""

    def __init__(self, size: int, like: ir.Operation) -> None:
        element = build.element_of(like.operands[0].type)
        self._size, self._core = size, on_core(core_of(like))
        self._data, self._state = View.new([size // bytes_of(element)], element), View.new([3], build.integer(64))
        self._save(Int(0), Int(0), Int(0))

    def _save(self, *state: Int) -> None:
        for slot, value in enumerate(state):
            build.create("mtia.write", [self._state.buffer, Int(8 * slot).value, value.value], **self._core)

    def serve(self, load: ir.Operation) -> None:
        out, (address, count, stride) = View.of(load.operands[0]), Block.of(load).numbers
        low, high, start = (Int(self._state.read([slot])) for slot in range(3))
        end, half = address + count * stride, self._size // 2
        adjoins = both(both(low <= address, address <= high), start + (end - low) <= self._size)
        # Short runs take the two halves in turn, so that one is fetched while the other is still being read.
        start = choose(adjoins, start, choose(both(start.equals(0), high - low <= half), half, 0))
        low, high = choose(adjoins, low, address), choose(adjoins, high, address)
        place = View(self._data.buffer, out.element, out.shape, (1,), start + (address - low))
        with when(high < end):
            commands.like(load, [place], [address, count, stride])
            self._save(low, end, start)
        commands.command("mtia.copy", [out, place], [count], **self._core)
