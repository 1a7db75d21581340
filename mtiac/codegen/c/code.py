"""C expressions that know their type, and where they need brackets and casts."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from mtiac.target.registers import LOCAL_BASE

_LOCAL_WINDOW = 2**24  # numbers this far above LOCAL_BASE are written as addresses
_LARGEST_DECIMAL = 10**6


@dataclass(frozen=True)
class Type:
    kind: str  # "i", "u" or "f"; an integer of one bit is a bool
    bits: int
    lanes: int = 0  # of a vector

    def __str__(self) -> str:
        return ("bool" if self.bits == 1 else f"{self.kind}{self.bits}") + (f"x{self.lanes}" if self.lanes else "")

    def of(self, kind: str, bits: int = 0) -> "Type":
        return Type(kind, bits or self.bits, self.lanes)

    @property
    def element(self) -> "Type":
        return replace(self, lanes=0)


I64 = Type("i", 64)


class Level(IntEnum):
    """How loosely an expression binds. Shifts and bit operations share a level, so that they are always bracketed."""

    ATOM = 0
    PREFIX = 1
    PRODUCT = 2
    SUM = 3
    COMPARISON = 4
    BITS = 5
    CHOICE = 6


# Each operator's level, and the loosest that its left and right operands may be.
_OPERATORS = {
    **dict.fromkeys("*/%", (Level.PRODUCT, Level.PRODUCT, Level.PREFIX)),
    **dict.fromkeys("+-", (Level.SUM, Level.SUM, Level.PRODUCT)),
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">="), (Level.COMPARISON, Level.SUM, Level.SUM)),
    **dict.fromkeys(("<<", ">>", "&", "|", "^"), (Level.BITS, Level.PREFIX, Level.PREFIX)),
}


@dataclass(frozen=True)
class Code:
    text: str
    type: Type
    level: Level = Level.ATOM
    as_int: bool = False  # it has the right value, but C takes its type to be `int`

    def __str__(self) -> str:
        return self.text

    def within(self, level: Level) -> str:
        return self.text if self.level <= level else f"({self.text})"

    def exact(self) -> "Code":
        """With the C type that `type` says."""
        return _cast(self, self.type) if self.as_int else self

    def to(self, type_: Type) -> "Code":
        """Converted as C converts numbers."""
        if type_ == self.type:
            return self
        if self.text.isdigit() and type_.kind == "u" and type_.bits >= self.type.bits:
            return replace(self, type=type_)
        return call("mtia_convert", type_, type_, self) if type_.lanes else _cast(self, type_)

    def unsigned(self) -> "Code":
        return self if self.type.bits == 1 else self.to(self.type.of("u"))


def _cast(code: Code, type_: Type) -> Code:
    return Code(f"({type_}){code.within(Level.PREFIX)}", type_, Level.PREFIX)


def call(function: str, type_: Type, *arguments: object) -> Code:
    return Code(f"{function}({', '.join(map(str, arguments))})", type_)


def prefix(operator: str, code: Code) -> Code:
    return replace(code, text=operator + code.within(Level.ATOM), level=Level.PREFIX)


def infix(left: Code, operator: str, right: Code) -> Code:
    """The operation as it is on two values of the left one's type: no promotion shows."""
    level, left_level, right_level = _OPERATORS[operator]
    type_ = left.type
    if type_.bits >= 32 and left.as_int and (right.as_int or operator in ("<<", ">>")):
        left = left if type_ == Type("i", 32) else left.exact()
    text = f"{left.within(left_level)} {operator} {right.within(right_level)}"
    if level is Level.COMPARISON:
        truth = type_.of("i", 1)
        return call("mtia_convert", truth, truth, text) if type_.lanes else Code(text, truth, level, as_int=True)
    result = Code(text, type_, level, as_int=type_.kind != "f" and type_.bits < 32 and not type_.lanes)
    return result.exact() if type_.bits > 1 else result


def choice(condition: Code, if_true: Code, if_false: Code) -> Code:
    type_, parts = if_true.type, [each.within(Level.COMPARISON) for each in (condition, if_true, if_false)]
    promoted = type_.kind != "f" and type_.bits < 32 and not type_.lanes
    return Code("{} ? {} : {}".format(*parts), type_, Level.CHOICE, promoted or (if_true.as_int and if_false.as_int))


def splat(code: Code, type_: Type) -> Code:
    return _cast(code, type_) if type_.lanes else code


def integer(number: int, type_: Type) -> Code:
    element, level = type_.element, Level.PREFIX if number < 0 else Level.ATOM
    text = str(number) if abs(number) < _LARGEST_DECIMAL else f"{number:#x}"
    if element.bits == 1:
        scalar = Code("true" if number else "false", element)
    elif element == I64 and 0 <= number - LOCAL_BASE < _LOCAL_WINDOW:
        scalar = Code(f"MTIA_LOCAL + {number - LOCAL_BASE}", element, Level.SUM)
    elif abs(number) < 2**31:
        scalar = Code(text, element, level, as_int=True)
    elif number == -(2 ** (element.bits - 1)):  # C has no such literal
        scalar = _cast(Code(f"{-number:#x}", element), element)
    else:
        scalar = Code(f"{text}L", element, level)
    return splat(scalar, type_)


def floating(number: np.floating, type_: Type) -> Code:
    element = type_.element
    if np.isnan(number):
        bits = f"(u{element.bits}){int(number.view(f'u{number.itemsize}')):#x}"
        return splat(call("mtia_bits", element, element, bits), type_)
    if np.isinf(number):
        size = Code("MTIA_INFINITY", Type("f", 32)).to(element)
    else:
        size = Code(str(abs(number)) + {16: "f16", 32: "f", 64: ""}[element.bits], element)
    return splat(prefix("-", size) if np.signbit(number) else size, type_)
