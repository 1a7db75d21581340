from collections.abc import Iterable

from mtiac.dialects import mtia
from mtiac.dialects.mtia import buffer_bytes
from mtiac.ir.control import when
from mtiac.ir.edit import before
from mtiac.ir.flow import depends_on, flows_into
from mtiac.ir.ints import Int, both, choose, ints
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import ancestors, closure, ops_in, producer, walk
from mtiac.ir.types import bytes_of, element_of, integer
from mtiac.passes.analysis.aliases import groups_of, reads_constant_memory, written_groups
from mtiac.passes.analysis.lifetimes import lifetimes, pack
from mtiac.passes.analysis.slices import is_program_loop
from mtiac.passes.analysis.strides import REMAINDERS
from mtiac.passes.base import Pass
from mtiac.passes.building.commands import Block
from mtiac.passes.building.views import View

SHORTEST_ROW = 1024  # bytes; a shorter one is fetched in the time that a core takes to look for it
CACHES_TO_LOCAL_MEMORY = 8  # a cache is this fraction of it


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

    def run(self, function: func.FuncOp) -> None:
        local, written = self.machine.local.bytes, written_groups(function)
        size = local // CACHES_TO_LOCAL_MEMORY // 16 * 16
        sharing: dict[object, list[mtia.DmaIn]] = {}
        for op in walk(function, mtia.DmaIn):
            if reads_constant_memory(op, written) and _is_row(op, size // 2):
                sharing.setdefault((groups_of(op), op.core, element_of(op.out.type)), []).append(op)
        axes = _axes_among(walk(function, arith.TruncIOp))
        wanted = [loads for loads in sharing.values() if _loops_twice(loads) or all(_repeats(x, axes) for x in loads)]
        # Half of local memory is left for deepening the circular buffers.
        spare = local // 2 - pack(lifetimes(function, self.machine))[1] if wanted else 0
        for loads in wanted[: max(spare // size, 0)]:
            with before(ops_in(function.entry_block)[0]), unnamed(loads[0].location):
                cache = _Cache(size, loads[0])
            for op in loads:
                with before(op):
                    cache.serve(op)
                op.erase()


def _is_row(load: mtia.DmaIn, most_bytes: int) -> bool:
    out = View.of(load.out)
    if len(out.shape) != 1 or load.is_pinned or not any(map(is_program_loop, ancestors(load))):
        return False
    return Block.of(load).is_contiguous(out.element_bytes) and SHORTEST_ROW <= buffer_bytes(out.buffer) <= most_bytes


def _repeats(load: mtia.DmaIn, axes: set[int]) -> bool:
    """Whether programs that differ along some axis of the grid can have the same address."""

    def sources(value: ir.Value) -> list[ir.Value]:
        op = producer(value)
        # A remainder that is counted comes out of a branch, whose other arm divides.
        arms = (flows_into(value) or []) if isinstance(op, scf.IfOp) else [value]
        is_remainder = any(isinstance(producer(each), REMAINDERS) for each in arms)
        return [] if op is not None and (is_remainder or _axes_among([op])) else depends_on(value)

    return _axes_among(op for op in map(producer, closure([load.address], sources)) if op is not None) != axes


def _axes_among(ops: Iterable[ir.OpView]) -> set[int]:
    return {axis for op in ops if (axis := mtia.PROGRAM_AXIS.of(op)) is not None}


def _loops_twice(loads: list[mtia.DmaIn]) -> bool:
    loops = {next(each for each in ancestors(op) if isinstance(each, scf.ForOp)) for op in loads}
    return len([each for each in loops if not is_program_loop(each)]) > 1


class _Cache:
    """The global addresses from `low` to `high`, held from byte `start` on."""

    def __init__(self, size: int, like: mtia.DmaIn) -> None:
        element = element_of(like.out.type)
        self._size, self._core = size, like.core
        self._data, self._state = View.new([size // bytes_of(element)], element), View.new([3], integer(64))
        self._save(Int(0), Int(0), Int(0))

    def _save(self, *state: Int) -> None:
        for slot, value in enumerate(state):
            self._state.write([slot], value.value, self._core)

    def serve(self, load: mtia.DmaIn) -> None:
        out, (address, count, stride) = View.of(load.out), ints([load.address, *load.sizes, *load.strides])
        low, high, start = (Int(self._state.read([slot])) for slot in range(3))
        end, half = address + count * stride, self._size // 2
        adjoins = both(both(low <= address, address <= high), start + (end - low) <= self._size)
        # Short runs take the two halves in turn, so that one is fetched while the other is still being read.
        start = choose(adjoins, start, choose(both(start.equals(0), high - low <= half), half, 0))
        low, high = choose(adjoins, low, address), choose(adjoins, high, address)
        place = View(self._data.buffer, out.element, out.shape, (1,), start + (address - low))
        with when(high < end):
            load.like(out=place)
            self._save(low, end, start)
        mtia.Copy(out=out, source=place, sizes=[count], core=self._core)
