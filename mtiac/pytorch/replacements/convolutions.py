"""Convolutions, and their gradients."""

from typing import Any

import torch
from torch import Tensor

from mtiac.ops.convolve_gradient import parts_for
from mtiac.ops.launching import machine_for
from mtiac.ops.windows import output_size
from mtiac.pytorch import library
from mtiac.pytorch.internals import suggest_memory_format
from mtiac.pytorch.replacements.tables import FLOATS, LATE, aten, replaces


def _window(rank: int, *lists: list[int]) -> list[list[int]]:
    """ATen lets one number stand for every axis."""
    return [[int(number) for number in each] * (rank // len(each)) for each in lists]


@replaces(LATE, aten.convolution.default)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    extra: list[int],
    groups: int,
) -> Any:
    if x.dtype not in FLOATS or weight.numel() == 0:
        return NotImplemented
    stride, padding, dilation, extra = _window(x.dim() - 2, stride, padding, dilation, extra if transposed else [0])
    channels_last = any(suggest_memory_format(each) != torch.contiguous_format for each in (x, weight))
    if not transposed and padding[-1] and library.has_few_channels(x, groups):
        # With no border to look out for, a row of the window is one run of memory.
        x, padding = aten.constant_pad_nd(x, [padding[-1]] * 2), [*padding[:-1], 0]
    window = stride, padding, dilation, transposed, extra, int(groups)
    return library.convolution(x, weight, bias, *window, channels_last, x.dtype, None, [])


@replaces(LATE, aten.convolution_backward.default)
def convolution_backward(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    _bias_shape: Any,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    transposed: bool,
    _extra: list[int],
    groups: int,
    wanted: list[bool],
) -> Any:
    """The input's gradient is the opposite kind of convolution, with the same weights."""
    if x.dtype not in FLOATS or weight.numel() == 0:
        return NotImplemented
    window, by_x, by_weight = _window(x.dim() - 2, stride, padding, dilation), None, None
    if wanted[0]:
        axes = zip(x.shape[2:], gradient.shape[2:], weight.shape[2:], *window, strict=True)
        extra = [size - output_size(outputs, axis, 0, transposed=True) for size, outputs, *axis in axes]
        by_x = convolution(gradient, weight, None, *window, not transposed, extra, groups)
        by_x = by_x[(..., *map(slice, x.shape[2:]))] if transposed else by_x
    if wanted[1]:
        shape = [int(each) for each in weight.shape]
        parts = parts_for(machine_for({}), shape, int(groups), x.itemsize)
        pair = (gradient, x) if transposed else (x, gradient)
        by_weight = library.weight_gradient(*pair, [parts, *shape], *window, int(groups)).sum(0).to(weight.dtype)
    return by_x, by_weight, gradient.sum([0, *range(2, x.dim())]) if wanted[2] else None
