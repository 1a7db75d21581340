"""A vector instruction at one address, specialised for each configuration that it meets."""

from typing import Any

from mtiac.sim.riscv import vector_compute, vector_memory
from mtiac.sim.riscv.instruction import Decoded, IllegalInstruction, Kind
from mtiac.sim.riscv.isa import disassemble
from mtiac.sim.riscv.port import Fault
from mtiac.sim.riscv.vector_unit import Configured, VectorUnit


class VectorSite(dict[int, tuple[Any, ...]]):
    """Maps a configuration to the functions that carry the instruction out, followed by its cycles."""

    def __init__(self, unit: VectorUnit, decoded: Decoded, word: int, pc: int) -> None:
        self._unit, self._decoded, self._word, self._pc = unit, decoded, word, pc

    def __missing__(self, config: int) -> tuple[Any, ...]:
        module = vector_memory if self._decoded.instruction.kind is Kind.VECTOR_MEMORY else vector_compute
        try:
            self[config] = module.specialise(Configured(self._unit, self._decoded, config))
        except IllegalInstruction as reason:
            raise Fault(f"cannot run `{disassemble(self._word, self._pc)}`: {reason}", self._pc) from None
        return self[config]
