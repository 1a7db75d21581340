"""Matrix products. One kernel serves every plan: which dimension each line of PEs cuts decides its variant.

PEs that differ only in N share their block of a, and load it by one broadcast; likewise M and b. PEs that differ
only in K add their products over the reduction network, and the last of them stores the total. If one step covers
a PE's share of K, its block of one factor stays resident while those of the other stream past.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import mtiac.language as tl
from mtiac.ops.blocks import Constant, Span, activate, load, load_distinct, multiply, pick, store
from mtiac.ops.gemm_plan import Product, best_plan
from mtiac.ops.launching import cold_odds, dram_bytes, launch, machine_for
from mtiac.ops.operands import (
    FLOATS,
    activation_of,
    commands_in,
    common_batch,
    fold_rows,
    operand,
    operands_of,
    optional,
    result,
)
from mtiac.runtime.arithmetic import next_power_of_2
from mtiac.runtime.jit import jit
from mtiac.target.errors import ArgumentError


def matmul(
    a: Any,
    b: Any,
    bias: Any = None,
    *,
    activation: str | None = None,
    row_scale: Any = None,
    column_scale: Any = None,
    operands: Sequence[Any] = (),
    out: Any = None,
    **keywords: Any,
) -> Any:
    """activation(a @ b * row_scale[..., :, None] * column_scale[..., None, :] + bias). Batches broadcast."""
    left = operand("a", a, (*FLOATS, "int8"), least_rank=2)
    right = operand("b", b, dict.fromkeys([left.type, "int8"]), least_rank=2)
    (m, k), n = left.shape[-2:], right.shape[-1]
    if right.shape[-2] != k:
        raise ArgumentError("b", f"has {right.shape[-2]} rows, and `a` has {k} columns")
    batch, function = common_batch(left, right), activation_of(activation)
    by_row, by_column = (
        optional("row_scale", row_scale, (*batch, m)),
        optional("column_scale", column_scale, (*batch, n)),
    )
    epilogue = {
        "row_scale": by_row and by_row[..., None],
        "column_scale": by_column and by_column[..., None, :],
        "bias": optional("bias", bias, (*batch, m, n)),
    }
    others = operands_of(operands, (*batch, m, n), function)
    extras = [each for each in (*epilogue.values(), *others) if each]
    own_type = left.type if left.type != "int8" else "float32" if extras or function else "int32"
    target = result("out", out, (*batch, m, n), (own_type, *FLOATS), [left, right, *extras])

    machine = machine_for(keywords)
    in_dram = dram_bytes(left, machine, keywords), dram_bytes(right, machine, keywords)
    left, right = left.broadcast((*batch, m, k)), right.broadcast((*batch, k, n))
    by_rows = [left, target, *extras]
    strides = {each.name: each.strides for each in by_rows}
    if not any(right.strides[:-2]):  # a batch that shares one b may be one tall product
        (*outer, m), strides = fold_rows((*batch, m), strides)
        batch = tuple(outer)

    sizes = (math.prod(batch), m, n, k)
    product = Product(
        batch=max(sizes[0], 1),
        m=max(m, 1),
        n=max(n, 1),
        k=max(k, 1),
        factor_bytes=left.layout.itemsize,
        result_bytes=target.layout.itemsize,
        epilogue_commands=max(len(extras) - len(others) + commands_in(function), 1),
        epilogue_bytes=sum(each.layout.itemsize for each in extras if all(strides[each.name][-2:])),
        dram_bytes=in_dram,
        widened=right.type != left.type,
        along_k=(left.strides[-1] == 1, right.strides[-2] == 1),
        result_in_dram=bool(dram_bytes(target, machine, keywords, is_result=True)),
        cold_odds=cold_odds(sum(in_dram), machine),
    )
    plan, arguments = best_plan(product, machine), {each.name: each.argument(strides[each.name]) for each in by_rows}
    launch(
        matmul_kernel,
        machine.chip.pes if target.layout.size else 0,
        {"cache_tiles": False, "prefetch_ahead": plan.ahead} | keywords,  # the plan has spent local memory already
        **{name: arguments.get(name) for name in ("a", "out", *epilogue)},
        operands=tuple(arguments[each.name] for each in others),
        b=right.argument((*right.strides[: len(batch)], *right.strides[-2:])),
        batch=batch,
        sizes=sizes,
        depth=Constant(depth) if (depth := plan.depth(product, machine)) == plan.k else depth,
        turns=tuple(plan.turns(product, machine).values()),
        TILE=(plan.m, plan.n),
        BLOCKS=(next_power_of_2(plan.m), next_power_of_2(plan.n), plan.k),
        CUTS=(plan.down, plan.right),
        DIRECTIONS=(plan.direction("n"), plan.direction("m")),
        RESIDENT=plan.resident,
        ACTIVATION=function,
    )
    return target.array


class _Walk(NamedTuple):
    """How a PE goes along M or N: of every `ways` tiles, it takes the one at its seat."""

    size: Any
    tile: Any
    turns: Any
    seat: Any
    ways: Any


@jit
def _span(first: Any, count: Any, BLOCK: Constant) -> Span:
    """Its mask only ever sizes a DMA, so the core need not narrow the count."""
    lanes = tl.arange(0, BLOCK)
    return Span(first + lanes, lanes < count)


@jit
def _tile(walk: _Walk, turn: Any, wanted: Any, BLOCK: Constant) -> Span:
    first = (turn * walk.ways + walk.seat) * walk.tile
    return _span(first, tl.where(wanted, tl.minimum(walk.size - first, walk.tile), 0), BLOCK)


@jit
def _seat(DIMENSION: Constant, CUTS: Constant) -> tuple[Any, Any]:
    """Which of the parts of a dimension is this PE's, and how many there are."""
    seat, ways = tl.cast(0, tl.int64), tl.cast(1, tl.int64)
    for axis in tl.static_range(2):  # type: ignore[attr-defined]
        if CUTS[axis] == DIMENSION:
            seat = seat * tl.mtia.get_pe_grid_size(axis) + tl.mtia.get_pe_id(axis)
            ways *= tl.mtia.get_pe_grid_size(axis)
    return seat, ways


