"""The one module that imports the MLIR bindings. Everything else takes them from here."""

from torch_mlir import ir, rewrite
from torch_mlir.dialects import ext
from torch_mlir.passmanager import PassManager

__all__ = ["PassManager", "ext", "ir", "rewrite", "to_llvm_ir"]


def to_llvm_ir(module: ir.Module) -> str:
    """Translate a module in the `llvm` dialect to LLVM's own text."""
    from torch_mlir.dialects import llvm  # slow to import, and only needed here

    return str(llvm.translate_module_to_llvmir(module.operation))
