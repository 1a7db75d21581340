"""Embedding bags: each program gathers the rows of one bag by indexed DMA, and pools them."""

from typing import Any

import mtiac.language as tl
from mtiac.ops.blocks import INFINITY, Constant, Span, load, segment, span, store
from mtiac.ops.launching import block_elements, launch, machine_for, power_of_2_within
from mtiac.ops.operands import FLOATS, INDICES, choice, operand, optional, result
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.jit import jit
from mtiac.target.errors import ArgumentError
from mtiac.target.machine import Machine


def embedding_bag(
    table: Any,
    indices: Any,
    offsets: Any,
    *,
    mode: str = "sum",
    weights: Any = None,
    out: Any = None,
    **keywords: Any,
) -> Any:
    """The sum, mean or max of the rows of `table` that each bag names. Bag i starts at indices[offsets[i]]."""
    rows = operand("table", table, FLOATS, 2, 2)
    names, starts = operand("indices", indices, INDICES, 1, 1), operand("offsets", offsets, INDICES, 1, 1)
    factors, mode = optional("weights", weights, names.shape), choice("mode", mode, ("sum", "mean", "max"))
    if factors and mode != "sum":
        raise ArgumentError("weights", f'goes only with mode="sum", not {mode!r}')
    (height, width), (count,), (bags,) = rows.shape, names.shape, starts.shape
    target = result("out", out, (bags, width), (rows.type, *FLOATS), [rows, names, starts, factors])

    chunk, columns = bag_blocks(machine_for(keywords), width, count, bags)
    launch(
        embedding_bag_kernel,
        bags * cdiv(width, columns),
        keywords,
        table=rows.argument(),
        indices=names.argument(),
        offsets=starts.argument(),
        weights=factors and factors[:, None].argument(),
        out=target.argument(),
        sizes=(height, width, count, bags),
        MODE=mode,
        CHUNK=chunk,
        COLUMNS=columns,
        SPLIT=width > columns,
    )
    return target.array


def bag_blocks(machine: Machine, width: int, count: int, bags: int) -> tuple[int, int]:
    """Rows and columns. A typical bag takes one gather, and the SE pools a gather in one command."""
    elements = block_elements(machine)
    columns, typical = (
        min(next_power_of_2(max(width, 1)), elements),
        next_power_of_2(max(2 * cdiv(count, max(bags, 1)), 1)),
    )
    return min(typical, elements // columns, power_of_2_within(machine.se.max_rows)), columns


@jit(debug=True)
def embedding_bag_kernel(
    table: Any,
    indices: Any,
    offsets: Any,
    weights: Any,
    out: Any,
    sizes: Any,
    MODE: Constant,
    CHUNK: Constant,
    COLUMNS: Constant,
    SPLIT: Constant,
) -> None:
    height, width, count, bags = sizes
    bag, left = (tl.program_id(0) % bags, tl.program_id(0) // bags * COLUMNS) if SPLIT else (tl.program_id(0), 0)
    columns = span(left, width - left, COLUMNS)
    pool_bag(table, indices, offsets, weights, out, bag, columns, (height, count, bags), MODE, CHUNK)


@jit
def pool_bag(
    table: Any,
    indices: Any,
    offsets: Any,
    weights: Any,
    out: Any,
    bag: Any,
    columns: Span,
    sizes: Any,
    MODE: Constant,
    CHUNK: Constant,
) -> None:
    height, count, bags = sizes
    start, length = segment(offsets, bag, bags, count)
    pooled = pooled_rows(table, indices, weights, start, length, columns, height, MODE, CHUNK)
    store(out, span(bag, 1, 1), columns, pooled)


@jit
def pooled_rows(
    table: Any,
    indices: Any,
    weights: Any,
    start: Any,
    length: Any,
    columns: Span,
    height: Any,
    MODE: Constant,
    CHUNK: Constant,
) -> Any:
    pooled = tl.full((1, columns.live.shape[0]), -INFINITY if MODE == "max" else 0.0, tl.float32)
    for done in range(0, length, CHUNK):
        slots = span(start + done, length - done, CHUNK)
        names = tl.load(indices.data + slots.indices * indices.strides[0], slots.live, 0).to(tl.int64)
        tl.device_assert((names >= 0) & (names < height), "`indices` names a row that `table` lacks", slots.live)
        rows = load(table, Span(names, slots.live), columns).to(tl.float32)
        if weights is not None:
            rows *= load(weights, slots, span(0, 1, 1)).to(tl.float32)
        if MODE == "max":
            pooled = tl.maximum(pooled, tl.max(tl.where(slots.live[:, None], rows, -INFINITY), 0, keep_dims=True))
        else:
            pooled += tl.sum(tl.where(slots.live[:, None], rows, 0.0), 0, keep_dims=True)
    if MODE == "mean":
        pooled /= tl.maximum(length, 1).to(tl.float32)
    elif MODE == "max":
        pooled = tl.where(length > 0, pooled, 0.0)
    return pooled
