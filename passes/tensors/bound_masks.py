from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.build import shape_of
from mtiac.dialects.edit import before, recreate
from mtiac.dialects.ints import Int, choose
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import bits_of, block_of, constant_of, is_tensor, predicate_of, producer, walk
from mtiac.passes.analysis.lanes import LaneBuilder
from mtiac.passes.analysis.layout import Axes, is_uniform, look_through, own_axes, scalar_of
from mtiac.passes.analysis.ranges import Ranges, signed_range
from mtiac.passes.base import Pass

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

    def run(self, function: ir.Operation) -> None:
        ranges = Ranges()
        for op in walk(function, "arith.cmpi"):
            if is_tensor(op.result):
                with before(op):
                    _bound_comparison(op, ranges)
        for op in walk(function, "mtia.load", "mtia.store", "mtia.atomic_rmw"):
            position = 1 if op.name == "mtia.load" else 2
            with before(op):
                op.operands[position] = _bound_scalar_conditions(op.operands[position])
        hoisted: set[ir.Value] = set()
        for op in walk(function, "mtia.prefix"):
            _hoist(op.operands[0], hoisted)


@dataclass(frozen=True)
class _Ramp:
    """Lanes that rise by `slope` along `axis`, modulo their width. A uniform value has no axis."""

    axis: int | None
    slope: int = 0


def _ramp(value: ir.Value, axes: Axes, ranges: Ranges) -> _Ramp | None:
    if is_uniform(value):
        return _Ramp(None)
    value, axes = look_through(value, axes)
    op = producer(value, "tt.make_range", "arith.addi", "arith.subi", "arith.muli", "arith.extsi")
    if op is None or op.name == "tt.make_range":
        return None if op is None else _Ramp(axes[0], int(axes[0] is not None))
    if op.name == "arith.extsi":
        narrow = _ramp(op.operands[0], axes, ranges)
        if narrow is None or narrow.axis is None:
            return narrow
        rise = narrow.slope * (shape_of(value.type)[axes.index(narrow.axis)] - 1)
        return narrow if ranges.can_rise(_first_lane(op.operands[0]), rise) else None
    left, right = (_ramp(each, axes, ranges) for each in op.operands)
    if left is None or right is None or (right.axis is not None and op.name != "arith.addi"):
        return None
    if op.name == "arith.muli" and left.axis is not None:
        factor = constant_of(op.operands[1])
        return _Ramp(left.axis, left.slope * factor) if factor is not None and factor > 0 else None
    if None not in (left.axis, right.axis) and left.axis != right.axis:
        return None
    return _Ramp(right.axis if left.axis is None else left.axis, left.slope + right.slope)


def _first_lane(value: ir.Value) -> ir.Value:
    return LaneBuilder().at(value, [Int(0)] * len(shape_of(value.type)))


def _bound_comparison(op: ir.Operation, ranges: Ranges) -> None:
    predicate, (index, limit) = predicate_of(op), op.operands
    if is_uniform(index):
        predicate, index, limit = _MIRRORED.get(predicate, predicate), limit, index
    ramp = _ramp(index, own_axes(index), ranges) if predicate in ("slt", "sle", "eq", "ne") else None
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
        return _prefix(lanes, axis, op.result)

    exact = ranges.can_rise(lane, rise)
    if predicate in ("slt", "sle"):
        live = count(predicate == "slt")
        mask = prefix(live if exact else choose(first <= most - rise, live, size))
        op.result.replace_all_uses_with(mask if exact else build.value("arith.andi", [mask, op.clone().result]))
    elif exact:
        mask = build.value("arith.xori", [prefix(count(strict=True)), prefix(count(strict=False))])
        flipped = build.value("arith.xori", [mask, build.constant(predicate == "ne", mask.type)])
        op.result.replace_all_uses_with(flipped)


def _prefix(count: Int, axis: int, like: ir.Value) -> ir.Value:
    return build.value("mtia.prefix", [count.value], like.type, axis=axis)


def _bound_scalar_conditions(mask: ir.Value) -> ir.Value:
    axis = next((each for each in own_axes(mask) if each is not None), None)
    if axis is None or constant_of(mask) == 1:
        return mask
    if is_uniform(mask):
        return _prefix(choose(scalar_of(mask), shape_of(mask.type)[axis], 0), axis, mask)
    if (op := producer(mask, "arith.andi", "tt.broadcast", "tt.expand_dims")) is None:
        return mask
    return recreate(op, [_bound_scalar_conditions(each) for each in op.operands], [mask.type]).result


def _hoist(value: ir.Value, done: set[ir.Value]) -> None:
    """Computes a scalar as early as its block allows, so that it can bound the operations ahead of its mask too."""
    op = producer(value)
    if op is None or value in done or not op.name.startswith(("arith.", "tt.get_")):
        return
    done.add(value)
    latest = None
    for operand in op.operands:
        _hoist(operand, done)
    for source in (producer(each) for each in op.operands if block_of(each) == op.block):
        if source is not None and (latest is None or latest.is_before_in_block(source)):
            latest = source
    if latest is not None:
        op.move_after(latest)
    elif op != (first := op.block.operations[0]):
        op.move_before(first)
