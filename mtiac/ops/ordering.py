"""Sorting, and the first few of an order. Equal values keep their order, and NaNs count as the largest.

A few are *selected*: the SE takes a block's maximum again and again, and a long row's chunks then compete. Otherwise
the SE *ranks* each chunk by comparing all its pairs, and sorted runs are merged two by two, a launch for each level.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import mtiac.language as tl
from mtiac.ops.blocks import INFINITY, NAN, Constant, Span, digits, load, pick, span, store
from mtiac.ops.launching import block_elements, launch, machine_for, power_of_2_within
from mtiac.ops.operands import FLOATS, Operand, axis_of, choice, fold_rows, operand, result
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.jit import jit
from mtiac.target.errors import ArgumentError
from mtiac.target.machine import Machine

ORDERED = (*FLOATS, "float64", "int8", "uint8", "int16", "int32", "int64")
FEW, MOST_SELECTED = 16, 128  # for more than a few, ranking is quicker unless the row is many times longer
SELECTION_PASSES = 7  # of the SE over a block, for each value selected
SEARCHED_BITS = Constant(4)  # of a place, by each step of a search
LONGEST_SELECTED = 2**23  # the SE holds places in FP32
FAR = Constant(LONGEST_SELECTED)  # added to a NaN's place, or taken from it, to have it chosen last or first


def sort(x: Any, axis: int = -1, *, descending: bool = False, **keywords: Any) -> tuple[Any, Any]:
    """The values in order along one axis, and the INT64 indices that they had."""
    source = operand("x", x, ORDERED, least_rank=1)
    return topk(x, source.shape[axis_of(axis, x.ndim)], axis, largest=descending, **keywords)


def topk(
    x: Any, k: int, axis: int = -1, *, largest: bool = True, out: Any = None, out_indices: Any = None, **keywords: Any
) -> tuple[Any, Any]:
    """The k largest values along one axis, or the smallest, in order, and the INT64 indices that they had."""
    source, axis = operand("x", x, ORDERED, least_rank=1), axis_of(axis, x.ndim)
    if not isinstance(k, int) or not 0 <= k <= x.shape[axis]:
        raise ArgumentError("k", f"must be a whole number from 0 to {x.shape[axis]}, not {k!r}")
    shape, largest = (*source.shape[:axis], k, *source.shape[axis + 1 :]), choice("largest", largest, (False, True))
    values = result("out", out, shape, [source.type], [source])
    indices = result("out_indices", out_indices, shape, ["int64"], [source, values])
    if values.layout.size:
        first = _Rows(source[None].moved(axis + 1, -1), None)
        last = _Rows(*(each[None].moved(axis + 1, -1) for each in (values, indices)))
        can_select = source.type in FLOATS and x.shape[axis] <= LONGEST_SELECTED
        few = can_select and k <= min(max(FEW, x.shape[axis] // 8), MOST_SELECTED)
        (_select if few else _rank_and_merge)(first, last, largest, keywords)
    return values.array, indices.array


class _Rows(NamedTuple):
    values: Operand
    indices: Operand | None  # or else each value is still in its place

    def in_runs(self, length: int, run: int, k: int) -> "_Rows":
        """New rows, for the first k of each run."""
        shape = (*self.values.shape[:-1], length // run * min(k, run) + min(k, length % run))
        values = result("values", None, shape, [self.values.type], [self.values])
        return _Rows(values, result("indices", None, shape, ["int32"], [values]))


def _launch(
    kernel: Any, rows: _Rows, out: _Rows, height: int, across: int, keywords: Mapping[str, Any], **others: Any
) -> None:
    """A program takes `height` rows, and one of `across` parts of them."""
    arrays = dict(zip(("x", "places", "values", "indices"), (*rows, *out), strict=True))
    (*batch, count), strides = fold_rows(out.values.shape[:-1], {name: x.strides for name, x in arrays.items() if x})
    arguments = {name: each and each.argument(strides[name]) for name, each in arrays.items()}
    jobs = (math.prod(batch), cdiv(count, height), across)
    launch(kernel, math.prod(jobs), keywords, **arguments, grid_=(tuple(batch), jobs, count), **others)


def _height(machine: Machine, rows: int, chunks: int, most: int) -> int:
    return min(next_power_of_2(cdiv(rows * chunks, machine.chip.pes)), next_power_of_2(rows), power_of_2_within(most))


def _select(rows: _Rows, last: _Rows, largest: bool, keywords: Mapping[str, Any]) -> None:
    machine, k = machine_for(keywords), last.values.shape[-1]
    count, length, most = math.prod(rows.values.shape[:-1]), rows.values.shape[-1], block_elements(machine)
    # A chunk is cut no smaller than repays the launch in which the chunks compete.
    least = 2 * machine.chip.launch_cycles * machine.se.elements_per_cycle // (SELECTION_PASSES * k)
    share = max(cdiv(count * length, machine.chip.pes), math.isqrt(length * k), 4 * k)
    chunk = min(next_power_of_2(length if length <= least else min(share, length)), max(most, 2 * MOST_SELECTED))
    chunks = cdiv(length, chunk)
    out = last if chunks == 1 else rows.in_runs(length, chunk, k)
    height = _height(machine, count, chunks, most // chunk)
    blocks = (height, chunk, next_power_of_2(k))
    _launch(select_kernel, rows, out, height, chunks, keywords, length=length, k=k, BLOCKS=blocks, LARGEST=largest)
    if chunks > 1:
        _select(out, last, largest, keywords)


def _rank_and_merge(rows: _Rows, last: _Rows, largest: bool, keywords: Mapping[str, Any]) -> None:
    machine, k = machine_for(keywords), last.values.shape[-1]
    count, length, most = math.prod(rows.values.shape[:-1]), rows.values.shape[-1], 2 * block_elements(machine)
    run = min(next_power_of_2(length), power_of_2_within(math.isqrt(most)))
    out = last if run >= length else rows.in_runs(length, run, k)
    height = _height(machine, count, cdiv(length, run), most // run**2)
    sizes = {"length": length, "k": k, "LARGEST": largest}
    _launch(rank_kernel, rows, out, height, cdiv(length, run), keywords, BLOCKS=(height, run), **sizes)
    block = max(run // 2, 1)  # at every level, so that one kernel serves
    while run < length:
        rows, out = out, last if 2 * run >= length else rows.in_runs(length, 2 * run, k)
        blocks, steps = cdiv(min(k, run), block), cdiv(min(k, run).bit_length(), SEARCHED_BITS.value)
        parts = cdiv(length, run) * blocks
        _launch(merge_kernel, rows, out, 1, parts, keywords, runs=(run, blocks, steps), BLOCK=block, **sizes)
        run *= 2


@jit
def _place(grid_: Any, HEIGHT: Constant) -> tuple[Any, Span, Any]:
    """This program's matrix, its rows, and its part of them."""
    matrix, row, part = digits(tl.program_id(0), grid_[1])
    return matrix, span(row * HEIGHT, grid_[2] - row * HEIGHT, HEIGHT), part


