"""The one module that imports the MLIR bindings. Everything else takes them from here."""

import ctypes

from torch_mlir import ir
from torch_mlir._mlir_libs import _mlir as _cext
from torch_mlir._mlir_libs._mlirDialectsLLVM import translate_module_to_llvmir  # without the slow `dialects.llvm`
from torch_mlir.dialects import arith, ext, func, math, scf, ub, vector
from torch_mlir.passmanager import PassManager

__all__ = ["PassManager", "arith", "ext", "func", "ir", "math", "register", "scf", "to_llvm_ir", "ub", "vector"]

# The bindings look for a module named after an operation's dialect, and look again every time until they find one.
# Our `llvm` stands in for theirs, which is slow to import.
_cext.globals.dialect_search_modules = ["mtiac.ir", "mtiac.dialects", "torch_mlir.dialects"]

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _identity(op: ir.OpView) -> int:
    return int(_capsule_pointer(op._CAPIPtr, b"torch_mlir.ir.Operation._CAPIPtr")) >> 4


# The bindings compare operations by identity but hash their contents, so one in a set or a dict would be lost as soon
# as an operand, an attribute or a type of it changed.
ir.Operation.__hash__ = ir.OpView.__hash__ = _identity


def register(dialect: type, kind: type) -> None:
    """Makes the bindings give every operation of that name as an instance of `kind`."""
    _cext.register_operation(dialect, replace=True)(kind)


def to_llvm_ir(module: ir.Module) -> str:
    """Translate a module in the `llvm` dialect to LLVM's own text."""
    return str(translate_module_to_llvmir(module.operation))
