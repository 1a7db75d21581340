"""Gives operations a new first dimension, along which they do the work of several programs."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from mtiac.dialects import mtia, tt
from mtiac.ir.edit import before, replace, set_operands
from mtiac.ir.flow import deciding, pass_on, passed_by
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir, scf
from mtiac.ir.query import closure, is_elementwise, parent_of, users
from mtiac.ir.rules import Rules
from mtiac.ir.types import element_of, integer, is_float, is_tensor, shape_of, tensor
from mtiac.passes.analysis.intervals import ROUNDINGS
from mtiac.passes.analysis.layout import is_uniform, own_axes
from mtiac.passes.analysis.units import is_fp32
from mtiac.passes.building.tensors import placed, scalar_of, splat

_rule: Rules[Callable[["Widener", Any], None]] = Rules()
_STEPS = (arith.FPToSIOp, arith.FPToUIOp, arith.CmpFOp, arith.RemFOp, *ROUNDINGS)


class Widener:
    """`wide` are the values that get the dimension, of `width` lanes. Only the first `count` may touch memory."""

    def __init__(self, wide: Collection[ir.Value], width: int, count: Int) -> None:
        self.wide, self.width, self.count = set(wide), width, count
        for value in wide:
            value.set_type(tensor([width, *shape_of(value.type)], element_of(value.type)))

    def mend(self, op: ir.OpView) -> None:
        """Makes the operands and attributes of an operation suit the new types."""
        rule = _rule.first_for(op) or _alike
        with before(op):
            rule(self, op)

    def __call__(self, value: ir.Value) -> ir.Value:
        """`value` with the new dimension, along which it is repeated if need be."""
        if value in self.wide:
            return value
        shape = [self.width, *shape_of(value.type)]
        if is_uniform(value):
            return splat(scalar_of(value), shape)
        return placed(value, tuple(None if axis is None else axis + 1 for axis in own_axes(value)), shape)

    def substitute(self, op: ir.OpView, results: Sequence[ir.Value]) -> None:
        self.wide.difference_update(op.results)
        self.wide.update(results)
        replace(op, results)


def _alike(widen: Widener, op: ir.OpView) -> None:
    set_operands(op, [widen(each) for each in op.operands])


@_rule(mtia.Load, mtia.Store, mtia.AtomicRmw)
def _access(widen: Widener, op: mtia.Load | mtia.Store | mtia.AtomicRmw) -> None:
    _alike(widen, op)
    op.mask = arith.andi(mtia.Prefix(count=widen.count, axis=0, out=op.mask.type).out, op.mask)


@_rule(arith.SelectOp)
def _select(widen: Widener, op: arith.SelectOp) -> None:
    _alike(widen, op)
    if len(shape_of(op.condition.type)) == 1:  # it may have been one flag for whole tensors
        set_operands(op, [placed(op.condition, (0,), shape_of(op.result.type))])


@_rule(arith.DivFOp)
def _quotient(widen: Widener, op: arith.DivFOp) -> None:
    """A core divides scalars exactly and the SE does not, which shows where a whole quotient is then cut short."""
    _alike(widen, op)

    def scalar_users(value: ir.Value) -> list[ir.OpView]:
        return [each for each in users(value) if is_elementwise(each) and len(shape_of(each.result.type)) == 1]

    made = closure([op.result], lambda value: [x.result for x in scalar_users(value) if is_float(x.result.type)])
    if is_fp32(op.result.type) and any(isinstance(each, _STEPS) for value in made for each in scalar_users(value)):
        widen.substitute(op, [tt.PreciseDivF(left=op.lhs, right=op.rhs, out=op.result.type).out])


@_rule(tt.Splat)
def _splat(widen: Widener, op: tt.Splat) -> None:
    widen.substitute(op, [placed(op.source, (0,), shape_of(op.out.type))])


@_rule(tt.Unsplat)
def _unsplat(widen: Widener, op: tt.Unsplat) -> None:
    widen.substitute(op, [tt.Reshape(source=op.source, out=op.out.type).out])


@_rule(tt.Trans)
def _trans(widen: Widener, op: tt.Trans) -> None:
    op.order = (0, *(axis + 1 for axis in op.order))


@_rule(tt.ExpandDims, tt.Combining, tt.Gather, mtia.Unpack)
def _along_an_axis(widen: Widener, op: tt.ExpandDims | tt.Combining | tt.Gather | mtia.Unpack) -> None:
    _alike(widen, op)
    op.axis += 1


@_rule(mtia.SelectWithin)
def _select_within(widen: Widener, op: mtia.SelectWithin) -> None:
    set_operands(op, [widen(each) if is_tensor(each) else each for each in op.operands])
    op.axis += 1


@_rule(tt.ExtractSlice)
def _slice(widen: Widener, op: tt.ExtractSlice) -> None:
    widen.substitute(op, [tt.ExtractSlice(source=op.source, offsets=[0, *op.offsets], out=op.out.type).out])


@_rule(scf.ForOp, scf.YieldOp)
def _passed_on(widen: Widener, op: scf.ForOp | scf.YieldOp) -> None:
    results = (op if deciding(op) else parent_of(op)).results
    for index, (value, result) in enumerate(zip(passed_by(op), results, strict=True)):
        if result in widen.wide:
            pass_on(op, index, widen(value))


@_rule(scf.IfOp)
def _branch(widen: Widener, op: scf.IfOp) -> None:
    """All the programs take one arm."""


def counting_from(first: ir.Value, width: int) -> ir.Value:
    steps = tt.MakeRange(start=0, end=width, out=tensor([width], integer(32))).out
    wide = tensor([width], first.type)
    return arith.addi(steps if steps.type == wide else arith.extsi(wide, steps), splat(first, [width]))
