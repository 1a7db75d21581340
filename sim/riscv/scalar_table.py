"""RV64IMAFD, Zfh and Zicsr.

An effect names operands, `pc`, and what `effects` imports for it.

Integers have 64 bits and wrap. Float registers hold bits, with ones above a narrow value.
"""

import struct
from collections.abc import Iterator

from mtiac.sim.riscv.instruction import Cost, Instruction, Kind

LOAD, LOAD_FP, MISC_MEM, OP_IMM, AUIPC, OP_IMM_32 = 0x03, 0x07, 0x0F, 0x13, 0x17, 0x1B
STORE, STORE_FP, AMO, OP, LUI, OP_32 = 0x23, 0x27, 0x2F, 0x33, 0x37, 0x3B
MADD, MSUB, NMSUB, NMADD, OP_FP, OP_V = 0x43, 0x47, 0x4B, 0x4F, 0x53, 0x57
BRANCH, JALR, JAL, SYSTEM = 0x63, 0x67, 0x6F, 0x73


def _bits(opcode: int, funct3: int = 0, funct7: int = 0, rs2: int = 0) -> int:
    return funct7 << 25 | rs2 << 20 | funct3 << 12 | opcode


def _register(name: str, opcode: int, funct3: int, funct7: int, effect: str, cost: Cost = Cost.PLAIN) -> Instruction:
    return Instruction(name, _bits(opcode, funct3, funct7), "rd,rs1,rs2", Kind.COMPUTE, effect, cost=cost)


def _immediate(name: str, opcode: int, funct3: int, effect: str, field: str = "imm", funct7: int = 0) -> Instruction:
    return Instruction(name, _bits(opcode, funct3, funct7), f"rd,rs1,{field}", Kind.COMPUTE, effect)


def _branch(name: str, funct3: int, effect: str) -> Instruction:
    return Instruction(name, _bits(BRANCH, funct3), "rs1,rs2,near", Kind.BRANCH, effect)


def _load(name: str, funct3: int, code: str) -> Instruction:
    return Instruction(name, _bits(LOAD, funct3), "rd,imm(rs1)", Kind.LOAD, "value", code)


def _store(name: str, funct3: int, code: str) -> Instruction:
    return Instruction(name, _bits(STORE, funct3), "rs2,offset(rs1)", Kind.STORE, "rs2", code)


