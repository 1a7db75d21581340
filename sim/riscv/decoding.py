"""Turns a word into an `Op`, by the instruction table."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from functools import cache

from mtiac.sim.native.language import Record, constant, generated, outline
from mtiac.sim.riscv.instruction import CSR_NAMES, FIELDS, ROUNDING_NAMES, WORD, Cost, Csr, Instruction, Kind
from mtiac.sim.riscv.isa import INSTRUCTIONS, disassemble
from mtiac.sim.riscv.vector_table import CONTIGUOUS, INDEXED, STRIDED

FLOATS = 32  # the float registers follow the others
NONE = -1
ONE_BY_ONE = {"csrs", "count", "pick", "high", "quotient", "unsigned_quotient", "classify"}  # not worth `lanes`
_NOT_BY_WORD = ONE_BY_ONE | {"v0", "to_integer", "from_integer", "below"}
_UNIMP = 0xC0001073  # a write to a read-only CSR, which is how LLVM traps


class Lanes(IntEnum):
    """What a vector operand's lanes are: the first letter of its type."""

    ABSENT, UNSIGNED, SIGNED, FLOAT, RAW, MASK, PACKED, WHOLE, SCALAR = map(ord, "-usfrmpwx")


class Extent(IntEnum):
    LENGTH, FIRST, ALL = range(3)


class Addressing(IntEnum):
    CONTIGUOUS, STRIDED, INDEXED = range(3)


class Problem(IntEnum):
    NONE, UNKNOWN, TRAP, CSR = range(4)


REASONS = ("", "it is not an instruction of these cores", "it is a trap", "that CSR is absent or read-only")


class Group(Record):
    """A vector instruction's operand. `vector_unit` works out the last four for each configuration."""

    lanes: Lanes
    scale: int  # the log of its elements' size over SEW
    fixed: int  # or else their bytes, or its whole registers
    extent: Extent
    register: int  # NONE if it is in no vector register
    size: int
    registers: int
    count: int  # of lanes
    bits: int  # that those take

    def __init__(self, code: int, register: int) -> None:
        self.lanes, self.extent, self.fixed, self.scale = code & 0xFF, code >> 8 & 3, code >> 10 & 15, code >> 14  # type: ignore[assignment]
        self.register = register


class Op(Record):
    """A decoded instruction. Absent scalar registers are x0."""

    kind: Kind
    effect: int
    word_effect: int  # zero if it has none
    rd: int
    rs1: int
    rs2: int
    rs3: int
    imm: int  # whichever immediate it has
    sources: int  # a bit for each scalar register that it reads
    is_special: bool  # it has a problem, or needs the vector unit
    cost: Cost
    size: int  # of a scalar access, or of the float format
    is_signed: bool
    rm: int
    csr: int
    writes_csr: bool
    vtype: int
    is_indirect: bool  # it has an rs1, even if that is x0
    word: int
    problem: Problem

    d: Group
    a: Group
    b: Group
    vd: int
    vs1: int
    vs2: int
    is_masked: bool
    reads_v0: bool
    reads_d: bool
    segments: int  # of a vector access
    configured: tuple[int, int]  # the vtype and vl for which its groups and its cycles hold
    cycles: int

    def cannot_run(self, pc: int, reason: str) -> str:
        return f"cannot run `{disassemble(self.word, pc)}`: {reason}"


@cache
def effects(is_vector: bool) -> dict[tuple[str, str], int]:
    """A number for each effect, with how its result is made: by `lane`, by a `fold`, or as a `scalar`."""
    keys = [_effect_of(each) for each in INSTRUCTIONS if (each.kind is Kind.VECTOR) == is_vector]
    return {key: number for number, key in enumerate(dict.fromkeys(keys))}


@cache
def word_effects() -> dict[tuple[str, str], int]:
    """A number for each effect, with its types, that makes a lane from lanes of that width and place alone."""
    rows = [each for each in INSTRUCTIONS if each.kind is Kind.VECTOR and {*each.types} <= {*"usfr- "}]
    keys = [(each.effect, each.types) for each in rows if not {*WORD.findall(each.effect)} & _NOT_BY_WORD]
    return {key: number for number, key in enumerate(dict.fromkeys(keys), 1)}


def _effect_of(row: Instruction) -> tuple[str, str]:
    if row.kind is not Kind.VECTOR or row.types.startswith("x"):
        return row.effect * (row.kind is not Kind.VECTOR_MEMORY), "scalar"
    return row.effect, "fold" if row.types.endswith("[0]") else "lane"


def _type_code(type: str) -> int:
    extent, scale = {"[0]": Extent.FIRST, "[:]": Extent.ALL}.get(type[-3:], 0), type[1:].partition("[")[0]
    fixed = int(scale) // (1 if type[0] == "w" else 8) if scale.isdigit() else 0
    return ord(type[0]) | extent << 8 | fixed << 10 | {"*2": 1, "/2": -1, "/4": -2, "/8": -3}.get(scale, 0) << 14


