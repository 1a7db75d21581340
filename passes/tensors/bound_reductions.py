from math import nan

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import after, before, recreate, redirect
from mtiac.ir.ints import Int, flag_value
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import constant_of, is_elementwise, producer, walk
from mtiac.ir.types import element_of, is_tensor, shape_of, tensor
from mtiac.passes.analysis.boxes import Bound, project, split_mask
from mtiac.passes.analysis.layout import is_uniform, source_axes
from mtiac.passes.analysis.padding import Candidates, masked_value, pads_with_zero
from mtiac.passes.analysis.units import is_se_float, sole_combiner
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import scalar_of, splat

# combiner: the SE's name for it, and the seed that changes nothing
_FOLDS = {
    arith.AddFOp: (mtia.Reduction.SUM, -0.0),
    arith.MaxNumFOp: (mtia.Reduction.MAX, nan),
    arith.MinNumFOp: (mtia.Reduction.MIN, nan),
}


class BoundReductions(Pass):
    """Makes sums, minima, maxima and matrix products stop where a mask stops.

    The lanes beyond are all alike, so one of them is computed and seeds the reduction for all.

    Before:
        %x = mtia.load %p, prefix(%n), -inf
        %s = tt.reduce addf (exp(%x - %m))
    After:
        %s = mtia.fold exp(%x - %m), seed = exp(-inf - %m) * (1024 - %n), count = %n {kind = "sum"}
    """

    def run(self, function: func.FuncOp) -> None:
        candidates, padding = Candidates(), _Padding()
        for op in walk(function, tt.Reduce, tt.Dot):
            if isinstance(op, tt.Dot) or _is_fold(op):
                with before(op):
                    is_dot = isinstance(op, tt.Dot)
                    bounded = _bound_dot(op, candidates) if is_dot else _bound_reduction(op, candidates, padding)
                # Erasing it is left to `canonicalize`, since the tables may still refer to it.
                redirect(op.result, bounded)


def _is_fold(op: tt.Reduce) -> bool:
    return type(sole_combiner(op)) in _FOLDS and is_se_float(op.result.type)


def _bound_dot(op: tt.Dot, candidates: Candidates) -> ir.Value:
    axis = len(shape_of(op.a.type)) - 1
    counts = [count for _, count in candidates[op.a, axis]]
    counts = [x for x in counts if pads_with_zero(op.a, (axis, x)) and pads_with_zero(op.b, (axis - 1, x))]
    count = counts[0] if counts else shape_of(op.a.type)[axis]
    return mtia.Dot(a=op.a, b=op.b, c=op.c, count=count, precision=op.precision, out=op.out.type).out


def _bound_reduction(op: tt.Reduce, candidates: Candidates, padding: "_Padding") -> ir.Value:
    (source,), axis = op.sources, op.axis
    kind, neutral = _FOLDS[type(sole_combiner(op))]
    shape = list(shape_of(source.type))
    size, shape[axis] = shape[axis], 1
    # In FP32 whatever the source, since the lanes beyond may sum to more than FP16 holds.
    type_ = tensor(shape, ir.F32Type.get())
    seed, count = build.constant(neutral, type_), Int(size)
    for bound in candidates[source, axis]:
        if (beyond := padding[source, bound]) is not None:
            count, is_zero = Int.of(bound[1]), constant_of(beyond) == 0
            beyond = beyond if beyond.type == type_ else arith.extf(type_, beyond)
            if kind is mtia.Reduction.SUM and not is_zero:
                lanes = arith.sitofp(ir.F32Type.get(), (Int(size) - count).value)
                beyond = arith.mulf(beyond, splat(lanes, shape))
            seed = arith.select(splat(flag_value(count < size), shape), beyond, seed)
            break
    return mtia.Fold(source=source, seed=seed, count=count, kind=kind, axis=axis, out=op.result.type).out


class _Padding(dict[tuple[ir.Value, Bound], ir.Value | None]):
    """Builds the lanes beyond a bound as a tensor with one lane along its axis, if they are all alike along it."""

    def __missing__(self, key: tuple[ir.Value, Bound]) -> ir.Value | None:
        op = producer(key[0])
        return self.setdefault(key, None if op is None else self._build(op, *key))

    def _build(self, op: ir.OpView, value: ir.Value, bound: Bound) -> ir.Value | None:
        shape = [1 if axis == bound[0] else size for axis, size in enumerate(shape_of(value.type))]
        type_ = tensor(shape, element_of(value.type))
        if (masked := masked_value(op, bound)) is not None:
            return self[masked, bound]
        operands: list[ir.Value | None] = []
        if (axes := source_axes(op)) is not None:
            inner = project((bound,), axes)
            operands = [self[op.source, inner[0]] if inner else op.source]
        elif is_elementwise(op):
            operands = [self[each, bound] if is_tensor(each) else each for each in op.operands]
        elif not isinstance(op, mtia.Prefix) and not is_uniform(value):
            return None
        # Next to the operation it mirrors, it runs while that one's result is on its way.
        with after(op):
            if isinstance(op, mtia.Prefix):
                return build.constant(0, type_) if bound in split_mask(value)[0] else None
            if is_uniform(value):
                return splat(scalar_of(value), shape)
            return None if any(each is None for each in operands) else recreate(op, operands, [type_]).result
