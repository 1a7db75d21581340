"""Runs the scored cases, and prints the CPU seconds spent simulating them: mtiac run timed.py

It also works at commit 4b97661, for `benchmarks/speed.py`.
"""

import time
from typing import Any

import cases

from mtiac.sim import launch

seconds = []


def timed(*arguments: Any, simulate: Any = launch.simulate) -> Any:
    start = time.process_time()
    report = simulate(*arguments)
    seconds.append(time.process_time() - start)
    return report


launch.simulate = timed
cases.prepare()
for name in cases.CASES:
    cases.run(name)
print(sum(seconds))
