"""Changing IR that exists: where new operations go, and replacing, copying and erasing old ones."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from mtiac.dialects import build
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attributes_of, body_of, ops_in, users, walk

_TERMINATORS = ("scf.yield", "scf.condition", "mtia.yield", "func.return")


@contextmanager
def before(op: ir.Operation) -> Iterator[None]:
    """Build in front of `op`, with its source location."""
    with ir.InsertionPoint(op), op.location:
        yield


@contextmanager
def after(op: ir.Operation) -> Iterator[None]:
    with ir.InsertionPoint.after(op), op.location:
        yield


def replace(op: ir.Operation, values: Sequence[ir.Value]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def poison(values: Iterable[ir.Value], op: ir.Operation) -> None:
    """Cuts values off from users that are dead too, or only carry them round. The stand-ins go in front of `op`."""
    for value in values:
        if users(value):
            with before(op):
                value.replace_all_uses_with(build.value("ub.poison", [], value.type))


def keep_only(function: ir.Operation, kept: set[ir.Operation]) -> None:
    """Erases every other operation but the terminators."""
    for op in walk(function)[:0:-1]:
        if op not in kept and op.name not in _TERMINATORS:
            poison(op.results, op)
            op.erase()


def erase_unused(function: ir.Operation, *names: str) -> None:
    """Erases the operations with these names whose result nothing uses, or only others of them."""
    for op in reversed(walk(function, *names)):
        if not users(op.result):
            op.erase()


def match_arguments(function: ir.Operation) -> None:
    """Brings a function's type into line with its body's arguments, once those have changed."""
    types = [each.type for each in body_of(function).arguments]
    function.attributes["function_type"] = build.attribute(ir.FunctionType.get(types, []))


def recreate(op: ir.Operation, operands: Sequence[ir.Value], results: Sequence[ir.Type]) -> ir.Operation:
    """An operation like `op`, which has no regions, on other operands."""
    return ir.Operation.create(op.name, list(results), list(operands), attributes_of(op), loc=op.location).operation


def inline(block: ir.Block, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """Copies a block's operations to the insertion point, and gives the values that its terminator would pass on."""
    renamed = dict(zip(block.arguments, arguments, strict=True))
    *body, terminator = ops_in(block)
    for op in body:
        twin = op.clone().operation
        for inner in walk(twin):
            for position, operand in enumerate(inner.operands):
                inner.operands[position] = renamed.get(operand, operand)
        renamed.update(zip(op.results, twin.results, strict=True))
    return [renamed.get(each, each) for each in terminator.operands]
