"""Changing IR that exists: where new operations go, and replacing, copying and erasing old ones."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from mtiac.ir.attributes import attribute
from mtiac.ir.definition import Trait
from mtiac.ir.interrupts import checkpoint
from mtiac.ir.locations import pass_name, unnamed
from mtiac.ir.mlir import func, ir, ub
from mtiac.ir.query import Selector, is_a, name_of, ops_in, users, walk
from mtiac.ir.types import types_of


@contextmanager
def before(op: ir.OpView) -> Iterator[None]:
    """Build in front of `op`, with its source location."""
    checkpoint()
    with ir.InsertionPoint(op), unnamed(op.location):
        yield


@contextmanager
def after(op: ir.OpView) -> Iterator[None]:
    with ir.InsertionPoint.after(op), unnamed(op.location):
        yield


def next_to(value: ir.Value) -> AbstractContextManager[None]:
    """Build as early as `value` exists."""
    return before(ops_in(value.owner)[0]) if isinstance(value.owner, ir.Block) else after(value.owner)


def redirect(old: ir.Value, new: ir.Value) -> None:
    """Gives `new` the users of `old`, and its name."""
    pass_name(old, new)
    old.replace_all_uses_with(new)


def replace(op: ir.OpView, values: Sequence[ir.Value]) -> None:
    for result, value in zip(op.results, values, strict=True):
        redirect(result, value)
    op.erase()


def set_operands(op: ir.OpView, values: Iterable[ir.Value]) -> None:
    for position, value in enumerate(values):
        op.operands[position] = value


def poison(values: Iterable[ir.Value], op: ir.OpView) -> None:
    """Cuts values off from users that are dead too, or only carry them round. The stand-ins go in front of `op`."""
    for value in values:
        if users(value):
            with before(op):
                value.replace_all_uses_with(ub.poison(value.type))


def keep_only(function: func.FuncOp, kept: set[ir.OpView]) -> None:
    """Erases every other operation but the terminators."""
    for op in walk(function)[:0:-1]:
        if op not in kept and not is_a(op, Trait.TERMINATOR):
            poison(op.results, op)
            op.erase()


def erase_unused(function: func.FuncOp, *kinds: Selector) -> None:
    """Erases the operations of these kinds whose result nothing uses, or only others of them."""
    for op in reversed(walk(function, *kinds)):
        if not users(op.result):
            op.erase()


def match_arguments(function: func.FuncOp) -> None:
    """Brings a function's type into line with its body's arguments, once those have changed."""
    function.attributes["function_type"] = attribute(ir.FunctionType.get(types_of(function.arguments), []))


def recreate(op: ir.OpView, operands: Sequence[ir.Value], results: Sequence[ir.Type]) -> ir.OpView:
    """An operation like `op`, from any dialect, on other operands. Its regions are empty."""
    attributes = dict(op.attributes.items()) if len(op.attributes) else None
    made = ir.Operation.create(
        name_of(op), list(results), list(operands), attributes, regions=len(op.regions), loc=op.location
    )
    return made.opview


def inline(block: ir.Block, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """Copies a block's operations to the insertion point, and gives the values that its terminator would pass on."""
    renamed = dict(zip(block.arguments, arguments, strict=True))
    *body, terminator = ops_in(block)
    for op in body:
        twin = op.clone()
        for inner in walk(twin):
            set_operands(inner, [renamed.get(each, each) for each in inner.operands])
        renamed.update(zip(op.results, twin.results, strict=True))
    return [renamed.get(each, each) for each in terminator.operands]
