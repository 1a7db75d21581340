"""Making and reading types. Most questions about a tensor's type may be asked of a scalar's too."""

from collections.abc import Iterable, Sequence

from mtiac.ir.mlir import ir


def integer(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)


def wrap(number: int, bits: int = 64) -> int:
    """What a signed integer of that width would hold."""
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def types_of(values: Iterable[ir.Value]) -> list[ir.Type]:
    return [each.type for each in values]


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


def is_float(type_: ir.Type) -> bool:
    return isinstance(element_of(type_), ir.FloatType)


def is_integer(type_: ir.Type, *widths: int) -> bool:
    """Of one of these widths, if any are given."""
    element = element_of(type_)
    return isinstance(element, ir.IntegerType) and (not widths or element.width in widths)


def is_bool(type_: ir.Type) -> bool:
    return is_integer(type_, 1)


def is_tensor(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def is_memory(value: ir.Value) -> bool:
    return isinstance(value.type, ir.MemRefType)


def bits_of(type_: ir.Type) -> int:
    return int(element_of(type_).width)


def bytes_of(type_: ir.Type) -> int:
    """The bytes that one element takes in memory."""
    return (bits_of(type_) + 7) // 8
