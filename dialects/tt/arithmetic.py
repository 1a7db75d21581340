"""Matrix products, and the elementwise operations that `arith` and `math` lack."""

from enum import StrEnum, auto

from mtiac.dialects.tt.base import TritonOp
from mtiac.ir.definition import Op, Trait
from mtiac.ir.fields import Operand, Result
from mtiac.ir.mlir import arith, ir
from mtiac.ir.types import element_of, is_float, is_integer, shape_of, tensor, with_element

_SUMS = {"f16": "f32", "bf16": "f32", "f32": "f32", "f64": "f64", "i8": "i32"}


class Precision(StrEnum):
    TF32 = auto()
    TF32X3 = auto()
    BF16X3 = auto()
    BF16X6 = auto()
    IEEE = auto()


class Symbol(StrEnum):
    SIGMOID = auto()
    GELU = auto()


def product_types(op: Op, a: ir.Type, b: ir.Type, c: ir.Type) -> tuple[ir.Type, ir.Type, ir.Type]:
    """The types that the operands of a product need, going by the first."""
    element, sums, left, right = element_of(a), element_of(c), shape_of(a), shape_of(b)
    op.require(len(left) in (2, 3) and bool(right), "needs two or three dimensions")
    op.require(_SUMS.get(str(element)) == str(sums), f"cannot sum products of {element} in {sums}")
    return a, tensor([*left[:-2], left[-1], right[-1]], element), tensor([*left[:-1], right[-1]], sums)


class Dot(TritonOp, name="dot", traits=Trait.PURE):
    """c + a @ b, in two dimensions or batched in three.

    a and b are both f16, bf16 or f32 with c in f32; i8 with c in i32; or f64 with c in f64. `precision` is the least
    accuracy owed to f32 operands.
    """

    a: Operand
    b: Operand
    c: Operand
    precision: Precision
    out: Result

    def check(self) -> None:
        a, b, c = product_types(self, self.a.type, self.b.type, self.c.type)
        self.require_types(a, b, c, c)


class Elementwise(TritonOp, traits=Trait.PURE | Trait.ELEMENTWISE):
    """Its operands and its result have one type. Masks, fusion and vectorisation apply to it as they do to `arith`."""

    out: Result

    def check(self) -> None:
        self.require_types(*[self.out.type] * (len(self.operands) + 1))


class MulHiUi(Elementwise, name="mulhiui"):
    """The high half of an unsigned product."""

    left: Operand
    right: Operand

    def check(self) -> None:
        self.require(is_integer(self.out.type), f"needs integers, not {self.out.type}")
        super().check()

    def expand(self) -> ir.Value:
        return arith.MulUIExtendedOp(self.left, self.right).high


class PreciseDivF(Elementwise, name="precise_divf"):
    """Correctly rounded, where `arith.divf` on f32 may be off by two units in the last place."""

    left: Operand
    right: Operand

    def check(self) -> None:
        self.require(is_float(self.out.type), f"needs floats, not {self.out.type}")
        super().check()

    def expand(self) -> ir.Value:
        return arith.divf(self.left, self.right)  # which is exact on a core


class Table(Elementwise, name="extern_elementwise"):
    """A function of f32 that the SE has and `math` lacks."""

    source: Operand
    symbol: Symbol

    def check(self) -> None:
        self.require_types(*[with_element(self.source.type, ir.F32Type.get())] * 2)
