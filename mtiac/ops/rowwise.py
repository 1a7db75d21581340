"""Operations that reduce each row and then rewrite it: softmax, norms and quantisation.

A program takes a block of rows. It keeps their first block of columns, which is usually all of them; wider rows are
read again for each pass.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import mtiac.language as tl
from mtiac.ops.blocks import INFINITY, Constant, Span, activate, load, pick, span, store
from mtiac.ops.launching import block_elements, launch, machine_for
from mtiac.ops.operands import FLOATS, Operand, activation_of, axis_of, fold_rows, number, operand, optional, result
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.jit import jit
from mtiac.target.errors import ArgumentError
from mtiac.target.machine import Machine

PROGRAMS_PER_PE = 16  # so that the first load and the last store, which nothing overlaps, are a small part
ROUNDER = Constant(1.5 * 2**10)  # adding it leaves the nearest integer in an FP16's low bits


def softmax(x: Any, axis: int = -1, *, out: Any = None, **keywords: Any) -> Any:
    """The softmax of `x` along one axis."""
    source = operand("x", x, FLOATS, least_rank=1)
    axis = axis_of(axis, x.ndim)
    target = result("out", out, source.shape, (source.type, *FLOATS), [source], in_place=True)
    _launch(softmax_kernel, {"x": source.moved(axis, -1), "out": target.moved(axis, -1)}, keywords)
    return target.array


def layer_norm(
    x: Any,
    weight: Any = None,
    bias: Any = None,
    *,
    eps: float = 1e-5,
    activation: str | None = None,
    out: Any = None,
    **keywords: Any,
) -> Any:
    """activation((x - mean) / sqrt(variance + eps) * weight + bias), over the last axis."""
    return _norm(x, weight, bias, eps, activation, out, keywords, centre=True)


def rms_norm(
    x: Any, weight: Any = None, *, eps: float = 1e-6, activation: str | None = None, out: Any = None, **keywords: Any
) -> Any:
    """activation(x / sqrt(mean(x * x) + eps) * weight), over the last axis."""
    return _norm(x, weight, None, eps, activation, out, keywords, centre=False)


def quantize_rows(x: Any, *, out: Any = None, out_scale: Any = None, **keywords: Any) -> tuple[Any, Any]:
    """INT8 values, and an FP32 scale for each row, such that x is about `values * scale[..., None]`."""
    source = operand("x", x, FLOATS, least_rank=1)
    values = result("out", out, source.shape, ["int8"], [source])
    scale = result("out_scale", out_scale, source.shape[:-1], ["float32"], [source, values])
    _launch(quantize_kernel, {"x": source, "out": values, "out_scale": scale[..., None]}, keywords)
    return values.array, scale.array


def _norm(
    x: Any, weight: Any, bias: Any, eps: float, activation: Any, out: Any, keywords: Mapping[str, Any], centre: bool
) -> Any:
    source = operand("x", x, FLOATS, least_rank=1)
    gain, shift = optional("weight", weight, source.shape[-1:]), optional("bias", bias, source.shape[-1:])
    target = result("out", out, source.shape, (source.type, *FLOATS), [source, gain, shift], in_place=True)
    if number("eps", eps) < 0:
        raise ArgumentError("eps", f"is {eps}, and must not be negative")
    _launch(
        norm_kernel,
        {"x": source, "out": target},
        keywords,
        weight=gain and gain[None].argument(),
        bias=shift and shift[None].argument(),
        eps=float(eps),
        CENTRE=centre,
        ACTIVATION=activation_of(activation),
    )
    return target.array


def _launch(kernel: Any, arrays: Mapping[str, Operand], keywords: Mapping[str, Any], **others: Any) -> None:
    given = {name: each[None] for name, each in arrays.items()}
    width = given["x"].shape[-1]
    (*batch, rows), strides = fold_rows(given["x"].shape[:-1], {name: each.strides for name, each in given.items()})
    across = strides["x"][-2] == 1 and width > 1
    block = _block(machine_for(keywords), math.prod(batch), rows, width, across)
    arguments = {name: each.argument(strides[name]) for name, each in given.items()}
    programs = math.prod(batch) * cdiv(rows, block[0])
    sizes = (tuple(batch), rows, width, Constant(block), Constant(width > block[1]))
    launch(kernel, programs, keywords, **arguments, sizes=sizes, **others)


def _block(machine: Machine, matrices: int, rows: int, width: int, across: bool) -> tuple[int, int]:
    """Rows and columns. If memory runs `across` the rows, a block takes enough of them to fill a beat."""
    elements = block_elements(machine)
    fewest = min(machine.fabric.beat, next_power_of_2(max(rows, 1)), elements) if across else 1
    columns = min(next_power_of_2(max(width, 1)), elements // fewest)
    share = cdiv(matrices * rows, machine.chip.pes * PROGRAMS_PER_PE)
    return max(min(next_power_of_2(min(share, rows)), elements // columns), fewest), columns


class _Rows(NamedTuple):
    """A program's part of x."""

    x: Any
    matrix: Any  # its number in the batch
    batch: Any
    rows: Span
    columns: Span  # of the head
    head: Any
    width: Any  # of a row, or None if the head is all of it


