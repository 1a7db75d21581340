"""The rule that cuts words into fields. The MLU sorts bytes, so that the vector core only meets dense rows of them."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith
from mtiac.ir.types import integer, shape_of
from mtiac.passes.building import commands
from mtiac.passes.building.views import View, dense_strides
from mtiac.passes.convert.converter import Converter, rule

MOST_GATHERED = 32  # so few fields are gathered before the MLU could answer


def _bytes_of(view: View, *shape: int) -> View:
    return replace(view, element=integer(8), shape=shape, strides=dense_strides(shape))


def _gathered(op: mtia.Unpack, source: View, order: Sequence[int], width: int) -> View:
    """Each lane fetches its own byte. The shifts are looked up in one number, a byte for each."""
    out, i8, fields = View.new(shape_of(op.out.type), integer(8), order), integer(8), len(op.shifts)
    count, table = prod(out.shape), sum(shift << 8 * field for field, shift in enumerate(op.shifts))
    with commands.lanes([count], [count]) as (lane,):
        shift = Int(table) >> (lane & fields - 1) * 8 & 0xFF
        byte = source.read([lane // fields * width + (shift >> 3)])
        field = arith.andi(arith.shrui(byte, (shift & 7).cast(i8)), build.constant(2**op.bits - 1, i8))
        _bytes_of(out, count).write([lane], field)
    return out


@rule(mtia.Unpack)
def _unpack(converter: Converter, op: mtia.Unpack) -> None:
    words, i8 = converter.view(op.source), integer(8)
    order, count, fields, width = words.order, prod(words.shape), len(op.shifts), words.element_bytes
    if not words.is_dense(order):
        words = converter.copy_of(op.source, order)
    if count * fields <= MOST_GATHERED and fields <= 8 and op.axis == order[-1] and width <= 4:
        converter.views[op.out] = _gathered(op, _bytes_of(words, count * width), order, width)
        return
    by_place = _bytes_of(words, count, width).pick([1, 0])
    if width > 1:
        by_place = commands.copy(View.new(by_place.shape, i8), by_place, by_place.shape)
    by_field = View.new([fields, count], i8)
    with commands.lanes([count], [count]) as (word,):
        loaded = {place: by_place.read([place, word]) for place in dict.fromkeys(each // 8 for each in op.shifts)}
        for field, shift in enumerate(op.shifts):
            low = arith.shrui(loaded[shift // 8], build.constant(shift % 8, i8))
            by_field.write([field, word], arith.andi(low, build.constant(2**op.bits - 1, i8)))
    out = converter.views[op.out] = View.new(shape_of(op.out.type), i8, order)
    inner = prod(words.shape[each] for each in order[order.index(op.axis) + 1 :])
    outer = count // inner
    source, target = _bytes_of(by_field, fields, outer, inner), _bytes_of(out, outer, fields, inner).pick([1, 0, 2])
    commands.copy(target, source, target.shape)
