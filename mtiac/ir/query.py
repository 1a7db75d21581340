"""Reading IR: the questions that most passes ask. Every operation comes as an instance of its class."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, TypeAlias, TypeVar, overload

from mtiac.ir.build import FLOAT_PREDICATES, INTEGER_PREDICATES
from mtiac.ir.definition import Op, Trait
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.types import is_bool

T = TypeVar("T")
# A class or a family of operations, or a trait that they have.
Selector: TypeAlias = type | Trait

LOOPS = (scf.ForOp, scf.WhileOp)
CONTROL_FLOW = (*LOOPS, scf.IfOp)


def _traits_of(kind: type) -> Trait:
    if issubclass(kind, Op):
        return kind.traits
    if issubclass(kind, scf.YieldOp | scf.ConditionOp | func.ReturnOp):
        return Trait.TERMINATOR
    computes = getattr(kind, "OPERATION_NAME", "").startswith(("arith.", "math."))
    return Trait.ELEMENTWISE if computes and not issubclass(kind, arith.ConstantOp) else Trait(0)


class Selection(dict[type, bool]):
    """For each class of operations, whether it is of one of these kinds."""

    def __init__(self, kinds: tuple[Selector, ...]) -> None:
        self._kinds = kinds

    def __missing__(self, kind: type) -> bool:
        found = (
            each in _traits_of(kind) if isinstance(each, Trait) else issubclass(kind, each) for each in self._kinds
        )
        return self.setdefault(kind, any(found))


_selection = cache(Selection)
_ELEMENTWISE = Selection((Trait.ELEMENTWISE,))


def is_a(op: ir.OpView | None, *kinds: Selector) -> bool:
    return _selection(kinds)[type(op)]


def is_elementwise(op: ir.OpView | None) -> bool:
    return _ELEMENTWISE[type(op)]


def is_pinned(op: ir.OpView) -> bool:
    return isinstance(op, Op) and op.is_pinned


def name_of(op: ir.OpView) -> str:
    return str(op.operation.name)


def dialect_of(op: ir.OpView) -> str:
    return name_of(op).partition(".")[0]


def body_of(op: ir.OpView, region: int = 0) -> ir.Block:
    return op.regions[region].blocks[0]


def blocks_of(op: ir.OpView) -> list[ir.Block]:
    return [block for region in op.regions for block in region.blocks] if len(op.regions) else []


def blocks_within(root: ir.OpView) -> list[ir.Block]:
    return [block for op in walk(root) for block in blocks_of(op)]


def values_of(op: ir.OpView) -> list[ir.Value]:
    """Its results and the arguments of its blocks."""
    return [*op.results, *(each for block in blocks_of(op) for each in block.arguments)]


def ops_in(block: ir.Block) -> list[ir.OpView]:
    return list(block.operations)


def terminator_of(block: ir.Block) -> ir.OpView:
    return block.operations[-1]


@overload
def walk(root: ir.OpView) -> list[ir.OpView]: ...
@overload
def walk(root: ir.OpView, kind: type[T], /) -> list[T]: ...
@overload
def walk(root: ir.OpView, *kinds: Selector) -> list[ir.OpView]: ...
def walk(root: ir.OpView, *kinds: Selector) -> list[Any]:
    """`root` and the operations inside it, in program order; only those of one of `kinds`, if any are given."""
    found = [root.operation.opview]
    _collect(root, found)
    wanted = _selection(kinds)
    return [op for op in found if wanted[type(op)]] if kinds else found


def _collect(outer: ir.OpView, found: list[ir.OpView]) -> None:
    # MLIR's own walk is no quicker, and turns a Ctrl-C in its callback into a RuntimeError.
    for block in blocks_of(outer):
        for op in block.operations:
            found.append(op)
            if len(op.regions):
                _collect(op, found)


@overload
def producer(value: ir.Value) -> ir.OpView | None: ...
@overload
def producer(value: ir.Value, kind: type[T], /) -> T | None: ...
@overload
def producer(value: ir.Value, *kinds: Selector) -> ir.OpView | None: ...
def producer(value: ir.Value, *kinds: Selector) -> Any:
    """The operation that defines `value`; None for a block argument, or if `kinds` are given and it is of another."""
    owner = value.owner
    return None if isinstance(owner, ir.Block) or (kinds and not _selection(kinds)[type(owner)]) else owner


def owner_of(value: ir.Value) -> ir.OpView:
    """The operation that has `value` as a result, or as an argument of one of its blocks."""
    owner = value.owner
    return owner.owner if isinstance(owner, ir.Block) else owner


def users(value: ir.Value) -> list[ir.OpView]:
    return [use.owner for use in value.uses]


def predicate_of(op: arith.CmpIOp | arith.CmpFOp) -> str:
    return str((INTEGER_PREDICATES if isinstance(op, arith.CmpIOp) else FLOAT_PREDICATES)[op.predicate.value])


def constant_of(value: ir.Value) -> Any:
    """The number in a constant scalar or splat; None for anything else. Booleans are 0 or 1."""
    op = value.owner
    if not isinstance(op, arith.ConstantOp):
        return None
    number = op.attributes["value"]
    if isinstance(number, ir.DenseElementsAttr):
        if not number.is_splat:
            return None
        number = number.get_splat_value()
    return int(bool(number.value)) if is_bool(value.type) else number.value


def parent_of(op: ir.OpView) -> ir.OpView:
    return op.parent.opview


def ancestors(op: ir.OpView) -> Iterator[ir.OpView]:
    """The operations around `op`, innermost first, up to but without its function."""
    while not isinstance(op := parent_of(op), func.FuncOp):
        yield op


def function_of(op: ir.OpView) -> func.FuncOp:
    return parent_of([op, *ancestors(op)][-1])


def loop_depth(op: ir.OpView) -> int:
    return sum(isinstance(ancestor, LOOPS) for ancestor in ancestors(op))


def ancestor_in(block: ir.Block, op: ir.OpView) -> ir.OpView:
    """The operation of `block` that is or holds `op`; None if there is none."""
    if op.operation.block == block:
        return op
    return next((each for each in ancestors(op) if each.operation.block == block), None)


def block_around(op: ir.OpView) -> ir.Block:
    return op.operation.block


def block_of(value: ir.Value) -> ir.Block:
    owner = value.owner
    return owner if isinstance(owner, ir.Block) else owner.operation.block


def is_available(value: ir.Value, op: ir.OpView) -> bool:
    """Whether `value` is defined before `op`, in a block around it."""
    owner = value.owner
    if isinstance(owner, ir.Block):
        return ancestor_in(owner, op) is not None
    holder = ancestor_in(owner.operation.block, op)
    return holder is not None and owner.is_before_in_block(holder)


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
