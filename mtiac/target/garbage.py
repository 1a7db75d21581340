"""A pause for Python's garbage collector."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """For imports and compiles, which make many objects and few cycles. A full collection walks all of PyTorch."""
    was_on, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules and not gc.get_freeze_count():
            gc.freeze()  # modules last, so these two make all objects old at once, with no look at any
            gc.unfreeze()
        if was_on:
            gc.enable()
