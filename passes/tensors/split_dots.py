from dataclasses import dataclass

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.mlir import arith, func, ir, math
from mtiac.ir.query import producer
from mtiac.ir.rules import Patterns
from mtiac.ir.types import element_of, with_element
from mtiac.passes.analysis.units import is_fp32
from mtiac.passes.base import Pass

LARGEST_BF16 = 255 * 2.0**120

_pattern = Patterns()


@dataclass(frozen=True)
class SplitDots(Pass):
    """Multiplies FP32 matrices on the DPE, which has no FP32, as sums of products of BF16 parts.

    Two parts keep 16 bits, more than TF32 promises, in three products. Three parts keep all 24, in six.

    Before:
        %d = mtia.dot %a, %b, %c : f32 {precision = "tf32"}
    After:
        %d = %c + dot(%a_high, %b_low) + dot(%a_low, %b_high) + dot(%a_high, %b_high) : bf16
    """

    def run(self, function: func.FuncOp) -> None:
        _pattern.rewrite(function)


@_pattern(mtia.Dot)
def _widened_factors(op: mtia.Dot) -> ir.Value | None:
    """dot(extf(a), extf(b)) = dot(a, b), if a and b have one type"""
    match producer(op.a), producer(op.b):
        case arith.ExtFOp(in_=a), arith.ExtFOp(in_=b) if is_fp32(op.a.type) and element_of(a.type) == element_of(
            b.type
        ):
            return op.like(a=a, b=b).out
    return None


@_pattern(mtia.Dot)
def _in_parts(op: mtia.Dot) -> ir.Value | None:
    """dot(a0 + a1, b0 + b1) = dot(a0, b1) + dot(a1, b0) + dot(a0, b0), but for what is too small to matter"""
    if not is_fp32(op.a.type):
        return None
    count = 2 if op.precision in (tt.Precision.TF32, tt.Precision.BF16X3) else 3
    a, b, total = _parts(op.a, count), _parts(op.b, count), op.c
    for rank in reversed(range(count)):
        for i in range(rank + 1):
            total = op.like(a=a[i], b=b[rank - i], c=total).out
    return total


def _parts(x: ir.Value, count: int) -> list[ir.Value]:
    """BF16 tensors that sum to `x`, largest first.

    An infinity or a NaN goes into the last part, which only ever meets the other operand's first. Its own first part
    is then just its sign: any other arrangement makes `inf - inf` or `inf * 0` of a product that should be infinite.
    """
    bf16 = with_element(x.type, ir.BF16Type.get())

    def minus(whole: ir.Value, part: ir.Value) -> ir.Value:
        return arith.subf(whole, arith.extf(x.type, part))

    nan_unless_finite = math.fma(x, build.constant(0, x.type), build.constant(LARGEST_BF16, x.type))
    limit = arith.maxnumf(nan_unless_finite, build.constant(1, x.type))
    finite = arith.minnumf(arith.maxnumf(x, arith.negf(limit)), limit)
    parts = [arith.truncf(bf16, finite)]
    if count == 3:
        parts.append(arith.truncf(bf16, minus(finite, parts[0])))
    rest = x
    for part in parts:
        rest = minus(rest, part)
    return [*parts, arith.truncf(bf16, rest)]
