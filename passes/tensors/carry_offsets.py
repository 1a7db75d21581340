from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.build import element_of, shape_of
from mtiac.dialects.edit import after, before
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import (
    CONTROL_FLOW,
    blocks_of,
    body_of,
    is_available,
    is_float,
    is_tensor,
    ops_in,
    producer,
    terminator_of,
    walk,
)
from mtiac.passes.analysis.layout import is_uniform, scalar_of, splat
from mtiac.passes.base import Pass

# The additions and subtractions of scalars that lead from one tensor to another.
Steps = list[tuple[str, ir.Value]]


@dataclass(frozen=True)
class CarryOffsets(Pass):
    """Carries a scalar through a loop or a branch in place of a tensor that only ever moves by scalars.

    The tensor's structure then stays visible to the analysis of addresses and masks.

    Before:
        scf.for ... iter_args(%p = %start) { ...; scf.yield %p + splat(%step) }
    After:
        scf.for ... iter_args(%moved = 0) { %p = %start + splat(%moved); ...; scf.yield %moved + %step }
    """

    def run(self, function: ir.Operation) -> None:
        # Inner ones first: an outer loop can then see through them.
        for op in reversed(walk(function, *CONTROL_FLOW)):
            for index, result in enumerate(op.results):
                if is_tensor(result) and not is_float(result.type):
                    {"scf.for": _carry_in_for, "scf.while": _carry_in_while, "scf.if": _carry_in_if}[op.name](op, index)


def _trail(value: ir.Value) -> dict[ir.Value, Steps]:
    """The tensors that `value` is a scalar away from, nearest first."""
    found: dict[ir.Value, Steps] = {value: []}
    while (op := producer(value, "arith.addi", "arith.subi")) is not None:
        moved, step = op.operands
        if op.name == "arith.addi" and not is_uniform(step):
            moved, step = step, moved
        if not is_uniform(step):
            break
        found[moved] = [(op.name, step), *found[value]]
        value = moved
    return found


def _pass_on(terminator: ir.Operation, index: int, start: ir.Value | None, steps: Steps) -> None:
    with before(terminator):
        total = build.constant(0, element_of(terminator.operands[index].type)) if start is None else start
        for name, step in steps:
            total = build.value(name, [total, scalar_of(step)])
    terminator.operands[index] = total


def _make_scalar(carried: ir.Value, base: ir.Value) -> None:
    """Retypes `carried`, and gives its users `base` plus it instead."""
    shape, uses = shape_of(carried.type), [(use.owner, use.operand_number) for use in carried.uses]
    carried.set_type(element_of(carried.type))
    op = producer(carried)
    with before(ops_in(carried.owner)[0]) if op is None else after(op):
        whole = build.value("arith.addi", [base, splat(carried, shape)])
    for user, position in uses:
        user.operands[position] = whole


def _carry_in_for(loop: ir.Operation, index: int) -> None:
    argument, end, start = body_of(loop).arguments[index + 1], terminator_of(body_of(loop)), loop.operands[index + 3]
    if (steps := _trail(end.operands[index]).get(argument)) is not None:
        _make_scalar(argument, start)
        _make_scalar(loop.results[index], start)
        _pass_on(end, index, argument, steps)
        _pass_on(loop, index + 3, None, [])


def _carry_in_while(loop: ir.Operation, index: int) -> None:
    test, body = blocks_of(loop)
    condition, end = terminator_of(test), terminator_of(body)
    tested = condition.operands[index + 1]
    if tested not in list(test.arguments):
        return
    slot = ir.BlockArgument(tested).arg_number
    if (steps := _trail(end.operands[slot]).get(body.arguments[index])) is not None:
        for carried in (tested, body.arguments[index], loop.results[index]):
            _make_scalar(carried, loop.operands[slot])
        condition.operands[index + 1] = tested
        _pass_on(end, slot, body.arguments[index], steps)
        _pass_on(loop, slot, None, [])


def _carry_in_if(branch: ir.Operation, index: int) -> None:
    ends = [terminator_of(block) for block in blocks_of(branch)]
    first, second = (_trail(end.operands[index]) for end in ends)
    base = next((each for each in first if each in second and is_available(each, branch)), None)
    if base is not None:
        _pass_on(ends[0], index, None, first[base])
        _pass_on(ends[1], index, None, second[base])
        _make_scalar(branch.results[index], base)
