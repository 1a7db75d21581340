"""An embedding's gradient, with no atomics, which would take turns at every token that is common.

The first launch compares all pairs of indices, and so puts them in order. In the second, an index's first occurrence
pools the rows of all its occurrences, as a bag does.
"""

from typing import Any

import mtiac.language as tl
from mtiac.ops.blocks import Constant, Span, load, load_box, span, store, store_box
from mtiac.ops.embedding import pooled_rows
from mtiac.ops.launching import block_elements, launch, machine_for, power_of_2_within
from mtiac.ops.operands import FLOATS, INDICES, operand, result
from mtiac.runtime.arithmetic import next_power_of_2
from mtiac.runtime.jit import jit

OWN = Constant(16)  # indices that are ranked together


def embedding_gradient(gradient: Any, indices: Any, padding: int, mode: str, out: Any, **keywords: Any) -> None:
    """Each row of the contiguous `out` is the "sum" or "mean" of the rows of `gradient` whose index names it."""
    rows, names = operand("gradient", gradient, FLOATS), operand("indices", indices, INDICES)
    target = operand("out", out, FLOATS)
    (count,), (height, width), machine = names.shape, target.shape, machine_for(keywords)
    order, starts, lengths = (result("a list", None, (count,), ["int32"], [names]).argument() for _ in range(3))
    elements = block_elements(machine)
    arguments = {"indices": names.argument(), "order": order, "starts": starts, "lengths": lengths}
    blocks = (OWN.value, min(next_power_of_2(max(count, 1)), elements // OWN.value), elements)
    sizes = (count, height, target.layout.size, padding)
    launch(rank_indices_kernel, machine.chip.pes, keywords, **arguments, out=out, sizes=sizes, BLOCKS=blocks)
    columns = min(next_power_of_2(max(width, 1)), elements // OWN.value)
    launch(
        pool_gradients_kernel,
        machine.chip.pes,
        keywords,
        **arguments,
        gradient=rows.argument(),
        out=target.argument(),
        width=width,
        count=count,
        MODE=mode,
        BLOCKS=(min(elements // columns, power_of_2_within(machine.se.max_rows)), columns),
    )


@jit
def _count(flags: Any, others: Any) -> Any:
    return tl.sum(tl.where(others.live[None, :], flags.to(tl.float32), 0.0), 1)


@jit
def rank_indices_kernel(
    indices: Any, order: Any, starts: Any, lengths: Any, out: Any, sizes: Any, BLOCKS: Constant
) -> None:
    """It also clears `out`, since DMA has nothing else to do. Only the first occurrence of an index gets a length."""
    (count, height, elements, padding), pe, pes = sizes, tl.program_id(0).to(tl.int64), tl.num_programs(0)
    for first in range(pe * BLOCKS[2], elements, pes * BLOCKS[2]):
        part = span(first, elements - first, BLOCKS[2])
        tl.store(out + part.indices, 0.0, part.live)
    for first in range(pe * BLOCKS[0], count, pes * BLOCKS[0]):
        own = span(first, count - first, BLOCKS[0])
        names, places = load_box(indices, (own,)).to(tl.int32), own.indices.to(tl.int32)
        lower, equal, earlier = [tl.zeros(BLOCKS[:1], tl.float32)] * 3
        for start in range(0, count, BLOCKS[1]):
            others = span(start, count - start, BLOCKS[1])
            theirs = load_box(indices, (others,)).to(tl.int32)[None, :]
            is_before = others.indices.to(tl.float32)[None, :] < places.to(tl.float32)[:, None]
            lower += _count(theirs < names[:, None], others)
            equal += _count(theirs == names[:, None], others)
            earlier += _count(tl.where(theirs == names[:, None], is_before, False), others)
        tl.store(order.data + (lower + earlier).to(tl.int32), places, own.live)
        store_box(starts, (own,), lower)
        is_first = (earlier == 0) & (names != padding) & (names >= 0) & (names < height)
        store_box(lengths, (own,), tl.where(is_first, equal, 0))


@jit
def pool_gradients_kernel(
    gradient: Any,
    indices: Any,
    order: Any,
    starts: Any,
    lengths: Any,
    out: Any,
    width: Any,
    count: Any,
    MODE: Constant,
    BLOCKS: Constant,
) -> None:
    """A program is a PE's whole share, so that its scalars are fetched together."""
    pe, pes = tl.program_id(0).to(tl.int64), tl.num_programs(0)
    for left in range(0, width, BLOCKS[1]):
        columns = span(left, width - left, BLOCKS[1])
        for first in range(pe * OWN, count, pes * OWN):  # the rows of indices that occur once are only moved
            own = span(first, count - first, OWN)
            targets = Span(load_box(indices, (own,)).to(tl.int64), load_box(lengths, (own,)) == 1)
            store(out, targets, columns, load(gradient, own, columns))
        for place in range(pe, count, pes):  # type: ignore[call-overload]
            row, start, length = [tl.load(each.data + place * each.strides[0]) for each in (indices, starts, lengths)]
            if length > 1:
                pooled = pooled_rows(gradient, order, None, start, length, columns, count, MODE, BLOCKS[0])
                store(out, span(row, 1, 1), columns, pooled)
