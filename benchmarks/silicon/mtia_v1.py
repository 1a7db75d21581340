"""Meta's matrix products on MTIA v1, beside ours: python benchmarks/silicon/mtia_v1.py [CSV]

v1-products.csv holds 36 bars of Figures 10 and 11 of Firoozshahian et al., "MTIA: First Generation Silicon Targeting
Meta's Recommendation Systems", ISCA 2023 (DOI 10.1145/3579371.3589348). The measurements are its authors'. Another CSV
with its columns is only printed. Exits 1 if a product from SRAM is over 10% slower than on silicon.
"""

import csv
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np

from mtiac import ops
from mtiac.runtime.settings import Settings

sys.path.insert(0, str(Path(__file__).parents[1]))
from measurements import PAGE, publish, table

OWN, PLOT = Path(__file__).with_name("v1-products.csv"), PAGE.with_name("silicon.svg")
SETTINGS = Settings(machine_file="mtia-v1", timing_only=True)
MACHINE = SETTINGS.machine()
CYCLES_PER_US = MACHINE.chip.clock_ghz * 1e3
WATTS = 65  # of a card: 780 over 12, by the paper's section 6
SLOWEST = 1.1

METHOD = f"""
    Meta's times are from 36 bars of Figures 10 and 11 of "MTIA: First Generation Silicon Targeting Meta's
    Recommendation Systems" (Firoozshahian et al., ISCA 2023), at {WATTS} W a card. The paper prints no values, so a
    program read them off the images: a pixel is under 2% of an SRAM bar, and up to 7% of a DRAM bar. Each is a layer
    in a chain of fully connected layers. Ours is one timing-only launch of `ops.matmul` on `mtia-v1`, with K innermost
    in both factors. Meta's INT8 chain also quantises and dequantises. Ours scales its sums by column into FP16, and
    **leaves the quantising out**; the last column has the bare product into INT32.
"""


@dataclass
class Product:
    m: int
    k: int
    n: int
    type: str
    memory: str
    tera_ops_per_watt: float

    @property
    def shape(self) -> str:
        return f"{self.m} x {self.k} x {self.n}"

    @property
    def weight_bytes(self) -> int:
        return self.k * self.n * (1 if self.type == "int8" else 2)

    @property
    def ideal(self) -> float:
        """The DPEs' time. All times are in microseconds."""
        rate = MACHINE.dpe.int8_macs_per_cycle if self.type == "int8" else MACHINE.dpe.fp16_macs_per_cycle
        return self.m * self.k * self.n / (rate * MACHINE.chip.pes) / CYCLES_PER_US

    @property
    def metas(self) -> float:
        return self.tera_ops(1) / (self.tera_ops_per_watt * WATTS)

    @cached_property
    def ours(self) -> float:
        return self._time(scaled=self.type == "int8", dram=["b"] * (self.memory == "dram"))

    @cached_property
    def variant(self) -> float:
        """From SRAM, with no scaling; from DRAM, with every tensor there."""
        if self.memory == "dram":
            return self._time(scaled=self.type == "int8", dram=["a", "b", "out"])
        return self._time(scaled=False, dram=[]) if self.type == "int8" else self.ours

    def tera_ops(self, microseconds: float) -> float:
        return 2 * self.m * self.k * self.n / microseconds / 1e6

    def _time(self, scaled: bool, dram: list[str]) -> float:
        dtype = np.int8 if self.type == "int8" else np.float16
        scaling = {"column_scale": np.ones(self.n, "f4"), "out": np.empty((self.m, self.n), "f2")} if scaled else {}
        with ops.reports() as reports:
            ops.matmul(np.zeros((self.m, self.k), dtype), np.zeros((self.n, self.k), dtype).T, **scaling, dram=dram)
        print(f"{self.shape} {self.type} {dram or ''}: {reports[0].cycles:,} cycles", file=sys.stderr)
        return reports[0].cycles / CYCLES_PER_US


def read(path: Path) -> list[Product]:
    with path.open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    return [
        Product(*(int(x[size]) for size in "mkn"), x["type"], x["memory"], float(x["tera_ops_per_watt"])) for x in rows
    ]


def overheads(products: Sequence[Product], whose: str) -> str:
    """The line through the times beyond the DPEs', each weighted so that it counts as a share of its whole time."""
    times = np.array([getattr(each, whose) for each in products])
    megabytes, extra = [each.weight_bytes / 1e6 for each in products], times - [each.ideal for each in products]
    slope, fixed = np.polyfit(megabytes, extra, 1, w=1 / times)
    return f"{fixed:.1f} µs, plus {slope:.2f} for each MB of weights"


