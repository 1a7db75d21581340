"""The objects that may own the memory at a bare address."""

import gc
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

registered: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()


def live_tensors() -> Iterator[Any]:
    """Every torch tensor of the process. It is slow."""
    if torch := sys.modules.get("torch"):
        # Not isinstance, which would wake every lazy proxy in the process.
        yield from (each for each in gc.get_objects() if issubclass(type(each), torch.Tensor))


def likely_owners(pointer: object) -> Iterator[Any]:
    """Where to look for the memory of an object that only tells an address: first in what it holds."""
    near = [pointer]
    for _ in range(3):  # its dictionary, its attributes, and theirs
        near = [each for each in gc.get_referents(*near) if not isinstance(each, type)]
        yield from near
    yield from list(registered.values())
    yield from live_tensors()


def root_of(owner: Any) -> Any:
    """What outlives every view of the memory."""
    while isinstance(owner, np.ndarray) and (isinstance(owner.base, np.ndarray) or _is_torch(owner.base, "Tensor")):
        owner = owner.base
    return owner.untyped_storage() if _is_torch(owner, "Tensor") else owner


def _is_torch(value: object, class_name: str) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("torch"), class_name, ()))


def allocation_of(owner: Any) -> tuple[range, bool]:
    """The addresses of all the memory behind a tensor, an array or a buffer, and whether it may be written."""
    with suppress(RuntimeError, TypeError, ValueError):  # sparse tensors, wrappers and lazy parameters have no storage
        if _is_torch(owner, "Tensor") or _is_torch(owner, "UntypedStorage"):
            storage = root_of(owner)
            start = storage.data_ptr() if storage.device.type == "cpu" else 0
            return range(start, start and start + storage.nbytes()), True
        root = owner if issubclass(type(owner), np.ndarray) else np.frombuffer(owner, np.uint8)
        writable = root.flags.writeable
        while isinstance(root.base, np.ndarray):
            root = root.base
        return range(*np.lib.array_utils.byte_bounds(root)), writable
    return range(0), False
