from dataclasses import dataclass
from functools import cache

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, recreate, redirect
from mtiac.ir.ints import Int, choose
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import constant_of, predicate_of, producer, walk
from mtiac.ir.types import bits_of, is_tensor, shape_of
from mtiac.passes.analysis.layout import is_uniform, own_axes
from mtiac.passes.analysis.ranges import signed_range
from mtiac.passes.base import Pass
from mtiac.passes.building.ramps import Ramps, first_lane
from mtiac.passes.building.tensors import hoist_scalar, scalar_of

_MIRRORED = {"sgt": "slt", "sge": "sle", "slt": "sgt", "sle": "sge"}


@dataclass(frozen=True)
class BoundMasks(Pass):
    """Turns a mask that is true only for a leading run of lanes into that run's length.

    Before:
        %live = arith.cmpi slt, splat(%first) + range(0, 1024), splat(%n)
    After:
        %live = mtia.prefix clamp(%n - %first, 0, 1024) {axis = 0}

    Where the index might wrap around within the block, the comparison stays beside the prefix, which then only bounds
    it. A scalar condition on an access becomes a prefix of all lanes or none, and an equality the difference of two.
    """

    def run(self, function: func.FuncOp) -> None:
        ramps = Ramps()
        for comparison in walk(function, arith.CmpIOp):
            if is_tensor(comparison.result):
                with before(comparison):
                    _bound_comparison(comparison, ramps)
        for access in walk(function, mtia.Load, mtia.Store, mtia.AtomicRmw):
            with before(access):
                access.mask = _bound_scalar_conditions(access.mask)
        hoisted: set[ir.Value] = set()
        for prefix in walk(function, mtia.Prefix):
            hoist_scalar(prefix.count, hoisted)


def _bound_comparison(op: arith.CmpIOp, ramps: Ramps) -> None:
    predicate, index, limit = predicate_of(op), op.lhs, op.rhs
    if is_uniform(index):
        predicate, index, limit = _MIRRORED.get(predicate, predicate), limit, index
    ramp = ramps[index, own_axes(index)] if predicate in ("slt", "sle", "eq", "ne") else None
    if ramp is None or ramp.axis is None or not is_uniform(limit):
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
        if (op := producer(mask, arith.AndIOp, tt.Broadcast, tt.ExpandDims)) is None:
            return mask
        return recreate(op, [bounded(each) for each in op.operands], [mask.type]).result

    return bounded(whole)
