"""Score `mtiac.ops` against the roofline: python benchmarks/library.py [NAME...]

A name selects every case that starts with it. Exits 1 if a result is wrong, a target is missed, or a cycle count is
below what the chip allows. Cycles are the model's, not silicon's.
"""

import argparse
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from measurements import publish, table
from workloads.problems import DRAM_BYTES, FP16_MACS, SRAM_BYTES

from mtiac import ops

f16, f32, f64 = np.float16, np.float32, np.float64


@dataclass
class Case:
    operation: Callable[..., Any]
    arguments: dict[str, Any]
    answer: Callable[[], np.ndarray]
    tolerance: float
    fp16_macs: float = 0
    dram: dict[str, int] = field(default_factory=dict)  # arguments held in DRAM: bytes that must be read

    def roofline(self, result: np.ndarray) -> float:
        """Cycles that no schedule can beat: the busiest of the DPEs, the SRAM and the DRAM."""
        inputs = [x for name, x in self.arguments.items() if isinstance(x, np.ndarray) and name not in self.dram]
        sram = sum(each.nbytes for each in (*inputs, result))
        return max(self.fp16_macs / FP16_MACS, sram / SRAM_BYTES, sum(self.dram.values()) / DRAM_BYTES)


def normal(rng: np.random.Generator, *shape: int, dtype: type = f16, scale: float = 1) -> np.ndarray:
    return (rng.standard_normal(shape, dtype=f32) * f32(scale)).astype(dtype)


def gemm(rng: np.random.Generator, m: int, n: int, k: int, *batch: int, dram: bool = False) -> Case:
    a, b = normal(rng, *batch, m, k), normal(rng, *batch, k, n, scale=k**-0.5)
    macs, held = math.prod(batch) * m * n * k, {"b": b.nbytes} if dram else {}
    return Case(ops.matmul, {"a": a, "b": b}, lambda: a.astype(f32) @ b.astype(f32), 2e-3, macs, held)


def linear(rng: np.random.Generator, m: int, n: int, k: int) -> Case:
    a, b, bias = normal(rng, m, k), normal(rng, n, k, scale=k**-0.5).T, normal(rng, n)
    arguments = {"a": a, "b": b, "bias": bias, "activation": "relu"}
    return Case(ops.matmul, arguments, lambda: np.maximum(a.astype(f32) @ b.astype(f32) + bias, 0), 2e-3, m * n * k)


def gemm_int8(rng: np.random.Generator, m: int, n: int, k: int) -> Case:
    a, b = (rng.integers(-64, 64, shape, dtype=np.int8) for shape in ((m, k), (k, n)))
    # The answer is exact: every sum stays under 2**24.
    return Case(ops.matmul, {"a": a, "b": b}, lambda: a.astype(f32) @ b.astype(f32), 0, m * n * k / 2)


def attend(q: np.ndarray, k: np.ndarray, v: np.ndarray, causal: bool) -> np.ndarray:
    weight = np.exp(q.astype(f32) @ k.astype(f32).swapaxes(1, 2) / f32(math.sqrt(q.shape[-1])))
    weight = np.tril(weight) if causal else weight
    return weight / weight.sum(2, keepdims=True) @ v.astype(f32)


def attention(rng: np.random.Generator, heads: int, length: int, d: int, causal: bool) -> Case:
    q, k, v = (normal(rng, heads, length, d) for _ in range(3))
    macs = heads * length * length * d * (1 if causal else 2)
    return Case(ops.attention, {"q": q, "k": k, "v": v, "causal": causal}, lambda: attend(q, k, v, causal), 3e-3, macs)


