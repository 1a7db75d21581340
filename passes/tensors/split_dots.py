from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.build import element_of, with_element
from mtiac.dialects.edit import before, recreate, replace
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, producer, walk
from mtiac.passes.base import Pass

LARGEST_BF16 = 255 * 2.0**120


@dataclass(frozen=True)
class SplitDots(Pass):
    """Multiplies FP32 matrices on the DPE, which has no FP32, as sums of products of BF16 parts.

    Two parts keep 16 bits, more than TF32 promises, in three products. Three parts keep all 24, in six.

    Before:
        %d = mtia.dot %a, %b, %c : f32 {precision = "tf32"}
    After:
        %d = %c + dot(%a_high, %b_low) + dot(%a_low, %b_high) + dot(%a_high, %b_high) : bf16
    """

    def run(self, function: ir.Operation) -> None:
        for op in walk(function, "mtia.dot"):
            a, b, total, count = op.operands
            if isinstance(element_of(a.type), ir.F32Type):
                pairs = _exact_pair(a, b) or _part_pairs(op)
                with before(op):
                    for left, right in pairs:
                        total = recreate(op, [left, right, total, count], [total.type]).result
                replace(op, [total])


def _exact_pair(a: ir.Value, b: ir.Value) -> list[tuple[ir.Value, ir.Value]]:
    """Operands that were both widened from one 16-bit type need no parts."""
    left, right = producer(a, "arith.extf"), producer(b, "arith.extf")
    if left is None or right is None or element_of(left.operands[0].type) != element_of(right.operands[0].type):
        return []
    return [(left.operands[0], right.operands[0])]


def _part_pairs(op: ir.Operation) -> list[tuple[ir.Value, ir.Value]]:
    """The products that matter, smallest first."""
    count = 2 if attribute_of(op, "precision") in ("tf32", "bf16x3") else 3
    with before(op):
        a, b = _parts(op.operands[0], count), _parts(op.operands[1], count)
    return [(a[i], b[rank - i]) for rank in reversed(range(count)) for i in range(rank + 1)]


def _parts(x: ir.Value, count: int) -> list[ir.Value]:
    """BF16 tensors that sum to `x`, largest first.

    An infinity or a NaN goes into the last part, which only ever meets the other operand's first. Its own first part
    is then just its sign: any other arrangement makes `inf - inf` or `inf * 0` of a product that should be infinite.
    """
    bf16 = with_element(x.type, ir.BF16Type.get())

    def minus(whole: ir.Value, part: ir.Value) -> ir.Value:
        return build.value("arith.subf", [whole, build.value("arith.extf", [part], x.type)])

    nan_unless_finite = build.value("math.fma", [x, build.constant(0, x.type), build.constant(LARGEST_BF16, x.type)])
    limit = build.value("arith.maxnumf", [nan_unless_finite, build.constant(1, x.type)])
    finite = build.value(
        "arith.minnumf", [build.value("arith.maxnumf", [x, build.value("arith.negf", [limit])]), limit]
    )
    parts = [build.value("arith.truncf", [finite], bf16)]
    if count == 3:
        parts.append(build.value("arith.truncf", [minus(finite, parts[0])], bf16))
    rest = x
    for part in parts:
        rest = minus(rest, part)
    return [*parts, build.value("arith.truncf", [rest], bf16)]
