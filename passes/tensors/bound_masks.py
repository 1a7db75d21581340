import operator
from functools import cache, reduce

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, recreate, redirect
from mtiac.ir.ints import Flag, Int, both, choose
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import constant_of, predicate_of, producer, walk
from mtiac.ir.types import bits_of, is_tensor, shape_of
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.layout import is_uniform, look_through, own_axes
from mtiac.passes.analysis.ranges import Ranges, signed_range
from mtiac.passes.analysis.strides import period_of
from mtiac.passes.base import Pass
from mtiac.passes.building.ramps import Ramps, first_lane
from mtiac.passes.building.tensors import hoist_scalar, scalar_of, splat

_ORDERS = {"slt": operator.lt, "sle": operator.le, "sgt": operator.gt, "sge": operator.ge}
_MIRRORED = {"sgt": "slt", "sge": "sle", "slt": "sgt", "sle": "sge"}


class BoundMasks(Pass):
    """Turns a mask that is true only for a leading run of lanes into that run's length.

    Before:
        %live = arith.cmpi slt, splat(%first) + range(0, 1024), splat(%n)
    After:
        %live = mtia.prefix clamp(%n - %first, 0, 1024) {axis = 0}

    Where the index might wrap around within the block, the comparison stays beside the prefix, which then only bounds
    it. A scalar condition on an access becomes a prefix of all lanes or none, and an equality the difference of two.
    The index may also be a quotient, as in `(%first + range(0, 1024)) / 4 < %n`.
    """

    def run(self, function: func.FuncOp) -> None:
        ramps = Ramps()
        for comparison in walk(function, arith.CmpIOp):
            if is_tensor(comparison.result):
                with before(comparison):
                    if (plain := _plainly(comparison, ramps.ranges)) is not None:
                        redirect(comparison.result, plain)
                    else:
                        _bound_comparison(comparison, ramps)
        for access in walk(function, mtia.Load, mtia.Store, mtia.AtomicRmw):
            with before(access):
                access.mask = _bound_scalar_conditions(access.mask)
        hoisted: set[ir.Value] = set()
        for prefix in walk(function, mtia.Prefix):
            hoist_scalar(prefix.count, hoisted)


def _plainly(op: arith.CmpIOp, ranges: Ranges) -> ir.Value | None:
    """A constant, if the operands' ranges decide it; or the mask that it reads back from a number."""
    predicate = predicate_of(op)
    if predicate == "ne" and constant_of(op.rhs) == 0:
        match producer(op.lhs):
            case arith.ExtUIOp(in_=mask) if mask.type == op.result.type:
                return mask
            case arith.SelectOp(condition=mask, true_value=yes, false_value=no) if mask.type == op.result.type:
                return mask if constant_of(yes) and constant_of(no) == 0 else None
    if predicate not in _ORDERS or bits_of(op.lhs.type) == 1:
        return None
    a, b = ranges.of(op.lhs), ranges.of(op.rhs)
    holds = {_ORDERS[predicate](x, y) for x, y in ((a.low, b.high), (a.high, b.low))}
    return build.constant(holds.pop(), op.result.type) if len(holds) == 1 else None


