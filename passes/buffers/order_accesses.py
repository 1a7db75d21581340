from dataclasses import dataclass

from mtiac.dialects import mtia, tt
from mtiac.dialects.mtia import buffer_of
from mtiac.ir.control import when
from mtiac.ir.definition import Trait
from mtiac.ir.edit import after, before
from mtiac.ir.ints import Int, both
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import ancestor_in, block_of, blocks_of, is_a, ops_in, walk
from mtiac.ir.types import bytes_of, integer
from mtiac.passes.analysis.aliases import (
    Groups,
    groups_of,
    is_fence,
    may_overlap,
    reads_constant_memory,
    written_groups,
)
from mtiac.passes.analysis.buffers import read_buffers
from mtiac.passes.analysis.slices import is_program_loop
from mtiac.passes.base import Pass
from mtiac.passes.building.commands import Block
from mtiac.passes.building.views import View
from mtiac.target.commands import Unit

# What does not queue behind DMA out by itself.
_OVERTAKERS = (mtia.DmaIn, mtia.Access, tt.Barrier)
FURTHEST_LOAD = 200  # operations, beyond which a wait is not put off
_NOTHING = Int(2**63 - 1), Int(0)  # an empty range of addresses

Followers = dict[Groups, list[mtia.DmaIn]]  # loads that may come after a store to their groups


@dataclass(frozen=True)
class OrderAccesses(Pass):
    """Waits for DMA only where a program could otherwise tell that its global accesses were reordered.

    Before:
        mtia.dma_out %x, %p {groups = [0]}
        mtia.dma_in %y, %q {groups = [0]}
    After:
        mtia.dma_out %x, %p {groups = [0]}
        mtia.drain {unit = "dma_out"}
        mtia.dma_in %y, %q {groups = [0]}
        mtia.wait %y

    Programs are not ordered with each other, except by fences: barriers, volatile accesses, and atomics that acquire
    or release. A load from memory that the kernel also writes is waited for, so that no later store can pass it.
    With `synchronous`, the core waits after every DMA. With `compare_ranges`, a load that follows DMA stores waits
    for them only if, at run time, it lies between the lowest and the highest address that they write.
    """

    synchronous: bool = False
    compare_ranges: bool = False

    def run(self, function: func.FuncOp) -> None:
        if self.synchronous:
            for op in walk(function, mtia.Dma):
                with after(op):
                    mtia.Drain(unit=Unit.DMA_IN if isinstance(op, mtia.DmaIn) else Unit.DMA_OUT)
            return
        if walk(function, mtia.DmaOut):
            followers: Followers | None = {} if self.compare_ranges else None
            _drain_stores(function.entry_block, frozenset(), followers)
            _drain_on_overlap(function, followers or {})
        written = written_groups(function)
        exposed = [op for op in walk(function, mtia.DmaIn) if not reads_constant_memory(op, written)]
        for buffer, last in {buffer_of(op.out): op for op in exposed}.items():
            with after(_last_before_wait(buffer, ancestor_in(block_of(buffer), last))):
                mtia.Wait(buffer=buffer)


def _last_before_wait(buffer: ir.Value, load: ir.OpView) -> ir.OpView:
    """The loads that follow at once go first, so that their latencies overlap."""
    last, ops = load, ops_in(block_of(buffer))
    for op in ops[ops.index(load) + 1 : ops.index(load) + FURTHEST_LOAD]:
        inside = walk(op)
        if any(is_a(x, Trait.STORES, Trait.SIGNALS) or is_fence(x) or buffer in read_buffers(x) for x in inside):
            break
        last = op if any(isinstance(each, mtia.DmaIn) for each in inside) and not isinstance(op, scf.ForOp) else last
    return last


def _drain_stores(block: ir.Block, pending: Groups, followers: Followers | None) -> Groups:
    """Takes the groups that this program's DMA may still be writing, and gives them as they are after `block`."""
    for op in ops_in(block):
        stored = groups_of(*walk(op, mtia.DmaOut))
        if not stored:
            if followers is not None and isinstance(op, mtia.DmaIn) and may_overlap(groups_of(op), pending):
                followers.setdefault(groups_of(op), []).append(op)
            elif any(is_fence(each) or may_overlap(groups_of(each), pending) for each in walk(op, *_OVERTAKERS)):
                with before(op):
                    mtia.Drain(unit=Unit.DMA_OUT)
                pending = frozenset()
            continue
        comes_round = not isinstance(op, scf.IfOp) and not is_program_loop(op)
        for inner in blocks_of(op):
            _drain_stores(inner, pending | stored if comes_round else pending, followers)
        pending |= stored
    return pending


def _drain_on_overlap(function: func.FuncOp, followers: Followers) -> None:
    stores = walk(function, mtia.DmaOut) if followers else []
    for groups, loads in followers.items():
        with before(ops_in(function.entry_block)[0]), unnamed(loads[0].location):
            written = View.new([2], integer(64))
            _set_range(written, *_NOTHING)
        for store in (each for each in stores if may_overlap(groups_of(each), groups)):
            with after(store):
                low, high = _range_of(store)
                _set_range(written, low.min(Int(written.read([0]))), high.max(Int(written.read([1]))))
        for load in loads:
            with before(load):
                low, high = _range_of(load)
                with when(both(low < Int(written.read([1])), Int(written.read([0])) < high)):
                    mtia.Drain(unit=Unit.DMA_OUT)
                    _set_range(written, *_NOTHING)


def _set_range(written: View, low: Int, high: Int) -> None:
    written.write([0], low.value)
    written.write([1], high.value)


def _range_of(op: mtia.Dma) -> tuple[Int, Int]:
    """The addresses that it lies between, unless it is empty."""
    block = Block.of(op)
    low, high = block.address, block.address + bytes_of(op.local.type)
    for size, stride in zip(block.sizes, block.strides, strict=True):
        last = (size - 1) * stride
        low, high = (low, high + last) if (stride.known or -1) > 0 else (low + last.min(0), high + last.max(0))
    return low, high
