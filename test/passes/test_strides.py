"""How addresses and masks are read as strided pieces, and that walking the pieces reaches the right elements."""

import random

import numpy as np
import pytest

from mtiac.dialects import mlir_context, mtia
from mtiac.frontend.arguments import RuntimeValue
from mtiac.frontend.kernel import build_module
from mtiac.ir.query import walk
from mtiac.language.dtypes import parse_type
from mtiac.passes.analysis.plans import plan_access
from mtiac.passes.analysis.strides import Kind
from mtiac.passes.base import step_name
from mtiac.passes.manager import run_passes
from mtiac.passes.options import Options
from mtiac.passes.pipeline import to_mtia
from mtiac.target.machine import default_machine

KERNEL = """
import mtiac
import mtiac.language as tl

@mtiac.jit(do_not_specialize=["a", "b"])
def kernel(x, out, a, b):
    i, j = tl.arange(0, 4)[:, None], tl.arange(0, 32)[None, :]
    at, mask = tl.broadcast_to(x + ({offset}), 4, 32), {mask}
    tl.store(out + i * 32 + j, tl.load(at, mask=mask, other=-1))
"""


@pytest.fixture
def kernel_for(load_source):
    """A kernel that copies a 4 x 32 block of i32, given its offsets and mask in terms of `i`, `j`, `a` and `b`."""
    return lambda offset, mask: load_source(KERNEL.format(offset=offset, mask=mask)).kernel


@pytest.fixture
def plan_for(kernel_for):
    modules = []  # they own the values

    def run(offset, mask="True"):
        arguments = [RuntimeValue(parse_type(each)) for each in ("*i32", "*i32", "i32", "i32")]
        steps = to_mtia(Options(permute_loads=False), default_machine())
        modules.append(module := build_module(kernel_for(offset, mask), arguments))
        run_passes(module, steps[: [step_name(step) for step in steps].index("convert-tt-to-mtia")])
        address, live, _ = walk(module.operation, mtia.Load)[-1].operands
        return plan_access(address, live, element_bytes=4, merge=True)

    with mlir_context():
        yield run


@pytest.mark.parametrize(
    ("offset", "slopes", "order"),
    [
        ("i * 100 + j", {0: 400, 1: 4}, [0, 1]),
        ("i + j * 100", {0: 4, 1: 400}, [1, 0]),  # the contiguous dimension goes innermost
        ("a - j * 3 + i * b", {0: None, 1: -12}, [0, 1]),
        ("j", {1: 4}, [0, 1]),
    ],
)
def test_an_affine_address_is_one_piece(plan_for, offset, slopes, order):
    plan = plan_for(offset, "(i < a) & (j < b)")
    assert (plan.address.slopes, plan.order) == (slopes, order)
    assert (plan.single, plan.conditions, plan.levels) == (set(), [], [])


@pytest.mark.parametrize(
    ("offset", "mask", "cuts", "single"),
    [
        ("i % a * 32 + j", "True", {0: [Kind.REMAINDER]}, set()),
        ("i * 32 + (j & 15)", "True", {1: [Kind.REMAINDER]}, set()),
        ("i * 32 + j // a * 100 + j", "True", {1: [Kind.QUOTIENT]}, set()),
        ("tl.minimum(i, a) * 32 + j", "True", {0: [Kind.EXTREMUM]}, set()),
        ("i * 32 + j", "j >= a", {1: [Kind.COMPARISON]}, set()),
        ("i * 32 + j", "j <= i", {0: [Kind.COMPARISON], 1: [Kind.COMPARISON]}, set()),  # rows on one side stay whole
        ("tl.load(out + (a + j) // 16) * 16 + (a + j) % 16", "True", {1: [Kind.QUOTIENT]}, set()),  # a page at a time
        ("i * i * 32 + j", "True", {}, {0}),
        ("tl.load(out + i) * 32 + j", "True", {}, {0}),
    ],
)
def test_where_an_access_is_cut(plan_for, offset, mask, cuts, single):
    plan = plan_for(offset, mask)
    assert {level.dimension: [cut.term.kind for cut in level.cuts] for level in plan.levels if level.cuts} == cuts
    assert plan.single == single


@pytest.mark.parametrize(
    ("offset", "periods", "slopes"),
    [
        ("i * 32 + j % 4", {1: 4}, {0: 128, 1: 4}),
        ("i * 32 + j // 2", {1: 2}, {0: 128, 2: 4}),
        ("i * 32 + j // 4 * a + j % 4", {1: 4}, {0: 128, 1: 4, 2: None}),
        ("i * 32 + (j ^ 1)", {1: 2}, {0: 128, 2: 8}),
    ],
)
def test_a_short_period_splits_its_axis(plan_for, offset, periods, slopes):
    plan = plan_for(offset)
    assert (plan.periods, plan.address.slopes) == (periods, slopes)
    assert [level for level in plan.levels if level.cuts] == []


@pytest.mark.parametrize(("offset", "reason"), [("i * j", "lane by lane"), ("j * j + i % 3", "too short")])
def test_what_is_left_to_the_vector_core(plan_for, offset, reason):
    assert reason in plan_for(offset)


class Lanes:
    """What the expressions below use of `tl`, in NumPy."""

    minimum, maximum, where = np.minimum, np.maximum, staticmethod(np.where)


def random_index(rng, depth):
    """Never negative, so that Triton's `//` and `%` are NumPy's."""
    if depth == 0:
        return rng.choice(["i", "j", "j", "(j + a)", "(i * b + j)", "(31 - j)", "(i + b)"])
    x, scalar = random_index(rng, depth - 1), rng.choice(["a", "b", "17", "32"])
    forms = [f"{x} % {scalar}", f"{x} // {scalar}", f"{x} * 2", f"{x} & 31", f"{x} >> 4", f"{x} << 1"]
    forms += [f"tl.minimum({x}, {scalar})", f"tl.maximum({x}, {scalar})", f"{x} + {random_index(rng, depth - 1)}"]
    forms += [f"tl.where({random_mask(rng, depth - 1)}, {x}, {random_index(rng, 0)})"]
    return f"({rng.choice(forms)})"


def random_mask(rng, depth):
    return f"({random_index(rng, depth)} {rng.choice(['<', '<=', '>', '>=', '==', '!='])} {rng.choice('abi')})"


@pytest.mark.parametrize("seed", range(20))
def test_random_pieces_reach_the_elements_that_numpy_does(kernel_for, seed):
    rng = random.Random(seed)
    offset, mask = random_index(rng, 2), f"{random_mask(rng, 1)} {rng.choice('&|')} {random_mask(rng, 0)}"
    kernel, x = kernel_for(offset, mask), np.arange(4096, dtype=np.int32)
    for a, b in ((1, 2), (5, 19), (30, 3), (33, 32)):
        names = {"tl": Lanes, "i": np.arange(4)[:, None], "j": np.arange(32)[None, :], "a": a, "b": b}
        out = np.zeros((4, 32), np.int32)
        kernel[(1,)](x, out, a, b)
        expected = np.broadcast_to(np.where(eval(mask, names), eval(offset, names), -1), out.shape)
        np.testing.assert_array_equal(out, expected, f"x[{offset}] where {mask}, with {a = }, {b = }")
