"""Rules for elementwise operations and for those that rearrange a tensor."""

from dataclasses import replace

import numpy as np

from mtiac.dialects import mtia, tt
from mtiac.dialects.mtia import SeFunction
from mtiac.ir import build
from mtiac.ir.edit import redirect
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, is_elementwise, users
from mtiac.ir.types import bits_of, element_of, integer, is_bool, is_float, shape_of
from mtiac.passes.analysis.boxes import intersect, is_within, split_mask
from mtiac.passes.analysis.layout import look_through, source_axes
from mtiac.passes.analysis.numbers import Numbers
from mtiac.passes.analysis.units import is_widening, se_form
from mtiac.passes.building import commands
from mtiac.passes.building.tensors import extents, scalar_of
from mtiac.passes.building.views import Source, View, dense_strides
from mtiac.passes.convert.converter import Converter, rule
from mtiac.passes.convert.simd import fill_outside, readable_with, relayout, se_result

# A tensor that takes more scalar operations than this is stored, rather than recomputed by each of its users.
MOST_RECOMPUTED = 32


def convert_formula(converter: Converter, op: ir.OpView) -> None:
    """Floating point goes to the SE where it can. The rest waits until a user asks for lanes or for a buffer."""
    if op.result in converter.views:
        return
    cost = 1 + sum(converter.deferred.get(look_through(each)[0], 0) for each in op.operands)
    on_se = se_form(op) is not None and any(is_float(each.type) for each in (op.result, *op.operands))
    if (on_se and not is_widening(op)) or cost > MOST_RECOMPUTED:
        converter.materialise(op.result)
    else:
        converter.deferred[op.result] = cost


@rule(arith.SelectOp)
def _select(converter: Converter, op: arith.SelectOp) -> None:
    box, wanted = converter.demand.padded_box(op), converter.demand[op.result]
    if box is None:
        convert_formula(converter, op)
    elif is_within(wanted, box):
        redirect(op.result, op.true_value)
    else:
        source, inside = converter.source(op.true_value), intersect(wanted, box)
        order = source.order if isinstance(source, View) else None
        out = converter.views[op.result] = View.new(shape_of(op.result.type), element_of(op.result.type), order)
        commands.copy(out, source, extents(inside, out.shape))
        fill_outside(out, inside, wanted, scalar_of(op.false_value))


@rule(mtia.SelectWithin)
def _select_within(converter: Converter, op: mtia.SelectWithin) -> None:
    """A copy of the usual value, which `reuse-buffers` drops, and a select in place."""
    sizes, start, stop = converter.sizes(op.out), Int.of(op.start), Int.of(op.stop)
    if start == 0 and stop == shape_of(op.out.type)[op.axis]:
        sources = [converter.source(each, for_se=True) for each in (op.condition, op.true_value, op.false_value)]
        converter.views[op.out] = se_result(SeFunction.SELECT, op.out.type, sources, sizes)
        return
    usual, other = (op.true_value, op.false_value) if op.outside else (op.false_value, op.true_value)
    source = converter.source(usual)
    out = View.new(shape_of(op.out.type), element_of(op.out.type), source.order if isinstance(source, View) else None)
    converter.views[op.out] = commands.copy(out, source, sizes)
    sizes[op.axis] = (sizes[op.axis].min(stop) - start).max(0)

    def part(whole: Source) -> Source:
        corner = [start if axis == op.axis else 0 for axis in range(len(sizes))]
        return whole.at(corner) if isinstance(whole, View) else whole

    changed, new = part(out), part(converter.source(other))
    assert isinstance(changed, View)
    if constant_of(op.condition) == (not op.outside):
        commands.copy(changed, new, sizes)
    else:
        mask, new = (readable_with(changed, each, sizes) for each in (part(converter.source(op.condition)), new))
        commands.se(SeFunction.SELECT, changed, [mask, *((changed, new) if op.outside else (new, changed))], sizes)


@rule(arith.AndIOp)
def _and(converter: Converter, op: arith.AndIOp) -> None:
    """A bound changes nothing where nobody looks beyond it."""
    for mask, other in ((op.lhs, op.rhs), (op.rhs, op.lhs)) if is_bool(op.result.type) else ():
        box, rest = split_mask(mask)
        if box and not rest and is_within(converter.demand[op.result], box) and _only_feeds_floats(op.result):
            redirect(op.result, other)
            return
    convert_formula(converter, op)


def _only_feeds_floats(mask: ir.Value) -> bool:
    """Accesses and selects read their boxes from their masks."""
    return all(isinstance(each, arith.UIToFPOp) for each in users(mask))


@rule(arith.ConstantOp, tt.Splat, tt.Broadcast, tt.ExpandDims, tt.Trans)
def _seen_through(converter: Converter, op: ir.OpView) -> None:
    """Users look through these to their source."""


