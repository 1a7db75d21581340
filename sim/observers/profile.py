"""Busy and stall cycles, by unit and source line."""

from collections import defaultdict
from dataclasses import replace

from mtiac.sim.basics.clock import INSTANT, Clock
from mtiac.sim.basics.table import Table
from mtiac.sim.chip.system import System
from mtiac.sim.image import Image
from mtiac.sim.interface import LineProfile
from mtiac.sim.native.language import outline
from mtiac.sim.observers.timeline import FIRST_CORE, TRACK_COUNT, TRACKS, TimelineRecorder
from mtiac.sim.processor.command import Command, Observer, Stall, Window
from mtiac.target.errors import SourcePosition

_USES = (*(stall.name.lower() for stall in Stall), "busy")
_BUSY, _USE_COUNT = len(Stall), len(_USES)


class Profiler(Observer):
    """A unit stalls while it is free and its next command cannot start, or while bandwidth holds a command up.

    The cycles go to that command's line. A core's busy cycles are sampled, and go to the loop or the wait it reaches.
    """

    time: TimelineRecorder
    _clock: Clock
    _image: Image
    _keys: Table  # each of a pc, a track and a use
    _cycles: list[float]
    _counted: list[float]  # for each PE's units, the time up to which they are accounted for

    def __init__(self, system: System) -> None:
        self._clock, self._image, self._keys, self._cycles = system.clock, system.image, Table(), []
        self.time = TimelineRecorder(system.machine.chip.pes)
        self._counted = [0.0] * (system.machine.chip.pes * TRACK_COUNT)

    @outline
    def _count(self, pe: int, track: int, pc: int, use: int, start: float, stop: float) -> None:
        slot = self._keys.slot((pc * TRACK_COUNT + track) * _USE_COUNT + use)
        if slot == len(self._cycles):
            self._cycles.append(0)
        self._cycles[slot] += stop - start
        if use in (_BUSY, Stall.MEMORY, Stall.ATOMIC):
            self.time.add(pe, track, use == _BUSY, start, stop)

    def started(self, command: Command) -> None:
        unit, engine = command.plan.unit, command.pe * TRACK_COUNT + command.plan.unit
        start = max(self._clock.now, self._counted[engine])  # the DPE takes a command before it ends the last
        self._count(command.pe, unit, command.pc, command.stall, max(self._counted[engine], command.time), start)
        self._count(command.pe, unit, command.pc, _BUSY, start, start + command.cycles)
        self._counted[engine] = start + command.cycles

    def released(self, command: Command) -> None:
        engine, now = command.pe * TRACK_COUNT + command.plan.unit, self._clock.now
        if now > self._counted[engine]:
            self._count(command.pe, command.plan.unit, command.pc, Stall.MEMORY, self._counted[engine], now)
            self._counted[engine] = now

    def ran(self, window: Window, start: float, stop: float, pc: int) -> None:
        self._count(window.pe, FIRST_CORE + window.core, pc, _BUSY, start, stop)

    def stalled(self, window: Window, start: float, stop: float, pc: int, stall: Stall) -> None:
        self._count(window.pe, FIRST_CORE + window.core, pc, stall, start, stop)

    def lines(self) -> tuple[LineProfile, ...]:
        """The busiest first."""
        totals: defaultdict[tuple[SourcePosition | None, str], dict[str, float]] = defaultdict(
            lambda: defaultdict(float)
        )
        for key, cycles in zip(self._keys.keys, self._cycles, strict=True):
            if cycles > INSTANT:
                pc, track = divmod(key // _USE_COUNT, TRACK_COUNT)
                position = self._image.position(pc)
                totals[position and replace(position, column=0), TRACKS[track]][_USES[key % _USE_COUNT]] += cycles
        lines = [LineProfile(*key, uses.pop("busy", 0), dict(uses)) for key, uses in totals.items()]
        return tuple(sorted(lines, key=lambda line: -line.busy))
