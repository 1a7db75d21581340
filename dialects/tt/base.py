"""The dialect, its pointer type, and what the verifiers of its operations share."""

from collections.abc import Sequence
from enum import StrEnum, auto

from mtiac.ir.attributes import Note
from mtiac.ir.definition import Op
from mtiac.ir.mlir import ext, ir
from mtiac.ir.types import element_of, integer, types_of, with_element

ON_FP8 = Note("on_fp8", False)  # arithmetic that stands for FP8's, which is an error if the kernel needs it
ANY_LANE = Note("any_lane", False)  # a test that only saves work on lanes that do not need it


class Triton(ext.Dialect, name="tt"):
    pass


class PointerType(Triton.Type, name="ptr"):
    """A global address of an element."""

    pointee: ir.TypeAttr


def pointer(pointee: ir.Type) -> ir.Type:
    return PointerType.get(pointee)


def pointee_of(type_: ir.Type) -> ir.Type:
    return ir.TypeAttr(PointerType(element_of(type_)).params[0]).value


def is_pointer(type_: ir.Type) -> bool:
    return isinstance(element_of(type_), PointerType)


class Direction(StrEnum):
    """Along a row of PEs, or a column."""

    DOWN = auto()
    RIGHT = auto()


def mask_for(type_: ir.Type) -> ir.Type:
    return with_element(type_, integer(1))


def without(shape: Sequence[int], axis: int) -> list[int]:
    return [size for index, size in enumerate(shape) if index != axis]


class TritonOp(Op, dialect=Triton):
    on_fp8: bool = False

    def require_region(self, takes: list[ir.Type], end: type[Op], gives: list[ir.Type], message: str) -> None:
        (block,) = self.regions[0].blocks
        last = block.operations[-1] if len(block.operations) else None
        fits = isinstance(last, end) and (types_of(block.arguments), types_of(last.operands)) == (takes, gives)
        self.require(fits, message)
