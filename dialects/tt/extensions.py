"""The MTIA extensions, which Triton does not have."""

from collections.abc import Sequence

from mtiac.dialects.tt.base import Direction, TritonOp
from mtiac.dialects.tt.shapes import Move
from mtiac.ir.definition import Trait
from mtiac.ir.fields import Integer, Operand, Region, Result
from mtiac.ir.types import element_of, integer, shape_of, with_element


class ExtractSlice(TritonOp, name="extract_slice", traits=Trait.PURE):
    """The part of `source` with the result's shape that starts at `offsets`, which keep it inside."""

    source: Operand
    offsets: Sequence[Integer]
    out: Result

    def check(self) -> None:
        source, out = self.source.type, self.out.type
        old, new = shape_of(source), shape_of(out)
        fits = len(old) == len(new) > 0 and all(part <= whole for part, whole in zip(new, old, strict=True))
        self.require(fits, "needs a result that fits in its source")
        self.require_types(source, *[integer(64)] * len(old), with_element(out, element_of(source)))


class Copy(Move, name="copy"):
    """The same values in a buffer of their own."""

    source: Operand
    out: Result

    def check(self) -> None:
        self.require(bool(shape_of(self.source.type)), "needs a tensor")
        self.require_types(self.source.type, self.source.type)


class ReReduce(TritonOp, name="re_reduce", traits=Trait.SIGNALS):
    """The sum of an f32 or i32 tensor over this PE and those before it in `direction`."""

    source: Operand
    direction: Direction
    out: Result

    @property
    def is_pinned(self) -> bool:
        return True

    def check(self) -> None:
        self.require(str(element_of(self.source.type)) in ("f32", "i32"), "sums f32 or i32")
        self.require(bool(shape_of(self.source.type)), "needs a tensor")
        self.require_types(self.source.type, self.source.type)


class PidMappingReturn(TritonOp, name="pid_mapping_return", traits=Trait.PURE | Trait.TERMINATOR):
    """Gives the program of a turn."""

    program: Operand


class PidMapping(TritonOp, name="pid_mapping"):
    """The author's own deal of programs to PEs, first in the kernel.

    The region takes a PE's number, its turn from zero, the number of PEs and the number of programs, all i64. It gives
    that turn's program as an i64; the PE is done at the first that is not in the grid.
    """

    deal = Region()

    def check(self) -> None:
        i64 = integer(64)
        self.require_region([i64] * 4, PidMappingReturn, [i64], "needs a region that takes four i64 and returns one")
