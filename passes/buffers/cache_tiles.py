from dataclasses import replace
from functools import reduce
from math import prod

from mtiac.dialects import mtia
from mtiac.dialects.mtia import buffer_bytes, buffer_of
from mtiac.ir.control import branch, when
from mtiac.ir.edit import before
from mtiac.ir.flow import depends_on
from mtiac.ir.ints import Int, both, choose, ints
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import ancestors, closure, constant_of, is_available, ops_in, owner_of, producer, walk
from mtiac.ir.types import bytes_of, integer
from mtiac.passes.analysis.aliases import reads_constant_memory, written_groups
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE, lifetimes, pack
from mtiac.passes.analysis.slices import is_program_loop
from mtiac.passes.analysis.variation import QUOTIENTS, REMAINDERS
from mtiac.passes.base import Pass
from mtiac.passes.building.views import View, dense_strides

SMALLEST_TILE = 4096  # bytes; a smaller one arrives before a core has looked for it
SLOTS_KEPT = 3  # for each buffer that DMA fills or empties, before any memory goes to the cache
TILES_IN_A_LOOP, TILES_OUTSIDE = 32, 2  # that one load may keep; zigzag gives a PE two kinds of program


class CacheTiles(Pass):
    """Keeps in local memory the tiles that a PE's later programs are likely to load again, as all heads do one matrix.

    Those are the tiles whose address the grid's last axis reaches only through a division. Programs go round them in
    one order, so the cache keeps the first that fit, and a load looks only at the next of its own and at the first.
    A tile with gaps in its rows, such as one tap of a convolution's weights, is also kept if the first axis shares it.

    Before:
        mtia.dma_in %b, %address, 64, 128
    After:
        scf.if found { mtia.copy %b, %cache[%offset] }
        else { mtia.dma_in %b, %address, 64, 128; scf.if room { mtia.copy %cache[%free], %b } }
    """

    def run(self, function: func.FuncOp) -> None:
        written, axes = written_groups(function), {op: mtia.PROGRAM_AXIS.of(op) for op in walk(function)}
        last = max(axis or 0 for axis in axes.values())
        tiles = [op for op in walk(function, mtia.DmaIn) if reads_constant_memory(op, written) and _is_tile(op)]
        loads = [op for op in tiles if not {last, 0 if _is_sparse(op) else last} <= _direct_axes(op.address, axes)]
        if not (loads := [op for op in loads if op.core == loads[0].core]):
            return
        streamed = {buffer_of(op.local) for op in walk(function, mtia.Dma)}
        needed = pack(lifetimes(function, self.machine))[1] + (SLOTS_KEPT - 1) * sum(map(buffer_bytes, streamed))
        needed += sum(map(buffer_bytes, {buffer_of(op.out) for op in walk(function, mtia.Matmul)} - streamed))
        wanted = sum(_bytes(op) * _most_tiles(op) for op in loads)
        if (size := min(wanted, self.machine.local.bytes - FIRST_FREE_BYTE - needed)) < min(map(_bytes, loads)):
            return
        with before(ops_in(function.entry_block)[0]), unnamed(loads[0].location):
            pool, free = View.new([size // SMALLEST_TILE * SMALLEST_TILE], integer(8)), View.new([1], integer(64))
            free.write([0], Int(0).value, loads[0].core)
            shelves = [_Shelf(op, pool, free) for op in loads]
        for op, shelf in zip(loads, shelves, strict=True):
            with before(op):
                shelf.serve()
            op.erase()


def _programs_around(op: ir.OpView) -> scf.ForOp | None:
    return next((each for each in ancestors(op) if isinstance(each, scf.ForOp) and is_program_loop(each)), None)


def _bytes(load: mtia.DmaIn) -> int:
    return prod(load.shape) * bytes_of(load.out.type)


def _is_tile(load: mtia.DmaIn) -> bool:
    out = View.of(load.out)
    is_whole = out.is_dense() and out.offset == 0 and len(load.shape) > 1 and 1 not in map(constant_of, load.sizes)
    return is_whole and _bytes(load) >= SMALLEST_TILE and not load.is_pinned and _programs_around(load) is not None


def _is_sparse(load: mtia.DmaIn) -> bool:
    """Whether its rows may have gaps, which DMA pays for."""
    return constant_of(load.strides[-1]) != bytes_of(load.out.type)


def _most_tiles(load: mtia.DmaIn) -> int:
    in_loop = any(isinstance(each, scf.ForOp) and not is_program_loop(each) for each in ancestors(load))
    return TILES_IN_A_LOOP if in_loop else TILES_OUTSIDE


def _direct_axes(address: ir.Value, axes: dict[ir.OpView, int | None]) -> set[int | None]:
    def sources(value: ir.Value) -> list[ir.Value]:
        is_end = axes.get(owner_of(value)) is not None or producer(value, *QUOTIENTS, *REMAINDERS) is not None
        return [] if is_end else depends_on(value)

    ends = [owner_of(each) for each in closure([address], sources)]
    # A quotient and its remainder together still tell every program from the rest.
    quotients, remainders = ({tuple(op.operands) for op in ends if isinstance(op, x)} for x in (QUOTIENTS, REMAINDERS))
    return {axes.get(op) for op in ends}.union(*(_direct_axes(whole, axes) for whole, _ in quotients & remainders))


class _Shelf:
    """One load's tiles: for each, where it lies in the pool, and all that may differ between its commands."""

    def __init__(self, load: mtia.DmaIn, pool: View, free: View) -> None:
        programs = _programs_around(load)
        assert programs is not None
        self._load, self._pool, self._free, self._programs = load, pool, free, programs
        self._key = [load.address, *(x for x in (*load.sizes, *load.strides) if not is_available(x, programs))]
        self._entries = View.new([_most_tiles(load), len(self._key) + 1], integer(64))
        self._state = View.new([2], integer(64))  # how many entries there are, and which should be wanted next
        for slot in range(2):
            self._put(self._state, [slot], Int(0))
        self._record(Int(0), [Int(0)] * len(self._key), Int(0))

    def _put(self, view: View, index: list[int | Int], number: Int) -> None:
        view.write(index, number.value, self._load.core)

    def _record(self, entry: Int, key: list[Int], offset: Int) -> None:
        for column, number in enumerate([*key, offset]):
            self._put(self._entries, [entry, column], number)

    def _place(self, offset: Int) -> View:
        out = View.of(self._load.out)
        return replace(out, buffer=self._pool.buffer, strides=dense_strides(out.shape), offset=offset)

    def serve(self) -> None:
        load, key = self._load, ints(self._key)
        count, expected = (Int(self._state.read([slot])) for slot in range(2))
        entry = choose(expected < count, expected, 0)
        entry = choose(Int(self._entries.read([entry, 0])).equals(key[0]), entry, 0)
        matches = (Int(self._entries.read([entry, column])).equals(each) for column, each in enumerate(key))

        def hit() -> None:
            source = self._place(Int(self._entries.read([entry, len(key)])))
            mtia.Copy(out=load.out, source=source, sizes=load.sizes, core=load.core)
            self._put(self._state, [1], entry + 1)

        def miss() -> None:
            load.like()
            start = Int(self._free.read([0]))
            has_room = both(count < _most_tiles(load), start <= self._pool.shape[0] - _bytes(load))
            with when(both(has_room, Int(self._programs.induction_variable) + 1 < Int(self._programs.upperBound))):
                mtia.Copy(out=self._place(start), source=load.out, sizes=load.sizes, core=load.core)
                self._record(count, key, start)
                self._put(self._state, [0], count + 1)
                self._put(self._free, [0], start + _bytes(load))

        branch(reduce(both, matches, count > 0), hit, miss)
