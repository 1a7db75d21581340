from mtiac.ir.locations import error_at
from mtiac.ir.mlir import ir
from mtiac.ir.query import dialect_of, name_of, walk
from mtiac.passes.base import Pass


class CheckLowered(Pass):
    """Turns an operation that no pass lowered into a located error; translating it to LLVM would end the process.

    Before:
        llvm.func @k() { %y = math.tan %x }
    After:
        kernel.py:7:9: error: math.tan has no code for the cores
    """

    def run_on_module(self, module: ir.OpView) -> None:
        for op in walk(module)[1:]:
            if dialect_of(op) != "llvm":
                raise error_at(op, f"{name_of(op)} has no code for the cores", "write it with other operations")
