from math import log
from typing import TypeVar

import numpy as np

from mtiac.dialects import tt
from mtiac.dialects.tt.arithmetic import Symbol
from mtiac.ir import build
from mtiac.ir.edit import after, before, replace
from mtiac.ir.flow import pass_on, passed_by
from mtiac.ir.mlir import arith, func, ir, math, scf
from mtiac.ir.query import block_around, constant_of, producer, terminator_of, users, walk
from mtiac.ir.rules import Patterns
from mtiac.ir.types import is_tensor
from mtiac.passes.analysis.layout import is_uniform
from mtiac.passes.analysis.units import is_fp32
from mtiac.passes.base import Pass

T = TypeVar("T", bound=ir.OpView)

_pattern = Patterns()

LOG2_E, LN_2 = float(np.float32(1 / log(2))), float(np.float32(log(2)))


class FuseArithmetic(Pass):
    """Adds inside the product that comes before, as GPUs do: one command instead of two.

    Before:
        %acc = arith.addf %acc, (tt.dot %a, %b, zeros)
        %y = arith.addf (arith.mulf %x, %w), %bias
    After:
        %acc = tt.dot %a, %b, %acc
        %y = math.fma %x, %w, %bias

    A difference is fused too where what must be negated is a row or a scalar; such an addend is not fused into a matrix
    product. A multiply that gives a matrix product its initial value moves down to it. `exp`, `log` and `sigmoid` that
    are spelled out in other functions become the SE's own. A loop keeps an FP16 sum of matrix products in FP32.
    """

    def run(self, function: func.FuncOp) -> None:
        for loop in walk(function, scf.ForOp):
            for index in range(len(loop.results)):
                _carry_sum_in_fp32(loop, index)
        _pattern.rewrite(function)
        for dot in walk(function, tt.Dot):
            # Rescaling a running sum waits for the last product, and would hold up the SE's other work behind it.
            if (rescale := _only_feeds(dot.c, arith.MulFOp, dot)) is not None:
                rescale.move_before(dot)


def _carry_sum_in_fp32(loop: scf.ForOp, index: int) -> None:
    """A sum of products in FP16 is rounded once after its loop, as it would be after one long product."""
    carried, result, end = loop.inner_iter_args[index], loop.results[index], terminator_of(loop.body)
    rounding = _only_feeds(passed_by(end)[index], arith.TruncFOp, end)
    dot = None if rounding is None else _only_feeds(rounding.in_, tt.Dot, end)
    widening = None if dot is None else _only_feeds(dot.c, arith.ExtFOp, end)
    if dot is None or widening is None or widening.in_ != carried or len(users(carried)) > 1:
        return
    narrow, wide, start = result.type, dot.out.type, passed_by(loop)[index]
    with before(loop):
        pass_on(loop, index, build.constant(0, wide) if repr(constant_of(start)) == "0.0" else arith.extf(wide, start))
    pass_on(end, index, dot.out)
    replace(widening, [carried])
    carried.set_type(wide)
    result.set_type(wide)
    with after(loop):
        rounded = arith.TruncFOp(narrow, result)
    result.replace_all_uses_except(rounded.result, rounded.operation)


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


@_pattern(arith.SubFOp)
def _product_taken(op: arith.SubFOp) -> ir.Value | None:
    """c - a * b = fma(a, -b, c), likewise"""
    multiply = _only_feeds(op.rhs, arith.MulFOp, op)
    for a, b in () if multiply is None else _either_way(multiply):
        if _is_spread(b):
            return math.fma(a, arith.negf(b), op.lhs)
    return None


def _either_way(op: arith.MulFOp | arith.AddFOp) -> list[tuple[ir.Value, ir.Value]]:
    return [(op.lhs, op.rhs), (op.rhs, op.lhs)]


def _beside(number: float, value: ir.Value, kind: type[arith.MulFOp | arith.AddFOp]) -> ir.Value | None:
    """The other operand, if `value` is a product or a sum with this FP32 constant."""
    op = producer(value, kind) if is_fp32(value.type) else None
    return None if op is None else next((x for x, c in _either_way(op) if constant_of(c) == number), None)


@_pattern(arith.MulFOp)
def _negated_factor(op: arith.MulFOp) -> ir.Value | None:
    """-a * b = a * -b, which pays when b has fewer lanes to negate."""
    for a, b in _either_way(op):
        if (negation := _only_feeds(a, arith.NegFOp, op)) is not None and _is_spread(b) and not _is_spread(a):
            return arith.mulf(negation.operand, arith.negf(b))
    return None


@_pattern(math.Exp2Op)
def _natural_power(op: math.Exp2Op) -> ir.Value | None:
    """exp2(x * log2(e)) = exp(x)"""
    return None if (x := _beside(LOG2_E, op.operand, arith.MulFOp)) is None else math.exp(x)


@_pattern(arith.MulFOp)
def _natural_logarithm(op: arith.MulFOp) -> ir.Value | None:
    """log2(x) * ln(2) = log(x)"""
    logarithm = None if (x := _beside(LN_2, op.result, arith.MulFOp)) is None else producer(x, math.Log2Op)
    return None if logarithm is None else math.log(logarithm.operand)


@_pattern(arith.DivFOp)
def _logistic(op: arith.DivFOp) -> ir.Value | None:
    """a / (1 + exp(-x)) = a * sigmoid(x)"""
    power = None if (x := _beside(1, op.rhs, arith.AddFOp)) is None else producer(x, math.ExpOp)
    if power is None or not is_tensor(op.result):
        return None
    negation = producer(power.operand, arith.NegFOp)
    x = arith.negf(power.operand) if negation is None else negation.operand
    sigmoid = tt.Table(source=x, symbol=Symbol.SIGMOID, out=x.type).out
    return sigmoid if constant_of(op.lhs) == 1 else arith.mulf(op.lhs, sigmoid)
