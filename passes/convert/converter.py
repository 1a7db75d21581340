"""The state of a conversion: where each tensor is, and how to get one that is nowhere yet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mtiac.dialects import mtia
from mtiac.dialects.mtia import SeFunction
from mtiac.ir import build
from mtiac.ir.edit import before, redirect
from mtiac.ir.ints import Int, flag_value
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import owner_of, producer
from mtiac.ir.rules import Rules
from mtiac.ir.types import element_of, integer, is_bool, shape_of, with_element
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.demand import Demand
from mtiac.passes.analysis.intervals import Intervals
from mtiac.passes.analysis.layout import look_through
from mtiac.passes.analysis.strides import is_integer_formula
from mtiac.passes.analysis.units import is_integer_extreme, is_widening, sure_se_form
from mtiac.passes.building import commands
from mtiac.passes.building.lanes import Index, LaneBuilder
from mtiac.passes.building.tensors import extents, scalar_of
from mtiac.passes.building.views import Source, View
from mtiac.passes.convert.placement import Placement, counted, moved_bytes, spread
from mtiac.passes.convert.recasts import as_integers, resized
from mtiac.passes.convert.simd import fill_outside, se_result, sole_narrowing, tested_for_zero
from mtiac.target.machine import Machine

# A rule builds in front of its operation, which is erased later.
rule: Rules[Callable[["Converter", Any], None]] = Rules()


class Converter:
    def __init__(
        self,
        demand: Demand,
        machine: Machine,
        resident_scalars: bool,
        merge_pieces: bool,
        share_with_se: bool,
        walk_windows: bool,
    ) -> None:
        self.demand, self.machine, self.merge_pieces = demand, machine, merge_pieces
        self.resident_scalars, self.share_with_se, self.walk_windows = resident_scalars, share_with_se, walk_windows
        # Tensors in buffers; also scalars that a unit left in one.
        self.views: dict[ir.Value, View] = {}
        # Tensors that each user recomputes lane by lane, with the number of operations that takes.
        self.deferred: dict[ir.Value, int] = {}
        self._placement = Placement(self.views, self.deferred, share_with_se)
        self.intervals = Intervals()
        self.stands_for: dict[ir.Value, ir.Value] = {}  # the scalar result that each read replaced
        self.program_ids: list[Int] = []

    def sizes(self, value: ir.Value) -> list[Int]:
        """The effective shape."""
        return extents(self.demand.get(value, ()), shape_of(value.type))

    def define(self, result: ir.Value, view: View) -> None:
        """Says where a result is. A scalar's users get a read of it, which the SE's can bypass."""
        if not view.shape:
            read = read_lane(view, (), result.type)
            self.intervals[read] = self.intervals[result]
            redirect(result, read)
            self.stands_for[read], result = result, read
            if not self.resident_scalars:
                return
        self.views[result] = view

    def source(self, value: ir.Value, for_se: bool = False) -> Source:
        """A view of `value`, or its scalar if it is uniform. The SE may be given a narrower type, which it converts."""
        inner, axes = look_through(value)
        op = producer(inner)
        if for_se and inner in self.deferred and op is not None and is_widening(op):
            found = self.source(op.in_)
        else:
            if inner in self.deferred and inner not in self.views:
                self.materialise(inner)
            found = self.views[inner] if inner in self.views else scalar_of(inner)
        return spread(found, axes, shape_of(value.type)) if isinstance(found, View) else found

    def view(self, value: ir.Value) -> View:
        """A view of `value`; a uniform one is stored once and broadcast."""
        source, shape = self.source(value), shape_of(value.type)
        if isinstance(source, View):
            return source
        single = View.new([1] * len(shape), source.type)
        single.write([0] * len(shape), source)
        return single.broadcast(shape)

    def copy_of(self, value: ir.Value, order: Sequence[int] | None = None) -> View:
        out = View.new(shape_of(value.type), element_of(value.type), order)
        return commands.copy(out, self.source(value), self.sizes(value))

    def lane_builder(self, see_through_integers: bool = False) -> LaneBuilder:
        def fetch(value: ir.Value, index: Index) -> ir.Value | None:
            if value in self.deferred or (see_through_integers and is_integer_formula(producer(value))):
                return None
            return read_lane(self.views[value], index, value.type)

        return LaneBuilder(fetch)

    @contextmanager
    def lanes_of(self, value: ir.Value) -> Iterator[tuple[View, list[Int]]]:
        """Gives `value` a buffer, and opens the loop over its effective shape that is to fill it."""
        shape, sizes = shape_of(value.type), self.sizes(value)
        order = self._placement.order_of(value)
        out = View.new(shape, element_of(value.type), order)
        with commands.lanes([sizes[each] for each in order], [shape[each] for each in order]) as index:
            yield out, [index[order.index(each)] for each in range(len(shape))]
        self.views[value] = out

    def materialise(self, value: ir.Value) -> None:
        """Computes an elementwise result into a buffer, at the place where the kernel computes it."""
        op = owner_of(value)
        with before(op):
            if isinstance(op, mtia.Prefix):
                self._fill_prefix(op)
            elif self._placement.is_recast(op):
                self._recast(op)
            elif self._placement.suits_se(op):
                self._run_on_se(op)
            else:
                with self.lanes_of(value) as (out, index):
                    out.write(index, self.lane_builder().compute(op, index))

    def _recast(self, op: ir.OpView) -> None:
        element, sizes = element_of(op.result.type), self.sizes(op.result)
        if (count := counted(op.result)) is not None:
            self.views[op.result] = as_integers(self.view(count[0]), element, sizes)
        else:
            source, move = moved_bytes(op) or (op.in_, None)
            self.views[op.result] = resized(self.view(source), element, sizes, move)

    def _fill_prefix(self, op: mtia.Prefix) -> None:
        shape, (box, _) = shape_of(op.result.type), split_mask(op.result)
        line = View.new(
            [size if axis == box[0][0] else 1 for axis, size in enumerate(shape)], element_of(op.result.type)
        )
        commands.copy(line, flag_value(True), extents(box, line.shape))
        fill_outside(line, box, (), flag_value(False))
        self.views[op.result] = line.broadcast(shape)

    def _run_on_se(self, op: ir.OpView) -> None:
        if is_integer_extreme(op):
            sizes, pair = self.sizes(op.result), [self.source(each) for each in op.operands]
            less = se_result(SeFunction.LT, with_element(op.result.type, integer(1)), pair, sizes)
            picked = pair if isinstance(op, arith.MinSIOp) else pair[::-1]
            self.views[op.result] = se_result(SeFunction.SELECT, op.result.type, [less, *picked], sizes)
            return
        function, operands = sure_se_form(op)
        if function is SeFunction.SELECT and self.share_with_se and op.condition not in self.views:
            operands = tested_for_zero(op) or operands
        # The SE compares two INT32 sources exactly, and not as the floats that they would round to.
        exact = is_bool(op.result.type) and all(producer(look_through(each)[0], arith.SIToFPOp) for each in operands)
        sources = [self.source(each, for_se=not exact) for each in operands]
        narrowing = sole_narrowing(op) if op.result not in self.deferred else None
        result = op.result if narrowing is None else narrowing.result
        self.views[result] = se_result(function, result.type, sources, self.sizes(op.result))


def read_lane(view: View, index: Sequence[Int], type_: ir.Type) -> ir.Value:
    lane = view.read(index)
    return build.compare("ne", lane, build.constant(0, lane.type)) if is_bool(type_) else lane
