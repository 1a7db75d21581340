"""Kernels that end in atomics, and gathered rows that turn out to be consecutive, on a quarter of the chip."""

import numpy as np
import pytest

import mtiac
import mtiac.language as tl

f16, f32 = np.float16, np.float32


@pytest.fixture(autouse=True)
def _quarter(use_settings):
    use_settings("[chip]\nrows = 4\ncolumns = 4\n[sram]\nbytes_per_cycle = 500\n")


def small(*shape, dtype=f32):
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(dtype)


@mtiac.jit
def product(a, rows, b, out, N, K, SPLITS: tl.constexpr):
    m = tl.load(rows + tl.program_id(0) * 64 + tl.arange(0, 64))[:, None]
    n, k = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :], tl.program_id(2) * 32 + tl.arange(0, 32)
    total = tl.zeros((64, 64), tl.float32)
    for _ in range(0, K, 32 * SPLITS):
        total += tl.dot(tl.load(a + m * K + k[None, :], m >= 0, 0.0), tl.load(b + k[:, None] * N + n))
        k += 32 * SPLITS
    tl.atomic_add(out + m * N + n, total, m >= 0)


def run_product(rows, **options):
    a, b, out = small(256, 2048, dtype=f16), small(2048, 128, dtype=f16), np.zeros((256, 128), f32)
    want, live = np.zeros_like(out), rows[rows >= 0]
    np.add.at(want, live, a[live].astype(f32) @ b.astype(f32))
    report = product[2, 2, 4](a, rows, b, out, 128, 2048, 4, **options).report
    np.testing.assert_array_equal(out, want)
    return report


def test_split_k_on_consecutive_rows():
    assert run_product(np.arange(128) + 7).cycles < 19_000


@pytest.mark.parametrize(
    "change", [(0, 9), (40, 200), (63, 61), (slice(50, 64), -1), (slice(0, 64), np.arange(-3, 61))]
)
def test_one_row_out_of_line_or_masked_is_seen(change):
    rows = np.arange(128, dtype=np.int32) + 7
    rows[change[0]] = change[1]
    run_product(rows, check=True)


@mtiac.jit
def add_rows(x, places, out, ROWS: tl.constexpr, WIDTH: tl.constexpr):
    rows, columns = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, WIDTH)[None, :]
    tl.atomic_add(out + tl.load(places + rows)[:, None] * WIDTH + columns, tl.load(x + rows[:, None] * WIDTH + columns))


@pytest.mark.parametrize(
    ("rows", "width", "targets", "dtype", "most"),
    [
        pytest.param(16, 256, 4096, f32, 6700, id="an embedding's gradient"),
        pytest.param(1, 2048, 1, f32, 7700, id="a norm's gradient"),
        pytest.param(16, 64, 10, f16, 3000, id="sums of segments"),
        pytest.param(256, 1, 100, np.int32, 7600, id="a histogram"),
        pytest.param(1, 1, 1, f32, 6300, id="one sum"),
    ],
)
def test_scattered_sums(rows, width, targets, dtype, most):
    count = max(256, 16 * rows)
    x, places = small(count, width, dtype=dtype), np.random.default_rng(0).integers(0, targets, count)
    out, want = np.zeros((targets, width), dtype), np.zeros((targets, width), dtype)
    np.add.at(want, places, x)
    cycles = add_rows[(count // rows,)](x, places, out, rows, width).report.cycles
    np.testing.assert_array_equal(out, want)
    assert cycles < most


@mtiac.jit
def add_row(x, places, out, calls):
    program, columns = tl.program_id(0), tl.arange(0, 128)
    tl.atomic_add(out + tl.load(places + program) * 128 + columns, tl.load(x + program * 128 + columns))
    tl.atomic_add(calls, 1)


def test_programs_of_one_row_run_together_and_each_counts():
    x, places = small(1001, 128), np.random.default_rng(0).integers(0, 4096, 1001)
    out, want, calls = np.zeros((4096, 128), f32), np.zeros((4096, 128), f32), np.zeros(1, np.int32)
    np.add.at(want, places, x)
    cycles = add_row[(1001,)](x, places, out, calls).report.cycles
    np.testing.assert_array_equal(out, want)
    assert calls == 1001 and cycles < 21_000


def test_a_few_counts_pay_for_no_merging(define):
    calls = np.zeros(1, np.int32)
    assert define("tl.atomic_add(calls, 1)", "calls")[(16,)](calls).report.cycles < 1500 and calls == 16


def test_neighbouring_sums_of_a_large_array_do_not_share_a_lock(define):
    body = "i = tl.program_id(0) * 8 + tl.arange(0, 8); tl.atomic_add(out + tl.load(places + i), 1.0)"
    places, out = np.random.default_rng(0).integers(0, 16, 512), np.zeros(100_000, f32)
    cycles = define(body, "places", "out")[(64,)](places, out, check=True).report.cycles
    np.testing.assert_array_equal(out, np.bincount(places, minlength=len(out)))
    assert cycles < 16_000
