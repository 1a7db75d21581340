"""What the simulator does besides computing: checks, the trace file, the debugger, and a progress bar on a terminal."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mtiac.runtime.arguments.uncomputed import any_marked
from mtiac.runtime.progress import on_terminal, progress
from mtiac.runtime.settings import TILE_KEYWORDS, Settings
from mtiac.sim import interface
from mtiac.target.writing import writing

if TYPE_CHECKING:
    from mtiac.sim.debugger.session import Debugger
    from mtiac.sim.observers.trace import Trace, TraceFile

QUIET_SECONDS = 2  # a launch shorter than this shows no progress bar


def bare_settings(settings: Settings) -> interface.Settings:
    """The simulator's settings for a trial, which nothing watches and whose results nobody wants."""
    tile = {name: value for name in TILE_KEYWORDS if (value := getattr(settings, name)) is not None}
    limit = settings.cycle_limit or interface.Settings.cycle_limit
    return interface.Settings(limit, heeds_marks=any_marked(), timing_only=True, **tile)


@contextmanager
def watching(kernel: str, settings: Settings, is_trial: bool) -> Iterator[interface.Settings]:
    """The simulator's settings for one launch. A trial prints, checks and traces nothing."""
    debugged = settings.debugger and os.getpid() == settings.first_process and _debugger().attached and not is_trial
    has_bar = on_terminal() and not debugged
    with _progress_bar(kernel, settings.machine().chip.pes) if has_bar else nullcontext() as on_progress:
        if is_trial:
            yield replace(bare_settings(settings), on_progress=on_progress)
            return
        with tracing(settings) as trace:
            yield replace(
                bare_settings(settings),
                on_print=_print,
                on_progress=on_progress,
                check=settings.check,
                profile=settings.profile,
                trace=trace,
                debugger=_debugger() if debugged else None,
                jitter=settings.jitter,
                timing_only=bool(settings.timing_only),
            )


@cache
def _debugger() -> "Debugger":
    from mtiac.sim.debugger.session import Debugger

    return Debugger()


@contextmanager
def tracing(settings: Settings) -> Iterator["Trace | None"]:
    """This process's trace."""
    if not settings.trace_file:
        yield None
        return
    path = Path(settings.trace_file)
    if os.getpid() != settings.first_process:
        path = path.with_stem(f"{path.stem}.{os.getpid()}")
    with _trace_file(path).launch() as trace:
        yield trace


@cache
def _trace_file(path: Path) -> "TraceFile":
    from mtiac.sim.observers.trace import TraceFile

    return TraceFile(path)


def _print(text: str) -> None:
    with writing("standard output"):
        print(text)


@contextmanager
def _progress_bar(kernel: str, pes: int) -> Iterator[Callable[[int, int], None]]:
    start = time.monotonic()

    def update(cycles: int, pes_done: int) -> None:
        if time.monotonic() - start > QUIET_SECONDS:
            show(f"{kernel}: {cycles:,} cycles", pes_done)

    with progress(pes, "PEs done") as show:
        yield update
