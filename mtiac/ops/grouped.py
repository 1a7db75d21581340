"""Products of runs of rows, each with a matrix of its own, as in a mixture of experts."""

from typing import Any

import mtiac.language as tl
from mtiac.ops.blocks import Constant, after_dealing, load, multiply, pick, span, store
from mtiac.ops.gemm_plan import FACTOR_SLOTS
from mtiac.ops.launching import block_elements, launch, machine_for, power_of_2_within
from mtiac.ops.operands import FLOATS, INDICES, operand, result
from mtiac.runtime.arithmetic import cdiv, next_power_of_2
from mtiac.runtime.jit import jit
from mtiac.target.costs import SPLIT_BYTES
from mtiac.target.errors import ArgumentError


def grouped_matmul(a: Any, b: Any, ends: Any, *, out: Any = None, **keywords: Any) -> Any:
    """Rows ends[i - 1] to ends[i] of `a`, times b[i]. Rows beyond the last end give zeros."""
    left, stops = operand("a", a, FLOATS, 2, 2), operand("ends", ends, INDICES, 1, 1)
    right = operand("b", b, [left.type], 3, 3)
    (m, k), (groups, _, n) = left.shape, right.shape
    if right.shape[:2] != (*stops.shape, k):
        raise ArgumentError("b", f"has shape {right.shape}, for {stops.shape[0]} ends and {k} columns of `a`")
    target = result("out", out, (m, n), (left.type, *FLOATS), [left, right, stops])

    machine, size = machine_for(keywords), left.layout.itemsize
    tile, active = machine.dpe.tile, max(min(groups, m), 1)
    # The host does not read the ends, so it plans for twice the mean. Only live rows are moved and multiplied.
    height = min(max(next_power_of_2(2 * cdiv(m, active)), tile), 4 * tile)
    width = min(power_of_2_within(n * active // machine.chip.pes), 4 * tile, 2 * block_elements(machine) // height)
    width = max(width, tile)
    room = machine.local.bytes // 2 // ((height + width) * (FACTOR_SLOTS * size + SPLIT_BYTES * (size == 4)))
    launch(
        grouped_matmul_kernel,
        machine.chip.pes if target.layout.size else 0,
        {"cache_tiles": False, **keywords},  # the blocks have spent local memory already
        a=left.argument(),
        b=right.argument(),
        ends=stops.argument(),
        out=target.argument(),
        sizes=(groups, m, n, k),
        BLOCKS=(height, width, min(power_of_2_within(room), next_power_of_2(max(k, tile)))),
    )
    return target.array


@jit(debug=True)
def grouped_matmul_kernel(a: Any, b: Any, ends: Any, out: Any, sizes: Any, BLOCKS: Constant) -> None:
    """A program is a PE's whole share: all groups' tiles are dealt in turn. A last group has the rows left over."""
    groups, m, n, k = sizes
    start, mine, across = tl.cast(0, tl.int64), tl.program_id(0).to(tl.int64), tl.cdiv(n, BLOCKS[1])
    for group in range(groups + 1):
        stop = tl.load(ends.data + group * ends.strides[0], group < groups, m).to(tl.int64)
        tl.device_assert((start <= stop) & (stop <= m), "`ends` must never fall, and not pass the end of `a`")
        tiles, matrix = tl.cdiv(stop - start, BLOCKS[0]) * across, pick(b, group, (groups,))
        for tile in range(mine, tiles, tl.num_programs(0)):  # type: ignore[call-overload]
            top, left = start + tile // across * BLOCKS[0], tile % across * BLOCKS[1]
            rows, columns = span(top, stop - top, BLOCKS[0]), span(left, n - left, BLOCKS[1])
            total = tl.zeros(BLOCKS[:2], tl.float32)
            for first in range(0, k * (group < groups), BLOCKS[2]):
                inner = span(first, k - first, BLOCKS[2])
                total = multiply(load(a, rows, inner), load(matrix, inner, columns), total)
            store(out, rows, columns, total)
        start, mine = stop, after_dealing(mine, tiles)
