"""Check mode's memory of which accesses touched each byte, and its verdict on a new one."""

from collections.abc import Iterator

from mtiac.sim.basics.walk import Walk
from mtiac.sim.chip.system import System
from mtiac.sim.errors import Note, SimulationError
from mtiac.sim.memory.placement import Region
from mtiac.sim.native.language import Record, host, outline
from mtiac.sim.observers.knowledge import AGENTS_OF_A_CORE, Knowledge, join, steps_of
from mtiac.sim.observers.order import ProgramOrder
from mtiac.sim.observers.shadow import Shadow
from mtiac.sim.processor.command import Access
from mtiac.sim.processor.plan import Plan
from mtiac.sim.riscv.port import Stop

NO_PROGRAM = -(2**63)
_AGENTS_OF_A_PE = 2 * AGENTS_OF_A_CORE
_NAMES = {Stop.ATOMIC: "an atomic", Stop.LOAD: "a load", Stop.STORE: "a store"}


class Event(Record):
    agent: int
    knowledge: Knowledge  # which includes its own step
    step: int
    pc: int
    plan: Plan | None  # of a command,
    kind: Stop  # or else which of a core's accesses it is
    program: int
    position: int  # in the programs' order
    self_contained: bool  # a product that needs its banks only while it runs
    number: int
    seen_by: int  # the last search that came upon it

    def __init__(self, agent: int, knowledge: Knowledge, pc: int) -> None:
        self.agent, self.knowledge, self.step, self.pc = agent, knowledge, steps_of(knowledge, agent), pc

    @property
    def pe(self) -> int:
        return self.agent // _AGENTS_OF_A_PE

    @property
    def core(self) -> int:
        return self.agent // AGENTS_OF_A_CORE % 2

    def what(self) -> str:
        return f"a {self.plan.name} command" if self.plan else _NAMES[self.kind]

    def __str__(self) -> str:
        return self.what() + f" of program {self.program}" * (self.program != NO_PROGRAM)

    def precedes(self, later: Knowledge) -> bool:
        return self.step <= steps_of(later, self.agent)


