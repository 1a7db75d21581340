"""Runs one core, and serves what it asks of the system."""

from collections.abc import Callable

from mtiac.sim.basics.table import Table
from mtiac.sim.chip.accesses import perform_atomic, transfer
from mtiac.sim.chip.controls import Controls
from mtiac.sim.chip.system import Pe, System
from mtiac.sim.errors import NotComputed, SimulationError, Steered
from mtiac.sim.memory.contents import Places
from mtiac.sim.native.language import Opaque, Record, Refusal, entry, host, outline
from mtiac.sim.processor.command import Stall
from mtiac.sim.riscv.core import Core
from mtiac.sim.riscv.port import Stop
from mtiac.target.registers import LAUNCH_BASE, VECTOR_CORE

# How far a core may run ahead of the clock. Its commands and global accesses still happen at their own times.
_RUN_AHEAD = 2000

_SAMPLE_CYCLES = 40  # how often the pc of a core is noted, for those who observe it


class Driver(Record):
    pe: Pe
    number: int
    core: Core
    controls: Controls
    blocked: bool
    returned: bool
    loops: Table | None  # while it is there, the target of each backward branch is added
    stepper: Opaque[Callable[[], Stop] | None]  # a debugger's, which is called in place of `run_core`
    _system: System
    _stop: Stop  # the request that waits for the clock
    _held: float  # how long that queued at the memory
    _refusal: Opaque[Refusal]

    def __init__(self, system: System, pe: Pe, place: int, entry: tuple[int, int, tuple[int, int]]) -> None:
        launch, (number, pc, stack) = system.launch, entry
        self.pe, self.number, self._system = pe, number, system
        self.core = core = Core(system.program, pe.local, launch.block, number == VECTOR_CORE, launch.is_checked)
        self.controls = Controls(system, pe, number, core, self._unblock)
        core.start(pc, stack, [LAUNCH_BASE, place], system.clock.jitter(system.clock.now))
        system.clock.at(core.time, self._run)

    def is_finished(self) -> bool:
        return self.returned and not self.controls.window.outstanding

    def error(self, cause: str | Refusal, pc: int) -> SimulationError:
        kind = NotComputed if isinstance(cause, Steered) else SimulationError
        return kind(str(cause), self.pe.number, self.number, self._system.image.position(pc))

    # Running.

    @outline
    def _run(self) -> None:
        try:
            self._run_until_stopped()
        except Refusal as refusal:
            # The launch stops when the clock catches up, so that what is printed before then is not lost.
            self._report_touches()
            self._refusal = refusal
            self._system.clock.at(max(self.core.time, self._system.clock.now), self._fail)

    def _fail(self) -> None:
        raise self.error(self._refusal, self.core.pc)

    @outline
    def _run_until_stopped(self) -> None:
        core, clock, request = self.core, self._system.clock, self.core.request
        stop = Stop.READ_CONTROL
        while stop == Stop.READ_CONTROL:
            limit = clock.now + _RUN_AHEAD
            stop = (
                self._step() if self.stepper else self._run_noting_loops(limit) if self.loops else self.run_core(limit)
            )
            if stop == Stop.READ_CONTROL:
                wait = self.controls.read(request.control, request.time, request.pc)  # type: ignore[arg-type]
                if wait.begin():
                    stop = Stop.BLOCKED
                else:
                    core.resume(wait.value, request.time)
        match stop:
            case Stop.BLOCKED:
                self.blocked = True
            case Stop.PAUSED:
                clock.at(core.time, self._run)
            case Stop.FINISHED:
                self.returned = True
            case _:
                self._stop = stop
                clock.at(request.time, self._access)

    @host
    def _step(self) -> Stop:
        assert self.stepper
        return self.stepper()

    def _run_noting_loops(self, limit: float) -> Stop:
        """Like `run_core`, and stops at the same place. A core that is past its limit pauses at every loop."""
        while True:
            stop = self.run_core(0)
            if stop == Stop.PAUSED and self.loops:
                self.loops.slot(self.core.pc)
            if stop != Stop.PAUSED or self.core.time > limit:
                return stop

    @entry
    @outline
    def run_core(self, limit: float) -> Stop:
        """With observers it stops at the same place, but goes in short steps that they hear of."""
        core, observers = self.core, self._system.observers
        if not observers:
            return self._run_writing(limit)
        while True:
            start, pc = core.time, core.pc
            stop = self._run_writing(min(limit, start + _SAMPLE_CYCLES))
            for observer in observers:
                observer.ran(self.controls.window, start, core.time, core.pc if core.pc else pc)
            if stop != Stop.PAUSED or core.time > limit:
                return stop

    @outline
    def _run_writing(self, limit: float) -> Stop:
        """Like `Core.run`, but carries out writes to control registers."""
        core, request = self.core, self.core.request
        while True:
            stop = core.run(limit)
            self._report_touches()
            if stop != Stop.WRITE_CONTROL:
                return stop
            if self.controls.write(request.control, request.value, request.time, request.pc):
                core.pc += 4
                return Stop.BLOCKED

    def _report_touches(self) -> None:
        touched = self.core.space.touched
        if touched is not None:
            for offset, size, write, _, pc in touched:
                for observer in self._system.observers:
                    observer.accessed_local(self.controls.window, offset, size, write, pc)
            touched.clear()

    # Waiting.

    def _resume(self, value: int, time: float, stall: Stall, pc: int) -> None:
        since = self.core.time
        self.core.resume(value, time)
        for observer in self._system.observers:
            observer.stalled(self.controls.window, since, self.core.time, pc, stall)
        self._run()

    def _unblock(self, value: int, stall: Stall, pc: int) -> None:
        self.blocked = False
        self._resume(value, self._system.clock.now, stall, pc)

    def _access(self) -> None:
        try:
            self._take_effect()
        except Refusal as refusal:
            raise self.error(refusal, self.core.pc) from None

    @outline
    def _take_effect(self) -> None:
        """A global access has its effect at its own time; the core then waits for bandwidth and latency."""
        system, request, write = self._system, self.core.request, self._stop not in (Stop.LOAD, Stop.GATHER)
        if self._stop == Stop.ATOMIC:
            places = perform_atomic(self.core, system.memory)
            paid = places if len(places.addresses) == 1 else _first_of(places)
            self._held = system.fabric.hold_beat(places.region(0), places.addresses[0])
        else:
            paid = places = transfer(request, write, system.memory)
            self._held = 0
        footprint = system.fabric.footprint(paid)
        for observer in system.observers:
            observer.accessed_global(self.controls.window, self._stop, places, request.pc)
        (self.pe.link_out if write else self.pe.link_in).use_link(footprint.bytes)
        system.fabric.move(footprint, write, self._streamed)

    def _streamed(self, arrival: float) -> None:
        request, has_answer = self.core.request, self._stop not in (Stop.STORE, Stop.SCATTER)
        stall = Stall.ATOMIC if self._stop == Stop.ATOMIC else Stall.MEMORY
        self._resume(request.value, arrival + self._held if has_answer else self._system.clock.now, stall, request.pc)


def _first_of(places: Places) -> Places:
    first = Places([places.addresses[0]], places.size)
    first.regions[0], first.parts = places.region(0), [places.region(0)]
    return first
