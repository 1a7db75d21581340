"""Bessel functions, in FP64.

Orders 0 and 1 are a power series near zero, and Hankel's expansion further out. The others follow by recurrence.
"""

import math
from itertools import accumulate

from mtiac.language.arithmetic import minimum, where
from mtiac.language.builder import builder, emit
from mtiac.language.casts import constant
from mtiac.language.libm.elementary import cos, exp, log, sin
from mtiac.language.libm.floats import isinf, magnitude, polynomial, square_root
from mtiac.language.reductions import any_lane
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
    near = 2 * (log(x) + (_EULER_GAMMA - math.log(2))) * _near(x, order, -1, _series(order)) - _near(
        x, order, -1, weighted
    )
    near = (near - 2 / x if order else near) / math.pi
    return where(x == 0, -math.inf, where(x < _OSCILLATING_FAR, near, _far(x, order)[1]))


def _climb(x: tensor, zeroth: tensor, first: tensor, order: tensor) -> tensor:
    """From orders 0 and 1 up to `order`, or until it overflows. For J it is only stable while the order is below x."""

    def is_short(state: tuple[tensor, ...]) -> tensor:
        return (state[0] < order) & ~isinf(state[1])

    def step(state: tuple[tensor, ...]) -> tuple[tensor, ...]:
        k, value, following = state
        stepped = k + 1, following, where(isinf(following), following, 2 * (k + 1) / x * following - value)
        return tuple(where(is_short(state), new, old) for new, old in zip(stepped, state, strict=True))

    start: tuple[tensor, ...] = constant(0, x.type), zeroth, first
    return builder().repeat_while(start, lambda state: any_lane(is_short(state)), step)[1]


def first_kind_of_order(x: tensor, order: tensor) -> tensor:
    """Orders above x come from the ratios J(k) / J(k - 1), whose continued fraction is started well above them."""
    size = magnitude(x)
    turn = minimum(order, emit("math.floor", [size]))

    def step(state: tuple[tensor, ...]) -> tuple[tensor, ...]:
        k, ratio, value = state
        ratio = size / (2 * k - size * ratio)
        return k - 1, ratio, where((k > turn) & (k <= order), value * ratio, value)

    top = where(turn < order, order + 16 + 4 * emit("math.ceil", [square_root(order)]), turn)
    start: tuple[tensor, ...] = top, constant(0, x.type), _climb(size, first_kind(size, 0), first_kind(size, 1), turn)
    value = builder().repeat_while(start, lambda state: any_lane(state[0] > turn), step)[2]
    is_odd = emit("math.floor", [order * 0.5]) != order * 0.5
    return where(order < 0, math.nan, where(is_odd & (x < 0), -value, value))


def second_kind_of_order(x: tensor, order: tensor) -> tensor:
    return where((order < 0) | (x < 0), math.nan, _climb(x, second_kind(x, 0), second_kind(x, 1), order))


def modified(x: tensor, order: int) -> tensor:
    size = magnitude(x)
    root = exp(size * 0.5)
    far = where(isinf(root), root, root * polynomial(-1 / size, _hankel(order)) / square_root(size * math.tau) * root)
    return where(size < _MODIFIED_FAR, _near(x, order, 1, _series(order)), where(x < 0, -far, far) if order else far)
