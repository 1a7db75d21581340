"""Arithmetic that rounds toward zero (`rz`), down (`rd`) or up (`ru`).

The machine rounds to nearest, so each function finds the sign of that rounding's error, and steps if it is the wrong
one. Errors are computed in FP64, on operands scaled to about 1, so that none of them underflows.
"""

import functools
import math

from mtiac.language.arithmetic import maximum, promote, where
from mtiac.language.builder import emit
from mtiac.language.casts import constant
from mtiac.language.dtypes import float64
from mtiac.language.libm.floats import (
    copysign,
    decompose,
    fused,
    isfinite,
    isinf,
    ldexp,
    magnitude,
    nextafter,
    rounded_quotient,
    square_root,
)
from mtiac.language.values import Operand, tensor

_FAR = 200  # binades: a term this far below another only decides the sign of the error


def _stepped(mode: str, nearest: tensor, error: tensor) -> tensor:
    """`error` has the sign of the exact result less `nearest`."""
    if mode == "rz":
        return where(error * copysign(1, nearest) < 0, nextafter(nearest, copysign(0, nearest)), nearest)
    missed, end = (error > 0, math.inf) if mode == "ru" else (error < 0, -math.inf)
    return where(missed, nextafter(nearest, constant(end, nearest.type)), nearest)


def _parts(x: tensor) -> tuple[tensor, tensor]:
    """A mantissa with the sign of `x`, and its exponent."""
    mantissa, exponent = decompose(x.to(float64))
    return copysign(mantissa, x), exponent


def _is_ordinary(x: tensor) -> tensor:
    return isfinite(x) & (x != 0)


def _negated(x: tensor) -> tensor:
    return emit("arith.negf", [x])


def _sign_of_sum(*terms: tensor) -> tensor:
    """A number with the sign of the exact sum: the leading one of its parts, which do not overlap."""
    parts: list[tensor] = []
    for total in terms:
        for index, part in enumerate(parts):
            rounded = total + part
            taken = rounded - total
            parts[index], total = (total - (rounded - taken)) + (part - taken), rounded
        parts.append(total)
    return functools.reduce(lambda lower, higher: where(higher == 0, lower, higher), parts)


def fma(mode: str, *operands: Operand) -> tensor:
    x, y, z = promote(*operands)
    # Rounding down, opposites cancel to a negative zero.
    nearest = _negated(fused(_negated(x), y, _negated(z))) if mode == "rd" else fused(x, y, z)
    (left, left_exponent), (right, right_exponent) = _parts(x), _parts(y)
    exponent = left_exponent + right_exponent
    exponent = where(z == 0, exponent, maximum(exponent, _parts(z)[1] - _FAR))
    addend, result = (ldexp(each.to(float64), -exponent) for each in (z, nearest))
    addend = where(z == 0, 0, copysign(maximum(magnitude(addend), 2.0**-_FAR), z))
    product = fused(left, right, -0.0)  # a plain product could be fused into the sum
    error = where(isinf(nearest), -result, _sign_of_sum(product, fused(left, right, -product), addend, -result))
    return _stepped(mode, nearest, where(_is_ordinary(x) & _is_ordinary(y) & isfinite(z), error, 0))


def add(mode: str, x: tensor, y: tensor) -> tensor:
    return fma(mode, x, 1.0, y)


def sub(mode: str, x: tensor, y: tensor) -> tensor:
    return fma(mode, y, -1.0, x)


def mul(mode: str, x: tensor, y: tensor) -> tensor:
    return fma(mode, x, y, 0.0 if mode == "rd" else -0.0)  # the zero that changes no sign


def div(mode: str, x: tensor, y: tensor) -> tensor:
    nearest = rounded_quotient(x, y)
    (top, top_exponent), (bottom, bottom_exponent) = _parts(x), _parts(y)
    rest = fused(ldexp(nearest.to(float64), bottom_exponent - top_exponent), -bottom, top)
    return _stepped(mode, nearest, where(_is_ordinary(x) & _is_ordinary(y), rest * bottom, 0))


def rcp(mode: str, x: tensor) -> tensor:
    return div(mode, *promote(1.0, x))


def sqrt(mode: str, x: tensor) -> tensor:
    nearest, half = square_root(x), _parts(x)[1] >> 1
    root = ldexp(nearest.to(float64), -half)
    rest = fused(root, -root, ldexp(x.to(float64), -2 * half))
    return _stepped(mode, nearest, where(_is_ordinary(x), rest, 0))