BASE = (
    Instruction("lui", LUI, "rd,upper", Kind.COMPUTE, "word(upper << 12)"),
    Instruction("auipc", AUIPC, "rd,upper", Kind.COMPUTE, "pc + word(upper << 12)"),
    Instruction("jal", JAL, "rd,far", Kind.JUMP, "pc + far"),
    Instruction("jalr", JALR, "rd,imm(rs1)", Kind.JUMP, "(rs1 + imm) & -2"),
    _branch("beq", 0, "rs1 == rs2"),
    _branch("bne", 1, "rs1 != rs2"),
    _branch("blt", 4, "rs1 < rs2"),
    _branch("bge", 5, "rs1 >= rs2"),
    _branch("bltu", 6, "below(rs1, rs2)"),
    _branch("bgeu", 7, "not below(rs1, rs2)"),
    _load("lb", 0, "b"),
    _load("lh", 1, "h"),
    _load("lw", 2, "i"),
    _load("ld", 3, "q"),
    _load("lbu", 4, "B"),
    _load("lhu", 5, "H"),
    _load("lwu", 6, "I"),
    _store("sb", 0, "B"),
    _store("sh", 1, "H"),
    _store("sw", 2, "I"),
    _store("sd", 3, "q"),
    _immediate("addi", OP_IMM, 0, "rs1 + imm"),
    _immediate("slti", OP_IMM, 2, "rs1 < imm"),
    _immediate("sltiu", OP_IMM, 3, "below(rs1, imm)"),
    _immediate("xori", OP_IMM, 4, "rs1 ^ imm"),
    _immediate("ori", OP_IMM, 6, "rs1 | imm"),
    _immediate("andi", OP_IMM, 7, "rs1 & imm"),
    _immediate("slli", OP_IMM, 1, "rs1 << shamt", "shamt"),
    _immediate("srli", OP_IMM, 5, "shift_right(rs1, shamt)", "shamt"),
    _immediate("srai", OP_IMM, 5, "rs1 >> shamt", "shamt", 0x20),
    _immediate("addiw", OP_IMM_32, 0, "word(rs1 + imm)"),
    _immediate("slliw", OP_IMM_32, 1, "word(rs1 << shamtw)", "shamtw"),
    _immediate("srliw", OP_IMM_32, 5, "word((rs1 & 0xFFFFFFFF) >> shamtw)", "shamtw"),
    _immediate("sraiw", OP_IMM_32, 5, "word(rs1) >> shamtw", "shamtw", 0x20),
    _register("add", OP, 0, 0, "rs1 + rs2"),
    _register("sub", OP, 0, 0x20, "rs1 - rs2"),
    _register("sll", OP, 1, 0, "rs1 << (rs2 & 63)"),
    _register("slt", OP, 2, 0, "rs1 < rs2"),
    _register("sltu", OP, 3, 0, "below(rs1, rs2)"),
    _register("xor", OP, 4, 0, "rs1 ^ rs2"),
    _register("srl", OP, 5, 0, "shift_right(rs1, rs2 & 63)"),
    _register("sra", OP, 5, 0x20, "rs1 >> (rs2 & 63)"),
    _register("or", OP, 6, 0, "rs1 | rs2"),
    _register("and", OP, 7, 0, "rs1 & rs2"),
    _register("addw", OP_32, 0, 0, "word(rs1 + rs2)"),
    _register("subw", OP_32, 0, 0x20, "word(rs1 - rs2)"),
    _register("sllw", OP_32, 1, 0, "word(rs1 << (rs2 & 31))"),
    _register("srlw", OP_32, 5, 0, "word((rs1 & 0xFFFFFFFF) >> (rs2 & 31))"),
    _register("sraw", OP_32, 5, 0x20, "word(rs1) >> (rs2 & 31)"),
    Instruction("fence", MISC_MEM, "pred,succ", Kind.FENCE, ""),
    Instruction("fence.tso", 0x833 << 20 | MISC_MEM, "", Kind.FENCE, ""),
    Instruction("ecall", SYSTEM, "", Kind.TRAP, ""),
    Instruction("ebreak", _bits(SYSTEM, rs2=1), "", Kind.TRAP, ""),
    Instruction("csrrw", _bits(SYSTEM, 1), "rd,csr,rs1", Kind.CSR, "rs1"),
    Instruction("csrrs", _bits(SYSTEM, 2), "rd,csr,rs1", Kind.CSR, "old | rs1"),
    Instruction("csrrc", _bits(SYSTEM, 3), "rd,csr,rs1", Kind.CSR, "old & ~rs1"),
    Instruction("csrrwi", _bits(SYSTEM, 5), "rd,csr,uimm", Kind.CSR, "uimm"),
    Instruction("csrrsi", _bits(SYSTEM, 6), "rd,csr,uimm", Kind.CSR, "old | uimm"),
    Instruction("csrrci", _bits(SYSTEM, 7), "rd,csr,uimm", Kind.CSR, "old & ~uimm"),
)

