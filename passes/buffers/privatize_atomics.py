from dataclasses import replace
from functools import reduce
from math import ceil, prod

from mtiac.dialects import mtia, tt
from mtiac.dialects.mtia import buffer_of
from mtiac.ir import build
from mtiac.ir.control import advancing, branch, loop, when
from mtiac.ir.edit import before
from mtiac.ir.ints import Flag, Int, both, choose, either, flag_of, ints
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import LOOPS, ancestors, function_of, ops_in, owner_of, parent_of, walk
from mtiac.ir.types import bytes_of, element_of, shape_of
from mtiac.passes.analysis.aliases import groups_of, may_overlap
from mtiac.passes.analysis.atomics import arrays_of, is_native, rivals
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE, lifetimes, pack
from mtiac.passes.base import Pass
from mtiac.passes.building import commands, updates
from mtiac.passes.building.launch import array_bytes, pe_count, pe_id, program_count, reserve_spill
from mtiac.passes.building.views import View
from mtiac.target.commands import Unit
from mtiac.target.machine import default_machine

Site = mtia.AtomicRmw | mtia.Update

# The fraction of local memory that a copy may take. The slower the other way is, the larger an array is worth merging.
SHARE_FOR_LANES, SHARE_FOR_BLOCKS, SHARE_FOR_SCALARS = 3, 6, 24
SOURCES = 64  # PEs whose copies are merged at once
SMALLEST_COPY = 4096  # bytes
# In trips to memory and back:
MERGE_TRIPS = 16  # about twice what merging takes, since masks and branches make the other way look dearer than it is
LOCK_TRIPS = 4
USUAL_ITERATIONS = 8


