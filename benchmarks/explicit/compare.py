"""Compare compiled Triton with C on the workloads: mtiac run benchmarks/explicit/compare.py [NAME...]

The C is what `--emit c` writes for the kernel, and the explicitly scheduled file of the workload's name, if any.
Exits 1 if an answer is wrong or a target is missed.
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import mtiac
import mtiac.language as tl

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE.parent), str(HERE.parent / "workloads")]

import kernels  # noqa: E402
import problems  # noqa: E402
from measurements import publish, table  # noqa: E402

EXPLICIT = sorted(path.stem for path in HERE.glob("*.c"))
EXPLICIT_TARGET, EMITTED_TARGET = 0.10, 0.05
METHOD = """
    **Explicitly scheduled C** is the compiler's baseline. The files in `benchmarks/explicit` use both cores and take
    any shape, but are tuned for [the workloads](#the-workloads). Each begins with its schedule.
"""


@dataclass(frozen=True)
class Cycles:
    roofline: int
    triton: int
    emitted: int
    explicit: int | None


def build(source: Path, folder: Path):
    elf = folder / f"{source.stem}.elf"
    subprocess.run([sys.executable, "-m", "mtiac", "compile", source, "-o", elf], check=True)
    return mtiac.load(elf)


def compare(name: str, folder: Path) -> Cycles:
    problems.rng = np.random.default_rng(7)  # the inputs that it has when run alone
    problem = problems.WORKLOADS[name][0]()
    arguments, answer, dram = dict(problem.args), problem.answer(), list(problem.dram)
    if "ACC" in arguments:
        arguments["ACC"] = getattr(tl, arguments["ACC"])
    direct = getattr(kernels, problem.kernel)[problem.grid](**arguments, dram=dram)

    def run(source: Path, grid: tuple[int, ...]) -> tuple[int, np.ndarray]:
        kernel, out = build(source, folder), np.full_like(arguments["out"], 77)
        # The explicit kernels take as a parameter what Triton's take from the grid.
        known = {"rows": problem.grid[0], "bags": problem.grid[0], **arguments, "out": out}
        cycles = kernel[grid](**{each.name: known[each.name] for each in kernel.metadata.parameters}, dram=dram).cycles
        np.testing.assert_allclose(out, answer, rtol=problem.tolerance, atol=problem.tolerance, err_msg=name)
        return cycles, out

    (folder / f"{name}.c").write_text(direct.asm["c"], encoding="utf-8")
    emitted, result = run(folder / f"{name}.c", problem.grid)
    np.testing.assert_array_equal(result, arguments["out"], err_msg=name)
    explicit = run(HERE / f"{name}.c", (1,))[0] if name in EXPLICIT else None
    return Cycles(round(problem.roofline()), direct.report.cycles, emitted, explicit)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    names = parser.parse_args().names
    if unknown := set(names) - set(problems.WORKLOADS):
        parser.error(f"cannot compare {', '.join(sorted(unknown))}; choose from {', '.join(problems.WORKLOADS)}")
    with tempfile.TemporaryDirectory() as folder:
        found = {name: compare(name, Path(folder)) for name in names or problems.WORKLOADS}
    drifts = {name: abs(got.emitted / got.triton - 1) for name, got in found.items()}
    excesses = {name: got.triton / got.explicit - 1 for name, got in found.items() if got.explicit}

    emitted = f"""
        **Unedited C**, as `--emit c` writes it for each of {len(found)} workloads, gives the same results as the direct
        path, with cycles within {max(drifts.values()):.1%} of it.
    """
    rows = [
        (name, found[name].roofline, found[name].explicit, found[name].triton, f"{x:.1%}")
        for name, x in excesses.items()
    ]
    figures = table(("Workload", "Roofline", "C", "Compiled Triton", "Triton over C"), rows)
    publish("Against C", "mtiac run benchmarks/explicit/compare.py", emitted, METHOD, figures, whole=not names)

    missed = [name for name in found if drifts[name] > EMITTED_TARGET or excesses.get(name, 0) > EXPLICIT_TARGET]
    print(f"off target: {', '.join(missed)}" if missed else "all on target")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
