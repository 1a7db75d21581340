"""Roundings, small integers, scans and sorts give the same results on the SE as they would on the vector core."""

import ml_dtypes
import numpy as np
import pytest

ROUNDINGS = {
    "rint": np.rint,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": lambda x: np.copysign(np.floor(abs(x.astype(float)) + 0.5), x).astype("float32"),
}


def near_halves(rng, scales):
    halves = np.concatenate([rng.integers(-each, each, 300) for each in scales]).astype("float32") / 2
    edges = np.array(
        [0, -0.0, 0.5, -0.5, 1e-45, -1e-45, 127.5, -128.5, 32767.5, -32768.5, 3e38, np.inf, -np.inf, np.nan]
    )
    x = np.concatenate([edges.astype("float32"), halves])
    return np.resize(
        np.concatenate([x, np.nextafter(x, np.float32(np.inf)), np.nextafter(x, np.float32(-np.inf))]), 4096
    )


@pytest.mark.parametrize(("name", "rounding"), ROUNDINGS.items())
def test_roundings_keep_every_bit(check, rng, name, rounding):
    x = near_halves(rng, [8, 300, 80_000, 2**25])
    whole = rounding(x)

    def as_bytes(low, high, nan=0):
        return np.nan_to_num(whole, nan=nan).clip(low, high).astype("int32").astype("int8")

    expected = {
        f"tl.where(x == x, libdevice.{name}(x), 0).to(tl.int32, bitcast=True)": np.where(x == x, whole, 0).view(
            "int32"
        ),
        f"libdevice.{name}(x * 1.0).to(tl.int8)": as_bytes(-(2**15), 2**15 - 1),
        f"libdevice.{name}(x).to(tl.uint8).to(tl.int8)": as_bytes(0, 2**16 - 1),
        f"tl.clamp(libdevice.{name}(x), -128, 127).to(tl.int8)": as_bytes(-128, 127, nan=-128),
        f"libdevice.{name}(tl.clamp(x, 0, 255)).to(tl.uint8).to(tl.int8)": as_bytes(0, 255),
    }
    check(expected, x=x)


@pytest.mark.parametrize("limit", [7.5, 127.0, 128.0, 300.0, np.nan])
def test_limits_given_at_run_time(launch, rng, limit):
    x, out = near_halves(rng, [8, 300, 80_000]), np.zeros(4096, "int8")
    body = "i = tl.arange(0, 4096)\ntl.store(out + i, tl.clamp(tl.load(x + i), -limit, limit).to(tl.int8))"
    launch(body, x=x, out=out, limit=limit)
    clamped = np.nan_to_num(np.fmin(np.fmax(x, -limit), limit)).clip(-(2**15), 2**15 - 1)
    np.testing.assert_array_equal(out, clamped.astype("int32").astype("int8"))


@pytest.mark.parametrize("size", [1.0, 0.0, 1e-43])
def test_a_scale_may_be_tiny(launch, size):
    x, out, scaled = np.linspace(-size, size, 128, dtype="float32"), np.zeros(128, "int8"), np.zeros(128, "float32")
    body = """
    i = tl.arange(0, 128)
    row = tl.load(x + i)
    row /= tl.max(tl.abs(row)) / 50
    tl.store(scaled + i, row)
    tl.store(out + i, (row * 2.5).to(tl.int8))
    """
    launch(body, x=x, out=out, scaled=scaled)
    assert (abs(scaled).max() > 52) == (size == 1e-43)
    np.testing.assert_array_equal(out, np.nan_to_num(scaled * 2.5).astype("int32").astype("int8"))


@pytest.mark.parametrize(("low", "high"), [(0, 9), (-9, 9), (2**14 - 1, 2**14), (2**14, 2**14 + 2), (0, 2**31)])
def test_sums_of_integers_of_any_size(check, rng, low, high):
    x = rng.integers(low, high, (2, 512), "int32")
    expected = {"tl.cumsum(tl.ravel(x), 0)": x.cumsum(dtype="int32"), "tl.sum(x.to(tl.int64), 1)": x.sum(1)}
    check(expected | {"tl.sum(x)": x.sum(dtype="int32")}, x=x)


