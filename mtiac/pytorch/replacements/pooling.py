"""Adaptive pooling in three dimensions, or with windows too large for Inductor to unroll."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mtiac.pytorch.replacements.tables import LATE, aten, replaces

MOST_UNROLLED = 25  # elements of a window


def _windows(x: Tensor, sizes: Sequence[int]) -> Any:
    """For each result: the places of its window in the flattened space, and which of them are its own."""
    space = x.shape[-len(sizes) :]
    widths = [-(-(size + parts - 1) // parts) for size, parts in zip(space, sizes, strict=True)]
    if x.numel() == 0 or 0 in sizes or (len(sizes) == 2 and math.prod(widths) <= MOST_UNROLLED):
        return None
    places, own = torch.zeros((), dtype=torch.int64), torch.ones((), dtype=torch.bool)
    for axis, (size, parts, width) in enumerate(zip(space, sizes, widths, strict=True)):
        shape, part = [1] * 2 * len(sizes), torch.arange(parts)[:, None]
        shape[axis], shape[len(sizes) + axis] = parts, width
        steps, last = part * size // parts + torch.arange(width), ((part + 1) * size - 1) // parts
        places, own = places * size + steps.minimum(last).view(shape), own & (steps <= last).view(shape)
    return places.flatten(len(sizes)), own.flatten(len(sizes))


@replaces(LATE, aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def adaptive_mean(x: Tensor, sizes: Sequence[int]) -> Any:
    if not x.is_floating_point() or not (windows := _windows(x, sizes)):
        return NotImplemented
    values = x.flatten(-len(sizes))[..., windows[0]].where(windows[1], 0)
    return (values.sum(-1, dtype=torch.promote_types(x.dtype, torch.float32)) / windows[1].sum(-1)).to(x.dtype)


@replaces(LATE, aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def adaptive_max(x: Tensor, sizes: Sequence[int]) -> Any:
    """A place that is not a window's own repeats an earlier one, and so is never the first largest."""
    if not (windows := _windows(x, sizes)):
        return NotImplemented
    values = x.flatten(-len(sizes))[..., windows[0]]
    return values.amax(-1), windows[0].expand(values.shape).gather(-1, values.argmax(-1, keepdim=True)).squeeze(-1)
