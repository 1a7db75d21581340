"""Loops whose every iteration needs the one before."""

import numpy as np
import pytest

X = np.random.default_rng(0).standard_normal((32, 256), dtype=np.float32)


def test_a_running_value_does_not_wait_for_its_own_store(define):
    body = """
    i, total = tl.arange(0, 256), tl.zeros([256], tl.float32)
    for row in range(32):
        total += tl.load(x + row * 256 + i)
        tl.store(out + row * 256 + i, total)
    """
    report = define(body, "x", "out")[(1,)](X, out := np.empty_like(X), check=True).report
    np.testing.assert_array_equal(out, X.cumsum(0))
    assert report.cycles < 1000 + 32 * 80


@pytest.mark.parametrize("old", ["a", "a[::]", "a.to(tl.int32)", "tl.max(a)", "0.0"])
def test_a_branch_leaves_the_old_value_to_those_who_still_want_it(old, define):
    body = f"""
    i = tl.arange(0, 256)
    a, b = tl.load(x + i), tl.load(x + 256 + i)
    for row in range(n):
        old = {old}
        if row % 2 == 0:
            a, b = b + 1, a
        tl.store(out + row * 256 + i, b + old)
    """
    define(body, "x", "out", "n")[(1,)](X, out := np.zeros((5, 256), np.float32), 5, check=True)
    a, b = X[:2]
    for row in range(5):
        kept = {"a.to(tl.int32)": np.trunc(a), "tl.max(a)": a.max(), "0.0": 0}.get(old, a)
        a, b = (b + 1, a) if row % 2 == 0 else (a, b)
        np.testing.assert_array_equal(out[row], b + kept)
