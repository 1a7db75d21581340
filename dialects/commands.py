"""Building the `mtia` dialect's commands and lane loops from views."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mtiac.dialects import build, mtia
from mtiac.dialects.control import new_block
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attributes_of, bits_of, bytes_of, constant_of, is_float
from mtiac.dialects.views import Source, View, source_of
from mtiac.target.registers import Element

Sizes = Sequence[int | Int]

_FLOAT_ELEMENTS = {"f16": Element.FP16, "bf16": Element.BF16, "f32": Element.FP32}
_INTEGER_ELEMENTS = {1: Element.INT8, 2: Element.INT16, 4: Element.INT32, 8: Element.INT64}
_SOURCE_COUNTS = {"mtia.prefetch": 0, "mtia.dma_in": 1, "mtia.dma_out": 1, "mtia.unary": 2, "mtia.copy": 2}
_SOURCE_COUNTS |= {"mtia.re_reduce": 2, "mtia.binary": 3, "mtia.reduce": 3, "mtia.ternary": 4, "mtia.matmul": 4}


def element_code(type_: ir.Type) -> Element:
    """How a command's form names an element type. FP64 is only ever moved, as INT64."""
    element = build.element_of(type_)
    return (_FLOAT_ELEMENTS.get(str(element)) if is_float(element) else None) or _INTEGER_ELEMENTS[bytes_of(element)]


def bits(value: ir.Value) -> Int:
    """A scalar as a register holds it."""
    raw = build.value("arith.bitcast", [value], build.integer(bits_of(value.type))) if is_float(value.type) else value
    return Int.of(raw)


def command(name: str, sources: Sequence[Source], numbers: Sizes, **attributes: Any) -> ir.Operation:
    operands = [each.value if isinstance(each, View) else each for each in sources]
    return build.create(name, [*operands, *(Int.of(each).value for each in numbers)], **attributes)


def operands_of(op: ir.Operation) -> tuple[list[Source], list[Int]]:
    """What `command` was given."""
    operands, sources = list(op.operands), _SOURCE_COUNTS[op.name]
    return [source_of(each) for each in operands[:sources]], [Int.of(each) for each in operands[sources:]]


@dataclass(frozen=True)
class Block:
    """The global side of a DMA, outermost dimension first. Strides count bytes."""

    address: Int
    sizes: Sequence[Int]
    strides: Sequence[Int]

    @staticmethod
    def of(op: ir.Operation) -> "Block":
        address, *rest = operands_of(op)[1]
        return Block(address, rest[: len(rest) // 2], rest[len(rest) // 2 :])

    @property
    def numbers(self) -> list[Int]:
        return [self.address, *self.sizes, *self.strides]

    def address_of(self, index: Sequence[Int]) -> Int:
        """Dimensions that `index` leaves out, at the end, stay at zero."""
        return sum((at * stride for at, stride in zip(index, self.strides, strict=False)), self.address)

    def is_contiguous(self, element_bytes: int) -> bool:
        return bool(self.strides) and self.strides[-1] == element_bytes


def like(op: ir.Operation, sources: Sequence[Source], numbers: Sizes, **changed: Any) -> ir.Operation:
    """The same command on other operands."""
    return command(op.name, sources, numbers, **attributes_of(op) | changed)


def distinct_sizes(distinct: View, sizes: Sequence[Int]) -> list[Int]:
    return [Int(1) if most == 1 else size for size, most in zip(sizes, distinct.shape, strict=True)]


def se(function: str, out: View, sources: Sequence[Source], sizes: Sizes) -> View:
    command(mtia.SE_OPS[len(sources) - 1], [out, *sources], sizes, function=function)
    return out


def copy(out: View, source: Source, sizes: Sizes) -> View:
    """A copy of a view, or a fill with a scalar."""
    if isinstance(source, View):
        command("mtia.copy", [out, source], sizes)
        return out
    if out.element_bytes == 8 and not _has_equal_halves(source):  # the SE has no type this wide
        with lanes(sizes, out.shape) as index:
            out.write(index, source)
        return out
    return se("fill", out, [source], sizes)


def _has_equal_halves(scalar: ir.Value) -> bool:
    return repr(constant_of(scalar)) in ("0", "-1", "0.0")


@contextmanager
def lanes(sizes: Sizes, shape: Sequence[int]) -> Iterator[list[Int]]:
    """An `mtia.lanes` loop; the block builds its body for the index it is given."""
    op = build.create("mtia.lanes", [Int.of(size).value for size in sizes], [], 1, shape=list(shape))
    body = new_block(op, 0, [build.integer(64)] * len(sizes))
    with ir.InsertionPoint(body):
        end = build.create("mtia.yield")
    with ir.InsertionPoint(end):
        yield [Int(0) if most == 1 else Int(each) for each, most in zip(body.arguments, shape, strict=True)]


def message(template: str, values: Sequence[Int] = (), types: Sequence[str] = (), **attributes: bool) -> None:
    type_names = ir.ArrayAttr.get([ir.StringAttr.get(each) for each in types])
    build.create("mtia.message", [each.value for each in values], template=template, types=type_names, **attributes)
