"""Exact operations on floats: classifying them, taking them apart, and remainders."""

import functools
import math
from collections.abc import Sequence

from mtiac.language.arithmetic import clamp, elementwise, maximum, promote, where
from mtiac.language.builder import builder, emit
from mtiac.language.casts import constant
from mtiac.language.dtypes import dtype, float32, float64, get_int_dtype, int32
from mtiac.language.narrow_floats import bits_of
from mtiac.language.reductions import any_lane
from mtiac.language.values import Operand, tensor


def magnitude(x: tensor) -> tensor:
    return emit("math.absf", [x])


def nearest_integer(x: tensor) -> tensor:
    return emit("math.roundeven", [x])


def square_root(x: tensor) -> tensor:
    return emit("math.sqrt", [x])


def fused(x: Operand, y: Operand, z: Operand) -> tensor:
    return emit("math.fma", promote(x, y, z))


def rounded_quotient(x: Operand, y: Operand) -> tensor:
    """Correctly rounded, where `/` on FP32 may be off by two units in the last place."""
    operands = promote(x, y, dividing=True)
    return elementwise(operands, "tt.precise_divf" if operands[0].dtype == float32 else "arith.divf")


def copysign(x: Operand, y: Operand) -> tensor:
    return emit("math.copysign", promote(x, y))


def isnan(x: tensor) -> tensor:
    return x != x


def isinf(x: tensor) -> tensor:
    return magnitude(x) == math.inf


def isfinite(x: tensor) -> tensor:
    return magnitude(x) < math.inf


def signbit(x: tensor) -> tensor:
    return bits_of(x) < 0


def polynomial(x: tensor, coefficients: Sequence[float]) -> tensor:
    """The constant term comes first."""
    total = constant(coefficients[-1], x.type)
    for each in reversed(coefficients[:-1]):
        total = fused(total, x, each)
    return total


def power_of_two(exponent: tensor, type_: dtype) -> tensor:
    """For integer exponents in the normal range."""
    biased = exponent.to(get_int_dtype(type_.primitive_bitwidth, signed=True)) + type_.exponent_bias
    return (biased << type_.fp_mantissa_width).to(type_, bitcast=True)


def decompose(x: tensor) -> tuple[tensor, tensor]:
    """m in [1, 2) and the int32 e for which |x| = m * 2**e. `x` is finite and not zero."""
    width, bias = x.dtype.fp_mantissa_width, x.dtype.exponent_bias
    subnormal = magnitude(x) < 2.0 ** (1 - bias)
    bits = bits_of(magnitude(where(subnormal, x * 2.0**width, x)))
    mantissa = (bits & (1 << width) - 1 | bias << width).to(x.dtype, bitcast=True)
    return mantissa, (bits >> width).to(int32) - where(subnormal, bias + width, bias)


def ldexp(x: tensor, exponent: tensor) -> tensor:
    """x * 2**exponent, rounded once."""
    if x.dtype != float64:
        return (x.to(float64) * power_of_two(clamp(exponent, -400, 400), float64)).to(x.dtype)
    mantissa, own = decompose(x)
    total = clamp(own + clamp(exponent, -4000, 4000), -1100, 1100)
    # Only the second factor can leave the normal range.
    scaled = mantissa * power_of_two(total >> 1, float64) * power_of_two(total - (total >> 1), float64)
    return where(isfinite(x) & (x != 0), copysign(scaled, x), x)


def fmod(x: tensor, y: tensor) -> tensor:
    """The remainder with the sign of `x`. Each turn of the loop takes 50 bits off the quotient."""
    defined = isfinite(x) & (magnitude(y) > 0)
    dividend, divisor = (where(defined, magnitude(each), 1).to(float64) for each in (x, y))
    mantissa, _ = decompose(divisor)

    def reduce_once(rest: tensor) -> tensor:
        leading_power = (bits_of(rest) & 0x7FF << 52).to(float64, bitcast=True)
        multiple = maximum(divisor, mantissa * leading_power * 2.0**-50)
        smaller = fused(-emit("math.trunc", [rest / multiple]), multiple, rest)
        return where(rest < divisor, rest, where(smaller < 0, smaller + multiple, smaller))

    rest = builder().repeat_while(dividend, lambda rest: any_lane(rest >= divisor), reduce_once)
    return where(defined, copysign(rest.to(x.dtype), x), math.nan)


def remainder(x: tensor, y: tensor) -> tensor:
    """IEEE's remainder: x less the nearest multiple of y, the even one on a tie."""
    size = magnitude(y)
    rest = fmod(magnitude(x), 2 * size)
    odd = rest >= size
    rest = where(odd, rest - size, rest)
    rest = where((rest > size - rest) | (rest == size - rest) & odd, rest - size, rest)
    return where(signbit(x), -rest, rest)


def nextafter(x: tensor, y: tensor) -> tensor:
    start = where(x == 0, copysign(x, y), x)
    outward = (x == 0) | ((x < y) == (x > 0))
    stepped = where(outward, bits_of(start) + 1, bits_of(start) - 1).to(x.dtype, bitcast=True)
    return where(isnan(x) | isnan(y), math.nan, where(x == y, y, stepped))


def _scaled_norm(sides: Sequence[tensor]) -> tuple[tensor, tensor]:
    """The square root of the sum of squares times a power of two that keeps it in range, and that power."""
    sizes = [magnitude(each) for each in sides]
    largest = functools.reduce(maximum, sizes)
    half_range = largest.dtype.exponent_bias // 2
    up = constant(2.0 ** (half_range * 3 // 2), largest.type)
    scale = where(largest > 2.0 ** (half_range - 4), 1 / up, where(largest < 2.0 ** (4 - half_range), up, 1))
    total = constant(0, largest.type)
    for each in sizes:
        total = fused(each * scale, each * scale, total)
    return where(largest == math.inf, largest, square_root(total)), scale


def norm(*sides: tensor) -> tensor:
    root, scale = _scaled_norm(sides)
    return root / scale


def reciprocal_norm(*sides: tensor) -> tensor:
    root, scale = _scaled_norm(sides)
    return rounded_quotient(scale, root)
