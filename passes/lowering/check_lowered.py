from dataclasses import dataclass

from mtiac.dialects.diagnostics import error_at
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import walk
from mtiac.passes.base import Pass


@dataclass(frozen=True)
class CheckLowered(Pass):
    """Turns an operation that no pass lowered into a located error; translating it to LLVM would end the process.

    Before:
        llvm.func @k() { %y = math.tan %x }
    After:
        kernel.py:7:9: error: math.tan has no code for the cores
    """

    def run_on_module(self, module: ir.Operation) -> None:
        for op in walk(module)[1:]:
            if not op.name.startswith("llvm."):
                raise error_at(op, f"{op.name} has no code for the cores", "write it with other operations")
