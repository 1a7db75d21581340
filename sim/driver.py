"""Runs one core, and serves what it asks of the system."""

from functools import partial

from mtiac.sim.controls import Controls
from mtiac.sim.errors import Refusal, SimulationError
from mtiac.sim.memory import atomics
from mtiac.sim.memory.fabric import Footprint
from mtiac.sim.processor.observer import GlobalRequest, Stall
from mtiac.sim.riscv.core import Core
from mtiac.sim.riscv.port import Atomic, Fault, Gather, Load, ReadControl, Request, Scatter, Stop, Store
from mtiac.sim.riscv.program import Program
from mtiac.sim.system import Pe, System
from mtiac.target.metadata import Entry
from mtiac.target.registers import LAUNCH_BASE, LOCAL_BASE, VECTOR_CORE

# How far a core may run ahead of the clock. Its commands and global accesses still happen at their own times.
_RUN_AHEAD = 2000

_SAMPLE_CYCLES = 40  # how often the pc of a core is noted, for those who observe it


class Driver:
    def __init__(self, system: System, pe: Pe, entry: Entry, program: Program, launch_block: bytes) -> None:
        self.pe, self.number = pe, entry.core
        self.controls = Controls(system, pe, entry.core, self._unblock, self._fail)
        vector, checked = entry.core == VECTOR_CORE, system.settings.check
        self.core = Core(program, self.controls, pe.local.data, launch_block, vector=vector, checked=checked)
        self.blocked = self.returned = False
        self.loops: set[int] | None = None  # while it is a set, the target of each backward branch is added
        self._system, self._clock = system, system.clock
        self.run_core = self._run_observed if system.observers else self.core.run  # a debugger wraps it

        stack = range(LOCAL_BASE + entry.stack_offset, LOCAL_BASE + entry.stack_offset + entry.stack_bytes)
        start = system.clock.jitter(system.clock.now)
        place = system.tile.pes.index(pe.number)
        self.core.start(system.image.starts[entry.core], stack, (LAUNCH_BASE, place), start)
        self.controls.registers = self.core.contexts
        system.clock.at(self.core.time, self._run)

    @property
    def finish_time(self) -> float:
        return max(self.core.time, self.controls.window.finished)

    @property
    def is_ahead(self) -> bool:
        """Whether the clock has yet to reach the core, so that some of what it asked for has not begun."""
        return self.core.time > self._clock.now

    def error(self, cause: str, pc: int) -> SimulationError:
        return SimulationError(cause, self.pe.number, self.number, self._system.image.position(pc))

    def _fail(self, cause: str, time: float, pc: int) -> None:
        """Stops the launch when the clock catches up, so that what is printed before then is not lost."""

        def stop() -> None:
            raise self.error(cause, pc)

        self._clock.at(max(time, self._clock.now), stop)

    def _run_observed(self, limit: float) -> Request | Stop:
        """Like `Core.run`, and stops at the same place, but in short steps that the observers hear of."""
        core = self.core
        while True:
            start, pc = core.time, core.pc
            stop = core.run(min(limit, start + _SAMPLE_CYCLES))
            for observer in self._system.observers:
                observer.ran(self.controls.window, start, core.time, core.pc or pc)
            if stop is not Stop.PAUSED or core.time > limit:
                return stop

    def _run_noting_loops(self, limit: float) -> Request | Stop:
        """Like `Core.run`, and stops at the same place. A core that is past its limit pauses at every loop."""
        while (stop := self.run_core(0)) is Stop.PAUSED and self.loops is not None:
            self.loops.add(self.core.pc)
            if self.core.time > limit:
                break
        return stop

    def _resume(self, value: int | bytes | None, time: float, stall: Stall, pc: int) -> None:
        since = self.core.time
        self.core.resume(value, time)
        for observer in self._system.observers:
            observer.stalled(self.controls.window, since, self.core.time, pc, stall)
        self._run()

    def _run(self) -> None:
        core, clock = self.core, self._clock
        run = self.run_core if self.loops is None else self._run_noting_loops
        try:
            stop = run(clock.now + _RUN_AHEAD)
            while isinstance(stop, ReadControl):
                try:
                    value = self.controls.read(stop.control, stop.time, stop.pc)
                except Refusal as refusal:
                    raise Fault(str(refusal), stop.pc) from None
                if value is None:
                    self.blocked = True
                    return
                core.resume(value, stop.time)
                stop = run(clock.now + _RUN_AHEAD)
        except Fault as fault:
            self._fail(fault.message, core.time, fault.pc)
            return
        if stop is Stop.BLOCKED:
            self.blocked = True
        elif stop is Stop.PAUSED:
            clock.at(core.time, self._run)
        elif stop is Stop.FINISHED:
            self.returned = True
        else:
            clock.at(stop.time, partial(self._access, stop))

    def _unblock(self, value: int | None, stall: Stall, pc: int) -> None:
        self.blocked = False
        self._resume(value, self._clock.now, stall, pc)

    def _access(self, request: GlobalRequest) -> None:
        """A global access has its effect at its own time; the core then waits for bandwidth and latency."""
        try:
            footprint, value, held = self._take_effect(request)
        except Refusal as refusal:
            raise self.error(str(refusal), request.pc) from None
        for observer in self._system.observers:
            for part in atomics.parts_of(request, self._system.memory) if isinstance(request, Atomic) else [request]:
                observer.accessed_global(self.controls.window, part)
        write = not isinstance(request, (Load, Gather))
        (self.pe.link_out if write else self.pe.link_in).use_link(footprint.bytes)
        self._system.fabric.move(footprint, write, partial(self._streamed, value, held, request.pc))

    def _take_effect(self, request: GlobalRequest) -> tuple[Footprint, bytes | None, float]:
        """Gives what the access pays for, what it read, and how long it queued at the memory."""
        memory, fabric = self._system.memory, self._system.fabric
        if isinstance(request, (Gather, Scatter)):
            places = memory.scattered(request.addresses, request.size, isinstance(request, Scatter))
            if isinstance(request, Gather):
                return fabric.scattered_footprint(places), memory.gather(places), 0
            memory.scatter(places, request.data)
            return fabric.scattered_footprint(places), None, 0
        if isinstance(request, Atomic):
            first, *_ = parts = atomics.parts_of(request, memory)
            region = memory.locate(first.address, first.size, True)
            footprint = fabric.run_footprint(region, first.address, first.size)
            return footprint, atomics.perform(request, parts, memory), fabric.hold_beat(region, first.address)

        address, size = request.address, request.size
        region = memory.locate(address, size, isinstance(request, Store))
        footprint = fabric.run_footprint(region, address, size)
        if isinstance(request, Store):
            memory.store(region, address, request.data)
            return footprint, None, 0
        return footprint, region.data[address - region.start : address - region.start + size].tobytes(), 0

    def _streamed(self, value: bytes | None, held: float, pc: int, arrival: float) -> None:
        self._resume(value, self._clock.now if value is None else arrival + held, "memory", pc)  # a store has no answer
