from collections.abc import Sequence

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, replace
from mtiac.ir.mlir import arith, func, ir, math
from mtiac.ir.query import producer, walk
from mtiac.ir.types import element_of, shape_of, tensor, with_element
from mtiac.passes.analysis.layout import look_through
from mtiac.passes.analysis.units import is_fp32
from mtiac.passes.base import Pass

LARGEST_BF16, LARGEST_FP32 = (2 - 2.0**-7) * 2.0**127, (2 - 2.0**-23) * 2.0**127
# Times this, a BF16 number still rounds to itself, and no other rounds up to a power of two, or so to infinity.
SHRINK = 1 - 2.0**-9


class SplitDots(Pass):
    """Multiplies FP32 matrices on the DPE, which has no FP32, as sums of products of BF16 parts.

    Two parts keep 15 bits, more than TF32 promises, in three products. Three parts keep all 24, in six. A factor that
    was widened from BF16 is one part. Small factors' parts are laid end to end along K, for a single product.

    Before:
        %d = mtia.dot %a, %b, %c : f32 {precision = "tf32"}
    After:
        %d = %c + dot(%a_high, %b_high) + dot(%a_high, %b_low) + dot(%a_low, %b_high) : bf16
    """

    def run(self, function: func.FuncOp) -> None:
        for op in walk(function, mtia.Dot):
            if is_fp32(op.a.type):
                with before(op):
                    replace(op, [_of_narrow_factors(op) or _in_parts(op, self.machine.dpe.tile)])


def _of_narrow_factors(op: mtia.Dot) -> ir.Value | None:
    """dot(extf(a), extf(b)) = dot(a, b), if a and b have one type"""
    match producer(op.a), producer(op.b):
        case arith.ExtFOp(in_=a), arith.ExtFOp(in_=b) if element_of(a.type) == element_of(b.type):
            return op.like(a=a, b=b).out
    return None


def _in_parts(op: mtia.Dot, tile: int) -> ir.Value:
    """dot(a0 + a1, b0 + b1) = dot(a0, b0) + dot(a0, b1) + dot(a1, b0), but for what is too small to matter

    The largest product is first: the others have either sign, and one that overflowed before it would give the result
    its own. The rest rise in size, since the second parts alone can pass the largest FP32.
    """
    count = 2 if op.precision in (tt.Precision.TF32, tt.Precision.BF16X3) else 3
    (a_first, a), (b_first, b) = _cut(op.a, count), _cut(op.b, count)
    later = [(i, rank - i) for rank in reversed(range(1, count)) for i in range(rank + 1)]
    pairs = [(a_first, b_first), *((a[i], b[j]) for i, j in later if i < len(a) and j < len(b))]
    *_, rows, depth = shape_of(op.a.type)
    if depth < tile or max(rows, depth, shape_of(op.b.type)[-1]) <= tile:
        # Passing the sum through the RE's port each time would take longer than multiplying.
        last = len(shape_of(op.a.type)) - 1
        # Added one by one to the largest product, the small ones would each be rounded at its size.
        alone = int(op.precision is tt.Precision.IEEE)
        start = op.like(a=a_first, b=b_first).out if alone else op.c
        lefts, rights = zip(*pairs[alone:], strict=True)
        return op.like(a=_joined(lefts, last), b=_joined(rights, last - 1), c=start, count=depth * len(lefts)).out
    total = op.c
    for left, right in pairs:
        total = op.like(a=left, b=right, c=total).out
    return total


def _joined(parts: Sequence[ir.Value], axis: int) -> ir.Value:
    shape = [size * len(parts) if each == axis else size for each, size in enumerate(shape_of(parts[0].type))]
    return mtia.Concat(parts=parts, axis=axis, out=tensor(shape, element_of(parts[0].type))).out


def _cut(x: ir.Value, count: int) -> tuple[ir.Value, list[ir.Value]]:
    """What stands for `x` in the largest product, and BF16 tensors that sum to it, largest first.

    An infinity or a NaN may only meet the other factor's first part, as its later ones may be zero or of either sign.
    So it goes into the last part, or if `x` needs no cutting into the largest product, and elsewhere `x` is clamped.
    """
    bf16 = with_element(x.type, ir.BF16Type.get())

    def number(value: float) -> ir.Value:
        return build.constant(value, x.type)

    def minus(whole: ir.Value, part: ir.Value) -> ir.Value:
        return arith.subf(whole, arith.extf(x.type, part))

    if _is_widened_bf16(x):
        whole = arith.truncf(bf16, x)
        return whole, [_clamped(whole, LARGEST_BF16)]
    if count == 2:
        shrunk = arith.mulf(x, number(SHRINK))
        first = arith.truncf(bf16, _clamped(shrunk, LARGEST_BF16))
        rest = math.fma(arith.extf(x.type, first), number(-SHRINK), shrunk)
        return first, [first, arith.truncf(bf16, rest)]
    finite = _clamped(x, LARGEST_FP32)
    first = arith.truncf(bf16, arith.mulf(finite, number(SHRINK)))
    second = arith.truncf(bf16, minus(finite, first))
    return first, [first, second, arith.truncf(bf16, minus(minus(x, first), second))]


def _is_widened_bf16(x: ir.Value) -> bool:
    widening = producer(look_through(x)[0], arith.ExtFOp)
    return widening is not None and isinstance(element_of(widening.in_.type), ir.BF16Type)


def _clamped(x: ir.Value, limit: float) -> ir.Value:
    return arith.minnumf(arith.maxnumf(x, build.constant(-limit, x.type)), build.constant(limit, x.type))
