"""Rules for reductions and scans by any combiner: on the SE if it has every step, and else on the vector core."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from mtiac.dialects import tt
from mtiac.dialects.mtia import SeFunction
from mtiac.ir.control import loop
from mtiac.ir.edit import inline
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import ops_in
from mtiac.ir.types import integer, is_float, shape_of
from mtiac.passes.analysis.units import is_integer_extreme, is_table_function, se_form
from mtiac.passes.building import commands
from mtiac.passes.building.views import Source, View, dense_strides
from mtiac.passes.convert.converter import Converter, read_lane, rule
from mtiac.target.costs import Costs

# With fewer lanes side by side than this, the vector core cuts a scan into runs and works on all of them at once.
WIDE_SCAN = 32
LONGEST_RUN, SHORTEST_CUT = 16, 32
RUN_ON_SE, SHORTEST_CUT_ON_SE = 8, 2048
# On fewer lanes, the vector core is through a combiner before the SE has waited for each step.
FEWEST_COMBINED_ON_SE = 128


class _Combiner:
    """Applies the region of a reduction or a scan to whole views, lane for lane."""

    def __init__(self, converter: Converter, op: tt.Combining) -> None:
        self.region = op.combine
        *self.steps, end = ops_in(op.combine)
        self.results: list[ir.Value] = list(end.values)
        possible = all(se_form(each) is not None or is_integer_extreme(each) for each in self.steps)
        possible &= len({*self.results} & {each.result for each in self.steps if possible}) == len(self.results)
        is_plain = len(self.steps) == 1 and is_float(self.results[0].type)
        is_large = converter.share_with_se and prod(shape_of(op.sources[0].type)) >= FEWEST_COMBINED_ON_SE
        self.on_se = possible and (is_plain or is_large or any(map(is_table_function, self.steps)))

    def __call__(self, outs: list[View], lefts: list[View], rights: list[View], sizes: Sequence[int | Int]) -> None:
        if self.on_se:
            self._on_se(outs, [*lefts, *rights], sizes)
            return
        with commands.lanes(sizes, outs[0].shape) as index:
            types = [each.type for each in self.region.arguments]
            arguments = [read_lane(view, index, type_) for view, type_ in zip(lefts + rights, types, strict=True)]
            for out, combined in zip(outs, inline(self.region, arguments), strict=True):
                out.write(index, combined)

    def _on_se(self, outs: list[View], arguments: list[View], sizes: Sequence[int | Int]) -> None:
        known: dict[ir.Value, Source] = dict(zip(self.region.arguments, arguments, strict=True))
        targets = dict(zip(self.results, outs, strict=True))

        def new(element: ir.Type) -> View:
            return View.new(outs[0].shape, element, outs[0].order)

        for number, step in enumerate(self.steps):
            # A result goes straight to its place, unless a later step still needs what is there.
            out = targets.get(step.result)
            later = [known.get(x) for each in self.steps[number + 1 :] for x in each.operands]
            if out is None or out in later:
                out = new(step.result.type)
            if (form := se_form(step)) is not None:
                commands.se(form[0], out, [known.get(each, each) for each in form[1]], sizes)
            else:
                pair = [known.get(each, each) for each in step.operands]
                less = commands.se(SeFunction.LT, new(integer(8)), pair, sizes)
                picked = pair if isinstance(step, arith.MinSIOp) else pair[::-1]
                commands.se(SeFunction.SELECT, out, [less, *picked], sizes)
            known[step.result] = out
        for result, out in targets.items():
            if known[result] != out:
                commands.copy(out, known[result], sizes)


def _shaped(views: list[View], *shape: int) -> list[View]:
    """Dense views, in their order in memory, with other dimensions."""
    return [replace(each, shape=shape, strides=dense_strides(shape)) for each in views]


def _from(views: list[View], axis: int, start: int | Int, most: int) -> list[View]:
    """At most so many lanes along `axis`, from `start` on."""
    rank = range(len(views[0].shape))
    shape = [most if each == axis else views[0].shape[each] for each in rank]
    return [view.at([start if each == axis else 0 for each in rank], shape) for view in views]


def _working_copies(converter: Converter, op: tt.Combining, outermost: bool) -> list[View]:
    """With the axis outermost or innermost."""
    rank = len(shape_of(op.sources[0].type))
    order = sorted(range(rank), key=lambda each: (each == op.axis) != outermost)
    return [converter.copy_of(each, order) for each in op.sources]


@rule(tt.Reduce)
def _reduce(converter: Converter, op: tt.Reduce) -> None:
    """Folds the upper half onto the lower until one lane is left."""
    combine, work = _Combiner(converter, op), _working_copies(converter, op, outermost=True)
    shape = work[0].shape
    size, lanes = shape[op.axis], prod(shape)
    flat = _shaped(work, lanes)
    with loop(size.bit_length() - 1) as level:
        half = Int(lanes // 2) >> level
        lower, upper = (_from(flat, 0, start, max(lanes // 2, 1)) for start in (0, half))
        combine(lower, lower, upper, [half])
    for result, view in zip(op.outs, work, strict=True):
        first = view.pick([each for each in range(len(shape)) if each != op.axis])
        # A copy frees the larger buffer.
        compact = commands.copy(View.new(first.shape, first.element), first, first.shape) if first.shape else first
        converter.define(result, compact)


@rule(tt.Scan)
def _scan(converter: Converter, op: tt.Scan) -> None:
    combine, shape = _Combiner(converter, op), shape_of(op.sources[0].type)
    size, costs = shape[op.axis], Costs(converter.machine)
    others, levels = prod(shape) // size, size.bit_length() - 1
    by_halves = combine.on_se and levels * costs.chained_se(size * others // 2) < size * costs.chained_se(others)
    outermost = not by_halves or prod(shape[op.axis + 1 :]) >= WIDE_SCAN
    work = _working_copies(converter, op, outermost)
    if by_halves:
        _scan_by_halves(combine, work, size, others if outermost else 1, op.reverse)
    else:
        _scan_rows(combine, _shaped(work, size, others), op.reverse)
    converter.views.update(zip(op.outs, work, strict=True))


def _scan_by_halves(combine: _Combiner, work: list[View], size: int, inner: int, backwards: bool) -> None:
    """Sklansky's scan: in ever longer runs, the total of the first half is combined with all of the second."""
    if inner == 1 and size >= SHORTEST_CUT_ON_SE:  # it takes half the lanes at each level, so long rows skip most
        rows, count = prod(work[0].shape) // size, size // RUN_ON_SE
        _scan_by_halves(combine, work, RUN_ON_SE, 1, backwards)
        runs = _shaped(work, rows, count, RUN_ON_SE)
        ends = _from(runs, 2, 0 if backwards else RUN_ON_SE - 1, 1)
        totals = [commands.copy(View.new(each.shape, each.element), each, each.shape) for each in ends]
        _scan_by_halves(combine, totals, count, 1, backwards)
        rest = _from(runs, 1, 0 if backwards else 1, count)
        before = [each.broadcast(rest[0].shape) for each in _from(totals, 1, 1 if backwards else 0, count)]
        combine(rest, before, rest, [rows, count - 1, RUN_ON_SE])
        return
    for half in (2**level for level in range(size.bit_length() - 1)):
        runs = _shaped(work, prod(work[0].shape) // (2 * half * inner), 2 * half, inner)
        later = _from(runs, 1, 0 if backwards else half, half)
        totals = [each.broadcast(later[0].shape) for each in _from(runs, 1, half if backwards else half - 1, 1)]
        combine(later, totals, later, later[0].shape)


def _scan_rows(combine: _Combiner, work: list[View], backwards: bool) -> None:
    """Combines each row of dense matrices with the one before it."""
    size, width = work[0].shape
    if combine.on_se or width >= WIDE_SCAN or size < max(SHORTEST_CUT, 4 * width):
        with loop(size, start=1) as step:
            done, here = (Int(size) - step, Int(size - 1) - step) if backwards else (step - 1, step)
            current = _from(work, 0, here, 1)
            combine(current, _from(work, 0, done, 1), current, [1, width])
        return
    # Runs of rows are put side by side and scanned; then their totals are, and each goes into the next run.
    run = min(LONGEST_RUN, 2 ** ((size.bit_length() - 1) // 2))
    count = size // run
    natural = [each.pick([1, 0, 2]) for each in _shaped(work, count, run, width)]
    turned = [commands.copy(View.new(each.shape, each.element), each, each.shape) for each in natural]
    rows = _shaped(turned, run, count * width)
    _scan_rows(combine, rows, backwards)
    totals = _from(rows, 0, 0 if backwards else run - 1, 1)
    _scan_rows(combine, _shaped(totals, count, width), backwards)
    rest = [each.at([1, 0] if backwards else [0, width]) for each in rows]
    before = [each.at([0, width if backwards else 0]).broadcast(rest[0].shape) for each in totals]
    combine(rest, before, rest, [run - 1, (count - 1) * width])
    for out, each in zip(natural, turned, strict=True):
        commands.copy(out, each, out.shape)
