"""Making operations at the current insertion point and location, by name and with plain Python attributes."""

from collections.abc import Sequence
from typing import Any

from mtiac.dialects.mlir import ir

INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)


def integer(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)


def wrap(number: int, bits: int = 64) -> int:
    """What a signed integer of that width would hold."""
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def shape_of(type_: ir.Type) -> tuple[int, ...]:
    """A scalar's shape is empty."""
    return tuple(type_.shape) if isinstance(type_, ir.ShapedType) else ()


def element_of(type_: ir.Type) -> ir.Type:
    return type_.element_type if isinstance(type_, ir.ShapedType) else type_


def tensor(shape: Sequence[int], element: ir.Type) -> ir.Type:
    """A tensor type, or the element type itself for an empty shape."""
    return ir.RankedTensorType.get(list(shape), element) if shape else element


def with_element(type_: ir.Type, element: ir.Type) -> ir.Type:
    if isinstance(type_, ir.VectorType):
        return ir.VectorType.get(type_.shape, element)
    return tensor(shape_of(type_), element)


def attribute(value: Any) -> ir.Attribute:
    """The attribute for a bool, an int, a string, a type, a dict, or a list of ints or of other such values."""
    if isinstance(value, ir.Attribute):
        return value
    if isinstance(value, ir.Type):
        return ir.TypeAttr.get(value)
    if isinstance(value, bool):
        return ir.BoolAttr.get(value)
    if isinstance(value, int):
        return ir.IntegerAttr.get(integer(64), value)
    if isinstance(value, str):
        return ir.StringAttr.get(value)
    if isinstance(value, dict):
        return ir.DictAttr.get({name: attribute(each) for name, each in value.items()})
    if all(isinstance(each, int) for each in value):
        return ir.DenseI64ArrayAttr.get(list(value))
    return ir.ArrayAttr.get([attribute(each) for each in value])


def create(
    name: str,
    operands: Sequence[ir.Value] = (),
    results: Sequence[ir.Type] = (),
    regions: int = 0,
    /,
    **attributes: Any,
) -> ir.Operation:
    converted = {key: attribute(each) for key, each in attributes.items()}
    return ir.Operation.create(name, list(results), list(operands), converted, regions=regions).operation


def value(name: str, operands: Sequence[ir.Value], result: ir.Type | None = None, /, **attributes: Any) -> ir.Value:
    """The result of a new operation; by default it has the type of the last operand."""
    return create(name, operands, [operands[-1].type if result is None else result], **attributes).result


def constant(number: float, type_: ir.Type) -> ir.Value:
    """A scalar, or a tensor or vector with `number` in every lane. Integers wrap to their width."""
    element = element_of(type_)
    if isinstance(element, ir.IntegerType):
        lane = ir.IntegerAttr.get(element, wrap(int(number), element.width))
    else:
        lane = ir.FloatAttr.get(element, float(number))
    shaped = isinstance(type_, ir.ShapedType)
    return value("arith.constant", [], type_, value=ir.DenseElementsAttr.get_splat(type_, lane) if shaped else lane)


def compare(predicate: str, left: ir.Value, right: ir.Value) -> ir.Value:
    """`arith.cmpi` or `arith.cmpf`, by the operands' type."""
    is_float = isinstance(element_of(left.type), ir.FloatType)
    name, predicates = ("arith.cmpf", FLOAT_PREDICATES) if is_float else ("arith.cmpi", INTEGER_PREDICATES)
    return value(name, [left, right], with_element(left.type, integer(1)), predicate=predicates.index(predicate))
