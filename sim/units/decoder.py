"""From an issue word and a core's context registers to a plan."""

from collections.abc import Callable, Sequence
from operator import itemgetter

from mtiac.sim.errors import Refusal
from mtiac.sim.processor.plan import Fields, Plan
from mtiac.sim.units.dma import DmaPlan
from mtiac.sim.units.dpe import DpePlan
from mtiac.sim.units.mlu import MluPlan
from mtiac.sim.units.reduction import ChainPlan
from mtiac.sim.units.se import plan_se
from mtiac.target.commands import BY_OPCODE, OPERAND_REGISTERS, Unit
from mtiac.target.machine import Machine
from mtiac.target.registers import CONTEXT_SLOTS, ISSUE, STEPS, Register

_PLANNERS: dict[Unit, Callable[[Fields], Plan]] = {
    Unit.DMA_IN: DmaPlan,
    Unit.DMA_OUT: DmaPlan,
    Unit.DPE: DpePlan,
    Unit.SE: plan_se,
    Unit.MLU: MluPlan,
    Unit.RE: ChainPlan,
}
_MAX_PLANS = 4096  # for one issue word


class Decoder:
    """Decodes the commands issued with one word. Registers are named by their index in `Core.contexts`."""

    def __init__(self, word: int, machine: Machine) -> None:
        context, step, opcode = ISSUE.unpack(word)
        if opcode not in BY_OPCODE or word != ISSUE.pack(context=context, step=step, opcode=opcode):
            raise Refusal(f"the issue word {word % 2**64:#x} names no command")
        if context >= machine.commands.contexts:
            raise Refusal(f"there is no context {context}; a core has {machine.commands.contexts}")
        self.command = command = BY_OPCODE[opcode]
        first = context * CONTEXT_SLOTS
        self.ats = [first + OPERAND_REGISTERS[name][0] for name in command.operands]
        self.address, self.index = first + Register.ADDRESS, first + Register.INDEX
        self.steps = [(first + register, first + by) for register, by in STEPS.items()] if step else []

        self._machine = machine
        self._shaping = [OPERAND_REGISTERS[name][1] for name in command.operands]
        self._shaping += [each for each in command.registers if each not in (Register.ADDRESS, Register.INDEX)]
        self._read_shaping = itemgetter(*(first + register for register in self._shaping))
        self._plans: dict[tuple[int, ...], Plan] = {}

    def plan(self, registers: Sequence[int]) -> Plan:
        values = self._read_shaping(registers)
        plan = self._plans.get(values)
        if plan is None:
            if len(self._plans) == _MAX_PLANS:
                self._plans.clear()
            fields = Fields(self.command, dict(zip(self._shaping, values, strict=True)), self._machine)
            plan = self._plans[values] = _PLANNERS[self.command.unit](fields)
        return plan
