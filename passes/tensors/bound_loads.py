from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir.edit import before, next_to
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import is_available, walk
from mtiac.ir.types import is_tensor, shape_of
from mtiac.passes.analysis.boxes import Box, split_mask
from mtiac.passes.analysis.demand import Demand, leaves_out_a_tail
from mtiac.passes.analysis.layout import source_axes
from mtiac.passes.base import Pass

_RELAYING = (tt.Reshape, tt.Split, tt.Join, mtia.Unpack)


class BoundLoads(Pass):
    """Masks the lanes of a load that nothing uses, where effective shapes lose sight of them at a change of layout.

    Kernels often leave it to a store's mask to discard lanes beyond an array's end. Such a load must not begin to fetch
    them because it has been paired, permuted or unpacked.

    Before:
        %x = mtia.load %p + range(0, 32) * 4
        mtia.store %q, (tt.reshape (tt.broadcast %x[:, None] : tensor<32x8xf32>)), prefix(%n)
    After:
        %x = mtia.load %p + range(0, 32) * 4, prefix((%n + 7) / 8)
    """

    def run(self, function: func.FuncOp) -> None:
        if all(source_axes(op) is not None for op in walk(function, *_RELAYING)):
            return
        plain, further = Demand(function), _DemandThroughLayouts(function)
        for load in walk(function, mtia.Load):
            if not is_tensor(load.out) or load.is_pinned:
                continue
            # An author who masks an axis has seen to its end.
            bounded = {axis for axis, _ in plain.accessed(load)}
            bounded |= {axis for _, axes in split_mask(load.mask)[1] for axis in axes if axis is not None}
            for axis, count in further.accessed(load):
                if axis not in bounded and is_available(count, load):
                    with before(load):
                        load.mask = arith.andi(mtia.Prefix(count=count, axis=axis, out=load.mask.type).out, load.mask)


class _DemandThroughLayouts(Demand):
    def __init__(self, function: func.FuncOp) -> None:
        self._counts: dict[tuple[ir.Value, int, int], ir.Value] = {}
        super().__init__(function)

    def _operand_boxes(self, op: ir.OpView) -> list[Box]:
        if not isinstance(op, _RELAYING) or source_axes(op) is not None or not all(map(is_tensor, op.results)):
            return super()._operand_boxes(op)
        if isinstance(op, tt.Split):
            first, *others = [self[each] for each in op.results if each in self]
            return [tuple(bound for bound in first if all(bound in box for box in others))]
        box, shape = self[op.out], shape_of(op.out.type)
        if isinstance(op, tt.Join):
            return [tuple((axis, count) for axis, count in box if axis < len(shape) - 1)] * 2
        source, found = shape_of(op.source.type), []
        # A bound goes to the dimension that has as many lanes in front of it.
        starts = {prod(source[:axis]): axis for axis, size in enumerate(source) if size > 1}
        for axis, count in box:
            inner = axis if isinstance(op, mtia.Unpack) else starts.get(prod(shape[:axis]))
            if inner is not None and not leaves_out_a_tail(count):
                found.append((inner, self._scaled(count, source[inner], shape[axis])))
        return [tuple(found)]

    def _scaled(self, count: ir.Value, new: int, old: int) -> ir.Value:
        """How many of `new` lanes cover `count` of `old`."""
        if new == old:
            return count
        if (count, new, old) not in self._counts:
            with next_to(count):
                self._counts[count, new, old] = ((Int.of(count) * new + (old - 1)) // old).value
        return self._counts[count, new, old]
