"""Compare other projects' kernels with PyTorch: mtiac run --as-cuda check.py [--tutorials FOLDER] [OPERATOR...]

Checks Triton's tutorials if given their folder, and otherwise each library that is installed. Exits 1 if a case fails.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from fnmatch import fnmatch
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import torch
import tutorials
from cases import Case

# Each library, and the modules that hold its cases.
LIBRARIES = {
    "liger_kernel": ["liger_layers", "liger_losses"],
    "fla": ["fla_core"],
    "sageattention": ["sage"],
    "cut_cross_entropy": ["cce"],
}


def all_cases(folder: Path | None) -> Iterator[Case]:
    if folder:
        yield from tutorials.cases(folder)
        return
    for library in filter(find_spec, LIBRARIES):
        torch.manual_seed(0)  # the same data, with the other libraries or without
        for module in LIBRARIES[library]:
            yield from import_module(module).cases()


def passes(case: Case) -> bool:
    print(f"{case.operator:36} {case.variant:48}", end=" ", flush=True)
    start = time.perf_counter()
    try:
        microseconds = 1000 * case.check()
    except Exception as error:
        print(f"FAILED\n{type(error).__name__}: {error}", flush=True)
        return False
    print(f"ok {microseconds:9.1f} simulated us {time.perf_counter() - start:6.1f} s", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="OPERATOR", help="such as 'liger/*norm'")
    parser.add_argument("--tutorials", type=Path, metavar="FOLDER", help="python/tutorials in Triton's repository")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    if not torch.cuda.is_available():
        parser.error("these programs ask for CUDA: use mtiac run --as-cuda")
    chosen = [case for case in all_cases(options.tutorials) if any(fnmatch(case.operator, p) for p in options.patterns)]
    if not chosen:
        parser.error("nothing to check: give --tutorials, install a library, or name other operators")
    failed = [case.operator for case in chosen if not passes(case)]

    operators = {case.operator for case in chosen}
    print(f"{len(chosen) - len(failed)} of {len(chosen)} cases pass", end=", ")
    print(f"and every case of {len(operators - set(failed))} of {len(operators)} operators")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
