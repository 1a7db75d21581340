"""Exponentials, logarithms and circular functions of FP32 and FP64.

The SE has the basic ones for FP32. For FP64 they are Taylor series after a range reduction, good to a few ulp.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction

from mtiac.language.arithmetic import clamp, where
from mtiac.language.builder import builder, emit
from mtiac.language.casts import constant
from mtiac.language.dtypes import float32, float64, int32, int64, uint64
from mtiac.language.libm.floats import (
    copysign,
    decompose,
    fused,
    isfinite,
    isnan,
    magnitude,
    nearest_integer,
    polynomial,
    power_of_two,
    square_root,
)
from mtiac.language.reductions import any_lane
from mtiac.language.values import tensor

Unary = Callable[[tensor], tensor]
_PRECISION = 1300  # bits: the largest FP64 needs this many of 2/pi


def _inverse_series(n: int, sign: int) -> Fraction:
    """atanh(1/n) for a positive sign, atan(1/n) for a negative one."""
    terms = range(int(_PRECISION / math.log2(n * n)) + 1)
    return Fraction(
        sum(sign**k * ((1 << _PRECISION) // n ** (2 * k + 1) // (2 * k + 1)) for k in terms), 1 << _PRECISION
    )


def _parts(value: Fraction, count: int) -> list[float]:
    """Floats of falling size whose sum is `value`."""
    return [float(value), *_parts(value - Fraction(float(value)), count - 1)] if count else []


_HALF_PI = 8 * _inverse_series(5, -1) - 2 * _inverse_series(239, -1)
_LN2 = 2 * _inverse_series(3, 1)
LN2, _LN2_REST = _parts(_LN2, 2)
_LN10 = _parts(3 * _LN2 + 2 * _inverse_series(9, 1), 2)


def on_se(operation: str) -> Callable[[Unary], Unary]:
    """Use `operation` for FP32, and the decorated function for FP64."""

    def decorate(function: Unary) -> Unary:
        return functools.wraps(function)(lambda x: emit(operation, [x]) if x.dtype == float32 else function(x))

    return decorate


def in_fp64(function: Callable[..., tensor]) -> Callable[..., tensor]:
    """Compute in FP64, and round to the first argument's type."""
    return functools.wraps(function)(lambda *args: function(*(each.to(float64) for each in args)).to(args[0].dtype))


def exp_of_sum(high: tensor, low: tensor | float = 0.0) -> tensor:
    """e**(high + low) in FP64, where `low` is a small correction."""
    x = clamp(high, -800, 800)
    k = nearest_integer(x * (1 / LN2))
    reduced = fused(k, -_LN2_REST, fused(k, -LN2, x)) + where(x == high, low, 0)
    series, exponent = polynomial(reduced, [1 / math.factorial(n) for n in range(14)]), k.to(int32)
    scaled = series * power_of_two(exponent >> 1, float64) * power_of_two(exponent - (exponent >> 1), float64)
    return where(isnan(high), high, scaled)


def exp_of_product(x: tensor, high: tensor | float, low: tensor | float = 0.0) -> tensor:
    """e**(x * (high + low)) in FP64, without the error of rounding the product."""
    product = x * high
    return exp_of_sum(product, fused(x, low, fused(x, high, -product)))


@on_se("math.exp")
def exp(x: tensor) -> tensor:
    return exp_of_sum(x)


@on_se("math.exp2")
def exp2(x: tensor) -> tensor:
    return exp_of_product(x, LN2, _LN2_REST)


@in_fp64
def exp10(x: tensor) -> tensor:
    return exp_of_product(x, *_LN10)


def _two_sum(a: tensor, b: tensor) -> tuple[tensor, tensor]:
    """a + b and its rounding error, when `a` is zero or the larger."""
    total = a + b
    return total, b - (total - a)


def _log_of_mantissa(x: tensor) -> tuple[tensor, tensor, tensor]:
    """e, high and low, with log |x| = e * log 2 + high + low to about 64 bits."""
    mantissa, exponent = decompose(x)
    large = mantissa > math.sqrt(2)
    f = where(large, mantissa * 0.5, mantissa) - 1
    # log(1 + f) = 2 atanh(s) with s = f / (2 + f). The first two terms of the series are kept in two parts.
    s = f / (2 + f)
    s_low = fused(-s, f, fused(s, -2, f)) / (2 + f)
    square = s * s
    cube = square * s
    cube_low = fused(square, s, -cube) + fused(s, s, -square) * s + 3 * square * s_low
    third = cube / 3
    third_low = (fused(third, -3, cube) + cube_low) / 3
    high, low = _two_sum(s, third)
    rest = cube * square * polynomial(square, [1 / n for n in range(5, 29, 2)])
    high, low = _two_sum(high, low + s_low + third_low + rest)
    return (exponent + large.to(int32)).to(float64), 2 * high, 2 * low


