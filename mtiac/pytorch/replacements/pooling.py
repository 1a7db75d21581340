"""Pooling with windows too large for Inductor to unroll, and adaptive pooling in three dimensions."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from mtiac.pytorch.replacements.tables import LATE, aten, replaces

MOST_UNROLLED = 25  # elements of a window


def _mean_by_axes(
    rank: int,
    x: Tensor,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Any:
    """A box's mean is that along one axis of those along the others."""
    lists = [[*each] * (rank // len(each)) for each in (window, stride or window, padding)]
    if not x.is_floating_point() or math.prod(lists[0]) <= MOST_UNROLLED or lists[0] == lists[1]:
        return NotImplemented
    pool, pooled = aten.avg_pool2d if rank == 2 else aten.avg_pool3d, x.to(torch.promote_types(x.dtype, torch.float32))
    for axis in range(rank):
        own = ([*[rest] * axis, n[axis], *[rest] * (rank - 1 - axis)] for n, rest in zip(lists, (1, 1, 0), strict=True))
        pooled = pool(pooled, *own, ceil_mode, counts_padding, divisor and (1 if axis else divisor))
    return pooled.to(x.dtype)


replaces(LATE, aten.avg_pool2d.default)(partial(_mean_by_axes, 2))
replaces(LATE, aten.avg_pool3d.default)(partial(_mean_by_axes, 3))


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
