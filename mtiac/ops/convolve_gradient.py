"""The gradient of a convolution's weights: for each tap, a matrix product that sums over all the pixels."""

import math
from collections.abc import Sequence
from typing import Any

import mtiac.language as tl
from mtiac.ops.blocks import Constant, Strided, digits, load_box, multiply, span, store
from mtiac.ops.convolve_plan import boxes
from mtiac.ops.launching import block_elements, launch, machine_for, power_of_2_within
from mtiac.ops.operands import FLOATS, operand
from mtiac.ops.windows import Axis, as_image, as_matrix, as_taps, inside, plane, tap_of
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.jit import jit
from mtiac.target.machine import Machine


def _tile(machine: Machine, inner: int, outer: int, element_bytes: int) -> tuple[int, int]:
    """Of the inner and the outer channels."""
    side = power_of_2_within(math.isqrt(block_elements(machine) * 4 // element_bytes))
    return min(next_power_of_2(max(inner, 1)), side), min(next_power_of_2(max(outer, 1)), side)


def parts_for(machine: Machine, shape: Sequence[int], groups: int, element_bytes: int) -> int:
    """Into how many parts to cut the pixels, so that a weight of this shape gives every PE work."""
    outer, inner, *taps = shape
    groups, outer = (outer // groups, groups) if inner == 1 < groups else (groups, outer // groups)
    tiles = math.prod(map(cdiv, (inner, outer), _tile(machine, inner, outer, element_bytes)))
    return max(machine.chip.pes // max(groups * tiles * math.prod(taps), 1), 1)


def weight_gradient(
    x: Any, gradient: Any, window: Sequence[Sequence[int]], groups: int, out: Any, **keywords: Any
) -> None:
    """`window` has the strides, paddings and dilations. `out` is [parts, *weight], whose parts add up to it."""
    image, change, target = operand("x", x, FLOATS), operand("gradient", gradient, FLOATS), operand("out", out, FLOATS)
    if not target.layout.size:
        return
    sizes = image.shape[2:], change.shape[2:], target.shape[3:]
    axes = [Axis()] * (5 - x.ndim) + [Axis(*each) for each in zip(*sizes, *window, strict=True)]
    depthwise, machine = image.shape[1] == groups > 1, machine_for(keywords)
    image, change = as_image(image, groups, depthwise), as_image(change, groups, depthwise)
    weight = as_taps(target[0], groups, depthwise, transposed=False)
    (groups, *taps, inner, outer), (_, batch, planes, *area, _) = weight.shape, change.shape
    tile, pixels = _tile(machine, inner, outer, image.layout.itemsize), (max(batch, 1), *area)
    most = 4 * block_elements(machine) // (image.layout.itemsize**2 * max(*tile, machine.dpe.tile))
    box = max(boxes(pixels, 1, max(most, 1)), key=math.prod)
    counts = [cdiv(size, side) for size, side in zip((batch, *area), box, strict=True)]
    jobs = (target.shape[0], groups, *taps, cdiv(inner, tile[0]), cdiv(outer, tile[1]))
    launch(
        weight_gradient_kernel,
        math.prod(jobs),
        keywords,
        x=image.argument(),
        gradient=change.argument(),
        out=weight.argument(),
        part_stride=target.strides[0],
        axes=tuple(each.argument() for each in axes),
        sizes=(batch, inner, outer),
        jobs=jobs,
        boxes=(counts[0], planes, *counts[1:]),
        BLOCKS=(*box, *tile),
        PADDED=tuple(each.padding > 0 for each in axes),
        DEPTHWISE=depthwise,
    )


@jit
def _read_by(axis: Any, first: Any, tap: Any, BLOCK: Constant, PADDED: Constant) -> Any:
    start = first * axis.stride - axis.padding + tap * axis.dilation
    return inside(start, axis.stride, axis.outputs - first, axis.inputs, BLOCK, PADDED)


@jit
def weight_gradient_kernel(
    x: Any,
    gradient: Any,
    out: Any,
    part_stride: Any,
    axes: Any,
    sizes: Any,
    jobs: Any,
    boxes: Any,
    BLOCKS: Constant,
    PADDED: Constant,
    DEPTHWISE: Constant,
) -> None:
    (batch, depth, width), (deep, down, across) = sizes, axes
    part, group, tap_z, tap_y, tap_x, row, column = digits(tl.program_id(0), jobs)
    inner = span(row * BLOCKS[3], depth - row * BLOCKS[3], BLOCKS[3])
    outer = span(column * BLOCKS[4], width - column * BLOCKS[4], BLOCKS[4])
    total = tl.zeros(BLOCKS[3:], tl.float32)
    for number in range(part, boxes[0] * boxes[1] * boxes[2] * boxes[3], jobs[0]):
        image, z, top, left = digits(number, boxes)
        image, top, left = image * BLOCKS[0], top * BLOCKS[1], left * BLOCKS[2]
        level = z * deep.stride - deep.padding + tap_z * deep.dilation
        images = span(image, tl.where((level >= 0) & (level < deep.inputs), batch - image, 0), BLOCKS[0])
        read = _read_by(down, top, tap_y, BLOCKS[1], PADDED[1]), _read_by(across, left, tap_x, BLOCKS[2], PADDED[2])
        written = span(top, down.outputs - top, BLOCKS[1]), span(left, across.outputs - left, BLOCKS[2])
        pixels = as_matrix(load_box(plane(x, group, level), (images, *read, outer if DEPTHWISE else inner)))
        changes = as_matrix(load_box(plane(gradient, group, z), (images, *written, outer)))
        if DEPTHWISE:
            total += tl.sum(pixels.to(tl.float32) * changes.to(tl.float32), 0, keep_dims=True)
        else:
            total = multiply(pixels.T, changes, total)
    own = Strided(out.data + part * part_stride, out.strides)
    store(tap_of(own, group, (tap_z, tap_y, tap_x)), inner, outer, total)
