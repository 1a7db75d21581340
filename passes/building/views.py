"""Strided views of buffers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from mtiac.dialects import mtia
from mtiac.dialects.mtia import Core, buffer_of
from mtiac.ir.edit import before
from mtiac.ir.ints import Int
from mtiac.ir.locations import pass_name
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import producer
from mtiac.ir.types import bytes_of, integer, is_bool, is_memory


def dense_strides(shape: Sequence[int], order: Sequence[int] | None = None) -> tuple[int, ...]:
    """Strides that leave no gaps, for dimensions listed in `order` from outermost to innermost."""
    strides, step = [0] * len(shape), 1
    for dimension in reversed(range(len(shape)) if order is None else order):
        strides[dimension] = step
        step *= shape[dimension]
    return tuple(strides)


def stored_as(element: ir.Type) -> ir.Type:
    return integer(8) if is_bool(element) else element


@dataclass(frozen=True)
class View:
    """Elements of a buffer. Strides count elements and the offset bytes. Booleans are bytes holding 0 or 1."""

    buffer: ir.Value
    element: ir.Type
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: Int = Int(0)  # noqa: RUF009 - an Int is immutable

    @staticmethod
    def new(shape: Sequence[int], element: ir.Type, order: Sequence[int] | None = None) -> "View":
        """All of a new buffer."""
        element = stored_as(element)
        laid_out = list(shape) if order is None else [shape[dimension] for dimension in order]
        buffer = mtia.Alloc(out=ir.MemRefType.get(laid_out, element)).out
        return View(buffer, element, tuple(shape), dense_strides(shape, order))

    @staticmethod
    def of(value: ir.Value) -> "View":
        type_, op = value.type, producer(value, mtia.View)
        if op is None:
            return View(value, type_.element_type, tuple(type_.shape), dense_strides(type_.shape))
        strides = tuple(ir.StridedLayoutAttr(type_.layout).strides)
        return View(op.buffer, type_.element_type, tuple(type_.shape), strides, Int.of(op.offset))

    @property
    def value(self) -> ir.Value:
        if self == View.of(self.buffer):
            return self.buffer
        layout = ir.StridedLayoutAttr.get(0, list(self.strides))
        type_ = ir.MemRefType.get(list(self.shape), self.element, layout)
        view = mtia.View(buffer=self.buffer, offset=self.offset, out=type_).out
        pass_name(self.buffer, view)
        return view

    @property
    def element_bytes(self) -> int:
        return bytes_of(self.element)

    @property
    def varying(self) -> list[int]:
        """The dimensions along which elements differ, from outermost to innermost."""
        moving = [each for each, size in enumerate(self.shape) if size > 1 and self.strides[each]]
        return sorted(moving, key=lambda each: -self.strides[each])

    @property
    def order(self) -> tuple[int, ...]:
        """All dimensions from outermost to innermost; those that do not vary keep their places."""
        varying = self.varying
        next_varying = iter(varying)
        return tuple(next(next_varying) if each in varying else each for each in range(len(self.shape)))

    @property
    def is_transposed(self) -> bool:
        """Whether a matrix's rows are not contiguous."""
        return self.shape[1] > 1 and self.strides[1] != 1

    def is_dense(self, order: Sequence[int] | None = None) -> bool:
        dense = dense_strides(self.shape, order)
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, dense, strict=True))

    def offset_of(self, index: Sequence[int | Int]) -> Int:
        offset = self.offset
        for position, stride, size in zip(index, self.strides, self.shape, strict=True):
            offset += Int.of(position) * (stride * self.element_bytes if size > 1 else 0)
        return offset

    def at(self, index: Sequence[int | Int], shape: Sequence[int] | None = None) -> "View":
        """The same layout from `index` on, with another `shape` if one is given."""
        return replace(self, offset=self.offset_of(index), shape=self.shape if shape is None else tuple(shape))

    def pick(self, dimensions: Sequence[int | None]) -> "View":
        """These dimensions in this order. None adds one of size 1, and those left out stay at their first index."""
        return replace(
            self,
            shape=tuple(1 if each is None else self.shape[each] for each in dimensions),
            strides=tuple(0 if each is None else self.strides[each] for each in dimensions),
        )

    def broadcast(self, shape: Sequence[int]) -> "View":
        strides = (0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=tuple(shape), strides=tuple(strides))

    def unbroadcast(self) -> "View":
        """Each distinct element once."""
        varying = self.varying
        return replace(self, shape=tuple(size if each in varying else 1 for each, size in enumerate(self.shape)))

    def read(self, index: Sequence[int | Int]) -> ir.Value:
        return mtia.Read(buffer=self.buffer, offset=self.offset_of(index), out=self.element).out

    def write(self, index: Sequence[int | Int], value: ir.Value, core: Core = Core.VECTOR) -> None:
        stored = arith.extui(self.element, value) if is_bool(value.type) else value
        mtia.Write(buffer=self.buffer, offset=self.offset_of(index), value=stored, core=core)


# What the SE can read: a view, or a scalar as an immediate.
Source: TypeAlias = View | ir.Value


def source_of(value: ir.Value) -> Source:
    return View.of(value) if is_memory(value) else value


def rebind(op: ir.OpView, old: ir.Value, new: ir.Value) -> None:
    """Makes `op` use the same bytes of another buffer."""
    for position, operand in enumerate(op.operands):
        if is_memory(operand) and buffer_of(operand) == old:
            with before(op):
                same_bytes = replace(View.of(operand), buffer=new).value if isinstance(op, mtia.Command) else new
            op.operands[position] = same_bytes
