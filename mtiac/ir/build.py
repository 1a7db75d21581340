"""Making operations at the current insertion point and location, where their own classes are awkward or too slow."""

from collections.abc import Sequence
from typing import Any

from mtiac.ir.attributes import attribute
from mtiac.ir.mlir import ir
from mtiac.ir.types import element_of, integer, is_float, with_element, wrap

INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)


def create(
    name: str,
    operands: Sequence[ir.Value] = (),
    results: Sequence[ir.Type] = (),
    regions: int = 0,
    /,
    **attributes: Any,
) -> ir.OpView:
    """By name, as the language asks for operations. Passes build through the classes."""
    converted = {key: attribute(each) for key, each in attributes.items()}
    return ir.Operation.create(name, list(results), list(operands), converted, regions=regions).opview


def constant_from(value: ir.Attribute) -> ir.Value:
    return ir.Operation.create("arith.constant", [value.type], [], {"value": value}).result


def constant(number: float, type_: ir.Type) -> ir.Value:
    """A scalar, or a tensor or vector with `number` in every lane. Integers wrap to their width."""
    element = element_of(type_)
    if isinstance(element, ir.IntegerType):
        lane = ir.IntegerAttr.get(element, wrap(int(number), element.width))
    else:
        lane = ir.FloatAttr.get(element, float(number))
    return constant_from(ir.DenseElementsAttr.get_splat(type_, lane) if isinstance(type_, ir.ShapedType) else lane)


def compare(predicate: str, left: ir.Value, right: ir.Value) -> ir.Value:
    """`arith.cmpi` or `arith.cmpf`, by the operands' type."""
    name, predicates = ("arith.cmpf", FLOAT_PREDICATES) if is_float(left.type) else ("arith.cmpi", INTEGER_PREDICATES)
    truth = with_element(left.type, integer(1))
    return create(name, [left, right], [truth], predicate=predicates.index(predicate)).result
