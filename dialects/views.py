"""Strided views of buffers, and which buffers an operation touches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cmp_to_key
from typing import TypeAlias

from mtiac.dialects import build, mtia
from mtiac.dialects.edit import before
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import ancestor_in, block_of, bytes_of, is_bool, producer, users


def dense_strides(shape: Sequence[int], order: Sequence[int] | None = None) -> tuple[int, ...]:
    """Strides that leave no gaps, for dimensions listed in `order` from outermost to innermost."""
    strides, step = [0] * len(shape), 1
    for dimension in reversed(range(len(shape)) if order is None else order):
        strides[dimension] = step
        step *= shape[dimension]
    return tuple(strides)


def stored_as(element: ir.Type) -> ir.Type:
    return build.integer(8) if is_bool(element) else element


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
        buffer = build.value("mtia.alloc", [], ir.MemRefType.get(laid_out, element))
        return View(buffer, element, tuple(shape), dense_strides(shape, order))

    @staticmethod
    def of(value: ir.Value) -> "View":
        type_, op = value.type, producer(value, "mtia.view")
        if op is None:
            return View(value, type_.element_type, tuple(type_.shape), dense_strides(type_.shape))
        strides = tuple(ir.StridedLayoutAttr(type_.layout).strides)
        return View(op.operands[0], type_.element_type, tuple(type_.shape), strides, Int.of(op.operands[1]))

    @property
    def value(self) -> ir.Value:
        if self == View.of(self.buffer):
            return self.buffer
        layout = ir.StridedLayoutAttr.get(0, list(self.strides))
        type_ = ir.MemRefType.get(list(self.shape), self.element, layout)
        return build.value("mtia.view", [self.buffer, self.offset.value], type_)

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
        return build.value("mtia.read", [self.buffer, self.offset_of(index).value], self.element)

    def write(self, index: Sequence[int | Int], value: ir.Value) -> None:
        stored = build.value("arith.extui", [value], self.element) if is_bool(value.type) else value
        build.create("mtia.write", [self.buffer, self.offset_of(index).value, stored])


# What the SE can read: a view, or a scalar as an immediate.
Source: TypeAlias = View | ir.Value


def source_of(value: ir.Value) -> Source:
    return View.of(value) if is_memory(value) else value


def is_memory(value: ir.Value) -> bool:
    return isinstance(value.type, ir.MemRefType)


def buffer_of(value: ir.Value) -> ir.Value:
    view = producer(value, "mtia.view")
    return value if view is None else view.operands[0]


def buffer_bytes(buffer: ir.Value) -> int:
    return math.prod(build.shape_of(buffer.type)) * bytes_of(buffer.type)


def accesses_of(buffer: ir.Value) -> list[ir.Operation]:
    """The operations that touch a buffer, directly or through views."""
    found = [each for op in users(buffer) for each in (users(op.result) if op.name == "mtia.view" else [op])]
    return list(dict.fromkeys(found))


def holders_of(buffer: ir.Value) -> list[ir.Operation]:
    """The operations of a buffer's own block that touch it or hold one that does, in order."""
    block = block_of(buffer)
    holders = {ancestor_in(block, op) for op in accesses_of(buffer)}
    return sorted(holders, key=cmp_to_key(_by_position))


def _by_position(first: ir.Operation, second: ir.Operation) -> int:
    return -1 if first.is_before_in_block(second) else 1


def rebind(op: ir.Operation, old: ir.Value, new: ir.Value) -> None:
    """Makes `op` use the same bytes of another buffer."""
    for position, operand in enumerate(op.operands):
        if is_memory(operand) and buffer_of(operand) == old:
            with before(op):
                op.operands[position] = (
                    replace(View.of(operand), buffer=new).value if op.name in mtia.COMMAND_OPS else new
                )


def written_buffer(op: ir.Operation) -> ir.Value | None:
    writes = op.name == "mtia.write" or (op.name in mtia.COMMAND_OPS and op.name != "mtia.dma_out")
    return buffer_of(op.operands[0]) if writes else None


def writes_to(op: ir.Operation, buffer: ir.Value) -> bool:
    written = written_buffer(op)
    return written is not None and written == buffer


def read_buffers(op: ir.Operation) -> list[ir.Value]:
    operands = list(op.operands) if written_buffer(op) is None else list(op.operands)[1:]
    return [] if op.name == "mtia.view" else [buffer_of(each) for each in operands if is_memory(each)]
