"""From an issue word and a core's context registers to a plan."""

from collections.abc import Callable
from functools import lru_cache

from mtiac.sim.basics.lists import put
from mtiac.sim.basics.table import ABSENT, Table, mix
from mtiac.sim.native.language import Opaque, Record, Refusal, View, host
from mtiac.sim.processor.plan import Fields, Plan
from mtiac.sim.units.dma import DmaPlan
from mtiac.sim.units.dpe import DpePlan
from mtiac.sim.units.mlu import MluPlan
from mtiac.sim.units.reduction import ChainPlan
from mtiac.sim.units.se import plan_se
from mtiac.target.commands import BY_OPCODE, OPERAND_REGISTERS, OPTIONAL, Command, Unit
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
_MAX_PLANS = 16384


class Decoder(Record):
    """What an issue word says. Ordinary Python makes one. Registers are numbered from the first of their context."""

    command: Opaque[Command]
    opcode: int
    first: int  # the context's first register, among those of a core
    is_joint: bool
    is_along_row: bool
    ats: list[int]  # where each operand is
    shaping: list[int]  # those that decide the plan
    steps: list[tuple[int, int]]

    def __init__(self, word: int, machine: Machine) -> None:
        context, step, opcode = ISSUE.unpack(word)
        if opcode not in BY_OPCODE or word != ISSUE.pack(context=context, step=step, opcode=opcode):
            raise Refusal(f"bad command: the issue word {word % 2**64:#x} names no command")
        if (key := OPTIONAL.get(name := BY_OPCODE[opcode].name)) and not machine[key]:
            raise Refusal(f"bad command: this machine has no {name}, since its {key} is 0")
        if step and not machine.commands.auto_increment:
            raise Refusal("bad command: this machine cannot step registers, since its commands.auto_increment is 0")
        if context >= machine.commands.contexts:
            raise Refusal(f"bad command: there is no context {context}; a core has {machine.commands.contexts}")
        self.command = command = BY_OPCODE[opcode]
        self.opcode, self.first = opcode, context * CONTEXT_SLOTS
        self.is_joint, self.is_along_row = bool(command.direction), command.direction == "right"
        self.ats = [OPERAND_REGISTERS[name][0] for name in command.operands]
        self.shaping = [OPERAND_REGISTERS[name][1] for name in command.operands]
        self.shaping += [each for each in command.registers if each not in (Register.ADDRESS, Register.INDEX)]
        self.steps = [*STEPS.items()] if step else []


class Decoders(Record):
    """Remembers each word's decoder, and each plan."""

    _machine: Opaque[Machine]
    _words: Table
    _decoders: list[Decoder]
    _digests: Table  # of an opcode and its registers
    _plans: list[tuple[int, Plan]]  # each with its opcode

    def __init__(self, machine: Opaque[Machine]) -> None:
        self._machine, self._words, self._decoders, self._digests, self._plans = machine, Table(), [], Table(), []

    def decoder(self, word: int) -> Decoder:
        if not self._words.has(word):
            self._decoders.append(self._decode(word))
        return self._decoders[self._words.slot(word)]

    def plan(self, decoder: Decoder, context: View[int]) -> Plan:
        digest = decoder.opcode
        for register in decoder.shaping:
            digest = mix(mix(digest, 0), context[register])
        slot = self._digests.find(digest)
        if slot != ABSENT:
            opcode, plan = self._plans[slot]
            is_it = opcode == decoder.opcode
            for index, register in enumerate(decoder.shaping):
                is_it = is_it and plan.registers[index] == context[register]
            if is_it:
                return plan
        if len(self._plans) == _MAX_PLANS:
            self._digests, self._plans = Table(), []
        plan = self._make_plan(decoder, context)
        put(self._plans, self._digests.slot(digest), (decoder.opcode, plan))
        return plan

    @host
    def _decode(self, word: int) -> Decoder:
        return _decoder(word, self._machine)

    @host
    def _make_plan(self, decoder: Decoder, context: View[int]) -> Plan:
        return _plan(decoder.opcode, tuple((each, context[each]) for each in decoder.shaping), self._machine)


# The launches of a model make the same ones again and again. Native code gets copies.
_decoder = lru_cache(maxsize=256)(Decoder)


@lru_cache(maxsize=512)
def _plan(opcode: int, values: tuple[tuple[int, int], ...], machine: Machine) -> Plan:
    command = BY_OPCODE[opcode]
    return _PLANNERS[command.unit](Fields(command, {Register(each): value for each, value in values}, machine))
