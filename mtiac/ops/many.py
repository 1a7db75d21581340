"""One launch for many arrays: the lookups of many embedding tables, a concatenation, and transpositions."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import mtiac.language as tl
from mtiac.language.functions import ConstexprFunction
from mtiac.ops.blocks import INFINITY, Constant, Span, Strided, after_dealing, digits, load, span, store
from mtiac.ops.embedding import bag_blocks, pool_bag
from mtiac.ops.launching import block_elements, launch, machine_for, power_of_2_within
from mtiac.ops.operands import FLOATS, INDICES, Operand, operand
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.jit import jit

BLOCKS_PER_PE = 4  # so that loads and stores overlap


def _numbers(each: Sequence[int]) -> Any:
    """What `_number` reads. A number that all share is passed once, so that the kernel may be specialised on it."""
    return tuple(each) if len(set(each)) > 1 else each[0]


def _arrays(each: Sequence[Operand]) -> Strided:
    """What `_array` reads."""
    strides = zip(*(array.strides for array in each), strict=True)
    return Strided(tuple(array.array for array in each), tuple(_numbers(step) or Constant(0) for step in strides))


def _operands(name: str, arrays: Sequence[Any], types: Sequence[str]) -> list[Operand]:
    return [operand(f"{name}[{place}]", each, types) for place, each in enumerate(arrays)]


def _sizes(arrays: Sequence[Operand], axis: int) -> Any:
    return _numbers([each.shape[axis] for each in arrays])


def _starts(sizes: Iterable[int]) -> Any:
    return _numbers([0, *itertools.accumulate(sizes)][:-1])


def concatenate(parts: Sequence[Any], axis: int, out: Any, **keywords: Any) -> None:
    """Joins matrices of one type."""
    target, machine = operand("out", out, (*FLOATS, *INDICES)), machine_for(keywords)
    sources = _operands("parts", parts, [target.type])
    tallest, widest = (max(each.shape[side] for each in sources) for side in (0, 1))
    elements = min(block_elements(machine), max(target.layout.size // (BLOCKS_PER_PE * machine.chip.pes), 1024))
    columns = min(next_power_of_2(max(widest, 1)), power_of_2_within(elements))
    rows = min(next_power_of_2(max(tallest, 1)), power_of_2_within(elements // columns))
    jobs = (len(sources), cdiv(tallest, rows), cdiv(widest, columns))
    starts = _starts(each.shape[axis] * target.strides[axis] for each in sources)
    sizes = (starts, _sizes(sources, 0), _sizes(sources, 1))
    arguments = {"parts": _arrays(sources), "out": target.argument(), "sizes": sizes, "jobs": jobs}
    launch(concatenate_kernel, math.prod(jobs), keywords, **arguments, BLOCKS=(rows, columns))


def transpose(parts: Sequence[Any], out: Any, **keywords: Any) -> None:
    """Lays the transposes of matrices of one type end to end in a contiguous vector."""
    sources, machine = _operands("parts", parts, FLOATS), machine_for(keywords)
    side = power_of_2_within(math.isqrt(block_elements(machine)))
    sizes = (_starts(each.layout.size for each in sources), _sizes(sources, 0), _sizes(sources, 1))
    arguments = {"parts": _arrays(sources), "out": out, "sizes": sizes, "count": len(sources)}
    launch(transpose_kernel, machine.chip.pes, keywords, **arguments, BLOCKS=(2 * side, side))


def embedding_bags(
    out: Any,
    tables: Sequence[Any],
    indices: Sequence[Any],
    offsets: Sequence[Any],
    weights: Sequence[Any],
    mode: str,
    wraps: bool,
    **keywords: Any,
) -> None:
    """Puts each table's bags side by side. With no offsets, a bag is a row of `indices`.

    Only then may they be negative, and count from the end, if `wraps` says so.
    """
    rows, names = _operands("tables", tables, FLOATS), _operands("indices", indices, INDICES)
    target, machine = operand("out", out, FLOATS), machine_for(keywords)
    bags, widest, counts = target.shape[0], max(each.shape[1] for each in rows), [each.shape[-1] for each in names]
    arguments: dict[str, Any] = {"tables": _arrays(rows), "indices": _arrays(names), "out": target.argument()}
    starts = _starts(each.shape[1] for each in rows)
    arguments["sizes"] = (_sizes(rows, 0), starts, _sizes(rows, 1), _numbers(counts), bags)
    factors = [each[..., None] if offsets else each for each in _operands("weights", weights, FLOATS)]
    arguments["weights"] = _arrays(factors) if factors else None
    if offsets:
        kernel, blocks, turns = embedding_bags_kernel, bag_blocks(machine, widest, max(counts), bags), bags
        arguments["offsets"] = _arrays(_operands("offsets", offsets, INDICES))
    else:
        columns = min(next_power_of_2(max(widest, 1)), block_elements(machine))
        share = power_of_2_within(min(bags * len(rows) // (2 * machine.chip.pes), block_elements(machine) // columns))
        kernel, blocks, turns = even_bags_kernel, (share, columns), cdiv(bags, share)
        arguments["WRAPS"] = wraps
    jobs = (len(rows), turns, cdiv(widest, blocks[1]))
    keywords = {"pid_mapping": "round_robin", **keywords}
    launch(kernel, math.prod(jobs), keywords, **arguments, jobs=jobs, MODE=mode, BLOCKS=blocks)


@ConstexprFunction
def _is_shared(value: Any) -> bool:
    return not hasattr(value, "__len__") or isinstance(value, tl.tensor)


@jit
def _one_of(items: Any, which: Any) -> Any:
    """Halves the items until one is left."""
    if len(items) == 1:
        found = items[0]
    elif which < len(items) // 2:
        found = _one_of(items[: len(items) // 2], which)
    else:
        found = _one_of(items[len(items) // 2 :], which - len(items) // 2)
    return found


@jit
def _number(numbers: Any, which: Any) -> Any:
    return numbers if _is_shared(numbers) else _one_of([tl.cast(each, tl.int64) for each in numbers], which)


@jit
def _array(arrays: Any, which: Any) -> Any:
    if arrays is not None:
        strides = [_number(each, which) for each in arrays.strides]
        arrays = Strided(_one_of(arrays.data, which), strides)  # type: ignore[arg-type]
    return arrays


@jit
def _from_column(matrix: Any, column: Any) -> Strided:
    return Strided(matrix.data + column * matrix.strides[1], matrix.strides)


@jit
def concatenate_kernel(parts: Any, out: Any, sizes: Any, jobs: Any, BLOCKS: Constant) -> None:
    which, row, column = digits(tl.program_id(0), jobs)
    start, height, width = [_number(each, which) for each in sizes]
    rows = span(row * BLOCKS[0], height - row * BLOCKS[0], BLOCKS[0])
    columns = span(column * BLOCKS[1], width - column * BLOCKS[1], BLOCKS[1])
    store(Strided(out.data + start, out.strides), rows, columns, load(_array(parts, which), rows, columns))


@jit
def transpose_kernel(parts: Any, out: Any, sizes: Any, count: Any, BLOCKS: Constant) -> None:
    """A program is a PE's whole share: the tiles of all the matrices are dealt in turn."""
    mine = tl.program_id(0).to(tl.int64)
    for which in range(count):
        (start, height, width), part = [_number(each, which) for each in sizes], _array(parts, which)
        across = tl.cdiv(width, BLOCKS[1])
        tiles = tl.cdiv(height, BLOCKS[0]) * across
        for tile in range(mine, tiles, tl.num_programs(0)):  # type: ignore[call-overload]
            top, left = tile // across * BLOCKS[0], tile % across * BLOCKS[1]
            rows, columns = span(top, height - top, BLOCKS[0]), span(left, width - left, BLOCKS[1])
            store(Strided(out + start, (height, 1)), columns, rows, load(part, rows, columns).T)
        mine = after_dealing(mine, tiles)


