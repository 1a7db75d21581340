"""Reductions, scans and histograms."""

from collections.abc import Callable, Sequence

from mtiac.dialects.tt.base import TritonOp, mask_for, without
from mtiac.ir.control import new_block
from mtiac.ir.definition import Trait
from mtiac.ir.fields import AnyOperand, AnyResult, Operand, Region, Result
from mtiac.ir.mlir import ir
from mtiac.ir.types import element_of, integer, shape_of, tensor, with_element


class Combined(TritonOp, traits=Trait.PURE | Trait.TERMINATOR):
    values: Sequence[AnyOperand]


class ReduceReturn(Combined, name="reduce_return"):
    """Gives a reduction's combined values."""


class ScanReturn(Combined, name="scan_return"):
    """Gives a scan's combined values."""


class Combining(TritonOp, traits=Trait.PURE):
    sources: Sequence[AnyOperand]
    axis: int
    outs: Sequence[AnyResult]
    combine = Region()

    def _end(self) -> type[Combined]:
        return ScanReturn if isinstance(self, Scan) else ReduceReturn

    def combine_by(self, combine: Callable[..., Sequence[ir.Value]]) -> None:
        """Fills the region of a new one."""
        block = new_block(self, 0, [element_of(each.type) for each in self.sources] * 2)
        with ir.InsertionPoint(block):
            self._end()(values=combine(*block.arguments))

    def check(self) -> None:
        self.require(bool(self.sources), "needs a source")
        shape, scalars = shape_of(self.sources[0].type), [element_of(each.type) for each in self.sources]
        self.require_axis(self.axis, len(shape))
        shapes = shape, shape if isinstance(self, Scan) else without(shape, self.axis)
        self.require_types(*(tensor(each, scalar) for each in shapes for scalar in scalars))
        message = "needs a region that takes two scalars for each source and returns one"
        self.require_region(scalars * 2, self._end(), scalars, message)


class Reduce(Combining, name="reduce"):
    """Reduces tensors of one shape along `axis`; tensors of one dimension give scalars.

    The region takes one scalar for each source from the left, then as many from the right. It has no side effects.
    """


class Scan(Combining, name="scan"):
    """An inclusive scan. Its region is like `tt.reduce`'s, with the running values as the left ones."""

    reverse: bool


class Histogram(TritonOp, name="histogram", traits=Trait.PURE):
    """Counts, as i32, how often each bin's number occurs among the live lanes of a vector of i32."""

    source: Operand
    mask: Operand
    out: Result

    def check(self) -> None:
        source, out = self.source.type, self.out.type
        self.require(len(shape_of(source)) == len(shape_of(out)) == 1, "works on vectors")
        self.require_types(with_element(source, integer(32)), mask_for(source), with_element(out, integer(32)))
