"""Type promotion, and the arithmetic that is one operation on promoted operands."""

import functools
from enum import Enum
from typing import Any

from mtiac.language.builder import builder, emit, require_option
from mtiac.language.casts import cast, constant, holds, to_tensor, type_of
from mtiac.language.dtypes import bfloat16, dtype, float16, float32, float64, int1, int64, shaped
from mtiac.language.narrow_floats import decode_by_bits, encode_by_bits
from mtiac.language.shapes import broadcast, common_shape, stretch
from mtiac.language.values import Operand, method, tensor
from mtiac.target.errors import CompileError


class PropagateNan(Enum):
    NONE = 0
    ALL = 0xFFFF


def common_type(a: dtype, b: dtype, dividing: bool = False) -> dtype:
    pair = (a, b)
    if a.is_ptr() or b.is_ptr():
        hint = "any array is passed as a pointer: read it with tl.load, or take its address with `.to(tl.int64)`"
        raise CompileError(f"invalid operands of type {a} and {b}", hint=hint)
    if a.is_int() and b.is_int():
        if dividing and a.is_int_signed() != b.is_int_signed():
            raise CompileError(f"cannot divide {a} by {b}: only one is signed", hint="cast one with `.to(...)`")
        return max(pair, key=lambda each: (each.int_bitwidth, each.is_int_unsigned()))
    if float64 in pair:
        return float64
    if dividing or float32 in pair:
        return float32
    if a == b:
        return a
    if float16 in pair or (a.is_fp8() and b.is_fp8()):
        return float16
    if bfloat16 in pair:
        return float32
    raise CompileError(f"{a} and {b} have no common type", hint="cast one with `.to(...)`")


def promote(*operands: Operand, dividing: bool = False) -> list[tensor]:
    """The operands in one type and shape. A Python number only counts if it is of a higher kind than the tensors."""
    common = functools.partial(common_type, dividing=dividing)
    strong = [each.dtype for each in operands if isinstance(each, tensor)]
    weak = [type_of(each) for each in operands if not isinstance(each, tensor)]
    if strong:
        element = functools.reduce(common, strong, strong[0])
        weak = [each for each in weak if each.kind().value > element.kind().value]
    element = functools.reduce(common, strong + weak)
    element = common(element, element)
    return [_fit(each, element, common_shape(*operands)) for each in operands]


def _fit(value: Operand, element: dtype, shape: tuple[int, ...]) -> tensor:
    if isinstance(value, tensor):
        return stretch(cast(value, element), shape)
    if element.is_int() and not holds(element, value):
        raise CompileError(f"{value} is out of range for {element}", hint="cast the tensor with `.to(...)`")
    return constant(value, shaped(element, shape))


def elementwise(operands: list[tensor], floating: str = "", signed: str = "", unsigned: str = "") -> tensor:
    """Apply the operation named for the operands' kind of type. `unsigned` defaults to `signed`."""
    element = operands[0].dtype
    name = floating if element.is_floating() else signed if element.is_int_signed() else unsigned or signed
    if not name or element.is_ptr():
        wanted = "integers" if element.is_floating() else "numbers" if signed else "floats"
        raise CompileError(f"this operation is for {wanted}, not {element}")
    if element.is_fp8():  # which is an error unless it folds away
        widened = [decode_by_bits(each).to(float32) for each in operands]
        return encode_by_bits(builder().on_fp8(emit(name, widened)), element)
    return emit(name, operands)


def _offset_pointer(pointer: tensor, offset: Operand, negate: bool = False) -> tensor:
    if not type_of(offset).is_int():
        raise CompileError(f"a pointer can only be offset by integers, not by {type_of(offset)}")
    offset = to_tensor(offset)
    if offset.dtype.is_int_unsigned():
        offset = offset.to(int64)
    return emit("tt.addptr", broadcast(pointer, -offset if negate else offset))


def add(x: Operand, y: Operand, sanitize_overflow: bool = True) -> tensor:
    for pointer, offset in ((x, y), (y, x)):
        if isinstance(pointer, tensor) and pointer.dtype.is_ptr():
            return _offset_pointer(pointer, offset)
    return elementwise(promote(x, y), "arith.addf", "arith.addi")


def sub(x: Operand, y: Operand, sanitize_overflow: bool = True) -> tensor:
    if isinstance(x, tensor) and x.dtype.is_ptr():
        return _offset_pointer(x, y, negate=True)
    return elementwise(promote(x, y), "arith.subf", "arith.subi")


def mul(x: Operand, y: Operand, sanitize_overflow: bool = True) -> tensor:
    return elementwise(promote(x, y), "arith.mulf", "arith.muli")


def where(condition: Operand, x: Operand, y: Operand) -> tensor:
    pointers = type_of(x).is_ptr() and type_of(x) == type_of(y)
    operands = [cast(condition, int1), *(broadcast(x, y) if pointers else promote(x, y))]
    operands = [stretch(each, common_shape(*operands)) for each in operands]
    return emit("arith.select", operands, operands[1].type)


def _extreme(which: str, operands: list[tensor], propagate_nan: PropagateNan) -> tensor:
    require_option("propagate_nan", propagate_nan, list(PropagateNan))
    floating = f"arith.{which}imumf" if propagate_nan == PropagateNan.ALL else f"arith.{which}numf"
    return elementwise(operands, floating, f"arith.{which}si", f"arith.{which}ui")


def minimum(x: Operand, y: Operand, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    return _extreme("min", promote(x, y), propagate_nan)


def maximum(x: Operand, y: Operand, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    return _extreme("max", promote(x, y), propagate_nan)


def clamp(x: Operand, min: Operand, max: Operand, propagate_nan: PropagateNan = PropagateNan.NONE) -> tensor:
    x, low, high = promote(x, min, max)
    return minimum(maximum(x, low, propagate_nan), high, propagate_nan)


@method
def cdiv(x: Any, div: Any) -> Any:
    return (x + (div - 1)) // div