def jagged_attention(rng: np.random.Generator, sequences: int, longest: int, heads: int, d: int) -> Case:
    lengths = rng.integers(0, longest, sequences)
    offsets = np.concatenate([[0], lengths.cumsum()])
    q, k, v = (normal(rng, offsets[-1], heads, d) for _ in range(3))

    def answer() -> np.ndarray:
        parts = zip(*(np.split(each.swapaxes(0, 1), offsets[1:-1], axis=1) for each in (q, k, v)), strict=True)
        return np.concatenate([attend(*part, causal=True) for part in parts], axis=1).swapaxes(0, 1)

    arguments = {"q": q, "k": k, "v": v, "offsets": offsets, "causal": True}
    return Case(ops.jagged_attention, arguments, answer, 3e-3, heads * d * int((lengths**2).sum()))


def softmax(rng: np.random.Generator) -> Case:
    x = normal(rng, 4096, 2000, dtype=f32)
    return Case(ops.softmax, {"x": x}, lambda: (e := np.exp(x.astype(f64))) / e.sum(1, keepdims=True), 1e-6)


def layer_norm(rng: np.random.Generator) -> Case:
    x, weight, bias = (normal(rng, *shape, dtype=f32) for shape in ((4096, 2000), (2000,), (2000,)))

    def answer() -> np.ndarray:
        centred = x - x.mean(1, keepdims=True, dtype=f64)
        return 1 / (1 + np.exp(-(centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * weight + bias)))

    return Case(ops.layer_norm, {"x": x, "weight": weight, "bias": bias, "activation": "sigmoid"}, answer, 1e-5)


def rms_norm(rng: np.random.Generator) -> Case:
    x, weight = normal(rng, 4096, 2000, dtype=f32), normal(rng, 2000, dtype=f32)

    def answer() -> np.ndarray:
        return x / np.sqrt((x.astype(f64) ** 2).mean(1, keepdims=True) + 1e-6) * weight

    return Case(ops.rms_norm, {"x": x, "weight": weight}, answer, 1e-5)


def quantize_rows(rng: np.random.Generator) -> Case:
    x = normal(rng, 4096, 2000, dtype=f32)
    exact = x.astype(f64) * 127 / abs(x).max(1, keepdims=True)
    return Case(lambda **arguments: ops.quantize_rows(**arguments)[0], {"x": x}, lambda: exact, 0.5001)


def embedding_bag(rng: np.random.Generator) -> Case:
    rows = normal(rng, 400_000, 128)
    ends = rng.integers(0, 80, 2048).cumsum()
    offsets = np.concatenate([[0], ends[:-1]]).astype(np.int32)
    indices = rng.integers(0, len(rows), ends[-1], dtype=np.int32)

    def answer() -> np.ndarray:
        return np.stack([rows[bag].sum(0, dtype=f64) for bag in np.split(indices, offsets[1:])])

    arguments = {"table": rows, "indices": indices, "offsets": offsets}
    return Case(ops.embedding_bag, arguments, answer, 1e-3, dram={"table": len(np.unique(indices)) * rows[0].nbytes})


# M, N and K of FP16 products of a gigaflop or more.
MODEL_SHAPES = {
    "mlp": (2048, 1024, 512),
    "mlp_wide": (4096, 512, 1024),
    "interaction": (2048, 1024, 479),
    "cross": (1024, 512, 3456),
    "tall": (16384, 256, 512),
    "tall_thin": (65536, 128, 128),
    "deep": (256, 256, 32768),
    "deep_flat": (128, 512, 16384),
    "decode": (32, 4096, 4096),
    "decode_up": (16, 11008, 4096),
    "decode_down": (64, 4096, 11008),
    "prefill": (512, 4096, 4096),
    "encoder": (1000, 3072, 768),
    "vocabulary": (256, 50257, 768),
}

