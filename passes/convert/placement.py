"""Which unit makes a tensor that was put off, once its buffer is asked for, and in which layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from mtiac.dialects import mtia
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import closure, constant_of, is_elementwise, owner_of, producer, users
from mtiac.ir.types import bits_of, bytes_of, is_bool, is_float, is_integer, shape_of
from mtiac.passes.analysis.layout import Axes, is_uniform, look_through, own_axes
from mtiac.passes.analysis.units import is_integer_extreme, is_widening, se_form
from mtiac.passes.building.views import View
from mtiac.passes.convert.recasts import Move

# Below this many lanes, a mask is made sooner by the vector core alone than by it and the SE.
FEWEST_SE_MASK_LANES = 256

_Term = tuple[ir.Value, Axes]


def _lanes(value: ir.Value) -> int:
    return prod(shape_of(value.type))


def spread(view: View, axes: Axes, shape: Sequence[int]) -> View:
    """A view whose dimensions follow `axes`, as one of the whole shape."""
    return view.pick([axes.index(each) if each in axes else None for each in range(len(shape))]).broadcast(shape)


def counted(value: ir.Value) -> tuple[ir.Value, int] | None:
    """For a count or a position that was worked out in floats, perhaps widened since: those, and the most it can be."""
    if (widened := producer(value, arith.ExtSIOp, arith.ExtUIOp)) is not None:
        value = widened.in_
    op = producer(value, arith.FPToSIOp)
    most = None if op is None or not is_integer(value.type, 32, 64) else mtia.AT_MOST.of(op)
    return None if op is None or most is None else (op.in_, most)


def moved_bytes(op: ir.OpView) -> tuple[ir.Value, Move] | None:
    """If `op` only puts some bytes of an integer among zeros: that integer, and which go where."""
    number = constant_of(op.rhs) if isinstance(op, arith.ShLIOp | arith.ShRUIOp | arith.AndIOp) else 0
    if number is None or number < 0 or not is_integer(op.result.type, 16, 32):
        return None
    whole, widened = bytes_of(op.result.type), producer(op.lhs) if isinstance(op, arith.ShLIOp) else op
    if isinstance(op, arith.AndIOp):
        return (op.lhs, Move(number.bit_length() // 8)) if number in (0xFF, 0xFFFF) else None
    if isinstance(op, arith.ShRUIOp):
        size = whole - number // 8
        return (op.lhs, Move(size, start=number // 8)) if number % 8 == 0 and size in (1, 2) and size < whole else None
    if not isinstance(widened, arith.ExtUIOp) or is_bool(widened.in_.type):
        return None
    size = bytes_of(widened.in_.type)
    return (widened.in_, Move(size, to=number // 8)) if number % (8 * size) == 0 and number < 8 * whole else None


def _is_only_cut_up(value: ir.Value) -> bool:
    """Then the vector core had better store it whole than each part."""
    parts = users(value)
    return len(parts) > 1 and all(is_elementwise(op) and moved_bytes(op) and _only_feeds_se(op.result) for op in parts)


def _only_feeds_se(value: ir.Value) -> bool:
    return all(map(is_widening, users(value)))


@dataclass(frozen=True)
class Placement:
    views: dict[ir.Value, View]
    deferred: dict[ir.Value, int]
    share_with_se: bool

    def is_recast(self, op: ir.OpView) -> bool:
        """Whether it only takes the bytes of a buffer as another type, or leaves out or adds some in each element."""
        if not self.share_with_se:
            return False
        if isinstance(op, arith.ExtUIOp) and is_bool(op.in_.type):
            return is_integer(op.out.type, 8) and not is_uniform(op.in_)
        if isinstance(op, arith.BitcastOp | arith.TruncIOp):
            return not is_bool(op.out.type) and self._is_at_hand(op.in_)
        found = moved_bytes(op) or counted(op.result)
        return found is not None and (self._is_at_hand(found[0]) or _is_only_cut_up(found[0]))

    def _is_at_hand(self, value: ir.Value) -> bool:
        return not is_uniform(value) and not self._needs_core(look_through(value)[0])

    def _needs_core(self, value: ir.Value) -> bool:
        if value in self.views or value not in self.deferred:
            return False
        op = owner_of(value)
        if isinstance(op, mtia.Prefix) or self.is_recast(op):
            return False
        return not self._has_se_steps(op) or any(self._needs_core(look_through(each)[0]) for each in op.operands)

    def _has_se_steps(self, op: ir.OpView) -> bool:
        if is_integer_extreme(op) or (isinstance(op, arith.SelectOp) and not is_float(op.result.type)):
            return self.share_with_se and bits_of(op.result.type) <= 32
        return se_form(op) is not None

    def suits_se(self, op: ir.OpView) -> bool:
        if isinstance(op, mtia.Prefix):
            return True
        if not self._has_se_steps(op) or any(is_float(each.type) for each in (op.result, *op.operands)):
            return self._has_se_steps(op)
        lanes, operands = _lanes(op.result), [look_through(each)[0] for each in op.operands]
        waiting = list(filter(self._needs_core, operands))
        if self.share_with_se and not waiting:
            return True
        return lanes >= FEWEST_SE_MASK_LANES and all(
            _lanes(each) < lanes or _is_much_compared(each) or self.suits_se(owner_of(each)) for each in waiting
        )

    def order_of(self, value: ir.Value) -> Sequence[int]:
        """The layout of a whole buffer that its lanes are computed from, if any. Reading across it would be slow."""
        root, shape = (value, own_axes(value)), shape_of(value.type)
        wanted = {each for each in root[1] if each is not None}

        def sources(term: _Term) -> list[_Term]:
            computed = (term == root or term[0] in self.deferred) and is_elementwise(producer(term[0]))
            return [look_through(each, term[1]) for each in owner_of(term[0]).operands] if computed else []

        for inner, axes in closure([root], sources) if len(wanted) > 1 and self.share_with_se else ():
            if inner in self.views and inner not in self.deferred:
                view = spread(self.views[inner], axes, shape)
                if set(view.varying) == wanted:
                    return view.order
        return range(len(shape))


def _is_much_compared(value: ir.Value) -> bool:
    """Then the vector core had better compute it once than once for each mask."""
    return sum(isinstance(op, arith.CmpIOp) for op in users(value)) > 2
