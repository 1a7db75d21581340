"""Who hears of a launch: the log that `mtiac run` sums up, and benchmarks."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict
from typing import Any

from mtiac.runtime.settings import active_settings
from mtiac.sim.interface import Report
from mtiac.target.machine import Machine

_listeners: ContextVar[tuple[list[Report], ...]] = ContextVar("listeners", default=())


@contextmanager
def collected() -> Iterator[list[Report]]:
    """The reports of the launches in the block."""
    reports: list[Report] = []
    token = _listeners.set((*_listeners.get(), reports))
    try:
        yield reports
    finally:
        _listeners.reset(token)


def milliseconds(cycles: int, machine: Machine) -> float:
    return cycles / (machine.chip.clock_ghz * 1e6)


def record(report: Report, in_dram: list[str]) -> Report:
    for reports in _listeners.get():
        reports.append(report)
    if log_file := active_settings().log_file:
        line = json.dumps(_entry(report) | {"held_in_dram": in_dram})
        with open(log_file, "ab", buffering=0) as log:  # one write, so that lines of several processes never mix
            log.write(f"{line}\n".encode())
    return report


def _entry(report: Report) -> dict[str, Any]:
    keys = ("kernel", "grid", "cycles", "instructions", "commands", "busy", "bytes")
    pes = sum(map(bool, report.pe_cycles))  # those of the launch's tile
    utilisation = sum(report.pe_cycles) / (pes * report.cycles)
    entry = {key: getattr(report, key) for key in keys} | {"pes": pes, "pe_utilisation": round(utilisation, 4)}
    if report.work and report.timeline:
        entry |= {"profile": [asdict(line) for line in report.profile], "pe_cycles": report.pe_cycles}
        entry |= {"work": vars(report.work), "timeline": vars(report.timeline)}
    return entry
