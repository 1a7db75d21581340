"""Meta's measurements of MTIA-2i, beside ours: python benchmarks/silicon/mtia_2i.py"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import layer
import numpy as np

from mtiac import ops
from mtiac.ops.gemm_plan import Plan
from mtiac.runtime.settings import Settings
from mtiac.target.machine import default_machine

sys.path.insert(0, str(Path(__file__).parents[1]))
from measurements import publish, table

Row = tuple[str, str, str]
MACHINE, SIDE, LAYERS, CONTEXT = default_machine(), 2048, 32, 4096
ECC = 0.85  # of DRAM's rate is left, at the least

METHOD = f"""
    Meta's are from "Meta's Second Generation AI Chip" (ISCA 2025), with their sections, and all include ECC. Ours are
    timing-only launches of [the library](ops.md), in FP16 and from SRAM unless said. To do without broadcast, the same
    plan has each PE load for itself. The library needs no prefetch, since its loads run ahead. Llama's figures are
    {LAYERS} times one layer under `torch.compile` on a cold device, **without the embedding and the output layer**, at
    its whole context of {CONTEXT:,} tokens; [Whole models](#whole-models) has a full decode step.
"""


def product(m: int, k: int, n: int, **keywords: Any) -> int:
    with ops.reports() as reports:
        ops.matmul(np.zeros((m, k), "f2"), np.zeros((n, k), "f2").T, **keywords)
    return reports[0].cycles


def square() -> Iterator[Row]:
    fp16, peak = product(SIDE, SIDE, SIDE), MACHINE.dpe.fp16_macs_per_cycle * MACHINE.chip.pes
    yield "A product of 2048 cubed (3.3)", "Over 92% of peak", f"{SIDE**3 / peak / fp16:.0%}"
    x, weights, scales = np.ones((SIDE, SIDE), "f2"), np.zeros((SIDE, SIDE), "i1"), np.ones(SIDE, "f4")
    with ops.reports() as reports:
        values, scale = ops.quantize_rows(x)
        ops.matmul(values, weights.T, row_scale=scale, column_scale=scales, out=np.empty_like(x))
    quantising, int8 = (each.cycles for each in reports)
    ours = f"{fp16 / (quantising + int8):.2f} times; {fp16 / int8:.2f} without the launch that quantises"
    yield "The same in dynamic INT8, against FP16 (4.4)", "About 1.6 times", ours


def from_dram() -> Iterator[Row]:
    for long, shape in {"K": (512, 26592, 2048), "N": (512, 2048, 26592)}.items():
        best, least = product(*shape, dram=["b"]), 26592 * 2048 * 2 / MACHINE.dram.bytes_per_cycle
        yield f"512 x 26592 x 2048 from DRAM, if {long} is long (4.2)", "Over 95% of its rate", f"{least / best:.0%}"
        with mock.patch.object(Plan, "direction", return_value=None):  # the planner remembers its plan
            plain, waiting = (product(*shape, dram=["b"], prefetch=False, cb_multiplier=slots) for slots in (0, 1))
        ours = f"{1 - best / plain:.0%}; {1 - best / waiting:.0%} against a kernel whose loads cannot run ahead either"
        yield "Its latency saved by broadcast and prefetch", "45%", ours
    Settings(timing_only=True, machine_keys={"dram.bytes_per_cycle": MACHINE.dram.bytes_per_cycle * ECC}).activate()
    slower = product(*shape, dram=["b"])
    Settings(timing_only=True).activate()
    ours = f"Not modelled. With {1 - ECC:.0%} off DRAM's rate, that product loses {1 - best / slower:.0%}"
    yield "ECC's cost in throughput (5.1)", "10% to 15%", ours


def llama() -> Iterator[Row]:
    for step, tokens, metas in ("prefill", CONTEXT, "Under 600 ms; length not known"), ("each token", 1, "Over 60 ms"):
        cycles = LAYERS * layer.timer(layer.LLAMA_2_7B, tokens, CONTEXT)()
        yield f"Llama 2 7B, {step} (3.6)", metas, f"{cycles / MACHINE.chip.clock_ghz / 1e6:.0f} ms"


if __name__ == "__main__":
    Settings(timing_only=True).activate()
    figures = table(("", "Meta, on silicon", "Ours, on the model"), [*square(), *from_dram(), *llama()])
    publish("Beside MTIA-2i's measurements", "python benchmarks/silicon/mtia_2i.py", METHOD, figures)
