import math
from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.build import shape_of
from mtiac.dialects.edit import before
from mtiac.dialects.ints import Int, flag_value
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, constant_of, walk
from mtiac.passes.analysis.layout import splat
from mtiac.passes.analysis.padding import Padding, pads_with_zero
from mtiac.passes.analysis.units import is_se_float, sole_combiner
from mtiac.passes.base import Pass

# combiner: the SE's name for it, and the seed that changes nothing
_FOLDS = {"arith.addf": ("sum", -0.0), "arith.maxnumf": ("max", math.nan), "arith.minnumf": ("min", math.nan)}


@dataclass(frozen=True)
class BoundReductions(Pass):
    """Makes sums, minima, maxima and matrix products stop where a mask stops.

    The lanes beyond are all alike, so one of them is computed and seeds the reduction for all.

    Before:
        %x = mtia.load %p, prefix(%n), -inf
        %s = tt.reduce addf (exp(%x - %m))
    After:
        %s = mtia.fold exp(%x - %m), seed = exp(-inf - %m) * (1024 - %n), count = %n {kind = "sum"}
    """

    def run(self, function: ir.Operation) -> None:
        padding = Padding()
        for op in walk(function, "tt.reduce", "tt.dot"):
            if op.name == "tt.dot" or _combiner(op) in _FOLDS:
                with before(op):
                    bounded = _bound_dot(op, padding) if op.name == "tt.dot" else _bound_reduction(op, padding)
                # Erasing it is left to `canonicalize`, since `padding` may still refer to it.
                op.result.replace_all_uses_with(bounded)


def _combiner(op: ir.Operation) -> str | None:
    step = sole_combiner(op)
    return step.name if step is not None and is_se_float(step.result.type) else None


def _bound_dot(op: ir.Operation, padding: Padding) -> ir.Value:
    a, b, c = op.operands
    axis = len(shape_of(a.type)) - 1
    counts = [count for _, count in padding.candidates(a, axis)]
    counts = [each for each in counts if pads_with_zero(a, (axis, each)) and pads_with_zero(b, (axis - 1, each))]
    count = counts[0] if counts else Int(shape_of(a.type)[axis]).value
    return build.value("mtia.dot", [a, b, c, count], c.type, precision=attribute_of(op, "precision"))


def _bound_reduction(op: ir.Operation, padding: Padding) -> ir.Value:
    source, axis = op.operands[0], attribute_of(op, "axis")
    kind, neutral = _FOLDS[str(_combiner(op))]
    shape = list(shape_of(source.type))
    size, shape[axis] = shape[axis], 1
    # In FP32 whatever the source, since the lanes beyond may sum to more than FP16 holds.
    type_ = build.tensor(shape, ir.F32Type.get())
    seed, count = build.constant(neutral, type_), Int(size)
    for bound in padding.candidates(source, axis):
        if (beyond := padding.of(source, bound)) is not None:
            count, is_zero = Int.of(bound[1]), constant_of(beyond) == 0
            beyond = beyond if beyond.type == type_ else build.value("arith.extf", [beyond], type_)
            if kind == "sum" and not is_zero:
                lanes = build.value("arith.sitofp", [(Int(size) - count).value], ir.F32Type.get())
                beyond = build.value("arith.mulf", [beyond, splat(lanes, shape)])
            seed = build.value("arith.select", [splat(flag_value(count < size), shape), beyond, seed])
            break
    return build.value("mtia.fold", [source, seed, count.value], op.result.type, kind=kind, axis=axis)
