from dataclasses import dataclass

from mtiac.dialects.edit import keep_only
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import walk
from mtiac.passes.analysis.slices import backward_slice, dma_guards, is_visible
from mtiac.passes.base import Pass


@dataclass(frozen=True)
class RemoveDeadBuffers(Pass):
    """Removes the commands and loops that fill buffers which nothing reads.

    Before:
        mtia.unary %unused, %x; mtia.unary %y, %x; mtia.dma_out %y
    After:
        mtia.unary %y, %x; mtia.dma_out %y
    """

    def run(self, function: ir.Operation) -> None:
        roots = [op for op in walk(function) if is_visible(op) and "guards_dma" not in op.attributes]
        live = backward_slice(roots + walk(function, "mtia.begin_program"), through_buffers=True)
        guards = [guard for dma, guards in dma_guards(function).items() if dma in live for guard in guards]
        keep_only(function, live | backward_slice(guards, through_buffers=True))
