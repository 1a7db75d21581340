"""Rules for matrix products, the SE's own reductions, and histograms."""

from collections.abc import Sequence

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import loop, loops, when
from mtiac.ir.ints import Int, both
from mtiac.ir.mlir import ir, math
from mtiac.ir.query import constant_of
from mtiac.ir.types import element_of, integer, shape_of
from mtiac.passes.building import commands
from mtiac.passes.building.views import Source, View
from mtiac.passes.convert.converter import Converter, rule


def _with(index: Sequence[Int], axis: int, position: int | Int) -> list[Int]:
    return [*index[:axis], Int.of(position), *index[axis + 1 :]]


def _in_rows(source: Source, shape: Sequence[int], sizes: Sequence[Int], row_axes: Sequence[int]) -> View:
    """`source` if it is contiguous along one of `row_axes` and broadcast along none; else a copy like that."""
    if not isinstance(source, View):
        return commands.copy(View.new(shape, source.type), source, sizes)
    contiguous = any(source.strides[each] == 1 for each in source.varying if each in row_axes) or source.is_dense()
    if contiguous and all(source.unbroadcast().shape[each] == source.shape[each] for each in row_axes):
        return source
    return commands.copy(View.new(shape, source.element), source, sizes)


@rule(mtia.Dot)
def _dot(converter: Converter, op: mtia.Dot) -> None:
    *batch, rows, columns = sizes = converter.sizes(op.out)
    left, right, start, depth = op.a, op.b, op.c, Int.of(op.count)
    matrix_axes = [len(batch), len(batch) + 1]
    a = _in_rows(converter.source(left), shape_of(left.type), [*batch, rows, depth], matrix_axes)
    b = _in_rows(converter.source(right), shape_of(right.type), [*batch, depth, columns], matrix_axes)
    if isinstance(a.element, ir.F64Type):
        _dot_on_core(converter, op, a, b)
        return
    c = converter.source(start)
    if constant_of(start) != 0 and not (isinstance(c, View) and c.is_dense()):
        c = commands.copy(View.new(shape_of(start.type), element_of(start.type)), c, sizes)
    out = converter.views[op.out] = View.new(shape_of(op.out.type), element_of(op.out.type))
    with loops(batch) as outer:
        out, a, b, c = (x.at([*outer, 0, 0]).pick(matrix_axes) if isinstance(x, View) else x for x in (out, a, b, c))
        mtia.Matmul(out=out, a=a, b=b, c=c, sizes=[rows, columns, depth])


def _dot_on_core(converter: Converter, op: mtia.Dot, a: View, b: View) -> None:
    sizes = converter.sizes(op.out)
    out = View.new(shape_of(op.out.type), a.element)
    converter.views[op.out] = commands.copy(out, converter.source(op.c), sizes)
    with loop(Int.of(op.count)) as step, commands.lanes(sizes, out.shape) as index:
        *batch, row, column = index
        terms = [a.read([*batch, row, step]), b.read([*batch, step, column]), out.read(index)]
        out.write(index, math.fma(*terms))


@rule(mtia.Fold)
def _fold(converter: Converter, op: mtia.Fold) -> None:
    axis, outer = op.axis, converter.sizes(op.out)
    sizes = [*outer[:axis], Int.of(op.count), *outer[axis:]]
    whole = shape_of(op.source.type)
    source = _in_rows(converter.source(op.source, for_se=True), whole, sizes, range(len(whole)))
    shape, one_lane = shape_of(op.seed.type), _with(sizes, axis, 1)
    out, seed = View.new(shape, element_of(op.out.type), source.order), converter.source(op.seed)
    if isinstance(seed, View):
        if not seed.is_dense(source.order):
            seed = commands.copy(View.new(shape, seed.element, source.order), seed, one_lane)
        seed = seed.broadcast(source.shape)
    mtia.Reduce(out=out.broadcast(source.shape), source=source, seed=seed, sizes=sizes, kind=op.kind, axis=axis)
    converter.define(op.out, out.pick([each for each in range(len(shape)) if each != axis]))


@rule(tt.Histogram)
def _histogram(converter: Converter, op: tt.Histogram) -> None:
    i32, (bins,) = integer(32), shape_of(op.out.type)
    counts = converter.views[op.out] = commands.copy(View.new([bins], i32), build.constant(0, i32), [bins])
    with loops(shape_of(op.source.type)) as index:
        lanes = converter.lane_builder()
        number = Int.of(lanes.at(op.source, index))
        with when(both(lanes.at(op.mask, index), both(number >= 0, number < bins))):
            counts.write([number], (Int.of(counts.read([number])) + 1).cast(i32))
