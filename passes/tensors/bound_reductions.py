from dataclasses import dataclass
from math import nan

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import after, before, recreate, redirect
from mtiac.ir.flow import passed_by
from mtiac.ir.ints import Int, choose, flag_value
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import constant_of, is_available, is_elementwise, producer, terminator_of, walk
from mtiac.ir.types import element_of, integer, is_tensor, shape_of, tensor, with_element
from mtiac.passes.analysis.boxes import Bound, project, split_mask
from mtiac.passes.analysis.layout import is_uniform, source_axes
from mtiac.passes.analysis.padding import Candidates, masked_value, padding_of, pads_with_zero
from mtiac.passes.analysis.units import is_se_float, sole_combiner
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import scalar_of, splat
from mtiac.passes.building.turns import Foresight, in_first_turn

# combiner: the SE's name for it, and the seed that changes nothing
_FOLDS = {
    arith.AddFOp: (mtia.Reduction.SUM, -0.0),
    arith.MaxNumFOp: (mtia.Reduction.MAX, nan),
    arith.MinNumFOp: (mtia.Reduction.MIN, nan),
}


@dataclass(frozen=True)
class BoundReductions(Pass):
    """Makes sums, minima, maxima and matrix products stop where a mask stops.

    The lanes beyond are all alike, so one of them is computed and seeds the reduction for all. With
    `through_loops`, so it is with the sums that a loop keeps lane by lane, if it turns only once.

    Before:
        %x = mtia.load %p, prefix(%n), -inf
        %s = tt.reduce addf (exp(%x - %m))
    After:
        %s = mtia.fold exp(%x - %m), seed = exp(-inf - %m) * (1024 - %n), count = %n {kind = "sum"}
    """

    through_loops: bool = True

    def run(self, function: func.FuncOp) -> None:
        for loop in reversed(walk(function, scf.ForOp)) if self.through_loops else ():
            _bound_carried(loop)
        candidates, padding = Candidates(), _Padding()
        for op in walk(function, tt.Reduce, tt.Dot):
            if isinstance(op, tt.Dot) or _is_fold(op):
                with before(op):
                    is_dot = isinstance(op, tt.Dot)
                    bounded = _bound_dot(op, candidates) if is_dot else _bound_reduction(op, candidates, padding)
                # Erasing it is left to `canonicalize`, since the tables may still refer to it.
                redirect(op.result, bounded)


def _bound_carried(loop: scf.ForOp) -> None:
    """Kernels size a block for their longest rows. The lanes that a lone turn leaves out keep their first value."""
    starts, updates, candidates = passed_by(loop), passed_by(terminator_of(loop.body)), Candidates()
    for carried, start, update, result in zip(loop.inner_iter_args, starts, updates, loop.results, strict=True):
        if not is_tensor(start) or not is_se_float(start.type) or (first := constant_of(start)) is None:
            continue
        for axis, count in (bound for each in range(len(shape_of(start.type))) for bound in candidates[update, each]):
            stays = repr(padding_of(update, (axis, count), {carried: first})) == repr(first)
            if stays and not is_available(count, loop) and Foresight(loop)[count]:
                with before(loop):
                    is_lone = Int.of(loop.upperBound) - Int.of(loop.lowerBound) <= Int.of(loop.step)
                    reached = choose(is_lone, Int.of(in_first_turn(count, loop)), shape_of(start.type)[axis])
                with after(loop):
                    live = mtia.Prefix(count=reached, axis=axis, out=with_element(start.type, integer(1))).out
                    kept = arith.SelectOp(live, result, start)
                result.replace_all_uses_except(kept.result, kept.operation)
                break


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