_MASK, _MATCH, _KIND, _COST, _EFFECT, _FIELDS, _SIZE, _TRAITS, _WORD_EFFECT, _TYPES = range(10)
_COLUMNS = _TYPES + 3
_SIGNED, _READS_V0, _READS_D, _ALWAYS_WRITES = (1 << bit for bit in range(4))


@constant
def _rows() -> Iterator[int]:
    for row in INSTRUCTIONS:
        types, names, effect = ["-"] * 3, WORD.findall(row.effect), effects(row.kind is Kind.VECTOR)[_effect_of(row)]
        if row.kind is Kind.VECTOR_MEMORY:
            size, types[:2] = int(row.types[0]), row.types.split()[1:]
            effect = (CONTIGUOUS, STRIDED, INDEXED).index(row.effect)
        elif row.kind is Kind.VECTOR:
            size, types = 0, row.types.split()
        else:
            size = struct.calcsize(row.types)
        yield from (row.mask, row.match, row.kind, row.cost, effect)
        yield from (sum(1 << bit for bit, name in enumerate(FIELDS) if name in row.fields), size)
        traits = row.types.islower(), row.operands.endswith("v0"), "d" in names or "D" in names, "old" not in names
        yield sum(trait << bit for bit, trait in enumerate(traits))
        yield word_effects().get((row.effect, row.types), 0)
        yield from map(_type_code, types)


@constant
def _csr_numbers() -> list[int]:
    return list(CSR_NAMES)


@constant
def _rounding_modes() -> list[int]:
    return [mode in ROUNDING_NAMES for mode in range(8)]


_HOMES = {
    **{name: f"op.{name} = {{}}" for name in ("rd", "rs2", "rm", "csr", "vd", "vs1", "vs2", "vtype")},
    **{f"f{name}": f"op.r{name} = {FLOATS} + ({{}})" for name in ("d", "s1", "s2", "s3")},
    **dict.fromkeys(("order", "pred", "succ"), "pass"),
    "rs1": "op.rs1, op.is_indirect = {}, True",
    "vs3": "op.vd = {}",
    "ivtype": "op.vtype = {}",
    "vm": "op.is_masked = not ({})",
}


def _field_lines() -> Iterator[str]:
    for bit, (name, field) in enumerate(FIELDS.items()):
        value = " | ".join(f"(op.word >> {place} & {2**width - 1}) << {shift}" for place, width, shift in field.pieces)
        unused = 64 - max(width + shift for _, width, shift in field.pieces)
        value = f"({value}) << {unused} >> {unused}" if field.signed else value
        yield f"if present >> {bit} & 1: {_HOMES.get(name, 'op.imm = {}').format(value)}"


@generated(_field_lines)
def _read_fields(op: Op, present: int) -> None: ...


@outline
def decode_op(word: int) -> Op:
    op, rows = Op(), _rows()
    op.word, op.problem, op.is_special = word, Problem.UNKNOWN, True
    op.vd = op.vs1 = op.vs2 = op.vtype = NONE
    for at in range(0, len(rows), _COLUMNS):
        if word & rows[at + _MASK] == rows[at + _MATCH]:
            _fill_in(op, at)
            break
    return op


def _fill_in(op: Op, at: int) -> None:
    row = _rows()[at : at + _COLUMNS]
    op.kind, op.cost, op.effect, op.size = row[_KIND], row[_COST], row[_EFFECT], row[_SIZE]  # type: ignore[assignment]
    _read_fields(op, row[_FIELDS])
    op.sources, op.is_signed = (1 << op.rs1 | 1 << op.rs2 | 1 << op.rs3) & -2, bool(row[_TRAITS] & _SIGNED)
    op.writes_csr = bool(row[_TRAITS] & _ALWAYS_WRITES or op.rs1 or op.imm)
    if op.kind in (Kind.VECTOR, Kind.VECTOR_MEMORY):
        op.d, op.a, op.b = Group(row[_TYPES], op.vd), Group(row[_TYPES + 1], op.vs2), Group(row[_TYPES + 2], op.vs1)
        op.reads_v0, op.reads_d = bool(op.is_masked or row[_TRAITS] & _READS_V0), bool(row[_TRAITS] & _READS_D)
        op.segments, op.configured = max(op.size, 1), (0, NONE)
        op.word_effect = 0 if op.is_masked else row[_WORD_EFFECT]
    op.problem = _problem(op)
    op.is_special = bool(op.problem or op.kind >= Kind.CONFIGURE or op.csr >= Csr.VSTART)


def _problem(op: Op) -> Problem:
    if not _rounding_modes()[op.rm]:
        return Problem.UNKNOWN
    if op.kind == Kind.TRAP or op.word == _UNIMP:
        return Problem.TRAP
    for number in _csr_numbers():
        if op.kind != Kind.CSR or (op.csr == number and not (number >= Csr.VL and op.writes_csr)):
            return Problem.NONE
    return Problem.CSR
