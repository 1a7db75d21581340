"""Runs the scored cases, and prints the CPU seconds spent simulating them: mtiac run timed.py [NAME...]

It also works at commit 4b97661, for `benchmarks/speed.py`.
"""

import inspect
import sys
import time
from typing import Any

import cases
from triton.runtime import autotuner

from mtiac.sim import launch

seconds = []


def timed(*arguments: Any, simulate: Any = launch.simulate) -> Any:
    start = time.process_time()
    report = simulate(*arguments)
    seconds.append(time.process_time() - start)
    return report


class InTritonsOrder(autotuner.Autotuner):
    """At that commit the constructor had no `arg_names`, which flash-linear-attention's subclass passes."""

    user_defined_pre_hook = user_defined_post_hook = True

    def __init__(self, fn: Any, _: Any, configs: Any, key: Any, zeroed: Any, restored: Any, **others: Any) -> None:
        super().__init__(fn, configs, key, reset_to_zero=zeroed, restore_value=restored, **others)


if "arg_names" not in inspect.signature(autotuner.Autotuner.__init__).parameters:
    autotuner.Autotuner = InTritonsOrder
launch.simulate = timed
cases.prepare()
for name in sys.argv[1:] or cases.CASES:
    cases.run(name)
print(sum(seconds))
