"""Compare compiled Triton with C on the workloads: mtiac run benchmarks/explicit/compare.py [--emitted] [NAME...]

The C is the explicitly scheduled file of the workload's name, or with --emitted what `--emit c` writes for its kernel.
Exits 1 if an answer is wrong or a target is missed.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import mtiac
import mtiac.language as tl

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "workloads"))

import kernels  # noqa: E402
import problems  # noqa: E402

EXPLICIT = sorted(path.stem for path in HERE.glob("*.c"))
EXPLICIT_TARGET, EMITTED_TARGET = 0.10, 0.05


def build(source: Path, folder: Path):
    elf = folder / f"{source.stem}.elf"
    subprocess.run([sys.executable, "-m", "mtiac", "compile", source, "-o", elf], check=True)
    return mtiac.load(elf)


def compare(name: str, emitted: bool, folder: Path) -> bool:
    """Print the workload's row, and say whether it meets its target."""
    problems.rng = np.random.default_rng(7)  # the inputs that it has when run alone
    problem = problems.WORKLOADS[name][0]()
    arguments, answer, dram = dict(problem.args), problem.answer(), list(problem.dram)
    if "ACC" in arguments:
        arguments["ACC"] = getattr(tl, arguments["ACC"])
    direct = getattr(kernels, problem.kernel)[problem.grid](**arguments, dram=dram)
    direct_result = arguments["out"]

    source = folder / f"{name}.c" if emitted else HERE / f"{name}.c"
    if emitted:
        source.write_text(direct.asm["c"], encoding="utf-8")
    kernel = build(source, folder)
    # The explicit kernels take as a parameter what Triton's take from the grid.
    arguments = {"rows": problem.grid[0], "bags": problem.grid[0], **arguments, "out": np.full_like(direct_result, 77)}
    taken = {each.name: arguments[each.name] for each in kernel.metadata.parameters}
    cycles = kernel[problem.grid if emitted else (1,)](**taken, dram=dram).cycles

    for result in (direct_result, arguments["out"]):
        np.testing.assert_allclose(result, answer, rtol=problem.tolerance, atol=problem.tolerance, err_msg=name)
    if emitted:
        np.testing.assert_array_equal(arguments["out"], direct_result, err_msg=name)
    excess = cycles / direct.report.cycles - 1 if emitted else direct.report.cycles / cycles - 1
    print(
        f"{name:20} {problem.roofline():>10,.0f} {cycles:>10,} {direct.report.cycles:>10,} {excess:>+14.2%}", flush=True
    )
    return abs(excess) <= EMITTED_TARGET if emitted else excess <= EXPLICIT_TARGET


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--emitted", action="store_true")
    options = parser.parse_args()
    known = list(problems.WORKLOADS) if options.emitted else EXPLICIT
    if unknown := set(options.names) - set(known):
        parser.error(f"cannot compare {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    excess = "C over Triton" if options.emitted else "Triton over C"
    print(f"{'cycles of the model':20} {'roofline':>10} {'C':>10} {'Triton':>10} {excess:>14}")
    with tempfile.TemporaryDirectory() as folder:
        missed = [name for name in options.names or known if not compare(name, options.emitted, Path(folder))]
    print(f"off target: {', '.join(missed)}" if missed else "all on target")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
