"""Making tensors, and moving their lanes about."""

import math

from mtiac.dialects.tt.base import TritonOp, without
from mtiac.ir.definition import Trait
from mtiac.ir.fields import Operand, Result
from mtiac.ir.types import element_of, integer, is_integer, shape_of, tensor, with_element


class MakeRange(TritonOp, name="make_range", traits=Trait.PURE):
    """The integers from `start` up to but without `end`."""

    start: int
    end: int
    out: Result

    def check(self) -> None:
        self.require(self.start < self.end, "needs `start` below `end`")
        self.require_types(tensor([self.end - self.start], integer(32)))


class Move(TritonOp, traits=Trait.PURE):
    """Each lane of a result is a lane of an operand, chosen by its place alone."""


class Rearrangement(Move):
    """The same elements, seen in another shape."""

    source: Operand
    out: Result

    def check(self) -> None:
        self.require_types(self.source.type, with_element(self.out.type, element_of(self.source.type)))


class Splat(Rearrangement, name="splat"):
    """A scalar in every lane."""

    def check(self) -> None:
        self.require(bool(shape_of(self.out.type)), "gives a tensor")
        self.require_types(element_of(self.out.type), self.out.type)


class ExpandDims(Rearrangement, name="expand_dims"):
    """Adds a dimension of size one at `axis`."""

    axis: int

    def check(self) -> None:
        source, shape = self.source.type, shape_of(self.source.type)
        self.require_axis(self.axis, len(shape) + 1)
        self.require_types(source, tensor([*shape[: self.axis], 1, *shape[self.axis :]], element_of(source)))


class Broadcast(Rearrangement, name="broadcast"):
    """Repeats dimensions of size one; the rank stays."""

    def check(self) -> None:
        old, new = shape_of(self.source.type), shape_of(self.out.type)
        fits = len(old) == len(new) and all(a in (1, b) for a, b in zip(old, new, strict=True))
        self.require(fits, "only repeats dimensions of size one")
        super().check()


class Reshape(Rearrangement, name="reshape"):
    """The same elements in the same order, in another shape."""

    def check(self) -> None:
        old, new = shape_of(self.source.type), shape_of(self.out.type)
        self.require(math.prod(old) == math.prod(new), "keeps the number of elements")
        super().check()


class Trans(Rearrangement, name="trans"):
    """Dimension i of the result is dimension `order[i]` of the source."""

    order: tuple[int, ...]

    def check(self) -> None:
        source, shape = self.source.type, shape_of(self.source.type)
        self.require(sorted(self.order) == list(range(len(shape))), "needs a permutation of the dimensions")
        self.require_types(source, tensor([shape[each] for each in self.order], element_of(source)))


class Unsplat(Move, name="unsplat"):
    """The element of a tensor that has only one."""

    source: Operand
    out: Result

    def check(self) -> None:
        self.require(set(shape_of(self.source.type)) == {1}, "needs a tensor of one element")
        self.require_types(self.source.type, element_of(self.source.type))


class Join(Move, name="join"):
    """Stacks two tensors along a new last dimension."""

    left: Operand
    right: Operand
    out: Result

    def check(self) -> None:
        half = self.left.type
        self.require_types(half, half, tensor([*shape_of(half), 2], element_of(half)))


class Split(Move, name="split"):
    """Undoes `tt.join`."""

    source: Operand
    left: Result
    right: Result

    def check(self) -> None:
        half = self.left.type
        self.require_types(tensor([*shape_of(half), 2], element_of(half)), half, half)


class Gather(TritonOp, name="gather", traits=Trait.PURE):
    """out[i, j] = source[indices[i, j], j] for axis 0, and so on."""

    source: Operand
    indices: Operand
    axis: int
    out: Result

    def check(self) -> None:
        source, indices = self.source.type, self.indices.type
        old, new = shape_of(source), shape_of(indices)
        self.require_axis(self.axis, len(old))
        self.require(is_integer(indices), f"needs integer indices, not {indices}")
        fits = len(old) == len(new) and without(old, self.axis) == without(new, self.axis)
        self.require(fits, "needs shapes that differ only along its axis")
        self.require_types(source, indices, with_element(indices, element_of(source)))
