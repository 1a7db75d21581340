"""Effective shapes: for each tensor, a box outside which none of its lanes can affect the kernel's results.

Demand starts at the masks of stores and the counts of reductions, and flows backwards, round loops too.
"""

from collections.abc import Iterator

from mtiac.dialects import mtia
from mtiac.dialects.build import shape_of
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import (
    attribute_of,
    constant_of,
    flows_into,
    is_available,
    is_elementwise,
    is_float,
    is_tensor,
    owner_of,
    values_of,
    walk,
)
from mtiac.passes.analysis.boxes import Box, cover, intersect, is_within, project, split_mask
from mtiac.passes.analysis.layout import is_uniform, source_axes


class Demand(dict[ir.Value, Box]):
    """A tensor that nothing needs is absent."""

    def __init__(self, function: ir.Operation, whole: bool = False) -> None:
        """With `whole`, a tensor is needed entirely or not at all."""
        self._whole = whole
        ops, self._changed = walk(function)[:0:-1], True
        while self._changed:
            self._changed = False
            for op in ops:
                for value, box in self._needs(op):
                    self._need(value, box)

    def is_dead(self, op: ir.Operation) -> bool:
        has_effect = op.name in mtia.ATOMIC_OPS or mtia.is_pinned(op) or not len(op.results)
        return not has_effect and all(is_tensor(each) and each not in self for each in op.results)

    def accessed(self, op: ir.Operation) -> Box:
        """The lanes that a load or a store has to move."""
        if op.name == "mtia.store":
            return split_mask(op.operands[2])[0]
        # Every PE that takes part in a broadcast must move the same lanes.
        wanted = () if "direction" in op.attributes else self.get(op.result, ())
        return intersect(wanted, split_mask(op.operands[1])[0])

    def padded_box(self, op: ir.Operation) -> Box | None:
        """For a select that is its first value inside a box and needs no mask outside it: that box."""
        if op.name != "arith.select" or not is_tensor(op.result):
            return None
        box, rest = split_mask(op.operands[0])
        fills = is_uniform(op.operands[2]) and is_float(op.result.type)
        return box if not rest and (fills or is_within(self.get(op.result, ()), box)) else None

    def _need(self, value: ir.Value, box: Box) -> None:
        if not is_tensor(value):
            return
        home = owner_of(value)
        box = tuple(bound for bound in box if not self._whole and is_available(bound[1], home))
        merged = cover(self[value], box) if value in self else box
        self._changed |= self.get(value) != merged
        self[value] = merged

    def _needs(self, op: ir.Operation) -> Iterator[tuple[ir.Value, Box]]:
        if op.name.startswith("scf."):
            for carried in values_of(op):
                if carried in self:
                    yield from ((source, self[carried]) for source in flows_into(carried) or ())
        elif not self.is_dead(op):
            yield from zip(op.operands, self._operand_boxes(op), strict=False)

    def _operand_boxes(self, op: ir.Operation) -> list[Box]:
        if op.name in ("mtia.load", "mtia.store"):
            return [self.accessed(op)] * 3
        box = self.get(op.results[0], ()) if len(op.results) else ()
        if (axes := source_axes(op)) is not None:
            return [project(box, axes)]
        if (padded := self.padded_box(op)) is not None:
            return [intersect(box, padded)] * 3
        if is_elementwise(op):
            return [box] * len(op.operands)
        if op.name == "mtia.fold":
            axis = attribute_of(op, "axis")
            kept = tuple((each + (each >= axis), count) for each, count in box)
            return [kept + _first(axis, op.operands[2], op.operands[0]), kept]
        if op.name == "mtia.dot":
            a, b, _, count = op.operands
            columns = len(shape_of(a.type)) - 1
            return [
                tuple(bound for bound in box if bound[0] != columns) + _first(columns, count, a),
                tuple(bound for bound in box if bound[0] != columns - 1) + _first(columns - 1, count, b),
                box,
            ]
        return [()] * len(op.operands)


def _first(axis: int, count: ir.Value, tensor: ir.Value) -> Box:
    return () if constant_of(count) == shape_of(tensor.type)[axis] else ((axis, count),)
