from mtiac.dialects import mtia
from mtiac.ir.edit import keep_only
from mtiac.ir.mlir import func
from mtiac.ir.query import walk
from mtiac.passes.analysis.slices import backward_slice, dma_guards, is_guard, is_visible
from mtiac.passes.base import Pass


class RemoveDeadBuffers(Pass):
    """Removes the commands and loops that fill buffers which nothing reads.

    Before:
        mtia.unary %unused, %x; mtia.unary %y, %x; mtia.dma_out %y
    After:
        mtia.unary %y, %x; mtia.dma_out %y
    """

    def run(self, function: func.FuncOp) -> None:
        roots = [op for op in walk(function) if is_visible(op) and not is_guard(op)]
        live = backward_slice(roots + walk(function, mtia.BeginProgram), through_buffers=True)
        guards = [guard for dma, guards in dma_guards(function).items() if dma in live for guard in guards]
        keep_only(function, live | backward_slice(guards, through_buffers=True))
