"""The MLIR context that all IR lives in."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from mtiac.dialects import mtia, tt
from mtiac.dialects.mlir import ir
from mtiac.dialects.verify import tolerate_missing_parts

_lock = threading.RLock()


@cache
def _context() -> ir.Context:
    # One for the process: dialects defined in Python register their classes globally.
    context = ir.Context()
    context.enable_multithreading(False)
    with context, ir.Location.unknown():
        for dialect in (tt.Triton, mtia.Mtia):
            tolerate_missing_parts(dialect.operations)
            dialect.load()
    return context


@contextmanager
def mlir_context() -> Iterator[None]:
    """Enter the context, with our dialects loaded. IR is built, parsed and transformed only inside it."""
    with _lock, _context(), ir.Location.unknown():
        yield


@contextmanager
def deep_recursion(frames: int) -> Iterator[None]:
    """Lets Python go that deep. Its limit is one for all threads, so use this only inside `mlir_context`."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, frames))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
