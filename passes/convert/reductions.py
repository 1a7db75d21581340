"""Rules for matrix products, reductions, scans and histograms."""

from collections.abc import Sequence
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import loop, loops, when
from mtiac.ir.edit import inline
from mtiac.ir.ints import Int, both
from mtiac.ir.mlir import ir, math
from mtiac.ir.query import constant_of
from mtiac.ir.types import element_of, integer, is_float, shape_of
from mtiac.passes.analysis.units import se_form, sole_combiner
from mtiac.passes.building import commands
from mtiac.passes.building.views import Source, View
from mtiac.passes.convert.converter import Converter, read_lane, rule

WIDE_SCAN = 16  # lanes side by side, from which a scan row by row repays a command for each row


def _with(index: Sequence[Int], axis: int, position: int | Int) -> list[Int]:
    return [*index[:axis], Int.of(position), *index[axis + 1 :]]


def _in_rows(source: Source, shape: Sequence[int], sizes: Sequence[Int], row_axes: Sequence[int]) -> View:
    """`source` if it broadcasts nothing and is contiguous along one of `row_axes`; else a copy like that."""
    if not isinstance(source, View):
        return commands.copy(View.new(shape, source.type), source, sizes)
    contiguous = any(source.strides[each] == 1 for each in source.varying if each in row_axes) or source.is_dense()
    if contiguous and source.unbroadcast().shape == source.shape:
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


def _working_copies(converter: Converter, op: tt.Combining) -> list[View]:
    return [converter.copy_of(each) for each in op.sources]


def _combine(op: tt.Combining, outs: list[View], lefts: list[View], rights: list[View], sizes: Sequence[Int]) -> None:
    """Applies the combiner to whole views, lane for lane."""
    step = sole_combiner(op)
    if step is not None and (form := se_form(step)) is not None and is_float(step.result.type):
        halves = dict(zip(op.combine.arguments, (*lefts, *rights), strict=True))
        commands.se(form[0], outs[0], [halves[each] for each in form[1]], sizes)
        return
    with commands.lanes(sizes, outs[0].shape) as index:
        types = [each.type for each in op.combine.arguments]
        arguments = [read_lane(view, index, type_) for view, type_ in zip(lefts + rights, types, strict=True)]
        for out, combined in zip(outs, inline(op.combine, arguments), strict=True):
            out.write(index, combined)


def _from(views: list[View], axis: int, start: int | Int, most: int) -> list[View]:
    """At most so many lanes along `axis`, from `start` on."""
    shape = [most if each == axis else size for each, size in enumerate(views[0].shape)]
    return [view.at(_with([Int(0)] * len(shape), axis, start), shape) for view in views]


@rule(tt.Reduce)
def _reduce(converter: Converter, op: tt.Reduce) -> None:
    """Folds the upper half onto the lower until one lane is left."""
    axis, work = op.axis, _working_copies(converter, op)
    shape = [Int(size) for size in work[0].shape]
    size = work[0].shape[axis]
    with loop(size.bit_length() - 1) as level:
        half = Int(size // 2) >> level
        lower, upper = (_from(work, axis, start, max(size // 2, 1)) for start in (0, half))
        _combine(op, lower, lower, upper, _with(shape, axis, half))
    for result, view in zip(op.outs, work, strict=True):
        first = view.pick([each for each in range(len(shape)) if each != axis])
        # A copy frees the larger buffer.
        compact = commands.copy(View.new(first.shape, first.element), first, first.shape) if first.shape else first
        converter.define(result, compact)


@rule(tt.Scan)
def _scan(converter: Converter, op: tt.Scan) -> None:
    axis, work = op.axis, _working_copies(converter, op)
    shape, backwards = [Int(size) for size in work[0].shape], op.reverse
    size = work[0].shape[axis]
    if prod(work[0].shape[axis + 1 :]) >= WIDE_SCAN:
        with loop(size, start=1) as step:
            done, here = (Int(size) - step, Int(size - 1) - step) if backwards else (step - 1, step)
            current = _from(work, axis, here, 1)
            _combine(op, current, _from(work, axis, done, 1), current, _with(shape, axis, 1))
    else:  # too few lanes side by side: each round combines all of them with those twice as far back
        with loop(size.bit_length() - 1) as level:
            reach = Int(1) << level
            old = [commands.copy(View.new(each.shape, each.element), each, shape) for each in work]
            done, here = (reach, Int(0)) if backwards else (Int(0), reach)
            lefts, rights = _from(old, axis, done, size), _from(old, axis, here, size)
            _combine(op, _from(work, axis, here, size), lefts, rights, _with(shape, axis, Int(size) - reach))
    converter.views.update(zip(op.outs, work, strict=True))


@rule(tt.Histogram)
def _histogram(converter: Converter, op: tt.Histogram) -> None:
    i32, (bins,) = integer(32), shape_of(op.out.type)
    counts = converter.views[op.out] = commands.copy(View.new([bins], i32), build.constant(0, i32), [bins])
    with loops(shape_of(op.source.type)) as index:
        lanes = converter.lane_builder()
        number = Int.of(lanes.at(op.source, index))
        with when(both(lanes.at(op.mask, index), both(number >= 0, number < bins))):
            counts.write([number], (Int.of(counts.read([number])) + 1).cast(i32))
