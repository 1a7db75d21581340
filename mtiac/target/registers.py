"""A core's address map and the Command Processor's registers.

Global addresses equal the host's, so everything private to a PE sits at the top of the 64-bit address space, where no
host pointer does. Addresses are given here as the negative numbers that `lui` and `addi` make. The CP's registers
fill the last 2 KB, so that one `sd value, -offset(zero)` writes any of them.
"""

from dataclasses import dataclass
from enum import IntEnum

CODE_BASE = -(2**29)  # instructions and constants, read-only
LAUNCH_BASE = -(2**28 + 2**27)  # the launch block, read-only: see metadata.LaunchSlot
LOCAL_BASE = -(2**28)  # the PE's local memory
REGISTER_BASE = -2048
REGISTER_BYTES = 8

SCALAR_CORE = 0
VECTOR_CORE = 1
CORE_NAMES = ("scalar_core", "vector_core")  # by those numbers


class Documented(IntEnum):
    """An enumeration whose members carry the sentence that the reference page prints."""

    doc: str

    def __new__(cls, value: int, doc: str = "") -> "Documented":
        member = int.__new__(cls, value)
        member._value_ = value
        member.doc = doc
        return member


class Register(Documented):
    """The registers of one context. They are write-only, start at zero and keep their values."""

    OUT_AT = 0, "Where the result goes: a byte offset in the operand's space."
    A_AT = 1, "Where operand A is, or its bits if it is an immediate."
    B_AT = 2, "Likewise for B."
    C_AT = 3, "Likewise for C."
    OUT_FORM = 4, "The result's form: space, circular buffer, element type, flag and pitch."
    A_FORM = 5, "The form of A."
    B_FORM = 6, "The form of B."
    C_FORM = 7, "The form of C."
    SIZE0 = 8, "Elements in a row; N for the DPE."
    SIZE1 = 9, "Rows; M for the DPE."
    SIZE2 = 10, "Third dimension of a DMA; K for the DPE."
    SIZE3 = 11, "Fourth dimension of a DMA."
    ADDRESS = 12, "Global address of a DMA's first element."
    STRIDE0 = 13, "Global bytes from one element of a row to the next; signed, and may be zero."
    STRIDE1 = 14, "Global bytes from one row to the next."
    STRIDE2 = 15, "Global bytes for a step in the third dimension."
    STRIDE3 = 16, "Global bytes for a step in the fourth dimension."
    PITCH2 = 17, "Local bytes for a step in a DMA's third dimension."
    PITCH3 = 18, "Local bytes for a step in a DMA's fourth dimension."
    INDEX = 19, "The signed row number of an indexed DMA."
    BANK = 20, "The first RE bank that a DPE command fills."
    OUT_STEP = 21, "Added to OUT_AT after an issue that asks to step."
    A_STEP = 22, "Likewise added to A_AT."
    B_STEP = 23, "Likewise added to B_AT."
    C_STEP = 24, "Likewise added to C_AT."
    ADDRESS_STEP = 25, "Likewise added to ADDRESS."


MAX_CONTEXTS = 8
CONTEXT_SLOTS = 28
FIRST_CONTROL = MAX_CONTEXTS * CONTEXT_SLOTS

STEPS = {
    Register.OUT_AT: Register.OUT_STEP,
    Register.A_AT: Register.A_STEP,
    Register.B_AT: Register.B_STEP,
    Register.C_AT: Register.C_STEP,
    Register.ADDRESS: Register.ADDRESS_STEP,
}


