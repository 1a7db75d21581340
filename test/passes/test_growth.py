"""No analysis follows each path through a kernel's values. If one did, these kernels would never compile."""

import numpy as np
import pytest

STEPS = 40
LANES = np.arange(64, dtype=np.int32)


def mixed(h, step):
    for j in range(STEPS):
        h = step(h, np.int32(j))
    return h


# Each step uses the value before it twice.
STEP = {"sum": "h * 32 + h + j", "shift": "(h << 5) + h + j", "square": "h * h + h", "clamp": "min(h, 9) + h"}


@pytest.mark.parametrize("step", STEP.values(), ids=STEP)
@pytest.mark.parametrize("start", ["i", "t"])
def test_index_arithmetic(define, step, start):
    body = f"""
        i = tl.arange(0, 64)
        for t in range(n):
            h = {start}
            for j in tl.static_range({STEPS}):
                h = {step}
            tl.store(out + t * 64 + i, tl.load(x + (h & 63) + i * 0, mask=h + i * 0 < n, other=-1))
            tl.store(out + h + i, 0, mask=n < 0)
            tl.store(out + i, tl.load(x + h, n < 0), n < 0)
    """
    out = np.zeros((3, 64), np.int32)
    define(body, "x", "out", "n")[(1,)](LANES * 2, out, 3)
    with np.errstate(over="ignore"):
        first = np.broadcast_to(LANES if start == "i" else LANES[:3, None], out.shape)
        h = mixed(first, eval(f"lambda h, j: {step}", {"min": np.minimum}))
    np.testing.assert_array_equal(out, np.where(h < 3, (h & 63) * 2, -1))


@pytest.mark.parametrize("check", [False, True])
def test_a_mask_made_of_itself(define, check):
    body = f"""
        i = tl.arange(0, 64)
        live = i < n
        for j in tl.static_range({STEPS}):
            live = (live & (i != 2 * j + 1)) & (live & (n > j))
        tl.store(out + i, tl.load(x + i, mask=live), mask=live)
    """
    out = np.full(64, -1, np.int32)
    define(body, "x", "out", "n")[(1,)](LANES, out, 50, check=check)
    np.testing.assert_array_equal(out, np.where((LANES < 50) & (LANES % 2 == 0), LANES, -1))


@pytest.mark.parametrize("access", ["tl.load(x + h)", "tl.sum(tl.load(x + h + i))"])
def test_a_loops_addresses(define, access):
    body = f"""
        i, total = tl.arange(0, 64), 0
        for t in range(n):
            h = t.to(tl.int64)
            for j in tl.static_range({STEPS}):
                h = h * zero + h
            total += {access}
        tl.store(out, total)
    """
    x, out = np.arange(80, dtype=np.int32), np.zeros(1, np.int32)
    define(body, "x", "out", "n: tl.int64", "zero: tl.int64")[(1,)](x, out, 5, 0)
    assert out[0] == sum(x[t : t + (64 if "sum" in access else 1)].sum() for t in range(5))


def test_an_address_with_a_long_chain_of_cuts_is_gathered(define):
    body = f"""
        h = tl.arange(0, 64)
        for j in tl.static_range({STEPS}):
            h = tl.minimum(h, n) + tl.maximum(h, j) - h
        tl.store(out + tl.arange(0, 64), tl.load(x + h))
    """
    out = np.zeros(64, np.int32)
    run = define(body, "x", "out", "n")[(1,)](LANES * 2, out, 50)
    np.testing.assert_array_equal(out, 2 * mixed(LANES, lambda h, j: np.minimum(h, 50) + np.maximum(h, j) - h))
    assert any("too short for a command" in text for *_, text in run.asm.remarks())
