"""Arithmetic on 64-bit sizes and addresses that folds what is known while compiling and emits `arith` for the rest."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from mtiac.ir import build
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, producer
from mtiac.ir.types import bits_of, integer, is_bool, wrap

Flag: TypeAlias = bool | ir.Value

_SIGNED = {"eq": operator.eq, "slt": operator.lt, "sle": operator.le}


@dataclass(frozen=True)
class Int:
    """A number, or an i64 value. `==` asks whether two are plainly the same; `equals` compares at run time."""

    held: int | ir.Value

    def __eq__(self, other: object) -> bool:
        theirs = other.held if isinstance(other, Int) else other
        return isinstance(theirs, int if isinstance(self.held, int) else ir.Value) and bool(self.held == theirs)

    def __hash__(self) -> int:
        return hash(self.held)

    @staticmethod
    def of(source: "int | Int | ir.Value") -> "Int":
        """Narrower values are sign-extended, except that true is 1."""
        if isinstance(source, Int):
            return source
        number = source if isinstance(source, int) else constant_of(source)
        if number is not None:
            return Int(wrap(number))
        assert not isinstance(source, int)
        if bits_of(source.type) == 64:
            return Int(source)
        return Int((arith.extui if is_bool(source.type) else arith.extsi)(integer(64), source))

    @property
    def known(self) -> int | None:
        return self.held if isinstance(self.held, int) else None

    @property
    def value(self) -> ir.Value:
        return self.cast(integer(64))

    def cast(self, type_: ir.Type) -> ir.Value:
        """The low bits, as an integer of `type_`."""
        if isinstance(self.held, int):
            return build.constant(self.held, type_)
        if type_.width == 64:
            return self.held
        widened = producer(self.held, arith.ExtSIOp, arith.ExtUIOp)
        if widened is not None and widened.in_.type == type_:
            return widened.in_
        return arith.trunci(type_, self.held)

    def wrapped(self, bits: int) -> "Int":
        """What a signed integer of that width would hold."""
        return Int(wrap(self.held, bits)) if isinstance(self.held, int) else Int.of(self.cast(integer(bits)))

    def _binary(self, emit: Callable[..., ir.Value], other: "int | Int", fold: Callable[[int, int], int]) -> "Int":
        other = Int.of(other)
        if self.known is not None and other.known is not None:
            return Int(wrap(fold(self.known, other.known)))
        return Int(emit(self.value, other.value))

    def __add__(self, other: "int | Int") -> "Int":
        if self == 0 or other == 0:
            return Int.of(other) if self == 0 else self
        return self._binary(arith.addi, other, operator.add)

    def __sub__(self, other: "int | Int") -> "Int":
        if self == other:
            return Int(0)
        return self if other == 0 else self._binary(arith.subi, other, operator.sub)

    def __mul__(self, other: "int | Int") -> "Int":
        if self == 0 or other == 1:
            return self
        return Int.of(other) if other == 0 or self == 1 else self._binary(arith.muli, other, operator.mul)

    def __floordiv__(self, other: "int | Int") -> "Int":
        """Unsigned, like `%`."""
        return self if other == 1 else self._binary(arith.divui, other, lambda a, b: a % 2**64 // (b % 2**64))

    def __mod__(self, other: "int | Int") -> "Int":
        return Int(0) if other == 1 else self._binary(arith.remui, other, lambda a, b: a % 2**64 % (b % 2**64))

    def __and__(self, other: "int | Int") -> "Int":
        return self._binary(arith.andi, other, operator.and_)

    def __lshift__(self, other: "int | Int") -> "Int":
        return self._binary(arith.shli, other, lambda a, b: a << b % 64)

    def __rshift__(self, other: "int | Int") -> "Int":
        return self._binary(arith.shrsi, other, operator.rshift)

    def min(self, other: "int | Int") -> "Int":
        return self if self == other else self._binary(arith.minsi, other, min)

    def max(self, other: "int | Int") -> "Int":
        return self if self == other else self._binary(arith.maxsi, other, max)

    def unsigned_min(self, other: "int | Int") -> "Int":
        return self._binary(arith.minui, other, lambda a, b: min(a % 2**64, b % 2**64))

    def _compare(self, predicate: str, other: "int | Int") -> Flag:
        other = Int.of(other)
        if self == other:
            return bool(_SIGNED[predicate](0, 0))
        if self.known is not None and other.known is not None:
            return bool(_SIGNED[predicate](self.known, other.known))
        return build.compare(predicate, self.value, other.value)

    def __lt__(self, other: "int | Int") -> Flag:
        return self._compare("slt", other)

    def __le__(self, other: "int | Int") -> Flag:
        return self._compare("sle", other)

    def __gt__(self, other: "int | Int") -> Flag:
        return Int.of(other) < self

    def __ge__(self, other: "int | Int") -> Flag:
        return Int.of(other) <= self

    def equals(self, other: "int | Int") -> Flag:
        return self._compare("eq", other)


def ints(values: Iterable[int | Int | ir.Value]) -> list[Int]:
    return [Int.of(each) for each in values]


def flag_of(value: ir.Value) -> Flag:
    return value if constant_of(value) is None else bool(constant_of(value))


def flag_value(flag: Flag) -> ir.Value:
    return build.constant(flag, integer(1)) if isinstance(flag, bool) else flag


def both(first: Flag, second: Flag) -> Flag:
    if isinstance(first, bool):
        return second if first else False
    return both(second, first) if isinstance(second, bool) else arith.andi(first, second)


def either(first: Flag, second: Flag) -> Flag:
    if isinstance(first, bool):
        return True if first else second
    return either(second, first) if isinstance(second, bool) else arith.ori(first, second)


def choose(flag: Flag, if_true: int | Int, if_false: int | Int) -> Int:
    if_true, if_false = Int.of(if_true), Int.of(if_false)
    if isinstance(flag, bool) or if_true == if_false:
        return if_false if flag is False else if_true
    return Int(arith.select(flag, if_true.value, if_false.value))
