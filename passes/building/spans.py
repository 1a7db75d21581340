"""Scalar code that says, at run time, whether a mask is alike in all its lanes."""

from dataclasses import dataclass

from mtiac.dialects import mtia, tt
from mtiac.ir.ints import Flag, Int, both, either, flag_of, flag_value
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, predicate_of, producer
from mtiac.ir.types import bits_of, shape_of
from mtiac.passes.analysis.layout import is_uniform, look_through
from mtiac.passes.analysis.ranges import signed_range
from mtiac.passes.building.tensors import scalar_of

MOST_TERMS = 32  # a test of more would cost what it saves
_INDEX = signed_range(32)  # a 64-bit scalar beyond this is not followed
_NEGATED = {"slt": "sge", "sle": "sgt", "sgt": "sle", "sge": "slt"}


@dataclass(frozen=True)
class _Span:
    """Bounds on a tensor's lanes as they would be if nothing wrapped."""

    low: Int
    high: Int
    most: int  # what neither bound exceeds in size
    holds: Flag = True


def is_throughout(mask: ir.Value, truth: bool) -> Flag:
    """True only if every lane is `truth`. It may be false where that is too hard to tell."""
    return _Prover().throughout(mask, truth)


class _Prover:
    def __init__(self) -> None:
        self._terms = 0

    def _is_spent(self) -> bool:
        self._terms += 1
        return self._terms > MOST_TERMS

    def throughout(self, mask: ir.Value, truth: bool) -> Flag:
        if is_uniform(mask):
            flag = scalar_of(mask)
            return flag_of(flag if truth else arith.xori(flag, flag_value(True)))
        match None if self._is_spent() else producer(mask := look_through(mask)[0]):
            case mtia.Prefix(count=count, axis=axis):
                return Int.of(count).equals(shape_of(mask.type)[axis] * truth)
            case arith.AndIOp(lhs=a, rhs=b) | arith.OrIOp(lhs=a, rhs=b) as op:
                needs_both = isinstance(op, arith.AndIOp) == truth
                return (both if needs_both else either)(self.throughout(a, truth), self.throughout(b, truth))
            case arith.XOrIOp(lhs=a, rhs=b) if constant_of(b) == 1:
                return self.throughout(a, not truth)
            case arith.CmpIOp() as op if predicate_of(op) in _NEGATED:
                return self._compared(predicate_of(op) if truth else _NEGATED[predicate_of(op)], op.lhs, op.rhs)
        return False

    def _compared(self, predicate: str, left: ir.Value, right: ir.Value) -> Flag:
        small, large = map(self._unwrapped, (left, right) if predicate[1] == "l" else (right, left))
        if small is None or large is None:
            return False
        apart = small.high < large.low if predicate[2] == "t" else small.high <= large.low
        return both(apart, both(small.holds, large.holds))

    def _unwrapped(self, value: ir.Value) -> _Span | None:
        span, whole = self._span(value), signed_range(bits_of(value.type))
        if span is None or (span.most <= -whole.low and is_uniform(value)) or span.most <= whole.high:
            return span
        fits = both(span.low >= whole.low, span.high <= whole.high)
        return _Span(span.low, span.high, -whole.low, both(span.holds, fits))

    def _span(self, value: ir.Value) -> _Span | None:
        span = None if self._is_spent() or bits_of(value.type) == 1 else self._find(value)
        return span if span is not None and span.most < 2**63 else None

    def _find(self, value: ir.Value) -> _Span | None:
        if is_uniform(value):
            number = Int.of(scalar_of(value))
            if number.known is not None:
                return _Span(number, number, abs(number.known))
            is_index = bits_of(value.type) <= 32 or both(number >= _INDEX.low, number <= _INDEX.high)
            return _Span(number, number, 2 ** (min(bits_of(value.type), 32) - 1), is_index)
        match op := producer(look_through(value)[0]):
            case tt.MakeRange(start=start, end=end):
                return _Span(Int(start), Int(end - 1), max(abs(start), abs(end)))
            case arith.ExtSIOp():
                return self._unwrapped(op.in_)
            case arith.AddIOp() | arith.SubIOp():
                if (a := self._span(op.lhs)) is None or (b := self._span(op.rhs)) is None:
                    return None
                ends = (
                    (a.low + b.low, a.high + b.high) if type(op) is arith.AddIOp else (a.low - b.high, a.high - b.low)
                )
                return _Span(*ends, a.most + b.most, both(a.holds, b.holds))
            case arith.MulIOp() if (factor := constant_of(op.rhs) or 0) > 0 and (a := self._span(op.lhs)) is not None:
                return _Span(a.low * factor, a.high * factor, a.most * factor, a.holds)
            case arith.DivSIOp() if (by := constant_of(op.rhs) or 0) > 0 and (a := self._unwrapped(op.lhs)) is not None:
                low, high = (Int(arith.divsi(each.value, Int(by).value)) for each in (a.low, a.high))
                return _Span(low, high, a.most, a.holds)
        return None
