"""Commands between issue and retirement, and the Command Processor's rules for when they may start."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from mtiac.sim.clock import Clock
from mtiac.sim.memory.fabric import Transfer
from mtiac.sim.processor.circular import Pointer, Waiter, wake_all
from mtiac.sim.processor.observer import Observers, Stall
from mtiac.sim.processor.plan import LocalMemory, Plan
from mtiac.target.machine import Machine

if TYPE_CHECKING:
    from mtiac.sim.processor.meetings import Meeting

Resume = Callable[[int | None, Stall, int], None]  # lets a core go on: what it read, and why and where it waited
Span = tuple[int, int]  # local bytes from, and up to; the RE's banks count on from the end of local memory


def _overlap(these: list[Span], those: list[Span]) -> bool:
    for low, high in these:
        for other_low, other_high in those:
            if low < other_high and other_low < high:
                return True
    return False


class Access:
    """Something a core wants done to local memory: a command, or the core's own work after a blocking read."""

    __slots__ = ("engine", "needs", "pc", "reads", "stall", "time", "window", "writes")

    def __init__(self, window: Window, engine: Engine | None, time: float, pc: int) -> None:
        self.window, self.engine, self.time, self.pc = window, engine, time, pc
        self.stall: Stall = "dependency"  # why it last had to wait
        self.reads: list[Span] = []
        self.writes: list[Span] = []
        self.needs: list[tuple[Pointer, int]] = []  # each pointer must be free to reach that position

    def wake(self) -> None:
        raise NotImplementedError

    def must_wait(self) -> bool:
        """Whether it lacks data or room, or an earlier command is in its way. If so, it will be woken."""
        needs = self.needs
        while needs:
            pointer, target = needs[-1]
            if pointer.lacks(target) > 0:
                pointer.other.waiters.append(self)
                self.stall = "room" if pointer.back else "data"
                return True
            needs.pop()

        reads, writes, engine = self.reads, self.writes, self.engine
        commands = self.window.commands
        older = commands[: commands.index(self)] if isinstance(self, Command) else commands
        for earlier in reversed(older):  # youngest first, since the others will mostly have gone before it
            if reads and earlier.writes and _overlap(reads, earlier.writes):
                earlier.on_retired.append(self)
            elif (
                writes
                and earlier.engine is not engine  # a unit's own commands take effect in order
                and not earlier.done
                and (_overlap(writes, earlier.reads) or _overlap(writes, earlier.writes))
            ):
                earlier.on_done.append(self)
            else:
                continue
            self.stall = "dependency"
            return True
        return False


class Command(Access):
    """It is done when it has had its effect, and retired when its results may be read."""

    __slots__ = ("cycles", "done", "offsets", "on_done", "on_retired", "plan", "retired", "transfer", "waiting")
    engine: Engine
    transfer: Transfer | None  # set for a DMA

    def __init__(self, window: Window, engine: Engine, time: float, pc: int, plan: Plan) -> None:
        Access.__init__(self, window, engine, time, pc)
        self.plan, self.cycles = plan, plan.cycles
        self.offsets: list[int] = []
        self.waiting = self.done = self.retired = False
        self.on_done: list[Waiter] = []
        self.on_retired: list[Waiter] = []

    def wake(self) -> None:
        self.waiting = False
        self.engine.dispatch()

    def is_ready(self, clock: Clock) -> bool:
        """Asked of the head of a queue. If it is not ready, it will be woken."""
        if self.waiting:
            return False
        if not self.must_wait():
            if self.time <= clock.now:
                return True
            clock.at(self.time, self.wake)  # its core ran ahead of the clock
        self.waiting = True
        return False

    def finish(self, latency: float) -> None:
        """Records that its effect has taken place, and that the results can be read after `latency`."""
        window, clock = self.window, self.engine.clock
        for observer in self.engine.observers:
            observer.finished(self)
        self.done = True
        window.finished = clock.now
        window.outstanding -= 1
        if latency:
            clock.at(clock.now + latency, self.retire)
        else:
            self.retire()
        if self.on_done:
            wake_all(self.on_done)
        if window.held and window.outstanding < window.depth:  # a core woken above may have filled it again
            window.admit_held(clock.now)

    def retire(self) -> None:
        self.retired = True
        self.window.commands.remove(self)
        if self.on_retired:
            wake_all(self.on_retired)


class Window:
    """One core's commands that have not yet retired, oldest first."""

    def __init__(self, pe: int, core: int, depth: int, resume: Resume) -> None:
        self.pe, self.core = pe, core
        self.commands: list[Command] = []
        self.outstanding = 0
        self.held: Command | None = None  # issued into a full window, which blocks the core
        self.finished = 0.0  # when the last one did
        self.resume, self.depth = resume, depth

    def issue(self, command: Command) -> bool:
        """Returns whether the core is blocked."""
        if self.outstanding == self.depth:
            self.held = command
            return True
        self.outstanding += 1
        self.commands.append(command)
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
        self.resume(None, "issue", command.pc)


class Engine:
    """A unit and its two queues. As it stands it serves the SE and the MLU, which run one command at a time."""

    def __init__(self, machine: Machine, clock: Clock, local: LocalMemory, observers: Observers) -> None:
        self.machine, self.clock, self.local, self.observers = machine, clock, local, observers
        self.queues: tuple[deque[Command], deque[Command]] = (deque(), deque())
        self.running: deque[Command] = deque()
        self.meetings: deque[Meeting] = deque()  # those for which every PE is ready, and which it has yet to take
        self.accepting = True
        self.busy_cycles = 0.0
        self.commands = 0

    def dispatch(self) -> None:
        """Starts the older of the heads that are ready, if the unit can take it."""
        if not self.accepting:
            return
        first, second = self.queues
        if not first or (second and second[0].time < first[0].time):
            first, second = second, first
        if first and first[0].is_ready(self.clock):
            command = first.popleft()
        elif second and second[0].is_ready(self.clock):
            command = second.popleft()
        else:
            return
        self.accepting = False
        self.commands += 1
        self.running.append(command)
        self.start(command)
        self.busy_cycles += command.cycles
        for observer in self.observers:
            observer.started(command)

    def start(self, command: Command) -> None:
        end = self.local.bandwidth.stream(self.clock.now, command.plan.traffic, command.cycles)
        self.clock.at(self.clock.jitter(end), self._finish_and_accept)

    def _finish_and_accept(self) -> None:
        self.finish()
        self.accept()

    def accept(self) -> None:
        """The unit is free for its next command."""
        for observer in self.observers:
            observer.released(self)
        self.accepting = True
        self.dispatch()

    def finish(self) -> None:
        """The oldest running command has its effect. Having it last makes a missing wait show in the results."""
        command = self.running.popleft()
        command.plan.apply(self.local, command.offsets)
        command.finish(self.machine.commands.result_latency)
