"""Boxes: the corner of a tensor outside which a mask is false, or outside which nobody looks."""

from collections.abc import Iterator

from mtiac.dialects import mtia
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, producer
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


def _conjuncts(mask: ir.Value) -> Iterator[tuple[ir.Value, Axes]]:
    """Each once, from left to right."""
    pending, seen = [look_through(mask)], set()
    while pending:
        if (term := pending.pop()) not in seen:
            seen.add(term)
            value, axes = term
            if (both := producer(value, arith.AndIOp)) is not None and axes:
                pending += look_through(both.rhs, axes), look_through(both.lhs, axes)
            elif constant_of(value) != 1:
                yield term


def split_mask(mask: ir.Value) -> tuple[Box, list[tuple[ir.Value, Axes]]]:
    """A box, and the conditions that must hold besides. With none, the mask is exactly the box."""
    bounds, rest = [], []
    for term, axes in _conjuncts(mask):
        if (prefix := producer(term, mtia.Prefix)) is not None and (axis := axes[prefix.axis]) is not None:
            bounds.append((axis, prefix.count))
        else:
            rest.append((term, axes))
    return intersect(tuple(bounds)), rest
