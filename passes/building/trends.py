"""Scalar code that says, from the two ends of a run of programs, whether a formula is the same for all of them.

It is if it is equal at the ends and never turns between them, as the live length of a block does not.
"""

from collections.abc import Callable
from functools import cache, reduce

from mtiac.ir import build
from mtiac.ir.ints import Flag, Int, both
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, is_elementwise, owner_of, predicate_of
from mtiac.ir.types import bits_of, is_bool
from mtiac.passes.analysis.ranges import Ranges
from mtiac.passes.analysis.variation import Formula, Variation

_SUMS = {arith.AddIOp: Int.__add__, arith.SubIOp: Int.__sub__, arith.MulIOp: Int.__mul__}
_DIVISIONS = (arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp)
_UNSIGNED = (arith.DivUIOp, arith.ShRUIOp, arith.MinUIOp)


class Trends:
    def __init__(self, variation: Variation, ends_of: Callable[[ir.Value], list[ir.Value]]) -> None:
        self._formula, self._ends_of, self._ranges = variation.formula, ends_of, Ranges()
        self.is_level, self._never_turns = cache(self._is_level), cache(self._find_trend)

    def _is_level(self, value: ir.Value) -> Flag:
        """True only if all the programs have one value. It may be false where that is too hard to tell."""
        if self._formula(value) is Formula.SAME:
            return True
        if (never_turns := self._never_turns(value)) is False:
            return False
        return both(never_turns, build.compare("eq", *self._ends_of(value)))

    def _find_trend(self, value: ir.Value) -> Flag:
        """Whether it only rises or only falls, as a signed number."""
        op = owner_of(value)
        if self._formula(value) in (Formula.SAME, Formula.COUNTER):
            return True
        if not is_elementwise(op):
            return False
        if isinstance(op, arith.SelectOp):
            return reduce(both, map(self._never_turns, (op.true_value, op.false_value)), self.is_level(op.condition))
        moving = [each for each in op.operands if self._formula(each) is not Formula.SAME]
        if len(moving) == 1 and (keeps := self._keeps_order(op, moving[0])) is not False:
            return both(keeps, self._never_turns(moving[0]))
        return reduce(both, map(self.is_level, moving), True)

    def _keeps_order(self, op: ir.OpView, moving: ir.Value) -> Flag:
        """Or reverses it, between the ends of its one operand that changes."""
        if is_bool(moving.type) or isinstance(op, arith.ExtSIOp | arith.MinSIOp | arith.MaxSIOp):
            return True
        if isinstance(op, arith.CmpIOp):
            return predicate_of(op)[0] == "s"
        if isinstance(op, (*_SUMS, arith.TruncIOp)):
            return self._never_wraps(op)
        if not (isinstance(op, arith.MinUIOp) or (isinstance(op, _DIVISIONS) and (constant_of(op.rhs) or 0) > 0)):
            return False
        return not isinstance(op, _UNSIGNED) or reduce(both, (Int.of(each) >= 0 for each in self._ends_of(moving)))

    def _never_wraps(self, op: ir.OpView) -> Flag:
        if is_bool(op.result.type) or not self._ranges.may_wrap(op.result):
            return not is_bool(op.result.type)
        if bits_of(op.result.type) == 64:
            return False
        ends = zip(*(map(Int.of, self._ends_of(each)) for each in (op.result, *op.operands)), strict=True)
        exactly: Callable[..., Int] = _SUMS.get(type(op), Int.of)
        return reduce(both, (result.equals(exactly(*operands)) for result, *operands in ends))
