"""Writes tiny RISC-V programs for the simulator's tests, and launches them."""

import struct
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from mtiac.sim.interface import Buffer
from mtiac.sim.launch import simulate
from mtiac.sim.riscv.instruction import FIELDS
from mtiac.sim.riscv.isa import INSTRUCTIONS
from mtiac.target import elf, registers
from mtiac.target.commands import COMMANDS, OPERAND_REGISTERS, SIZES, STRIDES, Unit
from mtiac.target.machine import default_machine
from mtiac.target.metadata import SECTION, Entry, Metadata, Parameter
from mtiac.target.registers import AMOUNT, CODE_BASE, DEFINITION, FORM, ISSUE, RANGE, Control, Element, Register, Space

ZERO, RA, SP, T0, T1, T2, A0, A1, A2, A3, S2 = 0, 1, 2, 5, 6, 7, 10, 11, 12, 13, 18
X, Y, Z = 0x1000_0000, 0x2000_0000, 0x3000_0000  # where `launch` puts its arrays
BY_NAME = {instruction.name: instruction for instruction in INSTRUCTIONS}
FP32 = Element.FP32


def machine(pes=1, **tables):
    """The default machine cut down to a row of PEs, with no launch cost, and with the keys that `tables` sets."""
    tables = {"chip": {"rows": 1, "columns": pes, "launch_cycles": 0}} | tables
    base = default_machine()
    return replace(base, **{name: replace(getattr(base, name), **keys) for name, keys in tables.items()})


def operand(space, at=0, element=FP32, pitch=0, flag=False, cb=0):
    return at, FORM.pack(cb=cb, space=space, element=element, flag=flag, pitch=pitch)


def scratch(at, element=FP32, pitch=0, flag=False):
    return operand(Space.SCRATCH, at, element, pitch, flag)


def front(cb, at=0, element=FP32, pitch=0):
    return operand(Space.FRONT, at, element, pitch, cb=cb)


def back(cb, at=0, element=FP32, pitch=0):
    return operand(Space.BACK, at, element, pitch, cb=cb)


def banks(at=0, element=FP32, pitch=0):
    return operand(Space.BANKS, at, element, pitch)


def number(value):
    return operand(Space.IMMEDIATE, int(np.float32(value).view(np.uint32)))


ABSENT = operand(Space.NONE)


