"""The state of a conversion: where each tensor is, and how to get one that is nowhere yet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.edit import before, redirect
from mtiac.ir.ints import Int, flag_value
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import owner_of, producer
from mtiac.ir.rules import Rules
from mtiac.ir.types import element_of, is_bool, shape_of
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.demand import Demand
from mtiac.passes.analysis.layout import look_through
from mtiac.passes.analysis.strides import is_integer_formula
from mtiac.passes.analysis.units import is_widening, se_form, sure_se_form
from mtiac.passes.building import commands
from mtiac.passes.building.lanes import Index, LaneBuilder
from mtiac.passes.building.tensors import extents, scalar_of
from mtiac.passes.building.views import Source, View
from mtiac.passes.convert.simd import fill_outside, se_result, sole_narrowing

# Below this many lanes, a mask is made sooner by the vector core alone than by it and the SE.
FEWEST_SE_MASK_LANES = 256

# A rule builds in front of its operation, which is erased later.
rule: Rules[Callable[["Converter", Any], None]] = Rules()


class Converter:
    def __init__(self, demand: Demand, resident_scalars: bool, merge_pieces: bool) -> None:
        self.merge_pieces = merge_pieces
        self.demand, self.resident_scalars = demand, resident_scalars
        # Tensors in buffers; also scalars that a unit left in one.
        self.views: dict[ir.Value, View] = {}
        # Tensors that each user recomputes lane by lane, with the number of operations that takes.
        self.deferred: dict[ir.Value, int] = {}
        self.stands_for: dict[ir.Value, ir.Value] = {}  # the scalar result that each read replaced
        self.program_ids: list[Int] = []

    def sizes(self, value: ir.Value) -> list[Int]:
        """The effective shape."""
        return extents(self.demand.get(value, ()), shape_of(value.type))

    def define(self, result: ir.Value, view: View) -> None:
        """Says where a result is. A scalar's users get a read of it, which the SE's can bypass."""
        if not view.shape:
            read = read_lane(view, (), result.type)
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
        if not isinstance(found, View):
            return found
        shape = shape_of(value.type)
        return found.pick([axes.index(each) if each in axes else None for each in range(len(shape))]).broadcast(shape)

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
        out = View.new(shape_of(value.type), element_of(value.type))
        with commands.lanes(self.sizes(value), out.shape) as index:
            yield out, index
        self.views[value] = out

    def materialise(self, value: ir.Value) -> None:
        """Computes an elementwise result into a buffer, at the place where the kernel computes it."""
        op = owner_of(value)
        with before(op):
            if isinstance(op, mtia.Prefix):
                self._fill_prefix(op)
            elif self._suits_se(op):
                self._run_on_se(op)
            else:
                with self.lanes_of(value) as (out, index):
                    out.write(index, self.lane_builder().compute(op, index))

    def _fill_prefix(self, op: mtia.Prefix) -> None:
        shape, (box, _) = shape_of(op.result.type), split_mask(op.result)
        line = View.new(
            [size if axis == box[0][0] else 1 for axis, size in enumerate(shape)], element_of(op.result.type)
        )
        commands.copy(line, flag_value(True), extents(box, line.shape))
        fill_outside(line, box, (), flag_value(False))
        self.views[op.result] = line.broadcast(shape)

    def _run_on_se(self, op: ir.OpView) -> None:
        function, operands = sure_se_form(op)
        # The SE compares two INT32 sources exactly, and not as the floats that they would round to.
        exact = is_bool(op.result.type) and all(producer(look_through(each)[0], arith.SIToFPOp) for each in operands)
        sources = [self.source(each, for_se=not exact) for each in operands]
        narrowing = sole_narrowing(op) if op.result not in self.deferred else None
        result = op.result if narrowing is None else narrowing.result
        self.views[result] = se_result(function, result.type, sources, self.sizes(op.result))

    def _suits_se(self, op: ir.OpView) -> bool:
        if isinstance(op, mtia.Prefix):
            return True
        if se_form(op) is None or not is_bool(op.result.type) or isinstance(op, arith.CmpFOp):
            return se_form(op) is not None
        lanes = _lanes(op.result)
        operands = [look_through(each)[0] for each in op.operands]
        return lanes >= FEWEST_SE_MASK_LANES and all(
            each not in self.deferred or _lanes(each) < lanes or self._suits_se(owner_of(each)) for each in operands
        )


def _lanes(value: ir.Value) -> int:
    return prod(shape_of(value.type))


def read_lane(view: View, index: Sequence[Int], type_: ir.Type) -> ir.Value:
    lane = view.read(index)
    return build.compare("ne", lane, build.constant(0, lane.type)) if is_bool(type_) else lane
