"""How values pass through `scf` loops and branches."""

from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import blocks_of, body_of, owner_of, producer, terminator_of


def deciding(op: ir.OpView) -> list[ir.Value]:
    """The operands of an `scf` operation that steer it."""
    match op:
        case scf.ForOp():
            return [op.lowerBound, op.upperBound, op.step]
        case scf.IfOp() | scf.ConditionOp():
            return [op.condition]
    return []


def passed_by(op: ir.OpView) -> list[ir.Value]:
    """Its other operands: what a loop starts with, or what a terminator passes on."""
    return list(op.operands)[len(deciding(op)) :]


def pass_on(op: ir.OpView, index: int, value: ir.Value) -> None:
    """Sets one of those."""
    op.operands[len(deciding(op)) + index] = value


def carried_into(block: ir.Block) -> list[ir.Value]:
    """A block's arguments, without a loop's counter."""
    return list(block.arguments)[isinstance(block.owner, scf.ForOp) :]


def flows_into(value: ir.Value) -> list[ir.Value] | None:
    """The values that control flow may pass on as `value`; None if it is not passed on but computed."""
    if (op := producer(value)) is not None:
        match op:
            case scf.ForOp():
                return [op.inner_iter_args[ir.OpResult(value).result_number]]
            case scf.IfOp():
                ends = [terminator_of(block) for block in blocks_of(op)]
            case scf.WhileOp():
                ends = [terminator_of(body_of(op))]
            case _:
                return None
        index = ir.OpResult(value).result_number
    else:
        op, index = owner_of(value), ir.BlockArgument(value).arg_number
        match op:
            case scf.ForOp() if index > 0:
                ends, index = [op, terminator_of(op.body)], index - 1
            case scf.WhileOp():
                test, body = blocks_of(op)
                ends = [op, terminator_of(body)] if value.owner == test else [terminator_of(test)]
            case _:
                return None
    return [end.operands[len(deciding(end)) + index] for end in ends]


def controls(op: ir.OpView) -> list[ir.Value]:
    """The values that decide how often the regions of `op` run; all the operands of any other operation."""
    if isinstance(op, scf.WhileOp):
        return deciding(terminator_of(body_of(op)))
    return deciding(op) if isinstance(op, scf.ForOp) else list(op.operands)


def depends_on(value: ir.Value) -> list[ir.Value]:
    """The values that directly decide `value`, by data or by control."""
    op = owner_of(value)
    return [] if isinstance(op, func.FuncOp) else [*(flows_into(value) or ()), *controls(op)]
