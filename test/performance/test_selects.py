"""Selects by masks of indices give NumPy's values at every edge, and cost the SE next to nothing."""

import numpy as np
import pytest

X = np.random.default_rng(0).standard_normal((64, 64), dtype=np.float32)
I = np.arange(64)  # noqa: E741
TILE = "i = tl.arange(0, 64); at = i[:, None] * 64 + i; v = tl.load(x + at)\n"
LANES = (0, 5, 63, 64, -1, 2**31 - 1, -(2**31))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("tl.where(i == k, 2.0, v)", lambda k: np.where(k == I, 2, X)),
        ("tl.where((i != k)[:, None], v, tl.exp(v))", lambda k: np.where((k != I)[:, None], X, np.exp(X))),
        ("tl.where((i + 3 == k)[None, :], v, 0.0)", lambda k: np.where(k == I + 3, X, 0)),
        ("tl.where(i + k == k + 7, tl.exp(k * 0.0), v)", lambda k: np.where(I == 7, 1, X)),
        ("v * 0 + tl.sum(tl.where((i == k)[:, None], v, 0.0), 0)", lambda k: X * 0 + (X * (k == I)[:, None]).sum(0)),
        ("v * 0 + tl.max(tl.where(i == k, v, -0.5), 1)", lambda k: X * 0 + np.where(k == I, X, -0.5).max(1)),
        ("v * 0 + tl.sum(tl.where(i == k, v, 1.0), 1)", lambda k: X * 0 + np.where(k == I, X, 1).sum(1)),
        (
            "tl.where((tl.program_id(0) * 64 + 64 + i).to(tl.int64) == k.to(tl.int64) + 64, 0.0, v)",
            lambda k: X * (k != I),
        ),
        ("v * 0 + tl.sum(tl.where(i == k, i * i, 0))", lambda k: X * 0 + (I * I * (k == I)).sum()),
    ],
)
def test_one_lane(text, answer, define):
    kernel = define(f"{TILE}tl.store(out + at, {text})", "x", "out", "k: tl.int32")
    for k in LANES:
        kernel[(1,)](X, out := np.empty_like(X), k, check=True)
        np.testing.assert_allclose(out, answer(k), rtol=1e-5, atol=1e-5, err_msg=str(k))


def wrapped(numbers):
    return numbers.astype(np.int32)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("tl.where(a + i[:, None] >= b + i, v, 0.0)", lambda a, b: X * (wrapped(a + I)[:, None] >= wrapped(b + I))),
        ("tl.where(a + i[:, None] < b + i, 0.0, v)", lambda a, b: X * (wrapped(a + I)[:, None] >= wrapped(b + I))),
        (
            "tl.where((a.to(tl.int64) * 64 + i[:, None] > b.to(tl.int64) * 64 + i) & (i < b), v * v, 0.0)",
            lambda a, b: X * X * ((a * 64 + I[:, None] > b * 64 + I) & (b > I)),
        ),
        (
            "tl.where((a + i[:, None] // 4 - i < b) | (i < a), v, -v)",
            lambda a, b: np.where((wrapped(a + I[:, None] // 4 - I) < b) | (a > I), X, -X),
        ),
    ],
)
def test_triangles(text, answer, define):
    kernel = define(f"{TILE}tl.store(out + at, {text})", "x", "out", "a: tl.int32", "b: tl.int32")
    for a, b in [(0, 0), (62, 0), (63, 0), (2, 40), (3, 100), (2**31 - 9, 5), (-(2**31), 70), (7, 2**31 - 9)]:
        kernel[(1,)](X, out := np.empty_like(X), a, b, check=True)
        np.testing.assert_array_equal(out, answer(a, b), err_msg=str((a, b)))


@pytest.mark.parametrize("mask", ["i != k", "k + i[:, None] >= i"])
def test_the_se_has_next_to_nothing_to_do(mask, define):
    kernel = define(f"{TILE}tl.store(x + at, tl.where({mask}, v, 0.0))", "x", "k")
    assert kernel[(1,)](X.copy(), 63).report.busy["se"] <= 70


@pytest.mark.parametrize("back", [0, 1, 2, -1])
def test_a_loop_in_place_sees_its_own_stores_and_waits_for_no_others(back, define):
    body = """
    i = tl.arange(0, 1024)
    for row in range(2, 17):
        tl.store(x + row * 1024 + i, tl.sin(tl.cos(tl.sin(tl.load(x + (row - back) * 1024 + i)))))
    """
    kernel, x = define(body, "x", "back: tl.int32"), np.linspace(0, 9, 18 * 1024, dtype=np.float32).reshape(18, -1)
    want = x.copy()
    for row in range(2, 17):
        want[row] = np.sin(np.cos(np.sin(want[row - back])))
    cycles = kernel[(1,)](x, back, check=True).report.cycles
    np.testing.assert_allclose(x, want, atol=1e-5)
    assert back > 0 or cycles < 0.7 * kernel[(1,)](x, back, compare_ranges=False).report.cycles