@jit
def _take_rows(x: Any, batch: Any, height: Any, width: Any, BLOCK: Constant, WIDE: Constant) -> _Rows:
    matrix, first = 0, tl.program_id(0).to(tl.int64) * BLOCK[0]
    if len(batch) > 0:
        padded = tl.cdiv(height, BLOCK[0]) * BLOCK[0]
        matrix, first = first // padded, first % padded
    x, rows, columns = pick(x, matrix, batch), span(first, height - first, BLOCK[0]), span(0, width, BLOCK[1])
    return _Rows(x, matrix, batch, rows, columns, load(x, rows, columns).to(tl.float32), width if WIDE else None)


@jit
def _reduce_block(values: Any, columns: Span, MAX: Constant) -> Any:
    if MAX:
        return tl.max(tl.where(columns.live[None, :], values, -INFINITY), 1, keep_dims=True)
    return tl.sum(tl.where(columns.live[None, :], values, 0.0), 1, keep_dims=True)


@jit
def _reduce(part: Any, term: Any, argument: Any, MAX: Constant = False) -> Any:
    """Each row's sum, or maximum, of term(x, argument)."""
    total = _reduce_block(term(part.head, argument), part.columns, MAX)
    if part.width is not None:
        for first in range(part.head.shape[1], part.width, part.head.shape[1]):
            columns = span(first, part.width - first, part.head.shape[1])
            more = _reduce_block(term(load(part.x, part.rows, columns).to(tl.float32), argument), columns, MAX)
            total = tl.maximum(total, more) if MAX else total + more
    return total


@jit
def _rewrite(part: Any, out: Any, formula: Any, arguments: Any) -> None:
    """Stores formula(x, columns, *arguments)."""
    out = pick(out, part.matrix, part.batch)
    store(out, part.rows, part.columns, formula(part.head, part.columns, *arguments))
    if part.width is not None:
        for first in range(part.head.shape[1], part.width, part.head.shape[1]):
            columns = span(first, part.width - first, part.head.shape[1])
            values = load(part.x, part.rows, columns).to(tl.float32)
            store(out, part.rows, columns, formula(values, columns, *arguments))


@jit
def _itself(x: Any, _: None) -> Any:
    return x


@jit
def _magnitude(x: Any, _: None) -> Any:
    return tl.abs(x)


@jit
def _exponential(x: Any, peak: Any) -> Any:
    return tl.exp(x - peak)


@jit
def _centred(x: Any, mean: Any) -> Any:
    return x if mean is None else x - mean


@jit
def _square(x: Any, mean: Any) -> Any:
    return _centred(x, mean) * _centred(x, mean)


@jit
def _probability(x: Any, columns: Span, peak: Any, total: Any) -> Any:
    return _exponential(x, peak) / total


@jit
def _normalised(x: Any, columns: Span, mean: Any, scale: Any, weight: Any, bias: Any, ACTIVATION: Constant) -> Any:
    y = _centred(x, mean) * scale
    if weight is not None:
        y *= load(weight, span(0, 1, 1), columns).to(tl.float32)
    if bias is not None:
        y += load(bias, span(0, 1, 1), columns).to(tl.float32)
    return activate(y, ACTIVATION)


@jit
def _quantised(x: Any, columns: Span, peak: Any) -> Any:
    with tl.mtia.on_core(0):  # type: ignore[attr-defined]
        rounded = (x / peak * 127 + ROUNDER).to(tl.float16)
    return rounded.to(tl.int16, bitcast=True).to(tl.int8)


@jit
def softmax_kernel(x: Any, out: Any, sizes: Any) -> None:
    part = _take_rows(x, *sizes)
    peak = _reduce(part, _itself, None, MAX=True)
    _rewrite(part, out, _probability, (peak, _reduce(part, _exponential, peak)))


@jit
def norm_kernel(
    x: Any, weight: Any, bias: Any, out: Any, sizes: Any, eps: Any, CENTRE: Constant, ACTIVATION: Constant
) -> None:
    part, width = _take_rows(x, *sizes), sizes[2]
    mean = _reduce(part, _itself, None) * (1.0 / width) if CENTRE else None
    scale = tl.rsqrt(_reduce(part, _square, mean) * (1.0 / width) + eps)
    _rewrite(part, out, _normalised, (mean, scale, weight, bias, ACTIVATION))


@jit
def quantize_kernel(x: Any, out: Any, out_scale: Any, sizes: Any) -> None:
    """The scalar core issues all of the SE's work, which so runs ahead while the vector core narrows to INT8."""
    part = _take_rows(x, *sizes)
    with tl.mtia.on_core(0):  # type: ignore[attr-defined]
        peak = tl.maximum(_reduce(part, _magnitude, None, MAX=True), 0.0)
        scale, divisor = peak / 127, tl.where(peak > 0, peak, 1.0)
    _rewrite(part, out, _quantised, (divisor,))
    store(pick(out_scale, part.matrix, part.batch), part.rows, span(0, 1, 1), scale)
