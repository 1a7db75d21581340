"""The units' arithmetic, in NumPy. Callers silence NumPy's floating-point warnings."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from mtiac.target.registers import Element

Array = NDArray[Any]

DTYPES: dict[Element, np.dtype[Any]] = {
    Element.INT8: np.dtype(np.int8),
    Element.INT16: np.dtype(np.int16),
    Element.INT32: np.dtype(np.int32),
    Element.INT64: np.dtype(np.int64),
    Element.FP16: np.dtype(np.float16),
    Element.BF16: np.dtype(ml_dtypes.bfloat16),
    Element.FP32: np.dtype(np.float32),
}
BITS = {element: np.dtype(f"u{element.bytes}") for element in Element}
_INT8, _FP16, _FP32 = (DTYPES[element] for element in (Element.INT8, Element.FP16, Element.FP32))
_FP16_LARGEST, _FP16_SMALLEST_NORMAL_BITS = 65504, 127 - 14 << 23

with np.errstate(invalid="ignore"):
    _FP16_VALUES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def widen(values: Array) -> Array:
    """Any source as FP32."""
    dtype = values.dtype
    if dtype is _FP32:
        return values
    if dtype is _FP16 and values.size > 512:  # a look-up is nearly three times as fast as NumPy's conversion
        return _FP16_VALUES.take(values.view(np.uint16), mode="wrap")
    return values.astype(_FP32)


def narrow(values: Array, dtype: np.dtype[Any]) -> Array:
    """A result, rounded to FP32 and then to its type."""
    if values.dtype.kind != "b":
        values = values.astype(_FP32, copy=False)
        if dtype is _INT8:
            values = np.where(values == values, values, 0).clip(-128, 127)
        elif dtype is _FP16 and values.size > 512:
            return _to_fp16(values)
    return values.astype(dtype, copy=False)


def _to_fp16(values: Array) -> Array:
    """NumPy's own conversion is thirty times slower when the results are subnormal, as a softmax's are."""
    magnitude = np.abs(values)
    if not magnitude.max() <= _FP16_LARGEST:
        return values.astype(_FP16)
    # Adding 2**13 times a number's leading power of two rounds it to 11 bits, and leaves those at the bottom.
    power = np.maximum(magnitude.view(np.uint32) & 0x7F800000, _FP16_SMALLEST_NORMAL_BITS)
    magnitude += (power + (13 << 23)).view(_FP32)
    exponent = power - _FP16_SMALLEST_NORMAL_BITS >> 13  # less the one that the leading bit adds
    sign = values.view(np.uint32) >> 16 & 0x8000
    return (magnitude.view(np.uint32) + exponent + sign).astype(np.uint16).view(_FP16)


def fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """`a * b + c`, rounded once."""
    product = np.multiply(a, b, dtype=np.float64)  # exact
    total = np.atleast_1d(product + c)
    result = total.astype(_FP32)
    # Rounding to FP64 first matters only if it lands on a tie of FP32, and any of those has its low 28 bits clear.
    ties = (total.view(np.int64) & 2**28 - 1 == 0) & (result != total)
    if ties.any():
        product, c, total = (np.broadcast_to(each, ties.shape)[ties] for each in (product, c, total))
        added = total - product
        error = (product - (total - added)) + (c - added)
        result[ties] = np.where(error == 0, total, np.nextafter(total, error * np.inf))
    return result


class _GaussianIntegral:
    """A function whose derivative is `height * exp(-k * x**2)`, as a table of cubic Taylor pieces.

    It is constant beyond `reach`. Its relative error is below 1e-9, a hundredth of FP32's rounding.
    """

    STEPS = 1024  # pieces to a unit of x

    def __init__(self, function: Callable[[float], float], height: float, k: float, reach: int) -> None:
        x = np.arange(-reach * self.STEPS, reach * self.STEPS + 1) / self.STEPS
        slope = height * np.exp(-k * x * x)
        terms = [np.array([function(each) for each in x.tolist()]), slope, -k * x * slope]
        terms.append((2 * k * k * x * x - k) / 3 * slope)
        self._terms = [term / self.STEPS**power for power, term in enumerate(terms)]
        self._terms[0][[0, -1]] = function(-math.inf), function(math.inf)
        self._last = reach * self.STEPS

    def __call__(self, x: Array) -> Array:
        steps = np.multiply(np.atleast_1d(x), self.STEPS, dtype=np.float64)
        np.minimum(np.maximum(steps, -self._last, out=steps), self._last, out=steps)
        nearest = np.rint(steps)
        steps -= nearest
        piece = nearest.astype(np.intp)
        piece += self._last
        result: Array = self._terms[3].take(piece, mode="clip")  # a NaN picks any piece, and stays a NaN
        for term in self._terms[2::-1]:
            result *= steps
            result += term.take(piece, mode="clip")
        return result


@cache
def _erf() -> _GaussianIntegral:
    return _GaussianIntegral(math.erf, 2 / math.sqrt(math.pi), k=1, reach=5)


@cache
def _normal_distribution() -> _GaussianIntegral:
    return _GaussianIntegral(lambda x: math.erfc(-x / math.sqrt(2)) / 2, 1 / math.sqrt(2 * math.pi), k=0.5, reach=15)


def _in_fp64(function: np.ufunc) -> Callable[[Array], Array]:
    return lambda a: function(a.astype(np.float64))


# Each takes FP32 arrays. Those that FP32 arithmetic would not round correctly give FP64.
FUNCTIONS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "fma": fused_multiply_add,
    "min": np.fmin,
    "max": np.fmax,
    "abs": np.abs,
    "neg": np.negative,
    "convert": lambda a: a,
    "exp": _in_fp64(np.exp),
    "exp2": _in_fp64(np.exp2),
    "log": _in_fp64(np.log),
    "log2": _in_fp64(np.log2),
    "reciprocal": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a.astype(np.float64)),
    "sin": _in_fp64(np.sin),
    "cos": _in_fp64(np.cos),
    "erf": lambda a: np.copysign(_erf()(a), a),
    "tanh": _in_fp64(np.tanh),
    "sigmoid": lambda a: 1 / (1 + np.exp((-a).astype(np.float64))),
    "gelu": lambda a: a * _normal_distribution()(a),
}
COMPARISONS: dict[str, np.ufunc] = {"eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal}
REDUCTIONS: dict[str, np.ufunc] = {"sum": np.add, "min": np.fmin, "max": np.fmax}

_EXACT_INT8_DEPTH = 2**24 // 128**2  # up to this K, every partial sum is a whole number that FP32 holds


def matrix_product(a: Array, b: Array) -> Array:
    """FP32 from floats, and INT32 from INT8. Both go through BLAS."""
    if a.dtype is not _INT8:
        return widen(a) @ widen(b)
    if a.shape[1] <= _EXACT_INT8_DEPTH:
        return (widen(a) @ widen(b)).astype(np.int32)
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64).astype(np.int32)
