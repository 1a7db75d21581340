"""Check mode: finds races and reads of uninitialised local memory, whatever the timing happened to be.

An agent is a core, or one of its queues. Each knows how far every other agent had got when it last heard from it,
through a CB, a wait, an atomic or the Command Processor's ordering. Two accesses to a byte race if one writes and the
later does not know of the earlier. In global memory, their programs must be ordered too.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mtiac.sim.errors import Note, SimulationError
from mtiac.sim.interface import SPILL_AREA
from mtiac.sim.memory.contents import Region
from mtiac.sim.memory.fabric import Transfer
from mtiac.sim.observers.order import ProgramOrder
from mtiac.sim.observers.shadow import Block, GlobalShadow, LocalShadow
from mtiac.sim.processor.circular import Advance, Pointer
from mtiac.sim.processor.command import Access, Command, Window
from mtiac.sim.processor.observer import GlobalRequest, Observer
from mtiac.sim.processor.plan import bank_bytes
from mtiac.sim.processor.waits import Wait
from mtiac.sim.riscv.port import Atomic, Gather, Load, Scatter
from mtiac.sim.system import System
from mtiac.sim.units.dma import DmaPlan
from mtiac.sim.units.dpe import DpePlan
from mtiac.target.commands import Unit


class Agent(NamedTuple):
    pe: int
    core: int
    unit: Unit | None = None


Knowledge = dict[Agent, int]  # how many steps of each agent have surely happened; never changed once made


def _join(first: Knowledge, *others: Knowledge) -> Knowledge:
    for other in others:
        if news := {agent: steps for agent, steps in other.items() if steps > first.get(agent, 0)}:
            first = first | news
    return first


@dataclass(slots=True)
class _Event:
    agent: Agent
    knowledge: Knowledge  # which includes its own step
    pc: int
    what: str
    program: int | None
    position: int  # in the programs' order
    self_contained: bool = False  # a product that needs its banks only while it runs

    def __str__(self) -> str:
        return self.what if self.program is None else f"{self.what} of program {self.program}"

    def precedes(self, later: "_Event") -> bool:
        return self.knowledge[self.agent] <= later.knowledge.get(self.agent, 0)


_ATOMIC, _LOAD, _STORE = "an atomic", "a load", "a store"


class Checker(Observer):
    def __init__(self, system: System) -> None:
        machine = system.machine
        self._system, self._banks_start = system, machine.local.bytes
        size = machine.local.bytes + machine.re.banks * bank_bytes(machine)
        self._local: defaultdict[int, LocalShadow] = defaultdict(lambda: LocalShadow(size))
        self._global: dict[Region, tuple[GlobalShadow, int] | None] = {}  # with the address at which it starts

        self._events: list[_Event] = []
        self._latest: dict[tuple[Agent, int], int] = {}  # the number of a core's last event at each pc
        self._known: dict[Agent, Knowledge] = {}
        self._issued: dict[Access | Advance, Knowledge] = {}
        self._needs: dict[Access, list[tuple[Pointer, int]]] = {}
        self._advances: defaultdict[Pointer, list[tuple[int, Knowledge]]] = defaultdict(lambda: [(0, {})])
        self._atomics: defaultdict[int, Knowledge] = defaultdict(dict)  # what was released at each address
        self._last_users: dict[Pointer, _Event] = {}

        self._order = ProgramOrder()
        self._programs: dict[Agent | Command, int | None] = {}  # what each core is on, and each command was issued for

    # What each agent knows.

    def _knowledge(self, agent: Agent) -> Knowledge:
        return self._known.get(agent) or self._known.setdefault(agent, {agent: 1})

    def _learn(self, agent: Agent, *news: Knowledge) -> None:
        self._known[agent] = _join(self._knowledge(agent), *news)

    def _tell(self, agent: Agent) -> Knowledge:
        """What it knows. All that it does from here on is a later step."""
        knowledge = self._knowledge(agent)
        self._known[agent] = knowledge | {agent: knowledge[agent] + 1}
        return knowledge

    def _from_cb(self, pointer: Pointer, target: int) -> Knowledge:
        """What comes with the push or pop that let `pointer` reach `target`."""
        advances = self._advances[pointer.other]
        return advances[bisect_left(advances, target - pointer.lead, key=lambda each: each[0])][1]

    def _awaited(self, access: Access) -> list[Knowledge]:
        """What comes with the CBs that it waited for, and with its core's commands on the bytes it touches."""
        window = access.window
        shadow, numbers = self._local[window.pe], set()
        for low, high in access.reads + access.writes:
            numbers |= shadow.writes(Block(low, high - low))
        for low, high in access.writes:
            numbers |= shadow.reads(Block(low, high - low))
        events = [self._events[number - 1] for number in numbers if number]
        own = [event.knowledge for event in events if event.agent.core == window.core and event.agent.unit is not None]
        return own + [self._from_cb(*need) for need in self._needs.pop(access)]

    def issued(self, access: Access) -> None:
        self._needs[access] = list(access.needs)
        core = _core(access.window)
        for pointer, _ in access.needs:
            self._use(pointer, core, access.pc)
        if isinstance(access, Command):
            self._issued[access], self._programs[access] = self._tell(core), self._programs.get(core)

    def _use(self, pointer: Pointer, core: Agent, pc: int) -> None:
        event = _Event(core, self._knowledge(core), pc, "", None, 0)
        if not (last := self._last_users.get(pointer, event)).precedes(event):
            note = f"nothing orders this and core {last.agent.core}'s use", self._system.image.position(last.pc)
            raise self._error(event, pointer.shared(), note)
        self._last_users[pointer] = event

    def began(self, window: Window, program: int) -> None:
        core = _core(window)
        self._order.forget(self._programs.get(core) or 0)
        self._programs[core] = program
        self._tell(core)

    def waited(self, wait: Wait) -> None:
        core = _core(wait.window)
        self._learn(core, *self._awaited(wait), *(self._tell(core._replace(unit=unit)) for unit in wait.drains))

    def met(self, windows: Sequence[Window]) -> None:
        knowledge = _join(*(self._tell(_core(window)) for window in windows))
        self._order.barrier()
        for window in windows:
            self._learn(_core(window), knowledge)

    def promised(self, pointer: Pointer, advance: Advance) -> None:
        self._use(pointer, _core(advance.window), advance.pc)
        self._issued[advance] = self._tell(_core(advance.window))

    def advanced(self, pointer: Pointer, advance: Advance) -> None:
        advances = self._advances[pointer]
        commands = [self._issued[command] for command in advance.after]
        knowledge = _join(self._issued.pop(advance), advances[-1][1], self._from_cb(pointer, advance.target), *commands)
        advances.append((advance.target, knowledge))

    # Accesses.

    def finished(self, command: Command) -> None:
        plan, queue = command.plan, Agent(command.window.pe, command.window.core, command.plan.unit)
        self._learn(queue, self._issued[command], *self._awaited(command))
        self._issued[command] = knowledge = self._tell(queue)
        self_contained = isinstance(plan, DpePlan) and plan.self_contained
        what, program = f"a {plan.name} command", self._programs.pop(command)
        self._events.append(_Event(queue, knowledge, command.pc, what, program, self._order.position, self_contained))
        number = len(self._events)

        for operand, at in reversed([*zip(plan.operands, command.offsets, strict=True)]):  # the result last
            if operand.extent:
                start = at + self._banks_start * operand.in_banks
                block = Block(start, operand.dtype.itemsize, operand.shape, operand.strides)
                self._touch_local(block, number, operand.written)
        if plan.fills:
            self._touch_local(Block(self._banks_start + plan.fills[0], plan.fills[1] - plan.fills[0]), number, True)
        if isinstance(plan, DmaPlan) and command.transfer and not plan.prefetches:
            self._transfer(plan, command.transfer, number)

    def _transfer(self, plan: DmaPlan, transfer: Transfer, number: int) -> None:
        if transfer.region:
            block = Block(transfer.address, plan.element_bytes, plan.shape, plan.strides)
            self._touch_global(transfer.region, block, number, plan.write)
        else:
            self._touch_each(plan.addresses(transfer.address).tolist(), plan.element_bytes, number, plan.write)

    def _core_event(self, core: Agent, pc: int, what: str) -> int:
        knowledge, number = self._knowledge(core), self._latest.get((core, pc))
        if not number or self._events[number - 1].knowledge is not knowledge:
            self._events.append(_Event(core, knowledge, pc, what, self._programs.get(core), self._order.position))
            number = self._latest[core, pc] = len(self._events)
        return number

    def accessed_local(self, window: Window, offset: int, size: int, write: bool, pc: int) -> None:
        self._touch_local(Block(offset, size), self._core_event(_core(window), pc, _STORE if write else _LOAD), write)

    def accessed_global(self, window: Window, request: GlobalRequest) -> None:
        core, write = _core(window), not isinstance(request, Load | Gather)
        addresses = request.addresses.tolist() if isinstance(request, Gather | Scatter) else [request.address]
        program = self._programs.get(core)
        if isinstance(request, Atomic | Load) and request.address in self._atomics:  # a load may poll a flag
            self._learn(core, self._atomics[request.address])
            if program is not None:
                self._order.synchronise(program, request.address, releases=False)
        what = _ATOMIC if isinstance(request, Atomic) else _STORE if write else _LOAD
        self._touch_each(addresses, request.size, self._core_event(core, request.pc, what), write)
        if isinstance(request, Atomic):
            self._atomics[request.address] = self._tell(core)
            if program is not None:
                self._order.synchronise(program, request.address, releases=True)

    def _touch_each(self, addresses: list[int], size: int, number: int, write: bool) -> None:
        for address in addresses:
            self._touch_global(self._system.memory.locate(address, size, write), Block(address, size), number, write)

    def _touch_global(self, region: Region, block: Block, number: int, write: bool) -> None:
        if region not in self._global:
            aliases = self._system.memory.aliases(region)
            start, stop = min(each.start for each in aliases), max(each.stop for each in aliases)
            shared = (GlobalShadow(stop - start), start) if any(each.writable for each in aliases) else None
            self._global |= dict.fromkeys(aliases, shared)
        if found := self._global[region]:
            shadow, start = found
            place = f"'{region.name}', from byte offset {block.start - region.start}"
            block.start -= start
            others = shadow.writes(block) | (shadow.reads(block) if write else set())
            self._refuse_races(others, number, place, by_program=region.name != SPILL_AREA)
            (shadow.write if write else shadow.read)(block, number)

    def _touch_local(self, block: Block, number: int, write: bool) -> None:
        event = self._events[number - 1]
        shadow, in_banks = self._local[event.agent.pe], block.start >= self._banks_start
        place = "the RE's banks" if in_banks else f"local memory, from byte {block.start}"
        writes = shadow.writes(block)
        others = writes | shadow.reads(block) if write else writes
        if in_banks and event.self_contained:  # the DPE runs such products one at a time, and either order will do
            others = {each for each in others if each and not self._events[each - 1].self_contained}
        self._refuse_races(others, number, place)
        if 0 in writes and not write:
            raise self._error(event, f"{event.what} reads bytes that nothing has written yet, in {place}")
        shadow.record(block, number, write, event.agent)

    def _refuse_races(self, numbers: set[int], number: int, place: str, by_program: bool = False) -> None:
        event = self._events[number - 1]
        for earlier in (self._events[each - 1] for each in sorted(numbers) if each):
            kinds = {event.what, earlier.what}
            if _ATOMIC in kinds and kinds <= {_ATOMIC, _LOAD}:
                continue
            if not earlier.precedes(event) or (by_program and not self._programs_ordered(earlier, event)):
                other = f"the other is {earlier} on PE {earlier.agent.pe}, core {earlier.agent.core}"
                cause = f"race: nothing orders {event} and another access to the same bytes of {place}"
                raise self._error(event, cause, (other, self._system.image.position(earlier.pc)))

    def _programs_ordered(self, earlier: _Event, later: _Event) -> bool:
        if earlier.program is None or later.program is None:
            return True
        return self._order.orders(earlier.program, earlier.position, later.program)

    def _error(self, event: _Event, cause: str, *notes: Note) -> SimulationError:
        return SimulationError(cause, event.agent.pe, event.agent.core, self._system.image.position(event.pc), notes)


def _core(window: Window) -> Agent:
    return Agent(window.pe, window.core)
