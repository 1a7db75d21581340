"""Runs generated kernels on the simulator, compares them with NumPy, and shrinks those that fail."""

import itertools
import sys
import time
from collections import Counter
from pathlib import Path

import click
from fuzzer.generator import FEATURES, SWITCHES, feature_of, generate, switched
from fuzzer.reference import evaluate
from fuzzer.script import standalone
from fuzzer.shrink import shrink
from fuzzer.worker import Worker


@click.command(help=__doc__)
@click.argument("first", type=int)
@click.argument("count", type=int, default=1)
@click.option("--out", type=Path, default=Path("build/fuzz"), show_default=True, help="Where failures are written.")
@click.option("--shrink", "effort", default=300, show_default=True, help="The most launches spent on one failure.")
@click.option("--only", type=click.Choice(list(FEATURES)), multiple=True, help="Count only seeds with this feature.")
@click.option("--switch", type=click.Choice([*SWITCHES, "all"]), multiple=True, help="Run with this on, and off.")
def main(first, count, out, effort, only, switch):
    out.mkdir(parents=True, exist_ok=True)
    worker, failures, start = Worker(), Counter(), time.monotonic()
    seeds = (seed for seed in itertools.count(first) if not only or feature_of(seed) in only)
    for done, seed in enumerate(itertools.islice(seeds, count)):
        if done and done % 100 == 0:
            print(f"{done} kernels, up to seed {seed}, after {time.monotonic() - start:.0f} s", file=sys.stderr)
        case, outcomes = generate(seed)
        cases = switched(case, SWITCHES if "all" in switch else switch) if switch else [case]
        case, failure = next(((each, found) for each in cases if (found := worker.check(each, outcomes))), (case, None))
        if failure is None:
            continue
        failures[failure.kind] += 1
        print(f"seed {seed}: {failure.kind}", flush=True)
        case, failure = shrink(case, failure, worker.check, effort)
        (out / f"{seed}.py").write_text(standalone(case, evaluate(case)))
        (out / f"{seed}.toml").write_text(case.to_toml())
        (out / f"{seed}.txt").write_text(failure.details)
    worker.close()
    print(f"{failures.total()} of {count} kernels failed, in {time.monotonic() - start:.0f} s")
    for kind, number in failures.most_common():
        print(f"{number:6}  {kind}")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
