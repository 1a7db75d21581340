import ml_dtypes
import numpy as np
import pytest
from edge_values import FP8

INTEGERS = ["int8", "uint8", "int16", "int32", "uint32", "int64", "uint64"]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 0.5]


def any_integers(rng, dtype, size=64):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, size, dtype, endpoint=True)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_divide_toward_zero(check, rng, dtype):
    x, y, s = any_integers(rng, dtype), any_integers(rng, dtype) >> 3 | 2, rng.integers(0, 8, 64).astype(dtype)
    expected = {"x + y": x + y, "x - y": x - y, "x * y": x * y, "-x": -x, "~x": ~x, "tl.abs(x)": abs(x)}
    expected |= {"x // y": (x - np.fmod(x, y)) // y, "x % y": np.fmod(x, y), "x << s": x << s, "x >> s": x >> s}
    expected |= {"x & y | s ^ 5": x & y | s ^ 5, "x < y": x < y, "x >= 3": x >= 3, "tl.maximum(x, y)": np.maximum(x, y)}
    expected |= {"tl.clamp(x, 2, 99)": x.clip(2, 99), "x.to(tl.int64)": x.astype("int64"), "x.to(tl.int1)": x != 0}
    check(expected | {"x.to(tl.float32)": x.astype("float32")}, x=x, y=y, s=s)


def test_booleans(check, rng):
    x, y = rng.random((2, 64)) < 0.5
    expected = {"x & ~y": x & ~y, "x or not y": x | ~y, "x + y": x ^ y, "x > y": x > y, "x * 3": x * np.int32(3)}
    check(expected | {"x.to(tl.float16)": x.astype("float16"), "tl.where(x, y, True)": y | ~x}, x=x, y=y)


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_round_once_and_follow_the_nan_rules(check, rng, dtype):
    x = np.concatenate([np.repeat(SPECIAL, 8), rng.normal(0, 9, 64)]).astype(dtype)
    y = np.concatenate([np.tile(SPECIAL, 8), rng.normal(0, 9, 64)]).astype(dtype)
    expected = {"x + y": x + y, "x - y": x - y, "x * y": x * y, "-x": -x, "x * 0.1": x * dtype(0.1)}
    expected |= {"x < y": x < y, "x == y": x == y, "x != y": x != y, "x.to(tl.int1)": x != 0}
    expected |= {"tl.maximum(x, y)": np.fmax(x, y), "tl.minimum(x, y, tl.PropagateNan.ALL)": np.minimum(x, y)}
    expected |= {"tl.clamp(x, -1, 2)": np.fmin(np.fmax(x, dtype(-1)), dtype(2)), "x % y": np.fmod(x, y)}
    check(
        expected | {"tl.where(tl.abs(x) < 99, x, 0).to(tl.int8)": np.where(abs(x) < 99, x, 0).astype("int8")}, x=x, y=y
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_division_and_remainder_over_the_whole_range(check, rng, dtype):
    x, y = (any_integers(rng, dtype.replace("float", "int"), 256).view(dtype) for _ in range(2))
    y[:4] = np.finfo(dtype).smallest_subnormal * np.array([1, 3, 7, 1001])
    check({"x % y": np.fmod(x, y), "tl.fdiv(x, y, ieee_rounding=True)": x / y}, x=x, y=y)


@pytest.mark.parametrize(("name", "dtype"), FP8.items())
def test_fp8_conversions_round_to_nearest_even_and_saturate(check, rng, name, dtype):
    codes = np.arange(256, dtype="uint8")
    values, largest = codes.view(dtype).astype("float32"), float(ml_dtypes.finfo(dtype).max)
    ties = (values + np.roll(values, 1)) / 2
    x = np.concatenate([values, ties, np.nextafter(ties, np.float32(0)), values * np.float32(1.3)])
    grid = np.unique(values[np.isfinite(values) & (values >= 0)])
    truncated = np.where(np.isnan(x), x, np.copysign(grid[np.searchsorted(grid, abs(x), "right") - 1], x))
    truncated = np.where(np.isinf(x) & (name == "float8e5"), x, truncated)
    nearest = x.clip(-largest, largest).astype(dtype).astype("float32")
    expected = {f"codes.to(tl.{name}, bitcast=True).to(tl.float16)": values, f"x.to(tl.{name})": nearest}
    expected |= {f"x.to(tl.float64).to(tl.{name})": nearest, f"x.to(tl.{name}, 'rtz')": truncated}
    check(expected, codes=codes, x=x)


def test_narrowing_toward_zero(check, rng):
    x = np.concatenate([SPECIAL, rng.normal(size=120) * 10.0 ** rng.integers(-9, 9, 120)]).astype("float32")
    half = x.astype("float16")
    half = np.where(abs(half) > abs(x), np.nextafter(half, np.float16(0)), half)
    brain = (x.view("uint32") & 0xFFFF0000).view("float32")
    check({"x.to(tl.float16, 'rtz')": half, "x.to(tl.bfloat16, fp_downcast_rounding='rtz')": brain}, x=x)


def test_philox_gives_the_published_answers(check):
    # The known-answer vectors of Random123, for a counter and key of all zeros and of all ones.
    words = np.array([0, 0xFFFFFFFF], "uint32")
    answers = [[0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8], [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]]
    expected = {f"tl.philox(key, w, w, w, w)[{i}]": np.array(answers, "uint32")[:, i] for i in range(4)}
    wide = {"tl.philox(0, key, key, key, key)[0] * (key == 0)": np.array([0x16554D9ECA36314C, 0], "uint64")}
    check(expected | wide, w=words, key=words.astype("uint64") * 0x100000001)


def test_random_numbers_are_those_of_triton_on_a_gpu(check):
    n = np.array([1, 2, 3, 1000], "int32")
    uniform = np.array([0.7207006216049194, 0.34458476305007935, 0.23751315474510193, 0.9852249026298523], "float32")
    integers = np.array([-864262792, 245884358, 1058339776, -2106012484], "int32")
    check({"tl.rand(123, n)": uniform, "tl.randint(-5, n.to(tl.int64) << 31)": integers}, n=n)
    normal = np.array([0.80199897, -1.45971203, 0.00423417101, -0.100273192], "float32")
    check({"tl.randn(123, n)": normal}, rtol=1e-6, n=n)


def test_long_shifts_lose_every_bit(check):
    x, s = np.full(4, -3, "int32"), np.array([31, 32, 33, -1], "int32")
    expected = {"x << s": [-(2**31), 0, 0, 0], "x >> s": [-1] * 4, "x.to(tl.uint32) >> s": [1, 0, 0, 0]}
    check({key: np.array(each) for key, each in (expected | {"x << 32": [0] * 4}).items()}, x=x, s=s)


def test_fp8_with_a_bias_of_15_and_what_fp8_can_compute(check):
    codes = np.arange(128, dtype="uint8") * 2
    values = (codes.astype("uint16") >> 7 << 15 | (codes.astype("uint16") & 127) << 7).view("float16")
    expected = {
        "codes.to(tl.float8e4b15, bitcast=True)": values,
        "x.to(tl.float8e4b15).to(tl.uint8, bitcast=True)": codes,
    }
    small = values.astype(ml_dtypes.float8_e5m2)
    check(
        expected
        | {
            "tl.abs(small)": abs(small),
            "small / 4": small.astype("float32") / 4,
            "tl.topk(small, 1)": small.max(keepdims=True),
        },
        codes=codes,
        x=values,
        small=small,
    )