@pytest.mark.parametrize("high", ["pair >> 4", "pair.to(tl.int32) >> 4 & 15"])
def test_nibbles_chosen_by_parity(launch, rng, high):
    pairs, out = rng.integers(0, 256, 64, "uint8"), np.zeros(128, "float32")
    body = f"""
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    pair = tl.load(pairs + i // 2, mask=i < 101, other=0)
    tl.store(out + i, tl.where(i % 2 == 0, {high}, pair & 15))
    """
    launch(body, (2,), pairs=pairs, out=out)
    np.testing.assert_array_equal(out, np.stack([pairs >> 4, pairs & 15], 1).ravel() * (np.arange(128) < 101))


def test_only_a_scale_of_its_own_keeps_a_lane_in_range(check, rng):
    x = (rng.integers(-64, 65, (32, 32)) * 2.0 ** rng.integers(0, 3, (32, 1))).astype("float32")
    x[:, 0] = np.where(abs(x).max(1) > 128, 256, 128)
    x[0] = np.where(np.arange(32) % 2, 64, -512)
    scale = "tl.maximum(tl.max(tl.abs(x), 1), 1e-10)"
    largest = abs(x).max(1)

    def wrapped(scaled):
        return np.rint(scaled).astype("int32").astype("int8")

    expected = {
        f"libdevice.rint(x * (127 / {scale})[:, None]).to(tl.int8)": wrapped(x * 127 / largest[:, None]),
        f"libdevice.rint(x * (127 / {scale})[None, :]).to(tl.int8)": wrapped(x * 127 / largest[None, :]),
        f"libdevice.rint(x / ({scale} / 128)[:, None]).to(tl.int8)": wrapped(x * 128 / largest[:, None]),
    }
    check(expected, x=x)


@pytest.mark.parametrize(
    ("name", "dtype"), [("float8e4nv", ml_dtypes.float8_e4m3fn), ("float8e5", ml_dtypes.float8_e5m2)]
)
def test_fp8_codes_of_every_kind_of_float(check, rng, name, dtype):
    x = (rng.integers(0, 2**16, 4096, "uint32") << 16).view("float32")
    x[::2] = rng.normal(size=2048) * 2.0 ** rng.integers(-20, 18, 2048)
    x[:4] = 0, -0.0, np.inf, -np.inf
    largest = float(ml_dtypes.finfo(dtype).max)
    codes = np.where(x == x, x.clip(-largest, largest).astype(dtype).view("uint8"), 0x7F).astype("uint8")
    clamped = np.fmin(np.fmax(x, -448), 448).astype(dtype).view("uint8")
    expected = {f"x.to(tl.{name})": codes, f"tl.clamp(x, -448, 448).to(tl.{name})": clamped}
    check({f"{text}.to(tl.uint8, bitcast=True)": each for text, each in expected.items()}, x=x)


def test_small_integers(check, rng):
    u, s = rng.integers(0, 256, (16, 64), "uint8"), rng.integers(-128, 128, (16, 64), "int8")
    w = rng.integers(-(2**31), 2**31, (16, 64), "int32")
    wide, signed = u.astype("int32"), s.astype("int32")
    expected = {
        "u.to(tl.float32)": u.astype("float32"),
        "((u.to(tl.int32) >> 4) - 8).to(tl.float16)": ((wide >> 4) - 8).astype("float16"),
        "((s.to(tl.int32) >> 4 & 15) - (w & 15)).to(tl.float32)": ((signed >> 4 & 15) - (w & 15)).astype("float32"),
        "((s.to(tl.int32) >> 7) * (u.to(tl.int32) >> 7)).to(tl.float32).to(tl.int32, bitcast=True)": (
            ((signed >> 7) * (wide >> 7)).astype("float32").view("int32")
        ),
        "(s + s).to(tl.float32)": (s + s).astype("float32"),
        "(w & 0xFFFFFF).to(tl.bfloat16).to(tl.float32)": (w & 0xFFFFFF).astype(ml_dtypes.bfloat16).astype("float32"),
        "tl.minimum(u, 200).to(tl.float32)": np.minimum(u, 200).astype("float32"),
        "u.to(tl.int32) > 130": u > 130,
        "u.to(tl.int32) > s.to(tl.int32)": wide > signed,
        "tl.where(w > 0, w, 7).to(tl.int16)": np.where(w > 0, w, 7).astype("int16"),
        "tl.where(w > 0, w, -1)": np.where(w > 0, w, -1).astype("int32"),
        "tl.sum(s > 0, 1)": (s > 0).sum(1).astype("int32"),
        "tl.sum(s, 0, dtype=tl.int8)": s.sum(0, "int8"),
        "tl.sum(w, 1)": w.sum(1, "int32"),
        "tl.max(w, 1)": w.max(1),
        "tl.min(u, 0)": u.min(0).astype("int32"),
        "tl.argmin(s, 1)": s.argmin(1).astype("int32"),
        "tl.argmax(w, 0)": w.argmax(0).astype("int32"),
        "tl.reduce_or(s > 125, 1)": (s > 125).any(1),
    }
    check(expected, u=u, s=s, w=w)


