from dataclasses import dataclass

from mtiac.dialects import mtia, tt
from mtiac.dialects.mtia import buffer_of
from mtiac.ir.edit import after, before
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import ancestor_in, block_of, blocks_of, ops_in, walk
from mtiac.passes.analysis.aliases import (
    Groups,
    groups_of,
    is_fence,
    may_overlap,
    reads_constant_memory,
    written_groups,
)
from mtiac.passes.analysis.slices import is_program_loop
from mtiac.passes.base import Pass
from mtiac.target.commands import Unit

# What does not queue behind DMA out by itself.
_OVERTAKERS = (mtia.DmaIn, mtia.Access, tt.Barrier)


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
    or release. A load from memory that the kernel also writes is waited for at once, so that no later store can pass
    it. With `synchronous`, the core waits after every DMA.
    """

    synchronous: bool = False

    def run(self, function: func.FuncOp) -> None:
        if self.synchronous:
            for op in walk(function, mtia.Dma):
                with after(op):
                    mtia.Drain(unit=Unit.DMA_IN if isinstance(op, mtia.DmaIn) else Unit.DMA_OUT)
            return
        if walk(function, mtia.DmaOut):
            _drain_stores(function.entry_block, frozenset())
        written = written_groups(function)
        exposed = [op for op in walk(function, mtia.DmaIn) if not reads_constant_memory(op, written)]
        for buffer, last in {buffer_of(op.out): op for op in exposed}.items():
            with after(ancestor_in(block_of(buffer), last)):
                mtia.Wait(buffer=buffer)


def _drain_stores(block: ir.Block, pending: Groups) -> Groups:
    """Takes the groups that this program's DMA may still be writing, and gives them as they are after `block`."""
    for op in ops_in(block):
        stored = groups_of(*walk(op, mtia.DmaOut))
        if not stored:
            if any(is_fence(each) or may_overlap(groups_of(each), pending) for each in walk(op, *_OVERTAKERS)):
                with before(op):
                    mtia.Drain(unit=Unit.DMA_OUT)
                pending = frozenset()
            continue
        comes_round = not isinstance(op, scf.IfOp) and not is_program_loop(op)
        for inner in blocks_of(op):
            _drain_stores(inner, pending | stored if comes_round else pending)
        pending |= stored
    return pending
