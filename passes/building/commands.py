"""Building the `mtia` dialect's commands and lane loops from views."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from mtiac.dialects import mtia
from mtiac.dialects.mtia import Core, SeFunction
from mtiac.ir.control import new_block
from mtiac.ir.ints import Int, ints
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import constant_of, walk
from mtiac.ir.types import bits_of, bytes_of, element_of, integer, is_float
from mtiac.passes.building.views import Source, View, source_of
from mtiac.target.registers import Element

Sizes = Sequence[int | Int]

_FLOAT_ELEMENTS = {"f16": Element.FP16, "bf16": Element.BF16, "f32": Element.FP32}
_INTEGER_ELEMENTS = {1: Element.INT8, 2: Element.INT16, 4: Element.INT32, 8: Element.INT64}
_SE_COMMANDS: dict[int, Callable[..., mtia.SeCommand]] = {1: mtia.Unary, 2: mtia.Binary, 3: mtia.Ternary}


def element_code(type_: ir.Type) -> Element:
    """How a command's form names an element type. FP64 is only ever moved, as INT64."""
    return _FLOAT_ELEMENTS.get(str(element_of(type_))) or _INTEGER_ELEMENTS[bytes_of(type_)]


def raw_bits(value: ir.Value) -> ir.Value:
    return arith.bitcast(integer(bits_of(value.type)), value) if is_float(value.type) else value


def bits(value: ir.Value) -> Int:
    """A scalar as a register holds it."""
    return Int.of(raw_bits(value))


def sources_of(op: mtia.Command) -> list[Source]:
    """Its views and immediates, the result first."""
    return [source_of(each) for each in op.data]


def like(op: mtia.Command, sources: Sequence[Source], sizes: Sizes, **changed: Any) -> mtia.Command:
    """The same command on other views and sizes."""
    return op.like(**dict(zip(op.data_names(), sources, strict=True)), sizes=sizes, **changed)


@dataclass(frozen=True)
class Block:
    """The global side of a DMA, outermost dimension first. Strides count bytes."""

    address: Int
    sizes: Sequence[Int]
    strides: Sequence[Int]

    @staticmethod
    def of(op: mtia.Dma | mtia.Prefetch) -> "Block":
        return Block(Int.of(op.address), ints(op.sizes), ints(op.strides))

    def address_of(self, index: Sequence[Int]) -> Int:
        """Dimensions that `index` leaves out, at the end, stay at zero."""
        return sum((at * stride for at, stride in zip(index, self.strides, strict=False)), self.address)

    def is_contiguous(self, element_bytes: int) -> bool:
        return bool(self.strides) and self.strides[-1] == element_bytes


def prefetch(load: mtia.DmaIn, block: Block) -> mtia.Prefetch:
    """Of a contiguous block of that load's elements."""
    sizes = [*block.sizes[:-1], block.sizes[-1] * bytes_of(load.out.type)]
    return mtia.Prefetch(address=block.address, sizes=sizes, strides=[*block.strides[:-1], 1], core=load.core)


def distinct_sizes(distinct: View, sizes: Sequence[Int]) -> list[Int]:
    """One lane stands for all along an axis. If there is none, it may never have been loaded."""
    return [size.min(1) if most == 1 else size for size, most in zip(sizes, distinct.shape, strict=True)]


def se(function: SeFunction, out: View, sources: Sequence[Source], sizes: Sizes) -> View:
    _SE_COMMANDS[len(sources)](out=out, **dict(zip("abc", sources, strict=False)), sizes=sizes, function=function)
    return out


def is_fill(op: ir.OpView) -> bool:
    return isinstance(op, mtia.Unary) and op.function is SeFunction.FILL


def copy(out: View, source: Source, sizes: Sizes) -> View:
    """A copy of a view, or a fill with a scalar."""
    if isinstance(source, View):
        mtia.Copy(out=out, source=source, sizes=sizes)
        return out
    if out.element_bytes == 8 and not _has_equal_halves(source):  # the SE has no type this wide
        with lanes(sizes, out.shape) as index:
            out.write(index, source)
        return out
    return se(SeFunction.FILL, out, [source], sizes)


def _has_equal_halves(scalar: ir.Value) -> bool:
    return repr(constant_of(scalar)) in ("0", "-1", "0.0")


@contextmanager
def lanes(sizes: Sizes, shape: Sequence[int]) -> Iterator[list[Int]]:
    """An `mtia.lanes` loop; the block builds its body for the index it is given."""
    body = new_block(mtia.Lanes(sizes=sizes, shape=tuple(shape)), 0, [integer(64)] * len(sizes))
    with ir.InsertionPoint(body):
        end = mtia.Yield()
    with ir.InsertionPoint(end):
        yield [Int(0) if most == 1 else Int(each) for each, most in zip(body.arguments, shape, strict=True)]


def trap(template: str, guards_dma: bool = False) -> None:
    mtia.Message(values=[], template=template, types=(), trap=True, guards_dma=guards_dma)


def use_one_core(function: func.FuncOp) -> None:
    """Gives everything back to the vector core, which is always correct."""
    for op in walk(function, mtia.OnCore):
        op.core = Core.VECTOR