@pytest.mark.parametrize("dtype", ["int32", "uint8"])
def test_unpacking(check, rng, dtype):
    w = rng.integers(0, 256, (16, 8 * np.dtype(dtype).itemsize), "uint8").view(dtype)
    count = 2 * w.itemsize
    fields = w[:, :, None].astype("int32") >> np.arange(count) * 4 & 15
    shifts = f"(tl.arange(0, {count}) * 4)"
    expected = {
        f"w[:, :, None] >> {shifts}[None, None, :] & 15": fields,
        f"w[:, None, :] >> {shifts}[None, :, None] & 15": fields.transpose(0, 2, 1),
        f"w.T[:, None, :] >> {shifts}[None, :, None] & 15": fields.transpose(1, 2, 0),
        "tl.interleave(w, w) >> (1 - tl.arange(0, 16) % 2)[None, :] * 4 & 7": fields[..., 1::-1].reshape(16, 16) & 7,
    }
    check({text: each.astype("int32") for text, each in expected.items()}, w=w)


@pytest.mark.parametrize("rows", [64, 43])
@pytest.mark.parametrize("index", ["k + tl.arange(0, 32)", "(tl.arange(0, 32) + k).to(tl.int64)"])
def test_unpacking_words_that_a_load_repeats(launch, rng, rows, index):
    w, out = rng.integers(-(2**31), 2**31, (-(-rows // 8), 16), "int32"), np.zeros((64, 16), "float32")
    body = f"""
    for k in range(0, 64, 32):
        row, column = ({index})[:, None], tl.arange(0, 16)[None, :]
        words = tl.load(w + row // 8 * 16 + column, mask=row < n, other=0)
        tl.store(out + row * 16 + column, (words >> row % 8 * 4 & 15) - 8)
    """
    assert "mtia.copy" in launch(body, w=w, out=out, n=rows).asm["mtia"]
    fields = (w[:, None] >> np.arange(8)[:, None] * 4 & 15).reshape(-1, 16)[:rows]
    np.testing.assert_array_equal(out, np.pad(fields, ((0, 64 - rows), (0, 0))) - 8)


@pytest.mark.parametrize(("size", "count"), [(16, 1024), (11, 1000), (200, 1000), (16, 0)])
def test_a_table_is_read_only_where_it_is_used(launch, rng, size, count):
    table, out = rng.normal(size=size - 3).astype("float32"), np.zeros(1024, "float32")
    codes = rng.integers(3, size, 1024).astype("uint8")
    body = f"""
    i = tl.arange(0, 1024)
    code = tl.load(codes + i, mask=i < n, other=0){" & 15" * (size <= 16)}
    tl.store(out + i, tl.load(table - 3 + code, mask=i < n, other=7.0))
    """
    launch(body, table=table, codes=codes, out=out, n=count)
    np.testing.assert_array_equal(out, np.where(np.arange(1024) < count, table[codes - 3], 7))


def test_a_table_grows_from_block_to_block(launch, rng):
    table, out = rng.normal(size=16).astype("float16"), np.zeros((5, 256), "float16")
    codes = np.stack([rng.integers(*each, 256, "uint8") for each in ((4, 8), (0, 15), (9, 16), (0, 16), (0, 16))])
    body = """
    for start in range(0, 5 * 256, 256):
        i = start + tl.arange(0, 256)
        tl.store(out + i, tl.load(table + (tl.load(codes + i) & 15)))
    """
    launch(body, table=table, codes=codes, out=out)
    np.testing.assert_array_equal(out, table[codes])


def test_tables_of_selects_and_histograms(check, rng):
    q, table = rng.integers(0, 8, 512, "int32"), rng.normal(size=8).astype("float32")
    x = rng.integers(-20, 150, 512, "int32")
    chain = "".join(f"tl.where(q & 7 {'==' if n % 2 else '<='} {n}, {float(table[n])!r}, " for n in range(7))
    expected = {
        f"{chain}{float(table[7])!r}{')' * 7}": table[q],
        "tl.gather(table, q, 0)": table[q],
        "tl.gather(x, q, 0)": x[q],
        "tl.where(x & 4 == 4, table.sum(), 0) != 0": x & 4 == 4,
        "tl.histogram(x, 128)": np.bincount(x[(x >= 0) & (x < 128)], minlength=128).astype("int32"),
        "tl.histogram(x, 2, q > 1)": np.bincount(x[(x >= 0) & (x < 2) & (q > 1)], minlength=2).astype("int32"),
        "(x >> 8 & 0xFF).to(tl.float32) + (x & 0xFFFF).to(tl.float32)": (x >> 8 & 0xFF)
        + (x & 0xFFFF).astype("float32"),
        "x.to(tl.uint32) >> 24": x.astype("uint32") >> 24,
    }
    check(expected, q=q, x=x, table=table)


@pytest.mark.parametrize("start", [0, 77, 2**24 - 64, 2**24 - 1, -5, 2**31 - 10])
def test_a_position_is_added_to_any_start(launch, rng, start):
    x, out = rng.permutation(64).astype("float32"), np.zeros(1, "int64")
    launch("tl.store(out, tl.load(s) + tl.argmax(tl.load(x + tl.arange(0, 64)), 0))", x=x, out=out, s=np.int32([start]))
    assert out == np.int32([start]) + np.int32(x.argmax())


RECURRENCE = """
@mtiac.jit
def step(a1, b1, a2, b2):
    return a1 * a2, b1 * a2 + b2
"""


@pytest.mark.parametrize(
    ("shape", "axis"), [((1024,), 0), ((2, 2048), 1), ((4, 64), 1), ((64, 4), 0), ((32, 32), 0), ((2, 16, 64), 1)]
)
def test_scans_keep_their_order(check, rng, shape, axis):
    a, b = rng.choice([-1, 1], shape).astype("int32"), rng.integers(-9, 9, shape, "int32")

    def recurrence(a, b):
        signs = np.cumprod(a, axis)
        return (signs * np.cumsum(b * signs, axis)).astype("int32")

    forwards, backwards = recurrence(a, b), np.flip(recurrence(np.flip(a, axis), np.flip(b, axis)), axis)
    expected = {f"tl.cumsum(b > 0, {axis})": np.cumsum(b > 0, axis).astype("int32")}
    for sources in ("a, b", "a.to(tl.float32), b.to(tl.float32)"):
        expected[f"tl.associative_scan(({sources}), {axis}, step)[1]"] = forwards
        expected[f"tl.associative_scan(({sources}), {axis}, step, reverse=True)[1]"] = backwards
    check(expected, RECURRENCE, a=a, b=b)


@pytest.mark.parametrize("count", [1000, 1024])
def test_compaction_under_sparse_and_dense_masks(launch, rng, count):
    x = (
        rng.random(1024, "float32")
        * np.repeat([0.9, 1.02, 1.1, 9], 256).astype("float32")[rng.permutation(16).repeat(64) * 64]
    )
    out = np.zeros(1024, "float32")
    body = """
    i = tl.arange(0, 1024)
    values = tl.load(x + i)
    keep = (values > 1) & (i < n)
    tl.store(out + tl.cumsum(keep, 0).to(tl.int32) - 1, values, mask=keep)
    """
    launch(body, x=x, out=out, n=count)
    kept = x[:count][x[:count] > 1]
    np.testing.assert_array_equal(out, np.pad(kept, (0, 1024 - kept.size)))


@pytest.mark.parametrize(("dtype", "shape"), [("float32", (512,)), ("uint32", (2, 4, 32)), ("uint8", (8, 16))])
def test_sorting_networks(check, rng, dtype, shape):
    x = rng.integers(0, 256, (*shape[:-1], shape[-1] * np.dtype(dtype).itemsize), "uint8").view(dtype)
    x = np.where(x == x, x, np.inf).astype(dtype) if dtype == "float32" else x
    rising = np.sort(x)
    expected = {"tl.sort(x)": rising, "tl.topk(x, 8)": rising[..., :-9:-1]}
    check(expected | {"tl.topk(x, 2, descending=False)": rising[..., :2]}, x=x)
