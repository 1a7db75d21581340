"""Copies an array on the chip, for a kernel that has to read it as it was before the kernel began to update it."""

from typing import Any

import torch

import mtiac.language as tl
from mtiac.ops.blocks import Constant, span
from mtiac.ops.launching import block_elements, machine_for
from mtiac.pytorch.accounts import launch_keywords
from mtiac.runtime.arithmetic import cdiv
from mtiac.runtime.jit import jit


@jit
def snapshot_kernel(source: Any, copy: Any, size: Any, BLOCK: Constant) -> None:
    first = tl.program_id(0).to(tl.int64) * BLOCK
    at = span(first, size - first, BLOCK)
    tl.store(copy + at.indices, tl.load(source + at.indices, at.live), at.live)


def snapshot(array: torch.Tensor) -> torch.Tensor:
    """The whole storage is copied, since a kernel may reach any of it through `as_strided`."""
    source, keywords = torch.empty(0, dtype=torch.uint8).set_(array.untyped_storage()), launch_keywords()
    copy, block = torch.empty_like(source), block_elements(machine_for(keywords))
    snapshot_kernel[(cdiv(len(source), block),)](source, copy, len(source), block, **keywords)
    return array.new_empty(0).set_(copy.untyped_storage(), array.storage_offset(), array.shape, array.stride())