class Code:
    """One core's instructions. Until it branches, loads or blocks, its nth instruction ends at cycle n."""

    def __init__(self):
        self.words = []

    def op(self, name, **fields):
        word = BY_NAME[name].match
        for field, value in fields.items():
            for place, width, shift in FIELDS[field].pieces:
                word |= (value >> shift & (1 << width) - 1) << place
        self.words.append(word)

    def li(self, rd, value):
        low = (value + 2048) % 4096 - 2048
        if value != low:
            self.li(rd, value - low >> 12)
            self.op("slli", rd=rd, rs1=rd, shamt=12)
        self.op("addi", rd=rd, rs1=ZERO if value == low else rd, imm=low)

    def until(self, cycle):
        """Idles so that the next instruction is the one that ends at `cycle`."""
        assert len(self.words) < cycle
        while len(self.words) < cycle - 1:
            self.op("addi")

    @contextmanager
    def repeat(self, count):
        self.li(S2, count)
        top = len(self.words)
        yield
        self.op("addi", rd=S2, rs1=S2, imm=-1)
        self.branch("bne", S2, ZERO, top)

    def branch(self, name, rs1, rs2, to):
        self.op(name, rs1=rs1, rs2=rs2, near=4 * (to - len(self.words)))

    def return_unless_pe(self, pe):
        self.li(T0, pe)
        self.branch("beq", A1, T0, len(self.words) + 2)
        self.op("jalr", rs1=RA)

    def write(self, address, value, at=None, per_pe=0):
        self.li(T0, value)
        if per_pe:
            self.li(T1, per_pe)
            self.op("mul", rd=T1, rs1=T1, rs2=A1)
            self.op("add", rd=T0, rs1=T0, rs2=T1)
        if at:
            self.until(at)
        self.op("sd", rs1=ZERO, rs2=T0, offset=address)

    def control(self, control, value, at=None):
        self.write(registers.control_address(control), value, at)

    def read(self, control):
        """Leaves the value in A2."""
        self.op("ld", rd=A2, rs1=ZERO, imm=registers.control_address(control))

    def prepare(self, context, sizes=(), strides=(), per_pe=0, **values):
        """Sets operands, and other registers by their names. Sizes are innermost first, and those left out are 1."""
        settings = dict(zip(SIZES, [*sizes, 1, 1, 1], strict=False)) | dict(zip(STRIDES, strides, strict=False))
        for name, value in values.items():
            if name in OPERAND_REGISTERS:
                settings |= zip(OPERAND_REGISTERS[name], value, strict=True)
            else:
                settings[Register[name.upper()]] = value
        for register, value in settings.items():
            address = registers.register_address(context, register)
            self.write(address, value, per_pe=per_pe if register is Register.ADDRESS else 0)

    def issue(self, name, context=0, at=None, step=False):
        self.control(Control.ISSUE, ISSUE.pack(context=context, step=step, opcode=COMMANDS[name].opcode), at)

    def command(self, name, *sizes, at=None, **values):
        self.prepare(0, sizes, **values)
        self.issue(name, at=at)

    def load(self, out, address, size, **values):
        """A DMA of consecutive bytes, for an operand of FP32."""
        self.command("dma.in", size // 4, out=out, address=address, strides=[4], **values)

    def store(self, address, a, size, **values):
        self.command("dma.out", size // 4, a=a, address=address, strides=[4], **values)

    def define(self, cb, offset, size):
        self.control(Control.CB_DEFINE, DEFINITION.pack(cb=cb, offset=offset, bytes=size))

    def push(self, cb, size, at=None):
        self.control(Control.CB_PUSH, AMOUNT.pack(cb=cb, bytes=size), at)

    def pop(self, cb, size, at=None):
        self.control(Control.CB_POP, AMOUNT.pack(cb=cb, bytes=size), at)

    def wait_cb(self, control, cb, size):
        self.control(Control.CB_SELECT, AMOUNT.pack(cb=cb, bytes=size))
        self.read(control)

    def wait_scratch(self, control, offset, size):
        self.control(Control.SCRATCH_SELECT, RANGE.pack(offset=offset, bytes=size))
        self.read(control)

    def drain(self, *units):
        self.control(Control.DRAIN, sum(1 << unit for unit in units or Unit))

    def copy_word(self, source, target):
        """The core's own load and store. An address of None means the one in A2."""
        for name, address, fields in (("lw", source, {"rd": A3}), ("sw", target, {"rs2": A3})):
            if address is not None:
                self.li(T0, address)
            self.op(name, rs1=A2 if address is None else T0, **fields)


def build(*codes, parameters=0, **metadata):
    """An ELF in which core n runs the nth code, and then returns."""
    text = elf.Section(".text", flags=elf.SHF_ALLOC | elf.SHF_EXECINSTR, alignment=4, address=CODE_BASE)
    symbols, entries = [], []
    for core, code in enumerate(codes):
        if code:
            symbols.append(elf.Symbol(f"core{core}", 1, elf.STT_FUNC, text, len(text.data), 0))
            entries.append(Entry(core, f"core{core}", 390_000 // 16 * 16 + 1024 * core, 1024))
            text.data += struct.pack(f"<{len(code.words) + 1}I", *code.words, BY_NAME["jalr"].match | RA << 15)
    names = tuple(Parameter(f"p{index}", "i64") for index in range(parameters))
    note = Metadata("tiny", names, tuple(entries), 393_216, **metadata).to_json()
    return elf.write_executable([text, elf.Section(SECTION, bytearray(note.encode()))], symbols, CODE_BASE)


def buffer(name, address, array, **options):
    return Buffer(name, address, array.reshape(-1).view(np.uint8), **options)


def launch(codes, *arrays, on=None, dram="", buffers=(), settings=None, find_buffer=None, programs=1, **metadata):
    """Runs one code, or a pair, with the arrays named x, y and z at X, Y and Z."""
    placed = zip("xyz", (X, Y, Z), arrays, strict=False)
    buffers = [*(buffer(name, address, array, in_dram=name in dram) for name, address, array in placed), *buffers]
    image = build(*(codes if isinstance(codes, tuple) else [codes]), **metadata)
    return simulate(image, (programs, 1, 1), [], buffers, on or machine(), settings, find_buffer)


def zeros(size):
    return np.zeros(size, np.uint8)
