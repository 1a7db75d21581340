"""Fused attention: a block of queries meets the keys block by block, so that no score ever leaves the PE."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import mtiac.language as tl
from mtiac.ops.blocks import INFINITY, Constant, Span, Strided, activate, load, multiply, pick, segment, span, store
from mtiac.ops.launching import launch, machine_for
from mtiac.ops.operands import (
    FLOATS,
    INDICES,
    Operand,
    activation_of,
    choice,
    common_batch,
    fold_rows,
    number,
    operand,
    optional,
    result,
)
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.jit import jit
from mtiac.target.costs import SPLIT_BYTES
from mtiac.target.errors import ArgumentError
from mtiac.target.machine import Machine

LOWEST = Constant(-3.4028234663852886e38)  # of FP32. As a row's first peak, it keeps -inf from meeting -inf.


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    causal: bool = False,
    scale: float | None = None,
    bias: Any = None,
    activation: str | None = None,
    out: Any = None,
    **keywords: Any,
) -> Any:
    """softmax(q @ k.T * scale + bias) @ v, for arrays of shape [..., positions, features]."""
    query, key, value = _operands(q, k, v, 2, 64, positions=-2)
    batch, queries = common_batch(query, key, value), query.shape[-2]
    added = optional("bias", bias, (*batch, queries, key.shape[-2]))
    target = result("out", out, (*batch, queries, value.shape[-1]), (query.type, *FLOATS), [query, key, value, added])
    arrays = [each.broadcast((*batch, *each.shape[-2:])) for each in (query, key, value, target)]
    if batch and not choice("causal", causal, (False, True)) and not any(each.strides[-3] for each in arrays[1:3]):
        arrays, added = _with_heads_as_queries(arrays, added)
    _launch(arrays, added, None, causal, scale, activation, keywords)
    return target.array


def _with_heads_as_queries(arrays: list[Operand], bias: Operand | None) -> tuple[list[Operand], Operand | None]:
    """Heads that share their keys become one with more queries, strides permitting, so that the keys are read once."""
    q, k, v, out = arrays
    heads = q.shape[-3:-1]
    shape, strides = fold_rows(heads, {each.name: each.strides[-3:] for each in (q, out, bias) if each})
    if len(shape) == len(heads):
        return arrays, bias

    def folded(array: Operand) -> Operand:
        return array.restrided(
            (*array.shape[:-3], *shape, array.shape[-1]), (*array.strides[:-3], *strides[array.name])
        )

    k, v = (
        each.restrided((*each.shape[:-3], *each.shape[-2:]), (*each.strides[:-3], *each.strides[-2:]))
        for each in (k, v)
    )
    return [folded(q), k, v, folded(out)], bias and folded(bias)


def jagged_attention(
    q: Any,
    k: Any,
    v: Any,
    offsets: Any,
    *,
    causal: bool = False,
    scale: float | None = None,
    activation: str | None = None,
    out: Any = None,
    **keywords: Any,
) -> Any:
    """Attention within sequences laid end to end, in arrays of shape [tokens, heads, features]."""
    query, key, value = _operands(q, k, v, 3, 3, positions=0)
    starts, (tokens, heads, _) = operand("offsets", offsets, INDICES, 1, 1), query.shape
    if key.shape[0] != tokens:
        raise ArgumentError("k", f"has {key.shape[0]} tokens, and `q` has {tokens}")
    if tokens and not starts.shape[0]:
        raise ArgumentError("offsets", f"is empty, so the {tokens} tokens are in no sequence")
    target = result("out", out, (tokens, heads, value.shape[-1]), (query.type, *FLOATS), [query, key, value, starts])
    arrays = [each.broadcast((tokens, heads, each.shape[-1])).moved(0, 1) for each in (query, key, value, target)]
    _launch(arrays, None, starts, causal, scale, activation, keywords)
    return target.array


def _operands(q: Any, k: Any, v: Any, *ranks: int, positions: int) -> tuple[Operand, Operand, Operand]:
    query = operand("q", q, FLOATS, *ranks)
    key, value = operand("k", k, [query.type], *ranks), operand("v", v, [query.type], *ranks)
    if key.shape[-1] != query.shape[-1]:
        raise ArgumentError("k", f"has {key.shape[-1]} features, and `q` has {query.shape[-1]}")
    if value.shape[positions] != key.shape[positions]:
        raise ArgumentError("v", f"has {value.shape[positions]} positions, and `k` has {key.shape[positions]}")
    return query, key, value


def _launch(
    arrays: list[Operand],
    bias: Operand | None,
    offsets: Operand | None,
    causal: Any,
    scale: Any,
    activation: Any,
    keywords: Mapping[str, Any],
) -> None:
    q, _, v, out = arrays
    (*batch, queries, depth), (keys, width) = q.shape, v.shape[-2:]
    sequences, heads = offsets.shape[0] if offsets else 1, math.prod(batch)
    # The host does not read the offsets, so it plans for twice the mean length. Programs loop over anything longer.
    rows, columns = (min(size, 2 * cdiv(size, max(sequences, 1))) for size in (queries, keys))
    blocks = _blocks(
        machine_for(keywords), heads * sequences, rows, columns, depth, width, q.layout.itemsize, bool(bias)
    )
    turns = cdiv(rows, blocks.QUERIES) if out.layout.size else 0
    scale = max(depth, 1) ** -0.5 if scale is None else number("scale", scale)
    can_wait = scale > 0 and not bias and activation is None and q.type != "float32"
    launch(
        attention_kernel,
        heads * sequences * turns,
        keywords,
        **{each.name: each.argument() for each in arrays},
        bias=bias and bias.argument(),
        offsets=offsets and offsets.argument(),
        batch=tuple(batch),
        counts=(heads, sequences, turns),
        sizes=(queries, keys, depth, width),
        scales=(None, scale) if can_wait else (scale, None),
        BLOCKS=blocks,
        CAUSAL=choice("causal", causal, (False, True)),
        ACTIVATION=activation_of(activation),
    )


class _Blocks(NamedTuple):
    QUERIES: int
    KEYS: int
    DEPTH: int  # the features of q and k
    WIDTH: int  # those of v


def _blocks(
    machine: Machine, heads: int, queries: int, keys: int, depth: int, width: int, element_bytes: int, biased: bool
) -> _Blocks:
    """The largest blocks that leave room to overlap loads and products, and still give every PE a program."""
    tile, depth, width = machine.dpe.tile, next_power_of_2(max(depth, 1)), next_power_of_2(max(width, 1))
    part_bytes = SPLIT_BYTES if element_bytes == 4 else 0

    def local_bytes(rows: int, columns: int) -> int:
        query = rows * depth * (2 * element_bytes + part_bytes)
        keys_and_values = columns * (depth + width) * (3 * element_bytes + part_bytes)
        scores = rows * columns * (2 * 4 + 2 * element_bytes + 2 * 4 * biased + part_bytes)
        return query + keys_and_values + scores + rows * width * 4

    def rank(sides: tuple[int, int]) -> tuple[int, ...]:
        idle = max(machine.chip.pes - heads * cdiv(queries, max(sides[0], tile)), 0)
        # Few keys make the rescaling frequent; beyond that queries come first, as each block of them loads all keys.
        return max(local_bytes(*sides), machine.local.bytes), idle, -min(*sides, 2 * tile), -sides[0], -sides[1]

    heights, widths = (
        [side for side in (tile // 2, tile, 2 * tile, 4 * tile) if side < 2 * max(size, tile)]
        for size in (queries, keys)
    )
    return _Blocks(*min(itertools.product(heights, widths), key=rank), depth, width)


class _Head(NamedTuple):
    """What a block of queries attends to."""

    k: Any
    v: Any
    bias: Any
    depth: Span
    width: Span
    scale: Any
    late_scale: Any  # in its place, if it can wait for the multiply-add that subtracts the peak


@jit
def _from_row(matrix: Any, row: Any) -> Strided:
    return Strided(matrix.data + row * matrix.strides[0], matrix.strides)


@jit
def _attend(
    state: Any,
    query: Any,
    rows: Span,
    head: Any,
    start: Any,
    stop: Any,
    BLOCKS: Constant,
    DIAGONAL: Constant,
    ACTIVATION: Constant,
) -> Any:
    """Takes in the keys from `start` to `stop`. On the `DIAGONAL`, `start` is also the first query's position."""
    mixed, peak, total = state
    for first in range(start, stop, BLOCKS.KEYS):
        columns = span(first, stop - first, BLOCKS.KEYS)
        score = multiply(query, load(head.k, columns, head.depth).T)
        if head.scale is not None:
            score *= head.scale
        if head.bias is not None:
            score += load(head.bias, rows, columns).to(tl.float32)
        score = activate(score, ACTIVATION)
        hidden = -INFINITY if ACTIVATION is None else 0.0
        if DIAGONAL:
            ahead = (first - start).to(tl.int32) + tl.arange(0, BLOCKS.KEYS)
            score = tl.where(tl.arange(0, BLOCKS.QUERIES)[:, None] >= ahead[None, :], score, hidden)
        if ACTIVATION is None:
            highest = tl.max(tl.where(columns.live[None, :], score, hidden), 1)
            if head.late_scale is not None:
                score, highest = score * head.late_scale, highest * head.late_scale
            new_peak = tl.maximum(peak, highest)
            weight, decay = tl.exp(score + -new_peak[:, None]).to(query.dtype), tl.exp(peak - new_peak)
            total = total * decay + tl.sum(tl.where(columns.live[None, :], weight.to(tl.float32), 0.0), 1)
            mixed, peak = mixed * decay[:, None], new_peak
        else:
            weight = score.to(query.dtype)
        mixed = multiply(tl.where(columns.live[None, :], weight, 0.0), load(head.v, columns, head.width), mixed)
    return mixed, peak, total


