"""What the optimisations must leave as it is."""

import numpy as np
import pytest

rng = np.random.default_rng(0)
N = 701
LANES = np.arange(N)


@pytest.mark.parametrize(
    ("value", "length", "want"),
    [
        ("tl.load(x + i // 32)", 22, lambda x: x[LANES // 32]),
        ("tl.load(x + (i ^ 1))", N + 1, lambda x: x[LANES ^ 1]),
        ("tl.load(x + 2 * i) - tl.load(x + 2 * i + 1)", 2 * N, lambda x: x[::2] - x[1::2]),
        ("(tl.load(x + i // 8) >> i % 8 * 4) & 15", 88, lambda x: x[LANES // 8] >> LANES % 8 * 4 & 15),
        ("tl.load(x + (tl.load(x + i) & 15))", N, lambda x: x[x & 15]),
    ],
)
def test_lanes_that_only_a_store_masks_are_not_fetched(define, value, length, want):
    kernel = define(f"i = tl.arange(0, 1024); tl.store(out + i, {value}, mask=i < n)", "x", "out", "n")
    x, out = rng.integers(0, 2**30, length, dtype=np.int32), np.zeros(N, np.int32)
    kernel[(1,)](x, out, N)
    np.testing.assert_array_equal(out, want(x))


def test_batched_rows_end_where_their_store_does(define):
    body = """
    i, j = tl.arange(0, 64)[:, None], tl.arange(0, 8)[None, :]
    rows = tl.load(order + i)
    for k in range(0, n, 8):
        tl.store(out + i * n + k + j, tl.load(x + rows * n + k + j), mask=k + j < n)
    """
    (x, out), order = rng.standard_normal((2, 64, 100), np.float32), rng.permutation(64).astype(np.int32)
    define(body, "x", "order", "out", "n")[(1,)](x.copy(), order, out, 100)
    np.testing.assert_array_equal(out, x[order])


def test_routed_rows_end_where_their_store_does(define):
    body = """
    i, k = tl.arange(0, 64), tl.arange(0, 32)
    rows = tl.load(order + i)
    live, at = ((i < n) & (rows < n))[:, None], rows[:, None] * 32 + k
    tl.store(out + at, tl.dot(tl.load(a + at, mask=live, other=0), tl.load(a + k[:, None] * 32 + k)), mask=live)
    """
    a, out = rng.integers(-9, 9, (40, 32), np.int8), np.zeros((40, 32), np.int32)
    define(body, "a", "order", "out", "n")[(1,)](a, rng.permutation(40).astype(np.int32), out, 40)
    np.testing.assert_array_equal(out, a.astype(np.int32) @ a[:32])


def test_merged_programs_cut_a_whole_quotient_of_scalars_exactly(define):
    body = "p = tl.program_id(0); tl.store(out + p, (tl.load(x + p) / tl.load(y + p)).to(tl.int32))"
    y, want = rng.integers(1, 200, (2, 1024)).astype(np.float32)
    out = np.zeros(1024, np.int32)
    define(body, "x", "y", "out")[(1024,)](y * want, y, out, merge_width=16)
    np.testing.assert_array_equal(out, want)


def test_a_streamed_sum_comes_after_its_load(define):
    body = """
    i = tl.arange(0, 32768)
    a = tl.load(x + i).to(tl.float32)
    s = tl.sum(a * a)
    b = tl.load(y + i).to(tl.float32)
    tl.store(out + i, a / s + b / tl.sum(b * b))
    """
    x, out = rng.standard_normal((2, 32768)).astype(np.float16), np.zeros(32768, np.float32)
    define(body, "x", "y", "out")[(1,)](x[0], x[1], out)
    wide = x.astype(float)
    np.testing.assert_allclose(out, (wide / (wide * wide).sum(1, keepdims=True)).sum(0), atol=1e-9, rtol=1e-4)


@pytest.mark.parametrize(("fuses", "want"), [(True, 2052), (False, 2048)])
def test_an_fp16_sum_of_products_is_rounded_in_each_turn_without_fusion(define, fuses, want):
    body = """
    i, total = tl.arange(0, 32), tl.zeros((32, 32), tl.float16)
    for k in range(0, n, 32):
        left, right = tl.load(a + i[:, None] * n + k + i), tl.load(b + (k + i[:, None]) * 32 + i)
        total = tl.dot(left, right, total, out_dtype=tl.float16)
    tl.store(out + i[:, None] * 32 + i, total)
    """
    a, out = np.zeros((32, 128), np.float16), np.zeros((32, 32), np.float16)
    a[:, ::32] = 2048, 1, 1, 1
    define(body, "a", "b", "out", "n")[(1,)](a, np.ones((128, 32), np.float16), out, 128, enable_fp_fusion=fuses)
    assert (out == want).all()