@jit
def _lanes_at(matrix: Any, rows: Span, columns: Any) -> Any:
    return matrix.data + rows.indices[:, None] * matrix.strides[0] + columns * matrix.strides[1]


@jit
def select_kernel(
    x: Any, places: Any, values: Any, indices: Any, grid_: Any, length: Any, k: Any, BLOCKS: Constant, LARGEST: Constant
) -> None:
    """The SE's maximum passes over NaNs, so they stand for what is taken. The row's own NaNs have tags instead."""
    matrix, rows, chunk = _place(grid_, BLOCKS[0])
    first = chunk * BLOCKS[1]
    columns, slots = span(first, length - first, BLOCKS[1]), span(chunk * k, tl.minimum(k, length - first), BLOCKS[2])
    if places is None:
        lanes = tl.arange(0, BLOCKS[1]).to(tl.float32)[None, :] + first.to(tl.float32)
    else:
        lanes = load(pick(places, matrix, grid_[0]), rows, columns).to(tl.float32)
    turns = tl.arange(0, BLOCKS[2]).to(tl.float32)[None, :]
    left = load(pick(x, matrix, grid_[0]), rows, columns).to(tl.float32)
    left = left if LARGEST else -left
    tags = tl.where(left != left, lanes - FAR if LARGEST else lanes + FAR, INFINITY)
    peaks, picks = tl.zeros((BLOCKS[0], BLOCKS[2]), tl.float32), tl.zeros((BLOCKS[0], BLOCKS[2]), tl.float32)
    for turn in range(k):
        peak = tl.max(tl.where(columns.live[None, :], left, NAN), 1, keep_dims=True)
        scores = tl.where(left == peak, lanes, tags)
        best = tl.min(tl.where(columns.live[None, :], scores, INFINITY), 1, keep_dims=True)
        left, tags = tl.where(scores == best, NAN, left), tl.where(scores == best, INFINITY, tags)
        is_now = turns == tl.cast(turn, tl.float32)
        peaks, picks = tl.where(is_now, peak, peaks), tl.where(is_now, best, picks)
    store(pick(values, matrix, grid_[0]), rows, slots, tl.where(picks < 0, NAN, peaks) if LARGEST else -peaks)
    store(pick(indices, matrix, grid_[0]), rows, slots, picks.to(tl.int32) & (FAR - 1))


@jit
def _keys(x: Any, LARGEST: Constant) -> Any:
    """Integers that rise in the order wanted."""
    if x.dtype == tl.float64:
        bits = x.to(tl.int64, bitcast=True)
        size = tl.minimum(bits & (2**63 - 1), (0x7FF << 52) + 1)
        keys = tl.where((bits < 0) & (size <= 0x7FF << 52), -size, size)
    elif x.dtype.is_floating():
        bits = x.to(tl.float32).to(tl.int32, bitcast=True)
        size = tl.minimum(bits & (2**31 - 1), (0xFF << 23) + 1)
        keys = tl.where((bits < 0) & (size <= 0xFF << 23), -size, size)
    else:
        keys = x if x.dtype == tl.int64 else x.to(tl.int32)
    return ~keys if LARGEST else keys


