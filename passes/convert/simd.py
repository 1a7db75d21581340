"""Building SE work from views, in layouts that the SE can read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from mtiac.dialects import mtia
from mtiac.dialects.mtia import SeFunction
from mtiac.ir.control import branch, when
from mtiac.ir.ints import Int, both
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import users
from mtiac.ir.types import bytes_of, element_of, shape_of
from mtiac.passes.analysis.boxes import Box
from mtiac.passes.analysis.units import is_fp32
from mtiac.passes.building import commands
from mtiac.passes.building.tensors import extents
from mtiac.passes.building.views import Source, View


def relayout(view: View, sizes: Sequence[Int], order: Sequence[int] | None = None) -> View:
    """A copy that is dense in `order`. What `view` broadcasts is copied once."""
    distinct = view.unbroadcast()
    out = View.new(distinct.shape, view.element, order)
    return commands.copy(out, distinct, commands.distinct_sizes(distinct, sizes)).broadcast(view.shape)


def low_bytes(words: View, element: ir.Type, sizes: Sequence[Int]) -> View:
    """Wider integers cut short, by a copy that leaves out the rest of each."""
    ratio, distinct = words.element_bytes // bytes_of(element), words.unbroadcast()
    spread = replace(distinct, element=element, strides=tuple(each * ratio for each in distinct.strides))
    out, sizes = View.new(distinct.shape, element, words.order), commands.distinct_sizes(distinct, sizes)

    def copy(extents: Sequence[Int]) -> None:
        commands.copy(out, spread, extents)

    # Only rows can have gaps between them, so this is one command if they are whole, and else one for each.
    inner = distinct.varying[1:]
    whole = [Int(distinct.shape[axis]) if axis in inner else size for axis, size in enumerate(sizes)]
    branch(reduce(both, (sizes[x].equals(whole[x]) for x in inner), True), lambda: copy(whole), lambda: copy(sizes))
    return out.broadcast(words.shape)


def se_result(function: SeFunction, type_: ir.Type, sources: Sequence[Source], sizes: Sequence[Int]) -> View:
    """One SE function into a new buffer, which takes the layout of its largest source."""
    views = [each for each in sources if isinstance(each, View)]
    largest = max(views, key=lambda each: len(each.varying), default=None)
    out = View.new(shape_of(type_), element_of(type_), None if largest is None else largest.order)
    return commands.se(function, out, [readable_with(out, each, sizes) for each in sources], sizes)


def readable_with(out: View, source: Source, sizes: Sequence[Int]) -> Source:
    """Along the result's rows, a source must be contiguous or broadcast."""
    strided = isinstance(source, View) and out.varying and source.strides[out.varying[-1]] > 1
    return relayout(source, sizes, out.order) if isinstance(source, View) and strided else source


def sole_narrowing(op: ir.OpView) -> ir.OpView | None:
    """The conversion from FP32 that is all that uses a result, which the SE can then do on the way out."""
    first, *others = users(op.result)
    narrows = (isinstance(first, arith.TruncFOp) or mtia.IN_RANGE.of(first)) and is_fp32(op.result.type)
    return first if narrows and not others else None


def fill_outside(view: View, inside: Box, wanted: Box, value: ir.Value) -> None:
    """Fills the lanes of `wanted` that are not `inside`, which lies within it."""
    kept, sizes = extents(inside, view.shape), extents(wanted, view.shape)
    for axis in dict.fromkeys(axis for axis, count in inside if (axis, count) not in wanted):
        sizes[axis] -= kept[axis]
        with when(sizes[axis] > 0):
            commands.copy(view.at([kept[axis] if each == axis else 0 for each in range(len(sizes))]), value, sizes)
        sizes[axis] = kept[axis]
