"""Quantised and sampling kernels give NumPy's results with each switch off and on, near today's cycles."""

import ml_dtypes
import numpy as np
import pytest

RNG = np.random.default_rng(0)
PROGRAMS, LANES = 4, 1024
X = RNG.permutation(PROGRAMS * LANES).reshape(PROGRAMS, LANES).astype(np.float32) - 2032
BYTES, TABLE = RNG.integers(0, 256, X.shape, np.uint8), RNG.normal(size=16).astype(np.float32)
NIBBLES = np.stack([BYTES & 15, BYTES >> 4], -1).reshape(-1)[: X.size].reshape(X.shape)
KEPT = X > 2000
FP8 = ml_dtypes.float8_e4m3fn


def first_columns(rows, dtype):
    return np.array([np.pad(each, (0, LANES - len(each))) for each in rows], dtype)


# the switch that matters most, the most cycles, the kernel's last line, and what it stores
CASES = {
    "argmax": (
        "narrow_integers",
        2_250,
        "tl.store(out + row, tl.argmax(x, 0))",
        first_columns(X.argmax(1)[:, None], "i8"),
    ),
    "count": ("narrow_integers", 3_500, "tl.store(out + i, tl.cumsum(x > 0, 0))", np.cumsum(X > 0, 1, "i4")),
    "int8": (
        "round_on_se",
        2_300,
        "tl.store(out + i, libdevice.rint(tl.clamp(x * 0.0625, -127, 127)))",
        np.rint(X / 16).clip(-127, 127).astype("i1"),
    ),
    "truncated": ("test_for_bytes", 2_250, "tl.store(out + i, x * 0.0617)", (X * np.float32(0.0617)).astype("i1")),
    "to_fp8": ("share_with_se", 3_400, "tl.store(out + i, x * 0.125)", (X / 8).astype(FP8)),
    "from_fp8": (
        "share_with_se",
        2_150,
        "tl.store(out + i, tl.load(codes + i).to(tl.float8e4nv, bitcast=True))",
        BYTES.view(FP8).astype("f2"),
    ),
    "int4": (
        "unpack_fields",
        2_000,
        "tl.store(out + i, (tl.load(words + i // 8) >> i % 8 * 4 & 15) - 8)",
        NIBBLES.astype("f2") - 8,
    ),
    "table": (
        "look_up_tables",
        5_500,
        "tl.store(out + i, tl.load(table + (tl.load(codes + i) >> 4)))",
        TABLE[BYTES >> 4],
    ),
    "histogram": (
        "count_by_products",
        8_500,
        "tl.store(out + row + tl.arange(0, 256), tl.histogram(tl.load(codes + i).to(tl.int32), 256))",
        first_columns([np.bincount(each, minlength=256) for each in BYTES], "i4"),
    ),
    "compaction": (
        "sparse_stores",
        5_300,
        "tl.store(out + row + tl.cumsum(x > 2000, 0) - 1, x, mask=x > 2000)",
        first_columns([each[kept] for each, kept in zip(X, KEPT, strict=True)], "f4"),
    ),
    "short_rows": (
        "flatten_lanes",
        2_300,
        "tl.store(out + i, (tl.load(codes + i).reshape(128, 8) * 3).reshape(1024))",
        BYTES * 3,
    ),
    "top_k": (
        "share_with_se",
        14_700,
        "tl.store(out + row + tl.arange(0, 8), tl.topk(x.to(tl.int32, bitcast=True), 8))",
        first_columns(np.sort(X.view("i4"))[:, :-9:-1], "i4"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_cycles(define, name):
    switch, most, last_line, expected = CASES[name]
    body = f"row = tl.program_id(0) * {LANES}\ni = row + tl.arange(0, {LANES})\nx = tl.load(floats + i)\n{last_line}"
    kernel, cycles = define(body, "out", "floats", "codes", "words", "table"), []
    for settings in ({switch: False}, {"check": True}):
        out, words = np.zeros_like(expected), BYTES.reshape(-1).view("i4").copy()
        run = kernel[(PROGRAMS,)](out, X, BYTES, words, TABLE, tile_height=1, tile_width=1, **settings)
        np.testing.assert_array_equal(out.astype(float), expected.astype(float))
        cycles.append(run.report.cycles)
    assert cycles[1] < min(cycles[0], most)


@pytest.mark.parametrize("outlier", [127.9, 128.0, -129.5, 1e9, np.nan])
def test_one_lane_that_does_not_fit_a_byte_still_wraps(define, outlier):
    kernel = define("i = tl.arange(0, 1024); tl.store(out + i, tl.load(x + i), mask=i < n)", "x", "out", "n")
    x, (wrapped, tested) = np.append(X[0, :999] / 32, np.float32(outlier)), np.zeros((2, 1000), "i1")
    kernel[(1,)](x, wrapped, 1000, test_for_bytes=False)
    kernel[(1,)](x, tested, 1000)
    np.testing.assert_array_equal(tested, wrapped)


@pytest.mark.parametrize("entries", [256, 200])
def test_small_programs_look_up_a_large_table_in_local_memory(define, entries):
    body = "i = tl.program_id(0) * 64 + tl.arange(0, 64); tl.store(out + i, tl.load(table + tl.load(codes + i)))"
    codes, table, out = BYTES % np.uint16(entries), X[0, :entries].copy(), np.zeros_like(X)
    launch = define(body, "codes", "table", "out")[(64,)](codes.astype("u1"), table, out, tile_height=1, tile_width=1)
    np.testing.assert_array_equal(out, table[codes])
    assert launch.report.cycles < 10_500


@pytest.mark.parametrize("columns", [256, 208, 203])
def test_fields_are_unpacked_along_columns_that_wrap_round(define, columns):
    body = """
    tile = tl.program_id(0) // tl.minimum(n, 1) * 64 + tl.arange(0, 64)
    rows, column = tl.arange(0, 16)[:, None], (tile % n)[None, :]
    tl.store(out + rows * 256 + tile[None, :], tl.load(words + rows * 32 + column // 8) >> column % 8 * 4 & 15)
    """
    out, words = np.zeros((16, 256), "f2"), BYTES.reshape(-1).view("i4").copy()
    run = define(body, "out", "words", "n")[(4,)](out, words, columns, tile_height=1, tile_width=1)
    np.testing.assert_array_equal(out, NIBBLES.reshape(16, 256)[:, np.arange(256) % columns])
    assert columns % 16 or run.report.cycles < 2_200
