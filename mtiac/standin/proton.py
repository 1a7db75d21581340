"""`triton.profiler`, which reads a GPU's counters. Scripts that use it run, but it records nothing, and says so."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from itertools import count
from typing import Any

from mtiac.runtime.bench import notice

_sessions = count()


@cache
def _say_once() -> None:
    notice("triton.profiler records nothing and writes no file here; `mtiac profile` shows where the cycles went")


def start(*args: Any, **kwargs: Any) -> int:
    _say_once()
    return next(_sessions)


def profile(func: Callable[..., Any] | None = None, **options: Any) -> Callable[..., Any]:
    if func is None:
        return profile

    @wraps(func)
    def profiled(*args: Any, **kwargs: Any) -> Any:
        _say_once()
        return func(*args, **kwargs)

    return profiled


@contextmanager
def scope(*args: Any, **kwargs: Any) -> Iterator[None]:
    """For `with`, or as a decorator."""
    yield


def parse(*args: Any, **kwargs: Any) -> tuple[None, list[str]]:
    """The viewer's tree and its metrics."""
    _say_once()
    return None, []


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


PROFILER: dict[str, Any] = {
    "start": start,
    "profile": profile,
    **dict.fromkeys(("scope", "cpu_timed_scope", "state"), scope),
    **dict.fromkeys(("activate", "deactivate", "finalize"), _nothing),
    **dict.fromkeys(("enter_scope", "exit_scope", "enter_state", "exit_state"), _nothing),
}
VIEWER: dict[str, Any] = {"parse": parse, "print_tree": _nothing}
