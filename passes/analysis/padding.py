"""What a tensor holds beyond a mask's bound, where loads supplied `other` and selects their second value."""

import operator
from collections.abc import Callable
from functools import cache
from math import inf

from mtiac.dialects import mtia, tt
from mtiac.ir.mlir import arith, ir, math
from mtiac.ir.query import constant_of, is_elementwise, producer
from mtiac.ir.types import is_tensor
from mtiac.passes.analysis.boxes import Bound, Box, intersect, project, split_mask
from mtiac.passes.analysis.layout import bounded_axes, look_through

MOST_CANDIDATES = 4  # a value seldom has more masks along one axis, and a limit keeps the analysis linear
_CASTS = (
    *(arith.ExtFOp, arith.TruncFOp, arith.ExtSIOp, arith.ExtUIOp),
    *(arith.TruncIOp, arith.SIToFPOp, arith.UIToFPOp),
)
_PICKS: dict[type, Callable[..., float]] = {
    **{arith.MaxNumFOp: max, arith.MinNumFOp: min},
    **{arith.ExtFOp: float, arith.NegFOp: operator.neg, math.AbsFOp: abs},
}
# On zeros and infinities, these give the same in every width.
_ROUNDED: dict[type, Callable[..., float]] = {
    **{arith.AddFOp: operator.add, arith.SubFOp: operator.sub, arith.MulFOp: operator.mul},
    arith.TruncFOp: float,
    math.FmaOp: lambda a, b, c: a * b + c,
}


def masked_value(op: ir.OpView, bound: Bound) -> ir.Value | None:
    """The operand that a load or a select gives beyond `bound`, if its mask is false there."""
    match op:
        case mtia.Load() | mtia.Fetched():
            return op.other if bound in split_mask(op.mask)[0] else None
        case arith.SelectOp():
            return op.false_value if bound in split_mask(op.condition)[0] else None
    return None


def pads_with_zero(value: ir.Value, bound: Bound) -> bool:
    op, inner = producer(value), look_through(value)[0]
    if constant_of(inner) is not None or op is None:
        return bool(constant_of(inner) == 0)
    if (axes := bounded_axes(op)) is not None:
        return any(pads_with_zero(op.source, each) for each in project((bound,), axes))
    padding = op.in_ if isinstance(op, _CASTS) else masked_value(op, bound)
    return padding is not None and pads_with_zero(padding, bound)


def padding_of(root: ir.Value, bound: Bound, given: dict[ir.Value, float]) -> float | None:
    """The float in all its lanes beyond `bound`, where each of `given` has that number. None if it is not known."""

    @cache
    def number(value: ir.Value, bound: Bound) -> float | None:
        value, axes = look_through(value)
        op, known, inner = producer(value), given.get(value, constant_of(value)), project((bound,), axes)
        if known is not None or op is None or not inner:
            return known
        if (masked := masked_value(op, inner[0])) is not None:
            return number(masked, inner[0])
        operands = [number(each, inner[0]) for each in op.operands] if type(op) in _PICKS | _ROUNDED else [None]
        if None in operands or (type(op) in _ROUNDED and not {*operands} <= {0, inf, -inf}):
            return None
        return None if any(each != each for each in operands) else (_PICKS | _ROUNDED)[type(op)](*operands)

    return number(root, bound)


class Candidates(dict[tuple[ir.Value, int], Box]):
    """For a value and an axis, the bounds along that axis of the masks that lead to it."""

    def __missing__(self, key: tuple[ir.Value, int]) -> Box:
        value, axis = key
        return self.setdefault(key, self._find(producer(value), axis)[:MOST_CANDIDATES] if is_tensor(value) else ())

    def _find(self, op: ir.OpView | None, axis: int) -> Box:
        match op:
            case mtia.Prefix():
                return tuple(bound for bound in split_mask(op.out)[0] if bound[0] == axis)
            case tt.Rearrangement() if (axes := bounded_axes(op)) is not None and axis in axes:
                return tuple((axis, count) for _, count in self[op.source, axes.index(axis)])
            case mtia.Load() | mtia.Fetched():
                return self[op.mask, axis]
        return intersect(*(self[each, axis] for each in op.operands)) if op is not None and is_elementwise(op) else ()
