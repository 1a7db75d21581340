"""Buffers, views of them, and a core's own work on them."""

import math
from collections.abc import Sequence

from mtiac.dialects.mtia.base import MtiaOp, OnCore
from mtiac.ir import fields
from mtiac.ir.definition import Trait
from mtiac.ir.fields import Buffer, BufferResult, Integer, Operand, Region, Result, Written
from mtiac.ir.mlir import ir
from mtiac.ir.query import producer, users
from mtiac.ir.types import bytes_of, integer, shape_of, types_of


class Alloc(MtiaOp, name="alloc", traits=Trait.ALLOCATES):
    """A buffer in local memory that has no place yet. It lives until its last use.

    One that is `carried` stands for a tensor passing through control flow, and so is written in several places.
    """

    out: BufferResult
    carried: bool = False


class View(MtiaOp, name="view", traits=Trait.PURE):
    """Part of a buffer, with the shape, strides and element type of the result's type."""

    buffer: Buffer
    offset: Integer
    out: BufferResult

    def check(self) -> None:
        self.require(producer(self.buffer, View) is None, "needs a buffer, and not another view")
        self.require(isinstance(self.out.type.layout, ir.StridedLayoutAttr), "needs strides in its result's type")


class Place(MtiaOp, traits=Trait.ALLOCATES):
    """A buffer that has been given its memory."""

    out: BufferResult


class Scratch(Place, name="scratch"):
    """A buffer at a fixed `offset` in local memory."""

    offset: int


class Spill(Place, name="spill"):
    """A buffer in global memory, which only DMA and the cores can reach."""

    address: Integer


class Banks(Place, name="banks"):
    """The RE's accumulators, as a product that is `columns` wide leaves them: each row is a whole number of tiles."""

    columns: Integer
    tile: int


class Wait(MtiaOp, name="wait"):
    """Waits until a buffer holds its data."""

    buffer: fields.Read


class Read(MtiaOp, name="read", traits=Trait.READ_ONLY):
    """A core's load of one element of a buffer."""

    buffer: fields.Read
    offset: Integer
    out: Result


class Write(OnCore, name="write"):
    """A core's store of one element of a buffer."""

    buffer: Written
    offset: Integer
    value: Operand


class Lanes(MtiaOp, name="lanes"):
    """Runs its scalar body for every index below `sizes`, in any order. It becomes vector code where it can.

    `shape` is the most that each size can be.
    """

    sizes: Sequence[Integer]
    shape: tuple[int, ...]
    body = Region()

    def check(self) -> None:
        fits = len(self.sizes) == len(self.shape) and types_of(self.body.arguments) == [integer(64)] * len(self.shape)
        self.require(fits, "needs a size and an i64 index for each dimension of its shape")


class Yield(MtiaOp, name="yield", traits=Trait.PURE | Trait.TERMINATOR):
    """Ends the body of `mtia.lanes`."""


def buffer_of(value: ir.Value) -> ir.Value:
    view = producer(value, View)
    return value if view is None else view.buffer


def buffer_bytes(buffer: ir.Value) -> int:
    return math.prod(shape_of(buffer.type)) * bytes_of(buffer.type)


def accesses_of(buffer: ir.Value) -> list[ir.OpView]:
    """The operations that touch a buffer, directly or through views."""
    found = [each for op in users(buffer) for each in (users(op.out) if isinstance(op, View) else [op])]
    return list(dict.fromkeys(found))
