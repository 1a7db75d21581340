"""An ELF's code, decoded as it first runs. A launch's cores share it."""

from mtiac.sim.native.language import Bytes, Record, View, inline, outline
from mtiac.sim.native.primitives import below
from mtiac.sim.native.runtime import reserve
from mtiac.sim.riscv.decoding import Op, decode_op
from mtiac.sim.riscv.fpu import UNFLAGGED
from mtiac.sim.riscv.instruction import Csr, Kind
from mtiac.sim.riscv.isa import OPCODE_BITS
from mtiac.sim.riscv.scalar_table import SYSTEM
from mtiac.target.machine import Machine
from mtiac.target.registers import CODE_BASE


class Program(Record):
    machine: Machine
    code: Bytes  # at CODE_BASE
    single_step: bool  # a core that is past its limit pauses after every instruction
    unflagged: int  # what to add to rounding modes
    lanes: list[View[int]]  # the host's room for a vector instruction's results, d, a, b and v0
    _ops: list[Op | None]

    def __init__(self, machine: Machine, code: Bytes, single_step: bool) -> None:
        self.machine, self.code, self.single_step, self.unflagged = machine, code, single_step, UNFLAGGED
        self._ops, self.lanes = [None] * len(code.u32()), []
        for _ in range(5):
            self.lanes.append(reserve(8 * (8 * machine.vector.register_bytes + 64)).ints())
        for word in code.u32():
            if word & OPCODE_BITS == SYSTEM:
                op = decode_op(word)
                if op.kind == Kind.CSR and op.csr in (Csr.FFLAGS, Csr.FCSR) and op.rd:
                    self.unflagged = 0

    @inline
    def at(self, pc: int) -> Op | None:
        index = (pc - CODE_BASE) // 4
        if pc % 4 or not below(index, len(self._ops)):
            return None
        op = self._ops[index]
        return op if op else self._decode(index)

    @outline
    def _decode(self, index: int) -> Op:
        op = self._ops[index] = decode_op(self.code.u32()[index])
        return op