MULTIPLY = (
    _register("mul", OP, 0, 1, "rs1 * rs2"),
    _register("mulh", OP, 1, 1, "high(wide(rs1) * rs2, 64)"),
    _register("mulhsu", OP, 2, 1, "high(rs1 * unsigned(rs2), 64)"),
    _register("mulhu", OP, 3, 1, "high(unsigned(rs1) * unsigned(rs2), 64)"),
    _register("div", OP, 4, 1, "quotient(rs1, rs2)", Cost.DIVIDE),
    _register("divu", OP, 5, 1, "unsigned_quotient(rs1, rs2)", Cost.DIVIDE),
    _register("rem", OP, 6, 1, "rs1 - rs2 * quotient(rs1, rs2)", Cost.DIVIDE),
    _register("remu", OP, 7, 1, "rs1 - rs2 * unsigned_quotient(rs1, rs2)", Cost.DIVIDE),
    _register("mulw", OP_32, 0, 1, "word(rs1 * rs2)"),
    _register("divw", OP_32, 4, 1, "word(quotient(word(rs1), word(rs2)))", Cost.DIVIDE),
    _register("divuw", OP_32, 5, 1, "word(quotient(rs1 & 0xFFFFFFFF, rs2 & 0xFFFFFFFF))", Cost.DIVIDE),
    _register("remw", OP_32, 6, 1, "word(rs1 - rs2 * quotient(word(rs1), word(rs2)))", Cost.DIVIDE),
    _register("remuw", OP_32, 7, 1, "word(rs1 - rs2 * quotient(rs1 & 0xFFFFFFFF, rs2 & 0xFFFFFFFF))", Cost.DIVIDE),
)


def _atomics() -> Iterator[Instruction]:
    """Here rs2 is cut to the access's width and signed, like `old`, and so is the effect."""
    for name, funct5, operands, kind, effect in (
        ("lr", 0x02, "rd,(rs1)", Kind.RESERVE, ""),
        ("sc", 0x03, "rd,rs2,(rs1)", Kind.CONDITIONAL, ""),
        ("amoswap", 0x01, "rd,rs2,(rs1)", Kind.ATOMIC, "rs2"),
        ("amoadd", 0x00, "rd,rs2,(rs1)", Kind.ATOMIC, "old + rs2"),
        ("amoxor", 0x04, "rd,rs2,(rs1)", Kind.ATOMIC, "old ^ rs2"),
        ("amoand", 0x0C, "rd,rs2,(rs1)", Kind.ATOMIC, "old & rs2"),
        ("amoor", 0x08, "rd,rs2,(rs1)", Kind.ATOMIC, "old | rs2"),
        ("amomin", 0x10, "rd,rs2,(rs1)", Kind.ATOMIC, "min(old, rs2)"),
        ("amomax", 0x14, "rd,rs2,(rs1)", Kind.ATOMIC, "max(old, rs2)"),
        ("amominu", 0x18, "rd,rs2,(rs1)", Kind.ATOMIC, "old if below(old, rs2) else rs2"),
        ("amomaxu", 0x1C, "rd,rs2,(rs1)", Kind.ATOMIC, "rs2 if below(old, rs2) else old"),
    ):
        yield Instruction(f"{name}.w", _bits(AMO, 2, funct5 << 2), operands, kind, effect, "i")
        yield Instruction(f"{name}.d", _bits(AMO, 3, funct5 << 2), operands, kind, effect, "q")


_FORMAT_NUMBERS = {"s": 0, "d": 1, "h": 2}
# An integer type's suffix and number, its bytes and whether it is signed, and a register's value as that type.
_INTEGER_TYPES = (
    ("w", 0, "4, True", "word(rs1), True"),
    ("wu", 1, "4, False", "rs1 & 0xFFFFFFFF, False"),
    ("l", 2, "8, True", "rs1, True"),
    ("lu", 3, "8, False", "rs1, False"),
)


