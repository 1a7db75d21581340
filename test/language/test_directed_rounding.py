"""libdevice's arithmetic with directed rounding, against exact fractions."""

import itertools
import operator
from fractions import Fraction

import numpy as np
import pytest

MODES = ("rz", "rd", "ru")
OPERATIONS = {
    "add(x, y)": lambda x, y, z: x + y,
    "sub(x, y)": lambda x, y, z: x - y,
    "mul(x, y)": lambda x, y, z: x * y,
    "fma(x, y, z)": lambda x, y, z: x * y + z,
    "div(x, y)": lambda x, y, z: x / y,
    "rcp(y)": lambda x, y, z: 1 / y,
}


def call(operation, mode):
    return "libdevice." + operation.replace("(", f"_{mode}(")


def operands(rng, dtype):
    """Finite and not zero: the format's edges, the whole range, and addends that cancel or are far below."""
    info = np.finfo(dtype)
    edges = [info.max, -info.max, info.smallest_subnormal, -info.smallest_normal, 1, -1, 1 + info.eps, 0.3]
    reach = np.repeat([info.maxexp - 1, info.maxexp // 2, 30, 1], 48)
    drawn = np.ldexp(
        rng.uniform(0.5, 1, (3, 192)) * rng.choice([-1, 1], (3, 192)), rng.integers(-reach, reach, (3, 192))
    )
    x, y, z = np.hstack([np.transpose([(a, b, rng.choice(edges)) for a in edges for b in edges]), drawn]).astype(dtype)
    z[-32:] = -x[-32:] * y[-32:]
    return x, y, z


def is_rounded(found, mode, negative, excess):
    """Whether `found` is the first float on its side of the result. `excess(f)` has the sign of f less that."""
    upward = mode == "ru" or (mode == "rz" and negative)
    reaches = operator.ge if upward else operator.le
    before = np.nextafter(found, found.dtype.type(-np.inf if upward else np.inf))
    here, there = (each if np.isinf(each) else excess(Fraction(float(each))) for each in (found, before))
    return reaches(here, 0) and not reaches(there, 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.slow
def test_results_are_the_next_float_in_that_direction(evaluate, rng, operation, dtype):
    x, y, z = operands(rng, dtype)
    found = evaluate({call(operation, mode): x for mode in MODES}, x=x, y=y, z=z)
    for mode, (lane, row) in itertools.product(MODES, enumerate(zip(x, y, z, strict=True))):
        exact = OPERATIONS[operation](*(Fraction(float(each)) for each in row))
        assert is_rounded(found[call(operation, mode)][lane], mode, exact < 0, lambda f, e=exact: f - e), (mode, row)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_square_roots(evaluate, rng, dtype):
    x = np.abs(operands(rng, dtype)[0])
    found = evaluate({call("sqrt(x)", mode): x for mode in MODES}, x=x)
    for mode, (lane, square) in itertools.product(MODES, enumerate(map(Fraction, x.tolist()))):
        assert is_rounded(found[call("sqrt(x)", mode)][lane], mode, False, lambda f, s=square: f * f - s), (mode, lane)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.slow
def test_zeros_infinities_and_nans(evaluate, rng, mode):
    x, y = np.array(list(itertools.product([0.0, -0.0, 4.0, -4.0, np.inf, -np.inf, np.nan, 1.0], repeat=2)), "f4").T
    wanted = {"add(x, y)": -(-x - y) if mode == "rd" else x + y, "mul(x, y)": x * y, "div(x, y)": x / y}
    wanted = {call(each, mode): values for each, values in (wanted | {"sqrt(x)": np.sqrt(x)}).items()}
    for expression, found in evaluate(wanted, x=x, y=y).items():
        assert list(map(repr, found)) == list(map(repr, wanted[expression])), expression