class Control(Documented):
    """The registers that a core has once. Writing or reading one makes something happen."""

    ISSUE = 0, "Write an issue word to queue a command. Blocks while the core has too many outstanding."
    CB_DEFINE = 1, "Write a definition word to place a CB in local memory. Repeating a definition changes nothing."
    CB_PUSH = 2, "Write an amount word to advance a CB's write pointer, after this core's earlier commands on it."
    CB_POP = 3, "Write an amount word to advance a CB's read pointer, after this core's earlier commands on it."
    CB_SELECT = 4, "Write an amount word to say what CB_FRONT and CB_BACK wait for."
    CB_FRONT = 5, "Read to wait for that much data, and for this core's commands on it. Gives the data's address."
    CB_BACK = 6, "Read to wait for that much room, and for this core's commands on it. Gives the room's address."
    SCRATCH_SELECT = 7, "Write a range word to say what SCRATCH_READ and SCRATCH_WRITE wait for."
    SCRATCH_READ = 8, "Read to wait until none of this core's commands still has to write that range."
    SCRATCH_WRITE = 9, "Read to wait until none of this core's commands still has to read or write that range."
    DRAIN = 10, "Write a mask of units (bit n for unit n) to wait until this core's commands on them have finished."
    MESSAGE_VALUE = 11, "Write the bits of the next value for PRINT or TRAP."
    PRINT = 12, "Write a message's number to print it with the values given since the last one."
    TRAP = 13, "Write a message's number to stop the launch with it."
    BARRIER = 14, "Write anything to wait until a core of every PE of the launch has. It waits for no command."
    PROGRAM = 15, "Write a program's number as the core begins it. If core 1 writes any, it must write each once."


def register_address(context: int, register: Register) -> int:
    return REGISTER_BASE + (context * CONTEXT_SLOTS + register) * REGISTER_BYTES


def control_address(control: Control) -> int:
    return REGISTER_BASE + (FIRST_CONTROL + control) * REGISTER_BYTES


class Space(Documented):
    """What an operand's offset counts from."""

    NONE = 0, "The operand is absent."
    SCRATCH = 1, "The start of local memory."
    FRONT = 2, "A CB's read pointer. The command waits until the bytes it touches have been pushed."
    BACK = 3, "A CB's write pointer. The command waits until the bytes it touches have been popped."
    IMMEDIATE = 4, "Nothing: the register holds one element's bits, used in every lane."
    BANKS = 5, "The start of the RE's accumulators."


class Element(IntEnum):
    INT8 = 0
    INT16 = 1
    INT32 = 2
    INT64 = 3
    FP16 = 4
    BF16 = 5
    FP32 = 6

    @property
    def bytes(self) -> int:
        return (1, 2, 4, 8, 2, 2, 4)[self]


@dataclass(frozen=True)
class Word:
    """A register's value as named bit fields, lowest first."""

    name: str
    fields: tuple[tuple[str, int], ...]

    def pack(self, **values: int) -> int:
        word = 0
        for name, bits in reversed(self.fields):
            value = int(values.pop(name, 0))
            if not 0 <= value < 1 << bits:
                raise ValueError(f"{name} = {value} does not fit the {bits} bits it has in the {self.name} word")
            word = word << bits | value
        if values:
            raise ValueError(f"the {self.name} word has no field {', '.join(values)}")
        return word

    def unpack(self, word: int) -> tuple[int, ...]:
        values = []
        for _, bits in self.fields:
            values.append(word & (1 << bits) - 1)
            word >>= bits
        return tuple(values)


ISSUE = Word("issue", (("context", 3), ("step", 1), ("opcode", 7)))
# `pitch` is the bytes from row to row; zero repeats one row. The flag makes an SE source repeat the first element of
# each row along it, and tells the DPE that A or B is stored transposed.
FORM = Word("form", (("cb", 4), ("space", 3), ("element", 3), ("flag", 1), ("pitch", 28)))
AMOUNT = Word("amount", (("cb", 4), ("bytes", 28)))
DEFINITION = Word("definition", (("cb", 4), ("bytes", 28), ("offset", 28)))
RANGE = Word("range", (("bytes", 28), ("offset", 28)))
WORDS = (ISSUE, FORM, AMOUNT, DEFINITION, RANGE)
