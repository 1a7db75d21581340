"""Gives each core the stack that its code needs. That is known only once LLVM has spilled its registers."""

import struct
from collections.abc import Sequence
from dataclasses import replace

from mtiac.target.elf import SHF_EXECINSTR, Object, align
from mtiac.target.errors import CompileError
from mtiac.target.machine import Machine, with_keys
from mtiac.target.metadata import STACK_ALIGNMENT, Metadata

_SP = 2
_LUI, _SUB = 0x37, 0x40000033
_ADDI, _SLLI, _ANDI, _ADDIW = 0x13, 0x1013, 0x7013, 0x1B  # an opcode with its funct3
_NARROWEST = 16  # bytes of a vector register
_LIBRARY_FRAME = 64  # for a call into runtime.ll


class StacksDoNotFit(CompileError):
    def __init__(self, kernel: str, needed: int, machine: Machine) -> None:
        super().__init__(
            f"{kernel} needs {needed:,} bytes of stack, and its blocks leave less of the {machine.local.bytes:,} "
            "bytes of local memory",
            hint="raise the machine's local.bytes or lower its vector.register_bytes, or split the kernel",
        )
        self._room, self._needed = machine.local.bytes - needed, needed

    def leaving_room(self, planned: Machine) -> Machine:
        """A machine for the passes to plan for in place of `planned`, so that the stacks come nearer to fitting."""
        if self._room >= self._needed:
            return with_keys(planned, {"local.bytes": self._room})
        if planned.vector.register_bytes > _NARROWEST:  # shorter vectors take fewer registers, so fewer are spilled
            return with_keys(planned, {"vector.register_bytes": max(planned.vector.register_bytes // 4, _NARROWEST)})
        raise self


def with_fitting_stacks(metadata: Metadata, objects: Sequence[Object], machine: Machine) -> Metadata:
    """A stack that is too small for its entry's object moves to the free end of local memory."""
    entries, used = [], metadata.local_bytes
    for entry, code in zip(metadata.entries, objects, strict=True):
        if (needed := frame_bytes(code) + _LIBRARY_FRAME) > entry.stack_bytes:
            # With a quarter to spare for the kernel's C, whose frames come out a little different.
            size = align(needed + needed // 4, STACK_ALIGNMENT)
            entry = replace(entry, stack_offset=align(used, STACK_ALIGNMENT), stack_bytes=size)
            used = entry.stack_offset + size
        entries.append(entry)
    if used > max(machine.local.bytes, metadata.local_bytes):
        raise StacksDoNotFit(metadata.kernel, used - metadata.local_bytes, machine)
    return replace(metadata, entries=tuple(entries), local_bytes=used)


def frame_bytes(code: Object) -> int:
    """The sum of the steps by which the code lowers `sp`. Compiled kernels have no recursion and no dynamic frames."""
    text = b"".join(section.data for section in code.sections if section.flags & SHF_EXECINSTR)
    total, constants = 0, [0] * 32  # a large step is put together in a register just before it is taken
    for (word,) in struct.iter_unpack("<i", text):
        kind, target, source, number = word & 0x707F, word >> 7 & 31, word >> 15 & 31, word >> 20
        if target == source == _SP:
            if kind in (_ADDI, _ANDI):  # the second aligns it
                total += max(-number, 0)
            elif word & 0xFE00707F == _SUB:
                total += constants[number & 31]
        elif target and word & 0x7F == _LUI:
            constants[target] = word & ~0xFFF
        elif target and kind in (_ADDI, _ADDIW):
            constants[target] = constants[source] + number
        elif target and kind == _SLLI:
            constants[target] = (constants[source] << (number & 63)) % 2**64
    return total
