"""Timing a function by the simulated cycles of its launches."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

from mtiac.runtime.launching import history
from mtiac.runtime.settings import active_settings


def do_bench(
    fn: Callable[[], Any],
    warmup: int = 25,
    rep: int = 100,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """Call `fn` once and give the simulated milliseconds of its launches. Every statistic of one run is the same."""
    for tensor in grad_to_none or ():
        tensor.grad = None
    with history.collected() as reports:
        fn()
    if reports:
        time = history.milliseconds(sum(report.cycles for report in reports), active_settings().machine())
    else:
        time = math.nan
        notice("do_bench gives NaN: its function launched no kernel, and only kernels have a simulated time")
    if quantiles is not None:
        return time if len(quantiles) == 1 else [time] * len(quantiles)
    return [time] if return_mode == "all" else time


def notice(text: str) -> None:
    print(f"mtiac: {text}", file=sys.stderr)
