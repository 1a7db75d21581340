"""Blocks of atomics, under locks and in private copies. Every launch is in check mode, and some have random delays."""

import ml_dtypes
import numpy as np
import pytest

import mtiac
import mtiac.language as tl

WAYS = {
    "locks": {"private_atomics": False},
    "copies": {},
    "copies of lanes": {"block_atomics": False},
}


@pytest.fixture(autouse=True)
def _small_chip(use_settings):
    use_settings("[chip]\nrows = 2\ncolumns = 3\n", check=True)


def small(rng, shape, dtype):
    """Sums of these are exact in any order and type."""
    return rng.integers(-2, 3, shape).astype(dtype)


@mtiac.jit
def apply(pointers, values, mask, KIND: tl.constexpr):
    if KIND == "add":
        return tl.atomic_add(pointers, values, mask)
    elif KIND == "maximum":
        return tl.atomic_max(pointers, values, mask)
    elif KIND == "minimum":
        return tl.atomic_min(pointers, values, mask)
    else:
        return tl.atomic_xor(pointers, values, mask)


@mtiac.jit
def tiles(out, x, starts, rows, columns, down, along, KIND: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    program, i, j = tl.program_id(0), tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    values = tl.load(x + (program * ROWS + i) * COLUMNS + j)
    apply(out + tl.load(starts + program) + i * down + j * along, values, (i < rows) & (j < columns), KIND)


def run_tiles(kind, dtype, shape, live, strides, programs=13, **options):
    rng = np.random.default_rng(0)
    reach = np.arange(live[0])[:, None] * strides[0] + np.arange(live[1]) * strides[1]
    starts = (rng.integers(0, 90, programs) - reach.min()).astype(np.int32)
    x, out = small(rng, (programs, *shape), dtype), small(rng, starts.max() + reach.max() + 1, dtype)
    want = out.copy()
    getattr(np, kind).at(want, starts[:, None, None] + reach, x[:, : live[0], : live[1]])
    report = tiles[(programs,)](out, x, starts, *live, *strides, kind, *shape, **options).report
    np.testing.assert_array_equal(out, want)
    return report


@pytest.mark.parametrize("way", ["locks", "copies"])
@pytest.mark.parametrize(
    ("kind", "dtype"),
    [
        *(("add", each) for each in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.int32)),
        *[("maximum", np.float32), ("minimum", np.float64), ("minimum", np.uint32), ("bitwise_xor", np.int64)],
    ],
)
def test_every_kind_and_type_on_tiles_that_overlap(kind, dtype, way):
    report = run_tiles(kind, dtype, (16, 32), (13, 27), (41, 1), jitter=1, **WAYS[way])
    assert report.busy["dma_out"]


@pytest.mark.parametrize("way", WAYS)
def test_any_strides(way):
    """Rows that overlap or coincide, gaps, and steps backwards."""
    for strides in [(300, 2), (5, 2), (0, 3), (-70, 2), (70, -2), (9, 0), (2, 50)]:
        run_tiles("add", np.float32, (8, 16), (7, 15), strides, **WAYS[way])


def test_tiles_of_many_cells():
    run_tiles("add", np.float32, (128, 64), (99, 50), (70, 1), jitter=2, **WAYS["locks"])
    run_tiles("add", np.float32, (2, 8192), (2, 5000), (5100, 1), programs=4, **WAYS["locks"])


@mtiac.jit
def huge(out, old):
    i = tl.arange(0, 2**17)
    tl.store(old + tl.program_id(0) * 2**17 + i, tl.atomic_add(out + i, i.to(tl.float32)))


def test_a_block_that_is_spilled():
    out, old = np.ones(2**17, np.float32), np.zeros((2, 2**17), np.float32)
    huge[(2,)](out, old)
    np.testing.assert_array_equal([*np.sort(old, 0), out], 1 + np.arange(3)[:, None] * np.arange(2**17))


def test_extrema_order_zeros_infinities_and_nans_as_single_lanes_do():
    edges = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1.5, -1.5], np.float32)
    x, starts = np.resize(np.repeat(edges, 8), (13, 8, 16)), np.zeros(13, np.int32)
    for kind in ("maximum", "minimum"):
        found = []
        for options in ({"block_atomics": False, "private_atomics": False}, WAYS["locks"], WAYS["copies"]):
            found.append(out := np.resize(edges, 128))
            tiles[(13,)](out, x, starts, 8, 16, 16, 1, kind, 8, 16, **options)
        assert found[0].tobytes() == found[1].tobytes() == found[2].tobytes()


@mtiac.jit
def gathered(out, x, rows, tickets, width, TICKETS: tl.constexpr):
    i, j = tl.program_id(0) * 16 + tl.arange(0, 16), tl.arange(0, 32)[None, :]
    row = tl.load(rows + i)[:, None]
    old = tl.atomic_add(out + row * width + j, tl.load(x + i[:, None] * 32 + j), (row >= 0) & (j < width))
    if TICKETS:
        tl.store(tickets + i[:, None] * 32 + j, old)