class Races(Record):
    """Two accesses to a byte race if one writes and the later does not know of the earlier.

    In global memory, their programs must be ordered too. Each touch is judged by a search: `_begin`, any number of
    `_meet`, then `_judge`.
    """

    order: ProgramOrder
    _system: System
    _events: list[Event]
    _local: list[list[Shadow] | None]  # for each PE, the last write of each byte, then the last read by each reader
    _readers: list[int]  # for each agent, which of those is its own, or zero
    _writes: Shadow  # of global memory, by address
    _reads: Shadow  # all since the last write: bytes that had the same ones share a linked list
    _links: list[tuple[int, int]]  # a read, and the link before it
    _link_seen_by: list[int]
    _may_change: list[int]  # for each region: 1 if it or an alias is writable, -1 if not, 0 if that is not yet known
    _search: int
    _met: list[Event]

    def __init__(self, system: System) -> None:
        self.order, self._system, self._events, self._met, self._may_change = ProgramOrder(), system, [], [], []
        self._local = [None] * system.machine.chip.pes
        self._readers = [0] * (system.machine.chip.pes * _AGENTS_OF_A_PE)
        self._writes, self._reads, self._links, self._link_seen_by = Shadow(), Shadow(), [(0, 0)], [0]

    def add(self, event: Event, program: int) -> None:
        self._events.append(event)
        event.program, event.position, event.number = program, self.order.position, len(self._events)

    def error(self, event: Event, cause: str, *notes: Note) -> SimulationError:
        return SimulationError(cause, event.pe, event.core, self._system.image.position(event.pc), notes)

    def _begin(self) -> None:
        self._search += 1
        self._met.clear()

    def _meet(self, number: int) -> None:
        if number and self._events[number - 1].seen_by != self._search:
            self._events[number - 1].seen_by = self._search
            self._met.append(self._events[number - 1])

    @outline
    def _meet_all(self, shadow: Shadow, start: int, size: int) -> bool:
        """Returns whether some byte had none."""
        has_gap = False
        for number, _, _ in shadow.stretches(start, size):
            has_gap = has_gap or not number
            self._meet(number)
        return has_gap

    @outline
    def _judge(self, event: Event, start: int, region: Region | None) -> None:
        first: Event | None = None
        may_share = event.self_contained and not region and start >= self._system.machine.local.bytes
        for earlier in self._met:
            if may_share and earlier.self_contained:  # the DPE runs such products one at a time, in either order
                continue
            if Stop.ATOMIC in (event.kind, earlier.kind) and _only_polls(event) and _only_polls(earlier):
                continue
            is_ordered = earlier.precedes(event.knowledge)
            if is_ordered and region and not region.is_spill and NO_PROGRAM not in (earlier.program, event.program):
                is_ordered = self.order.orders(earlier.program, earlier.position, event.program)
            if not is_ordered and (not first or earlier.number < first.number):
                first = earlier
        if first:
            raise self._race(event, first, self._place(start, region))

    def _place(self, start: int, region: Region | None) -> str:
        if region:
            return f"'{region.name}', from byte offset {start - region.start}"
        return "the RE's banks" if start >= self._system.machine.local.bytes else f"local memory, from byte {start}"

    def _race(self, event: Event, earlier: Event, place: str) -> SimulationError:
        other = f"the other is {earlier} on PE {earlier.pe}, core {earlier.core}"
        cause = f"race: nothing orders {event} and another access to the same bytes of {place}"
        return self.error(event, cause, (other, self._system.image.position(earlier.pc)))

    # Local memory. What is touched is a walk from `start`, or else `size` consecutive bytes.

    def _shadows(self, pe: int) -> list[Shadow]:
        shadows = self._local[pe]
        if shadows is None:
            shadows = self._local[pe] = [Shadow()]
        return shadows

    @outline
    def _meet_local(self, pe: int, start: int, size: int, write: bool) -> bool:
        shadows = self._shadows(pe)
        for index in range(1, len(shadows) if write else 1):
            self._meet_all(shadows[index], start, size)
        return self._meet_all(shadows[0], start, size)

    @outline
    def after_own_commands(self, knowledge: Knowledge, access: Access) -> Knowledge:
        """Adds what comes with its core's commands on the bytes that it touches."""
        self._begin()
        for low, high in access.reads:
            self._meet_local(access.pe, low, high - low, False)
        for low, high in access.writes:
            self._meet_local(access.pe, low, high - low, True)
        for event in self._met:
            if event.plan and event.core == access.core:
                knowledge = join(knowledge, event.knowledge)
        return knowledge

    @outline
    def touch_local(self, event: Event, start: int, size: int, walk: Walk | None, write: bool) -> None:
        self._begin()
        has_gap, pe = False, event.pe
        for run, length in _runs(start, size, walk):
            has_gap |= self._meet_local(pe, run, length, write)
        self._judge(event, start, None)
        if has_gap and not write:
            raise self.error(
                event, f"{event.what()} reads bytes that nothing has written yet, in {self._place(start, None)}"
            )
        shadows = self._shadows(pe)
        if not write and not self._readers[event.agent]:
            self._readers[event.agent] = len(shadows)
            shadows.append(Shadow())
        for run, length in _runs(start, size, walk):
            shadows[0 if write else self._readers[event.agent]].record(run, length, event.number)

    # Global memory.

    @host
    def _has_writable_alias(self, region: Region) -> bool:
        return any(each.writable for each in self._system.memory.placement.aliases(region.number))

    @outline
    def touch_global(self, event: Event, region: Region, start: int, size: int, walk: Walk | None, write: bool) -> None:
        while len(self._may_change) <= region.number:
            self._may_change.append(0)
        if not self._may_change[region.number]:
            self._may_change[region.number] = 1 if self._has_writable_alias(region) else -1
        if self._may_change[region.number] < 0:
            return
        self._begin()
        for run, length in _runs(start, size, walk):
            self._meet_all(self._writes, run, length)
            if write:
                self._meet_reads(run, length)
        self._judge(event, start, region)
        for run, length in _runs(start, size, walk):
            if write:
                self._writes.record(run, length, event.number)
                self._reads.record(run, length, 0)
            else:
                for link, at, count in self._reads.stretches(run, length):
                    self._reads.record(at, count, self._link(event.number, link))

    def _meet_reads(self, start: int, size: int) -> None:
        for link, _, _ in self._reads.stretches(start, size):
            while link and self._link_seen_by[link] != self._search:
                self._link_seen_by[link] = self._search
                number, link = self._links[link]
                self._meet(number)

    def _link(self, number: int, before: int) -> int:
        if self._links[before][0] == number:
            return before
        if self._links[-1][0] != number or self._links[-1][1] != before:
            self._links.append((number, before))
            self._link_seen_by.append(0)
        return len(self._links) - 1


def _only_polls(event: Event) -> bool:
    return event.kind in (Stop.ATOMIC, Stop.LOAD)


def _runs(start: int, size: int, walk: Walk | None) -> Iterator[tuple[int, int]]:
    if walk:
        for offset in walk.starts():
            yield start + offset, walk.run
    else:
        yield start, size
