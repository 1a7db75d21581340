"""The SIMD Engine's arithmetic."""

import math
import re
from collections.abc import Iterator

from mtiac.sim.native import language, primitives
from mtiac.sim.native.language import Single, View, external, generated, inline, outline
from mtiac.sim.native.primitives import double_bits, double_of, multiply_add

# Expressions in the subset. `a`, `b` and `c` are FP32, and a result in FP64 is rounded to FP32.
FUNCTIONS = {
    "add": "a + b",
    "sub": "a - b",
    "mul": "a * b",
    "fma": "single_fma(a, b, c)",
    "min": "minimum(a, b)",
    "max": "maximum(a, b)",
    "abs": "abs(a)",
    "neg": "-a",
    "eq": "a == b",
    "ne": "a != b",
    "lt": "a < b",
    "le": "a <= b",
    "exp": "exp(a)",
    "exp2": "exp2(a)",
    "log": "log(a)",
    "log2": "log2(a)",
    "reciprocal": "1 / a",
    "sqrt": "sqrt(a)",
    "rsqrt": "1 / sqrt(a)",
    "sin": "sin(a)",
    "cos": "cos(a)",
    "erf": "erf(a)",
    "tanh": "tanh(a)",
    "sigmoid": "1 / (1 + exp(-a))",
    "gelu": "a * erfc(float(-a) / ROOT_TWO) / 2",
}
NUMBERS = {name: number for number, name in enumerate(FUNCTIONS)}
COMPARISONS = ("eq", "ne", "lt", "le")

ROOT_TWO = math.sqrt(2)
_LN2, _LN2_HIGH, _LN2_LOW = math.log(2), 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2**52  # adding it leaves a whole number in the low bits
_REACH = 200  # beyond this, an exponential is zero or infinite in FP32


def _loops(names: tuple[str, ...]) -> Iterator[str]:
    yield "match function:"
    for name in names:
        yield f"    case {NUMBERS[name]}:"
        yield "        for i in lanes(len(out)):"
        yield from (f"            {each} = {each}_[i]" for each in "abc" if re.search(rf"\b{each}\b", FUNCTIONS[name]))
        yield f"            out[i] = single({FUNCTIONS[name]})"


@outline
@generated(lambda: _loops(tuple(FUNCTIONS)), primitives, language)
def evaluate(function: int, out: View[Single], a_: View[Single], b_: View[Single], c_: View[Single]) -> None: ...


@outline
@generated(lambda: _loops(COMPARISONS), primitives, language)
def compare_integers(function: int, out: View[Single], a_: View[int], b_: View[int]) -> None: ...


# The C library's exponentials take one lane at a time. These are as accurate, for results in FP32.


@inline
def _exponential(rounded: float, rest: float) -> tuple[float, float]:
    """A power of two, and `exp(rest) - 1` for a rest within half of ln 2."""
    sum = multiply_add(rest, 1 / 39916800, 1 / 3628800)
    sum = multiply_add(multiply_add(multiply_add(sum, rest, 1 / 362880), rest, 1 / 40320), rest, 1 / 5040)
    sum = multiply_add(multiply_add(multiply_add(sum, rest, 1 / 720), rest, 1 / 120), rest, 1 / 24)
    sum = multiply_add(multiply_add(multiply_add(sum, rest, 1 / 6), rest, 1 / 2), rest, 1)
    return double_of(double_bits(rounded) + 1023 << 52), sum * rest


@inline
def _natural(x: float) -> tuple[float, float]:
    x = min(max(x, -_REACH), _REACH)
    rounded = multiply_add(x, 1 / _LN2, _ROUNDER)
    whole = rounded - _ROUNDER
    return _exponential(rounded, multiply_add(whole, -_LN2_LOW, multiply_add(whole, -_LN2_HIGH, x)))


def exp(x: float) -> float:
    power, excess = _natural(x)
    return multiply_add(power, excess, power)


def exp2(x: float) -> float:
    x = min(max(x, -_REACH), _REACH)
    power, excess = _exponential(x + _ROUNDER, (x - (x + _ROUNDER - _ROUNDER)) * _LN2)
    return multiply_add(power, excess, power)


def tanh(x: float) -> float:
    power, excess = _natural(2 * x)
    less_one = multiply_add(power, excess, power - 1)
    return less_one / (less_one + 2) if x else x


@external("log")
def log(x: float) -> float: ...


@external("log2")
def log2(x: float) -> float: ...


@external("sin")
def sin(x: float) -> float: ...


@external("cos")
def cos(x: float) -> float: ...


@external("erf")
def erf(x: float) -> float: ...


@external("erfc")
def erfc(x: float) -> float: ...
