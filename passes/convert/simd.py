"""Building SE work from views, in layouts that the SE can read."""

from collections.abc import Sequence

from mtiac.dialects import mtia
from mtiac.dialects.mtia import SeFunction
from mtiac.ir.control import when
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, predicate_of, producer, users
from mtiac.ir.types import element_of, is_integer, shape_of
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


def tested_for_zero(select: arith.SelectOp) -> list[ir.Value] | None:
    """The SE's select makes that test itself, so it can be given the number in place of a mask."""
    test = producer(select.condition, arith.CmpIOp)
    if test is None or predicate_of(test) not in ("eq", "ne") or not is_integer(test.lhs.type, 8, 32):
        return None
    number, masked = constant_of(test.rhs), producer(test.lhs, arith.AndIOp)
    is_its_bit = masked is not None and number and number & number - 1 == 0 and constant_of(masked.rhs) == number
    if number != 0 and not is_its_bit:
        return None
    choices = [select.true_value, select.false_value]
    return [test.lhs, *(choices if (predicate_of(test) == "ne") == (number == 0) else choices[::-1])]


def fill_outside(view: View, inside: Box, wanted: Box, value: ir.Value) -> None:
    """Fills the lanes of `wanted` that are not `inside`, which lies within it."""
    kept, sizes = extents(inside, view.shape), extents(wanted, view.shape)
    for axis in dict.fromkeys(axis for axis, count in inside if (axis, count) not in wanted):
        sizes[axis] -= kept[axis]
        with when(sizes[axis] > 0):
            commands.copy(view.at([kept[axis] if each == axis else 0 for each in range(len(sizes))]), value, sizes)
        sizes[axis] = kept[axis]
