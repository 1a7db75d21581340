"""Effective shapes: for each tensor, a box outside which none of its lanes can affect the kernel's results.

Demand starts at the masks of stores and the counts of reductions, and flows backwards, round loops too.
"""

from collections.abc import Iterator
from functools import reduce

from mtiac.dialects import mtia, tt
from mtiac.ir.flow import flows_into
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import (
    constant_of,
    dialect_of,
    is_available,
    is_elementwise,
    is_pinned,
    owner_of,
    producer,
    values_of,
    walk,
)
from mtiac.ir.types import is_float, is_tensor, shape_of
from mtiac.passes.analysis.boxes import Box, cover, intersect, is_within, project, split_mask
from mtiac.passes.analysis.layout import bounded_axes, is_uniform


class Demand(dict[ir.Value, Box]):
    """A tensor that nothing needs is absent."""

    def __init__(self, function: func.FuncOp, whole: bool = False) -> None:
        """With `whole`, a tensor is needed entirely or not at all."""
        self._whole = whole
        ops, self._changed = walk(function)[:0:-1], True
        while self._changed:
            self._changed = False
            for op in ops:
                for value, box in self._needs(op):
                    self._need(value, box)

    def is_dead(self, op: ir.OpView) -> bool:
        has_effect = isinstance(op, mtia.Atomic) or is_pinned(op) or not len(op.results)
        return not has_effect and all(is_tensor(each) and each not in self for each in op.results)

    def accessed(self, op: mtia.Load | mtia.Store) -> Box:
        """The lanes that a load or a store has to move."""
        # Every PE that takes part in a broadcast must move the same lanes.
        wanted = self.get(op.out, ()) if isinstance(op, mtia.Load) and op.direction is None else ()
        return intersect(wanted, split_mask(op.mask)[0])

    def padded_box(self, op: ir.OpView) -> Box | None:
        """For a select that is its first value inside a box and needs no mask outside it: that box."""
        if not isinstance(op, arith.SelectOp) or not is_tensor(op.result):
            return None
        box, rest = split_mask(op.condition)
        fills = is_uniform(op.false_value) and is_float(op.result.type)
        return box if not rest and (fills or is_within(self.get(op.result, ()), box)) else None

    def _need(self, value: ir.Value, box: Box) -> None:
        if not is_tensor(value):
            return
        home = owner_of(value)
        box = tuple(bound for bound in box if not self._whole and is_available(bound[1], home))
        # Only the vector core looks for a dead tail, so it must not bound what can run ahead on the other.
        if isinstance(home, mtia.Load) or (isinstance(home, mtia.Dot) and is_uniform(home.c)):
            box = tuple(bound for bound in box if not leaves_out_a_tail(bound[1]))
        merged = cover(self[value], box) if value in self else box
        self._changed |= self.get(value) != merged
        self[value] = merged

    def _needs(self, op: ir.OpView) -> Iterator[tuple[ir.Value, Box]]:
        if dialect_of(op) == "scf":
            for carried in values_of(op):
                if carried in self:
                    yield from ((source, self[carried]) for source in flows_into(carried) or ())
        elif not self.is_dead(op):
            yield from zip(op.operands, self._operand_boxes(op), strict=False)

    def _operand_boxes(self, op: ir.OpView) -> list[Box]:
        box = self.get(op.results[0], ()) if len(op.results) else ()
        match op:
            case mtia.Load() | mtia.Store():
                return [self.accessed(op)] * len(op.operands)
            case tt.Rearrangement() if (axes := bounded_axes(op)) is not None:
                return [project(box, axes)]
            case arith.SelectOp() if (padded := self.padded_box(op)) is not None:
                return [intersect(box, padded)] * len(op.operands)
            case mtia.SelectWithin(outside=outside):
                within = intersect(box, _first(op.axis, op.stop, op.out))
                return [within, box if outside else within, within if outside else box]
            case mtia.Concat(axis=axis):
                return [tuple(bound for bound in box if bound[0] != axis)] * len(op.parts)
            case tt.Join():
                return [_whole_rows(box, op.left)] * 2
            case tt.Split() if is_tensor(op.left):
                return [_whole_rows(reduce(cover, (self[each] for each in op.results if each in self)), op.left)]
            case mtia.Fetched():
                return [tuple((axis + 1, count) for axis, count in box)]
            case mtia.Fold(axis=axis):
                kept = tuple((each + (each >= axis), count) for each, count in box)
                return [kept + _first(axis, op.count, op.source), kept]
            case mtia.Dot():
                columns = len(shape_of(op.a.type)) - 1
                return [
                    tuple(bound for bound in box if bound[0] != columns) + _first(columns, op.count, op.a),
                    tuple(bound for bound in box if bound[0] != columns - 1) + _first(columns - 1, op.count, op.b),
                    box,
                ]
        return [box if is_elementwise(op) else ()] * len(op.operands)


def _first(axis: int, count: ir.Value, tensor: ir.Value) -> Box:
    return () if constant_of(count) == shape_of(tensor.type)[axis] else ((axis, count),)


def _whole_rows(box: Box, half: ir.Value) -> Box:
    """Of pairs. The MLU parts or joins many whole rows by one command, and shorter ones by one each."""
    return tuple(bound for bound in box if bound[0] < len(shape_of(half.type)) - 1)


def leaves_out_a_tail(count: ir.Value) -> bool:
    return (left := producer(count, arith.SubIOp)) is not None and producer(left.rhs, mtia.DeadTail) is not None
