"""Analyses and the frontend recurse along chains of operations and calls, which unrolling makes long."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deep_recursion(frames: int) -> Iterator[None]:
    """Lets Python go that deep. Its limit is one for all threads, so use this only inside `mlir_context`."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, frames))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