@jit(debug=True)
def attention_kernel(
    q: Any,
    k: Any,
    v: Any,
    bias: Any,
    offsets: Any,
    out: Any,
    batch: Any,
    counts: Any,
    sizes: Any,
    scales: Any,
    BLOCKS: Constant,
    CAUSAL: Constant,
    ACTIVATION: Constant,
) -> None:
    (heads, sequences, turns), (queries, keys, depth, width) = counts, sizes
    # Under a causal mask programs get shorter as their numbers rise, which the zigzag deal evens out.
    program = tl.program_id(0)
    which, turn = program % heads, turns - 1 - program // heads // sequences
    sequence = (program // heads + turn) % sequences  # rotated, so that a long one is spread over the PEs
    q, k, v, out = pick(q, which, batch), pick(k, which, batch), pick(v, which, batch), pick(out, which, batch)
    if offsets is not None:
        start, queries = segment(offsets, sequence, sequences, queries)
        keys = queries
        q, k, v, out = _from_row(q, start), _from_row(k, start), _from_row(v, start), _from_row(out, start)
    head = _Head(k, v, pick(bias, which, batch), span(0, depth, BLOCKS.DEPTH), span(0, width, BLOCKS.WIDTH), *scales)
    for top in range(turn * BLOCKS.QUERIES, queries, turns * BLOCKS.QUERIES):
        rows = span(top, queries - top, BLOCKS.QUERIES)
        query = load(q, rows, head.depth)
        state = (
            tl.zeros((BLOCKS.QUERIES, BLOCKS.WIDTH), tl.float32),
            tl.full((BLOCKS.QUERIES,), LOWEST, tl.float32),
            tl.zeros((BLOCKS.QUERIES,), tl.float32),
        )
        state = _attend(
            state, query, rows, head, 0, tl.minimum(top, keys) if CAUSAL else keys, BLOCKS, False, ACTIVATION
        )
        if CAUSAL:
            stop = tl.minimum(top + BLOCKS.QUERIES, keys)
            state = _attend(state, query, rows, head, top, stop, BLOCKS, True, ACTIVATION)
        mixed, _, total = state
        if ACTIVATION is None:
            mixed /= tl.where(total == 0, 1.0, total)[:, None]  # a query that sees no key gives zeros
        store(out, rows, head.width, mixed)