@jit
def _count_ahead(keys: Any, others: Any, live: Any, if_equal: Any) -> Any:
    """For each key, how many of the live others in its row come before it. An equal one does `if_equal`."""
    if keys.dtype == tl.int64:  # the SE compares 32 bits at a time
        if_equal = _ahead((keys - 2**31).to(tl.int32), (others - 2**31).to(tl.int32), if_equal)
        keys, others = (keys >> 32).to(tl.int32), (others >> 32).to(tl.int32)
    return tl.sum(tl.where(live[None, None, :], _ahead(keys, others, if_equal).to(tl.float32), 0.0), 2).to(tl.int32)


@jit
def _ahead(keys: Any, others: Any, if_equal: Any) -> Any:
    keys, others = keys[:, :, None], others[:, None, :]
    return tl.where(others == keys, if_equal, others < keys)


@jit
def rank_kernel(
    x: Any, places: Any, values: Any, indices: Any, grid_: Any, length: Any, k: Any, BLOCKS: Constant, LARGEST: Constant
) -> None:
    matrix, rows, chunk = _place(grid_, BLOCKS[0])
    columns = span(chunk * BLOCKS[1], length - chunk * BLOCKS[1], BLOCKS[1])
    lanes = tl.arange(0, BLOCKS[1]).to(tl.float32)
    block = load(pick(x, matrix, grid_[0]), rows, columns)
    keys, ahead = _keys(block, LARGEST), lanes[None, None, :] < lanes[None, :, None]
    ranks = _count_ahead(keys, keys, columns.live, ahead)
    slots, live = chunk * tl.minimum(k, BLOCKS[1]) + ranks, rows.live[:, None] & columns.live[None, :] & (ranks < k)
    tl.store(_lanes_at(pick(values, matrix, grid_[0]), rows, slots), block, live)
    tl.store(_lanes_at(pick(indices, matrix, grid_[0]), rows, slots), columns.indices[None, :], live)


@jit
def merge_kernel(
    x: Any,
    places: Any,
    values: Any,
    indices: Any,
    grid_: Any,
    length: Any,
    k: Any,
    runs: Any,
    BLOCK: Constant,
    LARGEST: Constant,
) -> None:
    """A value's new place is its old one, plus how many of the neighbouring run come first.

    A search finds that for the two ends of a block, and the SE compares the block with what lies between them.
    """
    (matrix, rows, part), (run, blocks, steps) = _place(grid_, 1), runs
    own, first, pitch = part // blocks, part % blocks * BLOCK, tl.minimum(k, run)
    count = tl.minimum(pitch, length - own * run) - first
    others = tl.minimum(pitch, length - (own ^ 1) * run).to(tl.int32)
    x, columns, neighbour = pick(x, matrix, grid_[0]), span(own * pitch + first, count, BLOCK), (own ^ 1) * pitch
    block, origins = load(x, rows, columns), load(pick(places, matrix, grid_[0]), rows, columns)
    ends = own * pitch + first + tl.arange(0, 2)[:, None] * (tl.minimum(count, BLOCK) - 1)
    bounds, found = _keys(tl.load(_lanes_at(x, rows, ends), count > 0), LARGEST), tl.zeros((2, 1), tl.int32)
    for step in range(steps * (count > 0)):
        shift = SEARCHED_BITS * (steps - 1 - step)
        more = found + ((tl.arange(0, 1 << SEARCHED_BITS)[None, :] + 1) << shift)
        probes = _keys(tl.load(_lanes_at(x, rows, neighbour - 1 + more), more <= others), LARGEST)
        is_ahead = (more <= others) & ((probes < bounds) | ((probes == bounds) & (own % 2 == 1)))
        found += tl.sum(is_ahead.to(tl.int32), 1, keep_dims=True) << shift
    keys, low, high, live = _keys(block, LARGEST), tl.min(found), tl.max(found), columns.live[None, :]
    ahead = tl.full((1, BLOCK), low, tl.int32)
    for start in range(low, high, BLOCK):
        window = span(neighbour + start, high - start, BLOCK)
        ahead += _count_ahead(keys, _keys(load(x, rows, window), LARGEST), window.live, own % 2 == 1)
    ranks = first.to(tl.int32) + tl.arange(0, BLOCK)[None, :] + ahead
    slots = own // 2 * tl.minimum(k, 2 * tl.cast(run, tl.int64)) + ranks
    tl.store(_lanes_at(pick(values, matrix, grid_[0]), rows, slots), block, live & (ranks < k))
    tl.store(_lanes_at(pick(indices, matrix, grid_[0]), rows, slots), origins, live & (ranks < k))
