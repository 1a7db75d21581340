from dataclasses import dataclass
from functools import cache

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, recreate, redirect
from mtiac.ir.ints import Int, choose
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import block_around, block_of, constant_of, dialect_of, predicate_of, producer, walk
from mtiac.ir.types import bits_of, is_tensor, shape_of
from mtiac.passes.analysis.layout import Axes, is_uniform, look_through, own_axes
from mtiac.passes.analysis.ranges import Ranges, signed_range
from mtiac.passes.base import Pass
from mtiac.passes.building.lanes import LaneBuilder
from mtiac.passes.building.tensors import scalar_of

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
        ramps = _Ramps()
        for comparison in walk(function, arith.CmpIOp):
            if is_tensor(comparison.result):
                with before(comparison):
                    _bound_comparison(comparison, ramps)
        for access in walk(function, mtia.Load, mtia.Store, mtia.AtomicRmw):
            with before(access):
                access.mask = _bound_scalar_conditions(access.mask)
        hoisted: set[ir.Value] = set()
        for prefix in walk(function, mtia.Prefix):
            _hoist(prefix.count, hoisted)


@dataclass(frozen=True)
class _Ramp:
    """Lanes that rise by `slope` along `axis`, modulo their width. A uniform value has no axis."""

    axis: int | None
    slope: int = 0


class _Ramps(dict[tuple[ir.Value, Axes], _Ramp | None]):
    def __init__(self) -> None:
        self.ranges = Ranges()

    def __missing__(self, key: tuple[ir.Value, Axes]) -> _Ramp | None:
        return self.setdefault(key, _Ramp(None) if is_uniform(key[0]) else self._find(*look_through(*key)))

    def _find(self, value: ir.Value, axes: Axes) -> _Ramp | None:
        match op := producer(value):
            case tt.MakeRange():
                return _Ramp(axes[0], int(axes[0] is not None))
            case arith.ExtSIOp():
                narrow = self[op.in_, axes]
                if narrow is None or narrow.axis is None:
                    return narrow
                rise = narrow.slope * (shape_of(value.type)[axes.index(narrow.axis)] - 1)
                return narrow if self.ranges.can_rise(_first_lane(op.in_), rise) else None
            case arith.AddIOp() | arith.SubIOp() | arith.MulIOp():
                return _combined(op, self[op.lhs, axes], self[op.rhs, axes])
        return None


def _combined(op: ir.OpView, left: _Ramp | None, right: _Ramp | None) -> _Ramp | None:
    if left is None or right is None or (right.axis is not None and not isinstance(op, arith.AddIOp)):
        return None
    if isinstance(op, arith.MulIOp) and left.axis is not None:
        factor = constant_of(op.rhs)
        return _Ramp(left.axis, left.slope * factor) if factor is not None and factor > 0 else None
    if None not in (left.axis, right.axis) and left.axis != right.axis:
        return None
    return _Ramp(right.axis if left.axis is None else left.axis, left.slope + right.slope)


def _first_lane(value: ir.Value) -> ir.Value:
    return LaneBuilder().at(value, [Int(0)] * len(shape_of(value.type)))


def _bound_comparison(op: arith.CmpIOp, ramps: _Ramps) -> None:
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
    lane, bound = _first_lane(index), Int.of(scalar_of(limit))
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


def _hoist(value: ir.Value, done: set[ir.Value]) -> None:
    """Computes a scalar as early as its block allows, so that it can bound the operations ahead of its mask too."""
    op = producer(value)
    if op is None or value in done or not (dialect_of(op) == "arith" or isinstance(op, tt.GridQuery)):
        return
    done.add(value)
    latest, block = None, block_around(op)
    for operand in op.operands:
        _hoist(operand, done)
    for source in (producer(each) for each in op.operands if block_of(each) == block):
        if source is not None and (latest is None or latest.is_before_in_block(source)):
            latest = source
    if latest is not None:
        op.move_after(latest)
    elif op != (first := block.operations[0]):
        op.move_before(first)