def _log_in_two_parts(x: tensor) -> tuple[tensor, tensor]:
    exponent, high, low = _log_of_mantissa(x)
    whole = exponent * LN2
    total, error = _two_sum(whole, high)
    return _two_sum(total, error + low + fused(exponent, _LN2_REST, fused(exponent, LN2, -whole)))


def _with_log_limits(x: tensor, value: tensor) -> tensor:
    return where(x > 0, where(x == math.inf, x, value), where(x == 0, -math.inf, constant(math.nan, x.type)))


@on_se("math.log")
def log(x: tensor) -> tensor:
    return _with_log_limits(x, _log_in_two_parts(x)[0])


@on_se("math.log2")
def log2(x: tensor) -> tensor:
    exponent, high, _ = _log_of_mantissa(x)
    return _with_log_limits(x, fused(high, 1 / LN2, exponent))


@in_fp64
def log10(x: tensor) -> tensor:
    high, low = _log_in_two_parts(x)
    estimate = high / _LN10[0]
    error = fused(estimate, -_LN10[1], fused(estimate, -_LN10[0], high)) + low
    return _with_log_limits(x, estimate + error / _LN10[0])


def log1p(x: tensor) -> tensor:
    # The quotient makes up for the rounding of the sum.
    u = 1 + x
    return where((u == 1) | (u == math.inf), x, log(u) * (x / (u - 1)))


def expm1(x: tensor) -> tensor:
    # The quotient makes up for the rounding of the exponential.
    u = exp(x)
    return where(u == 1, x, where(magnitude(x) < 1, (u - 1) * (x / log(u)), u - 1))


def pow(x: tensor, y: tensor) -> tensor:
    base, power = magnitude(x).to(float64), y.to(float64)
    ordinary = exp_of_product(power, *_log_in_two_parts(base)).to(x.dtype)
    limit = where((base > 1) == (power > 0), math.inf, constant(0, ordinary.type))
    size = where(base == 1, 1, where((base == 0) | (base == math.inf), limit, ordinary))
    whole = nearest_integer(power) == power
    odd = whole & (nearest_integer(power * 0.5) != power * 0.5)
    undefined = isnan(x) | isnan(power) | (x < 0) & isfinite(x) & ~whole
    return where((power == 0) | (x == 1), 1, where(undefined, math.nan, where(odd, copysign(size, x), size)))


@on_se("math.rsqrt")
def rsqrt(x: tensor) -> tensor:
    return 1 / square_root(x)


@in_fp64
def cbrt(x: tensor) -> tensor:
    estimate = copysign(exp(log(magnitude(x)) / 3), x)
    refined = estimate - (estimate - x / (estimate * estimate)) / 3
    return where(isfinite(x) & (x != 0), refined, x)


def _reduce_huge(x: tensor) -> tuple[tensor, tensor]:
    """`_reduce` for |x| >= 2**40, by Payne and Hanek's method: only 192 bits of 2/pi bear on the answer."""
    mantissa, exponent = decompose(x)
    integer = (mantissa * 2.0**52).to(uint64)
    # Word i of the table holds the bits of 2/pi that weigh from 2**(63 - 64 i) down to 2**(-64 i).
    table = [int(2 ** (64 * index) / _HALF_PI) % 2**64 for index in range(20)]
    start = clamp(exponent, 40, 1023).to(uint64) + 10
    words = [constant(0, integer.type)] * 4
    for index in range(17):
        here = start >> 6 == index
        words = [where(here, new, old) for new, old in zip(table[index:], words, strict=False)]
    shift = start & 63
    top, middle, bottom = (words[i] << shift | words[i + 1] >> 1 >> 63 - shift for i in range(3))
    carried = emit("tt.mulhiui", [integer, bottom])
    low = integer * middle + carried
    high = integer * top + emit("tt.mulhiui", [integer, middle]) + (low < carried).to(uint64)
    # `high` counts quarter turns modulo 4, with 62 bits of fraction.
    quadrant = (high + (1 << 61) >> 62).to(int64)
    fraction = fused((high << 2 | low >> 62).to(int64).to(float64), 2.0**-64, (low << 2).to(float64) * 2.0**-128)
    angle = fraction * float(_HALF_PI)
    return where(x < 0, -angle, angle), where(x < 0, -quadrant, quadrant)


