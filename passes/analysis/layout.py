"""How the operations that only rearrange a tensor map its dimensions, and which tensors are one scalar throughout."""

from collections.abc import Sequence
from typing import TypeVar

from mtiac.dialects import build
from mtiac.dialects.build import element_of, shape_of
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, constant_of, is_tensor, owner_of, producer

T = TypeVar("T")

REARRANGEMENTS = ("tt.splat", "tt.broadcast", "tt.expand_dims", "tt.reshape", "tt.trans")

# For each dimension of a value, the dimension of some other tensor that it follows; None where it has size 1.
Axes = tuple[int | None, ...]


def own_axes(value: ir.Value) -> Axes:
    return tuple(None if size == 1 else axis for axis, size in enumerate(shape_of(value.type)))


def source_axes(op: ir.Operation | None) -> Axes | None:
    """The result dimension that each dimension of the source follows; None if `op` is no such rearrangement."""
    if op is None or op.name not in REARRANGEMENTS:
        return None
    source = own_axes(op.operands[0])
    if op.name == "tt.trans":
        order = attribute_of(op, "order")
        return tuple(None if axis is None else order.index(axis) for axis in source)
    if op.name in ("tt.splat", "tt.broadcast"):
        return source
    old, new = shape_of(op.operands[0].type), shape_of(op.result.type)
    if [size for size in old if size > 1] != [size for size in new if size > 1]:
        return None
    kept = (axis for axis in own_axes(op.result) if axis is not None)
    return tuple(None if axis is None else next(kept) for axis in source)


def follow(axes: Axes, outer: Sequence[T], otherwise: T) -> tuple[T, ...]:
    """What `outer`, which has an entry for each dimension that `axes` refers to, says of each of its dimensions."""
    return tuple(otherwise if axis is None else outer[axis] for axis in axes)


def look_through(value: ir.Value, axes: Axes | None = None) -> tuple[ir.Value, Axes]:
    """The value that `value` rearranges, and its axes."""
    axes = own_axes(value) if axes is None else axes
    while (inner := source_axes(op := producer(value))) is not None:
        assert op is not None
        value, axes = op.operands[0], follow(inner, axes, None)
    return value, axes


def is_uniform(value: ir.Value) -> bool:
    """Whether all lanes are one scalar."""
    inner, _ = look_through(value)
    return not is_tensor(inner) or constant_of(inner) is not None


def scalar_of(uniform: ir.Value) -> ir.Value:
    inner, _ = look_through(uniform)
    if not is_tensor(inner):
        return inner
    lane = owner_of(inner).attributes["value"].get_splat_value()
    return build.value("arith.constant", [], element_of(inner.type), value=lane)


def splat(scalar: ir.Value, shape: Sequence[int]) -> ir.Value:
    type_ = build.tensor(shape, scalar.type)
    if not shape:
        return scalar
    if (constant := producer(scalar, "arith.constant")) is not None:
        lanes = ir.DenseElementsAttr.get_splat(type_, constant.attributes["value"])
        return build.value("arith.constant", [], type_, value=lanes)
    return build.value("tt.splat", [scalar], type_)
