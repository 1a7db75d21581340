"""Compare other projects' kernels with PyTorch: mtiac run --as-cuda check.py [--tutorials FOLDER] [OPERATOR...]

Checks Triton's tutorials if given their folder, and otherwise each library that is installed. Exits 1 if a case fails.
Each has a section of the measurements, which is written if all of its cases were run.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib import import_module
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

import torch
import tutorials
from cases import Case

sys.path.insert(0, str(Path(__file__).parents[1]))

from measurements import publish

# Each library: the title of its section, and the modules that hold its cases.
LIBRARIES = {
    "liger_kernel": ("Liger Kernel", "liger_layers", "liger_losses"),
    "fla": ("Flash Linear Attention", "fla_core"),
    "sageattention": ("SageAttention", "sage"),
    "cut_cross_entropy": ("Cut Cross-Entropy", "cce"),
}
COMMAND = "mtiac run --as-cuda benchmarks/compatibility/check.py"
TUTORIALS_COMMAND = COMMAND.replace("cuda", "cuda --cuda-capability 9.0") + " --tutorials TRITON/python/tutorials"
METHOD = """
    The kernels are untouched, and the driver holds only inputs and references. A case compares the results, and the
    gradients wherever there is a backward pass, with PyTorch in FP64, and fails if it launched no kernel. Shapes are
    small, and most operators have a ragged one. Of an autotuned kernel, the chosen configuration is compared. What a
    library leaves to PyTorch runs on the CPU. Liger's `fused_moe` is not autotuned, and its operators with no kernel of
    their own are not tried.

    Integers must be equal. A float may be off by a share of its own magnitude plus its tensor's root mean square:
    0.0001 in FP32, or 0.004 through `tl.dot`; 0.004 in FP16, or 0.01 in attention; 0.03 in BF16; and from FP8, 0.001
    for a product stored as FP16, 0.07 for one stored as FP8, and 0.3 in attention.
"""
OTHERS_METHOD = "The cases call its public functions, and are judged as [Liger's are](#liger-kernel)."
TUTORIALS_METHOD = """
    The cases are judged as [Liger's are](#liger-kernel). Each file of Triton at `6cc450502` is
    loaded only as far as the functions that they call.
"""


@dataclass(frozen=True)
class Suite:
    title: str
    command: str
    cases: list[Case]
    method: Sequence[str]


def suites(folder: Path | None) -> Iterator[Suite]:
    if folder:
        yield Suite("Triton's tutorials", TUTORIALS_COMMAND, list(tutorials.cases(folder)), [TUTORIALS_METHOD])
        return
    for library in filter(find_spec, LIBRARIES):
        torch.manual_seed(0)  # the same data, with the other libraries or without
        title, *modules = LIBRARIES[library]
        cases = [case for module in modules for case in import_module(module).cases()]
        pins = " ".join(f"{name}=={version(name)}" for name in packages_distributions().get(library, ()))
        source = f"The library is from `pip install --no-deps {pins}`."
        method = METHOD if library == "liger_kernel" else OTHERS_METHOD
        yield Suite(title, f"{COMMAND} '{cases[0].operator.partition('/')[0]}/*'", cases, [source, method])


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


def report(suite: Suite, cases: Sequence[Case], failed: Sequence[str]) -> None:
    """Each failed case is given by its operator's name."""
    operators = list(dict.fromkeys(case.operator for case in cases))
    finding = f"**{len(set(operators) - set(failed))} of {len(operators)}** agree with PyTorch"
    finding += f", in {len(cases) - len(failed)} of {len(cases)} cases:"
    tried = ", ".join(f"`{name.rpartition('/')[2]}`" for name in operators) + "."
    failures = [f"`{name}` fails." for name in dict.fromkeys(failed)]
    publish(suite.title, suite.command, finding, tried, *failures, *suite.method, whole=len(cases) == len(suite.cases))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], metavar="OPERATOR", help="such as 'liger/*norm'")
    parser.add_argument("--tutorials", type=Path, metavar="FOLDER", help="python/tutorials in Triton's repository")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    if not torch.cuda.is_available():
        parser.error("these programs ask for CUDA: use mtiac run --as-cuda")
    if options.tutorials and torch.cuda.get_device_capability() < (9, 0):
        parser.error(f"some tutorials insist on a GPU that has descriptors: use {TUTORIALS_COMMAND}")
    outcomes = []
    for suite in suites(options.tutorials):
        if chosen := [case for case in suite.cases if any(fnmatch(case.operator, p) for p in options.patterns)]:
            failed = [case.operator for case in chosen if not passes(case)]
            report(suite, chosen, failed)
            outcomes.append(not failed)
    if not outcomes:
        parser.error("nothing to check: give --tutorials, install a library, or name other operators")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
