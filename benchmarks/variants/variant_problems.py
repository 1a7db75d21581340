"""Inputs, answers and targets for `variant_kernels.py`. Each has the target of the workload of its kind."""

import itertools
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "workloads"))

from problems import Problem, cdiv, f16, f32, normal, rng

ROWS, ELEMENTS = 4096, 2**23 + 17


def _elementwise(kernel: str, block: int, programs: int | None = None, dtype: type = f32) -> Problem:
    x, y = normal(ELEMENTS, dtype=dtype), normal(ELEMENTS, dtype=dtype)
    inputs, answer = {
        "axpy_wide_offsets": ({"x": x, "y": y, "alpha": 2.0}, lambda: 2 * x + y),
        "add_grid_stride": ({"x": x, "y": y}, lambda: x + y),
        "swiglu": ({"gate": x, "up": y}, lambda: x / (1 + np.exp(-x)) * y),
    }[kernel]
    args = {**inputs, "out": np.zeros_like(x), "n": ELEMENTS, "BLOCK": block}
    return Problem(kernel, (programs or cdiv(ELEMENTS, block),), args, answer, 1e-5)


class _InPlace(Problem):
    def roofline(self) -> float:
        return super().roofline() * 3 / 2  # `out` is read as well as written


def _add_in_place() -> Problem:
    x, y = normal(ELEMENTS), normal(ELEMENTS)
    args = {"out": x.copy(), "y": y, "n": ELEMENTS, "BLOCK": 1024}
    return _InPlace("add_in_place", (cdiv(ELEMENTS, 1024),), args, lambda: x + y, 0)


def _add_tiles() -> Problem:
    x, y = normal(3000, 3000), normal(3000, 3000)
    args = {"x": x, "y": y, "out": np.zeros_like(x), "rows": 3000, "cols": 3000, "pitch": 3000, "BR": 32, "BC": 64}
    return Problem("add_tiles", (cdiv(3000, 32), cdiv(3000, 64)), args, lambda: x + y, 0)


def _scale_rows() -> Problem:
    x, scale, bias = normal(2 * ROWS, 1024), normal(2 * ROWS), normal(1024)
    args = {"x": x, "scale": scale, "bias": bias, "out": np.zeros_like(x), "n": x.size, "WIDTH": 1024, "BLOCK": 2048}
    return Problem("scale_rows_flat", (ROWS,), args, lambda: np.maximum(x * scale[:, None] + bias, 0), 1e-5)


