"""Commands to the units. Their `sizes` say how much of each dimension of their views they work on."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Annotated, Any, cast

from mtiac.dialects.mtia.base import MtiaOp, OnCore
from mtiac.dialects.mtia.tensors import Reduction
from mtiac.dialects.tt.base import Direction
from mtiac.ir.definition import Trait
from mtiac.ir.fields import Integer, Read, ReadOrScalar, Written
from mtiac.ir.mlir import ir
from mtiac.ir.query import constant_of
from mtiac.ir.types import is_memory, shape_of
from mtiac.target.commands import COMMANDS, Unit

# From the machine's table, so that a new row there is all that a new function needs. Reductions have a `_`.
_FUNCTIONS = [name.removeprefix("se.").upper() for name in COMMANDS if name.startswith("se.") and "_" not in name]
SeFunction: Any = cast(Any, StrEnum)("SeFunction", _FUNCTIONS)


class Command(OnCore):
    """It works on local memory."""

    sizes: Sequence[Integer]

    @classmethod
    def data_names(cls) -> list[str]:
        """The fields that hold its views and immediates, in order."""
        return [each.name for each in cls.operand_fields if each.role.is_read or each.role.is_written]

    @property
    def data(self) -> list[ir.Value]:
        return [getattr(self, name) for name in self.data_names()]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of its first view."""
        return shape_of(self.operands[0].type)

    def check(self) -> None:
        shapes = {shape_of(each.type) for each in self.data if is_memory(each)}
        self.require(len(shapes) == 1, "needs views of one shape")
        self.require(len(self.sizes) == len(self.shape), f"needs as many sizes as its views' rank, {len(self.shape)}")


class Dma(Command):
    """Its global side has `sizes`, and `strides` in bytes. `groups` lists the alias groups that it may touch."""

    address: Integer
    sizes: Sequence[Integer]
    strides: Sequence[Integer]
    groups: tuple[int, ...] | None = None

    @property
    def local(self) -> ir.Value:
        return self.operands[0]


class DmaIn(Dma, name="dma_in", traits=Trait.LOADS):
    """Copies from global memory, whose `strides` count bytes.

    With a `direction`, it is one read for a whole row or column of PEs.
    """

    out: Written
    address: Integer
    direction: Direction | None = None

    @property
    def is_pinned(self) -> bool:
        return self.direction is not None


class DmaOut(Dma, name="dma_out", traits=Trait.STORES):
    """Copies to global memory, likewise."""

    source: Read
    address: Integer


class Prefetch(OnCore, name="prefetch"):
    """Starts caching what a `mtia.dma_in` with this block would read, if it were a block of bytes."""

    address: Integer
    sizes: Sequence[Integer]
    strides: Sequence[Integer]


class Compute(Command):
    """It fills `out` from local memory."""

    out: Written


class SeCommand(Compute):
    function: SeFunction

    def check(self) -> None:
        known = len(COMMANDS[f"se.{self.function}"].operands) == len(self.data)
        self.require(known, f"names no SE function of {len(self.data) - 1} sources")
        super().check()


class Unary(SeCommand, name="unary"):
    """An SE command with one source."""

    a: ReadOrScalar


class Binary(SeCommand, name="binary"):
    """An SE command with two sources."""

    a: ReadOrScalar
    b: ReadOrScalar


class Ternary(SeCommand, name="ternary"):
    """An SE command with three sources."""

    a: ReadOrScalar
    b: ReadOrScalar
    c: ReadOrScalar


class Reduce(Compute, name="reduce"):
    """`mtia.fold` on the SE. `out` and `seed` have the source's shape, with a stride of zero along `axis`."""

    source: Read
    seed: ReadOrScalar
    kind: Reduction
    axis: int

    def check(self) -> None:
        super().check()
        self.require_axis(self.axis, len(self.shape))


class Matmul(Compute, name="matmul"):
    """out = c + a @ b on the DPE, where c is a view or a scalar zero. The sizes are M, N and K."""

    a: Read
    b: Read
    c: ReadOrScalar

    def check(self) -> None:
        out, a, b = self.shape, shape_of(self.a.type), shape_of(self.b.type)
        fits = len(out) == len(a) == len(b) == 2 and (a[0], b[1], a[1]) == (*out, b[0]) and len(self.sizes) == 3
        self.require(fits, "needs M x N, M x K and K x N views, and three sizes")
        starts = shape_of(self.c.type) == out if is_memory(self.c) else constant_of(self.c) == 0
        self.require(starts, "needs `c` to be an M x N view or a constant zero")


class Copy(Compute, name="copy"):
    """A copy on the MLU; a transpose where the two views are contiguous along different dimensions."""

    source: Read


class ReReduce(Compute, name="re_reduce"):
    """out = source + what the neighbour passed, which is passed on in `direction`."""

    source: Read
    direction: Direction

    @property
    def is_pinned(self) -> bool:
        return True


class Drain(MtiaOp, name="drain"):
    """Waits until this core's commands on `unit` have finished."""

    unit: Annotated[Unit, {each.name.lower(): each for each in Unit}]
