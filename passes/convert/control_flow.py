"""Rules for tensors that pass through `scf` operations. Each gets one buffer, which every way in copies to."""

from collections.abc import Iterable, Sequence
from functools import reduce

from mtiac.dialects import mtia
from mtiac.ir.edit import before, poison, recreate, redirect
from mtiac.ir.flow import carried_into, flows_into, passed_by
from mtiac.ir.mlir import ir, scf
from mtiac.ir.query import (
    CONTROL_FLOW,
    ancestor_in,
    block_around,
    block_of,
    blocks_of,
    body_of,
    closure,
    is_a,
    owner_of,
    parent_of,
    terminator_of,
    users,
    values_of,
)
from mtiac.ir.types import element_of, is_tensor, shape_of, types_of
from mtiac.passes.analysis.boxes import cover
from mtiac.passes.building import commands
from mtiac.passes.building.tensors import extents
from mtiac.passes.building.views import View
from mtiac.passes.convert.converter import Converter, rule


def _give_buffers(converter: Converter, *sharing: Sequence[ir.Value]) -> None:
    """One buffer for the values at each position of these lists."""
    for values in zip(*sharing, strict=True):
        if any(each in converter.demand for each in values):
            known = next((converter.views[each] for each in values if each in converter.views), None)
            view = known or View.new(shape_of(values[0].type), element_of(values[0].type))
            owner_of(view.buffer).carried = True
            converter.views.update(dict.fromkeys(values, view))


def _copy_all(converter: Converter, values: Sequence[ir.Value], targets: Sequence[ir.Value]) -> None:
    """Copies as if all at once: a value that lives in another target's buffer is saved first."""
    moves = []
    needed = [(value, target) for value, target in zip(values, targets, strict=True) if target in converter.demand]
    overwritten = [converter.views[target].buffer for _, target in needed]
    for value, target in needed:
        source, sizes = converter.source(value), converter.sizes(target)
        if isinstance(source, View) and source == converter.views[target]:
            continue
        if isinstance(source, View) and source.buffer in overwritten:
            source = commands.copy(View.new(source.shape, source.element), source, sizes)
        moves.append((converter.views[target], source, sizes))
    for out, source, sizes in moves:
        commands.copy(out, source, sizes)


@rule(scf.ForOp)
def _for(converter: Converter, op: scf.ForOp) -> None:
    _give_buffers(converter, carried_into(op.body), list(op.results))
    _copy_all(converter, passed_by(op), carried_into(op.body))


@rule(scf.IfOp)
def _if(converter: Converter, op: scf.IfOp) -> None:
    """A branch that updates a carried tensor for the last time does so in place."""
    taken: list[ir.Value] = []
    for result in (each for each in op.results if each in converter.demand):
        for old in flows_into(result) or ():
            if old in converter.views and old not in taken and _is_carried_to(old, op) and _dies_in(old, op):
                converter.views[result] = converter.views[old]
                taken.append(old)
                break
    _give_buffers(converter, list(op.results))


def _is_carried_to(value: ir.Value, op: scf.IfOp) -> bool:
    return isinstance(owner_of(value), scf.ForOp | scf.IfOp) and block_of(value) == block_around(op)


def _dies_in(value: ir.Value, op: scf.IfOp) -> bool:
    """Views and formulas of it may read its buffer as late as their own users do."""

    def seen_by(each: ir.Value) -> list[ir.Value]:
        lazy = [user for user in users(each) if not is_a(user, mtia.Dot, mtia.Fold, mtia.Access, *CONTROL_FLOW)]
        return [result for user in lazy for result in user.results]

    holders = (ancestor_in(block_around(op), user) for each in closure([value], seen_by) for user in users(each))
    return not any(op.is_before_in_block(each) for each in holders)


@rule(scf.WhileOp)
def _while(converter: Converter, op: scf.WhileOp) -> None:
    test, body = blocks_of(op)
    tested = carried_into(test)
    _give_buffers(converter, tested)
    for value, result in zip(passed_by(terminator_of(test)), op.results, strict=True):
        if value in tested and value in converter.views:
            converter.views[result] = converter.views[value]
    _give_buffers(converter, list(op.results), carried_into(body))
    _copy_all(converter, passed_by(op), tested)


@rule(scf.YieldOp)
def _yield(converter: Converter, op: scf.YieldOp) -> None:
    parent = parent_of(op)
    targets = list(parent.results) if isinstance(parent, scf.IfOp) else carried_into(body_of(parent))
    _copy_all(converter, passed_by(op), targets)


@rule(scf.ConditionOp)
def _condition(converter: Converter, op: scf.ConditionOp) -> None:
    test, body = blocks_of(loop := parent_of(op))
    for value, result, argument in zip(op.args, loop.results, body.arguments, strict=True):
        boxes = [converter.demand[each] for each in (result, argument) if each in converter.demand]
        if boxes and value not in list(test.arguments):
            out = converter.views[result]
            commands.copy(out, converter.source(value), extents(reduce(cover, boxes), out.shape))


def drop_tensors(op: ir.OpView) -> None:
    """Rebuilds a converted `scf` operation to carry only its scalars."""

    def scalars(values: Iterable[ir.Value]) -> list[ir.Value]:
        return [each for each in values if not is_tensor(each)]

    poison(filter(is_tensor, values_of(op)), op)
    with before(op):
        rebuilt = recreate(op, scalars(op.operands), types_of(scalars(op.results)))
    for block, region in zip(blocks_of(op), rebuilt.regions, strict=False):
        block.append_to(region)
        for argument in reversed([each for each in block.arguments if is_tensor(each)]):
            block.erase_argument(argument.arg_number)
        with before(end := terminator_of(block)):
            recreate(end, scalars(end.operands), [])
        end.erase()
    for old, new in zip(scalars(op.results), rebuilt.results, strict=True):
        redirect(old, new)
    op.erase()
