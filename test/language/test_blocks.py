"""Shapes, reductions, scans, sorting and matrix products."""

import ml_dtypes
import numpy as np
import pytest


def test_shapes(check, rng):
    x, y = rng.integers(0, 99, (2, 2, 4, 8), "int32")
    index = rng.integers(0, 4, (2, 16, 8), "uint8")
    expected = {
        "x.permute(2, 0, 1)": x.transpose(2, 0, 1),
        "x.trans().ravel()": x.swapaxes(1, 2).ravel(),
        "x.reshape(8, 8).T": x.reshape(8, 8).T,
        "tl.join(x, y)": np.stack([x, y], -1),
        "x.reshape(32, 2).split()[1]": x.ravel()[1::2],
        "tl.interleave(x, y)": np.stack([x, y], -1).reshape(2, 4, 16),
        "tl.cat(x, y, dim=1)": np.concatenate([x, y], 1),
        "tl.flip(x, 1)": x[:, ::-1],
        "x.gather(index, 1)": np.take_along_axis(x, index, 1),
        "x[:, None] + tl.arange(2, 4)[:, None, None]": x[:, None] + np.arange(2, 4)[:, None, None],
    }
    check(expected, x=x, y=y, index=index)


@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "float16", "float32", "float64"])
def test_reductions_and_scans(check, rng, dtype):
    x = rng.integers(-9, 9, (4, 2, 16)).astype(dtype)
    total = "int32" if dtype == "int8" else dtype
    expected = {"tl.sum(x)": x.sum(dtype=total), "x.ravel().argmax(0)": x.argmax()}
    for axis in range(3):
        expected |= {f"x.sum({axis})": x.sum(axis, total), f"x.max({axis}, keep_dims=True)": x.max(axis, keepdims=True)}
        expected |= {f"x.argmin({axis})": x.argmin(axis), f"x.cumsum({axis})": x.cumsum(axis, total)}
    check(expected | {"x.cumprod(1, reverse=True)": x[:, ::-1].cumprod(1, total)[:, ::-1]}, x=x)


def test_maxima_pass_over_nan(check):
    x = np.array([[np.nan, 1, 3, 3], [-np.inf, np.nan, -np.inf, np.nan]], "float32")
    check({"x.max(1)": np.nanmax(x, 1), "x.argmax(1)": np.array([2, 0]), "x.sum(1)": x.sum(1)}, x=x)


def test_combining_functions_of_several_tensors(check, rng):
    helpers = """
        @mtiac.jit
        def compose(a1, b1, a2, b2):
            return a1 * a2, b1 * a2 + b2

        @mtiac.jit
        def last_positive(v1, i1, v2, i2):
            if v2 > 0 and (v1 <= 0 or i2 > i1):
                return v2, i2
            return v1, i1
    """
    a, b = rng.integers(-2, 3, (2, 4, 16), "int32")
    state = b.copy()
    for at in range(1, 16):
        state[:, at] += state[:, at - 1] * a[:, at]
    expected = {
        "tl.associative_scan((a, b), 1, compose)[1]": state,
        "tl.reduce((a * 0.5, index), 1, last_positive)[1]": 15 - (a > 0)[:, ::-1].argmax(1),
        "tl.xor_sum(a, 0)": np.bitwise_xor.reduce(a, 0),
        "tl.reduce_or(a > 1, 0)": (a > 1).any(0),
        "tl.histogram(a.ravel(), 2, b.ravel() > 0)": np.array([((a == bin_) & (b > 0)).sum() for bin_ in (0, 1)]),
    }
    check(expected, helpers, a=a, b=b, index=np.tile(np.arange(16), (4, 1)))


def test_map_elementwise_runs_scalar_control_flow(check):
    helpers = """
        @mtiac.jit
        def halvings(n):
            steps = 0
            while n > 1:
                n, steps = n // 2, steps + 1
            return steps * 1.0

        @mtiac.jit
        def swap(a, b, scale_a, scale_b):
            return b * scale_a, a * scale_b
    """
    x = np.arange(1, 33, dtype="int32").reshape(4, 8)
    expected = {"tl.map_elementwise(halvings, x)": np.floor(np.log2(x))}
    expected["tl.map_elementwise(swap, x, tl.to_tensor(3), pack=2)[0]"] = 3 * x.reshape(16, 2)[:, ::-1].reshape(4, 8)
    check(expected, helpers, x=x)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_sorting(check, rng, dtype):
    x = rng.integers(-99, 99, (2, 64)).astype(dtype)
    ordered = np.sort(x)
    expected = {"tl.sort(x)": ordered, "x.sort(descending=True)": ordered[:, ::-1], "tl.topk(x, 4)": ordered[:, :-5:-1]}
    bitonic = np.concatenate([ordered[:, ::2], ordered[:, ::-2]], 1)
    check(expected | {"tl.bitonic_merge(bitonic)": ordered}, x=x, bitonic=bitonic)


@pytest.mark.parametrize(
    "dtype", ["int8", ml_dtypes.float8_e4m3fn, "float16", ml_dtypes.bfloat16, "float32", "float64"]
)
def test_dot(check, rng, dtype):
    a, b = rng.integers(-4, 5, (2, 2, 16, 32)), rng.integers(-4, 5, (2, 2, 32, 8))
    expected = {"tl.dot(a, b)": a @ b, "tl.dot(a, b, tl.dot(a, b, out_dtype=tl.float16))": 2 * (a @ b)}
    expected["tl.dot(a.reshape(64, 32), b.reshape(32, 32))"] = a.reshape(64, 32) @ b.reshape(32, 32)
    check(expected, a=a.astype(dtype), b=b.astype(dtype))


def test_dot_scaled(check, rng):
    a = rng.integers(0, 256, (16, 32), "uint8")
    b = rng.integers(-8, 8, (64, 16)).astype(ml_dtypes.float8_e4m3fn)
    scale_a, scale_b = rng.integers(125, 130, (2, 16, 2), "uint8")
    unpacked = np.stack([a & 15, a >> 4], -1).reshape(16, 64).view(ml_dtypes.float4_e2m1fn).astype(float)
    left, factors = unpacked * 2.0 ** (scale_a - 127.0).repeat(32, 1), 2.0 ** (scale_b - 127.0).repeat(32, 1).T
    expected = {
        "tl.dot_scaled(a, scale_a, 'e2m1', b, scale_b, 'e4m3')": left @ (b.astype(float) * factors),
        "tl.dot_scaled(b.T.to(tl.float16), None, 'fp16', a.T, scale_a, 'e2m1')": b.astype(float).T @ left.T,
    }
    check(expected, a=a, b=b, scale_a=scale_a, scale_b=scale_b)


def test_swizzle_walks_each_band_by_columns(check):
    order = [(row, column) for band in ([0, 1, 2], [3]) for column in range(4) for row in band]
    rows, columns = np.array(order).T
    call = "tl.swizzle2d(at // 4, at % 4, 4, 4, 3)"
    check({f"{call}[0]": rows, f"{call}[1]": columns}, at=np.arange(16))