def _floats(suffix: str, size_suffix: str, code: str) -> Iterator[Instruction]:
    """One format's instructions. `F` is that format, and `a`, `b` and `c` are the sources without their ones."""
    number, size = _FORMAT_NUMBERS[suffix], struct.calcsize(code)

    def row(name: str, funct5: int, operands: str, effect: str, funct3: int = 0, rs2: int = 0) -> Instruction:
        match = _bits(OP_FP, funct3, funct5 << 2 | number, rs2)
        cost = Cost.DIVIDE if name in ("fdiv.{}", "fsqrt.{}") else Cost.PLAIN
        return Instruction(name.format(suffix), match, operands, Kind.COMPUTE, effect, code, cost)

    width = size.bit_length() - 1
    yield Instruction(f"fl{size_suffix}", _bits(LOAD_FP, width), "fd,imm(rs1)", Kind.LOAD, "value", code)
    yield Instruction(f"fs{size_suffix}", _bits(STORE_FP, width), "fs2,offset(rs1)", Kind.STORE, "fs2", code)
    for name, opcode, sources in (
        ("fmadd", MADD, "a, b, c"),
        ("fmsub", MSUB, "a, b, c ^ sign(F)"),
        ("fnmsub", NMSUB, "a ^ sign(F), b, c"),
        ("fnmadd", NMADD, "a ^ sign(F), b, c ^ sign(F)"),
    ):
        effect = f"fpu.fma(F, rm, {sources})"
        yield Instruction(f"{name}.{suffix}", _bits(opcode, 0, number), "fd,fs1,fs2,fs3,rm", Kind.COMPUTE, effect, code)
    yield row("fadd.{}", 0x00, "fd,fs1,fs2,rm", "fpu.add(F, rm, a, b)")
    yield row("fsub.{}", 0x01, "fd,fs1,fs2,rm", "fpu.subtract(F, rm, a, b)")
    yield row("fmul.{}", 0x02, "fd,fs1,fs2,rm", "fpu.multiply(F, rm, a, b)")
    yield row("fdiv.{}", 0x03, "fd,fs1,fs2,rm", "fpu.divide(F, rm, a, b)")
    yield row("fsqrt.{}", 0x0B, "fd,fs1,rm", "fpu.sqrt(F, rm, a)")
    yield row("fsgnj.{}", 0x04, "fd,fs1,fs2", "with_sign(F, a, b)", 0)
    yield row("fsgnjn.{}", 0x04, "fd,fs1,fs2", "with_sign(F, a, ~b)", 1)
    yield row("fsgnjx.{}", 0x04, "fd,fs1,fs2", "a ^ b & sign(F)", 2)
    yield row("fmin.{}", 0x05, "fd,fs1,fs2", "fpu.minimum(F, rm, a, b)", 0)
    yield row("fmax.{}", 0x05, "fd,fs1,fs2", "fpu.maximum(F, rm, a, b)", 1)
    yield row("fle.{}", 0x14, "rd,fs1,fs2", "fpu.less_equal(F, rm, a, b)", 0)
    yield row("flt.{}", 0x14, "rd,fs1,fs2", "fpu.less(F, rm, a, b)", 1)
    yield row("feq.{}", 0x14, "rd,fs1,fs2", "fpu.equal(F, rm, a, b)", 2)
    yield row("fclass.{}", 0x1C, "rd,fs1", "classify(F, a)", 1)
    yield row(f"fmv.x.{size_suffix}", 0x1C, "rd,fs1", "signed(fs1, F)")
    yield row(f"fmv.{size_suffix}.x", 0x1E, "fd,rs1", "rs1")
    for other, rs2 in _FORMAT_NUMBERS.items():
        if other != suffix:
            effect = f"fpu.convert(F, rm, {other.upper()}, unbox({other.upper()}, fs1))"
            yield row(f"fcvt.{{}}.{other}", 0x08, "fd,fs1,rm", effect, rs2=rs2)
    for integer, rs2, limits, source in _INTEGER_TYPES:
        effect = f"signed(fpu.to_integer(F, rm, a, {limits}), {limits[0]})"
        yield row(f"fcvt.{integer}.{{}}", 0x18, "rd,fs1,rm", effect, rs2=rs2)
        yield row(f"fcvt.{{}}.{integer}", 0x1A, "fd,rs1,rm", f"fpu.from_integer(F, rm, {source})", rs2=rs2)


ATOMIC = tuple(_atomics())
SINGLE = tuple(_floats("s", "w", "I"))
DOUBLE = tuple(_floats("d", "d", "Q"))
HALF = tuple(_floats("h", "h", "H"))
