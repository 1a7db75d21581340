"""How the operations that only rearrange a tensor map its dimensions, and which tensors are one scalar throughout."""

from collections.abc import Sequence
from typing import TypeVar

from mtiac.dialects import mtia, tt
from mtiac.ir.definition import Trait
from mtiac.ir.mlir import ir
from mtiac.ir.query import constant_of, is_a, producer
from mtiac.ir.types import is_tensor, shape_of

T = TypeVar("T")

# For each dimension of a value, the dimension of some other tensor that it follows; None where it has size 1.
Axes = tuple[int | None, ...]


def own_axes(value: ir.Value) -> Axes:
    return tuple(None if size == 1 else axis for axis, size in enumerate(shape_of(value.type)))


def source_axes(op: ir.OpView | None) -> Axes | None:
    """The result dimension that each dimension of the source follows; None if `op` is no such rearrangement."""
    if not isinstance(op, tt.Rearrangement):
        return None
    source = own_axes(op.source)
    if isinstance(op, tt.Trans):
        order = op.order
        return tuple(None if axis is None else order.index(axis) for axis in source)
    if isinstance(op, tt.Splat | tt.Broadcast):
        return source
    old, new = shape_of(op.source.type), shape_of(op.out.type)
    if [size for size in old if size > 1] != [size for size in new if size > 1]:
        return None
    kept = (axis for axis in own_axes(op.out) if axis is not None)
    return tuple(None if axis is None else next(kept) for axis in source)


def bounded_axes(op: ir.OpView | None) -> Axes | None:
    """Those along which a bound on the result is one on the source. A reshape may keep just the first or the last."""
    if (axes := source_axes(op)) is not None or not isinstance(op, tt.Reshape):
        return axes
    old, new = shape_of(op.source.type), shape_of(op.out.type)
    ends = {mine: theirs for mine, theirs in ((0, 0), (len(old) - 1, len(new) - 1)) if old[mine] == new[theirs] > 1}
    return tuple(map(ends.get, range(len(old)))) if ends else None


def follow(axes: Axes, outer: Sequence[T], otherwise: T) -> tuple[T, ...]:
    """What `outer`, which has an entry for each dimension that `axes` refers to, says of each of its dimensions."""
    return tuple(otherwise if axis is None else outer[axis] for axis in axes)


def look_through(value: ir.Value, axes: Axes | None = None) -> tuple[ir.Value, Axes]:
    """The value that `value` rearranges, and its axes."""
    axes = own_axes(value) if axes is None else axes
    while (op := producer(value, tt.Rearrangement)) is not None and (inner := source_axes(op)) is not None:
        value, axes = op.source, follow(inner, axes, None)
    return value, axes


def is_uniform(value: ir.Value) -> bool:
    """Whether all lanes are one scalar."""
    inner, _ = look_through(value)
    return not is_tensor(inner) or constant_of(inner) is not None


def is_formula(op: ir.OpView | None) -> bool:
    """Whether a lane of the result can be computed from its index and that lane of the operands."""
    return is_a(op, Trait.ELEMENTWISE, tt.MakeRange, mtia.Prefix)
