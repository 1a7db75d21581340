from collections.abc import Callable
from typing import Any

from mtiac.ir import build
from mtiac.ir.edit import after, before
from mtiac.ir.flow import pass_on, passed_by
from mtiac.ir.locations import pass_name
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import CONTROL_FLOW, blocks_of, is_available, ops_in, producer, terminator_of, walk
from mtiac.ir.rules import Rules
from mtiac.ir.types import element_of, is_float, is_tensor, shape_of
from mtiac.passes.analysis.layout import is_uniform
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import scalar_of, splat

# The additions and subtractions of uniform tensors that lead from one tensor to another.
Steps = list[tuple[type, ir.Value]]

_carry: Rules[Callable[[Any, int], None]] = Rules()


class CarryOffsets(Pass):
    """Carries a scalar through a loop or a branch in place of a tensor that only ever moves by scalars.

    The tensor's structure then stays visible to the analysis of addresses and masks.

    Before:
        scf.for ... iter_args(%p = %start) { ...; scf.yield %p + splat(%step) }
    After:
        scf.for ... iter_args(%moved = 0) { %p = %start + splat(%moved); ...; scf.yield %moved + %step }
    """

    def run(self, function: func.FuncOp) -> None:
        # Inner ones first: an outer loop can then see through them.
        for op in reversed(walk(function, *CONTROL_FLOW)):
            (carry,) = _carry.all_for(op)
            for index, result in enumerate(op.results):
                if is_tensor(result) and not is_float(result.type):
                    carry(op, index)


def _trail(value: ir.Value) -> dict[ir.Value, Steps]:
    """The tensors that `value` is a scalar away from, nearest first."""
    found: dict[ir.Value, Steps] = {value: []}
    while (op := producer(value, arith.AddIOp, arith.SubIOp)) is not None:
        moved, step = op.lhs, op.rhs
        if isinstance(op, arith.AddIOp) and not is_uniform(step):
            moved, step = step, moved
        if not is_uniform(step):
            break
        found[moved] = [(type(op), step), *found[value]]
        value = moved
    return found


def _pass_total(op: ir.OpView, index: int, start: ir.Value | None, steps: Steps) -> None:
    with before(op):
        total = build.constant(0, element_of(passed_by(op)[index].type)) if start is None else start
        for kind, step in steps:
            total = kind(total, scalar_of(step)).result
    pass_on(op, index, total)


def _make_scalar(carried: ir.Value, base: ir.Value) -> None:
    """Retypes `carried`, and gives its users `base` plus it instead."""
    shape, uses = shape_of(carried.type), [(use.owner, use.operand_number) for use in carried.uses]
    carried.set_type(element_of(carried.type))
    op = producer(carried)
    with before(ops_in(carried.owner)[0]) if op is None else after(op):
        whole = arith.addi(base, splat(carried, shape))
    pass_name(carried, whole)
    for user, position in uses:
        user.operands[position] = whole


@_carry(scf.ForOp)
def _carry_in_for(loop: scf.ForOp, index: int) -> None:
    argument, end, start = loop.inner_iter_args[index], terminator_of(loop.body), loop.initArgs[index]
    if (steps := _trail(passed_by(end)[index]).get(argument)) is not None:
        _make_scalar(argument, start)
        _make_scalar(loop.results[index], start)
        _pass_total(end, index, argument, steps)
        _pass_total(loop, index, None, [])


@_carry(scf.WhileOp)
def _carry_in_while(loop: scf.WhileOp, index: int) -> None:
    test, body = blocks_of(loop)
    condition, end = terminator_of(test), terminator_of(body)
    tested = condition.args[index]
    if tested not in list(test.arguments):
        return
    slot = ir.BlockArgument(tested).arg_number
    if (steps := _trail(passed_by(end)[slot]).get(body.arguments[index])) is not None:
        for carried in (tested, body.arguments[index], loop.results[index]):
            _make_scalar(carried, loop.inits[slot])
        pass_on(condition, index, tested)
        _pass_total(end, slot, body.arguments[index], steps)
        _pass_total(loop, slot, None, [])


@_carry(scf.IfOp)
def _carry_in_if(branch: scf.IfOp, index: int) -> None:
    ends = [terminator_of(block) for block in blocks_of(branch)]
    first, second = (_trail(passed_by(end)[index]) for end in ends)
    base = next((each for each in first if each in second and is_available(each, branch)), None)
    if base is not None:
        _pass_total(ends[0], index, None, first[base])
        _pass_total(ends[1], index, None, second[base])
        _make_scalar(branch.results[index], base)
