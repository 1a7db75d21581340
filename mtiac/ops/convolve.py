"""Convolutions, as sums of matrix products: one for each tap, of a shifted box of pixels and that tap's weights.

A transposed convolution is an ordinary one for each *phase*: the outputs a stride apart, which the same taps reach.
A depthwise one has nothing to sum over, so the SE multiplies in place of the DPE.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import mtiac.language as tl
from mtiac.ops import convolve_plan
from mtiac.ops.blocks import Constant, activate, digits, load, load_box, load_distinct, multiply, span, store_box
from mtiac.ops.launching import launch, machine_for
from mtiac.ops.operands import FLOATS, Operand, activation_of, choice, operand, operands_of, optional, result
from mtiac.ops.windows import (
    Axis,
    as_image,
    as_matrix,
    as_taps,
    common_period,
    inside,
    output_size,
    per_axis,
    plane,
    spaced,
    tap_of,
)
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.jit import jit
from mtiac.target.errors import ArgumentError


def convolution(
    x: Any,
    weight: Any,
    bias: Any = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    transposed: bool = False,
    output_padding: Any = 0,
    activation: Any = None,
    operands: Sequence[Any] = (),
    out: Any = None,
    **keywords: Any,
) -> Any:
    """activation(convolution + bias), of [batch, channels, *space] with one to three axes, as PyTorch defines it."""
    image = operand("x", x, FLOATS, 3, 5)
    filters = operand("weight", weight, [image.type], x.ndim, x.ndim)
    (batch, channels, *space), (first, second, *taps), rank = image.shape, filters.shape, x.ndim - 2
    transposed, (groups,) = choice("transposed", transposed, (False, True)), per_axis("groups", groups, 1, 1)
    inner, outer = (first, second * groups) if transposed else (second * groups, first)
    if first % groups or inner != channels or not all(taps):
        raise ArgumentError("weight", f"has shape {filters.shape}, unfit for {channels} channels in {groups} groups")
    steps = per_axis("stride", stride, rank, 1), per_axis("padding", padding, rank, 0)
    windows = list(zip(taps, *steps, per_axis("dilation", dilation, rank, 1), strict=True))
    extras = per_axis("output_padding", output_padding, rank, 0)
    if any(extras) and not transposed:
        raise ArgumentError("output_padding", "goes only with transposed=True")
    sizes = [output_size(n, each, extra, transposed) for n, each, extra in zip(space, windows, extras, strict=True)]
    if min(sizes) < 1:
        raise ArgumentError("x", f"has shape {image.shape}, which is too small for this window and padding")
    shape, function = (batch, outer, *sizes), activation_of(activation)
    shift, others = optional("bias", bias, (outer,)), operands_of(operands, shape, function)
    shift = shift and shift[(slice(None), *[None] * rank)].broadcast(shape)
    order = (0, *range(2, x.ndim), 1) if image.strides[1] == 1 else None
    target = result("out", out, shape, (image.type, *FLOATS), [image, filters, shift, *others], order=order)

    depthwise = channels == groups > 1
    axes = [Axis()] * (3 - rank) + [Axis(n, m, *each) for n, m, each in zip(space, sizes, windows, strict=True)]
    image, filters = as_image(image, groups, depthwise), as_taps(filters, groups, depthwise, transposed)
    if not (depthwise or transposed):
        image, filters, axes[2] = _with_rows_as_channels(image, filters, axes[2])
    results = [each and as_image(each, groups, depthwise) for each in (target, shift, *others)]
    _launch(image, filters, results, axes, depthwise, transposed, function, keywords)
    return target.array


def _with_rows_as_channels(image: Operand, filters: Operand, axis: Axis) -> tuple[Operand, Operand, Axis]:
    """Where a row of the window runs straight through memory, it is one tap with more channels."""
    channels, (*outer, across, channel), (*others, tap, inner, column) = image.shape[-1], image.strides, filters.strides
    if channels == 1:
        channel, inner = across * axis.dilation, tap
    if axis.padding or (across * axis.dilation, tap) != (channel * channels, inner * channels):
        return image, filters, axis
    width, joined = (axis.outputs - 1) * axis.stride + 1, channels * axis.taps
    return (
        image.restrided((*image.shape[:-2], width, joined), (*outer, across, channel)),
        filters.restrided((*filters.shape[:-3], 1, joined, filters.shape[-1]), (*others, 0, inner, column)),
        axis._replace(taps=1),
    )


def _launch(
    image: Operand,
    filters: Operand,
    results: Sequence[Any],
    axes: Sequence[Axis],
    depthwise: bool,
    transposed: bool,
    function: Any,
    keywords: Mapping[str, Any],
) -> None:
    (out, bias, *others), machine = results, machine_for(keywords)
    (groups, batch, *_, columns), inner = out.shape, filters.shape[-2]
    phases = [each.stride if transposed else 1 for each in axes]
    planes, *area = (cdiv(axis.outputs, each) for axis, each in zip(axes, phases, strict=True))
    work = convolve_plan.Work(
        repeats=max(groups, 1) * math.prod(phases),
        planes=planes,
        pixels=(max(batch, 1), area[0], area[1]),
        inner=max(inner, 1),
        columns=max(columns, 1),
        taps=math.prod(cdiv(axis.taps, each) for axis, each in zip(axes, phases, strict=True)),
        element_bytes=image.layout.itemsize,
        epilogue_commands=1 + len(others) + 2 * bool(function),
        epilogue_bytes=sum(each.layout.itemsize for each in (out, *others) if any(each.strides[1:-1])),
        depthwise=depthwise,
    )
    plan = convolve_plan.best_plan(work, machine)
    boxes = [cdiv(size, side) for size, side in zip(work.pixels, plan.box, strict=True)]
    launch(
        convolution_kernel,
        machine.chip.pes if out.layout.size else 0,
        {"cache_tiles": False, **keywords},  # the plan has spent local memory already
        x=image.argument(),
        weight=filters.argument(),
        bias=bias and bias.argument(),
        operands=tuple(each.argument() for each in others),
        out=out.argument(),
        axes=tuple(each.argument() for each in axes),
        periods=tuple(map(common_period, axes)) if transposed else None,
        sizes=(batch, inner, columns),
        jobs=(*phases, groups, cdiv(columns, plan.columns * plan.share_pixels)),
        boxes=(boxes[0], planes, *boxes[1:]),
        TILE=(plan.inner, plan.columns),
        BLOCKS=(*plan.box, next_power_of_2(plan.inner), next_power_of_2(plan.columns)),
        PARTS=cdiv(inner, plan.inner),
        PADDED=tuple(transposed or each.padding > 0 for each in axes),
        TEAM=(plan.share_weights, plan.share_pixels),
        DEPTHWISE=depthwise,
        ACTIVATION=function,
    )


class _Line(NamedTuple):
    """Along one axis, the outputs of a box and what they read. Each pair is a first index and a step."""

    count: Any
    outputs: Any
    inputs: Any  # that the first tap reads
    size: Any  # of the input
    taps: Any  # how many
    weights: Any
    reach: Any  # from one tap's inputs to the next one's


@jit
def _line(axis: Any, periods: Any, AXIS: Constant, phase: Any, first: Any) -> _Line:
    if periods is None:
        inputs = (first * axis.stride - axis.padding, axis.stride)
        return _Line(axis.outputs - first, (first, 1), inputs, axis.inputs, axis.taps, (0, 1), axis.dilation)
    # Tap t reaches this phase if t * dilation = phase + padding, modulo the stride.
    (shared, inverse), place = periods[AXIS], phase + axis.padding
    period = axis.stride // shared
    tap = place // shared * inverse % period
    return _Line(
        tl.cdiv(axis.outputs - phase, axis.stride) - first,
        (phase + first * axis.stride, axis.stride),
        (first + (place - tap * axis.dilation) // axis.stride, 1),
        axis.inputs,
        tl.where(place % shared == 0, tl.cdiv(axis.taps - tap, period), 0),
        (tap, period),
        -(axis.dilation // shared),
    )


@jit
def _read_by(line: _Line, tap: Any, BLOCK: Constant, PADDED: Constant) -> Any:
    return inside(line.inputs[0] + tap * line.reach, line.inputs[1], line.count, line.size, BLOCK, PADDED)


@jit
def _channels(part: Any, count: Any, TILE: Constant, BLOCK: Constant) -> Any:
    left = count - part * TILE
    return span(part * TILE, left if TILE == BLOCK else tl.minimum(left, TILE), BLOCK)


@jit
def _operand(image: Any, group: Any, level: Any, box: Any) -> Any:
    return load_distinct(plane(image, group, level), box, image.strides[1:2] + image.strides[3:])


@jit
def convolution_kernel(
    x: Any,
    weight: Any,
    bias: Any,
    operands: Any,
    out: Any,
    axes: Any,
    periods: Any,
    sizes: Any,
    jobs: Any,
    boxes: Any,
    TILE: Constant,
    BLOCKS: Constant,
    PARTS: Constant,
    PADDED: Constant,
    TEAM: Constant,
    DEPTHWISE: Constant,
    ACTIVATION: Constant,
) -> None:
    """A program is a PE's whole share. `TEAM` says how many PEs share weights, and how many share pixels."""
    batch, depth, width = sizes
    ways = TEAM[0]
    pe, rounds = tl.program_id(0).to(tl.int64), tl.cdiv(boxes[0] * boxes[1] * boxes[2] * boxes[3], ways)
    count = jobs[0] * jobs[1] * jobs[2] * jobs[3] * jobs[4] * rounds * TEAM[1]
    for job in range(pe // ways, count, tl.num_programs(0) // ways):
        phase_z, phase_y, phase_x, group, column, round_, seat = digits(job, (*jobs, rounds, TEAM[1]))
        column = column * TEAM[1] + seat
        image, z, y, x_ = digits(round_ * ways + pe % ways, boxes)
        deep = _line(axes[0], periods, 0, phase_z, z)
        down = _line(axes[1], periods, 1, phase_y, y * BLOCKS[1])
        across = _line(axes[2], periods, 2, phase_x, x_ * BLOCKS[2])
        images = tl.where(deep.count > 0, batch - image * BLOCKS[0], 0)
        columns = _channels(column, width, TILE[1], BLOCKS[4])
        steps = (deep.taps, down.taps, across.taps, PARTS)
        total = tl.zeros((BLOCKS[0] * BLOCKS[1] * BLOCKS[2], BLOCKS[4]), tl.float32)
        for step in range(steps[0] * steps[1] * steps[2] * steps[3]):
            tap_z, tap_y, tap_x, part = digits(step, steps)
            level, inner = deep.inputs[0] + tap_z * deep.reach, _channels(part, depth, TILE[0], BLOCKS[3])
            present = tl.where((level >= 0) & (level < deep.size), images, 0) if PADDED[0] else images
            box = (
                span(image * BLOCKS[0], present, BLOCKS[0]),
                _read_by(down, tap_y, BLOCKS[1], PADDED[1]),
                _read_by(across, tap_x, BLOCKS[2], PADDED[2]),
                columns if DEPTHWISE else inner,
            )
            taps = [
                line.weights[0] + tap * line.weights[1] for line, tap in ((deep, tap_z), (down, tap_y), (across, tap_x))
            ]
            pixels = as_matrix(load_box(plane(x, group, level), box, "down" if TEAM[1] > 1 else None))
            weights = load(tap_of(weight, group, taps), inner, columns, "right" if TEAM[0] > 1 else None)
            if DEPTHWISE:
                total += pixels.to(tl.float32) * weights.to(tl.float32)
            elif pixels.dtype == tl.float32:  # the total is rounded once, and not for each product of BF16 parts
                total = tl.fma(multiply(pixels, weights), 1.0, total)
            else:
                total = multiply(pixels, weights, total)
        box = (
            span(image * BLOCKS[0], images, BLOCKS[0]),
            spaced(*down.outputs, down.count, BLOCKS[1]),
            spaced(*across.outputs, across.count, BLOCKS[2]),
            columns,
        )
        values, level = tl.reshape(total, (BLOCKS[0], BLOCKS[1], BLOCKS[2], BLOCKS[4])), deep.outputs[0]
        if bias is not None:
            values += _operand(bias, group, level, box)
        others = [_operand(each, group, level, box) for each in operands]
        store_box(plane(out, group, level), box, activate(values, ACTIVATION, others))
