from dataclasses import dataclass

from mtiac.dialects import build, mtia
from mtiac.dialects.edit import after, before
from mtiac.dialects.launch import is_program_loop
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import ancestor_in, block_of, blocks_of, body_of, ops_in, walk
from mtiac.dialects.views import buffer_of
from mtiac.passes.analysis.aliases import (
    Groups,
    groups_of,
    is_fence,
    may_overlap,
    reads_constant_memory,
    written_groups,
)
from mtiac.passes.base import Pass

# What does not queue behind DMA out by itself.
_OVERTAKERS = ("mtia.dma_in", *mtia.GLOBAL_OPS, "tt.barrier")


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

    def run(self, function: ir.Operation) -> None:
        if self.synchronous:
            for op in walk(function, *mtia.DMA_OPS):
                with after(op):
                    build.create("mtia.drain", unit=op.name.removeprefix("mtia."))
            return
        if walk(function, "mtia.dma_out"):
            _drain_stores(body_of(function), frozenset())
        written = written_groups(function)
        exposed = [op for op in walk(function, "mtia.dma_in") if not reads_constant_memory(op, written)]
        for buffer, last in {buffer_of(op.operands[0]): op for op in exposed}.items():
            with after(ancestor_in(block_of(buffer), last)):
                build.create("mtia.wait", [buffer])


def _drain_stores(block: ir.Block, pending: Groups) -> Groups:
    """Takes the groups that this program's DMA may still be writing, and gives them as they are after `block`."""
    for op in ops_in(block):
        stored = groups_of(*walk(op, "mtia.dma_out"))
        if not stored:
            if any(is_fence(each) or may_overlap(groups_of(each), pending) for each in walk(op, *_OVERTAKERS)):
                with before(op):
                    build.create("mtia.drain", unit="dma_out")
                pending = frozenset()
            continue
        comes_round = op.name != "scf.if" and not is_program_loop(op)
        for inner in blocks_of(op):
            _drain_stores(inner, pending | stored if comes_round else pending)
        pending |= stored
    return pending
