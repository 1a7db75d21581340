"""Boxes: the corner of a tensor outside which a mask is false, or outside which nobody looks."""

from collections.abc import Iterator, Sequence

from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, constant_of, producer
from mtiac.passes.analysis.layout import Axes, look_through

# (axis, count) keeps the first `count` lanes along the axis.
Bound = tuple[int, ir.Value]
# The lanes within all of its bounds, so more bounds make a smaller box. A tuple, to keep code generation repeatable.
Box = tuple[Bound, ...]


def intersect(*boxes: Box) -> Box:
    return tuple(dict.fromkeys(bound for box in boxes for bound in box))


def cover(first: Box, second: Box) -> Box:
    """A box that holds both."""
    return tuple(bound for bound in first if bound in second)


def is_within(inner: Box, outer: Box) -> bool:
    return all(bound in inner for bound in outer)


def project(box: Box, axes: Axes) -> Box:
    """The bounds of `box` on a value whose dimensions follow `axes`."""
    return tuple((axes.index(axis), count) for axis, count in box if axis in axes)


def extents(box: Box, shape: Sequence[int]) -> list[Int]:
    sizes = [Int(size) for size in shape]
    for axis, count in box:
        sizes[axis] = (
            Int.of(count) if shape[axis] > 1 and sizes[axis] == shape[axis] else sizes[axis].min(Int.of(count))
        )
    return sizes


def _conjuncts(mask: ir.Value, axes: Axes | None = None) -> Iterator[tuple[ir.Value, Axes]]:
    mask, axes = look_through(mask, axes)
    if (both := producer(mask, "arith.andi")) is not None and axes:
        for operand in both.operands:
            yield from _conjuncts(operand, axes)
    elif constant_of(mask) != 1:
        yield mask, axes


def split_mask(mask: ir.Value) -> tuple[Box, list[tuple[ir.Value, Axes]]]:
    """A box, and the conditions that must hold besides. With none, the mask is exactly the box."""
    bounds, rest = [], []
    for term, axes in dict.fromkeys(_conjuncts(mask)):
        prefix = producer(term, "mtia.prefix")
        axis = None if prefix is None else axes[attribute_of(prefix, "axis")]
        if prefix is None or axis is None:
            rest.append((term, axes))
        else:
            bounds.append((axis, prefix.operands[0]))
    return intersect(tuple(bounds)), rest