def _softmax(kernel: str, width: int, dtype: type = f32, programs: int | None = None, rows_each: int = 1) -> Problem:
    rows = 2**23 // width // 64 * 64
    x = normal(rows, width, dtype=dtype)

    def answer() -> np.ndarray:
        e = np.exp(x.astype(np.float64))
        share = e / e.sum(1, keepdims=True)
        return np.log(share) if kernel == "log_softmax" else share

    args = {"x": x, "out": np.zeros_like(x), "width": width, "BLOCK": 1 << (width - 1).bit_length()}
    args |= {} if kernel == "log_softmax" else {"rows": rows}
    args |= {"BR": rows_each} if kernel == "softmax_rows" else {}
    return Problem(kernel, (programs or rows // rows_each,), args, answer, 1e-5 if dtype is f32 else 1e-4)


def _rms_norm() -> Problem:
    x, gain = normal(2 * ROWS, 1024), normal(1024)
    args = {"x": x, "gain": gain, "out": np.zeros_like(x), "inverse_rms": np.zeros(len(x), f32)}
    args |= {"width": 1024, "eps": 1e-5, "BLOCK": 1024}
    return Problem("rms_norm", (len(x),), args, lambda: x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * gain, 1e-5)


def _layer_norm(kernel: str, rows: int, width: int) -> Problem:
    x, gain, shift = normal(rows, width), normal(width), normal(width)
    args = {"x": x, "gain": gain, "shift": shift, "out": np.zeros_like(x), "width": width, "eps": 1e-5, "BLOCK": 1024}
    args |= {"rows": rows, "BR": 4} if kernel == "layer_norm_rows" else {}

    def answer() -> np.ndarray:
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gain + shift

    return Problem(kernel, (cdiv(rows, args.get("BR", 1)),), args, answer, 1e-5)


def _transpose(kernel: str, tile: int) -> Problem:
    x = normal(3000, 2800)
    args = {"x": x, "out": np.zeros((2800, 3000), f32), "rows": 3000, "cols": 2800, "TILE": tile}
    return Problem(kernel, (cdiv(3000, tile), cdiv(2800, tile)), args, lambda: x.T, 0)


def _matmul(kernel: str, transposed: str = "", bias: bool = False, size: int = 2048) -> Problem:
    a, b = normal(size, size, dtype=f16), normal(size, size, dtype=f16) / f16(math.sqrt(size))
    shift = normal(size) if bias else None
    args = {"a": a, "b": b, "out": np.zeros_like(a), "M": size, "N": size, "K": size, "BM": 128, "BN": 256, "BK": 64}
    if kernel == "matmul_masked":
        args["bias"] = shift
        for name in "ab":
            args[f"{name}_row"], args[f"{name}_col"] = (1, size) if name in transposed else (size, 1)

    def answer() -> np.ndarray:
        product = (a.T if "a" in transposed else a).astype(f32) @ (b.T if "b" in transposed else b).astype(f32)
        return product if shift is None else np.maximum(product + shift, 0.01 * (product + shift))

    grid = (64,) if kernel == "matmul_persistent" else (size // 128, size // 256)
    return Problem(kernel, grid, args, answer, 3e-3, fp16_macs=size**3)


def attention(causal: bool, heads: int, seq: int, d: int = 128) -> Problem:
    q, k, v = (normal(heads, seq, d, dtype=f16) for _ in range(3))

    def answer() -> np.ndarray:
        weight = np.exp(q.astype(f32) @ k.astype(f32).swapaxes(1, 2) / f32(math.sqrt(d)))
        weight = np.tril(weight) if causal else weight
        return weight / weight.sum(2, keepdims=True) @ v.astype(f32)

    args = {"q": q, "k": k, "v": v, "out": np.zeros_like(q), "seq": seq, "scale": d**-0.5}
    args |= {"CAUSAL": causal, "D": d, "BM": 128, "BN": 64}
    macs = heads * seq * seq * d * (1 if causal else 2)
    return Problem("attention_one_loop", (seq // 128, heads), args, answer, 5e-3, fp16_macs=macs)


def _embedding(kernel: str) -> Problem:
    bags, d = 1024, 128
    table = normal(400_000, d, dtype=f16)
    offsets = np.concatenate([[0], rng.integers(0, 80, bags).cumsum()])
    indices = rng.integers(0, len(table), offsets[-1])
    weights = normal(len(indices)) if kernel == "embedding_bag_weighted" else np.ones(len(indices), f32)
    args = {"table": table, "indices": indices, "D": d}
    dram = {"table": len(np.unique(indices)) * d * 2}
    if kernel == "embedding":
        args |= {"out": np.zeros((len(indices), d), f16), "n": len(indices), "BLOCK": 32}
        return Problem(kernel, (cdiv(len(indices), 32),), args, lambda: table[indices], 0, dram=dram)

    def answer() -> np.ndarray:
        return np.stack([weights[lo:hi] @ table[indices[lo:hi]].astype(f32) for lo, hi in itertools.pairwise(offsets)])

    args |= {"offsets": offsets, "out": np.zeros((bags, d), f32)}
    args |= {"weights": weights, "width": d, "CHUNK": 16} if kernel == "embedding_bag_weighted" else {}
    return Problem(kernel, (bags,), args, answer, 1e-4, dram=dram)


def dropout() -> Problem:
    """Bound by the vector core, so it has no target. At a rate of zero it keeps every element."""
    x = normal(64 * 4096)
    args = {"x": x, "out": np.zeros_like(x), "rate": 0.0, "seed": 7, "BLOCK": 1024}
    return Problem("dropout", (x.size // 1024,), args, lambda: x, 0)


def small_tile() -> Problem:
    """One PE's sum over a long K, in a tile that fits the RE's banks."""
    a, b = normal(64, 4096, dtype=f16), normal(4096, 128, dtype=f16) / f16(64)
    args = {"a": a, "b": b, "bias": None, "out": np.zeros((64, 128), f16), "M": 64, "N": 128, "K": 4096}
    args |= {"a_row": 4096, "a_col": 1, "b_row": 128, "b_col": 1, "BM": 64, "BN": 128, "BK": 32}
    return Problem("matmul_masked", (1, 1), args, lambda: a.astype(f32) @ b.astype(f32), 3e-3, 64 * 128 * 4096)


SE_BOUND = None  # in place of a share of the roofline: the SE is the limit, and should be kept this busy
SE_BUSY_TARGET = 0.85

VARIANTS: dict[str, tuple[Callable[[], Problem], float | None]] = {
    "axpy, 64-bit offsets": (partial(_elementwise, "axpy_wide_offsets", 2048), 0.90),
    "axpy, blocks of 256": (partial(_elementwise, "axpy_wide_offsets", 256), 0.90),
    "add, in place": (_add_in_place, 0.90),
    "add, grid-stride loop": (partial(_elementwise, "add_grid_stride", 1024, programs=64), 0.90),
    "add, 2-D grid": (_add_tiles, 0.90),
    "swiglu": (partial(_elementwise, "swiglu", 1024), 0.70),
    "row scale and bias, flat index": (_scale_rows, 0.70),
    "softmax, persistent, 1000 wide": (partial(_softmax, "softmax_persistent", 1000, programs=64), 0.80),
    "softmax, 16 rows of 200": (partial(_softmax, "softmax_rows", 200, rows_each=16), 0.80),
    "log-softmax, 5000 wide": (partial(_softmax, "log_softmax", 5000), 0.80),
    "softmax, FP16": (partial(_softmax, "softmax_persistent", 2000, f16, programs=64), SE_BOUND),
    "RMS norm": (_rms_norm, 0.70),
    "layer norm, 4 rows": (partial(_layer_norm, "layer_norm_rows", 10_000, 768), 0.70),
    "layer norm, three passes": (partial(_layer_norm, "layer_norm_passes", 2048, 4000), 0.70),
    "transpose, by strides": (partial(_transpose, "transpose_by_strides", 32), 0.85),
    "transpose, block pointers": (partial(_transpose, "transpose_block_pointers", 64), 0.85),
    "matmul, masks and 64-bit offsets": (partial(_matmul, "matmul_masked"), 0.90),
    "matmul, both transposed": (partial(_matmul, "matmul_masked", "ab"), 0.90),
    "matmul, bias and leaky ReLU": (partial(_matmul, "matmul_masked", bias=True), 0.90),
    "matmul, block pointers": (partial(_matmul, "matmul_block_pointers"), 0.90),
    "matmul, persistent with descriptors": (partial(_matmul, "matmul_persistent", "b"), 0.90),
    "attention, one masked loop": (partial(attention, True, 8, 2048), 0.65),
    "attention, not causal": (partial(attention, False, 16, 1024), 0.65),
    "attention, 64-wide heads": (partial(attention, True, 8, 2048, d=64), SE_BOUND),
    "embedding bag, row by row": (partial(_embedding, "embedding_bag_by_row"), 0.80),
    "embedding bag, weighted": (partial(_embedding, "embedding_bag_weighted"), 0.80),
    "embedding": (partial(_embedding, "embedding"), 0.80),
}
