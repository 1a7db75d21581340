"""Measures the kernels that Inductor generates against their rooflines, and what the templates gain.

python benchmarks/pytorch/kernels.py [NAME...]
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

import mtiac.pytorch
from mtiac.target.machine import default_machine

sys.path.insert(0, str(Path(__file__).parents[1]))

from measurements import publish, table

METHOD = """
    What [`torch.compile`](pytorch.md) makes of single operators on FP32 inputs and results in SRAM. Here a
    roofline is the time that the SRAM takes to pass each input and result once, and the cycles are those of all
    launches. The model that chooses blocks was tuned on these cases.
"""
CAUSES = """
    A reduction that is cut up pays for two launches, which weighs more on smaller inputs. A maximum also has to look
    for NaNs, which the SE passes over. Below, the product is in FP16.
"""

# name: the function, and the shapes of its FP32 inputs
CASES: dict[str, tuple[Callable[..., Any], list[tuple[int, ...]]]] = {
    "add": (lambda x, y: x + y, [(4_000_000,)] * 2),
    "broadcast_row": (lambda x, y: x * y + 1, [(2000, 2000), (2000,)]),
    "broadcast_column": (lambda x, y: (x - y).relu(), [(4096, 1000), (4096, 1)]),
    "broadcast_both": (lambda x, y: x + y, [(2048, 1), (1, 2048)]),
    "broadcast_channels": (lambda x, y, z: F.silu(x * y + z), [(16, 64, 56, 56), (64, 1, 1), (64, 1, 1)]),
    "broadcast_middle": (lambda x, y: x + y, [(64, 500, 96), (64, 1, 96)]),
    "transpose": (lambda x: x.t().contiguous(), [(2000, 2000)]),
    "transposed_add": (lambda x, y: x + y.t(), [(2048, 2048)] * 2),
    "transposed_heads": (lambda x: (x.transpose(1, 2) * 2).contiguous(), [(8, 512, 16, 64)]),
    "transposed_batch": (lambda x, y: x + y.mT, [(32, 300, 400), (32, 400, 300)]),
    "sum_rows": (lambda x: x.sum(1), [(4096, 1000)]),
    "sum_long_rows": (lambda x: x.sum(1), [(100, 50_000)]),
    "sum_short_rows": (lambda x: x.sum(1), [(65_536, 64)]),
    "sum_columns": (lambda x: x.sum(0), [(2048, 2048)]),
    "sum_few_columns": (lambda x: x.sum(0), [(16_384, 256)]),
    "sum_middle": (lambda x: x.mean(1), [(64, 256, 256)]),
    "sum_all": (lambda x: x.sum(), [(2048, 2048)]),
    "sum_of_products": (lambda x, y: (x * y).sum(-1), [(2048, 2048)] * 2),
    "sum_odd_columns": (lambda x: x.sum(0), [(3001, 1234)]),
    "sum_channels": (lambda x: x.mean((0, 2, 3)), [(32, 48, 56, 56)]),
    "sum_transposed": (lambda x, y: (x * y.t()).sum(1), [(2000, 2000)] * 2),
    "max_all": (lambda x: x.max(), [(5_000_000,)]),
    "max_rows": (lambda x: x.amax(1), [(2048, 2048)]),
    "max_columns": (lambda x: x.amax(0), [(2048, 2048)]),
    "variance": (lambda x: x.var(1), [(2048, 2048)]),
    "softmax": (lambda x: x.softmax(1), [(4096, 1000)]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, w.shape, w, b), [(4096, 1024), (1024,), (1024,)]),
}
# name: the two operations, and the shapes of the first one's inputs
TEMPLATES: dict[str, tuple[Callable[..., Any], Callable[..., Any], list[tuple[int, ...]]]] = {
    "layer_norm_sigmoid": (CASES["layer_norm"][0], torch.sigmoid, CASES["layer_norm"][1]),
    "linear_gelu": (lambda *each: F.linear(*each), F.gelu, [(4096, 256), (1024, 256), (1024,)]),
}


def measure(function: Callable[..., Any], inputs: list[torch.Tensor]) -> tuple[torch.Tensor, int]:
    """The result, checked against eager PyTorch, and its cycles."""
    torch.compiler.reset()
    with mtiac.Device() as device, mtiac.pytorch.profile() as profile:
        for each in inputs:
            device.place(each, "sram")
        result = torch.compile(function, backend="mtiac", options={"strict": True})(*inputs)
    expected = function(*[each.double() for each in inputs])
    tolerance = (1e-5 if result.dtype == torch.float32 else 1e-3) * max(float(expected.abs().max()), 100)
    torch.testing.assert_close(result.double(), expected, atol=tolerance, rtol=0)
    return result, profile.cycles


def share_of_roofline(name: str) -> tuple[int, float]:
    function, shapes = CASES[name]
    inputs = [torch.randn(shape) for shape in shapes]
    # A graph's own results lie in DRAM, where writing part of a line fetches the rest. A template writes its own.
    into = [] if name == "layer_norm" else [torch.empty_like(function(*inputs))]
    written = (lambda *each: each[-1].copy_(function(*each[:-1]))) if into else function
    result, cycles = measure(written, inputs + into)
    return cycles, sum(each.nbytes for each in (*inputs, result)) / default_machine().sram.bytes_per_cycle / cycles


def fused_and_apart(name: str) -> tuple[int, int]:
    first, second, shapes = TEMPLATES[name]
    inputs = [torch.randn(shape, dtype=torch.float16 if "linear" in name else torch.float32) for shape in shapes]
    between, cycles = measure(first, inputs)
    return measure(lambda *each: second(first(*each)), inputs)[1], cycles + measure(second, [between])[1]


def main(names: list[str]) -> None:
    torch.manual_seed(0)
    kernels, templates = [], []
    for name in names or [*CASES, *TEMPLATES]:
        if name in CASES:
            cycles, share = share_of_roofline(name)
            shapes = ", ".join(" x ".join(map(str, shape)) for shape in CASES[name][1])
            kernels.append((f"`{name}`", shapes, cycles, f"{share:.1%}"))
        else:
            fused, apart = fused_and_apart(name)
            templates.append((f"`{name}`", fused, apart, apart / fused))
    shares = table(("Case", "Inputs", "Cycles", "Of the roofline"), kernels)
    gains = table(("Template", "Fused cycles", "Apart", "Gain"), templates)
    publish(
        "Inductor's kernels", "python benchmarks/pytorch/kernels.py", METHOD, shares, CAUSES, gains, whole=not names
    )


if __name__ == "__main__":
    main(sys.argv[1:])
