"""Conversions that no unit has, as arithmetic: to and from FP8, and rounding toward zero."""

import math

from mtiac.language.builder import builder, emit
from mtiac.language.dtypes import (
    bfloat16,
    dtype,
    float8e4b8,
    float8e4b15,
    float8e4nv,
    float8e5,
    float8e5b16,
    float16,
    float32,
    float64,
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
E4M3_SHRINK = 2.0 ** (float16.exponent_bias - float8e4nv.exponent_bias)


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
    return shrunk_e4m3(x) * E4M3_SHRINK if x.dtype == float8e4nv else decode_by_bits(x)


def decode_by_bits(x: tensor) -> tensor:
    """As `decode_fp8`, in operations that MLIR folds for a constant."""
    kind, code = x.dtype, x.to(uint8, bitcast=True)
    if kind == float8e5:
        return (code.to(uint16) << 8).to(float16, bitcast=True)
    code = code.to(int32)
    # Placed under FP32's exponent, the value is too small by the difference of the biases, subnormals included.
    placed = (code & 0x80) << 24 | (code & 0x7F) << float32.fp_mantissa_width - kind.fp_mantissa_width
    value = placed.to(float32, bitcast=True) * 2.0 ** (float32.exponent_bias - kind.exponent_bias)
    if kind == float8e4b15:
        return value
    return _replace((code if kind in _ONE_ZERO else code & 0x7F) == _NAN[kind], math.nan, value)


def _fused(x: tensor, factor: float, addend: tensor | float) -> tensor:
    """x * factor + addend, rounded once."""
    numbers = [each if isinstance(each, tensor) else builder().constant(each, x.type) for each in (factor, addend)]
    return emit("math.fma", [x, *numbers])


def shrunk_e4m3(x: tensor) -> tensor:
    """The values over `E4M3_SHRINK`, in FP16. This is the usual type of FP8 matrices, so the SE decodes it.

    A signed code times 128 is that FP16 but for the exponent's top bit, which must be set for a NaN alone. It is to be
    flipped for the codes below -1, and for 127. A float between 2**16 and 2**17 holds the product in its low half.
    """
    code = x.to(int8, bitcast=True).to(float32)
    kind = _fused(code, 1 / 128, 104 + 1 / 128).to(int8)  # 103 below -1, 105 for 127, and else 104
    placed = _fused(kind.to(float32), 640, code)  # 640 * 128 flips that bit modulo 2**16, and 104 times that is zero
    return bits_of(placed).to(int16).to(float16, bitcast=True)


def fp8_magnitude(x: tensor) -> tensor:
    code = x.to(uint8, bitcast=True)
    cleared = code & 0x7F
    return (_replace(code == 0x80, code, cleared) if x.dtype in _ONE_ZERO else cleared).to(x.dtype, bitcast=True)


def encode_fp8(x: tensor, kind: dtype, toward_zero: bool) -> tensor:
    """Wider floats rounded to `kind`."""
    wide = x if x.dtype == float64 else x.to(float32)
    if wide.dtype == float32 and kind in (float8e4nv, float8e5) and not (toward_zero or builder().is_constant(x)):
        return _encode_by_adding(wide, kind)
    return encode_by_bits(wide, kind, toward_zero)


def encode_by_bits(x: tensor, kind: dtype, toward_zero: bool = False) -> tensor:
    """FP32 or FP64 values rounded to `kind`, in operations that MLIR folds for a constant."""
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


def _encode_by_adding(x: tensor, kind: dtype) -> tensor:
    """The usual case, in arithmetic that the SE has: adding a larger number rounds away the bits that are not kept."""
    width, shrink = kind.fp_mantissa_width, 2.0 ** (kind.exponent_bias - float32.exponent_bias)
    dropped, top = float32.fp_mantissa_width - width, _LARGEST[kind]
    largest = (1 + top % 2**width / 2**width) * 2.0 ** ((top >> width) - kind.exponent_bias)
    size = emit("arith.minnumf", [emit("math.absf", [x]), builder().constant(largest, x.type)])
    normal = emit("arith.maxnumf", [size, builder().constant(2.0 ** (1 - kind.exponent_bias), x.type)])
    # In BF16 its own low bits are clear, so ties go to even.
    larger = (normal * (shrink * 2.0**dropped)).to(bfloat16).to(float32)
    rounded = _fused(size, shrink, larger) - larger  # whose bits are the code, and `dropped` zeros
    # A float between 2**23 and 2**24 holds a whole number in its low bits.
    sign = _replace(bits_of(x) < 0, 2.0**23 + 0x80, builder().constant(2.0**23, x.type))
    code = _replace(x != x, 2.0**23 + _NAN[kind], _fused(bits_of(rounded).to(float32), 2.0**-dropped, sign))
    return bits_of(code).to(uint8).to(kind, bitcast=True)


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
