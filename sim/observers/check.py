"""Check mode: finds races and reads of uninitialised local memory, whatever the timing happened to be.

An agent is a core, or one of its queues. Each knows how far every other agent had got when it last heard from it,
through a CB, a wait, an atomic or the Command Processor's ordering. This follows what they know; `races` judges by it.
"""

from mtiac.sim.basics.lists import bisect, copied, put
from mtiac.sim.basics.table import ABSENT, Table
from mtiac.sim.chip.system import System
from mtiac.sim.memory.contents import Places
from mtiac.sim.native.language import Record, outline
from mtiac.sim.observers.knowledge import AGENTS_OF_A_CORE, Knowledge, agent_of, first_step, join, stepped
from mtiac.sim.observers.races import NO_PROGRAM, Event, Races
from mtiac.sim.processor.circular import Advance, Pointer, Task
from mtiac.sim.processor.command import Access, Command, Observer, Window
from mtiac.sim.riscv.port import Stop
from mtiac.sim.units.dma import DmaPlan
from mtiac.sim.units.dpe import DpePlan

_MOST_AGENTS = 2**20


class _TaskNote(Record):
    knowledge: Knowledge  # what its core knew when it asked; once a command has finished, what its queue knew then
    program: int
    needs: list[tuple[Pointer, int]]


class _PointerNote(Record):
    targets: list[int]  # of its advances
    knowledge: list[Knowledge]  # that came with each
    last_user: Event | None

    def __init__(self) -> None:
        self.targets, self.knowledge = [0], [[]]


def _task_note(task: Task) -> _TaskNote:
    note = task.note = task.note if task.note else _TaskNote()
    assert isinstance(note, _TaskNote)
    return note


def _pointer_note(pointer: Pointer) -> _PointerNote:
    note = pointer.note = pointer.note if pointer.note else _PointerNote()
    assert isinstance(note, _PointerNote)
    return note


def _from_cb(pointer: Pointer, target: int) -> Knowledge:
    """What comes with the push or pop that let `pointer` reach `target`."""
    note = _pointer_note(pointer.other)
    return note.knowledge[bisect(note.targets, target - pointer.lead)]


