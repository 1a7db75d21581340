from functools import reduce
from math import prod

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.edit import before, redirect, set_operands
from mtiac.ir.ints import Int, choose
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import is_elementwise, predicate_of, producer, users, walk
from mtiac.ir.types import integer, is_tensor, shape_of
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.layout import Axes, is_uniform, own_axes
from mtiac.passes.analysis.units import is_se_float
from mtiac.passes.base import Pass
from mtiac.passes.building.lanes import LaneBuilder
from mtiac.passes.building.ramps import Ramps
from mtiac.passes.building.spans import is_throughout
from mtiac.passes.building.tensors import hoist_scalar, iota, placed, splat

# A select of fewer lanes takes the SE less time than a core needs to see that it can be skipped.
FEWEST_SKIPPED_LANES = 1024
LONGEST_RISE = 2**28


class NarrowSelects(Pass):
    """Spares a select by a mask of indices its work on the blocks where the mask keeps every lane.

    A mask's box becomes a fill of what lies outside. Two indices are compared by their distance, in 32 bits, so that
    a triangle which every program shares is made once.

    Before:
        %y = arith.select (prefix(%n) & %top + rows >= %left + columns), %x, 0.0
    After:
        %kept = rows + (%top - %left) >= columns
        %t = mtia.select_within %kept, %x, 0.0, 0, (%top - %left >= 63 ? 0 : 64) {outside = true}
        %y = arith.select prefix(%n), %t, 0.0
    """

    def run(self, function: func.FuncOp) -> None:
        ramps, hoisted = Ramps(), set[ir.Value]()
        for select in walk(function, arith.SelectOp):
            if is_tensor(select.result) and is_se_float(select.result.type) and not is_uniform(select.condition):
                with before(select):
                    _narrow(select, ramps, hoisted)


def _narrow(select: arith.SelectOp, ramps: Ramps, hoisted: set[ir.Value]) -> None:
    shape, (box, rest) = shape_of(select.result.type), split_mask(select.condition)
    if not rest or all(producer(term, arith.CmpFOp) for term, _ in rest):
        return
    terms = [_by_distance(term, axes, shape, ramps) or placed(term, axes, shape) for term, axes in rest]
    prefixes = [mtia.Prefix(count=count, axis=axis, out=terms[0].type).out for axis, count in box]
    if not is_uniform(select.false_value):
        terms, prefixes = prefixes + terms, []
    mask = reduce(arith.andi, terms)
    usual = not is_uniform(select.true_value) or is_uniform(select.false_value)
    is_needless = prod(shape) >= FEWEST_SKIPPED_LANES and is_throughout(mask, usual)
    if is_needless is False and not prefixes:
        set_operands(select, [mask])
        return
    result, if_true, if_false = _narrowed_first(select)
    if is_needless is False:
        inner = arith.select(mask, if_true, if_false)
    else:
        axis = next(each for each in own_axes(mask) if each is not None)
        stop = choose(is_needless, 0, shape[axis]).value
        hoist_scalar(stop, hoisted)
        arms = {"condition": mask, "true_value": if_true, "false_value": if_false}
        inner = mtia.SelectWithin(**arms, start=0, stop=stop, axis=axis, outside=usual, out=result.type).out
    redirect(result, arith.select(reduce(arith.andi, prefixes), inner, if_false) if prefixes else inner)


def _narrowed_first(select: arith.SelectOp) -> tuple[ir.Value, ir.Value, ir.Value]:
    """truncf(select(c, a, b)) = select(c, truncf(a), truncf(b)), where the SE rounds each arm as it makes it."""
    arms = select.true_value, select.false_value
    is_free = all(is_uniform(each) or (is_elementwise(producer(each)) and len(users(each)) == 1) for each in arms)
    match users(select.result):
        case [arith.TruncFOp(result=narrow)] if is_free and is_se_float(narrow.type):
            return narrow, arith.truncf(narrow.type, arms[0]), arith.truncf(narrow.type, arms[1])
    return select.result, *arms


def _by_distance(term: ir.Value, axes: Axes, shape: tuple[int, ...], ramps: Ramps) -> ir.Value | None:
    """a + i < b + j is i + (a - b) < j, if neither side wraps. Beyond their reach, any distance is as good."""
    op = producer(term, arith.CmpIOp)
    if op is None or predicate_of(op).startswith("u"):
        return None
    lanes, firsts, sides, reach = LaneBuilder(), [], [], 1
    for side in (op.lhs, op.rhs):
        if (ramp := ramps[side, axes]) is None or ramp.axis is None:
            return None
        first, rise = lanes.at(side, [Int(0)] * len(axes)), ramp.slope * (shape[ramp.axis] - 1)
        if rise > LONGEST_RISE or not ramps.ranges.can_rise(first, rise):
            return None
        steps = iota(ramp.axis, [size if axis == ramp.axis else 1 for axis, size in enumerate(shape)])
        firsts.append(Int.of(first))
        sides.append(arith.muli(steps, build.constant(ramp.slope, steps.type)))
        reach += rise
    a, b = firsts
    distance = choose(a < b, Int(0) - (b - a).unsigned_min(reach), (a - b).unsigned_min(reach))
    sides[0] = arith.addi(sides[0], splat(distance.cast(integer(32)), shape_of(sides[0].type)))
    return build.compare(predicate_of(op), *(placed(each, own_axes(each), shape) for each in sides))
