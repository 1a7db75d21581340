"""Score the production kernels against their rooflines, in one process. `python install.py` downloads them first.

    mtiac run benchmarks/production/score.py [NAME...] [--second-set | --held-out] [--at-least MEAN] [--save FILE]

With no names it runs the 32 cases, or the set that a flag names, and writes their section of docs/measurements.md.
It exits with 1 if a case fails, beats its roofline or is over 2% slower than in baseline.csv, or if the geometric mean
of the shares is under --at-least.
"""

import argparse
import csv
import io
import sys
import traceback
from collections.abc import Collection, Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import cases
from bounds import BOUNDS
from common import SRAM_BYTES

from mtiac.runtime.launching.history import collected

sys.path.insert(0, str(Path(__file__).parents[1]))
from measurements import publish, table

COMMAND = "mtiac run benchmarks/production/score.py"
FAR = 0.4  # of the roofline; under it, something else must be the limit
METHOD = """
    Each kernel is imported as it was published and launched by its project's own wrapper, where that runs on a CPU,
    with blocks that it offers for an H100. The compiler's options are the default ones, and every result is checked.
    One launch of a case is scored. Its roofline counts each input and output once, and no product that is masked away.
"""
SECOND_METHOD = "The compiler was tuned on these too. They are run and scored as [the 32](#production-kernels) are."
HELD_OUT_METHOD = """
    The compiler was not tuned on these. They were chosen by their kind, and their cases written and checked with the
    baseline's compiler, before this one first ran them. They are scored as [the 32](#production-kernels) are.
    A case that the compiler is then tuned on gives way to a new one of its kind, which may flatter the mean:
    `codebook_dequantise` stands for `nf4_dequantise`, which reaches 0.5% without the option `merge_turns`.
"""


class Suite(NamedTuple):
    title: str
    projects: str
    method: str
    names: Collection[str]


SUITES = {  # by their flags
    "": Suite("Production kernels", "vLLM, flash-linear-attention, Unsloth and Liger", METHOD, cases.CASES),
    "--second-set": Suite(
        "More production kernels",
        "LightLLM, FlagGems, SGLang, SageAttention, bitsandbytes, Conch and accelerated-scan",
        SECOND_METHOD,
        cases.SECOND_SET,
    ),
    "--held-out": Suite("Held-out kernels", "SGLang, Conch, torchao and vLLM", HELD_OUT_METHOD, cases.HELD_OUT),
}


class Score(NamedTuple):
    name: str
    roofline: int
    cycles: int
    busiest: str

    @property
    def share(self) -> float:
        return self.roofline / self.cycles


def measure(name: str) -> Score:
    """Of its launches, the last one of the scored kernel counts."""
    with collected() as reports, redirect_stdout(io.StringIO()):
        work = cases.run(name)
    *_, report = (each for each in reports if each.kernel == work.kernel)
    needed = {unit: cycles / len(report.pe_cycles) for unit, cycles in report.busy.items()}
    needed["sram"] = report.bytes["sram"] / SRAM_BYTES
    unit = max(needed, key=needed.__getitem__)
    return Score(name, round(work.roofline()), report.cycles, f"`{unit}` {needed[unit] / report.cycles:.0%}")


def section(scores: Sequence[Score], baseline: dict[str, int], suite: Suite) -> Iterator[str]:
    mean = geometric_mean(each.share for each in scores)
    before = geometric_mean(each.roofline / baseline.get(each.name, each.cycles) for each in scores)
    yield (
        f"{len(scores)} kernels of {suite.projects} reach **{mean:.0%}** of the roofline by geometric mean. "
        f"With the compiler of commit `4b97661`, the baseline, they reach {before:.0%}."
    )
    yield suite.method
    rows = [
        (f"`{name}`", roofline, cycles, f"{roofline / cycles:.1%}", baseline.get(name, cycles) / cycles, busiest)
        for name, roofline, cycles, busiest in scores
    ]
    yield table(("Case", "Roofline", "Cycles", "Of the roofline", "Times the baseline's speed", "Busiest"), rows)
    far = [(each, BOUNDS[each.name]) for each in scores if each.share < FAR and each.name in BOUNDS]
    if far:
        yield f"The roofline leaves out the SE and the cores. Of the cases under {FAR:.0%}, these have other bounds:"
        limits = [(f"`{x.name}`", y.unit, round(y.cycles), f"{y.cycles / x.cycles:.0%}", y.reason) for x, y in far]
        yield table(("Case", "Limited by", "Bound", "Of the bound", "Since"), limits)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    for flag in filter(None, SUITES):
        parser.add_argument(flag, dest="flag", action="store_const", const=flag, default="")
    parser.add_argument("--at-least", type=float, default=0, metavar="MEAN")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the figures as baseline.csv has them")
    options = parser.parse_args()
    if unknown := set(options.names) - cases.EVERY_CASE.keys():
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    with Path(__file__).with_name("baseline.csv").open() as file:
        baseline = {row["case"]: int(row["cycles"]) for row in csv.DictReader(file)}

    cases.prepare()
    suite, scores, failed, short = SUITES[options.flag], [], [], []
    for name in options.names or suite.names:
        try:
            scores.append(score := measure(name))
        except Exception:
            traceback.print_exc(limit=-3)
            failed.append(f"{name} failed")
            continue
        gain = baseline.get(name, score.cycles) / score.cycles
        print(
            f"{name:24} {score.cycles:>11,} cycles {score.share:7.1%} of roofline {gain:7.2f}x the baseline", flush=True
        )
        if score.share > 1 or gain < 0.98:
            short.append(f"{name} {'impossible' if score.share > 1 else 'slower'}")
    if options.save:
        options.save.write_text("case,roofline,cycles\n" + "".join("{},{},{}\n".format(*each) for each in scores))
    if not options.names and not failed:
        publish(suite.title, f"{COMMAND} {options.flag}".strip(), *section(scores, baseline, suite))
    mean = geometric_mean(each.share for each in scores) if scores else 0
    print(f"geometric mean {mean:.1%} over {len(scores)} cases", *failed, *short, sep="; ")
    return int(bool(failed or short) or mean < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
