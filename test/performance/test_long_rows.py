"""Rows too long for local memory go through it in parts, and are not spilled."""

import numpy as np
import pytest

LENGTH = 100_003
X = np.random.default_rng(0).standard_normal((2, LENGTH), dtype=np.float32)
ROW = "i = tl.arange(0, 131072); at = tl.program_id(0) * n + i; v = tl.load(x + at, mask=i < n, other=-9.0)\n"
PADDED = np.pad(X, ((0, 0), (0, 131072 - LENGTH)), constant_values=-9).astype(np.float64)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("e = tl.exp(v - tl.max(v)); y = e / tl.sum(e)", np.exp(X) / np.exp(PADDED).sum(1, keepdims=True)),
        ("y = v * tl.sum(v) + tl.min(v)", X * PADDED.sum(1, keepdims=True) - 9),
        ("y = (i - tl.argmax(v, 0)).to(tl.float32)", np.arange(LENGTH) - X.argmax(1, keepdims=True)),
        ("y = tl.where(i == 70001, v + 1, v)", X + (np.arange(LENGTH) == 70001)),
        ("y = tl.sum(v[None, :] * tl.arange(1, 3)[:, None], 1); y = v + tl.max(y)", X + PADDED.sum(1, keepdims=True)),
    ],
)
@pytest.mark.parametrize("in_place", [False, True])
def test_values(text, answer, in_place, define):
    kernel = define(f"{ROW}{text}\ntl.store({'x' if in_place else 'out'} + at, y, mask=i < n)", "x", "out", "n")
    compiled = kernel[(2,)](x := X.copy(), out := np.empty_like(X), LENGTH, check=True)
    np.testing.assert_allclose(x if in_place else out, answer, rtol=2e-4, atol=1e-12, strict=False)
    assert "mtia.spill" not in compiled.asm["mtia"].replace("mtia.spill_bytes", "")


def test_a_running_softmax_keeps_the_se_busy(define):
    body = """
    top, total, x = float("-inf"), 0.0, x + tl.program_id(0) * n
    for first in range(0, n, 32768):
        i = first + tl.arange(0, 32768)
        v = tl.load(x + i, mask=i < n, other=float("-inf")).to(tl.float32)
        new = tl.maximum(top, tl.max(v))
        top, total = new, total * tl.exp(top - new) + tl.sum(tl.exp(v - new))
    tl.store(out + tl.program_id(0), top + tl.log(total))
    """
    x, out = X.astype(np.float16), np.empty(2, np.float32)
    report = define(body, "x", "out", "n")[(2,)](x, out, LENGTH).report
    np.testing.assert_allclose(out, np.log(np.exp(x.astype(np.float64)).sum(1)), rtol=1e-5)
    assert report.cycles < 1.3 * report.busy["se"] / 2


@pytest.mark.parametrize("n", [0, 1100, 4096, 5000])
@pytest.mark.parametrize(("start", "other"), [(0.0, 0.0), (2.0, 0.0), (0.0, 1.0)])
def test_sums_of_a_loop_are_kept_in_the_lanes_that_it_reaches(n, start, other, define):
    body = f"""
    total, top = tl.full([4096], {start}, tl.float32), tl.full([4096], {start}, tl.float32)
    for first in range(0, n, 4096):
        i = first + tl.arange(0, 4096)
        v = tl.load(x + i, mask=i < n, other={other})
        total, top = total + v * v, tl.maximum(top, tl.abs(v))
    tl.store(out, tl.sum(total))
    tl.store(out + 1, tl.min(top))
    """
    kernel, v, busy = define(body, "x", "out", "n"), np.pad(X[0, :n], (0, -n % 4096), constant_values=other), []
    for is_bounded in (False, True):
        busy.append(kernel[(1,)](X, out := np.empty(2, np.float32), n, bound_carried=is_bounded).report.busy["se"])
        least_top = abs(v).reshape(-1, 4096).max(0, initial=start).min()
        np.testing.assert_allclose(out, [4096 * start + (v * v).sum(), least_top], rtol=1e-5)
    assert (n, start, other) != (1100, 0, 0) or busy[1] < busy[0] / 3
