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

_KINDS = {"u": "u", "s": "i", "f": "f", "r": "u"}
_SCALES = {"": 1, "*2": 2, "/2": 1 / 2, "/4": 1 / 4, "/8": 1 / 8}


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
    """An instruction under one configuration. An operand's `type` is one word of the table's `types`."""

    def __init__(self, unit: VectorUnit, decoded: Decoded, config: int) -> None:
        self.unit, self.instruction, self.fields = unit, decoded.instruction, decoded.fields
        self.masked = self.fields.get("vm") == 0
        self.vl = config & VL_MASK
        self._vlmax = max_length(config >> VL_BITS, unit.register_bytes)
        self._sew = element_bytes(config >> VL_BITS)
        if not self._vlmax and "w" not in self.instruction.types:
            raise IllegalInstruction("vtype is not set to a legal value")
        self.v0 = self.lanes(0, "p")

    def active(self) -> Lanes:
        return unpack_mask(self.v0, self.vl) if self.masked else np.ones(self.vl, np.bool_)

    def dtype(self, type: str) -> np.dtype[Any]:
        if type[0] in "mpw":
            return np.dtype(np.uint8)
        scale = type[1:].partition("[")[0]
        size = int(scale) // 8 if scale.isdigit() else int(self._sew * _SCALES[scale])
        if not (2 if type[0] in "fr" else 1) <= size <= 8:
            raise IllegalInstruction(f"it does not take elements of {8 * self._sew} bits")
        return np.dtype(f"<{_KINDS[type[0]]}{size}")

    def registers(self, type: str) -> int:
        """The size of an operand's register group."""
        if type[0] == "w":
            return int(type[1:])
        if type[0] in "mp" or type.endswith("[0]"):
            return 1
        return ceil(self._vlmax * self.dtype(type).itemsize / self.unit.register_bytes)

    def lanes(self, register: int, type: str, fields: int = 0) -> Lanes:
        """A view of an operand; a mask's is of its bytes. With `fields`, it has a column for each successive group."""
        dtype, registers, size = self.dtype(type), self.registers(type), self.unit.register_bytes
        if register % registers or registers * max(fields, 1) > min(8, 32 - register):
            raise IllegalInstruction(f"v{register} cannot start a group of {registers * max(fields, 1)} registers")
        if type[0] in "mpw":
            count = registers * size if type[0] == "w" else ceil(self.vl / 8)
        else:
            count = {"[0]": 1, "[:]": self._vlmax}.get(type[-3:], self.vl)
        shape, strides = ((count, fields), (dtype.itemsize, registers * size)) if fields else ((count,), None)
        return np.ndarray(shape, dtype, self.unit.file, register * size, strides)

    def cycles(self, elements: int, widest_bytes: int) -> int:
        vector = self.unit.machine.vector
        if self.instruction.cost is Cost.BY_ELEMENT:
            cycles = ceil(elements / vector.gather_elements_per_cycle)
        else:
            cycles = ceil(widest_bytes / vector.bytes_per_cycle)
        slowdown = vector.divide_slowdown if self.instruction.cost is Cost.DIVIDE else 1
        return max(cycles * slowdown, self.unit.machine.core.instruction_cycles)


def unpack_mask(packed: Lanes, count: int) -> Lanes:
    return np.unpackbits(packed, None, count, "little").view(np.bool_)