@jit(debug=True)
def embedding_bags_kernel(
    tables: Any,
    indices: Any,
    offsets: Any,
    weights: Any,
    out: Any,
    sizes: Any,
    jobs: Any,
    MODE: Constant,
    BLOCKS: Constant,
) -> None:
    which, bag, column = digits(tl.program_id(0), jobs)
    height, start, width, count, bags = [_number(each, which) for each in sizes]
    arrays = [_array(each, which) for each in (tables, indices, offsets, weights)]
    columns = span(column * BLOCKS[1], width - column * BLOCKS[1], BLOCKS[1])
    pool_bag(*arrays, _from_column(out, start), bag, columns, (height, count, bags), MODE, BLOCKS[0])


@jit(debug=True)
def even_bags_kernel(
    tables: Any,
    indices: Any,
    weights: Any,
    out: Any,
    sizes: Any,
    jobs: Any,
    MODE: Constant,
    WRAPS: Constant,
    BLOCKS: Constant,
) -> None:
    """Bags of one length go through their indices together."""
    which, row, column = digits(tl.program_id(0), jobs)
    height, start, width, length, bags = [_number(each, which) for each in sizes]
    table, names, factors = [_array(each, which) for each in (tables, indices, weights)]
    rows = span(row * BLOCKS[0], bags - row * BLOCKS[0], BLOCKS[0])
    columns = span(column * BLOCKS[1], width - column * BLOCKS[1], BLOCKS[1])
    pooled = tl.full(BLOCKS, -INFINITY if MODE == "max" else 0.0, tl.float32)
    for slot in range(length):
        places = names.data + rows.indices * names.strides[0] + slot * names.strides[1]
        chosen = tl.load(places, rows.live, 0).to(tl.int64)
        if WRAPS:
            chosen = tl.where(chosen < 0, chosen + height, chosen)
        tl.device_assert((chosen >= 0) & (chosen < height), "`indices` names a row that its table lacks", rows.live)
        found = load(table, Span(chosen, rows.live), columns).to(tl.float32)
        if factors is not None:
            found *= load(factors, rows, span(slot, 1, 1)).to(tl.float32)
        pooled = tl.maximum(pooled, found) if MODE == "max" else pooled + found
    if MODE == "mean":
        pooled /= tl.cast(tl.maximum(length, 1), tl.float32)
    store(_from_column(out, start), rows, columns, pooled)