class PrivatizeAtomics(Pass):
    """Gives each PE its own copy of a small array that the kernel only ever updates, and merges the copies at the end.

    Nothing may use the old values, or reach the array in another way. The launch decides whether to use the copies, by
    the array's size and the number of programs. Sums of 16-bit floats are kept in FP32.

    Before:
        scf.for { mtia.atomic_rmw %bins + %offset, %x {kind = "add"} } {programs}
    After:
        mtia.unary %copy, 0 {function = "fill"}
        scf.for { scf.if %offset < %copied { mtia.write %copy[%offset], %copy[%offset] + %x } else { as before } }
        mtia.dma_out %copy, %spill; tt.barrier {all_pes}
        mtia.dma_in %copy, this PE's share of every copy; ...; mtia.store %bins + %share, %old + %total, %total != 0
    """

    def run(self, function: func.FuncOp) -> None:
        accesses = walk(function, mtia.Access, mtia.Dma)
        parts = rivals(op for op in accesses if isinstance(op, Site))
        parts = [each for each in parts if _only_updates(each, accesses) and arrays_of(function, groups_of(*each))]
        # A PE that wrongly skips one of the author's barriers must not meet the others at ours.
        if not parts or any(op.all_pes for op in walk(function, tt.Barrier)):
            return
        local, unread = self.machine.local.bytes, {buffer_of(op.out) for each in parts for op in each}
        used = pack(each for each in lifetimes(function, self.machine) if each.buffer not in unread)[1]
        spare = (local - FIRST_FREE_BYTE - used) // 2 // len(parts)  # the rest deepens the circular buffers
        first, *_, end = ops_in(function.entry_block)
        copies = []
        for sites in parts:
            if (most := min(spare, local // min(map(_share, sites)))) >= SMALLEST_COPY:
                with ir.InsertionPoint(first), unnamed(sites[0].location):
                    copies.append(_Copy(function, sites, 1 << most.bit_length() - 1))
        with ir.InsertionPoint(end):
            _merge(copies)


def _only_updates(sites: list[Site], accesses: list[ir.OpView]) -> bool:
    if any(op.kind is tt.AtomicKind.EXCH or updates.gives_old_values(op) for op in sites):
        return False
    others = groups_of(*(op for op in accesses if not isinstance(op, Site)))
    return len({(op.kind, element_of(op.out.type)) for op in sites}) == 1 and not may_overlap(groups_of(*sites), others)


def _share(op: Site) -> int:
    if isinstance(op, mtia.Update):
        return SHARE_FOR_BLOCKS
    return SHARE_FOR_LANES if op.why else SHARE_FOR_SCALARS


def _work(op: Site) -> tuple[int, int]:
    """A guess at the lanes that one program updates here, and at the trips to memory that they take one by one."""
    if isinstance(op, mtia.Update):
        home, shape = owner_of(buffer_of(op.out)), shape_of(op.out.type)
        trips = LOCK_TRIPS * (prod(shape[:-1]) if op.gathered else 1)
    else:
        home = parent_of(op) if op.why else op
        shape = home.shape if isinstance(home, mtia.Lanes) else ()
        trips = prod(shape) * (1 if is_native(op) and not op.locked else LOCK_TRIPS // 2)
    is_repeated = any(isinstance(each, LOOPS) and not mtia.PROGRAMS.of(each) for each in ancestors(home))
    times = (USUAL_ITERATIONS if is_repeated else 1) / mtia.MERGED.of(function_of(op))
    return ceil(prod(shape) * times), ceil(trips * times)


def _below(offset: Int, limit: Int) -> Flag:
    return build.compare("ult", offset.value, limit.value)


def _as(type_: ir.Type, value: ir.Value) -> ir.Value:
    if value.type == type_:
        return value
    return (arith.extf if bytes_of(type_) > bytes_of(value.type) else arith.truncf)(type_, value)


class _Copy:
    """A PE's updates to the first `copied` bytes of an array. Make it at the start of the function."""

    def __init__(self, function: func.FuncOp, sites: list[Site], size: int) -> None:
        self.location, self._kind, self._groups = ir.Location.current, sites[0].kind, sites[0].groups
        self._element = element_of(sites[0].out.type)
        is_narrow = self._kind is tt.AtomicKind.FADD and bytes_of(self._element) < 4
        kept = ir.F32Type.get() if is_narrow else self._element
        self._data, self._spill = View.new([size // bytes_of(kept)], kept), reserve_spill(function, size)

        arrays = arrays_of(function, groups_of(*sites))
        self._origin = updates.lowest(arrays)
        span = reduce(Int.max, (Int(each) + array_bytes(each) for each in arrays)) - self._origin
        length = span // bytes_of(self._element)
        self.length = choose(both(length <= self._data.shape[0], self._pays(sites, length)), length, 0)
        self._copied = self.length * bytes_of(self._element)
        with when(self.length > 0):
            commands.copy(self._data, updates.neutral(self._kind, kept), [self.length])
        for op in sites:
            with before(op):
                self._divert_block(op) if isinstance(op, mtia.Update) else self._divert_lane(op)
            op.erase()

    def _pays(self, sites: list[Site], length: Int) -> Flag:
        """By the default machine's rates, so that one ELF serves chips that differ only in those."""
        lanes, trips = map(sum, zip(*map(_work, sites), strict=True))
        programs, pes, sram = program_count(), pe_count(), default_machine().sram
        turn = sram.atomic_cycles if is_native(sites[0]) and not sites[0].locked else LOCK_TRIPS * sram.latency
        moving = pes * length * (2 * self._data.element_bytes) // int(sram.bytes_per_cycle)
        merging = moving + MERGE_TRIPS * sram.latency
        # Whether a PE's own trips take longer, or the turns at one element do.
        return either(
            programs.max(pes) * (trips * sram.latency) > merging * pes, programs * (lanes * turn) > merging * length
        )

    def _at(self, offset: Int, shape: tuple[int, ...]) -> View:
        """From a byte of the array on. It has one row."""
        scale = self._data.element_bytes // bytes_of(self._element)
        return replace(self._data, shape=shape, strides=(0, 1)[: len(shape)], offset=offset * scale)

    def _divert_lane(self, op: mtia.AtomicRmw) -> None:
        offset = Int.of(op.address) - self._origin

        def own() -> None:
            with when(flag_of(op.mask)):
                place = self._at(offset, ())
                place.write([], updates.updated(op.kind, place.read([]), _as(place.element, op.value)))

        branch(_below(offset, self._copied), own, lambda: self._keep(op))

    def _divert_block(self, op: mtia.Update) -> None:
        first, sizes, strides = Int.of(op.address) - self._origin, ints(op.sizes), ints(op.strides)
        last = sum(((size - 1) * stride for size, stride in zip(sizes, strides, strict=True)), first)
        forwards = reduce(both, (each >= 0 for each in strides[:-1]), strides[-1].equals(bytes_of(self._element)))

        def own() -> None:
            with updates.matrices_of(op) as matrix, loop(matrix.block.sizes[0]) as row:
                part = matrix.part([row, Int(0)], [Int(1), matrix.block.sizes[1]], [1, matrix.old.shape[1]])
                place = self._at(part.block.address - self._origin, part.old.shape)
                updates.update(op.kind, place, place, part.value, part.block.sizes)

        branch(
            both(forwards, both(_below(first, self._copied), _below(last, self._copied))), own, lambda: self._keep(op)
        )

    def _keep(self, op: Site) -> None:
        op.like(copied=self._data.shape[0])

    def publish(self) -> None:
        size = self._data.element_bytes
        address = self._spill + pe_id() * (self._data.shape[0] * size)
        mtia.DmaOut(source=self._data, address=address, sizes=[self.length], strides=[size], groups=())

    def merge(self) -> None:
        """Each PE takes some columns of all the copies, in the room that its own took."""
        pes, size, (capacity,) = pe_count(), self._data.element_bytes, self._data.shape
        most = capacity // SOURCES
        rows = replace(self._data, shape=(SOURCES, most), strides=(most, 1))
        share = ((self.length - 1) // pes + 8 & -8).min(most)
        with loop((self.length - 1) // share + 1, start=pe_id(), step=pes) as turn, loop(pes, SOURCES) as source:
            left = turn * share
            height, width = (pes - source).min(SOURCES), (self.length - left).min(share)
            address = self._spill + (source * capacity + left) * size
            mtia.DmaIn(out=rows, address=address, sizes=[height, width], strides=[capacity * size, size], groups=())
            with advancing(lambda gone: gone + 1 < height) as gone:  # the last half is folded onto the first
                half = (height - gone.position) // 2
                gone.position += half
                updates.update(self._kind, rows, rows, rows.at([height - gone.position, 0]), [half, width])
            self._apply(rows.pick([1]), left, width)

    def _apply(self, totals: View, start: Int, count: Int) -> None:
        """It leaves alone the elements that no atomic changed, which may not even belong to the array."""
        element, neutral = self._element, updates.neutral(self._kind, totals.element)
        with commands.lanes([count], totals.shape) as index:
            total, address = totals.read(index), self._origin + (start + index[0]) * bytes_of(element)
            changes = build.compare("ne", commands.raw_bits(total), commands.raw_bits(neutral))
            where = {"address": address, "mask": changes, "groups": self._groups, "why": "it merges the PEs' copies"}
            old = mtia.Load(**where, other=build.constant(0, element), out=element).out
            mtia.Store(**where, value=_as(element, updates.updated(self._kind, _as(total.type, old), total)))


def _merge(copies: list[_Copy]) -> None:
    for each in copies:
        with each.location, when(each.length > 0):
            each.publish()
    for first in copies[:1]:
        with first.location, when(reduce(Int.max, (each.length for each in copies)) > 0):
            mtia.Drain(unit=Unit.DMA_OUT)
            tt.Barrier(all_pes=True)
    for each in copies:
        with each.location, when(each.length > 0):
            each.merge()
