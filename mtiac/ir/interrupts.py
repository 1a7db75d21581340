"""Holds Ctrl-C back until the compiler is at a place where it can stop.

Raised just anywhere, it would be swallowed or renamed by a callback from MLIR or LLVM, or would leave MLIR's stack of
insertion points unbalanced for the next compile.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _State(threading.local):
    is_held = is_pending = False


_state = _State()


def _interrupt(*_: object) -> None:
    if not _state.is_held:
        raise KeyboardInterrupt
    _state.is_pending = True


def checkpoint() -> None:
    if _state.is_pending:
        _state.is_pending = False
        raise KeyboardInterrupt


@contextmanager
def _holding(is_held: bool) -> Iterator[None]:
    outer = _state.is_held
    try:
        _state.is_held = is_held
        yield
    finally:
        _state.is_held = outer


@contextmanager
def held_back() -> Iterator[None]:
    """Until the next `checkpoint`, or the end of the block. A program's own signal handlers are left alone."""
    is_first = threading.current_thread() is threading.main_thread() and not _state.is_held
    taken = (
        [each for each in signal.Signals if signal.getsignal(each) is signal.default_int_handler] if is_first else []
    )
    try:
        for each in taken:
            signal.signal(each, _interrupt)
        with _holding(True):
            yield
    finally:
        for each in taken:
            signal.signal(each, signal.default_int_handler)
        checkpoint()


@contextmanager
def let_through() -> Iterator[None]:
    """For the user's own Python, which may never reach a checkpoint."""
    with _holding(False):
        checkpoint()
        yield
