"""Simulated time as the host sees it pass, a launch at a time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from mtiac.sim.interface import Report

_listeners: ContextVar[tuple[list[Report], ...]] = ContextVar("listeners", default=())
_clock = [0]


def collected() -> AbstractContextManager[list[Report]]:
    """The reports of the launches in the block."""
    return _listening(_listeners.get())


def hidden() -> AbstractContextManager[list[Report]]:
    """Likewise, but the `collected` blocks round it do not get them."""
    return _listening(())


@contextmanager
def _listening(others: tuple[list[Report], ...]) -> Iterator[list[Report]]:
    reports: list[Report] = []
    token = _listeners.set((*others, reports))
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
