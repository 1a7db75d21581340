"""Runs the fuzzer on a range of seeds, and records how many kernels failed: python benchmarks/fuzzing.py FIRST COUNT"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from measurements import publish

FUZZER = Path(__file__).parents[1] / "test" / "fuzz" / "fuzz.py"


def report(first: int, count: int, failed: int, seconds: float) -> None:
    finding = f"""
        **{failed:,} of {count:,}** generated kernels gave a wrong result, an error, a crash or a hang. [The
        fuzzer](extending.md#fuzzing) took {seconds / count:.2f} s for each, by the wall clock.
    """
    publish("Fuzzing", f"python benchmarks/fuzzing.py {first} {count}", finding)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    seeds = parser.parse_args()
    done = subprocess.run(
        [sys.executable, FUZZER, str(seeds.first), str(seeds.count)], stdout=subprocess.PIPE, text=True
    )
    print(done.stdout)
    if found := re.search(r"(\d+) of \d+ kernels failed, in (\d+) s", done.stdout):
        report(seeds.first, seeds.count, int(found[1]), float(found[2]))
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
