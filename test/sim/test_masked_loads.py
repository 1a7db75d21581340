"""Check mode follows the masked-off lanes of a load without `other`, and no others."""

import inspect

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.sim.errors import SimulationError


@mtiac.jit
def kernel(x, out, n, CASE: tl.constexpr):
    i = tl.arange(0, 16)
    live = i < n
    unrelated = tl.load(x + i, mask=i < 1)
    v = tl.load(x + i, mask=live)  # the culprit
    v += tl.where(i < 1, unrelated, 0)
    whole = tl.load(x + i)
    ones = tl.full((16, 16), 1, tl.float16)
    rows = (v[:, None] * ones).to(tl.float16)
    square = out + i[:, None] * 16 + i[None, :]
    if CASE == "store":
        tl.store(out + i, tl.exp(v))
    elif CASE == "sum":
        tl.store(out, tl.sum(v))
    elif CASE == "times zero":
        tl.store(out + i, v * live)
    elif CASE == "address":
        tl.store(out + i, tl.load(x + v.to(tl.int32)), mask=live)
    elif CASE == "mask":
        tl.store(out + i, whole, mask=v > 0)
    elif CASE == "atomic":
        tl.atomic_add(out + i, v)
    elif CASE == "branch":
        if tl.max(v) > 0:
            tl.store(out, 1)
    elif CASE == "carried":
        a, b = whole, whole
        for _ in range(n):
            a, b = b, v
        tl.store(out + i, a)
    elif CASE == "while":
        a, turns = whole, 0
        while turns < n:
            if turns == 3:
                a += v
            turns += 1
        tl.store(out + i, a)
    elif CASE == "dot depth":
        tl.store(square, tl.dot(ones, rows), mask=live[:, None])
    elif CASE == "backward scan":
        tl.store(out + i, tl.cumsum(v, 0, reverse=True), mask=live)
    elif CASE == "flip":
        tl.store(out + i, tl.flip(v, 0), mask=live)
    elif CASE == "histogram":
        tl.store(out + i, tl.histogram(v.to(tl.int32), 16))
    elif CASE == "other":
        tl.store(out + i, tl.load(x + i, mask=i < 2, other=v))
    # The rest are harmless.
    elif CASE == "masked store":
        tl.store(out + i, tl.exp(v), mask=i <= n - 1)
    elif CASE == "where":
        tl.store(out, tl.sum(tl.where(live, v, 0)))
    elif CASE == "and":
        tl.store(out + i, whole, mask=live & (v > 0))
    elif CASE == "integer times zero":
        tl.store(out + i, v.to(tl.int32) * live)
    elif CASE == "masked address":
        tl.store(out + i, tl.load(x + v.to(tl.int32), mask=live, other=0))
    elif CASE == "dot rows":
        tl.store(square, tl.dot(rows, ones), mask=live[:, None])
    elif CASE == "transposed":
        tl.store(square, tl.trans(rows), mask=live[None, :])
    elif CASE == "forward scan":
        tl.store(out + i, tl.cumsum(v, 0), mask=live)
    elif CASE == "accumulated":
        a = whole
        for _ in range(n):
            a += v
        tl.store(out + i, a, mask=live)
    elif CASE == "library loop":
        tl.store(out + i, v.to(tl.float64) % 0.75, mask=live)


HARMFUL = {
    **dict.fromkeys(["store", "sum", "times zero", "atomic", "carried", "while", "dot depth"], "a store"),
    **dict.fromkeys(["backward scan", "flip", "histogram", "other"], "a store"),
    **{"address": "an address", "mask": "a mask", "branch": "a branch"},
}
HARMLESS = ["masked store", "where", "and", "integer times zero", "masked address", "dot rows", "transposed"]
HARMLESS += ["forward scan", "accumulated", "library loop"]
LINES, FIRST = inspect.getsourcelines(kernel.fn)


def line_of(text):
    return FIRST + next(index for index, line in enumerate(LINES) if text in line)


def run(case, n, **keywords):
    out = np.zeros(256, np.float32)
    kernel[(1,)](np.arange(16, dtype=np.float32) % 5, out, n, case, tile_height=1, tile_width=1, **keywords)
    return out


@pytest.mark.parametrize("case", HARMFUL)
def test_a_masked_off_lane_that_matters_is_reported_with_both_lines(case):
    with pytest.raises(SimulationError, match=f"loads.py:{line_of('the culprit')} reaches {HARMFUL[case]}") as caught:
        run(case, 11, check=True)
    assert 0 < caught.value.position.line - line_of(f'"{case}"') < 8
    run(case, 17, check=True)  # no lane is masked off


def test_check_mode_can_leave_masked_off_lanes_alone(use_settings):
    case = next(iter(HARMFUL))
    use_settings(check=True)
    with pytest.raises(SimulationError):
        run(case, 11)
    use_settings(check=True, options={"check": "0"})
    run(case, 11)


@pytest.mark.parametrize("case", HARMLESS)
def test_one_that_does_not_matter_is_let_be(case):
    np.testing.assert_array_equal(run(case, 11, check=True), run(case, 11))


def test_a_store_under_the_loads_own_mask_costs_nothing():
    @mtiac.jit
    def double(x, n):
        i = tl.arange(0, 16)
        tl.store(x + i, tl.load(x + i, mask=i < n) * 2, mask=i < n)

    plain, checked = (double[(1,)](np.ones(16, np.float32), 11, check=check).report for check in (False, True))
    assert plain.cycles == checked.cycles
