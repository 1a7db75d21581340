"""Measure the workloads, their variants and the optimisations: mtiac run benchmarks/performance.py [SECTION...]

Exits 1 if a target is missed; a wrong answer stops it. Cycles are the model's, not silicon's.
"""

import sys
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from measurements import PAGE, publish, table

import mtiac.language as tl
from mtiac.target.machine import default_machine

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE / "workloads"), str(HERE / "variants")]

import kernels  # noqa: E402
import problems  # noqa: E402
import variant_kernels  # noqa: E402
import variant_problems  # noqa: E402

COMMAND, PLOT = "mtiac run benchmarks/performance.py", PAGE.with_name("roofline.svg")
PES = default_machine().chip.pes
CASES = problems.WORKLOADS | variant_problems.VARIANTS | {"dropout": (variant_problems.dropout, None)}

# The option to change, the kernels that show it, and options that both runs share.
ABLATIONS: list[tuple[str, list[str], dict[str, Any]]] = [
    ("pipeline=0", ["add", "softmax", "matmul", "causal_attention", "embedding_bag"], {}),
    ("cb_multiplier=1", ["matmul", "causal_attention"], {}),
    ("use_dual_core=0", ["causal_attention", "softmax, persistent, 1000 wide"], {}),
    ("pid_mapping=linear", ["causal_attention"], {}),
    ("pid_mapping=round_robin", ["causal_attention"], {}),
    ("effective_shapes=0", ["softmax, 16 rows of 200", "log-softmax, 5000 wide"], {}),
    ("hoist_loads=0", ["layernorm_sigmoid"], {"cache_loads": 0}),
    ("cache_loads=0", ["bias_gelu_residual", "layer norm, three passes"], {}),
    ("batch_loads=0", ["embedding bag, row by row"], {}),
    ("fuse_arithmetic=0", ["matmul", "attention, not causal"], {}),
    ("fuse_loops=0", ["dropout"], {}),
    ("reuse_buffers=0", ["matmul", "causal_attention"], {}),
    ("strip_chains=0", ["matmul, bias and leaky ReLU", "attention, not causal"], {}),
    ("accumulate_in_re=0", ["matmul, K of 256", "matmul, one small tile"], {}),
    ("resident_scalars=0", ["layernorm_sigmoid"], {}),
    ("prefetch=0", ["matmul, one small tile from DRAM"], {"cb_multiplier": 1}),
    ("indexed_dma=0", ["embedding bag, weighted"], {}),
    ("step_registers=0", ["embedding"], {}),
    ("hoist_registers=0", ["embedding bag, weighted"], {}),
]
CASES |= {
    "matmul, K of 256": (lambda: problems.matmul(2048, 2048, 256), None),
    "matmul, one small tile": (variant_problems.small_tile, None),
    "matmul, one small tile from DRAM": (lambda: replace(variant_problems.small_tile(), dram={"b": 2**20}), None),
}

TOKENS, SEQUENCES = 8192, (256, 512, 1024, 2048, 4096)  # of attention

missed: list[str] = []


@dataclass(frozen=True)
class Outcome:
    cycles: int
    instructions: int
    share: float
    se_busy: float
    roofline_bytes: float  # the compulsory traffic, as the SRAM bytes that would take as long
    macs: float


def launch(problem: problems.Problem, **options: Any) -> Any:
    kernel = getattr(kernels, problem.kernel, None) or getattr(variant_kernels, problem.kernel)
    args = {name: getattr(tl, value) if name == "ACC" else value for name, value in problem.args.items()}
    report = kernel[problem.grid](**args, dram=list(problem.dram), **options).report
    np.testing.assert_allclose(args["out"], problem.answer(), rtol=problem.tolerance, atol=problem.tolerance)
    return report


