"""Sorts, and what is read off a sorted row."""

import math
from typing import Any

import torch
from torch import Tensor

from mtiac.pytorch import library
from mtiac.pytorch.replacements.tables import DECOMPOSITIONS, EARLY, FLOATS, LATE, aten, replaces

LONG_ROW = 1024  # a shorter row's argmax is fused with what makes it


def _first(x: Tensor, k: Any, dim: int, largest: bool) -> Any:
    if x.dim() == 0:
        return x.clone(), torch.zeros_like(x, dtype=torch.int64)
    values, indices = library.topk(x.to(torch.int8) if x.dtype == torch.bool else x, k, dim, largest)
    return values.to(x.dtype), indices


def _length(x: Tensor, dim: int) -> Any:
    return x.shape[dim] if x.dim() else 1


@replaces(LATE, aten.topk.default)
def topk(x: Tensor, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return _first(x, k, dim, largest)


@replaces(LATE, aten.sort.default, aten.sort.stable)
def sort(x: Tensor, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Any:
    return _first(x, _length(x, dim), dim, descending)


def _place_of_peak(x: Tensor, dim: int | None, keepdim: bool, largest: bool) -> Any:
    """A NaN is both the least and the largest, so the least is found as the negated row's largest."""
    rows, axis = (x.reshape(-1), 0) if dim is None else (x, dim)
    if (
        x.dtype not in FLOATS
        or _length(rows, axis) < LONG_ROW
        or (rows.stride(axis) != 1 and rows.numel() > LONG_ROW * rows.shape[axis])
    ):
        return NotImplemented
    values, indices = library.topk(rows if largest else -rows, 1, axis, True)
    shape = [1] * x.dim() if dim is None else indices.shape
    return [
        each.reshape(shape) if keepdim else each.squeeze(axis) for each in (values if largest else -values, indices)
    ]


@replaces(EARLY, aten.max.dim)
def largest_alone(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    """Where its place is not used, a reduction that Inductor can fuse."""
    return x.amax(dim, keepdim), None


@replaces(EARLY, aten.min.dim)
def least_alone(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    return x.amin(dim, keepdim), None


@replaces(LATE, aten.max.dim)
def largest_and_place(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    return _place_of_peak(x, dim, keepdim, largest=True)


@replaces(LATE, aten.min.dim)
def least_and_place(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    return _place_of_peak(x, dim, keepdim, largest=False)


@replaces(LATE, aten.argmax.default)
def argmax(x: Tensor, dim: int | None = None, keepdim: bool = False, largest: bool = True) -> Any:
    found = _place_of_peak(x, dim, keepdim, largest)
    return found if found is NotImplemented else found[1]


@replaces(LATE, aten.argmin.default)
def argmin(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    return argmax(x, dim, keepdim, largest=False)


@replaces(DECOMPOSITIONS, aten.multinomial.default)
def multinomial(weights: Tensor, count: int, replacement: bool = False, *, generator: Any = None) -> Any:
    """The first to arrive, if each takes an exponential time. A row whose winner has no finite weight gives -1."""
    if generator is not None or (replacement and count > 1):
        return NotImplemented
    rates = weights.to(torch.promote_types(weights.dtype, torch.float32))
    speeds, drawn = (rates / aten.exponential(rates)).topk(count)
    return (drawn + 1) * ((speeds[..., :1] > 0) & (speeds[..., :1] < math.inf)) - 1


def _at(pair: Any, place: Tensor, dim: int, keepdim: bool) -> Any:
    """The value and the index at one place in each sorted row."""
    found = [each.gather(dim, place) if each.dim() else each for each in pair]
    return found if keepdim else [each.squeeze(dim) for each in found]


@replaces(LATE, aten.kthvalue.default)
def kthvalue(x: Tensor, k: Any, dim: int = -1, keepdim: bool = False) -> Any:
    found = [each.narrow(dim, k - 1, 1) if x.dim() else each for each in _first(x, k, dim, largest=False)]
    return [(each if keepdim else each.squeeze(dim)).clone(memory_format=torch.contiguous_format) for each in found]


@replaces(LATE, aten.median.dim)
def median(x: Tensor, dim: int, keepdim: bool = False, skips_nans: bool = False) -> Any:
    """The lower of the middle two. NaNs sort last, so the first follows all the numbers."""
    numbers = (x == x).sum(dim, keepdim=True)
    middle = (numbers - 1).clamp_min(0) // 2
    return _at(sort(x, dim), middle if skips_nans else middle.where(numbers == _length(x, dim), numbers), dim, keepdim)


@replaces(LATE, aten.nanmedian.dim)
def nanmedian(x: Tensor, dim: int, keepdim: bool = False) -> Any:
    return median(x, dim, keepdim, skips_nans=True)


@replaces(LATE, aten.median.default)
def median_of_all(x: Tensor, skips_nans: bool = False) -> Any:
    return median(x.reshape(-1), 0, False, skips_nans)[0] if x.numel() else NotImplemented


@replaces(LATE, aten.nanmedian.default)
def nanmedian_of_all(x: Tensor) -> Any:
    return median_of_all(x, skips_nans=True)


@replaces(LATE, aten.mode.default)
def mode(x: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """The least of the commonest values, and the last index that it has."""
    values, indices = sort(x, dim)
    if x.dim() == 0:
        return values, indices
    places = torch.arange(x.shape[dim]).view(-1, *[1] * (x.dim() - 1 - dim % x.dim()))
    starts = places.where(values != values.roll(1, dim), 0).cummax(dim).values
    return _at((values, indices), (places - starts).argmax(dim, keepdim=True), dim, keepdim)