def _bound_stairs(op: arith.CmpIOp, index: ir.Value, limit: ir.Value, strict: bool, ramps: Ramps) -> None:
    """For `ramp // tread + scalar`, which rises by one after each `tread` lanes."""
    value, axes = look_through(index)
    sums = [value]
    while (outer := producer(value, arith.AddIOp, arith.ExtSIOp)) is not None:
        match [each for each in outer.operands if not is_uniform(each)]:
            case [moving]:
                value, axes = look_through(moving, axes)
                sums += [value] if isinstance(outer, arith.ExtSIOp) else []
            case _:
                return
    quotient = producer(value, arith.DivSIOp, arith.ShRSIOp)
    if quotient is None:
        return
    tread, ramp = period_of(quotient), ramps[quotient.lhs, axes]
    if not tread or tread > 2**32 or ramp is None or ramp.axis is None or ramp.slope != 1:
        return
    size, dividend = shape_of(index.type)[ramp.axis], first_lane(quotient.lhs)
    start, first, bound = Int.of(dividend), Int.of(first_lane(index)), Int.of(scalar_of(limit))
    regular: Flag = ramps.ranges.of(dividend).low >= 0 or start >= 0
    skew = 0 if 2 ** ramps.ranges.of(dividend).zeros % tread == 0 else tread - 1
    for lane, rise in [(dividend, size - 1), *((first_lane(each), (skew + size - 1) // tread) for each in sums)]:
        fits = ramps.ranges.can_rise(lane, rise) or Int.of(lane) <= signed_range(bits_of(lane.type)).high - rise
        regular = both(regular, fits)
    treads = (bound - first - int(strict)).unsigned_min(size) + 1
    live = choose(first < bound if strict else first <= bound, (treads * tread - start % tread).min(size), 0)
    mask = mtia.Prefix(count=choose(regular, live, size), axis=ramp.axis, out=op.result.type).out
    redirect(op.result, mask if regular is True else arith.andi(mask, op.clone().result))


def _bound_comparison(op: arith.CmpIOp, ramps: Ramps) -> None:
    predicate, index, limit = predicate_of(op), op.lhs, op.rhs
    if is_uniform(index):
        predicate, index, limit = _MIRRORED.get(predicate, predicate), limit, index
    if predicate not in ("slt", "sle", "eq", "ne") or not is_uniform(limit):
        return
    ramp = ramps[index, own_axes(index)]
    if ramp is None and predicate in ("slt", "sle"):
        _bound_stairs(op, index, limit, predicate == "slt", ramps)
    if ramp is None or ramp.axis is None:
        return
    axis, slope = ramp.axis, ramp.slope
    size, most = shape_of(index.type)[axis], signed_range(bits_of(index.type)).high
    if (rise := slope * (size - 1)) > most:
        return
    lane, bound = first_lane(index), Int.of(scalar_of(limit))
    first = Int.of(lane)

    def count(strict: bool) -> Int:
        steps = (bound - first - int(strict)) // slope
        return choose(first < bound if strict else first <= bound, steps.unsigned_min(size - 1) + 1, 0)

    def prefix(lanes: Int) -> ir.Value:
        return mtia.Prefix(count=lanes, axis=axis, out=op.result.type).out

    exact = ramps.ranges.can_rise(lane, rise)
    if predicate in ("slt", "sle"):
        live = count(predicate == "slt")
        mask = prefix(live if exact else choose(first <= most - rise, live, size))
        redirect(op.result, mask if exact else arith.andi(mask, op.clone().result))
    elif exact:
        mask = arith.xori(prefix(count(strict=True)), prefix(count(strict=False)))
        redirect(op.result, arith.xori(mask, build.constant(predicate == "ne", mask.type)))


def _bound_scalar_conditions(whole: ir.Value) -> ir.Value:
    @cache
    def bounded(mask: ir.Value) -> ir.Value:
        axis = next((each for each in own_axes(mask) if each is not None), None)
        if axis is None or constant_of(mask) == 1:
            return mask
        if is_uniform(mask):
            count = choose(scalar_of(mask), shape_of(mask.type)[axis], 0)
            return mtia.Prefix(count=count, axis=axis, out=mask.type).out
        if (either := producer(mask, arith.OrIOp)) is not None and any(map(is_uniform, either.operands)):
            flag, rest = sorted(either.operands, key=is_uniform, reverse=True)
            return _unless(scalar_of(flag), bounded(rest))
        if (op := producer(mask, arith.AndIOp, tt.Broadcast, tt.ExpandDims)) is None:
            return mask
        return recreate(op, [bounded(each) for each in op.operands], [mask.type]).result

    return bounded(whole)


def _unless(flag: ir.Value, mask: ir.Value) -> ir.Value:
    """`flag | mask`, with its bounds still in sight."""
    shape, (box, rest) = shape_of(mask.type), split_mask(mask)
    parts = [mtia.Prefix(count=choose(flag, shape[x], Int.of(count)), axis=x, out=mask.type).out for x, count in box]
    if rest or not box:
        parts.append(arith.ori(splat(flag, shape), mask))
    return reduce(arith.andi, parts)