# name: (case, share of its roofline to reach, if it has a target)
CASES: dict[str, tuple[Callable[[np.random.Generator], Case], float]] = {
    "gemm_square": (partial(gemm, m=2048, n=2048, k=2048), 0.93),
    "gemm_dram": (partial(gemm, m=512, n=26592, k=2048, dram=True), 0.95),
    **{f"gemm_{name}": (partial(gemm, m=m, n=n, k=k), 0.80) for name, (m, n, k) in MODEL_SHAPES.items()},
    "int8_gemm": (partial(gemm_int8, m=2048, n=2048, k=2048), 0),
    "linear_relu": (partial(linear, m=4096, n=1024, k=1024), 0),
    "batched_gemm": (lambda rng: gemm(rng, 256, 256, 256, 128), 0),
    "attention_causal": (partial(attention, heads=8, length=2048, d=128, causal=True), 0.75),
    "attention_full": (partial(attention, heads=8, length=1024, d=128, causal=False), 0),
    "attention_jagged": (partial(jagged_attention, sequences=64, longest=512, heads=4, d=128), 0),
    "softmax": (softmax, 0),
    "layer_norm": (layer_norm, 0),
    "rms_norm": (rms_norm, 0),
    "quantize_rows": (quantize_rows, 0),
    "embedding_bag": (embedding_bag, 0),
}


METHOD = """
    [`mtiac.ops`](ops.md), on arrays that are FP16 and in SRAM unless the table says otherwise. In attention, `k` and
    `v` are like `q`.
"""
CAUSES = """
    A product of a few gigaflops pays for the launch, the first loads and the last store, which overlap nothing. In
    `gemm_deep`, K is cut 64 ways, so nothing can be broadcast, and the last tile crosses the reduction network twice.
    Causal attention multiplies the blocks on the diagonal whole, and short sequences are mostly diagonal. The host does
    not read their lengths, so `attention_jagged` is also dealt unevenly. `quantize_rows` is bound by the SE.
"""


@dataclass(frozen=True)
class Score:
    inputs: str
    cycles: int
    share: float
    is_right: bool


def described(case: Case) -> str:
    def array(name: str, x: np.ndarray) -> str:
        notes = [x.dtype.name] * (x.dtype != f16) + ["transposed"] * (not x.flags.c_contiguous)
        return " ".join([f"`{name}`", " x ".join(map(str, x.shape)), *notes, *["in DRAM"] * (name in case.dram)])

    given = {name: each for name, each in case.arguments.items() if name not in ("k", "v") and each is not False}
    return ", ".join(array(k, v) if isinstance(v, np.ndarray) else k if v is True else v for k, v in given.items())


def score(name: str) -> Score:
    case = CASES[name][0](np.random.default_rng(7))
    with ops.reports() as reports:
        result = case.operation(**case.arguments, dram=list(case.dram))
    cycles = sum(report.cycles for report in reports)
    print(f"{name}: {cycles:,} cycles", file=sys.stderr)
    relative = case.tolerance if result.dtype.kind == "f" else 0
    is_right = np.allclose(result, case.answer(), rtol=relative, atol=case.tolerance)
    return Score(described(case), cycles, case.roofline(result) / cycles, is_right)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""])
    prefixes = tuple(parser.parse_args().names)
    if not (names := [name for name in CASES if name.startswith(prefixes)]):
        parser.error(f"the cases are {', '.join(CASES)}")
    scores = {name: score(name) for name in names}
    wrong = [f"{name} is wrong" for name, got in scores.items() if not got.is_right]
    rows = [(f"`{name}`", got.inputs, got.cycles, f"{got.share:.1%}") for name, got in scores.items()]
    figures = table(("Case", "Arguments", "Cycles", "Of the roofline"), rows)
    whole = len(names) == len(CASES) and not wrong
    publish("The kernel library", "python benchmarks/library.py", METHOD, figures, CAUSES, whole=whole)
    short = wrong + [f"{name} {got.share:.1%}" for name, got in scores.items() if not CASES[name][1] <= got.share <= 1]
    print("short: " + ", ".join(short) if short else f"{len(names)} right and on target")
    return 1 if short else 0


if __name__ == "__main__":
    sys.exit(main())
