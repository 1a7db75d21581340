"""How long mtiac takes on this host, side by side with Triton: python speed.py [--only PART] [WORKLOAD...]

launch   a cold compile and a timed simulation, against Triton's interpreter
compile  a whole `mtiac compile` process, against a process in which Triton compiles for CUDA
scale    a launch at ten times the size, against the launch at its own

Every figure comes from a fresh process, and times are CPU seconds. It exits 1 if a target is missed.
It needs real Triton and PyTorch, and no GPU.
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
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

FOLDER = Path(__file__).with_name("workloads")
sys.path.insert(0, str(FOLDER))

from problems import WORKLOADS, Problem, cdiv  # noqa: E402

MTIAC = shutil.which("mtiac", path=Path(sys.executable).parent) or "mtiac"
TIMES = 10
MEGABYTE = 1e6
TYPES = {"float16": "*fp16", "float32": "*fp32", "int8": "*i8", "int32": "*i32"}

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
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    answer, out = problem.answer(), arrays["out"]
    for part in np.split(out, out.size // answer.size, axis=0 if out.shape[1:] == shape[1:] else 1):
        np.testing.assert_allclose(part, answer, rtol=problem.tolerance, atol=problem.tolerance)
    return {"seconds": seconds, "peak": peak, "arguments": sum(each.nbytes for each in arrays.values())}


def run(command: Sequence[str], **environment: str) -> tuple[str, float]:
    """Gives what a process prints, and its CPU time with its children's. Both compilers' caches are empty."""
    with tempfile.TemporaryDirectory() as folder:
        caches = {"TRITON_CACHE_DIR": folder, "MTIAC_CACHE": folder}
        environment = os.environ | caches | environment | {"OPENBLAS_NUM_THREADS": "1"}
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run(command, env=environment, cwd=FOLDER, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


@cache
def launch(name: str, how: str) -> dict[str, float]:
    script = [str(Path(__file__).resolve()), name, "--here", how]
    if how == "interpreter":
        printed, _ = run([sys.executable, *script], TRITON_INTERPRET="1")
    else:
        printed, _ = run([MTIAC, "run", *script])
    figures: dict[str, float] = json.loads(printed)
    return figures


# Each part prints a table, and yields the targets that it misses.


def compare_launches(names: Sequence[str]) -> Iterator[str]:
    heading("Workload", "Interpreter, s", "mtiac, s", "Times as fast")
    ratios = []
    for name in names:
        theirs, ours = (launch(name, how)["seconds"] for how in ("interpreter", "simulator"))
        ratios.append(theirs / ours)
        row(name, theirs, ours, theirs / ours)
        if ours > theirs:
            yield f"{name} is slower than the interpreter"
    row("Geometric mean", "", "", geometric_mean(ratios))
    if geometric_mean(ratios) < 2:
        yield "launches are less than twice as fast as the interpreter"


def compare_compiles(names: Sequence[str]) -> Iterator[str]:
    heading("Workload", "Triton for CUDA, s", "mtiac, s", "Times as fast")
    for name in names:
        problem = WORKLOADS[name][0]()
        constants = {key: value for key, value in problem.args.items() if key.isupper() and key not in "MNK"}
        signature = {key: type_of(value) for key, value in problem.args.items() if key not in constants}
        _, theirs = run([sys.executable, "-c", CUDA_COMPILE, json.dumps([problem.kernel, signature, constants])])
        flags = [f"-D{key}={'tl.' * (key == 'ACC')}{value}" for key, value in constants.items()]
        flags += ["-k", problem.kernel, "--signature", ",".join(signature.values())]
        with tempfile.TemporaryDirectory() as folder:
            _, ours = run([MTIAC, "compile", "kernels.py", *flags, "-o", str(Path(folder, "kernel.elf"))])
        row(name, theirs, ours, theirs / ours)
        if ours > theirs:
            yield f"{name} compiles more slowly than in Triton"


def compare_sizes(names: Sequence[str]) -> Iterator[str]:
    heading("Workload", "Own size, s", "Tenfold, s", "Growth", "Peak memory, MB", "Allowed, MB")
    for name in names:
        small, large = launch(name, "simulator"), launch(name, "large")
        growth, allowed = large["seconds"] / small["seconds"], 2 * large["arguments"] + 500 * MEGABYTE
        megabytes = round(large["peak"] / MEGABYTE), round(allowed / MEGABYTE)
        row(name, small["seconds"], large["seconds"], growth, *megabytes)
        if growth > 12:
            yield f"{name} takes {growth:.1f} times as long at ten times the size"
        if large["peak"] > allowed:
            yield f"{name} takes too much memory at ten times the size"


PARTS: dict[str, Callable[[Sequence[str]], Iterator[str]]] = {
    "launch": compare_launches,
    "compile": compare_compiles,
    "scale": compare_sizes,
}


def type_of(value: Any) -> str:
    return TYPES[value.dtype.name] if isinstance(value, np.ndarray) else "fp32" if isinstance(value, float) else "i32"


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def heading(*names: str) -> None:
    print()
    row(*names)
    row("---", *["---:"] * (len(names) - 1))


def cache_bytecode() -> None:
    """As pip did for Triton. An editable install may have none."""
    for package in ("mtiac", "mtiac.dialects", "mtiac.passes", "mtiac.sim"):
        compileall.compile_dir(importlib.import_module(package).__path__[0], quiet=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"among {', '.join(WORKLOADS)}")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--here", choices=["interpreter", "simulator", "large"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"there is no workload {', '.join(unknown)}")
    if options.here:
        print(json.dumps(launch_here(options.names[0], options.here)))
        return 0
    cache_bytecode()
    missed = [miss for part in options.only or PARTS for miss in PARTS[part](options.names or list(WORKLOADS))]
    print("\n" + ("\n".join(f"Missed: {miss}" for miss in missed) or "All on target."))
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
