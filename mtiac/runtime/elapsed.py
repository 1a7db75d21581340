"""Simulated time as the host sees it pass, a launch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from mtiac.sim.interface import Report

_listeners: ContextVar[tuple[list[Report], ...]] = ContextVar("listeners", default=())
_clock = [0]


@contextmanager
def collected(privately: bool = False) -> Iterator[list[Report]]:
    """The reports of the launches in the block. `privately` hides them from such blocks round it."""
    reports: list[Report] = []
    token = _listeners.set((reports,) if privately else (*_listeners.get(), reports))
    try:
        yield reports
    finally:
        _listeners.reset(token)


def clock() -> int:
    """The cycles of all this process's launches so far, trials included."""
    return _clock[0]


def count(report: Report) -> None:
    _clock[0] += report.cycles
    for reports in _listeners.get():
        reports.append(report)
