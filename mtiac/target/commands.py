"""The one table of commands. The compiler, the simulator and the reference page all derive from it.

Opcodes are part of the ELF format: add to the table, never renumber it.
"""

from dataclasses import dataclass
from enum import IntEnum

from mtiac.target.registers import Element, Register


class Unit(IntEnum):
    DMA_IN = 0
    DMA_OUT = 1
    DPE = 2
    SE = 3
    MLU = 4
    RE = 5


# Each operand's two registers: where it is, and its form.
OPERAND_REGISTERS = {
    "out": (Register.OUT_AT, Register.OUT_FORM),
    "a": (Register.A_AT, Register.A_FORM),
    "b": (Register.B_AT, Register.B_FORM),
    "c": (Register.C_AT, Register.C_FORM),
}
SIZES = (Register.SIZE0, Register.SIZE1, Register.SIZE2, Register.SIZE3)
STRIDES = (Register.STRIDE0, Register.STRIDE1, Register.STRIDE2, Register.STRIDE3)

SE_RESULTS = (Element.INT8, Element.FP16, Element.BF16, Element.FP32)
SE_SOURCES = (*SE_RESULTS, Element.INT32)
DPE_ACCUMULATORS = {Element.FP16: Element.FP32, Element.BF16: Element.FP32, Element.INT8: Element.INT32}


@dataclass(frozen=True)
class Command:
    opcode: int
    name: str
    unit: Unit
    operands: tuple[str, ...]
    registers: tuple[Register, ...]  # what it reads besides its operands' registers
    effect: str
    direction: str | None = None  # "right" or "down": a row or a column of PEs carries it out together


_BLOCK = (Register.ADDRESS, *SIZES, *STRIDES)
_LOCAL_BLOCK = (*_BLOCK, Register.PITCH2, Register.PITCH3)
_ROW = (Register.ADDRESS, Register.INDEX, Register.SIZE0, Register.STRIDE0, Register.STRIDE1)
_MATRIX = SIZES[:2]


def _se(opcode: int, name: str, sources: str, effect: str) -> Command:
    return Command(opcode, f"se.{name}", Unit.SE, ("out", *sources), _MATRIX, effect)


def _table(opcode: int, name: str, formula: str = "") -> Command:
    return _se(opcode, name, "a", f"out = {formula or name + '(a)'}")


def _reduction(opcode: int, name: str, lines: str) -> Command:
    place = "out[i, 0] and b[i, 0]" if lines == "row" else "out[0, i] and b[0, i]"
    return _se(opcode, f"{name}_{lines}s", "ab", f"The {name} of each {lines} i of a, seeded with b; uses {place}.")


_LINES = {"right": ("row", "west"), "down": ("column", "north")}


def _broadcast(opcode: int, direction: str) -> Command:
    effect = f"Like dma.in, but one read serves every PE of the {_LINES[direction][0]}."
    return Command(opcode, f"dma.in_{direction}", Unit.DMA_IN, ("out",), _LOCAL_BLOCK, effect, direction)


def _chain(opcode: int, direction: str) -> Command:
    line, before = _LINES[direction]
    effect = f"out = a + the out of the PE to the {before}, so that the last PE of the {line} has the total."
    return Command(opcode, f"re.reduce_{direction}", Unit.RE, ("out", "a"), _MATRIX, effect, direction)


_TABLE = (
    Command(1, "dma.in", Unit.DMA_IN, ("out",), _LOCAL_BLOCK, "Copies a strided global block to out."),
    Command(2, "dma.out", Unit.DMA_OUT, ("a",), _LOCAL_BLOCK, "Copies a to a strided global block."),
    Command(3, "dma.in_row", Unit.DMA_IN, ("out",), _ROW, "Copies the row at ADDRESS + INDEX * STRIDE1 to out."),
    Command(4, "dma.out_row", Unit.DMA_OUT, ("a",), _ROW, "Copies a to the row at ADDRESS + INDEX * STRIDE1."),
    Command(5, "dma.prefetch", Unit.DMA_IN, (), _BLOCK, "Starts caching a block of DRAM in SRAM; sizes are bytes."),
    _broadcast(6, "right"),
    _broadcast(7, "down"),
    Command(
        8,
        "dpe.matmul",
        Unit.DPE,
        ("out", "a", "b", "c"),
        (*SIZES[:3], Register.BANK),
        "Banks = c + a @ b, then drained to out. An absent c is zero; c or out in BANKS means the banks it fills.",
    ),
    _chain(10, "right"),
    _chain(11, "down"),
    Command(12, "mlu.copy", Unit.MLU, ("out", "a"), _MATRIX, "out = a, bit for bit; a pitch of zero repeats a's row."),
    Command(13, "mlu.transpose", Unit.MLU, ("out", "a"), _MATRIX, "out[i, j] = a[j, i]; the sizes are those of out."),
    _se(16, "add", "ab", "out = a + b"),
    _se(17, "sub", "ab", "out = a - b"),
    _se(18, "mul", "ab", "out = a * b"),
    _se(19, "fma", "abc", "out = a * b + c, rounded once"),
    _se(20, "min", "ab", "out = the smaller of a and b; a NaN loses to a number"),
    _se(21, "max", "ab", "out = the larger of a and b; a NaN loses to a number"),
    _se(22, "abs", "a", "out = a with its sign cleared"),
    _se(23, "neg", "a", "out = -a"),
    _se(24, "eq", "ab", "out = 1 if a == b else 0"),
    _se(25, "ne", "ab", "out = 1 if a != b else 0; 1 if either is NaN"),
    _se(26, "lt", "ab", "out = 1 if a < b else 0"),
    _se(27, "le", "ab", "out = 1 if a <= b else 0"),
    _se(28, "select", "abc", "out = b if a != 0 else c; a source of out's type is copied bit for bit"),
    _se(29, "fill", "a", "out = a, bit for bit; both have one type"),
    _se(30, "convert", "a", "out = a"),
    _table(32, "exp"),
    _table(33, "exp2"),
    _table(34, "log"),
    _table(35, "log2"),
    _table(36, "reciprocal", "1 / a"),
    _table(37, "sqrt"),
    _table(38, "rsqrt", "1 / sqrt(a)"),
    _table(39, "sin"),
    _table(40, "cos"),
    _table(41, "erf"),
    _table(42, "tanh"),
    _table(43, "sigmoid", "1 / (1 + exp(-a))"),
    _table(44, "gelu", "a * (1 + erf(a / sqrt(2))) / 2"),
    _reduction(48, "sum", "row"),
    _reduction(49, "min", "row"),
    _reduction(50, "max", "row"),
    _reduction(51, "sum", "column"),
    _reduction(52, "min", "column"),
    _reduction(53, "max", "column"),
)

# The commands that a machine may lack, each with the key that says whether it has it.
OPTIONAL = {"dma.in_row": "fabric.indexed_dma", "dma.out_row": "fabric.indexed_dma", "dma.prefetch": "fabric.prefetch"}
COMMANDS = {command.name: command for command in _TABLE}
BY_OPCODE = {command.opcode: command for command in _TABLE}
