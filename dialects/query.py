"""Reading IR: the questions that most passes ask."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mtiac.dialects.build import FLOAT_PREDICATES, INTEGER_PREDICATES, element_of
from mtiac.dialects.mlir import ir

LOOPS = ("scf.for", "scf.while")
CONTROL_FLOW = (*LOOPS, "scf.if")
_ELEMENTWISE = ("tt.mulhiui", "tt.precise_divf", "tt.extern_elementwise")


def body_of(op: ir.Operation, region: int = 0) -> ir.Block:
    return op.regions[region].blocks[0]


def blocks_of(op: ir.Operation) -> list[ir.Block]:
    return [block for region in op.regions for block in region.blocks]


def blocks_within(root: ir.Operation) -> list[ir.Block]:
    return [block for op in walk(root) for block in blocks_of(op)]


def values_of(op: ir.Operation) -> list[ir.Value]:
    """Its results and the arguments of its blocks."""
    return [*op.results, *(each for block in blocks_of(op) for each in block.arguments)]


def ops_in(block: ir.Block) -> list[ir.Operation]:
    return [op.operation for op in block.operations]


def terminator_of(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def walk(root: ir.Operation, *names: str) -> list[ir.Operation]:
    """`root` and the operations inside it, in program order; only those with one of `names`, if any are given."""
    found = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if not names or op.name in names:
            found.append(op)
        return ir.WalkResult.ADVANCE

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def producer(value: ir.Value, *names: str) -> ir.Operation | None:
    """The operation that defines `value`; None for a block argument, or if `names` are given and it has another."""
    owner = value.owner
    if isinstance(owner, ir.Block):
        return None
    op = owner.operation
    return op if not names or op.name in names else None


def owner_of(value: ir.Value) -> ir.Operation:
    """The operation that has `value` as a result, or as an argument of one of its blocks."""
    owner = value.owner
    return (owner.owner if isinstance(owner, ir.Block) else owner).operation


def users(value: ir.Value) -> list[ir.Operation]:
    return [use.owner.operation for use in value.uses]


def attribute_of(op: ir.Operation, name: str, default: Any = None) -> Any:
    """An attribute as a plain Python value."""
    return _plain(op.attributes[name]) if name in op.attributes else default


def attributes_of(op: ir.Operation) -> dict[str, ir.Attribute]:
    return {name: op.attributes[name] for name in op.attributes}


def _plain(attribute: ir.Attribute) -> Any:
    if isinstance(attribute, ir.DenseI64ArrayAttr | ir.ArrayAttr):
        return tuple(each if isinstance(each, int) else _plain(each) for each in attribute)
    if isinstance(attribute, ir.DictAttr):
        return {each.name: _plain(each.attr) for each in attribute}
    return attribute.value if hasattr(attribute, "value") else attribute


def argument_attributes(function: ir.Operation) -> list[dict[str, Any]]:
    return list(attribute_of(function, "arg_attrs", [{} for _ in body_of(function).arguments]))


def predicate_of(op: ir.Operation) -> str:
    return str((INTEGER_PREDICATES if op.name == "arith.cmpi" else FLOAT_PREDICATES)[attribute_of(op, "predicate")])


def constant_of(value: ir.Value) -> Any:
    """The number in a constant scalar or splat; None for anything else. Booleans are 0 or 1."""
    op = producer(value, "arith.constant")
    if op is None:
        return None
    number = op.attributes["value"]
    if isinstance(number, ir.DenseElementsAttr):
        if not number.is_splat:
            return None
        number = number.get_splat_value()
    return int(bool(number.value)) if is_bool(value.type) else number.value


def is_float(type_: ir.Type) -> bool:
    return isinstance(element_of(type_), ir.FloatType)


def is_bool(type_: ir.Type) -> bool:
    element = element_of(type_)
    return isinstance(element, ir.IntegerType) and element.width == 1


def is_tensor(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def bits_of(type_: ir.Type) -> int:
    return int(element_of(type_).width)


def bytes_of(type_: ir.Type) -> int:
    """The bytes that one element takes in memory."""
    return (bits_of(type_) + 7) // 8


def is_elementwise(op: ir.Operation) -> bool:
    """Whether each lane of the one result depends on that lane of the operands alone."""
    name = op.name
    return name != "arith.constant" and (name.startswith(("arith.", "math.")) or name in _ELEMENTWISE)


def ancestors(op: ir.Operation) -> Iterator[ir.Operation]:
    """The operations around `op`, innermost first, up to but without its function."""
    while (op := op.parent).name != "func.func":
        yield op


def loop_depth(op: ir.Operation) -> int:
    return sum(ancestor.name in LOOPS for ancestor in ancestors(op))


def ancestor_in(block: ir.Block, op: ir.Operation) -> ir.Operation:
    """The operation of `block` that is or holds `op`; None if there is none."""
    return next((each for each in (op, *ancestors(op)) if each.block == block), None)


def block_of(value: ir.Value) -> ir.Block:
    owner = value.owner
    return owner if isinstance(owner, ir.Block) else owner.operation.block


def is_available(value: ir.Value, op: ir.Operation) -> bool:
    """Whether `value` is defined before `op`, in a block around it."""
    holder, defining = ancestor_in(block_of(value), op), producer(value)
    return holder is not None and (defining is None or defining.is_before_in_block(holder))


def flows_into(value: ir.Value) -> list[ir.Value] | None:
    """The values that control flow may pass on as `value`; None if it is not passed on but computed."""
    if (op := producer(value)) is not None:
        index = ir.OpResult(value).result_number
        if op.name == "scf.for":
            return [body_of(op).arguments[index + 1]]
        if op.name == "scf.if":
            return [terminator_of(block).operands[index] for block in blocks_of(op)]
        return [terminator_of(body_of(op)).operands[index + 1]] if op.name == "scf.while" else None
    op, index = owner_of(value), ir.BlockArgument(value).arg_number
    if op.name == "scf.for" and index > 0:
        return [op.operands[index + 2], terminator_of(body_of(op)).operands[index - 1]]
    if op.name == "scf.while":
        if value.owner == body_of(op):
            return [op.operands[index], terminator_of(body_of(op, 1)).operands[index]]
        return [terminator_of(body_of(op)).operands[index + 1]]
    return None


def controls(op: ir.Operation) -> list[ir.Value]:
    """The values that decide how often the regions of `op` run."""
    if op.name == "scf.while":
        return [terminator_of(body_of(op)).operands[0]]
    return list(op.operands)[:3] if op.name == "scf.for" else list(op.operands)


def depends_on(value: ir.Value) -> list[ir.Value]:
    """The values that directly decide `value`, by data or by control."""
    op = owner_of(value)
    if op.name == "func.func":
        return []
    return [*(flows_into(value) or ()), *controls(op)]


def closure(start: Iterable[Any], neighbours: Callable[[Any], Iterable[Any]]) -> list[Any]:
    """Everything that `neighbours` reaches from `start`, which is included, in a repeatable order."""
    seen = dict.fromkeys(start)
    pending = list(seen)
    while pending:
        for neighbour in neighbours(pending.pop()):
            if neighbour not in seen:
                seen[neighbour] = None
                pending.append(neighbour)
    return list(seen)
