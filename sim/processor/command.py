"""Commands between issue and retirement, and the Command Processor's rules for when they may start."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum

from mtiac.sim.basics.clock import Clock
from mtiac.sim.memory.contents import Places
from mtiac.sim.memory.fabric import Transfer
from mtiac.sim.memory.local import LocalMemory
from mtiac.sim.native.language import Record, outline
from mtiac.sim.native.primitives import shift_right
from mtiac.sim.native.runtime import fetch_soon
from mtiac.sim.processor.circular import Job, Pointer, PointerObserver, wake_all
from mtiac.sim.processor.plan import Plan
from mtiac.sim.riscv.port import Stop
from mtiac.target.machine import Machine


class Stall(IntEnum):
    """What a core or a command waits for."""

    DEPENDENCY = 0  # the core's earlier commands
    DATA = 1  # in a CB
    ROOM = 2  # in a CB
    ISSUE = 3  # a place in a full window
    MEMORY = 4  # bandwidth or latency
    PEERS = 5  # the other PEs of a broadcast, a chain or a barrier
    ATOMIC = 6  # its turn at an address, and the answer


Resume = Callable[[int, Stall, int], None]  # lets a core go on: what it read, and why and where it waited
Span = tuple[int, int]  # local bytes from, and up to
_ZONE = 4096  # bytes
_COMMAND_BYTES = 704  # on the host, with its lists


def _overlap(these: list[Span], those: list[Span]) -> bool:
    for low, high in these:
        for other_low, other_high in those:
            if low < other_high and other_low < high:
                return True
    return False


class Access(Job):
    """Something a core wants done to local memory: a command, or the core's own work after a blocking read."""

    zones_read: int  # these two have a bit for each zone of its spans, which shows most overlaps to be impossible
    zones_written: int
    window: Window
    stall: Stall  # why it last had to wait
    reads: list[Span]
    writes: list[Span]
    needs: list[tuple[Pointer, int]]  # each pointer must be free to reach that position

    @outline
    def __init__(self, window: Window, time: float, pc: int) -> None:
        self.window, self.pe, self.core, self.time, self.pc = window, window.pe, window.core, time, pc
        self.reads, self.writes, self.needs, self.queue = [], [], [], -1

    @outline
    def touch(self, low: int, high: int, is_written: bool) -> None:
        first, count = low // _ZONE, (high - 1) // _ZONE - low // _ZONE + 1
        zones = -1 if count >= 64 else (1 << count) - 1
        zones = zones << first | shift_right(zones, -first)  # they wrap round
        if is_written:
            self.writes.append((low, high))
            self.zones_written |= zones
        else:
            self.reads.append((low, high))
            self.zones_read |= zones

    def wake(self) -> None:
        raise NotImplementedError

    @outline
    def must_wait(self) -> bool:
        """Whether it lacks data or room, or an earlier command is in its way. If so, it will be woken."""
        while self.needs:
            pointer, target = self.needs[-1]
            if pointer.lacks(target) > 0:
                pointer.other.waiters.append(self.wake)
                self.stall = Stall.ROOM if pointer.back else Stall.DATA
                return True
            self.needs.pop()

        window, reads, writes = self.window, self.reads, self.writes
        for index in range(window.place_of(self) - 1, -1, -1):  # youngest first: the others mostly go before it
            earlier, (queue, read, written) = window.commands[index], window.outlines[index]
            if self.zones_read & written and _overlap(reads, earlier.writes):
                earlier.wake_when(True, self.wake)
            elif (
                queue != self.queue  # a unit's own commands take effect in order
                and self.zones_written & (read | written)
                and not earlier.done
                and (_overlap(writes, earlier.reads) or _overlap(writes, earlier.writes))
            ):
                earlier.wake_when(False, self.wake)
            else:
                continue
            self.stall = Stall.DEPENDENCY
            return True
        return False


class Command(Access):
    engine: Engine
    plan: Plan
    cycles: float
    offsets: list[int]  # where each operand starts in its memory, or an immediate's bits
    has_skipped_immediate: bool
    transfer: Transfer | None  # of a DMA that is not empty
    waiting: bool
    started: bool

    @outline
    def __init__(self, window: Window, time: float, pc: int, engine: Engine, plan: Plan) -> None:
        super().__init__(window, time, pc)
        self.engine, self.plan, self.cycles, self.queue = engine, plan, plan.cycles, 2 * plan.unit + window.core
        self.offsets = []

    def wake(self) -> None:
        self.waiting = False
        self.engine.dispatch()

    def is_ready(self) -> bool:
        """Asked of the head of a queue. If it is not ready, it will be woken."""
        if self.waiting:
            return False
        if not self.must_wait():
            if self.time <= self.engine.clock.now:
                return True
            self.engine.clock.at(self.time, self.wake)  # its core ran ahead of the clock
        self.waiting = True
        return False

    def is_skipped(self) -> bool:
        """Whether any of its local sources was not computed, so that neither are its results."""
        local = self.engine.local
        return local.skipped is not None and (
            self.has_skipped_immediate or self.plan.reads_skipped(local, self.offsets)
        )

    @outline
    def finish(self, latency: float) -> None:
        """Records that its effect has taken place, and that the results can be read after `latency`."""
        window, clock = self.window, self.engine.clock
        for observer in window.observers:
            observer.finished(self)
        self.done = True
        window.finished = clock.now
        window.outstanding -= 1
        if latency:
            clock.at(clock.now + latency, self._retire)
        else:
            self._retire()
        if self.on_done is not None:
            wake_all(self.on_done)
        if window.held and window.outstanding < window.depth:  # a core woken above may have filled it again
            window.admit_held(clock.now)

    def _retire(self) -> None:
        self.retired = True
        self.window.remove(self)
        if self.on_retired is not None:
            wake_all(self.on_retired)


