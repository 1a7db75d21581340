"""The state of a conversion: where each tensor is, and how to get one that is nowhere yet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from typing import Any

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.edit import before, redirect
from mtiac.ir.ints import Int, flag_value
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import closure, is_elementwise, owner_of, producer, users
from mtiac.ir.rules import Rules
from mtiac.ir.types import element_of, is_bool, is_float, is_integer, is_tensor, shape_of
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.demand import Demand
from mtiac.passes.analysis.layout import Axes, is_uniform, look_through, own_axes
from mtiac.passes.analysis.strides import is_integer_formula
from mtiac.passes.analysis.units import FEWEST_SE_LANES, is_widening, se_form, sure_se_form
from mtiac.passes.building import commands
from mtiac.passes.building.lanes import Index, LaneBuilder
from mtiac.passes.building.tensors import extents, scalar_of
from mtiac.passes.building.views import Source, View
from mtiac.passes.convert.simd import fill_outside, low_bytes, se_result, sole_narrowing
from mtiac.target.machine import Machine

# Below this many lanes, a mask is made sooner by the vector core alone than by it and the SE.
FEWEST_SE_MASK_LANES = 256

# A rule builds in front of its operation, which is erased later.
rule: Rules[Callable[["Converter", Any], None]] = Rules()


class Converter:
    def __init__(
        self, demand: Demand, machine: Machine, resident_scalars: bool, merge_pieces: bool, share_with_se: bool
    ) -> None:
        self.demand, self.machine, self.merge_pieces = demand, machine, merge_pieces
        self.resident_scalars, self.share_with_se = resident_scalars, share_with_se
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
        shape, sizes = shape_of(value.type), self.sizes(value)
        order = self._order_of_sources(value) or range(len(shape))
        out = View.new(shape, element_of(value.type), order)
        with commands.lanes([sizes[each] for each in order], [shape[each] for each in order]) as index:
            yield out, [index[order.index(each)] for each in range(len(shape))]
        self.views[value] = out

    def _order_of_sources(self, value: ir.Value) -> Sequence[int] | None:
        """The layout of a whole buffer that its lanes are computed from. Reading across it would be slow."""
        root = value, own_axes(value)
        wanted = {each for each in root[1] if each is not None}
        if len(wanted) < 2 or not is_elementwise(producer(value)) or not self.share_with_se:
            return None

        def sources(term: tuple[ir.Value, Axes]) -> list[tuple[ir.Value, Axes]]:
            computed = (term == root or term[0] in self.deferred) and is_elementwise(producer(term[0]))
            return [look_through(each, term[1]) for each in owner_of(term[0]).operands] if computed else []

        for inner, axes in closure([root], sources):
            if inner in self.views and inner not in self.deferred:
                view = self.views[inner].pick(
                    [axes.index(each) if each in axes else None for each in range(len(root[1]))]
                )
                if set(view.varying) == wanted:
                    return view.order
        return None

    def materialise(self, value: ir.Value) -> None:
        """Computes an elementwise result into a buffer, at the place where the kernel computes it."""
        op = owner_of(value)
        with before(op):
            if isinstance(op, mtia.Prefix):
                self._fill_prefix(op)
            elif self._is_recast(op):
                self._recast(op)
            elif self._suits_se(op):
                self._run_on_se(op)
            else:
                with self.lanes_of(value) as (out, index):
                    out.write(index, self.lane_builder().compute(op, index))

    def _is_recast(self, op: ir.OpView) -> bool:
        """Whether it only takes the bytes of a buffer, or the low ones of each element, as another type."""
        if not (self.share_with_se and isinstance(op, arith.BitcastOp | arith.TruncIOp | arith.ExtUIOp)):
            return False
        inner, _ = look_through(op.in_)
        if isinstance(op, arith.ExtUIOp):
            return is_bool(inner.type) and is_integer(op.out.type, 8) and is_tensor(inner) and not is_uniform(inner)
        return not is_bool(op.out.type) and self._is_in_buffer(inner)

    def _is_in_buffer(self, value: ir.Value) -> bool:
        """Or can be, with no work for the vector core."""
        if value in self.views or value not in self.deferred:
            return value in self.views and is_tensor(value)
        return self._is_recast(op := owner_of(value)) or (
            is_widening(op) and self._is_in_buffer(look_through(op.in_)[0])
        )

    def _recast(self, op: ir.OpView) -> None:
        source, element = self.view(op.in_), element_of(op.out.type)
        narrows = isinstance(op, arith.TruncIOp)
        self.views[op.out] = (
            low_bytes(source, element, self.sizes(op.out)) if narrows else replace(source, element=element)
        )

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
        if se_form(op) is None or any(is_float(each.type) for each in (op.result, *op.operands)):
            return se_form(op) is not None
        if isinstance(op, arith.SelectOp) and not self.share_with_se:
            return False
        lanes = _lanes(op.result)
        waiting = [inner for inner, _ in map(look_through, op.operands) if inner in self.deferred]
        if self.share_with_se and lanes >= FEWEST_SE_LANES and waiting and all(map(self._is_in_buffer, waiting)):
            return True
        return lanes >= FEWEST_SE_MASK_LANES and all(
            _lanes(each) < lanes
            or self._is_in_buffer(each)
            or _is_much_compared(each)
            or self._suits_se(owner_of(each))
            for each in waiting
        )


def _is_much_compared(value: ir.Value) -> bool:
    """Then the vector core had better compute it once than once for each mask."""
    return sum(isinstance(op, arith.CmpIOp) for op in users(value)) > 2


def _lanes(value: ir.Value) -> int:
    return prod(shape_of(value.type))


def read_lane(view: View, index: Sequence[Int], type_: ir.Type) -> ir.Value:
    lane = view.read(index)
    return build.compare("ne", lane, build.constant(0, lane.type)) if is_bool(type_) else lane
