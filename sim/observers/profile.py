"""Busy and stall cycles, by unit and source line."""

from collections import defaultdict
from dataclasses import replace

from mtiac.sim.clock import INSTANT
from mtiac.sim.interface import LineProfile
from mtiac.sim.observers.timeline import TimelineRecorder
from mtiac.sim.processor.command import Command, Engine, Window
from mtiac.sim.processor.observer import Observer, Stall
from mtiac.sim.system import System
from mtiac.target.errors import SourcePosition
from mtiac.target.registers import CORE_NAMES

_BUSY = "busy"


class Profiler(Observer):
    """A unit stalls while it is free and its next command cannot start, or while bandwidth holds a command up.

    The cycles go to that command's line. A core's busy cycles are sampled, and go to the loop or the wait it reaches.
    """

    def __init__(self, system: System) -> None:
        self._clock, self._image = system.clock, system.image
        self._cycles: defaultdict[tuple[str, int, str], float] = defaultdict(float)  # by unit, pc and use
        self.time = TimelineRecorder(system.machine.chip.pes)
        self._holder: dict[Engine, Command] = {}
        self._counted: defaultdict[Engine, float] = defaultdict(float)  # the time up to which each is accounted for

    def _count(self, window: Window, unit: str, pc: int, use: str, start: float, stop: float) -> None:
        self._cycles[unit, pc, use] += stop - start
        self.time.add(window.pe, unit, use, start, stop)

    def started(self, command: Command) -> None:
        unit, engine = command.plan.unit.name.lower(), command.engine
        start = max(self._clock.now, self._counted[engine])  # the DPE takes a command before it ends the last
        self._count(command.window, unit, command.pc, command.stall, max(self._counted[engine], command.time), start)
        self._count(command.window, unit, command.pc, _BUSY, start, start + command.cycles)
        self._holder[engine], self._counted[engine] = command, start + command.cycles

    def released(self, engine: Engine) -> None:
        command, counted, now = self._holder[engine], self._counted[engine], self._clock.now
        if now > counted:
            self._count(command.window, command.plan.unit.name.lower(), command.pc, "memory", counted, now)
            self._counted[engine] = now

    def ran(self, window: Window, start: float, stop: float, pc: int) -> None:
        self._count(window, CORE_NAMES[window.core], pc, _BUSY, start, stop)

    def stalled(self, window: Window, start: float, stop: float, pc: int, stall: Stall) -> None:
        self._count(window, CORE_NAMES[window.core], pc, stall, start, stop)

    def lines(self) -> tuple[LineProfile, ...]:
        """The busiest first."""
        totals: defaultdict[tuple[SourcePosition | None, str], dict[str, float]] = defaultdict(
            lambda: defaultdict(float)
        )
        for (unit, pc, use), cycles in self._cycles.items():
            if cycles > INSTANT:
                position = self._image.position(pc)
                totals[position and replace(position, column=0), unit][use] += cycles
        lines = [LineProfile(*key, uses.pop(_BUSY, 0), dict(uses)) for key, uses in totals.items()]
        return tuple(sorted(lines, key=lambda line: -line.busy))
