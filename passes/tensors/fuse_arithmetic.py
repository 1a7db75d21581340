from dataclasses import dataclass
from typing import TypeVar

from mtiac.dialects import tt
from mtiac.ir.mlir import arith, func, ir, math
from mtiac.ir.query import block_around, constant_of, producer, users, walk
from mtiac.ir.rules import Patterns
from mtiac.ir.types import is_tensor
from mtiac.passes.analysis.layout import is_uniform
from mtiac.passes.base import Pass

T = TypeVar("T", bound=ir.OpView)

_pattern = Patterns()


@dataclass(frozen=True)
class FuseArithmetic(Pass):
    """Adds inside the product that comes before, as GPUs do: one command instead of two.

    Before:
        %acc = arith.addf %acc, (tt.dot %a, %b, zeros)
        %y = arith.addf (arith.mulf %x, %w), %bias
    After:
        %acc = tt.dot %a, %b, %acc
        %y = math.fma %x, %w, %bias

    `a * b - c` is fused too where c is a row or a scalar; such an addend is not fused into a matrix product. A multiply
    that gives a matrix product its initial value moves down to it.
    """

    def run(self, function: func.FuncOp) -> None:
        _pattern.rewrite(function)
        for dot in walk(function, tt.Dot):
            # Rescaling a running sum waits for the last product, and would hold up the SE's other work behind it.
            if (rescale := _only_feeds(dot.c, arith.MulFOp, dot)) is not None:
                rescale.move_before(dot)


def _only_feeds(value: ir.Value, kind: type[T], user: ir.OpView) -> T | None:
    op = producer(value, kind) if is_tensor(value) else None
    return op if op is not None and block_around(op) == block_around(user) and len(users(value)) == 1 else None


def _is_spread(value: ir.Value) -> bool:
    """Whether it repeats a row, a column or a scalar."""
    return is_uniform(value) or producer(value, tt.Broadcast) is not None


@_pattern(arith.AddFOp, arith.AddIOp)
def _added_to_dot(op: arith.AddFOp | arith.AddIOp) -> ir.Value | None:
    """dot(a, b, 0) + c = dot(a, b, c). A row or a scalar is cheaper to add than to spread over the accumulators."""
    for product, addend in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
        dot = _only_feeds(product, tt.Dot, op)
        if dot is not None and constant_of(dot.c) == 0 and not _is_spread(addend):
            dot.c = addend
            dot.move_before(op)
            return product
    return None


@_pattern(arith.AddFOp)
def _added_to_product(op: arith.AddFOp) -> ir.Value | None:
    """a * b + c = fma(a, b, c)"""
    for product, addend in ((op.lhs, op.rhs), (op.rhs, op.lhs)):
        if (multiply := _only_feeds(product, arith.MulFOp, op)) is not None:
            return math.fma(multiply.lhs, multiply.rhs, addend)
    return None


@_pattern(arith.SubFOp)
def _taken_from_product(op: arith.SubFOp) -> ir.Value | None:
    """a * b - c = fma(a, b, -c), which pays when c has fewer lanes to negate."""
    multiply = _only_feeds(op.lhs, arith.MulFOp, op)
    if multiply is None or not _is_spread(op.rhs):
        return None
    return math.fma(multiply.lhs, multiply.rhs, arith.negf(op.rhs))
