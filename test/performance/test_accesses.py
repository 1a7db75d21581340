"""Paged, gathered, shuffled and windowed accesses give NumPy's results, within a few percent of today's cycles."""

import numpy as np
import pytest

import mtiac
import mtiac.language as tl

RNG = np.random.default_rng(0)


def numbers(*shape):
    return RNG.integers(-4, 5, shape).astype(np.float16)


def cycles_with_and_without(switch, kernel, grid, out, expected, *arguments):
    found = []
    for settings in (dict.fromkeys(switch.split(), False), {"check": True}, {}):
        out[...] = 0
        found.append(kernel[grid](out, *arguments, **settings).report.cycles)
        np.testing.assert_array_equal(out, expected)
    return found[-1], found[0]


@mtiac.jit
def sum_pages(out, cache, table, start, stop):
    columns, total = tl.arange(0, 64)[None, :], tl.zeros((32, 64), tl.float32)
    for first in range(start, stop, 32):
        token = first + tl.arange(0, 32)
        slot = tl.load(table + token // 16) * 16 + token % 16  # unmasked, so that it may pass the table's end
        total += tl.load(cache + slot[:, None] * 64 + columns, mask=token[:, None] < stop, other=0.0)
    tl.store(out + columns, tl.sum(total, 0)[None, :])


@pytest.mark.parametrize("switch", ["merge_pieces", "batch_loads"])
def test_pages(switch):
    cache, table, out = numbers(41, 16, 64), RNG.permutation(41).astype(np.int32), np.zeros(64, np.float32)
    expected = cache[table].reshape(-1, 64)[5:650].sum(0, np.float32)
    cycles, before = cycles_with_and_without(switch, sum_pages, (1,), out, expected, cache, table, 5, 650)
    assert cycles < min(before, 5_700)


@mtiac.jit
def gathered_product(out, a, b, rows, valid, depth):
    m, n, k = tl.load(rows + tl.arange(0, 64)), tl.arange(0, 32), tl.arange(0, 32)
    if valid == 0:
        tl.store(out + m[:, None] * 32 + n[None, :], 0.0)
        return
    at, total = a + m[:, None] * depth + k[None, :], tl.zeros((64, 32), tl.float32)
    for step in range(tl.cdiv(depth, 32)):
        left = depth - step * 32
        x = tl.load(at, mask=(m < valid)[:, None] & (k[None, :] < left), other=0.0)
        total += tl.dot(x, tl.load(b + (step * 32 + k[:, None]) * 32 + n[None, :], mask=k[:, None] < left, other=0.0))
        at += 32
    tl.store(out + m[:, None] * 32 + n[None, :], total, mask=(m < valid)[:, None])


def test_a_product_stops_at_the_last_gathered_row():
    a, b, rows = numbers(20, 256), numbers(256, 32), np.full(64, 99, np.int32)
    rows[:23] = RNG.permutation(23)  # with dead rows among the live ones
    out, expected = np.zeros((20, 32), np.float32), a.astype(np.float32) @ b
    arguments = a, b, rows, 20, 256
    cycles, before = cycles_with_and_without("bound_gathers", gathered_product, (1,), out, expected, *arguments)
    assert cycles < min(before, 3_500)


@mtiac.jit
def scale_by_request(out, x, request_of, scales):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    scale = tl.load(scales + tl.load(request_of + tl.program_id(0) // 500))
    tl.store(out + at, tl.load(x + at) * scale)


def test_scalars_that_programs_share_are_waited_for_once():
    x, request_of, scales = numbers(1024, 1024), np.array([2, 0, 1], np.int32), np.array([3, -1, 2], np.int32)
    out, expected = np.zeros_like(x), x * scales[request_of[np.arange(1024) // 500], None]
    arguments = x, request_of, scales
    cycles, before = cycles_with_and_without("remember_scalars", scale_by_request, (1024,), out, expected, *arguments)
    assert cycles < min(before, 4_000)


def test_short_gathered_rows_go_on_from_turn_to_turn():
    a, b, rows = numbers(60, 1000), numbers(1000, 32), RNG.permutation(64).astype(np.int32)
    out, expected = np.zeros((60, 32), np.float32), a.astype(np.float32) @ b
    cycles, before = cycles_with_and_without("batch_loads", gathered_product, (1,), out, expected, a, b, rows, 60, 1000)
    assert cycles < min(before, 8_200)


SHUFFLES = ["j ^ 1", "j // 2", "j % 4", "j % 2 * 32 + j // 2", "tl.where(j % 2 == 0, j + 1, j - 1)"]
SHUFFLED = """
import mtiac
import mtiac.language as tl

@mtiac.jit
def kernel(out, x, n):
    i, j = tl.arange(0, 8)[:, None], tl.arange(0, 64)[None, :]
    tl.store(out + i * 64 + j, tl.load(x + i * n + ({index}), mask={tested} < n, other=9.0))
"""


@pytest.mark.parametrize(("index", "tested"), [*((each, f"({each})") for each in SHUFFLES), ("j // 4", "j")])
def test_shuffles(load_source, index, tested):
    kernel, n = load_source(SHUFFLED.format(index=index, tested=tested)).kernel, 27
    x, out, names = numbers(8, n), np.zeros((8, 64), np.float16), {"j": np.arange(64), "tl": np}
    expected = np.where(eval(tested, names) < n, x.take(eval(index, names), 1, mode="clip"), 9)
    cycles, before = cycles_with_and_without("permute_loads walk_windows", kernel, (1,), out, expected, x, n)
    assert cycles < min(before, 1_450)


@mtiac.jit
def turn_pairs(out, x, n):
    at = (tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]) * 128 + 2 * tl.arange(0, 64)[None, :]
    live = tl.arange(0, 64)[None, :] < n
    imaginary, real = tl.load(x + (at + 1), mask=live), tl.load(x + at, mask=live)
    tl.store(out + at, -imaginary, mask=live)
    tl.store(out + at + 1, real, mask=live)


@pytest.mark.parametrize("n", [64, 37])
def test_even_and_odd_elements_go_together(n):
    x = numbers(8192, 64, 2)
    out, expected = np.zeros_like(x), np.where(np.arange(64)[:, None] < n, x[..., ::-1] * [-1, 1], 0)
    cycles, before = cycles_with_and_without("pair_accesses", turn_pairs, (512,), out, expected, x, n)
    assert cycles < min(before, 3_500)


@mtiac.jit
def halves_of_a_wrapped_offset(out, x):
    at = tl.program_id(0) * 2**15 + tl.arange(0, 64)
    tl.store(out + tl.arange(0, 64), tl.load(x + at // 2, mask=tl.program_id(0) == 0), mask=tl.program_id(0) == 0)


def test_an_offset_that_overflows_before_it_is_divided_stops_the_launch():
    x, out = numbers(32), np.zeros(64, np.float16)
    halves_of_a_wrapped_offset[(2,)](out, x)
    np.testing.assert_array_equal(out, x.repeat(2))
    with pytest.raises(mtiac.SimulationError, match="overflows before it is divided"):
        halves_of_a_wrapped_offset[(2**16 + 1,)](out, x)


@mtiac.jit
def cleared_then_gathered(out, table, ids, marks):
    rows, columns = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None], tl.arange(0, 256)[None, :]
    chosen = tl.load(ids + rows)
    tl.store(marks + chosen * 256 + columns, 0.0)
    tl.store(out + rows * 256 + columns, tl.load(table + chosen * 256 + columns))


def test_a_scatter_and_then_a_gather_by_the_same_indices():
    table, ids, marks = numbers(5000, 256), RNG.permutation(5000)[:4096], np.ones((5000, 256), np.float16)
    out, arguments = np.zeros((4096, 256), np.float16), (table, ids, marks)
    cycles, _ = cycles_with_and_without("copy_indices", cleared_then_gathered, (256,), out, table[ids], *arguments)
    np.testing.assert_array_equal(np.flatnonzero(~marks.any(1)), np.sort(ids))
    assert cycles < 4_800


@mtiac.jit
def turn_heads(out, x, heads):
    token, head = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None, None], tl.arange(0, 8)[None, :, None]
    at, live = (token * heads + head) * 64 + 2 * tl.arange(0, 32)[None, None, :], head < heads
    real, imaginary = tl.load(x + at, mask=live), tl.load(x + at + 1, mask=live)
    tl.store(out + at, real - imaginary, mask=live)
    tl.store(out + at + 1, real + imaginary, mask=live)


def test_pairs_that_are_masked_off_cost_nothing():
    x = numbers(4096, 2, 32, 2)
    expected = np.stack([x[..., 0] - x[..., 1], x.sum(-1)], -1)
    cycles, before = cycles_with_and_without("pair_accesses", turn_heads, (256,), np.zeros_like(x), expected, x, 2)
    assert cycles < min(before, 3_050)


@mtiac.jit
def implicit_product(out, x, weights, images, height, width):
    m, k = tl.program_id(0) * 128 + tl.arange(0, 128), tl.arange(0, 32)
    image, row, column = m // width // height, m // width % height, m % width
    total = tl.zeros((128, 32), tl.float32)
    for tap in range(9):
        i, j = row + tap // 3 - 1, column + tap % 3 - 1
        live = (image < images) & (i >= 0) & (i < height) & (j >= 0) & (j < width)
        at = ((image * height + i) * width + j) * 32
        pixels = tl.load(x + at[:, None] + k[None, :], mask=live[:, None], other=0.0)
        total += tl.dot(pixels, tl.load(weights + (tap * 32 + k[:, None]) * 32 + k[None, :]))
    tl.store(out + m[:, None] * 32 + k[None, :], total, mask=(m < images * height * width)[:, None])


def test_rows_of_a_flat_index_are_counted():
    x, weights, out = numbers(3, 5, 19, 32), numbers(3, 3, 32, 32), np.zeros((3, 5, 19, 32), np.float32)
    padded = np.pad(x.astype(np.float32), ((0, 0), (1, 1), (1, 1), (0, 0)))
    expected = sum(padded[:, i : i + 5, j : j + 19] @ weights[i, j] for i, j in np.ndindex(3, 3))
    cycles, before = cycles_with_and_without(
        "walk_windows", implicit_product, (3,), out, expected, x, weights, 3, 5, 19
    )
    assert cycles < min(before, 7_000)


@mtiac.jit
def causal_sum(out, x, length, SPELLING: tl.constexpr):
    start, d = tl.program_id(0) * 64, tl.arange(0, 128)[None, :]
    t, total = (start + tl.arange(0, 64))[:, None], tl.zeros((64, 128), tl.float32)
    for back in range(4):
        if SPELLING == "block pointer":
            block = tl.make_block_ptr(x, (length, 128), (128, 1), (start - back, 0), (64, 128), (1, 0))
            tap = tl.load(block, boundary_check=(0, 1))
        elif SPELLING == "wide":
            s = t.to(tl.int64) - back
            tap = tl.load(x + s * 128 + d, mask=(s >= 0) & (s < length), other=0.0)
        else:
            tap = tl.load(x + (t - back) * 128 + d, mask=(t - back >= 0) & (t < length), other=0.0)
        total += tap * (back + 1)
    tl.store(out + t * 128 + d, total, mask=t < length)


@pytest.mark.parametrize("spelling", ["block pointer", "wide", "masked by the output"])
def test_taps_are_loaded_once(spelling):
    x, out = numbers(4090, 128), np.zeros((4090, 128), np.float16)
    expected = sum(np.pad(x, ((back, 0), (0, 0)))[:4090] * (back + 1) for back in range(4))
    cycles, before = cycles_with_and_without("merge_windows", causal_sum, (64,), out, expected, x, 4090, spelling)
    assert cycles < min(before, 4_700)


def test_a_window_whose_start_overflows_stops_the_launch():
    @mtiac.jit
    def kernel(out, x, block):
        total = tl.zeros((64,), tl.float32)
        for back in tl.static_range(3):
            total += tl.load(tl.make_block_ptr(x, (64,), (1,), (block * 64 - back,), (64,), (0,)), boundary_check=(0,))
        tl.store(out + tl.arange(0, 64), total)

    with pytest.raises(mtiac.SimulationError, match="start of a block overflows"):
        kernel[(1,)](np.zeros(64, np.float32), numbers(64), 2**25)


@mtiac.jit
def strided_pool(out, x, size):
    i, j = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    best = tl.full((32, 32), -9.0, tl.float16)
    for down in range(-1, 2):
        for right in range(-1, 2):
            row, column = 2 * i + down, 2 * j + right
            live = (row >= 0) & (row < size) & (column >= 0) & (column < size)
            best = tl.maximum(best, tl.load(x + (tl.program_id(0) * size + row) * size + column, live, -9.0))
    tl.store(out + (tl.program_id(0) * 32 + i) * 32 + j, best)


def test_pooling():
    x, out = numbers(128, 55, 55), np.zeros((128, 32, 32), np.float16)
    padded = np.pad(x, ((0, 0), (1, 10), (1, 10)), constant_values=-9)
    expected = np.max([padded[:, i : i + 64 : 2, j : j + 64 : 2] for i, j in np.ndindex(3, 3)], 0)
    cycles, before = cycles_with_and_without("merge_windows", strided_pool, (128,), out, expected, x, 55)
    assert cycles < min(before, 3_650)


@pytest.mark.parametrize(
    "statement",
    [
        "tl.store(out + rows + columns * 16, tl.load(x + rows * rows + columns * 0, mask=live) ^ 5, mask=live)",
        "tl.store(out + rows * rows + columns * 0, 7, mask=live)",
        "tl.store(out + rows + columns * 16, tl.load(out + (tl.load(out + rows) & 15) + columns * 0) ^ n, mask=live)",
    ],
)
def test_rows_with_no_live_lane_touch_nothing_that_their_lanes_share(statement, define):
    start = "rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 8)[None, :]\nlive = columns < n\n"
    out = np.zeros(256, np.int32)
    define(start + statement, "x", "out", "n")[(1,)](np.zeros(1, np.int32), out, 0, check=True)
    assert not out.any()
