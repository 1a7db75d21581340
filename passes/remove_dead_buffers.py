from dataclasses import dataclass

from mtiac.dialects.mlir import ir
from mtiac.dialects.query import walk
from mtiac.passes.analysis.slices import backward_slice, is_visible, keep_only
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
        roots = [op for op in walk(function) if is_visible(op) or op.name == "mtia.begin_program"]
        keep_only(function, backward_slice(roots, through_buffers=True))