@jit
def _in_steps(
    a: Any, b: Any, rows: Span, columns: Span, start: Any, stop: Any, BLOCKS: Constant, DIRECTIONS: Constant
) -> Any:
    total = tl.zeros(BLOCKS[:2], tl.int32 if a.data.dtype.element_ty == tl.int8 else tl.float32)
    for first in range(start, stop, BLOCKS[2]):
        inner = _span(first, stop - first, BLOCKS[2])
        total = multiply(load(a, rows, inner, DIRECTIONS[0]), load(b, inner, columns, DIRECTIONS[1]), total)
    return total


@jit
def matmul_kernel(
    a: Any,
    b: Any,
    row_scale: Any,
    column_scale: Any,
    bias: Any,
    operands: Any,
    out: Any,
    batch: Any,
    sizes: Any,
    depth: Any,
    turns: Any,
    TILE: Constant,
    BLOCKS: Constant,
    CUTS: Constant,
    DIRECTIONS: Constant,
    RESIDENT: Constant,
    ACTIVATION: Constant,
) -> None:
    """A program is a PE's whole share. All PEs take as many turns, with empty tiles where they have run out."""
    matrices, m, n, k = sizes
    (k_seat, k_ways), (batch_seat, batch_ways) = _seat("k", CUTS), _seat("batch", CUTS)
    k_start = k_seat * depth
    k_stop = k_start + tl.minimum(k - k_start, depth)
    down, across = _Walk(m, TILE[0], turns[1], *_seat("m", CUTS)), _Walk(n, TILE[1], turns[2], *_seat("n", CUTS))
    outer, inner = (down, across) if RESIDENT == "a" else (across, down)
    for turn in range(tl.cast(turns[0], tl.int64) * outer.turns):
        matrix_turn, slow = (turn // outer.turns, turn % outer.turns) if len(batch) else (0, turn)
        which = matrix_turn * batch_ways + batch_seat
        lhs, rhs, exists = pick(a, which, batch), pick(b, which, batch), which < matrices
        whole_depth = _span(k_start, k_stop - k_start, BLOCKS[2])
        if RESIDENT == "a":
            kept = load(lhs, _tile(down, slow, exists, BLOCKS[0]), whole_depth, DIRECTIONS[0])
        elif RESIDENT == "b":
            kept = load(rhs, whole_depth, _tile(across, slow, exists, BLOCKS[1]), DIRECTIONS[1])
        for fast in range(tl.cast(inner.turns, tl.int64)):  # type: ignore[call-overload]
            m_turn, n_turn = (slow, fast) if RESIDENT == "a" else (fast, slow)
            rows, columns = _tile(down, m_turn, exists, BLOCKS[0]), _tile(across, n_turn, exists, BLOCKS[1])
            if RESIDENT == "a":
                total = multiply(kept, load(rhs, whole_depth, columns, DIRECTIONS[1]))
            elif RESIDENT == "b":
                total = multiply(load(lhs, rows, whole_depth, DIRECTIONS[0]), kept)
            else:
                total = _in_steps(lhs, rhs, rows, columns, k_start, k_stop, BLOCKS, DIRECTIONS)
            if CUTS[1] == "k":
                total = tl.mtia.re_reduce(total, direction="right")
            if CUTS[0] == "k":
                total = tl.mtia.re_reduce(total, direction="down")
            rows = _tile(down, m_turn, exists & (k_seat == k_ways - 1), BLOCKS[0])
            if row_scale is not None:
                total *= load(pick(row_scale, which, batch), rows, columns).to(tl.float32)
            if column_scale is not None:
                total *= load(pick(column_scale, which, batch), rows, columns).to(tl.float32)
            if bias is not None:
                total += load(pick(bias, which, batch), rows, columns).to(tl.float32)
            if ACTIVATION is not None:
                others = [
                    load_distinct(pick(each, which, batch), (rows, columns), each.strides[-2:]) for each in operands
                ]
                total = activate(total.to(tl.float32), ACTIVATION, others)
            store(pick(out, which, batch), rows, columns, total)
