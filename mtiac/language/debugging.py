"""Printing and assertions, at compile time and at run time."""

from typing import Any

from mtiac.language.builder import builder
from mtiac.language.casts import cast, to_tensor
from mtiac.language.dtypes import float32, get_int_dtype, int1
from mtiac.language.values import Operand, tensor
from mtiac.target.errors import CompileError


def static_print(*values: Any, sep: str = " ", end: str = "\n", file: Any = None, flush: bool = False) -> None:
    shown = (each.type if isinstance(each, tensor) else each for each in values)
    print(*shown, sep=sep, end=end, file=file, flush=flush)


def static_assert(cond: Any, msg: str = "") -> None:
    if not isinstance(cond, bool):
        hint = "to check a run-time value, use tl.device_assert"
        raise CompileError(f"`static_assert` needs a compile-time boolean, not {cond!r}", hint=hint)
    if not cond:
        raise CompileError("static assertion failed" + (f": {msg}" if msg else ""))


def device_print(prefix: str, *args: Operand, hex: bool = False) -> None:
    if not isinstance(prefix, str):
        raise CompileError(f"the first thing to print must be a string, not {prefix!r}", hint='write print("x", x)')
    text = prefix.replace("{", "{{").replace("}", "}}")
    if not args:
        builder().operation("tt.print", [], [], template=text, types=[])
    for index, each in enumerate(map(to_tensor, args)):
        label = text.rstrip().removesuffix(":") + ": " + (f"(operand {index}) " if len(args) > 1 else "")
        bits, field = each.dtype.primitive_bitwidth, "{}"
        if hex or each.dtype.is_ptr():
            each, field = each.to(get_int_dtype(bits, signed=False), bitcast=True), f"0x{{:0{bits // 4}x}}"
        elif each.dtype.is_fp8():
            each = each.to(float32)
        builder().operation("tt.print", [each], [], template=label + field, types=[each.dtype.signature])


def device_assert(cond: Operand, msg: str = "", mask: Operand | None = None) -> None:
    """As in Triton, it is only checked in a kernel compiled for debugging."""
    if builder().debug:
        holds = cast(cond, int1) if mask is None else cast(cond, int1) | ~cast(mask, int1)
        builder().operation("tt.assert", [holds], [], message=str(msg))
