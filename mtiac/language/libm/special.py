"""Error functions and gamma functions. But for `erf` of FP32, they are computed in FP64."""

import functools
import math
import operator

from mtiac.language.arithmetic import minimum, where
from mtiac.language.builder import builder
from mtiac.language.casts import constant, to_tensor
from mtiac.language.libm.elementary import exp, exp_of_product, in_fp64, log, on_se, pow, sinpi
from mtiac.language.libm.floats import copysign, fused, isinf, magnitude, nearest_integer, polynomial, square_root
from mtiac.language.values import tensor

_ROOT_PI = math.sqrt(math.pi)
# B(2n) / (2n (2n - 1)), the coefficients of Stirling's series
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400)
_STIRLING_FROM = 10


def _erf_near_zero(x: tensor) -> tensor:
    """For |x| < 1/2."""
    return x * polynomial(x * x, [2 / _ROOT_PI * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(13)])


def _scaled_tail(x: tensor) -> tensor:
    """e**(x * x) erfc(x) for x above about 1/2, by the trapezoidal rule with a step of 1/2 and a term for the pole."""
    square = x * x
    total = constant(0, x.type)
    for n in range(13, 0, -1):
        total += math.exp(-n * n / 4) / (square + n * n / 4)
    pole = 2 * exp(square) / (exp(4 * math.pi * x) - 1)
    value = x / math.pi * (total + 0.5 / square) - where(x < 2 * math.pi, pole, 0)
    return where(x > 1e9, 1 / _ROOT_PI / x, value)


def _tail(x: tensor) -> tensor:
    return _scaled_tail(x) * exp_of_product(x, -x)


@on_se("math.erf")
def erf(x: tensor) -> tensor:
    return where(magnitude(x) < 0.5, _erf_near_zero(x), copysign(1 - _tail(magnitude(x)), x))


@in_fp64
def erfc(x: tensor) -> tensor:
    tail = _tail(magnitude(x))
    return where(magnitude(x) < 0.5, 1 - _erf_near_zero(x), where(x < 0, 2 - tail, tail))


@in_fp64
def erfcx(x: tensor) -> tensor:
    growth, tail = exp_of_product(x, x), _scaled_tail(magnitude(x))
    return where(magnitude(x) < 0.5, growth * (1 - _erf_near_zero(x)), where(x < 0, 2 * growth - tail, tail))


@in_fp64
def normcdf(x: tensor) -> tensor:
    # Rounding x / sqrt(2) would be magnified by the exponential, so that takes x itself.
    z = magnitude(x) * math.sqrt(0.5)
    tail = 0.5 * _scaled_tail(z) * exp_of_product(x, -0.5 * x)
    return where(z < 0.5, 0.5 + 0.5 * _erf_near_zero(copysign(z, x)), where(x < 0, tail, 1 - tail))


def _invert_erf(p: tensor, q: tensor) -> tensor:
    """The x >= 0 with erf(x) = p and erfc(x) = q. Both are given, as the smaller is the more exact."""
    central, log_q = p < 0.5, log(q)
    # Winitzki's approximation starts Newton's method, which runs on erf near zero and on log erfc elsewhere.
    w = log_q + log(1 + p)
    middle = 2 / (math.pi * 0.147) + 0.5 * w
    x = where(
        central, p * fused(p * p, 0.25, _ROOT_PI / 2), square_root(square_root(middle * middle - w / 0.147) - middle)
    )

    def improve(state: tuple[tensor, tensor]) -> tuple[tensor, tensor]:
        x, turn = state
        scaled = _scaled_tail(x)
        step = where(central, (p - _erf_near_zero(x)) * exp(x * x), (log(scaled) - x * x - log_q) * scaled)
        return fused(step, _ROOT_PI / 2, x), turn + 1

    x, _ = builder().repeat_while((x, to_tensor(0)), lambda state: state[1] < 3, improve)
    return where(q == 0, math.inf, x)


@in_fp64
def erfinv(x: tensor) -> tensor:
    return copysign(_invert_erf(magnitude(x), 1 - magnitude(x)), x)


@in_fp64
def erfcinv(x: tensor) -> tensor:
    return copysign(_invert_erf(magnitude(1 - x), minimum(x, 2 - x)), 1 - x)


@in_fp64
def normcdfinv(x: tensor) -> tensor:
    return 0 - math.sqrt(2) * erfcinv(2 * x)  # a subtraction, so that the median is +0


def _shift_up(x: tensor) -> tuple[tensor, tensor, tensor]:
    """For x > 0: a z large enough for Stirling's series, the series there, and gamma(z) / gamma(x)."""
    small = x < _STIRLING_FROM
    z = where(small, x + _STIRLING_FROM, x)
    ratio = where(small, functools.reduce(operator.mul, (x + n for n in range(_STIRLING_FROM))), 1)
    return z, polynomial(1 / (z * z), _STIRLING) / z, ratio


def _is_pole(x: tensor) -> tensor:
    return (x <= 0) & (nearest_integer(x) == x)


@in_fp64
def lgamma(x: tensor) -> tensor:
    size = magnitude(x)
    z, series, ratio = _shift_up(size)
    positive = (z - 0.5) * (log(z) - 1) + (0.5 * math.log(2 * math.pi) - 0.5) + series - log(ratio)
    reflected = math.log(math.pi) - log(magnitude(sinpi(x))) - log(size) - positive
    value = where(x < 0, reflected, where((x == 1) | (x == 2), 0, positive))
    return where(isinf(x) | _is_pole(x), math.inf, value)


@in_fp64
def tgamma(x: tensor) -> tensor:
    size = where(magnitude(x) > 200, 200, magnitude(x))
    z, series, ratio = _shift_up(size)
    # gamma(|x|) is root * rest, kept apart so that neither overflows.
    root = pow(z, 0.5 * z - 0.25)
    rest = root * exp(-z) * exp(series) * math.sqrt(2 * math.pi)
    reflected = -math.pi / sinpi(x) * (ratio / x) / root / rest
    value = where(x < 0, reflected, root * rest / ratio)
    return where(magnitude(x) < 2.0**-60, 1 / x, where(_is_pole(x), math.nan, value))
