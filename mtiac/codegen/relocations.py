"""The RISC-V relocations that LLVM emits for static code without linker relaxation."""

from collections.abc import Callable
from typing import NamedTuple

from mtiac.target.elf import Relocation, Section
from mtiac.target.errors import CompileError


class Rule(NamedTuple):
    bytes: int
    patch: Callable[[int, int, int], int]  # (old bits, the target's address, the place's address) -> new bits


def _upper(value: int) -> int:
    """The U-type immediate, rounded so that adding the sign-extended low twelve bits gives `value`."""
    return (value + 0x800) & 0xFFFFF000


def _i_type(value: int) -> int:
    return (value & 0xFFF) << 20


def _s_type(value: int) -> int:
    return (value & 0xFE0) << 20 | (value & 0x1F) << 7


def _auipc_jalr(distance: int) -> int:
    return _upper(distance) | _i_type(distance) << 32


RULES = {
    1: Rule(4, lambda old, target, place: target),  # R_RISCV_32
    2: Rule(8, lambda old, target, place: target),  # R_RISCV_64
    19: Rule(8, lambda old, target, place: old | _auipc_jalr(target - place)),  # R_RISCV_CALL_PLT
    26: Rule(4, lambda old, target, place: old | _upper(target)),  # R_RISCV_HI20
    27: Rule(4, lambda old, target, place: old | _i_type(target)),  # R_RISCV_LO12_I
    28: Rule(4, lambda old, target, place: old | _s_type(target)),  # R_RISCV_LO12_S
}


def relocate(section: Section, start: int, relocation: Relocation, symbol_address: int) -> None:
    """Apply a relocation of the input section that now lies `start` bytes into `section`."""
    if relocation.kind not in RULES:
        raise CompileError(f"cannot link {section.name}: it has a RISC-V relocation of type {relocation.kind}")
    size, patch = RULES[relocation.kind]
    at = start + relocation.offset
    old = int.from_bytes(section.data[at : at + size], "little")
    new = patch(old, symbol_address + relocation.addend, section.address + at)
    section.data[at : at + size] = (new % 256**size).to_bytes(size, "little")