class Window(Record):
    """One core's commands that have not yet retired, oldest first."""

    pe: int
    core: int
    commands: list[Command]
    outlines: list[tuple[int, int, int]]  # the queue and the zones of each, which lie together for the host's cache
    outstanding: int
    held: Command | None  # issued into a full window, which blocks the core
    finished: float  # when the last one did
    resume: Resume
    depth: int
    observers: list[Observer]

    def __init__(self, pe: int, core: int, depth: int, resume: Resume, observers: list[Observer]) -> None:
        self.pe, self.core, self.commands, self.resume, self.depth = pe, core, [], resume, depth
        self.observers, self.outlines = observers, []

    def place_of(self, access: Access) -> int:
        """What is not among the commands comes after them."""
        for index, command in enumerate(self.commands):
            if command is access:
                return index
        return len(self.commands)

    def remove(self, command: Command) -> None:
        place = self.place_of(command)
        self.commands.pop(place)
        self.outlines.pop(place)

    def issue(self, command: Command) -> bool:
        """Returns whether the core is blocked."""
        if self.outstanding == self.depth:
            self.held = command
            return True
        self.outstanding += 1
        self.commands.append(command)
        self.outlines.append((command.queue, command.zones_read, command.zones_written))
        queue = command.engine.queues[self.core]
        queue.append(command)
        if len(queue) == 1:
            command.engine.dispatch()
        return False

    def admit_held(self, now: float) -> None:
        command, self.held = self.held, None
        assert command
        command.time = max(command.time, now)
        self.issue(command)
        self.resume(0, Stall.ISSUE, command.pc)


class Engine(Record):
    """A unit and its two queues. Each unit says how a command starts and what it does."""

    machine: Machine
    clock: Clock
    local: LocalMemory
    queues: list[list[Command]]  # by core
    running: list[Command]
    latest: Command | None  # that it took
    meetings: list[Record]  # those for which every PE is ready, and which it has yet to take
    is_full: bool
    busy_cycles: float
    commands: int

    @outline
    def __init__(self, machine: Machine, clock: Clock, local: LocalMemory) -> None:
        self.machine, self.clock, self.local = machine, clock, local
        self.queues, self.running, self.meetings = [[], []], [], []

    @outline
    def dispatch(self) -> None:
        """Starts the older of the heads that are ready, if the unit can take it."""
        if self.is_full:
            return
        first, second = self.queues[0], self.queues[1]
        if not first or (second and second[0].time < first[0].time):
            first, second = second, first
        if first and first[0].is_ready():
            queue = first
        elif second and second[0].is_ready():
            queue = second
        else:
            return
        command = queue.pop(0)
        if queue:
            fetch_soon(queue[0], _COMMAND_BYTES)
        self.is_full = command.started = True
        self.commands += 1
        self.running.append(command)
        self.latest = command
        self.start(command)
        self.busy_cycles += command.cycles
        for observer in command.window.observers:
            observer.started(command)

    def start(self, command: Command) -> None:
        """It must see to it that the command finishes, and that `accept` is called."""
        raise NotImplementedError

    def accept(self) -> None:
        """The unit is free for its next command."""
        assert self.latest
        for observer in self.latest.window.observers:
            observer.released(self.latest)
        self.is_full = False
        self.dispatch()


class Observer(PointerObserver):
    """What the profiler, the tracer and the checker hear of.

    A window stands for its core. What a core does is heard when it runs, which may be ahead of the clock.
    """

    def issued(self, access: Access) -> None:
        """A core has issued a command, or begun a wait."""

    def started(self, command: Command) -> None:
        """Its unit has taken it."""

    def released(self, command: Command) -> None:
        """Its unit is free for another."""

    def finished(self, command: Command) -> None:
        """It has had its effect."""

    def waited(self, wait: Access, drains: int) -> None:
        """A wait is over, perhaps at once. `drains` has a bit for each unit that it drained."""

    def met(self, arrivals: list[Access]) -> None:
        """These cores have all reached a barrier."""

    def began(self, window: Window, program: int) -> None:
        """A core has written PROGRAM."""

    def ran(self, window: Window, start: float, stop: float, pc: int) -> None:
        """A core ran instructions, and then was at `pc`."""

    def stalled(self, window: Window, start: float, stop: float, pc: int, stall: Stall) -> None:
        """A core waited."""

    def accessed_local(self, window: Window, offset: int, size: int, write: bool, pc: int) -> None:
        """Heard only in check mode."""

    def accessed_global(self, window: Window, kind: Stop, places: Places, pc: int) -> None:
        """A core's own access has had its effect."""
