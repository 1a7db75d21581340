"""What is certain about a scalar integer: its range, and the power of two that divides it."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from mtiac.dialects import tt
from mtiac.ir.flow import deciding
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


def _trailing_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1 if number else 64


class Ranges:
    def __init__(self) -> None:
        self._known: dict[ir.Value, Range] = {}

    def of(self, value: ir.Value) -> Range:
        if value not in self._known:
            found, whole = self._unbounded(value), signed_range(bits_of(value.type))
            # Wrapping loses the range and keeps the low bits.
            fits = whole.low <= found.low and found.high <= whole.high
            self._known[value] = found if fits else signed_range(bits_of(value.type), found.zeros)
        return self._known[value]

    def can_rise(self, value: ir.Value, rise: int) -> bool:
        """Whether adding up to `rise` surely does not wrap."""
        return self.of(value).largest + rise <= signed_range(bits_of(value.type)).high

    def _unbounded(self, value: ir.Value) -> Range:
        op, bits = producer(value), bits_of(value.type)
        if bits > 1 and (number := constant_of(value)) is not None:
            return Range(number, number, _trailing_zeros(number))
        match op:
            case None:
                return self._of_argument(ir.BlockArgument(value))
            case tt.GridQuery():
                return Range(0, 2**31 - 1)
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
            return signed_range(bits, _trailing_zeros(tt.arguments_of(owner)[argument.arg_number].divisibility or 1))
        if isinstance(owner, scf.ForOp) and argument == owner.induction_variable:
            start, stop, step = map(self.of, deciding(owner))
            # The counter steps past `stop`, and may wrap there.
            return Range(start.low, max(start.high, stop.high + step.high), min(start.zeros, step.zeros))
        return signed_range(bits)
