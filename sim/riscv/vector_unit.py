"""The vector registers, and an instruction's view of them under one vtype and vl."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mtiac.sim.riscv.csrs import VL_BITS, VL_MASK, Csrs, element_bytes, max_length
from mtiac.sim.riscv.instruction import Cost, Decoded, IllegalInstruction
from mtiac.target.machine import Machine

Lanes = NDArray[Any]


@dataclass
class VectorState:
    """What one core keeps of the vector unit. `registers` is stale while the core has the unit."""

    csrs: Csrs
    registers: bytes


class VectorUnit:
    """One register file, which the cores of a program take turns to use.

    Copying a core's registers in and out is cheap, and lets all cores share instructions that are bound to NumPy views.
    """

    def __init__(self, machine: Machine, keeps_flags: bool) -> None:
        self.machine, self.keeps_flags = machine, keeps_flags
        self.register_bytes = machine.vector.register_bytes
        self.file = memoryview(bytearray(32 * self.register_bytes))
        self.state = VectorState(Csrs(self.register_bytes, keeps_flags), b"")

    def switch_to(self, state: VectorState) -> None:
        self.state.registers = self.file.tobytes()
        self.file[:] = state.registers
        self.state = state

    def registers_of(self, state: VectorState) -> bytes:
        return self.file.tobytes() if state is self.state else state.registers


class Configured:
    """An instruction under one configuration."""

    def __init__(self, unit: VectorUnit, decoded: Decoded, config: int) -> None:
        self.unit, self.instruction, self.fields = unit, decoded.instruction, decoded.fields
        self.masked = self.fields.get("vm") == 0
        self.vl = config & VL_MASK
        self.vlmax = max_length(config >> VL_BITS, unit.register_bytes)
        self.sew = element_bytes(config >> VL_BITS)  # in bytes

    def require_vtype(self) -> None:
        if not self.vlmax:
            raise IllegalInstruction("vtype is not set to a legal value")

    def lanes(self, register: int, dtype: np.dtype[Any], count: int) -> Lanes:
        """The first elements from a register on."""
        offset = register * self.unit.register_bytes
        if offset + count * dtype.itemsize > len(self.unit.file):
            raise IllegalInstruction("a register group runs past v31")
        return np.frombuffer(self.unit.file, dtype, count, offset)

    def group_registers(self, register: int, dtype: np.dtype[Any]) -> int:
        """How many registers hold VLMAX such elements. Checks that a group of them may start at `register`."""
        count = ceil(self.vlmax * dtype.itemsize / self.unit.register_bytes)
        if count > 8 or register % count:
            raise IllegalInstruction(f"v{register} cannot start a group of {count} registers")
        return count

    def group(self, register: int, dtype: np.dtype[Any]) -> Lanes:
        self.group_registers(register, dtype)
        return self.lanes(register, dtype, self.vlmax)

    def mask_bytes(self, register: int) -> Lanes:
        return self.lanes(register, np.dtype(np.uint8), ceil(self.vl / 8))

    def cycles(self, elements: int, widest_bytes: float) -> int:
        vector = self.unit.machine.vector
        if self.instruction.cost is Cost.BY_ELEMENT:
            cycles = ceil(elements / vector.gather_elements_per_cycle)
        else:
            cycles = ceil(elements * widest_bytes / vector.bytes_per_cycle)
        slowdown = vector.divide_slowdown if self.instruction.cost is Cost.DIVIDE else 1
        return max(cycles * slowdown, self.unit.machine.core.instruction_cycles)


def unpack_mask(packed: Lanes, count: int) -> Lanes:
    return np.unpackbits(packed, None, count, "little").view(np.bool_)
