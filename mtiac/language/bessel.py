"""Bessel functions of order 0 and 1, in FP64: a power series near zero, and Hankel's expansion further out."""

import math
from itertools import accumulate

from mtiac.language.arithmetic import where
from mtiac.language.elementary import cos, exp, log, sin
from mtiac.language.floats import isinf, magnitude, polynomial, square_root
from mtiac.language.values import tensor

_EULER_GAMMA = 0.5772156649015329
_TERMS = 36
# Where the series' cancellation and the expansion's smallest term are about equal, near 1e-11.
_OSCILLATING_FAR = 12.5
_MODIFIED_FAR = 20


def _series(order: int) -> list[float]:
    return [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(_TERMS)]


def _hankel(order: int) -> list[float]:
    ratios = ((4 * order**2 - (2 * k - 1) ** 2) / (8 * k) for k in range(1, 24))
    return list(accumulate(ratios, lambda term, ratio: term * ratio, initial=1.0))


def _near(x: tensor, order: int, sign: int, coefficients: list[float]) -> tensor:
    total = polynomial(x * x * (sign / 4), coefficients)
    return total * x * 0.5 if order else total


def _far(x: tensor, order: int) -> tuple[tensor, tensor]:
    """J and Y, for a large positive x."""
    terms, step = _hankel(order), -1 / (x * x)
    p, q = polynomial(step, terms[::2]), polynomial(step, terms[1::2]) / x
    sine, cosine = sin(x), cos(x)
    # Times the square root of two, these are the cosine and sine of x - pi/4 - order * pi/2.
    c, s = (sine - cosine, -sine - cosine) if order else (sine + cosine, sine - cosine)
    scale = 1 / (square_root(x) * math.sqrt(math.pi))
    return where(isinf(x), 0, scale * (p * c - q * s)), where(isinf(x), 0, scale * (p * s + q * c))


def first_kind(x: tensor, order: int) -> tensor:
    far = _far(magnitude(x), order)[0]
    far = where(x < 0, -far, far) if order else far
    return where(magnitude(x) < _OSCILLATING_FAR, _near(x, order, -1, _series(order)), far)


def second_kind(x: tensor, order: int) -> tensor:
    harmonic = [0.0, *accumulate(1 / k for k in range(1, _TERMS + 1))]
    weighted = [term * (harmonic[k] + harmonic[k + order]) for k, term in enumerate(_series(order))]
    near = 2 * (log(x * 0.5) + _EULER_GAMMA) * _near(x, order, -1, _series(order)) - _near(x, order, -1, weighted)
    near = (near - 2 / x if order else near) / math.pi
    return where(x == 0, -math.inf, where(x < _OSCILLATING_FAR, near, _far(x, order)[1]))


def modified(x: tensor, order: int) -> tensor:
    size = magnitude(x)
    root = exp(size * 0.5)
    far = where(isinf(x), size, root * polynomial(-1 / size, _hankel(order)) / square_root(size * math.tau) * root)
    return where(size < _MODIFIED_FAR, _near(x, order, 1, _series(order)), where(x < 0, -far, far) if order else far)