@rule(tt.Reshape)
def _reshape(converter: Converter, op: tt.Reshape) -> None:
    if source_axes(op) is None:
        view, shape = converter.view(op.source), shape_of(op.result.type)
        dense = view if view.is_dense() else converter.copy_of(op.source)
        converter.views[op.result] = replace(dense, shape=shape, strides=dense_strides(shape))


@rule(tt.Unsplat)
def _unsplat(converter: Converter, op: tt.Unsplat) -> None:
    source = op.source
    if source in converter.views:
        converter.define(op.result, converter.views[source].pick([]))
    else:
        redirect(op.result, converter.lane_builder().at(source, [Int(0)] * len(shape_of(source.type))))


@rule(tt.Split)
def _split(converter: Converter, op: tt.Split) -> None:
    pairs = converter.view(op.source)
    rank = len(pairs.shape) - 1
    for half, result in enumerate(op.results):
        view = pairs.at([0] * rank + [half]).pick(range(rank))
        # The vector core would read every other integer one at a time, and each command of the SE needs a copy.
        has_gaps = view.varying and view.strides[view.varying[-1]] > 1
        is_copied = has_gaps and (not is_float(result.type) or sum(map(is_elementwise, users(result))) > 1)
        converter.define(result, relayout(view, converter.sizes(result), view.order) if is_copied else view)


@rule(tt.Join)
def _join(converter: Converter, op: tt.Join) -> None:
    shape = shape_of(op.left.type)
    rank, sources = len(shape), [converter.source(each) for each in op.operands]
    # Unless they can go straight to where a reshape or a store wants them, the halves lie one after the other.
    are_dense = all(isinstance(each, View) and _is_even(each) for each in sources)
    order = (_order_to_reshape(op.result) if are_dense else None) or [rank, *range(rank)]
    out = converter.views[op.result] = View.new([*shape, 2], element_of(op.result.type), order)
    for half, source in enumerate(sources):
        commands.copy(
            out.at([0] * rank + [half]).pick(range(rank)),
            source,
            [*converter.sizes(op.result)[: rank - 1], *shape[-1:]],
        )


def _is_even(view: View) -> bool:
    """Whether its lanes lie at one distance from each other, in order, as those of a dense view or a split do."""
    distance = view.strides[-1] if view.strides else 1
    wanted = zip(view.shape, view.strides, dense_strides(view.shape), strict=True)
    return view.is_dense() or (distance > 0 and all(size == 1 or a == b * distance for size, a, b in wanted))


def _order_to_reshape(pairs: ir.Value) -> list[int] | None:
    """The order in which a reshape or a store, their only user, reads pairs, if only their last dimension moves."""
    order, used_by = list(range(len(shape_of(pairs.type)))), users(pairs)
    if [type(each) for each in used_by] == [mtia.Store]:
        return order
    if len(used_by) == 1 and isinstance(turned := used_by[0], tt.Trans):
        order, used_by = list(turned.order), users(turned.out)
    others = [each for each in order if each != len(order) - 1]
    return order if others == sorted(others) and [type(each) for each in used_by] == [tt.Reshape] else None


@rule(mtia.Concat)
def _concat(converter: Converter, op: mtia.Concat) -> None:
    shape, sizes = shape_of(op.parts[0].type), converter.sizes(op.out)
    out = converter.views[op.out] = View.new(shape_of(op.out.type), element_of(op.out.type))
    sizes[op.axis] = Int(shape[op.axis])
    for number, part in enumerate(op.parts):
        corner = [number * size * (axis == op.axis) for axis, size in enumerate(shape)]
        commands.copy(out.at(corner, shape), converter.source(part), sizes)


@rule(tt.Gather)
def _gather(converter: Converter, op: tt.Gather) -> None:
    source, axis = converter.view(op.source), op.axis
    with converter.lanes_of(op.result) as (out, index):
        if (ramp := _ramp_of(op.indices, axis, source.shape[axis])) is not None:
            chosen = index[axis] * ramp[1] + ramp[0]
        else:  # an index out of range is undefined on a GPU; here it stays within the buffer
            chosen = _low_bits(converter.lane_builder().at(op.indices, index), source.shape[axis])
        out.write(index, source.read([*index[:axis], chosen, *index[axis + 1 :]]))


def _ramp_of(indices: ir.Value, axis: int, size: int) -> tuple[int, int] | None:
    """The first index and the step, if they are known and stay within `size`, as in `flip`. The reads are strided."""
    inner, axes = look_through(indices)
    lanes = Numbers()[inner] if {*axes} - {None} == {axis} else None
    if lanes is None or not 0 <= lanes.min() <= lanes.max() < size or len(steps := set(np.diff(lanes.ravel()))) != 1:
        return None
    return int(lanes.flat[0]), int(steps.pop())


def _low_bits(number: ir.Value, size: int) -> Int:
    """Masked while it is narrow, so that LLVM keeps the offsets narrow too."""
    if size > 2 ** bits_of(number.type) or bits_of(number.type) == 64:
        return Int.of(number) & (size - 1)
    return Int(arith.extui(integer(64), arith.andi(number, build.constant(size - 1, number.type))))
