"""The engine: the whole chip and its observers, as native code."""

import importlib
import pkgutil
import time
from functools import cache
from pathlib import Path

import mtiac.target
from mtiac.sim.basics.clock import INSTANT
from mtiac.sim.chip.driver import Driver
from mtiac.sim.chip.system import Launch, Pe, System
from mtiac.sim.chip.watchdog import Cores, Watchdog
from mtiac.sim.native.bridge import Library
from mtiac.sim.native.language import Record, entry
from mtiac.sim.native.primitives import ceil
from mtiac.sim.native.runtime import collect
from mtiac.sim.observers.check import Checker
from mtiac.sim.observers.profile import Profiler
from mtiac.sim.observers.relay import Listener, Relay
from mtiac.sim.observers.work import WorkMeter

_IMPORTED_AT = time.time()
_WATCH_CYCLES = 2000  # between the watchdog's looks


@cache
def library() -> Library:
    """It is built if no process has yet built these sources on such a processor."""
    from mtiac.sim.native import library

    folders = Path(__file__).parent, Path(mtiac.target.__file__).parent
    sources = [file for folder in folders for file in sorted(folder.rglob("*.py")) if not file.name.startswith(".")]
    names = (each.name for each in pkgutil.walk_packages([str(folders[0])], f"{__package__}."))
    return library.load(
        library.cached(sources, _IMPORTED_AT, lambda: library.build([*map(importlib.import_module, names)]))
    )


class Run(Record):
    """One launch, from its start to its end."""

    system: System
    pes: list[Cores]
    profiler: Profiler | None
    meter: WorkMeter | None
    _watchdog: Watchdog

    def __init__(self, launch: Launch) -> None:
        self.system = system = System(launch)
        self.pes = []
        for place, number in enumerate(launch.tile.pes):
            pe = Pe(system, number)
            self.pes.append([])
            for each in launch.entries:
                self.pes[place].append(Driver(system, pe, place, each))
        self._watchdog = Watchdog(system, self.pes)

    @entry
    def observe(self, profiles: bool, listener: Listener | None) -> None:
        system = self.system
        if profiles:
            self.profiler = profiler = Profiler(system)
            self.meter = meter = WorkMeter(system.memory)
            system.attach(profiler)
            system.attach(meter)
        if listener is not None:
            system.attach(Relay(listener))
        if system.launch.is_checked:
            system.attach(Checker(system))

    @entry
    def advance(self) -> bool:
        """Runs for a while. Returns whether there is more to do."""
        collect(self)
        if not self.system.clock.advance(_WATCH_CYCLES):
            return False
        self._watchdog.look()
        return True

    @entry
    def check_limit(self) -> None:
        self._watchdog.check_limit()

    @entry
    def pes_finished(self) -> int:
        count = 0
        for cores in self.pes:
            count += cores[0].is_finished() and cores[-1].is_finished()
        return count

    @entry
    def totals(self) -> tuple[int, int, list[int], list[int]]:
        """The instructions; the commands; the busy cycles of each unit, then of the vector cores; each PE's finish."""
        instructions, commands, busy = 0, 0, [0.0] * (len(self.pes[0][0].pe.engines) + 1)
        finishes = [0] * self.system.machine.chip.pes
        for cores in self.pes:
            pe = cores[0].pe
            for unit, engine in enumerate(pe.engines):
                commands += engine.commands
                busy[unit] += engine.busy_cycles
            for driver in cores:
                instructions += driver.core.instructions
                busy[-1] += driver.core.vector_cycles
                finishes[pe.number] = max(
                    finishes[pe.number], driver.core.time, _whole(driver.controls.window.finished)
                )
        rounded: list[int] = []
        for cycles in busy:
            rounded.append(_whole(cycles))
        return instructions, commands, rounded, finishes


def _whole(cycles: float) -> int:
    return ceil(cycles - INSTANT)


@entry
def begin(launch: Launch) -> Run:
    return Run(launch)
