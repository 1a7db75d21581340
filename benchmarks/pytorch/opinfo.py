"""Compares the backend with eager PyTorch on the FP32 samples of PyTorch's OpInfo database.

python benchmarks/pytorch/opinfo.py [--samples N] [--results FILE] [OPERATOR...]

An OPERATOR may have wildcards, as in 'special.*'.
"""

import argparse
import fnmatch
import json
import logging
import sys
import warnings
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.testing._internal import common_methods_invocations as database
from torch.utils._pytree import tree_map_only

import mtiac.pytorch

sys.path.insert(0, str(Path(__file__).parents[1]))

from measurements import publish, table

TOLERANCE = {"rtol": 1.3e-5, "atol": 1.5e-5}
SAMPLES, MOST_SEARCHED = 5, 15  # the second, for one that launches a kernel
METHOD = f"""
    1. Take every entry of PyTorch's OpInfo database that supports FP32 on the CPU, and {SAMPLES} of its samples,
       evenly spaced. If none launches a kernel, try up to {MOST_SEARCHED} more.
    2. Leave out a sample on which eager PyTorch raises, or the backend `aot_eager` as well as ours.
    3. An operator is **selected** if a sample launches a kernel or raises an error.
    4. It **matches** if each such sample's results and changed arguments are within `rtol={TOLERANCE["rtol"]}` and
       `atol={TOLERANCE["atol"]}` of eager's, with NaNs in the same places. Random numbers are drawn on the host, so
       that they can agree. Of `empty` and its kin, whose contents are undefined, only shapes and types are compared.
"""
CAUSES = {
    "nn.functional.fractional_max_pool3d": (
        "Inductor gives the three random samples to the axes in the opposite order. Its C++ backend differs alike."
    ),
}


@dataclass
class Outcome:
    name: str
    samples: int = 0
    launches: int = 0
    fallbacks: list[str] = field(default_factory=list)
    failure: str = ""

    @property
    def verdict(self) -> str:
        if self.failure:
            return "fails"
        if not self.launches:
            return "not selected: no kernel" if self.samples else "not selected: no sample that PyTorch can trace"
        return "matches, with a part on the host" if self.fallbacks else "matches"


def operators() -> dict[str, Any]:
    return {op.full_name: op for op in database.op_db if torch.float32 in op.supported_dtypes("cpu")}


def spread(count: int, most: int) -> list[int]:
    """The places of that many samples, evenly spaced back from the last. The first tend to be scalars or empty."""
    return list(dict.fromkeys(count - 1 - each * count // most for each in range(most) if count))


def unseeded(function: Any, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def call(op: Any, sample: Any, backend: str | None) -> Any:
    """The result, and the arguments afterwards."""

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.layout != torch.strided:
            return tensor.clone()
        return tensor.new_empty(0).set_(tensor.untyped_storage().clone(), *layout_of(tensor))

    def layout_of(tensor: torch.Tensor) -> tuple[Any, ...]:
        return tensor.storage_offset(), tensor.shape, tensor.stride()

    def function(*args: Any, **kwargs: Any) -> Any:
        return op.op(*args, **kwargs)

    args, kwargs = tree_map_only(torch.Tensor, copy, ((sample.input, *sample.args), sample.kwargs))
    torch.compiler.reset()
    torch.manual_seed(0)
    # Dynamo cannot trace the wrapper that seeds some operators, and would leave them to the host.
    with mock.patch.object(database, "wrapper_set_seed", unseeded):
        result = (torch.compile(function, backend=backend) if backend else function)(*args, **kwargs)
    return torch.zeros_like(result) if "empty" in op.name else result, [
        each for each in args if isinstance(each, torch.Tensor)
    ]


def is_traceable(op: Any, sample: Any) -> bool:
    try:
        call(op, sample, "aot_eager")
    except Exception:
        return False
    return True


def check(op: Any, most_samples: int) -> Outcome:
    outcome = Outcome(op.full_name)
    torch.manual_seed(0)
    samples = list(op.sample_inputs("cpu", torch.float32))
    chosen = spread(len(samples), most_samples)
    for place in dict.fromkeys([*chosen, *spread(len(samples), MOST_SEARCHED)]):
        if outcome.launches and place not in chosen:
            break
        sample = samples[place]
        try:
            expected = call(op, sample, None)
        except Exception:
            continue
        # As in Inductor's own tests, random numbers come from the host, since no other generator can match eager's.
        with mtiac.pytorch.profile() as profile, torch._inductor.config.patch(fallback_random=True):
            try:
                actual = call(op, sample, "mtiac")
            except Exception as error:
                if not is_traceable(op, sample):
                    continue
                outcome.failure = f"{type(error).__name__}: {error}"
        outcome.samples += 1
        outcome.launches += sum(kernel.launches for kernel in profile.kernels)
        outcome.fallbacks = sorted({*outcome.fallbacks, *(each.operator for each in profile.fallbacks)})
        if profile.kernels and not outcome.failure:
            try:
                torch.testing.assert_close(actual, expected, equal_nan=True, **TOLERANCE)
            except Exception as error:
                outcome.failure = str(error)
        if outcome.failure:
            outcome.failure = f"{' '.join(outcome.failure.split())[:400]} [{sample.summary()}]"
            break
    return outcome


def failures_of(outcomes: Collection[Outcome]) -> list[str]:
    rows = [(f"`{each.name}`", CAUSES.get(each.name, "Not known.")) for each in outcomes if each.failure]
    return [table(("Failure", "Cause"), rows)] if rows else []


def report(outcomes: Collection[Outcome], whole: bool) -> None:
    verdicts = Counter(each.verdict for each in outcomes)
    selected = [each for each in outcomes if each.launches or each.failure]
    on_chip, in_part = verdicts["matches"], verdicts["matches, with a part on the host"]
    samples = sum(each.samples for each in selected)
    finding = f"""
        Through `torch.compile`, **{on_chip + in_part} of {len(selected)} operators match** eager PyTorch, on
        {samples:,} samples. **{on_chip} run wholly on the chip**, and {in_part} have a listed fallback for a part or
        for some samples. Another {len(outcomes) - len(selected)} are not selected: views, fallbacks, and functions that
        Dynamo does not trace. It takes about half an hour.
    """
    parts = [finding, METHOD, *failures_of(outcomes)]
    publish("PyTorch's operators", "python benchmarks/pytorch/opinfo.py", *parts, whole=whole)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="OPERATOR", help="by default, all")
    parser.add_argument("--samples", type=int, default=SAMPLES, help="the most to take of each operator")
    parser.add_argument("--results", type=Path, help="gets a line for each operator; those in it are not run again")
    flags, known = parser.parse_args(), operators()
    if unknown := [each for each in flags.names if not fnmatch.filter(known, each)]:
        parser.error(f"OpInfo has no {', '.join(unknown)} in FP32")
    names = dict.fromkeys(name for each in flags.names or ["*"] for name in fnmatch.filter(known, each))
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    lines = flags.results.read_text().splitlines() if flags.results and flags.results.exists() else []
    outcomes = {each["name"]: Outcome(**each) for each in map(json.loads, lines)}
    for name in names:
        if name not in outcomes:
            outcome = outcomes[name] = check(known[name], flags.samples)
            print(f"{name}: {outcome.verdict} {outcome.failure or ' '.join(outcome.fallbacks)}", flush=True)
            if flags.results:
                with flags.results.open("a") as file:
                    print(json.dumps(asdict(outcome)), file=file)
    report([outcomes[name] for name in names], whole=flags.samples == SAMPLES and not flags.names)


if __name__ == "__main__":
    main()