@cache
def measure(name: str, *options: tuple[str, Any]) -> Outcome:
    problems.rng.bit_generator.state = np.random.default_rng(7).bit_generator.state  # as in a process of its own
    problem = CASES[name][0]()
    report = launch(problem, **dict(options))
    print(f"{name} {dict(options) or ''}: {report.cycles:,} cycles", file=sys.stderr)
    share, macs, problem.fp16_macs = problem.roofline() / report.cycles, problem.fp16_macs, 0
    se_busy = report.busy["se"] / PES / report.cycles
    return Outcome(report.cycles, report.instructions, share, se_busy, problem.roofline() * problems.SRAM_BYTES, macs)


def scores(cases: dict[str, Any]) -> str:
    rows = []
    for name, (_, target) in cases.items():
        got = measure(name)
        if got.se_busy < variant_problems.SE_BUSY_TARGET if target is None else not target <= got.share <= 1:
            missed.append(name)
        rows.append((name, got.cycles, f"{got.share:.1%}", f"{got.se_busy:.0%}"))
    return table(("Kernel", "Cycles", "Of the roofline", "SE busy"), rows)


def workloads() -> None:
    shares = [measure(name).share for name in problems.WORKLOADS]
    method = f"""
        The {len(shares)} textbook kernels of `benchmarks/workloads`, written for a GPU, reach
        **{min(shares):.0%} to {max(shares):.0%} of the roofline**.
    """
    causes = """
        `matmul_ragged` is bound by SRAM bandwidth: its 128 x 128 tiles read each operand many times, in rows that do
        not start on a beat. `matmul_int8` ends with 8 MB of results, whose store nothing can overlap.
        `causal_attention` is bound by the SE, and computes whole blocks on the diagonal.
    """
    publish("The workloads", f"{COMMAND} workloads", method, scores(problems.WORKLOADS), plot(), causes)


def variants() -> None:
    method = "The workloads' kinds, spelled differently, in `benchmarks/variants`. For some, the SE is the real limit."
    publish("Other spellings", f"{COMMAND} variants", method, scores(variant_problems.VARIANTS))


def ablations() -> None:
    rows = []
    for setting, names, shared in ABLATIONS:
        label = f"`{setting}`" + "".join(f" (both with `{key}={value}`)" for key, value in shared.items())
        for name in names:
            base, changed = measure(name, *shared.items()), measure(name, *shared.items(), tuple(setting.split("=")))
            ratios = changed.cycles / base.cycles, changed.instructions / base.instructions
            rows.append((label if name == names[0] else "", name, *ratios))
    method = """
        Each row changes one [option](reference/passes.md#compiler-options), and is relative to the default: above 1,
        the default is better. Optimisations overlap, so the rows do not add up. Some only save instructions, which
        matters when a core's issue rate is the limit.
    """
    figures = table(("Option", "Kernel", "Cycles", "Instructions"), rows)
    publish("What each optimisation contributes", f"{COMMAND} optimisations", method, figures)


