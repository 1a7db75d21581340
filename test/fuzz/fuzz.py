"""Runs generated kernels on the simulator, compares them with NumPy, and shrinks those that fail."""

import itertools
import sys
import time
from collections import Counter
from pathlib import Path

import click
from fuzzer.generator import FEATURES, feature_of, generate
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
def main(first, count, out, effort, only):
    out.mkdir(parents=True, exist_ok=True)
    worker, failures, start = Worker(), Counter(), time.monotonic()
    seeds = (seed for seed in itertools.count(first) if not only or feature_of(seed) in only)
    for done, seed in enumerate(itertools.islice(seeds, count)):
        if done and done % 100 == 0:
            print(f"{done} kernels, up to seed {seed}, after {time.monotonic() - start:.0f} s", file=sys.stderr)
        case, outcomes = generate(seed)
        if (failure := worker.check(case, outcomes)) is None:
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
