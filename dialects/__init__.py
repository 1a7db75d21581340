"""The `tt` and `mtia` MLIR dialects. An operation is a class in any file of its dialect's folder."""

import importlib
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from mtiac.dialects import mtia, tt
from mtiac.ir.interrupts import held_back
from mtiac.ir.loading import load
from mtiac.ir.mlir import ir
from mtiac.target.garbage import uncollected
from mtiac.target.locks import fork_safe_lock

_lock = fork_safe_lock()


@cache
def _context() -> ir.Context:
    # One for the process: dialects defined in Python register their classes globally.
    context = ir.Context()
    context.enable_multithreading(False)
    for found in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(found.name)
    with context, ir.Location.unknown():
        load(tt.Triton)
        load(mtia.Mtia)
    return context


@contextmanager
def mlir_context() -> Iterator[None]:
    """Enter the context, with our dialects loaded. IR is built, parsed and transformed only inside it.

    Threads take turns in it, and so does a fork.
    """
    with _lock, held_back(), uncollected(), _context(), ir.Location.unknown():
        yield
