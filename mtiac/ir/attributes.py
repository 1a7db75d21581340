"""Attributes as plain Python values."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from mtiac.ir.mlir import ir
from mtiac.ir.types import integer

T = TypeVar("T")


def attribute(value: Any) -> ir.Attribute:
    """The attribute for a bool, an int, a string, a type, a dict, or a list of ints or of other such values."""
    if isinstance(value, str):
        return ir.StringAttr.get(value)
    if isinstance(value, bool):
        return ir.BoolAttr.get(value)
    if isinstance(value, int):
        return ir.IntegerAttr.get(integer(64), value)
    if isinstance(value, ir.Attribute):
        return value
    if isinstance(value, ir.Type):
        return ir.TypeAttr.get(value)
    if isinstance(value, dict):
        return ir.DictAttr.get({name: attribute(each) for name, each in value.items()})
    if all(isinstance(each, int) for each in value):
        return ir.DenseI64ArrayAttr.get(list(value))
    return ir.ArrayAttr.get([attribute(each) for each in value])


def plain(stored: ir.Attribute) -> Any:
    """Undoes `attribute`, with tuples for lists. An attribute that has no value is true."""
    if hasattr(stored, "value"):
        return stored.value
    if isinstance(stored, ir.DenseI64ArrayAttr | ir.ArrayAttr):
        return tuple(each if isinstance(each, int) else plain(each) for each in stored)
    if isinstance(stored, ir.DictAttr):
        return {each.name: plain(each.attr) for each in stored}
    return True if isinstance(stored, ir.UnitAttr) else stored


@dataclass(frozen=True)
class Note(Generic[T]):
    """An attribute that we leave on an operation of upstream's, whose class cannot declare it."""

    name: str
    default: T

    def of(self, op: ir.OpView) -> T:
        stored = op.attributes.get(self.name)
        return self.default if stored is None else plain(stored)

    def put(self, op: ir.OpView, value: T) -> None:
        op.attributes[self.name] = attribute(value)
