"""Functions that take as many steps as their arguments ask, which PyTorch's elementwise operators cannot spell."""

import math
from typing import Any

import mtiac.language as tl
from mtiac.language.extra import libdevice
from mtiac.ops.blocks import INFINITY, NAN, Constant, span
from mtiac.ops.launching import launch
from mtiac.ops.operands import FLOATS, operand
from mtiac.runtime.arithmetic import cdiv
from mtiac.runtime.jit import jit

PI = Constant(math.pi)
BERNOULLI = Constant((1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66))  # B2, B4 and so on
ASYMPTOTIC = Constant(10.0)  # from here on, a series in those is right to FP32's precision
LANES = 256


def elementwise(out: Any, name: str, x: Any, y: Any, **keywords: Any) -> None:
    """One of the functions below, of two vectors of floats."""
    arrays = {key: operand(key, each, FLOATS, 1, 1).argument() for key, each in (("x", x), ("y", y), ("out", out))}
    function = {"zeta": _zeta, "polygamma": _polygamma}.get(name, _polynomial)
    size, keywords = len(out), keywords | {"enable_fp_fusion": False}
    launch(special_kernel, cdiv(size, LANES), keywords, **arrays, size=size, FUNCTION=function, NAME=name, BLOCK=LANES)


@jit
def special_kernel(x: Any, y: Any, out: Any, size: Any, FUNCTION: Constant, NAME: Constant, BLOCK: Constant) -> None:
    first = tl.program_id(0).to(tl.int64) * BLOCK
    at = span(first, size - first, BLOCK)
    a, b = [tl.load(each.data + at.indices * each.strides[0], at.live, 1).to(tl.float32) for each in (x, y)]
    tl.store(out.data + at.indices * out.strides[0], FUNCTION(a, b, NAME), at.live)


@jit
def _any(flags: Any) -> Any:
    return tl.max(flags.to(tl.int32)) > 0


@jit
def _polynomial(x: Any, degree: Any, NAME: Constant) -> Any:
    """An orthogonal polynomial, by the recurrence of its family."""
    x = x + x - 1 if NAME.startswith("shifted") else x
    if NAME.startswith("laguerre"):
        newer = 1 - x
    elif NAME[-2:] == "_v" or NAME[-2:] == "_w":
        newer = x + x + (1 if NAME[-1] == "w" else -1)
    else:
        newer = x + x if NAME[-2:] == "_u" or NAME[-2:] == "_h" else x
    older, k = tl.full(x.shape, 1, tl.float32), 1.0
    while _any((k + 1 <= degree) & (newer == newer)):
        if NAME.startswith("laguerre"):
            following = tl.div_rn((k + k + (1 - x)) * newer - k * older, k + 1)
        elif NAME.startswith("legendre"):
            following = tl.div_rn((k + k + 1) * x * newer - k * older, k + 1)
        elif NAME.startswith("hermite"):
            following = x * newer - k * older if NAME[-1] == "e" else (x + x) * newer - (k + k) * older
        else:
            following = (x + x) * newer - older
        older, newer, k = newer, tl.where(k + 1 <= degree, following, newer), k + 1
    return tl.where(degree >= 1, newer, tl.where(degree > -1, 1.0, 0.0))


@jit
def _hurwitz(s: Any, q: Any, DIGAMMA: Constant) -> Any:
    """The sum of (q + k) ** -s in FP64: its first terms one by one, and the rest by Euler and Maclaurin's formula."""
    s, q = s.to(tl.float64), q.to(tl.float64)
    total, stop = q * 0, ASYMPTOTIC + tl.minimum(s, 10 * ASYMPTOTIC)
    while _any(q < stop):
        total, q = tl.where(q < stop, total + libdevice.pow(q, -s), total), tl.where(q < stop, q + 1, q)
    power = libdevice.pow(q, -s)
    total += power / 2 + (-tl.log(q) if DIGAMMA else power * q / (s - 1))
    term = power * s / (2 * q)
    for k in tl.static_range(1, len(BERNOULLI) + 1):  # type: ignore[attr-defined]
        total += term * BERNOULLI[k - 1]
        term = term / (q * q) * (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2))
    return total


@jit
def _zeta(s: Any, q: Any, _: Constant) -> Any:
    pole, unreal = (q <= 0) & (q == tl.floor(q)), (q <= 0) & (s != tl.floor(s))
    total = _hurwitz(s, tl.where(pole | unreal | (s <= 1), 1.0, q), False)
    return tl.where(s == 1, INFINITY, tl.where(s < 1, NAN, tl.where(pole, INFINITY, tl.where(unreal, NAN, total))))


@jit
def _polygamma(x: Any, n: Any, NAME: Constant) -> Any:
    """The first two are reflected, as in PyTorch, whose trigamma does that in FP32."""
    if tl.max(tl.where(tl.arange(0, x.shape[0]) == 0, n, 0.0)) == 0:
        wide = x.to(tl.float64)
        found = -_hurwitz(x * 0 + 1, tl.where(x < 0, 1 - wide, wide), True)
        found -= tl.where(x < 0, PI / libdevice.tan((wide - libdevice.trunc(wide)) * PI), 0.0)
        found = tl.where(x == INFINITY, wide, tl.where((x < 0) & (x == tl.floor(x)), NAN, found))
    else:
        reflected, sine = (n == 1) & (x < 0.5), tl.sin(x * PI).to(tl.float64)
        found = _zeta(n + 1, tl.where(reflected, 1 - x, x), NAME) * libdevice.tgamma(n.to(tl.float64) + 1)
        found = tl.where(reflected, PI * PI / (sine * sine) - found, tl.where(n % 2 == 1, found, -found))
    return found