class Checker(Observer):
    _system: System
    _races: Races
    _known: list[Knowledge]  # by agent
    _programs: list[int]  # likewise: what each core is on
    _sites: Table  # each of a pc and a core
    _latest: list[Event]  # the last event at each
    _atomics: Table  # addresses
    _released: list[Knowledge]  # at each

    def __init__(self, system: System) -> None:
        self._system, self._races, self._known = system, Races(system), []
        self._sites, self._latest, self._atomics, self._released = Table(), [], Table(), []
        for agent in range(agent_of(system.machine.chip.pes, 0)):
            self._known.append(first_step(agent))
        self._programs = [NO_PROGRAM] * len(self._known)

    # What each agent knows.

    def _learn(self, agent: int, news: Knowledge) -> None:
        self._known[agent] = join(self._known[agent], news)

    @outline
    def _tell(self, agent: int) -> Knowledge:
        """What it knows. All that it does from here on is a later step."""
        knowledge = self._known[agent]
        self._known[agent] = stepped(knowledge, agent)
        return knowledge

    def _learn_awaited(self, agent: int, access: Access) -> None:
        """What comes with the CBs that it waited for, and with its core's commands on the bytes it touches."""
        self._known[agent] = self._races.after_own_commands(self._known[agent], access)
        for pointer, target in _task_note(access).needs:
            self._learn(agent, _from_cb(pointer, target))

    def issued(self, access: Access) -> None:
        note, core = _task_note(access), agent_of(access.pe, access.core)
        note.needs = copied(access.needs)
        for pointer, _ in access.needs:
            self._use(pointer, core, access.pc)
        if isinstance(access, Command):
            note.knowledge, note.program = self._tell(core), self._programs[core]

    def _use(self, pointer: Pointer, core: int, pc: int) -> None:
        note, event = _pointer_note(pointer), Event(core, self._known[core], pc)
        last = note.last_user
        if last and not last.precedes(event.knowledge):
            raise self._races.error(
                event,
                pointer.shared(),
                (f"nothing orders this and core {last.core}'s use", self._system.image.position(last.pc)),
            )
        note.last_user = event

    def began(self, window: Window, program: int) -> None:
        core = agent_of(window.pe, window.core)
        self._races.order.forget(self._programs[core])
        self._programs[core] = program
        self._tell(core)

    def waited(self, wait: Access, drains: int) -> None:
        core = agent_of(wait.pe, wait.core)
        self._learn_awaited(core, wait)
        for unit in range(AGENTS_OF_A_CORE - 1):
            if drains >> unit & 1:
                self._learn(core, self._tell(core + 1 + unit))

    def met(self, arrivals: list[Access]) -> None:
        knowledge: Knowledge = []
        for each in arrivals:
            knowledge = join(knowledge, self._tell(agent_of(each.pe, each.core)))
        self._races.order.barrier()
        for each in arrivals:
            self._learn(agent_of(each.pe, each.core), knowledge)

    def promised(self, pointer: Pointer, advance: Advance) -> None:
        core = agent_of(advance.pe, advance.core)
        self._use(pointer, core, advance.pc)
        _task_note(advance).knowledge = self._tell(core)

    def advanced(self, pointer: Pointer, advance: Advance) -> None:
        note = _pointer_note(pointer)
        knowledge = join(join(_task_note(advance).knowledge, note.knowledge[-1]), _from_cb(pointer, advance.target))
        for command in advance.after:
            knowledge = join(knowledge, _task_note(command).knowledge)
        note.targets.append(advance.target)
        note.knowledge.append(knowledge)

    # Accesses.

    def finished(self, command: Command) -> None:
        plan, note, races, local = command.plan, _task_note(command), self._races, command.engine.local
        queue = agent_of(command.pe, command.core) + 1 + plan.unit
        self._learn(queue, note.knowledge)
        self._learn_awaited(queue, command)
        note.knowledge = self._tell(queue)
        event = Event(queue, note.knowledge, command.pc)
        event.plan, event.self_contained = plan, isinstance(plan, DpePlan) and plan.self_contained
        races.add(event, note.program)

        for index in range(len(plan.operands) - 1, -1, -1):  # the result last
            operand = plan.operands[index]
            if operand.extent:
                races.touch_local(event, operand.start(local, command.offsets[index]), 0, operand.walk, operand.written)
        if plan.fills[1]:
            races.touch_local(event, local.bytes + plan.fills[0], plan.fills[1] - plan.fills[0], None, True)
        transfer = command.transfer
        if isinstance(plan, DmaPlan) and transfer and not plan.prefetches:
            if transfer.region:
                races.touch_global(event, transfer.region, transfer.address, 0, plan.far, plan.write)
            elif transfer.places:
                self._touch_each(event, transfer.places, 0, len(transfer.places.addresses), plan.write)

    @outline
    def _core_event(self, core: int, pc: int, kind: Stop) -> Event:
        slot = self._sites.slot(pc * _MOST_AGENTS + core)
        if slot == len(self._latest) or self._latest[slot].knowledge is not self._known[core]:
            event = Event(core, self._known[core], pc)
            event.kind = kind
            self._races.add(event, self._programs[core])
            put(self._latest, slot, event)
        return self._latest[slot]

    def accessed_local(self, window: Window, offset: int, size: int, write: bool, pc: int) -> None:
        event = self._core_event(agent_of(window.pe, window.core), pc, Stop.STORE if write else Stop.LOAD)
        self._races.touch_local(event, offset, size, None, write)

    def accessed_global(self, window: Window, kind: Stop, places: Places, pc: int) -> None:
        core = agent_of(window.pe, window.core)
        # Compiled code frees a lock by a store to a word of the spill area that atomics have taken it in.
        unlocks = kind == Stop.STORE and places.region(0).is_spill and self._atomics.has(places.addresses[0] & -8)
        if unlocks:
            kind = Stop.ATOMIC
        if kind not in (Stop.ATOMIC, Stop.LOAD):
            event = self._core_event(core, pc, Stop.LOAD if kind == Stop.GATHER else Stop.STORE)
            self._touch_each(event, places, 0, len(places.addresses), kind != Stop.GATHER)
            return
        program, order = self._programs[core], self._races.order
        for index, start in enumerate(places.addresses):
            address = start & -8 if unlocks else start
            slot = self._atomics.find(address)
            if slot != ABSENT:  # a load may poll a flag
                self._learn(core, self._released[slot])
                if program != NO_PROGRAM:
                    order.synchronise(program, address, False)
            self._touch_each(self._core_event(core, pc, kind), places, index, index + 1, kind == Stop.ATOMIC)
            if kind == Stop.ATOMIC:
                put(self._released, self._atomics.slot(address), self._tell(core))
                if program != NO_PROGRAM:
                    order.synchronise(program, address, True)

    def _touch_each(self, event: Event, places: Places, first: int, stop: int, write: bool) -> None:
        for index in range(first, stop):
            self._races.touch_global(event, places.region(index), places.addresses[index], places.size, None, write)