def unfused_attention(problem: problems.Problem) -> int:
    """Three launches, with the scores in FP16 between them."""
    q, k, v, scale = (problem.args[name] for name in ("q", "k", "v", "scale"))
    heads, seq, d = q.shape
    scores, out = np.zeros((heads, seq, seq), np.float16), np.zeros_like(q)
    product, width = variant_kernels.batched_matmul, min(seq, 256)
    runs = [
        product[seq // 128, seq // width, heads](q, k, scores, scale, seq, seq, d, 1, d, 128, width, 64),
        variant_kernels.softmax_rows[(heads * seq * seq // 8192,)](scores, scores, heads * seq, seq, 8192 // seq, seq),
        product[seq // 128, 1, heads](scores, v, out, 1.0, seq, d, seq, d, 1, 128, d, 128),
    ]
    np.testing.assert_allclose(out, problem.answer(), rtol=problem.tolerance, atol=problem.tolerance)
    return sum(run.report.cycles for run in runs)


@cache
def fused_and_unfused(seq: int) -> tuple[int, int]:
    problem = variant_problems.attention(causal=False, heads=TOKENS // seq, seq=seq)
    return launch(problem).cycles, unfused_attention(problem)


def attention() -> None:
    pairs = {seq: fused_and_unfused(seq) for seq in SEQUENCES}
    rows = [(seq, TOKENS // seq, fused, unfused, unfused / fused) for seq, (fused, unfused) in pairs.items()]
    method = f"""
        Attention without a mask over {TOKENS:,} tokens, with 128-wide FP16 heads. Unfused, it is a product, a softmax
        and a product, with the scores in FP16 in SRAM between them.
    """
    figures = table(("Sequence", "Heads", "Fused cycles", "Unfused cycles", "Gain"), rows)
    publish("Fused and unfused attention", f"{COMMAND} attention", method, figures)


def beside_meta() -> None:
    gains = [unfused / fused for fused, unfused in map(fused_and_unfused, SEQUENCES)]
    zigzag = measure("causal_attention", ("pid_mapping", "linear")).cycles / measure("causal_attention").cycles
    square = measure("matmul").share
    method = """
        These are **a different measurement**. Meta's are from its own compiler and kernels, known to us through
        second-hand accounts of "Triton for MTIA" (arXiv 2608.00325). Ours rest on [assumed](silicon.md) latencies
        and rules, so a higher one says nothing about the chip.
    """
    rows = [
        ("GEMM in Triton", "Above 80% of the roofline, with MTIA extensions", f"{square:.0%}, with none"),
        ("Fused over unfused attention", "1.2 to about 6 times", f"{min(gains):.1f} to {max(gains):.1f} times"),
        ("Zigzag over linear mapping", "Up to 1.8 times", f"{zigzag:.1f} times, on `causal_attention`"),
    ]
    figures = table(("", "Meta, on silicon", "Ours, on the model"), rows)
    publish("Beside Meta's compiler", f"{COMMAND} meta", method, figures)


def plot() -> str:
    """Kernels without matrix products have no place on a plot of multiply-accumulates, so they get bars."""
    import matplotlib

    matplotlib.use("svg")
    import matplotlib.pyplot as plt

    matplotlib.rcParams.update({"svg.hashsalt": "mtiac", "svg.fonttype": "none", "font.size": 9})
    outcomes = {name: measure(name) for name in problems.WORKLOADS}
    figure, (roof, bars) = plt.subplots(1, 2, figsize=(10, 3.6), width_ratios=(3, 2), layout="constrained")
    intensity = np.geomspace(8, 1024, 200)
    roof.loglog(
        intensity, np.minimum(intensity * problems.SRAM_BYTES, problems.FP16_MACS), color="0.3", label="roofline"
    )
    for name, got in outcomes.items():
        if got.macs:
            roof.plot(got.macs / got.roofline_bytes, got.macs / got.cycles, "o", label=name)
    dram_cost = problems.SRAM_BYTES / problems.DRAM_BYTES
    roof.set(xlabel=f"FP16 MACs per byte of SRAM (a DRAM byte counts as {dram_cost:.1f})", ylabel="FP16 MACs per cycle")
    roof.legend(loc="lower right")
    streaming = {name: got.share * 100 for name, got in outcomes.items() if not got.macs}
    bars.bar_label(bars.barh(list(streaming), list(streaming.values()), color="0.6"), fmt="%.0f%%", padding=-28)
    bars.set(xlim=(0, 100), xlabel="Share of the memory roofline, %")
    figure.suptitle("The workloads on the simulated chip (the model's cycles, not silicon's)")
    figure.savefig(PLOT, metadata={"Date": None})
    return f"![The workloads against the roofline]({PLOT.name})"


SECTIONS = {
    "workloads": workloads,
    "variants": variants,
    "optimisations": ablations,
    "attention": attention,
    "meta": beside_meta,
}


def main(chosen: list[str]) -> int:
    if not set(chosen) <= SECTIONS.keys():
        sys.exit(f"the sections are {', '.join(SECTIONS)}")
    for name in chosen or SECTIONS:
        SECTIONS[name]()
    print("missed: " + "; ".join(missed) if missed else "every target met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
