"""Scatters and segments that combine by other than a sum, and histograms."""

import math
from typing import Any

import torch
from torch import Tensor

from mtiac.pytorch import library
from mtiac.pytorch.replacements.tables import DECOMPOSITIONS, FLOATS, LATE, aten, replaces

NEUTRAL = {"sum": 0.0, "mean": 0.0, "prod": 1.0, "amax": -math.inf, "amin": math.inf}
MOST_COMPARED = 1024  # bins. Up to so many, comparing each value with each is quicker than an atomic for each value.


def _along(vector: Tensor, dim: int, rank: int) -> Tensor:
    return vector.view([-1 if each == dim % rank else 1 for each in range(rank)])


def _combined(x: Tensor, dim: int, index: Tensor, values: Tensor, kind: str) -> Tensor:
    """In FP32. `index` and `values` have one shape."""
    x, values = x.float(), values.float()
    if kind in ("sum", "mean"):
        return x.scatter_add(dim, index, values)
    places = torch.arange(x.numel()).view(x.shape).gather(dim, index)
    return library.combine_into(x.reshape(-1), places.reshape(-1), values.reshape(-1), kind).view(x.shape)


@replaces(LATE, aten.scatter_reduce.two)
def scatter_reduce(x: Tensor, dim: int, index: Tensor, values: Tensor, kind: str, *, include_self: bool = True) -> Any:
    if x.dtype not in FLOATS or kind == "sum":
        return NotImplemented
    if index.numel() == 0:
        return x.clone()
    start, index, values = torch.atleast_1d(x, index.long(), values)
    values = values[tuple(map(slice, index.shape))]
    found = _combined(start if include_self else start.scatter(dim, index, NEUTRAL[kind]), dim, index, values, kind)
    if kind == "mean":
        counts = _combined(torch.full_like(start, include_self), dim, index, torch.ones_like(values), kind)
        found = found / counts.clamp_min(1)
    return found.to(x.dtype).reshape(x.shape)


@replaces(LATE, aten.scatter.reduce, aten.scatter.value_reduce)
def scatter_product(x: Tensor, dim: int, index: Tensor, values: Any, *, reduce: str) -> Any:
    values = values if isinstance(values, Tensor) else x.new_full(index.shape, values)
    return scatter_reduce(x, dim, index, values, "prod") if reduce == "multiply" else NotImplemented


@replaces(LATE, aten.index_reduce.default)
def index_reduce(x: Tensor, dim: int, index: Tensor, values: Tensor, kind: str, *, include_self: bool = True) -> Any:
    values = torch.atleast_1d(values)
    spread = _along(index.reshape(-1), dim, values.dim()).expand(values.shape)
    return scatter_reduce(x, dim, spread, values, kind, include_self=include_self)


@replaces(LATE, aten.segment_reduce.default)
def segment_reduce(
    data: Tensor, kind: str, *, lengths: Any = None, offsets: Any = None, axis: int = 0, initial: Any = None, **_: Any
) -> Any:
    """Items outside every segment go to one more at either end, which is then dropped."""
    if data.dtype not in FLOATS or data.numel() == 0:
        return NotImplemented
    kind, axis = {"max": "amax", "min": "amin"}.get(kind, kind), axis % data.dim()
    offsets = aten.constant_pad_nd(lengths.cumsum(-1), [1, 0]) if offsets is None else offsets
    spread = (..., *[None] * (data.dim() - 1 - axis))
    segments = (offsets[..., None, :] <= torch.arange(data.shape[axis])[:, None]).sum(-1)
    shape = (*data.shape[:axis], offsets.shape[-1] + 1, *data.shape[axis + 1 :])
    start = data.new_full(shape, NEUTRAL[kind] if initial is None else initial)
    found = _combined(start, axis, segments[spread].expand(data.shape), data, kind).narrow(axis, 1, shape[axis] - 2)
    if kind == "mean":
        found = found / offsets.diff()[spread].clamp_min(int(initial is not None))
    return found.to(data.dtype).contiguous()


@replaces(DECOMPOSITIONS, aten.histc.default)
def histc(x: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Any:
    if x.dtype not in FLOATS:
        return NotImplemented
    if x.numel() == 0:
        return x.new_zeros(bins)
    values = x.reshape(-1).float()
    low, high = values.aminmax() if min == max else (values.new_full((), min), values.new_full((), max))
    low, high = low - (low == high).float(), high + (low == high).float()
    places = ((values - low) * bins / (high - low)).floor().clamp_max(bins - 1)
    places = places.where((values >= low) & (values <= high), bins)
    if bins <= MOST_COMPARED:
        return (places == torch.arange(bins)[:, None].float()).float().sum(1).to(x.dtype)
    return values.new_zeros(bins + 1).scatter_add(0, places.long(), torch.ones_like(values))[:bins].to(x.dtype)
