"""A progress bar on standard error, if that is a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

QUIET_SECONDS = 2  # work that is shorter than this shows no bar
LINE_SECONDS = 30  # of the processor's time, between two lines in a log

_one_bar = threading.Lock()  # held by the bar that is on the screen


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def progress(total: int, what: str = "done") -> Iterator[Callable[[str, int], None]]:
    """Gives a function of a caption and how many are done. The bar appears at its first call, and leaves no trace."""

    @cache
    def bar() -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        caption, count = TextColumn("{task.description}", markup=False), f"{{task.completed}} of {total} {what}"
        columns = caption, BarColumn(), count, TimeElapsedColumn()
        made = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())
        stack.callback(_one_bar.release)
        made.add_task("", total=total)
        return stack.enter_context(made)

    def show(caption: str, done: int) -> None:
        if on_terminal() and (bar.cache_info().currsize or _one_bar.acquire(blocking=False)):
            bar().update(bar().task_ids[0], description=caption, completed=done)

    with ExitStack() as stack:
        yield show


@contextmanager
def patient_progress(total: int, what: str) -> Iterator[Callable[[str, int], None]]:
    """Likewise, for work that may be short. With no terminal, long work gets a line now and then."""
    start, last_line = time.monotonic(), time.process_time()

    def update(caption: str, done: int) -> None:
        nonlocal last_line
        if time.monotonic() - start > QUIET_SECONDS:
            show(caption, done)
        if not on_terminal() and time.process_time() - last_line > LINE_SECONDS:
            last_line = time.process_time()
            print(f"mtiac: {done:,} of {total:,} {what}; {caption}", file=sys.stderr)

    with progress(total, what) as show:
        yield update
