"""Inputs, NumPy answers and the compulsory work of each workload. Imports no compiler."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

# Whole-chip limits per cycle at 1.35 GHz; see docs/machine.md.
FP16_MACS = 64 * 1024
SRAM_BYTES = 2000.0
DRAM_BYTES = 204.8 / 1.35

f16, f32 = np.float16, np.float32


@dataclass
class Problem:
    kernel: str
    grid: tuple[int, ...]
    args: dict[str, Any]  # the result is args["out"]; ACC names a tl dtype
    answer: Callable[[], np.ndarray]
    tolerance: float
    fp16_macs: float = 0
    dram: dict[str, int] = field(default_factory=dict)  # arguments held in DRAM: bytes that must be read

    def roofline(self) -> float:
        """Cycles that no schedule can beat: the busiest of the DPEs, the SRAM and the DRAM."""
        arrays = {name: a for name, a in self.args.items() if isinstance(a, np.ndarray)}
        sram = sum(a.nbytes for name, a in arrays.items() if name not in self.dram)
        return max(self.fp16_macs / FP16_MACS, sram / SRAM_BYTES, sum(self.dram.values()) / DRAM_BYTES)


rng = np.random.default_rng(7)


def normal(*shape: int, dtype: type = f32) -> np.ndarray:
    return rng.standard_normal(shape, dtype=f32).astype(dtype)


def cdiv(a: int, b: int) -> int:
    return -(-a // b)


def add() -> Problem:
    n = 2**23 + 17
    x, y = normal(n), normal(n)
    return Problem("add", (cdiv(n, 1024),), dict(x=x, y=y, out=np.zeros_like(x), n=n, BLOCK=1024), lambda: x + y, 0)


def bias_gelu_residual() -> Problem:
    x, bias, residual = normal(4096, 1536), normal(1536), normal(4096, 1536)

    def answer() -> np.ndarray:
        h = (x + bias).astype(np.float64)
        return 0.5 * h * (1 + np.vectorize(math.erf)(h / math.sqrt(2))) + residual

    args = dict(x=x, bias=bias, residual=residual, out=np.zeros_like(x), n=x.size, width=1536, BLOCK=2048)
    return Problem("bias_gelu_residual", (cdiv(x.size, 2048),), args, answer, 1e-5)


def softmax() -> Problem:
    x = normal(4096, 2000)

    def answer() -> np.ndarray:
        e = np.exp(x.astype(np.float64))
        return e / e.sum(1, keepdims=True)

    return Problem("softmax", (4096,), dict(x=x, out=np.zeros_like(x), pitch=2000, width=2000, BLOCK=2048), answer, 1e-6)


def layernorm_sigmoid() -> Problem:
    x, gain, shift = normal(4096, 2000), normal(2000), normal(2000)

    def answer() -> np.ndarray:
        centred = x - x.mean(1, keepdims=True, dtype=np.float64)
        return 1 / (1 + np.exp(-(centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * gain + shift)))

    args = dict(x=x, gain=gain, shift=shift, out=np.zeros_like(x), pitch=2000, width=2000, eps=1e-5, BLOCK=2048)
    return Problem("layernorm_sigmoid", (4096,), args, answer, 1e-5)


def transpose() -> Problem:
    x = normal(4096, 4000, dtype=f16)
    args = dict(x=x, out=np.zeros((4000, 4096), f16), rows=4096, cols=4000, TILE=64)
    return Problem("transpose", (64, 63), args, lambda: x.T, 0)


def matmul(m: int, n: int, k: int, *, bn: int = 256, int8: bool = False, weights_in_dram: bool = False) -> Problem:
    if int8:
        a, b = (rng.integers(-64, 64, shape, dtype=np.int8) for shape in ((m, k), (k, n)))
    else:
        a, b = normal(m, k, dtype=f16), normal(k, n, dtype=f16) / f16(math.sqrt(k))
    args = dict(a=a, b=b, out=np.zeros((m, n), np.int32 if int8 else f16), M=m, N=n, K=k)
    args |= dict(a_row=k, a_col=1, b_row=n, b_col=1, ACC="int32" if int8 else "float32")
    args |= dict(BM=128, BN=bn, BK=128 if int8 else 64, BAND=8)
    return Problem(
        "matmul",
        (cdiv(m, 128) * cdiv(n, bn),),
        args,
        lambda: a.astype(f32) @ b.astype(f32),  # exact for int8: every sum stays under 2**24
        0 if int8 else 2e-3,
        fp16_macs=m * n * k / (2 if int8 else 1),
        dram={"b": b.nbytes} if weights_in_dram else {},
    )


def causal_attention() -> Problem:
    heads, seq, d = 8, 2048, 128
    q, k, v = (normal(heads, seq, d, dtype=f16) for _ in range(3))

    def answer() -> np.ndarray:
        weight = np.tril(np.exp(q.astype(f32) @ k.astype(f32).swapaxes(1, 2) / f32(math.sqrt(d))))
        return weight / weight.sum(2, keepdims=True) @ v.astype(f32)

    args = dict(q=q, k=k, v=v, out=np.zeros_like(q), seq=seq, scale=d**-0.5, D=d, BM=128, BN=64)
    return Problem("causal_attention", (seq // 128, heads), args, answer, 3e-3, fp16_macs=heads * seq * seq * d)


def embedding_bag() -> Problem:
    bags, d = 2048, 128
    table = normal(400_000, d, dtype=f16)
    offsets = np.concatenate([[0], rng.integers(0, 80, bags).cumsum()]).astype(np.int32)
    indices = rng.integers(0, len(table), offsets[-1], dtype=np.int32)

    def answer() -> np.ndarray:
        return np.stack([table[indices[lo:hi]].sum(0, dtype=np.float64) for lo, hi in zip(offsets, offsets[1:])])

    args = dict(table=table, indices=indices, offsets=offsets, out=np.zeros((bags, d), f32), D=d, CHUNK=32)
    return Problem("embedding_bag", (bags,), args, answer, 1e-4, dram={"table": len(np.unique(indices)) * d * 2})


# name: (problem, share of its roofline to reach)
WORKLOADS: dict[str, tuple[Callable[[], Problem], float]] = {
    "add": (add, 0.90),
    "bias_gelu_residual": (bias_gelu_residual, 0.70),
    "softmax": (softmax, 0.80),
    "layernorm_sigmoid": (layernorm_sigmoid, 0.70),
    "transpose": (transpose, 0.85),
    "matmul": (partial(matmul, 2048, 2048, 2048), 0.90),
    "matmul_int8": (partial(matmul, 2048, 2048, 2048, int8=True), 0.80),
    "matmul_ragged": (partial(matmul, 1000, 3000, 1500, bn=128), 0.70),
    "matmul_dram": (partial(matmul, 512, 26592, 2048, weights_in_dram=True), 0.90),
    "causal_attention": (causal_attention, 0.65),
    "embedding_bag": (embedding_bag, 0.80),
}
