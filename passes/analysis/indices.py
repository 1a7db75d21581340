"""Where a loaded integer goes on to be part of an address."""

from collections.abc import Iterator

from mtiac.dialects import mtia, tt
from mtiac.ir.mlir import ir
from mtiac.ir.query import closure, is_elementwise, users
from mtiac.ir.types import is_float
from mtiac.passes.analysis.layout import Axes, follow, own_axes, source_axes

# A value, and which of its dimensions each dimension of the integer has become.
Reached = tuple[ir.Value, Axes]


def _onward(reached: Reached) -> Iterator[Reached]:
    value, axes = reached
    for op in users(value):
        if isinstance(op, tt.Rearrangement) and (moved := source_axes(op)) is not None:
            yield op.out, follow(axes, moved, None)
        elif is_elementwise(op) and not is_float(op.result.type):
            yield op.result, axes


def uses_of_index(value: ir.Value) -> list[tuple[ir.OpView, Reached]]:
    """The operations that take what integer arithmetic and rearrangements make of `value`, each with that operand."""
    found = [] if is_float(value.type) else closure([(value, own_axes(value))], _onward)
    passing = {each for each, _ in found}
    return [(op, each) for each in found for op in users(each[0]) if passing.isdisjoint(op.results)]


def accesses_indexed_by(value: ir.Value) -> list[mtia.Access]:
    return [op for op, (operand, _) in uses_of_index(value) if isinstance(op, mtia.Access) and op.address == operand]