def _reduce(x: tensor) -> tuple[tensor, tensor]:
    """r in [-pi/4, pi/4] and the integer k with x = r + k * pi/2, modulo a whole turn."""
    k = nearest_integer(clamp(x, -(2.0**40), 2.0**40) * float(1 / _HALF_PI))
    angle = x
    for part in _parts(_HALF_PI, 3):
        angle = fused(k, -part, angle)
    angle, quadrant, huge = where(k == 0, x, angle), k.to(int64), magnitude(x) >= 2.0**40

    def with_huge() -> tuple[tensor, tensor]:
        exact_angle, exact_quadrant = _reduce_huge(x)
        return where(huge, exact_angle, angle), where(huge, exact_quadrant, quadrant)

    angle, quadrant = builder().choose(any_lane(huge), with_huge, lambda: (angle, quadrant))
    return where(isfinite(x), angle, math.nan), quadrant


def _sine(angle: tensor, quadrant: tensor) -> tensor:
    square = angle * angle
    sine = angle * polynomial(square, [(-1) ** n / math.factorial(2 * n + 1) for n in range(9)])
    cosine = polynomial(square, [(-1) ** n / math.factorial(2 * n) for n in range(10)])
    value = where(quadrant & 1 == 0, sine, cosine)
    return where(quadrant & 2 == 0, value, -value)


@on_se("math.sin")
def sin(x: tensor) -> tensor:
    return _sine(*_reduce(x))


@on_se("math.cos")
def cos(x: tensor) -> tensor:
    angle, quadrant = _reduce(x)
    return _sine(angle, quadrant + 1)


def tan(x: tensor) -> tensor:
    return sin(x) / cos(x)


def _sine_of_half_turns(x: tensor, quarter_turns: int) -> tensor:
    within_turn = x - 2 * nearest_integer(x * 0.5)
    k = nearest_integer(2 * within_turn)
    return _sine((within_turn - k * 0.5) * math.pi, clamp(k, -2, 2).to(int32) + quarter_turns)


@in_fp64
def sinpi(x: tensor) -> tensor:
    sine = _sine_of_half_turns(x, 0)
    return where(sine == 0, copysign(sine, x), sine)


@in_fp64
def cospi(x: tensor) -> tensor:
    return _sine_of_half_turns(x, 1) + 0.0  # its zeros are all positive


def _atan_of_ratio(ratio: tensor) -> tensor:
    """For a ratio in [0, 1]."""
    upper = ratio > math.tan(math.pi / 8)
    t = where(upper, (ratio - 1) / (ratio + 1), ratio)
    terms = 10 if ratio.dtype == float32 else 21
    series = t * polynomial(t * t, [(-1) ** n / (2 * n + 1) for n in range(terms)])
    return where(upper, series + math.pi / 4, series)


def atan2(y: tensor, x: tensor) -> tensor:
    rise, run = magnitude(y), magnitude(x)
    steep = rise > run
    ratio = where(rise == run, (rise != 0).to(x.dtype), where(steep, run, rise) / where(steep, rise, run))
    angle = _atan_of_ratio(ratio)
    angle = where(steep, math.pi / 2 - angle, angle)
    return copysign(where(copysign(1, x) < 0, math.pi - angle, angle), y)


def atan(x: tensor) -> tensor:
    return atan2(x, constant(1, x.type))


def asin(x: tensor) -> tensor:
    return atan2(x, square_root((1 - x) * (1 + x)))


def acos(x: tensor) -> tensor:
    return atan2(square_root((1 - x) * (1 + x)), x)


def _half_exp(x: tensor) -> tensor:
    """e**x / 2, finite wherever that is."""
    root = exp(x * 0.5)
    return root * 0.5 * root


def sinh(x: tensor) -> tensor:
    size = magnitude(x)
    t = expm1(size)
    return copysign(where(size < 40, 0.5 * (t + t / (t + 1)), _half_exp(size)), x)


def cosh(x: tensor) -> tensor:
    size = magnitude(x)
    t = exp(size)
    return where(size < 40, 0.5 * t + 0.5 / t, _half_exp(size))


@on_se("math.tanh")
def tanh(x: tensor) -> tensor:
    t = expm1(-2 * magnitude(x))
    return copysign(t / (t + 2), x)


def asinh(x: tensor) -> tensor:
    size = magnitude(x)
    moderate = log1p(size + size * size / (1 + square_root(fused(size, size, 1))))
    return copysign(where(size < 2.0**30, moderate, log(size) + LN2), x)


def acosh(x: tensor) -> tensor:
    moderate = log1p(x - 1 + square_root((x - 1) * (x + 1)))
    return where(x < 1, math.nan, where(x < 2.0**30, moderate, log(x) + LN2))


def atanh(x: tensor) -> tensor:
    size = magnitude(x)
    return where(size > 1, math.nan, copysign(0.5 * log1p(2 * size / (1 - size)), x))
