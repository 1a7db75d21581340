"""Who hears of a launch: the log that `mtiac run` sums up, and benchmarks."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from mtiac.runtime.arguments.arrays import owner_of
from mtiac.runtime.elapsed import collected as collected
from mtiac.runtime.elapsed import count
from mtiac.runtime.settings import active_settings
from mtiac.sim.interface import Buffer, Report
from mtiac.target.machine import Machine
from mtiac.target.writing import append_whole

T = TypeVar("T")
Entry = dict[str, Any]  # of the log: a launch, which has the key `kernel`, or else an event of a PyTorch model
Remarks = Callable[[], Sequence[tuple[str, int, str]]]  # the compiler's, which are made only for a profile

_readers: ContextVar[tuple[list[Entry], ...]] = ContextVar("readers", default=())
_labels: ContextVar[tuple[Entry, ...]] = ContextVar("labels", default=())


@contextmanager
def _added(variable: ContextVar[tuple[T, ...]], member: T) -> Iterator[T]:
    token = variable.set((*variable.get(), member))
    try:
        yield member
    finally:
        variable.reset(token)


def entries() -> AbstractContextManager[list[Entry]]:
    """What is logged in the block."""
    return _added(_readers, [])


def labelled() -> AbstractContextManager[Entry]:
    """A dictionary whose keys, as they are at each launch in the block, are added to that launch's entry."""
    return _added(_labels, {})


def milliseconds(cycles: int, machine: Machine) -> float:
    return cycles / (machine.chip.clock_ghz * 1e6)


def record(report: Report, in_dram: list[str], arrays: Sequence[tuple[Buffer, bool]], remarks: Remarks) -> Report:
    """Each array comes with whether the kernel may write it."""
    count(report)
    labels = {key: value for each in _labels.get() for key, value in each.items()}
    log(_entry(report, remarks) | {"held_in_dram": in_dram, "arrays": [_described(*each) for each in arrays]} | labels)
    return report


def log(entry: Entry) -> None:
    for reader in _readers.get():
        reader.append(entry)
    if log_file := active_settings().log_file:
        append_whole(Path(log_file), f"{json.dumps(entry)}\n".encode())


def _described(array: Buffer, written: bool) -> Entry:
    shape = [int(size) for size in getattr(owner_of(array), "shape", ())]
    return {"name": array.name, "shape": shape, "bytes": array.data.size, "written": written}


def _entry(report: Report, remarks: Remarks) -> Entry:
    keys = ("kernel", "grid", "cycles", "instructions", "commands", "busy", "bytes", "computed")
    pes = sum(map(bool, report.pe_cycles))  # those of the launch's tile
    utilisation = sum(report.pe_cycles) / (pes * report.cycles)
    entry = {key: getattr(report, key) for key in keys} | {"pes": pes, "pe_utilisation": round(utilisation, 4)}
    if report.work and report.timeline:
        said: defaultdict[tuple[str, int], list[str]] = defaultdict(list)
        for file, line, text in remarks():
            said[file, line] += [] if "passes through CB" in text else [text]
        places = ((each, each.position and said[each.position.file, each.position.line]) for each in report.profile)
        entry["profile"] = [asdict(each) | {"remarks": texts or []} for each, texts in places]
        entry |= {"remarks": said["", 0], "pe_cycles": report.pe_cycles}
        entry |= {"work": vars(report.work), "timeline": vars(report.timeline)}
    return entry
