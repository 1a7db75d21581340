"""Constants and conversions between types."""

import ctypes
import math
from typing import Any

from mtiac.language import narrow_floats
from mtiac.language.builder import builder, emit, require_option
from mtiac.language.dtypes import dtype, float32, float64, int1, int32, int64, require_dtype, uint32, uint64
from mtiac.language.values import Number, Operand, method, tensor
from mtiac.target.errors import CompileError

_SMALLEST_FLOAT32, _LARGEST_FLOAT32 = 2.0**-126, (2 - 2.0**-23) * 2.0**127


def holds(type_: dtype, number: Number) -> bool:
    return type_.get_int_min_value() <= number <= type_.get_int_max_value()


def type_of(value: Any) -> dtype:
    """The element type of a tensor, or the one that a number takes when nothing else decides."""
    if isinstance(value, tensor):
        return value.dtype
    if isinstance(value, bool):
        return int1
    if isinstance(value, int):
        for candidate in (int32, uint32, int64, uint64):
            if holds(candidate, value):
                return candidate
        raise CompileError(f"{value} does not fit in 64 bits")
    if isinstance(value, float):
        special = value == 0 or not math.isfinite(value)
        return float32 if special or _SMALLEST_FLOAT32 <= abs(value) <= _LARGEST_FLOAT32 else float64
    raise CompileError(f"expected a tensor or a number, not {value!r}")


def as_float32(number: Number) -> float:
    return ctypes.c_float(number).value


def constant(number: Number, type_: dtype) -> tensor:
    """`number` in every lane. Integers wrap, and floats given for an integer type saturate."""
    element = type_.scalar
    if not (isinstance(number, int) and element.is_floating()):
        type_of(number)  # which refuses what is not a number, or too large a one
    if element.is_ptr() or element.is_fp8():
        return cast(constant(number, type_.with_element_ty(int64 if element.is_ptr() else float32)), element)
    if element.is_bool():
        number = bool(number)
    elif element.is_int() and isinstance(number, float):
        low, high = element.get_int_min_value(), element.get_int_max_value()
        number = 0 if math.isnan(number) else int(min(max(number, low), high))
    elif element.is_floating() and element != float64:
        number = as_float32(number)
    return builder().constant(number, type_)


def to_tensor(x: Operand) -> tensor:
    return x if isinstance(x, tensor) else constant(x, type_of(x))


def require_tensor(value: object) -> tensor:
    if not isinstance(value, tensor):
        raise CompileError(f"expected a tensor, not {value!r}")
    return value


@method
def cast(input: Operand, dtype: dtype, fp_downcast_rounding: str | None = None, bitcast: bool = False) -> tensor:
    x, target = to_tensor(input), require_dtype(dtype).scalar
    source = x.dtype
    if source == target:
        return x
    if source.is_ptr() or target.is_ptr():
        return _cast_pointer(x, target)
    if bitcast:
        return _reinterpret(x, target)
    require_option("fp_downcast_rounding", fp_downcast_rounding, (None, "rtne", "rtz"))
    between_floats = source.is_floating() and target.is_floating()
    if fp_downcast_rounding and not (between_floats and target.primitive_bitwidth < source.primitive_bitwidth):
        raise CompileError(f"`fp_downcast_rounding` is for narrowing a float, not for {source} to {target}")
    if (source.is_fp8() or target.is_fp8()) and not between_floats:
        raise CompileError(f"cannot cast {source} to {target}", hint="convert with `.to(tl.float32)` first")
    if source.is_fp8():
        return cast(narrow_floats.decode_fp8(x), target)
    if target.is_fp8():
        return narrow_floats.encode_fp8(x, target, toward_zero=fp_downcast_rounding == "rtz")
    if fp_downcast_rounding == "rtz":
        return narrow_floats.round_toward_zero(x, target)
    if target.is_bool():
        return x != 0
    if source.is_floating() and source.primitive_bitwidth == 16 and target != float32:
        return cast(cast(x, float32), target)
    return _convert(x, target)


tensor.to = cast


def _convert(x: tensor, target: dtype) -> tensor:
    source, result = x.dtype, x.type.with_element_ty(target)
    widening = target.primitive_bitwidth > source.primitive_bitwidth
    if source.is_floating() and target.is_floating():
        name = "extf" if widening else "truncf"
    elif source.is_floating():
        name = "fptosi" if target.is_int_signed() else "fptoui"
    elif target.is_floating():
        name = "sitofp" if source.is_int_signed() else "uitofp"
    elif source.int_bitwidth == target.int_bitwidth:
        return tensor(x.handle, result)
    else:
        name = "trunci" if not widening else "extsi" if source.is_int_signed() else "extui"
    return emit(f"arith.{name}", [x], result)


def _reinterpret(x: tensor, target: dtype) -> tensor:
    if x.dtype.primitive_bitwidth != target.primitive_bitwidth:
        raise CompileError(f"cannot bitcast {x.dtype} to {target}: their sizes differ")
    result = x.type.with_element_ty(target)
    # Signedness and the FP8 formats are not part of the IR's types.
    same_in_ir = not (x.dtype.is_standard_floating() or target.is_standard_floating())
    return tensor(x.handle, result) if same_in_ir else emit("arith.bitcast", [x], result)


def _cast_pointer(x: tensor, target: dtype) -> tensor:
    result = x.type.with_element_ty(target)
    if x.dtype.is_ptr() and target.is_ptr():
        return emit("tt.bitcast", [x], result)
    if x.dtype in (int64, uint64):
        return emit("tt.int_to_ptr", [cast(x, int64)], result)
    if target in (int64, uint64):
        return emit("tt.ptr_to_int", [x], result)
    if target.is_bool():
        return cast(x, int64) != 0
    raise CompileError(f"cannot cast {x.dtype} to {target}", hint="pointers convert to and from 64-bit integers")