@pytest.mark.parametrize("way", WAYS)
def test_gathered_rows_with_repeats_and_runs(way):
    rng = np.random.default_rng(0)
    rows = np.concatenate([rng.integers(-1, 40, 128), np.arange(128) % 37]).astype(np.int32)
    x, out, want = small(rng, (256, 32), np.float32), np.zeros((40, 27), np.float32), np.zeros((40, 27), np.float32)
    np.add.at(want, rows[rows >= 0], x[rows >= 0, :27])
    gathered[(16,)](out, x, rows, None, 27, False, jitter=3, **WAYS[way])
    np.testing.assert_array_equal(out, want)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_old_values_are_each_given_once_and_masked_ones_are_zero(dtype):
    rows = (np.arange(192) % 5 - 1).astype(np.int32)
    out, tickets = np.full((4, 27), 7, dtype), np.full((192, 32), -1, dtype)
    gathered[(12,)](out, np.ones((192, 32), dtype), rows, tickets, 27, True, jitter=4)
    for row in range(4):
        got = np.sort(tickets[rows == row, :27], axis=0)
        assert (got == np.arange(7, 7 + len(got))[:, None]).all() and (out[row] == 7 + len(got)).all()
    assert not tickets[rows < 0].any() and not tickets[:, 27:].any()


@pytest.mark.parametrize(("call", "new"), [("atomic_xchg(out + i, 5)", 5), ("atomic_and(out + i, 0)", 0)])
def test_old_values_are_read_before_new_ones_that_do_not_depend_on_them(define, call, new):
    out, old = np.arange(256, dtype=np.int32), np.zeros(256, np.int32)
    define(f"i = tl.arange(0, 256)\ntl.store(old + i, tl.{call})", "out", "old")[(1,)](out, old)
    assert (out == new).all() and (old == np.arange(256)).all()


@mtiac.jit
def mixed(first, second, places, seen, READS: tl.constexpr):
    """Blocks of two shapes, scattered lanes and scalars, through two arguments."""
    program, i = tl.program_id(0), tl.arange(0, 16)
    tl.atomic_add(first + program + tl.arange(0, 256), 1.0)
    tl.atomic_add(second + i[:, None] * 19 + i[None, :], 2.0)
    tl.atomic_add(second + tl.load(places + i), 1.0)
    tl.atomic_add(first + 50, 1.0)
    if READS:
        tl.store(seen + program, tl.load(first + 50).to(tl.int32))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("reads", [False, True])
def test_beside_other_shapes_scalars_and_aliases(dtype, reads):
    out, want, seen = np.zeros(400, dtype), np.zeros(400, dtype), np.zeros(12, np.int32)
    places = (np.arange(16) ** 2 % 23).astype(np.int32)
    for program in range(12):
        want[33 + program :][:256] += 1
        np.add.at(want, np.arange(16)[:, None] * 19 + np.arange(16), 2)
        np.add.at(want, [*places, 83], 1)
    mixed[(12,)](out[33:], out, places, seen, reads, jitter=5)
    np.testing.assert_array_equal(out, want)
    assert not reads or seen.min() >= 2


@mtiac.jit
def through_a_table(table, out):
    i = tl.arange(0, 256)
    tl.atomic_add(tl.load(table + tl.program_id(0) % 2).to(tl.pointer_type(tl.float32)) + i, 1.0)
    tl.atomic_add(out + i, 2.0)


def test_beside_pointers_made_from_integers():
    out = np.zeros(300, np.float32)
    table = out.ctypes.data + np.array([0, 176], np.int64)
    through_a_table[(8,)](table, out, jitter=6)
    np.testing.assert_array_equal(out, 20 * (np.arange(300) < 256) + 4 * (np.arange(300) >= 44))


@mtiac.jit
def last_one_reads(sums, lock, done, out, programs):
    """The sums are published by a count that a spin lock guards."""
    i = tl.arange(0, 256)
    tl.atomic_add(sums + i, i + 1, sem="relaxed")
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.atomic_add(sums + i, 1)
    count = tl.load(done) + 1
    tl.store(done, count)
    if count == programs:
        tl.store(out + i, tl.load(sums + i))
    tl.atomic_xchg(lock, 0)


@pytest.mark.parametrize("shares_the_array", [False, True])
def test_beside_a_spin_lock(shares_the_array):
    sums, out = np.zeros(257, np.int32), np.zeros(256, np.int32)
    lock = sums[256:] if shares_the_array else np.zeros(1, np.int32)
    last_one_reads[(8,)](sums, lock, np.zeros(1, np.int32), out, 8, jitter=7)
    np.testing.assert_array_equal(out, 8 * (np.arange(256) + 2))


@mtiac.jit
def count(bins, numbers, BLOCK: tl.constexpr):
    number = tl.load(numbers + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))
    tl.atomic_add(bins + number, 1, number >= 0)


def test_a_copy_leaves_alone_what_no_atomic_touched():
    """Such as the gaps of a strided array."""
    numbers = (np.arange(80 * 32) % 23 * 2 - 2).astype(np.int32)
    both = np.full(48, 0x7F812345, np.uint32).view(np.float32)
    both[::2] = 0
    count[(80,)](both[::2], numbers, 32)
    np.testing.assert_array_equal(both[::2], np.bincount(numbers[numbers >= 0] // 2, minlength=24))
    assert (both[1::2].view(np.uint32) == 0x7F812345).all()


@pytest.mark.parametrize("chip", ["rows = 1\ncolumns = 1", "rows = 9\ncolumns = 8"])
def test_copies_merge_on_any_number_of_pes(use_settings, chip):
    use_settings(f"[chip]\n{chip}\n", check=True)
    numbers, bins = (np.arange(70 * 128) ** 2 % 1001).astype(np.int32), np.ones(1001, np.int32)
    assert count[(70,)](bins, numbers, 128).report.busy["dma_out"]
    np.testing.assert_array_equal(bins, 1 + np.bincount(numbers, minlength=1001))


def test_an_update_past_the_end_is_still_refused():
    with pytest.raises(mtiac.SimulationError, match="out of bounds"):
        count[(80,)](np.zeros(8, np.int32), np.full(80 * 32, 8, np.int32), 32)
