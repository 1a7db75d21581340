"""A progress bar on standard error, if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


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
        made.add_task("", total=total)
        return stack.enter_context(made)

    def show(caption: str, done: int) -> None:
        if on_terminal():
            bar().update(bar().task_ids[0], description=caption, completed=done)

    with ExitStack() as stack:
        yield show
