"""What is certain about an integer, or about every lane of one: its range, and the power of two that divides it."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from mtiac.dialects import tt
from mtiac.ir.flow import deciding, flows_into
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import constant_of, owner_of, producer
from mtiac.ir.types import bits_of

_CORNERS: dict[type, Callable[[int, int], int]] = {
    arith.AddIOp: operator.add,
    arith.SubIOp: operator.sub,
    arith.MulIOp: operator.mul,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
}


@dataclass(frozen=True)
class Range:
    low: int
    high: int
    zeros: int = 0  # low bits that are zero

    @property
    def largest(self) -> int:
        return self.high >> self.zeros << self.zeros


def signed_range(bits: int, zeros: int = 0) -> Range:
    return Range(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, min(zeros, bits))


def trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1 if number else 64


class Ranges:
    def __init__(self, most_programs: int = 2**31 - 1) -> None:
        self._most_programs = most_programs
        self._known: dict[ir.Value, Range] = {}
        self._wrapping: set[ir.Value] = set()

    def of(self, value: ir.Value) -> Range:
        if value not in self._known:
            found, whole = self._unbounded(value), signed_range(bits_of(value.type))
            found = Range(found.low, found.low, trailing_zeros(found.low)) if found.low == found.high else found
            # Wrapping loses the range and keeps the low bits.
            fits = whole.low <= found.low and found.high <= whole.high
            self._known[value] = found if fits else signed_range(bits_of(value.type), found.zeros)
            if not fits:
                self._wrapping.add(value)
        return self._known[value]

    def may_wrap(self, value: ir.Value) -> bool:
        """Of a sum, a difference, a product or a truncation."""
        self.of(value)
        return value in self._wrapping

    def can_rise(self, value: ir.Value, rise: int) -> bool:
        """Whether adding up to `rise` surely does not wrap."""
        return self.of(value).largest + rise <= signed_range(bits_of(value.type)).high

    def _unbounded(self, value: ir.Value) -> Range:
        op, bits = producer(value), bits_of(value.type)
        if bits > 1 and (number := constant_of(value)) is not None:
            return Range(number, number, trailing_zeros(number))
        match op:
            case None:
                return self._of_argument(ir.BlockArgument(value))
            case tt.GridQuery():
                return Range(0, self._most_programs)
            case tt.MakeRange():
                return Range(op.start, op.end - 1)
            case tt.Rearrangement():
                return self.of(op.source)
            case arith.DivSIOp() | arith.ShRSIOp() | arith.RemSIOp() | arith.AndIOp() if bits > 1:
                return _divided(op, self.of(op.lhs), self.of(op.rhs)) or signed_range(bits)
            case arith.ExtSIOp() | arith.TruncIOp():
                return self.of(op.in_)
            case arith.ExtUIOp():
                return Range(0, 2 ** bits_of(op.in_.type) - 1, self.of(op.in_).zeros)
            case arith.ShLIOp() if (shift := constant_of(op.rhs)) is not None and 0 <= shift < bits:
                shifted = self.of(op.lhs)
                return Range(shifted.low << shift, shifted.high << shift, min(shifted.zeros + shift, 64))
            case arith.SelectOp():
                a, b = self.of(op.true_value), self.of(op.false_value)
                return Range(min(a.low, b.low), max(a.high, b.high), min(a.zeros, b.zeros))
        if type(op) not in _CORNERS:
            return signed_range(bits)
        a, b = self.of(op.lhs), self.of(op.rhs)
        corners = [_CORNERS[type(op)](x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        zeros = min(a.zeros + b.zeros, 64) if isinstance(op, arith.MulIOp) else min(a.zeros, b.zeros)
        return Range(min(corners), max(corners), zeros)

    def _of_argument(self, argument: ir.BlockArgument) -> Range:
        owner, bits = owner_of(argument), bits_of(argument.type)
        if isinstance(owner, func.FuncOp):
            return signed_range(bits, trailing_zeros(tt.arguments_of(owner)[argument.arg_number].divisibility or 1))
        if isinstance(owner, scf.ForOp) and argument == owner.induction_variable:
            start, stop, step = map(self.of, deciding(owner))
            zeros, most = min(start.zeros, step.zeros), signed_range(bits).high
            # A counter that wraps past `stop` in steps of a power of two comes round to the same values for ever.
            if step.low > 0 and (step.low == step.high == 2**step.zeros or stop.high + step.high <= most + 1):
                return Range(start.low, max(start.low, min(stop.high - 1, most - step.low)), zeros)
            return signed_range(bits, zeros)
        return self._of_sum(owner, argument) if isinstance(owner, scf.ForOp) else signed_range(bits)

    def _of_sum(self, loop: scf.ForOp, carried: ir.BlockArgument) -> Range:
        """Of what a loop carries, if each turn only adds to it."""
        whole = self._known[carried] = signed_range(bits_of(carried.type))  # for steps that depend on it
        first, value = flows_into(carried) or []
        steps = []
        while (added := producer(value, arith.AddIOp)) is not None:
            value, step = (added.rhs, added.lhs) if added.rhs == carried else (added.lhs, added.rhs)
            steps.append(self.of(step))
        if value != carried:
            return whole
        start, counter, stride = self.of(first), self.of(loop.induction_variable), self.of(loop.step)
        zeros = min(each.zeros for each in (start, *steps))
        if counter.low == signed_range(bits_of(loop.step.type)).low:
            return signed_range(bits_of(carried.type), zeros)
        turns = (counter.high - counter.low) // max(stride.low, 1)
        fall, rise = min(sum(each.low for each in steps), 0), max(sum(each.high for each in steps), 0)
        return Range(start.low + turns * fall, start.high + turns * rise, zeros)


def _divided(op: ir.OpView, a: Range, b: Range) -> Range | None:
    """A quotient or a remainder, however it is spelled. Dividing by zero gives -1, and leaves the dividend."""
    match op:
        case arith.AndIOp() if max(a.low, b.low) >= 0:
            return Range(0, min(each.high for each in (a, b) if each.low >= 0), max(a.zeros, b.zeros))
        case arith.ShRSIOp() if 0 <= b.low == b.high < bits_of(op.result.type):
            return Range(a.low >> b.low, a.high >> b.low, max(a.zeros - b.low, 0))
        case arith.DivSIOp() if 0 < b.low == b.high:
            return Range(a.low // b.low, a.high // b.low if a.high >= 0 else 0)
        case arith.DivSIOp() if b.low > 0:
            return Range(min(a.low, 0), max(a.high, 0))
        case arith.RemSIOp():
            most = b.high - 1 if b.low > 0 else max(-a.low, a.high)
            return Range(max(min(a.low, 0), -most), min(max(a.high, 0), most), min(a.zeros, b.zeros))
    return None
