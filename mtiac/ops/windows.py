"""What convolutions and their gradients share: the geometry of a window, and boxes of pixels.

Every convolution is made one of three dimensions. An image then has the strides of its group, batch, depth, height,
width and channel, and a weight those of its group, its three taps, and its inner and outer channel.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import mtiac.language as tl
from mtiac.ops.blocks import Constant, Span, Strided, span
from mtiac.ops.operands import Operand
from mtiac.runtime.jit import jit
from mtiac.target.errors import ArgumentError


class Axis(NamedTuple):
    """One dimension of space."""

    inputs: Any = 1
    outputs: Any = 1
    taps: Any = 1
    stride: Any = 1
    padding: Any = 0
    dilation: Any = 1

    def argument(self) -> "Axis":
        """What a kernel takes. The window is made of constants, which spares each step its divisions."""
        return Axis(self.inputs, self.outputs, *map(Constant, self[2:]))


def per_axis(name: str, value: Any, rank: int, least: int) -> list[int]:
    """One number serves for every axis."""
    numbers = list(value) if isinstance(value, Sequence) else [value]
    if len(numbers) not in (1, rank) or not all(isinstance(x, int | np.integer) and x >= least for x in numbers):
        raise ArgumentError(name, f"must be a whole number from {least}, or {rank} of them, not {value!r}")
    return [int(each) for each in numbers] * (rank // len(numbers))


def output_size(inputs: Any, window: Sequence[Any], extra: int, transposed: bool) -> Any:
    taps, stride, padding, dilation = window
    reach = dilation * (taps - 1) + 1 - 2 * padding
    return (inputs - 1) * stride + reach + extra if transposed else (inputs - reach) // stride + 1


def as_image(array: Operand, groups: int, depthwise: bool) -> Operand:
    """From [batch, channels, *space]. A depthwise convolution's groups take the place of its channels."""
    batch, channels, *space = array.shape
    parted = array.split((batch, groups, channels // groups, *[1] * (3 - len(space)), *space))
    return parted.permuted(2, 0, 3, 4, 5, 1) if depthwise else parted.permuted(1, 0, 3, 4, 5, 2)


def as_taps(weight: Operand, groups: int, depthwise: bool, transposed: bool) -> Operand:
    """From [outer, inner / groups, *taps], or if transposed from [inner, outer / groups, *taps]."""
    first, second, *taps = weight.shape
    parted = weight.split((groups, first // groups, second, *[1] * (3 - len(taps)), *taps))
    inner, outer = (1, 2) if transposed else (2, 1)
    return parted.permuted(outer, 3, 4, 5, inner, 0) if depthwise else parted.permuted(0, 3, 4, 5, inner, outer)


def common_period(axis: Axis) -> tuple[int, int]:
    """The divisor that stride and dilation share, and what undoes the dilation modulo the rest of the stride."""
    shared = math.gcd(axis.stride, axis.dilation)
    return shared, pow(axis.dilation // shared, -1, axis.stride // shared)


@jit
def plane(image: Any, group: Any, depth: Any) -> Strided:
    """Leaves the batch, height, width and channel."""
    strides = image.strides
    data = image.data + group * strides[0] + depth * strides[2]
    return Strided(data, (strides[1], strides[3], strides[4], strides[5]))


@jit
def tap_of(weight: Any, group: Any, taps: Any) -> Strided:
    strides = weight.strides
    data = weight.data + group * strides[0] + taps[0] * strides[1] + taps[1] * strides[2] + taps[2] * strides[3]
    return Strided(data, (strides[4], strides[5]))


@jit
def spaced(first: Any, step: Any, count: Any, BLOCK: Constant) -> Span:
    """`count` indices, `step` apart."""
    lanes = span(0, count, BLOCK)
    return Span(first + lanes.indices * step, lanes.live)


@jit
def inside(first: Any, step: Any, count: Any, size: Any, BLOCK: Constant, PADDED: Constant) -> Span:
    """Those of the spaced indices that lie in the image. Unless it is `PADDED`, all do."""
    if PADDED:
        indices, live = spaced(first, step, tl.minimum(count, tl.cdiv(size - first, step)), BLOCK)
        return Span(indices, live & (tl.arange(0, BLOCK) >= tl.cdiv(-first, step).to(tl.int32)))
    return spaced(first, step, count, BLOCK)


@jit
def as_matrix(box: Any) -> Any:
    """A row for each pixel."""
    return box.reshape(box.shape[0] * box.shape[1] * box.shape[2], box.shape[3])