def from_sram(products: Sequence[Product]) -> list[str]:
    ratios = [each.ours / each.metas for each in products]
    rows = [
        (
            x.shape,
            x.type.upper(),
            x.ideal,
            x.metas,
            x.ours,
            x.ours / x.metas,
            x.variant / x.metas if x.type == "int8" else "",
        )
        for x in products
    ]
    weights_time = 1e6 / MACHINE.sram.bytes_per_cycle / CYCLES_PER_US
    finding = f"""
        Over {len(products)} products from SRAM, our times differ from Meta's by
        **{fmean(abs(each - 1) for each in ratios):.0%} on average**, and are {min(ratios):.2f} to {max(ratios):.2f}
        of them. Beyond the DPEs' time, Meta's take about {overheads(products, "metas")}. Ours take about
        {overheads(products, "ours")}. The SRAM needs {weights_time:.2f} µs for an MB.
    """
    heads = ("M x K x N", "Type", "The DPEs' µs", "Meta's µs", "Our µs", "Ours over Meta's", "Into INT32")
    return ["### From SRAM", finding, table(heads, rows)]


def from_dram(products: Sequence[Product]) -> list[str]:
    gains, all_there = ([each.metas / getattr(each, way) for each in products] for way in ("ours", "variant"))
    rates = [each.weight_bytes / each.metas / 1e3 for each in products if each.m == min(x.m for x in products)]
    rows = [(x.shape, x.type.upper(), x.metas, x.ours, x.metas / x.ours, x.metas / x.variant) for x in products]
    finding = f"""
        With the weights in DRAM and the cache cold, we are **{min(gains):.1f} to {max(gains):.1f} times as fast** as
        Meta. The paper does not say which tensors are in DRAM; with all three there, we are {min(all_there):.1f} to
        {max(all_there):.1f} times as fast. With the fewest rows, where DRAM is the limit, Meta's weights arrive at
        {min(rates):.0f} to {max(rates):.0f} GB/s, of the card's 150.
    """
    heads = ("M x K x N", "Type", "Meta's µs", "Our µs", "Times as fast", "With all in DRAM")
    return ["### From DRAM", finding, table(heads, rows)]


def plot(products: Sequence[Product]) -> None:
    import matplotlib

    matplotlib.use("svg")
    import matplotlib.pyplot as plt

    matplotlib.rcParams.update({"svg.hashsalt": "mtiac", "svg.fonttype": "none", "font.size": 8})
    figure, panels = plt.subplots(2, 2, figsize=(10, 5.4), sharex=True, sharey="col", layout="constrained")
    kinds = [(memory, type_) for memory in ("sram", "dram") for type_ in ("int8", "fp16")]
    for panel, (memory, type_) in zip(panels.flat, kinds, strict=True):
        shown = [each for each in products if (each.memory, each.type) == (memory, type_)]
        at = np.arange(len(shown))
        panel.bar(at - 0.2, [x.tera_ops(x.metas) for x in shown], 0.4, color="0.55", label="Meta, on silicon")
        panel.bar(at + 0.2, [x.tera_ops(x.ours) for x in shown], 0.4, color="C0", label="ours, on the model")
        panel.axhline(shown[0].tera_ops(shown[0].ideal), color="0.2", linewidth=0.8, linestyle=":", label="peak")
        panel.set_xticks(at, [f"{each.m}\n{each.k}²" for each in shown])
        panel.set(title=f"{type_.upper()} from {memory.upper()}", ylabel="tera-operations a second")
    figure.supxlabel("M, above K x N", fontsize=8)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(PLOT, metadata={"Date": None})


def main(arguments: list[str]) -> int:
    SETTINGS.activate()
    products = read(Path(arguments[0]) if arguments else OWN)
    sram, dram = ([each for each in products if each.memory == memory] for memory in ("sram", "dram"))
    parts = [*(from_sram(sram) if sram else ()), *(from_dram(dram) if dram else ())]
    publish("Products on MTIA v1", "python benchmarks/silicon/mtia_v1.py", METHOD, *parts, whole=not arguments)
    if not arguments:
        plot(products)
    slow = [f"{each.shape} {each.type}" for each in sram if max(each.ours, each.variant) > SLOWEST * each.metas]
    print("too slow: " + ", ".join(slow) if slow else "none from SRAM is over 10% slower than on silicon")
    return 1 if slow else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
