from dataclasses import dataclass

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import branch
from mtiac.ir.edit import before, recreate, redirect
from mtiac.ir.ints import Int, choose
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import (
    block_around,
    constant_of,
    is_elementwise,
    owner_of,
    predicate_of,
    producer,
    users,
    walk,
)
from mtiac.ir.types import is_tensor, shape_of, tensor, with_element
from mtiac.passes.analysis.aliases import Groups, reads_constant_memory, written_groups
from mtiac.passes.analysis.layout import is_uniform, look_through
from mtiac.passes.analysis.units import is_se_float, is_table_function, sole_combiner
from mtiac.passes.base import Pass
from mtiac.passes.building.ramps import Ramps, first_lane
from mtiac.passes.building.tensors import hoist_scalar, scalar_of, splat

_ZERO_IS_NEUTRAL = (arith.AddFOp, arith.AddIOp, arith.XOrIOp)
_IDEMPOTENT = (
    *(arith.MaxNumFOp, arith.MinNumFOp, arith.MaxSIOp, arith.MinSIOp, arith.MaxUIOp, arith.MinUIOp),
    *(arith.OrIOp, arith.AndIOp),
)


class PickLanes(Pass):
    """Reads or writes the one slice that a select by `index == scalar` picks, where a GPU must go through all.

    Before:
        %y = arith.select (range == splat(%i)), %new, %x
        %s = tt.reduce addf (arith.select (range == splat(%i)), %x, zeros)
    After:
        %y = mtia.select_within true, %new, %x, %i, %i + 1 {outside = false}
        %s = (%i in range ? %x[%i] : 0.0) + 0.0
    """

    def run(self, function: func.FuncOp) -> None:
        ramps = Ramps()
        found = [(op, hot) for op in walk(function, arith.SelectOp) if (hot := _one_hot(op, ramps)) is not None]
        written = written_groups(function) if found else frozenset()
        for select, hot in found:
            match users(select.result):
                case [tt.Reduce() as reduction] if _ignores_the_rest(reduction, hot, _arms(select, hot)[1]):
                    with before(reduction):
                        redirect(reduction.result, _read(reduction, hot, *_arms(select, hot)))
                case _ if is_se_float(select.result.type):
                    with before(select):
                        redirect(select.result, _write(hot, *_arms(select, hot), written))


@dataclass(frozen=True)
class _OneHot:
    axis: int
    size: int
    index: ir.Value  # rises by one along the axis
    wanted: ir.Value
    is_inverted: bool

    def place(self) -> tuple[Int, ir.Value]:
        """The lane, or zero if there is none, and whether there is one. This holds where the index wraps, too."""
        lane = arith.subi(scalar_of(self.wanted), first_lane(self.index))
        exists = build.compare("ult", lane, build.constant(self.size, lane.type))
        return choose(exists, Int.of(lane), 0), exists


def _one_hot(select: arith.SelectOp, ramps: Ramps) -> _OneHot | None:
    mask, axes = look_through(select.condition)
    op = producer(mask, arith.CmpIOp)
    if op is None or not is_tensor(mask) or predicate_of(op) not in ("eq", "ne"):
        return None
    index, wanted = (op.rhs, op.lhs) if is_uniform(op.lhs) else (op.lhs, op.rhs)
    with before(select):  # the range of a widened index is that of its first lane, which is built
        ramp = ramps[index, axes] if is_uniform(wanted) else None
    if ramp is None or ramp.axis is None or ramp.slope != 1:
        return None
    return _OneHot(ramp.axis, shape_of(select.result.type)[ramp.axis], index, wanted, predicate_of(op) == "ne")


def _arms(select: arith.SelectOp, hot: _OneHot) -> tuple[ir.Value, ir.Value]:
    """What the one lane gets, and what the others do."""
    return (select.false_value, select.true_value) if hot.is_inverted else (select.true_value, select.false_value)


def _ignores_the_rest(op: tt.Reduce, hot: _OneHot, rest: ir.Value) -> bool:
    """Whether combining any number of lanes of `rest` gives what one of them does."""
    step = sole_combiner(op)
    is_absorbed = isinstance(step, _IDEMPOTENT) or (isinstance(step, _ZERO_IS_NEUTRAL) and constant_of(rest) == 0)
    return op.axis == hot.axis and is_uniform(rest) and is_absorbed


def _read(op: tt.Reduce, hot: _OneHot, source: ir.Value, rest: ir.Value) -> ir.Value:
    (lane, exists), shape, out = hot.place(), shape_of(source.type), op.result.type
    offsets = [lane if axis == hot.axis else Int(0) for axis in range(len(shape))]
    thin = tensor([1 if axis == hot.axis else size for axis, size in enumerate(shape)], scalar_of(rest).type)
    part = tt.ExtractSlice(source=source, offsets=offsets, out=thin).out
    part = (tt.Reshape if shape_of(out) else tt.Unsplat)(source=part, out=out).out
    others = splat(scalar_of(rest), shape_of(out))
    picked, step = arith.select(splat(exists, shape_of(out)), part, others), sole_combiner(op)
    assert step is not None
    return recreate(step, [picked, others], [out]).result


def _write(hot: _OneHot, new: ir.Value, old: ir.Value, written: Groups) -> ir.Value:
    lane, exists = hot.place()
    # A block that is only a part of a row seldom holds the lane.
    if is_uniform(new) and producer(look_through(hot.index)[0], tt.MakeRange) is None:
        new = _only_if(exists, new, written)
    hoist_scalar(stop := (lane + Int.of(exists)).value, set())
    return mtia.SelectWithin(
        condition=build.constant(1, with_element(old.type, exists.type)),
        true_value=new,
        false_value=old,
        start=lane,
        stop=stop,
        axis=hot.axis,
        outside=False,
        out=old.type,
    ).out


def _only_if(needed: ir.Value, uniform: ir.Value, written: Groups) -> ir.Value:
    """Moves into a branch the scalar work that serves only `uniform`, if a core would have to wait for it."""
    home = producer(uniform, tt.Splat)
    if home is None or len(users(uniform)) > 1:
        return uniform
    own: list[ir.OpView] = [home]
    pending = [home.source]
    while pending:
        op = owner_of(value := pending.pop())
        movable = op not in own and block_around(op) == block_around(home)
        if movable and (is_elementwise(op) or reads_constant_memory(op, written)) and set(users(value)) <= set(own):
            own.append(op)
            pending += op.operands
    if not any(map(is_table_function, own[1:])) or block_around(home) != block_around(owner_of(needed)):
        return uniform
    (scalar,) = branch(needed, lambda: [home.source], lambda: [build.constant(0, home.source.type)], [home.source.type])
    for op in own[1:]:  # users come before what they use
        op.move_before(owner_of(scalar).then_block.operations[0])
    with before(home):
        home.source = build.constant(0, scalar.type)  # the old select is dead
    return splat(scalar, shape_of(uniform.type))
