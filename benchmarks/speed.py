"""How long mtiac takes on this host: python speed.py [--release MTIAC] [--only PART] [WORKLOAD...]

release     simulating, against the `mtiac` command of an installation of commit 4b97661
production  likewise, for the production kernels
engine      building the simulator's engine, and loading it
launch      a cold compile and a timed simulation, against Triton's interpreter
compile     a whole `mtiac compile` process, against a process in which Triton compiles for CUDA
scale       a launch at ten times the size, against the launch at its own

Every figure comes from a fresh process, and times are CPU seconds. It exits 1 if a target is missed.
It needs real Triton and PyTorch, and no GPU; `production` also needs what `production/install.py` downloads.
"""

import argparse
import compileall
import importlib
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from measurements import publish, table

FOLDER = Path(__file__).with_name("workloads")
sys.path.insert(0, str(FOLDER))

from problems import WORKLOADS, Problem, cdiv  # noqa: E402

MTIAC = shutil.which("mtiac", path=Path(sys.executable).parent) or "mtiac"
TIMES = 10
MEGABYTE, RSS_UNIT = 1e6, 1 if sys.platform == "darwin" else 1024
TYPES = {"float16": "*fp16", "float32": "*fp32", "int8": "*i8", "int32": "*i32"}

TYPICAL = ("add", "softmax", "matmul", "causal_attention", "embedding_bag")
COLD = {"softmax", "matmul", "causal_attention"}
# A case, the command that runs it, and how many times as fast as in the release it must be.
AGAINST_RELEASE = [
    *((each, ("run",), 5) for each in TYPICAL),
    *((each, ("run",), least) for each, least in {"vector": 20, "tiny": 6, "matmul_dram": 5}.items()),
    *(("softmax", command, 3) for command in (("run", "--check"), ("profile",))),
    *((each, ("run", "--timing-only"), 20) for each in ("matmul", "causal_attention")),
]
WITH_RELEASE = {"release", "production"}
LOAD_ENGINE = """
import time, numpy
start = time.process_time()
from mtiac.sim import launch
launch.engine.library()
print(time.process_time() - start)
"""

# All that a process needs to compile one kernel for an H100. It is given the kernel, its signature and its constants.
CUDA_COMPILE = """
import json, sys, triton, kernels
from triton.backends.compiler import GPUTarget
name, signature, constants = json.loads(sys.argv[1])
if "ACC" in constants:
    constants["ACC"] = getattr(triton.language, constants["ACC"])
source = triton.compiler.ASTSource(getattr(kernels, name), signature | dict.fromkeys(constants, "constexpr"), constants)
assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
"""


def enlarged(problem: Problem) -> Problem:
    """The problem ten times over, with its arrays repeated along the dimension that its programs divide."""
    args, grid, axis = dict(problem.args), (problem.grid[0] * TIMES, *problem.grid[1:]), 0
    repeated = {"x", "y", "residual", "a", "q", "k", "v", "indices", "out"}
    for size in args.keys() & {"n", "rows", "M"}:
        args[size] *= TIMES
    match problem.kernel:
        case "add":
            grid = (cdiv(args["n"], args["BLOCK"]),)
        case "matmul":
            grid = (cdiv(args["M"], args["BM"]) * cdiv(args["N"], args["BN"]),)
        case "causal_attention":
            grid = (problem.grid[0], problem.grid[1] * TIMES)
        case "transpose":
            axis = 1
        case "embedding_bag":
            args["offsets"] = np.append(0, np.tile(np.diff(args["offsets"]), TIMES).cumsum()).astype(np.int32)
    for name in args.keys() & repeated:
        args[name] = np.concatenate([args[name]] * TIMES, axis if name == "out" else 0)
    return replace(problem, grid=grid, args=args)


