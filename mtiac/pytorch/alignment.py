"""Lends a graph aligned copies of inputs that the chip cannot address, such as weights mapped from a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def aligned(inputs: list[Any]) -> Iterator[None]:
    """Replaces such tensors in the list. Whole storages are copied, so that views of one stay views of one."""
    copies: dict[tuple[int, int], tuple[torch.UntypedStorage, torch.UntypedStorage]] = {}
    for place, each in enumerate(inputs):
        if isinstance(each, torch.Tensor) and each.layout == torch.strided and each.data_ptr() % each.element_size():
            storage = each.untyped_storage()
            if (key := (storage.data_ptr(), storage.nbytes())) not in copies:
                copies[key] = storage, storage.clone()
            inputs[place] = each.new_empty(0).set_(copies[key][1], each.storage_offset(), each.shape, each.stride())
    yield
    for original, copy in copies.values():
        if not torch.equal(*(torch.empty(0, dtype=torch.uint8).set_(each) for each in (original, copy))):
            original.copy_(copy)  # only then, since a mapped file may be read-only
