"""Measures the parts of models that the kernel library runs: python benchmarks/pytorch/layers.py [NAME...]

Exits 1 if a case is slower than it should be.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils._pytree import tree_leaves

import mtiac.pytorch
from mtiac import ops
from mtiac.target.machine import default_machine

sys.path.insert(0, str(Path(__file__).parents[1]))

from measurements import publish, table

METHOD = """
    Each runs through `torch.compile` under `strict`, and is checked against eager PyTorch. The figures are those of
    a second call, with all of its launches. Arrays are BF16 unless the table says otherwise. A stack of convolutions
    has a batch norm and a ReLU after each, and takes and gives NCHW, so its cycles include laying out the images and
    the weights. Quantising is by rows, with exact quotients. Weights from DRAM are one timing-only call of `ops.matmul`
    with a cold cache.
"""
# The work, its shape, launches, cycles, a comparison, and whether it will do.
Row = tuple[str, str, int, int, str, bool]


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape).bfloat16()


def measure(function: Callable[..., Any], *inputs: Any) -> tuple[int, int]:
    """Launches and cycles."""
    torch.compiler.reset()
    compiled = torch.compile(function, backend="mtiac", options={"strict": True})
    for _ in range(2):
        with mtiac.pytorch.profile() as profile:
            results = compiled(*inputs)
    for found, wanted in zip(tree_leaves(results), tree_leaves(function(*inputs)), strict=True):
        share = {torch.bfloat16: 0.02, torch.float32: 1e-5}.get(found.dtype, 0)
        torch.testing.assert_close(found, wanted, rtol=0, atol=share * float(wanted.abs().max()))
    return len(profile.launches), profile.cycles


def stack(batch: int, side: int, channels: int, *layers: tuple[int, int, int]) -> Row:
    """A layer is its channels, the side of its window, and its stride."""
    x, model, macs, machine = normal(batch, channels, side, side), nn.Sequential(), 0, default_machine()
    for outer, taps, stride in layers:
        model.extend([nn.Conv2d(channels, outer, taps, stride, taps // 2), nn.BatchNorm2d(outer), nn.ReLU()])
        side = -(-side // stride)
        macs, channels = macs + batch * side**2 * channels * outer * taps**2, outer
    launches, cycles = measure(model.bfloat16().eval(), x)
    share = macs / cycles / (machine.dpe.fp16_macs_per_cycle * machine.chip.pes)
    steps = ", ".join(f"{outer} by {taps} x {taps}" + f" / {stride}" * (stride > 1) for outer, taps, stride in layers)
    shape = f"{' x '.join(map(str, x.shape))}, to {steps}"
    return "Convolutions", shape, launches, cycles, f"{share:.0%} of the DPEs' peak", share >= 0.45


def within(work: str, shape: str, limit: int, function: Callable[..., Any], *inputs: Any) -> Row:
    launches, cycles = measure(function, *inputs)
    return work, shape, launches, cycles, "", cycles < limit


def orderings() -> list[Row]:
    row, scores = torch.randperm(128_256)[None].float(), torch.randn(1024, 64)
    return [
        within("`argmax`", "128,256 in FP32", 15_000, lambda x: x.argmax(-1), row),
        within("Top 50", "128,256 in FP32", 100_000, lambda x: x.topk(50), row),
        within("Softmax and top 4", "1024 x 64 in FP32", 20_000, lambda x: x.softmax(-1).topk(4), scores),
        within("`sort`", "2048 in INT64", 40_000, torch.sort, torch.randperm(2048)),
    ]


def dynamic_linear(x: torch.Tensor, weight: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    scale = x.abs().amax(-1, keepdim=True).float().clamp(min=1e-5) / 127
    quantised = (x / scale).round().clamp(-127, 127).to(torch.int8)
    return (torch._int_mm(quantised, weight.T) * scale * scales).to(x.dtype)


def int8() -> list[Row]:
    x, weight, scales = normal(1024, 2048), torch.randint(-127, 128, (2048, 2048), dtype=torch.int8), torch.rand(2048)
    (_, plain), (launches, cycles) = measure(F.linear, x, weight.bfloat16()), measure(dynamic_linear, x, weight, scales)
    narrow = measure(lambda x, w, s: F.linear(x, w.to(x.dtype)) * s, x[:8], weight, scales.bfloat16())
    gain = f"{plain / cycles:.2f} times as fast as BF16"
    return [
        ("Dynamic INT8 linear", "1024 x 2048 x 2048", launches, cycles, gain, plain >= 1.3 * cycles),
        ("Weight-only INT8 linear", "8 x 2048 x 2048", *narrow, "", narrow[0] == 1),
    ]


def streaming() -> list[Row]:
    def row(height: int) -> Row:
        weight = torch.empty(8192, 4096, dtype=torch.bfloat16)
        with mtiac.Device() as device:
            x, out = (device.place(weight.new_empty(height, each), "sram") for each in (4096, 8192))
            ops.matmul(x, weight.T, out=out, timing_only=True)
        share = weight.nbytes / device.cycles / default_machine().dram.bytes_per_cycle
        shape = f"{height} x 4096 x 8192"
        return "Weights from DRAM", shape, 1, device.cycles, f"{share:.0%} of DRAM's rate", share >= 0.85

    return [row(height) for height in (1, 300, 640, 768)]


def embeddings() -> list[Row]:
    def gradient(rows: torch.Tensor, indices: torch.Tensor) -> Any:
        return torch.ops.aten.embedding_dense_backward(rows, indices, 4096, -1, False)

    def look_up(tables: list[torch.Tensor], indices: torch.Tensor) -> torch.Tensor:
        return torch.stack([F.embedding_bag(indices[n], each) for n, each in enumerate(tables)], 1)

    work, shape, rows = "An embedding's gradient", "1024 rows of 256 into 4096, in FP32", torch.randn(1024, 256)
    many = measure(look_up, [normal(10_000, 64) for _ in range(26)], torch.randint(10_000, (26, 256, 4)))
    return [
        within(work, shape, 25_000, gradient, rows, torch.randint(4096, (1024,))),
        within(
            work, "The same, a quarter of them one token", 25_000, gradient, rows, (torch.rand(1024) ** 6 * 4096).long()
        ),
        ("Embedding bags, stacked", "26 tables of width 64, 256 bags of 4", *many, "", many[0] == 1),
    ]


def grouped_queries() -> list[Row]:
    attend, inputs = (
        F.scaled_dot_product_attention,
        (normal(8, 32, 1, 128), normal(8, 8, 1024, 128), normal(8, 8, 1024, 128)),
    )
    _, folded = measure(lambda q, k, v: attend(q.view(8, 8, 4, 128), k, v), *inputs)
    spellings = {
        "`enable_gqa`": lambda q, k, v: attend(q, k, v, enable_gqa=True),
        "repeated keys": lambda q, k, v: attend(q, k.repeat_interleave(4, 1), v.repeat_interleave(4, 1)),
    }
    found = {name: measure(function, *inputs) for name, function in spellings.items()}
    shape = "8 x 32 heads on 8, 1 query, 1024 keys of 128"
    return [
        (
            f"Attention with {name}",
            shape,
            launches,
            cycles,
            f"{cycles / folded:.2f} of folded heads' time",
            cycles < 1.05 * folded,
        )
        for name, (launches, cycles) in found.items()
    ]


CASES: dict[str, Callable[[], list[Row]]] = {
    "convolutions": lambda: [
        stack(8, 28, 128, (128, 3, 1), (256, 3, 2), (256, 3, 1), (512, 3, 2)),
        stack(2, 56, 128, (128, 3, 1), (256, 5, 2), (256, 3, 1), (256, 1, 1)),
    ],
    **{each.__name__: each for each in (orderings, int8, streaming, embeddings, grouped_queries)},
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(CASES):
        sys.exit(f"there is no {', '.join(unknown)}; the cases are {', '.join(CASES)}")
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    found = [row for name in sys.argv[1:] or CASES for row in CASES[name]()]
    figures = table(("Work", "Shape", "Launches", "Cycles", "Which is"), [row[:-1] for row in found])
    publish("Parts of models", "python benchmarks/pytorch/layers.py", METHOD, figures, whole=not sys.argv[1:])
    sys.exit("; ".join(f"{work} of {shape} is slow" for work, shape, *_, will_do in found if not will_do) or None)
