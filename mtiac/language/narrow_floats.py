"""Conversions that no unit has, as integer arithmetic: to and from FP8, and rounding toward zero."""

import math

from mtiac.language.builder import builder, emit
from mtiac.language.dtypes import (
    dtype,
    float8e4b8,
    float8e4b15,
    float8e4nv,
    float8e5,
    float8e5b16,
    float16,
    float32,
    get_int_dtype,
    int8,
    int16,
    int32,
    uint8,
    uint16,
)
from mtiac.language.values import tensor

# The encoding of the largest value that conversions give; anything greater, infinity included, saturates to it.
_LARGEST = {float8e4nv: 0x7E, float8e5: 0x7B, float8e4b15: 0x7E, float8e4b8: 0x7F, float8e5b16: 0x7F}
# What a NaN becomes. The format with a bias of 15 has none.
_NAN = {float8e4nv: 0x7F, float8e5: 0x7F, float8e4b15: 0x7E, float8e4b8: 0x80, float8e5b16: 0x80}
_ONE_ZERO = (float8e4b8, float8e5b16)  # their NaN is where negative zero would be


def bits_of(x: tensor) -> tensor:
    """A float's encoding, as a signed integer."""
    return x.to(get_int_dtype(x.dtype.primitive_bitwidth, signed=True), bitcast=True)


def _replace(condition: tensor, new: tensor | float, old: tensor) -> tensor:
    return emit(
        "arith.select",
        [condition, new if isinstance(new, tensor) else builder().constant(new, old.type), old],
        old.type,
    )


def decode_fp8(x: tensor) -> tensor:
    """The same values in FP16 or FP32."""
    kind, code = x.dtype, x.to(uint8, bitcast=True)
    if kind == float8e5:
        return (code.to(uint16) << 8).to(float16, bitcast=True)
    if kind == float8e4nv:
        return _decode_e4m3(x)
    code = code.to(int32)
    # Placed under FP32's exponent, the value is too small by the difference of the biases, subnormals included.
    placed = (code & 0x80) << 24 | (code & 0x7F) << float32.fp_mantissa_width - kind.fp_mantissa_width
    value = placed.to(float32, bitcast=True) * 2.0 ** (float32.exponent_bias - kind.exponent_bias)
    return _replace(code == _NAN[kind], math.nan, value) if kind in _ONE_ZERO else value


def _decode_e4m3(x: tensor) -> tensor:
    """The usual type of FP8 matrices, so worth decoding in lanes of 16 bits and with no comparison."""
    placed = x.to(int8, bitcast=True).to(int16) << 7
    # The exponent's top bit is now a copy of the sign. A NaN is all ones below it, so only a NaN carries into it.
    placed = placed ^ ((placed + 0x80) & 0x4000)
    return placed.to(float16, bitcast=True) * 2.0 ** (float16.exponent_bias - float8e4nv.exponent_bias)


def fp8_magnitude(x: tensor) -> tensor:
    code = x.to(uint8, bitcast=True)
    cleared = code & 0x7F
    return (_replace(code == 0x80, code, cleared) if x.dtype in _ONE_ZERO else cleared).to(x.dtype, bitcast=True)


def encode_fp8(x: tensor, kind: dtype, toward_zero: bool) -> tensor:
    """FP32 or FP64 values rounded to `kind`."""
    source, magnitude = x.dtype, emit("math.absf", [x])
    bits, dropped = bits_of(magnitude), source.fp_mantissa_width - kind.fp_mantissa_width
    ties_away = kind == float8e4b15  # as Triton's conversion, which is software
    if not toward_zero:
        bits = bits + ((1 << dropped - 1) - 1) + (1 if ties_away else bits >> dropped & 1)
    normal = (bits >> dropped) - (source.exponent_bias - kind.exponent_bias << kind.fp_mantissa_width)

    # Encodings are compared, since MLIR folds a comparison of constant blocks only if they hold integers.
    smallest_normal, infinity = (
        builder().constant(each, x.type) for each in (2.0 ** (1 - kind.exponent_bias), math.inf)
    )
    is_subnormal, is_nan = bits_of(magnitude) < bits_of(smallest_normal), bits_of(magnitude) > bits_of(infinity)
    steps = _replace(~is_subnormal, 0, magnitude) * 2.0 ** (kind.exponent_bias - 1 + kind.fp_mantissa_width)
    whole = steps if toward_zero else emit("math.round" if ties_away else "math.roundeven", [steps])
    subnormal = whole.to(normal.dtype)

    code = _replace(is_subnormal, subnormal, normal)
    code = _replace(code > _LARGEST[kind], _LARGEST[kind], code)
    if toward_zero and kind == float8e5:  # the one format and mode that keep an infinity
        code = _replace(bits_of(magnitude) == bits_of(infinity), _LARGEST[kind] + 1, code)
    signed = code | bits_of(x) >> source.primitive_bitwidth - 8 & 0x80
    if kind in _ONE_ZERO:
        signed = _replace(code == 0, 0, signed)
    return _replace(is_nan, _NAN[kind], signed).to(uint8).to(kind, bitcast=True)


def round_to_tf32(x: tensor) -> tensor:
    """FP32 values rounded to ten bits of mantissa, ties to even."""
    bits = bits_of(x)
    rounded = (bits + 0xFFF + (bits >> 13 & 1)) & ~0x1FFF
    return _replace(bits & 0x7F800000 == 0x7F800000, bits, rounded).to(float32, bitcast=True)


def round_toward_zero(x: tensor, target: dtype) -> tensor:
    nearest = x.to(target)
    overshot = emit("math.absf", [nearest.to(x.dtype)]) > emit("math.absf", [x])
    bits = bits_of(nearest)
    return (bits - overshot.to(bits.dtype)).to(target, bitcast=True)
