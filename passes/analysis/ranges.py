"""What is certain about a scalar integer: its range, and the power of two that divides it."""

import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass

from mtiac.dialects.mlir import ir
from mtiac.dialects.query import argument_attributes, bits_of, constant_of, owner_of, producer

_CORNERS: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.minsi": min,
    "arith.maxsi": max,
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
        if op is None:
            return self._of_argument(ir.BlockArgument(value))
        if bits > 1 and (number := constant_of(value)) is not None:
            return Range(number, number, _trailing_zeros(number))
        if op.name in ("tt.get_program_id", "tt.get_num_programs"):
            return Range(0, 2**31 - 1)
        if op.name in ("arith.extsi", "arith.trunci"):
            return self.of(op.operands[0])
        if op.name == "arith.extui":
            return Range(0, 2 ** bits_of(op.operands[0].type) - 1, self.of(op.operands[0]).zeros)
        if op.name == "arith.shli" and (shift := constant_of(op.operands[1])) in range(bits):
            shifted = self.of(op.operands[0])
            return Range(shifted.low << shift, shifted.high << shift, shifted.zeros + shift)
        if op.name in _CORNERS or op.name == "arith.select":
            a, b = (self.of(each) for each in list(op.operands)[-2:])
            corners = [a.low, a.high, b.low, b.high]
            if op.name in _CORNERS:
                corners = list(itertools.starmap(_CORNERS[op.name], itertools.product(corners[:2], corners[2:])))
            zeros = a.zeros + b.zeros if op.name == "arith.muli" else min(a.zeros, b.zeros)
            return Range(min(corners), max(corners), zeros)
        return signed_range(bits)

    def _of_argument(self, argument: ir.BlockArgument) -> Range:
        owner, bits = owner_of(argument), bits_of(argument.type)
        if owner.name == "func.func":
            divisor = argument_attributes(owner)[argument.arg_number].get("tt.divisibility", 1)
            return signed_range(bits, _trailing_zeros(divisor))
        if owner.name == "scf.for" and argument.arg_number == 0:
            start, stop, step = (self.of(each) for each in list(owner.operands)[:3])
            # The counter steps past `stop`, and may wrap there.
            return Range(start.low, max(start.high, stop.high + step.high), min(start.zeros, step.zeros))
        return signed_range(bits)