def launch_here(name: str, how: str) -> dict[str, float]:
    """Launches a workload in this process, on whichever `triton` it has, and checks the result."""
    import kernels
    import triton.language as tl

    problem = WORKLOADS[name][0]()
    shape = problem.args["out"].shape
    problem = enlarged(problem) if how == "large" else problem
    args = dict(problem.args)
    arrays = {name: each for name, each in args.items() if isinstance(each, np.ndarray)}
    if "ACC" in args:
        args["ACC"] = getattr(tl, args["ACC"])
    if how == "interpreter":
        import torch

        args |= {name: torch.from_numpy(each) for name, each in arrays.items()}
    else:
        args["dram"] = list(problem.dram)

    start = time.process_time()
    getattr(kernels, problem.kernel)[problem.grid](**args)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT

    answer, out = problem.answer(), arrays["out"]
    for part in np.split(out, out.size // answer.size, axis=0 if out.shape[1:] == shape[1:] else 1):
        np.testing.assert_allclose(part, answer, rtol=problem.tolerance, atol=problem.tolerance)
    return {"seconds": seconds, "peak": peak, "arguments": sum(each.nbytes for each in arrays.values())}


class Process(NamedTuple):
    printed: str
    seconds: float
    peak: int  # bytes


def run(*command: str, **environment: str) -> Process:
    """With both compilers' caches empty, unless the environment says otherwise."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        own = {"TRITON_CACHE_DIR": folder, "MTIAC_CACHE": folder, "OPENBLAS_NUM_THREADS": "1", "MTIAC_JOBS": "1"}
        how = {"env": os.environ | own | environment, "cwd": FOLDER, "stdout": subprocess.PIPE, "stderr": errors}
        with subprocess.Popen(command, text=True, **how) as process:
            printed, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
    return Process(printed, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT)


@cache
def launch(name: str, how: str) -> dict[str, float]:
    script = str(Path(__file__).resolve()), name, "--here", how
    done = run(sys.executable, *script, TRITON_INTERPRET="1") if how == "interpreter" else run(MTIAC, "run", *script)
    figures: dict[str, float] = json.loads(done.printed)
    return figures


@cache
def in_dram(case: str) -> list[str]:
    """Another process makes the problem, since a child's peak memory starts from its parent's."""
    ask = f"from problems import WORKLOADS; print(*WORKLOADS[{case!r}][0]().dram)"
    return run(sys.executable, "-c", ask).printed.split() if case in WORKLOADS else []


@cache
def simulating(mtiac: str, case: str, *command: str) -> Process:
    """Its `seconds` leave out compiling, and all else before the launch."""
    dram = [f"--dram={each}" for each in in_dram(case)]
    done = run(mtiac, *command, *dram, "speed.py", case)
    return done._replace(seconds=float(done.printed.split()[0]))


def report(title: str, part: str, options: argparse.Namespace, *paragraphs: str) -> None:
    command = f"python benchmarks/speed.py --only {part}" + " --release MTIAC" * (part in WITH_RELEASE)
    publish(title, command, *paragraphs, whole=not options.names)


# Each part publishes a section, and yields the targets that it misses.


def compare_releases(options: argparse.Namespace) -> Iterator[str]:
    rows, ratios = [], {}
    for case, command, least in AGAINST_RELEASE:
        if case in (options.names or [case]):
            theirs = simulating(options.release, case, *(each for each in command if each != "--timing-only"))
            ours, label = simulating(MTIAC, case, *command), f"{case}, `{command[-1]}`".removesuffix(", `run`")
            ratios[label] = theirs.seconds / ours.seconds
            rows.append(
                (
                    label,
                    theirs.seconds,
                    f"{ours.seconds:.3f}",
                    f"{ratios[label]:.1f}",
                )
            )
            if ratios[label] < least:
                yield f"{label} is {ratios[label]:.1f} times as fast as in the release, not {least}"
            if ours.peak > theirs.peak:
                yield f"{label} takes more memory than in the release"
    mean = geometric_mean([ratios[each] for each in TYPICAL if each in ratios] or [1])
    if mean < 10 and not options.names:
        yield f"the typical workloads are {mean:.1f} times as fast as in the release, not 10"
    report(
        "The engine against the first simulator",
        "release",
        options,
        f"""
        The first five cases simulate **{mean:.0f} times as fast** by geometric mean as at commit `4b97661`, whose
        simulator was plain Python with NumPy. Each side runs what its own compiler makes; compiling is left out, and so
        is loading the engine, which `warmup` does. `vector` hashes integers on the vector core, and `tiny` is 100
        launches of one program. `--timing-only` is set against a full run of the release. Times are taken [as
        below](#simulating-a-launch).
        """,
        table(("Case", "Then, s", "Now, s", "Times as fast"), rows),
    )


def compare_production(options: argparse.Namespace) -> Iterator[str]:
    script = str(Path(__file__).resolve().with_name("production") / "timed.py")
    theirs, ours = (float(run(each, "run", script).printed.split()[-1]) for each in (options.release, MTIAC))
    if theirs < 5 * ours:
        yield f"the production cases are {theirs / ours:.1f} times as fast as in the release, not 5"
    report(
        "Simulating the production kernels",
        "production",
        options,
        f"[The production cases](#production-kernels) together take **{ours:.1f} s** of CPU to simulate, and took "
        f"{theirs:.0f} s at commit `4b97661`. Each side runs what its own compiler makes.",
    )


def time_engine(options: argparse.Namespace) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        built, loaded = (run(sys.executable, "-c", LOAD_ENGINE, XDG_CACHE_HOME=folder) for _ in range(2))
    report(
        "Building the engine",
        "engine",
        options,
        f"[The engine](engine.md#the-build) takes **{float(built.printed):.0f} s** of CPU to build, once. "
        f"After that a process imports and loads it in {float(loaded.printed):.2f} s.",
    )
    yield from ()


def compare_launches(options: argparse.Namespace) -> Iterator[str]:
    rows = {}
    for name in workloads(options):
        theirs, ours = (launch(name, how)["seconds"] for how in ("interpreter", "simulator"))
        rows[name] = name, theirs, ours, theirs / ours
        if ours > theirs:
            yield f"{name} is slower than the interpreter"
    if rows.keys() >= COLD and (mean := geometric_mean(rows[each][-1] for each in COLD)) < 8:
        yield f"{', '.join(sorted(COLD))} are {mean:.1f} times as fast as the interpreter, not 8"
    mean = geometric_mean([each[-1] for each in rows.values()] or [1])
    report(
        "Simulating a launch",
        "launch",
        options,
        f"""
        A cold compile and a timed simulation is **{mean:.0f} times as fast** by geometric mean as Triton's interpreter,
        which times nothing. The engine is built; importing it and the compiler counts. Each figure is the CPU time of
        one fresh process, with one BLAS thread, and the two in a row are taken one right after the other. On a host
        that other jobs share, a time can differ by more than half from run to run, and a ratio by a quarter.
        """,
        table(("Workload", "Interpreter, s", "mtiac, s", "Times as fast"), rows.values()),
        "A kernel with larger blocks simulates faster, since each command has a cost of its own.",
    )


def compare_compiles(options: argparse.Namespace) -> Iterator[str]:
    rows = []
    for name in workloads(options):
        problem = WORKLOADS[name][0]()
        constants = {key: value for key, value in problem.args.items() if key.isupper() and key not in "MNK"}
        signature = {key: type_of(value) for key, value in problem.args.items() if key not in constants}
        for_cuda = sys.executable, "-c", CUDA_COMPILE, json.dumps([problem.kernel, signature, constants])
        flags = [f"-D{key}={'tl.' * (key == 'ACC')}{value}" for key, value in constants.items()]
        flags += ["-k", problem.kernel, "--signature", ",".join(signature.values())]
        with tempfile.TemporaryDirectory() as folder:
            command = MTIAC, "compile", "kernels.py", *flags, "-o", str(Path(folder, "kernel.elf"))
            run(*command, MTIAC_CACHE=folder)
            rounds = [(run(*for_cuda), run(*command), run(*command, MTIAC_CACHE=folder)) for _ in range(3)]
        theirs, ours, cached = (min(each.seconds for each in runs) for runs in zip(*rounds, strict=True))
        rows.append((name, theirs, ours, theirs / ours, cached))
        if ours > theirs:
            yield f"{name} compiles more slowly than in Triton"
    report(
        "Compiling",
        "compile",
        options,
        """
        A whole `mtiac compile` process, against one in which Triton compiles the same kernel and signature for an H100,
        each the least of three runs timed [as above](#simulating-a-launch). Both have Python's bytecode. Only the last
        column finds the kernel in [a cache](api.md#the-compile-cache), and most of its time goes on importing.
        """,
        table(("Workload", "Triton for CUDA, s", "mtiac, s", "Times as fast", "Cached, s"), rows),
    )


def compare_sizes(options: argparse.Namespace) -> Iterator[str]:
    rows = []
    for name in workloads(options):
        small, large = launch(name, "simulator"), launch(name, "large")
        growth = large["seconds"] / small["seconds"]
        rows.append((name, small["seconds"], large["seconds"], growth, *megabytes(large["peak"])))
        if growth > 12:
            yield f"{name} takes {growth:.1f} times as long at ten times the size"
        if large["peak"] > 2 * large["arguments"] + 500 * MEGABYTE:
            yield f"{name} takes too much memory at ten times the size"
    report(
        "Ten times the size",
        "scale",
        options,
        """
        The arrays are repeated ten times along the dimension that the programs divide; weights and tables stay as they
        are. Times are taken [as above](#simulating-a-launch), and peak memory is the whole process's.
        """,
        table(("Workload", "Own size, s", "Tenfold, s", "Growth", "Peak memory, MB"), rows),
        """
        The compile is paid once. Besides the arguments, memory holds the tags of the SRAM's cache of DRAM, and a copy
        of each array that the kernel writes, to restore if the launch fails.
        """,
    )


PARTS: dict[str, Callable[[argparse.Namespace], Iterator[str]]] = {
    "release": compare_releases,
    "production": compare_production,
    "engine": time_engine,
    "launch": compare_launches,
    "compile": compare_compiles,
    "scale": compare_sizes,
}


def workloads(options: argparse.Namespace) -> list[str]:
    return [each for each in options.names or WORKLOADS if each in WORKLOADS]


def megabytes(*sizes: float) -> list[int]:
    return [round(each / MEGABYTE) for each in sizes]


def type_of(value: Any) -> str:
    return TYPES[value.dtype.name] if isinstance(value, np.ndarray) else "fp32" if isinstance(value, float) else "i32"


def cache_bytecode() -> None:
    """As pip did for Triton. An editable install may have none."""
    for package in ("mtiac", "mtiac.dialects", "mtiac.passes", "mtiac.sim"):
        compileall.compile_dir(importlib.import_module(package).__path__[0], quiet=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"among {', '.join(WORKLOADS)}")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--release", type=os.path.abspath, metavar="MTIAC", help="without it, those parts are left out")
    parser.add_argument("--here", choices=["interpreter", "simulator", "large"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - {*WORKLOADS, *(case for case, _, _ in AGAINST_RELEASE)}:
        parser.error(f"there is no workload {', '.join(unknown)}")
    if options.here:
        print(json.dumps(launch_here(options.names[0], options.here)))
        return 0
    parts = options.only or [each for each in PARTS if options.release or each not in WITH_RELEASE]
    if WITH_RELEASE & {*parts} and not options.release:
        parser.error("--release must name the mtiac command of the release")
    cache_bytecode()
    run(sys.executable, "-c", LOAD_ENGINE)
    missed = [miss for part in parts for miss in PARTS[part](options)]
    print("\n" + ("\n".join(f"Missed: {miss}" for miss in missed) or "All on target."))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
