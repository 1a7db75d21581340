"""What a row of the instruction table is, and the bit fields that its operands name."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property

WORD = re.compile(r"\b[A-Za-z_]\w*")


def _register_names(*runs: tuple[str, int, int]) -> list[str]:
    return [f"{prefix}{number}" for prefix, first, last in runs for number in range(first, last + 1)]


X_NAMES = ["zero", "ra", "sp", "gp", "tp"]
X_NAMES += _register_names(("t", 0, 2), ("s", 0, 1), ("a", 0, 7), ("s", 2, 11), ("t", 3, 6))
F_NAMES = _register_names(("ft", 0, 7), ("fs", 0, 1), ("fa", 0, 7), ("fs", 2, 11), ("ft", 8, 11))
ROUNDING_NAMES = {0: "rne", 1: "rtz", 2: "rdn", 3: "rup", 4: "rmm", 7: ""}
DYNAMIC_ROUNDING = 7


class Csr(IntEnum):
    FFLAGS = 0x001
    FRM = 0x002
    FCSR = 0x003
    VSTART = 0x008
    VXSAT = 0x009
    VXRM = 0x00A
    VCSR = 0x00F
    VL = 0xC20
    VTYPE = 0xC21
    VLENB = 0xC22


CSR_NAMES = {csr.value: csr.name.lower() for csr in Csr}


@dataclass(frozen=True)
class Field:
    """`pieces` holds, for each run of bits, its place in the word, its width and its place in the value."""

    pieces: tuple[tuple[int, int, int], ...]
    show: Callable[[int], str] = str
    signed: bool = False

    @cached_property
    def mask(self) -> int:
        return sum((1 << width) - 1 << place for place, width, _ in self.pieces)

    def extract(self, word: int) -> int:
        value = 0
        for place, width, shift in self.pieces:
            value |= (word >> place & (1 << width) - 1) << shift
        if self.signed:
            sign = 1 << max(width + shift for _, width, shift in self.pieces) - 1
            return (value ^ sign) - sign
        return value


def _show_vtype(vtype: int) -> str:
    group = ("m1", "m2", "m4", "m8", "", "mf8", "mf4", "mf2")[vtype & 7]
    if vtype >> 8 or vtype & 0x20 or not group:
        return str(vtype)
    return f"e{8 << (vtype >> 3 & 7)},{group},t{'ua'[vtype >> 6 & 1]},m{'ua'[vtype >> 7]}"


def _show_accesses(bits: int) -> str:
    return "".join(letter for place, letter in enumerate("iorw") if bits & 8 >> place) or "unknown"


def _bits(place: int, width: int, show: Callable[[int], str] = str, signed: bool = False) -> Field:
    return Field(((place, width, 0),), show, signed)


FIELDS = {
    **{name: _bits(place, 5, X_NAMES.__getitem__) for name, place in (("rd", 7), ("rs1", 15), ("rs2", 20))},
    **{name: _bits(at, 5, F_NAMES.__getitem__) for name, at in (("fd", 7), ("fs1", 15), ("fs2", 20), ("fs3", 27))},
    **{name: _bits(at, 5, "v{}".format) for name, at in (("vd", 7), ("vs3", 7), ("vs1", 15), ("vs2", 20))},
    "imm": _bits(20, 12, signed=True),
    "offset": Field(((7, 5, 0), (25, 7, 5)), signed=True),
    "upper": _bits(12, 20, hex),
    "shamt": _bits(20, 6, hex),
    "shamtw": _bits(20, 5, hex),
    "near": Field(((8, 4, 1), (25, 6, 5), (7, 1, 11), (31, 1, 12)), signed=True),
    "far": Field(((21, 10, 1), (20, 1, 11), (12, 8, 12), (31, 1, 20)), signed=True),
    "rm": _bits(12, 3, lambda mode: ROUNDING_NAMES.get(mode, "unknown")),
    "order": _bits(25, 2, ("", ".rl", ".aq", ".aqrl").__getitem__),
    "pred": _bits(24, 4, _show_accesses),
    "succ": _bits(20, 4, _show_accesses),
    "csr": _bits(20, 12, lambda number: CSR_NAMES.get(number, hex(number))),
    "uimm": _bits(15, 5),
    "simm": _bits(15, 5, signed=True),
    "vtype": _bits(20, 11, _show_vtype),
    "ivtype": _bits(20, 10, _show_vtype),
    "vm": _bits(25, 1, ("v0.t", "").__getitem__),
}


class Kind(IntEnum):
    """How an instruction's effect is to be read."""

    COMPUTE = auto()  # the value of the first operand
    LOAD = auto()  # the same, from the `value` in memory
    STORE = auto()  # the value for memory
    ATOMIC = auto()  # the value for memory, from the `old` one, which goes to rd
    RESERVE = auto()
    CONDITIONAL = auto()
    BRANCH = auto()  # whether it is taken
    JUMP = auto()  # the target; rd gets the next instruction's address
    CSR = auto()  # the CSR's value, from the `old` one, which goes to rd
    FENCE = auto()
    TRAP = auto()
    CONFIGURE = auto()  # the vector length asked for
    VECTOR = auto()  # a lane of the destination: see `vector_table`
    VECTOR_MEMORY = auto()  # the address of lane i


class Cost(IntEnum):
    PLAIN = auto()
    DIVIDE = auto()
    BY_ELEMENT = auto()


@dataclass(frozen=True, eq=False)
class Instruction:
    name: str
    match: int  # the bits that no operand covers
    operands: str  # as the assembler takes them, with the names of FIELDS
    kind: Kind
    effect: str  # an expression in the subset
    types: str = ""  # a scalar access's `struct` code, or the types of a vector instruction's operands
    cost: Cost = Cost.PLAIN

    @cached_property
    def fields(self) -> tuple[str, ...]:
        ordered = ("order",) if self.kind in (Kind.ATOMIC, Kind.RESERVE, Kind.CONDITIONAL) else ()
        return (*(word for word in WORD.findall(self.operands) if word in FIELDS), *ordered)

    @cached_property
    def mask(self) -> int:
        return 0xFFFFFFFF - sum(FIELDS[name].mask for name in self.fields)


@dataclass(frozen=True)
class Decoded:
    instruction: Instruction
    fields: dict[str, int]
