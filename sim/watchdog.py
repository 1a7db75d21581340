"""Stops launches that spin for ever or run past their cycle limit."""

import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import chain

from mtiac.sim.deadlock import Cores, open_meetings
from mtiac.sim.driver import Driver
from mtiac.sim.processor.barrier import Arrival
from mtiac.sim.processor.command import Command
from mtiac.sim.system import System

_MAX_SAMPLES = 1024  # of one PE
# Noting a core's loops slows it. So that is done only from 32 to 48 looks into a quiet spell, 64 to 96, and so on.
_LOOKS_BEFORE_NOTING = 32


def _under_way(driver: Driver) -> list[Command]:
    return [command for command in driver.controls.window.commands if command.done or command in command.engine.running]


def _is_idle(driver: Driver) -> bool:
    """Whether a core and its commands do nothing until something else wakes them."""
    wait = driver.controls.wait
    at_barrier = driver.blocked and not driver.controls.window.held and isinstance(wait, Arrival)
    if at_barrier and not any(open_meetings([driver])):  # it is about to be let go
        return False
    return (driver.returned or driver.blocked) and not driver.is_ahead and not _under_way(driver)


def _registers(driver: Driver) -> Hashable:
    """Without those that its loop only counts in."""
    core, loops = driver.core, frozenset(driver.loops or ())
    counters = core.program.counters(loops) if loops else ()
    values = [value for number, value in enumerate((*core.x, *core.f)) if number not in counters]
    return loops, core.pc, *values, *core.contexts


def _state(cores: Cores) -> Hashable:
    """All that decides what a PE does next, but for its memories."""
    pointers = [pointer for pair in cores[0].pe.cbs.defined.values() for pointer in pair]
    return (
        tuple((each.promised % each.size, each.lacks(each.promised), len(each.pending)) for each in pointers),
        tuple(map(_registers, cores)),
        tuple((command.pc, *command.offsets) for driver in cores for command in driver.controls.window.commands),
    )


def _checksum(cores: Cores) -> int:
    local = cores[0].pe.local
    checksum = zlib.crc32(local.data, zlib.crc32(local.banks))
    for driver in cores:
        checksum = zlib.crc32(driver.core.v, checksum)
    return checksum


@dataclass
class _Sample:
    time: float
    instructions: list[int]  # of each core
    checksum: int | None = None  # costly, so taken only once the state has recurred


class Watchdog:
    """Looks at the chip now and then.

    A PE that comes back to a state it was in, while global memory has not changed, will keep doing so until another PE
    changes global memory. Once that is true of every PE that can still run, none ever will.
    """

    def __init__(self, system: System, pes: Sequence[Cores]) -> None:
        self._system, self._pes = system, pes
        self._meetings = self._quiet_looks = 0
        self._noting = False
        self._seen: dict[int, dict[Hashable, _Sample]] = {}  # by PE and state
        self._spinning: dict[int, Driver] = {}

    def look(self) -> None:
        """Raises if the launch is over its cycle limit, or spins for ever."""
        system = self._system
        if system.memory.changed or system.meetings.joined != self._meetings:
            system.memory.changed, self._meetings, self._quiet_looks = False, system.meetings.joined, 0
            self._seen.clear()
            self._spinning.clear()
        elif self._all_spin():
            driver = self._spinning[min(self._spinning)]
            raise driver.error(
                f"this loop can never end: it repeats without changing anything that could end it, on "
                f"{len(self._spinning)} PE(s), and nothing else is running. A PE runs its programs one after another "
                "in ascending order, so a program cannot wait for a later one",
                driver.core.pc,
            )
        self.check_limit()
        self._quiet_looks += 1
        doubled = 1 << self._quiet_looks.bit_length() - 1
        self._note_loops(doubled >= _LOOKS_BEFORE_NOTING and self._quiet_looks < 1.5 * doubled)

    def _note_loops(self, noting: bool) -> None:
        if noting != self._noting and not self._system.settings.debugger:  # whose cores pause everywhere
            self._noting = noting
            self._seen.clear()  # two samples can be compared only if all loops between them were noted
            for driver in chain(*self._pes):
                driver.loops = set() if noting else None

    def check_limit(self) -> None:
        limit = self._system.settings.cycle_limit
        if self._system.clock.now > limit:
            drivers = list(chain(*self._pes))
            driver = next((each for each in drivers if not each.returned), drivers[0])
            raise driver.error(f"still running after {limit:,} cycles; raise the cycle limit to go on", driver.core.pc)

    def _all_spin(self) -> bool:
        verdict = True
        for number, cores in enumerate(self._pes):
            if number not in self._spinning and not all(map(_is_idle, cores)) and not self._recurs(number, cores):
                verdict = False
                if not self._spinning:  # while nothing is suspect, looking at one PE is enough
                    break
        return verdict and bool(self._spinning)

    def _recurs(self, number: int, cores: Cores) -> bool:
        seen, state = self._seen.setdefault(number, {}), _state(cores)
        sample = _Sample(self._system.clock.now, [driver.core.instructions for driver in cores])
        if len(seen) == _MAX_SAMPLES:
            seen.clear()
        last = seen.setdefault(state, sample)
        ran = [driver for driver, then in zip(cores, last.instructions, strict=True) if driver.core.instructions > then]
        if not ran or not all(driver in ran or _is_idle(driver) for driver in cores):  # a core may only be slow
            return False
        if any(command.time <= last.time for driver in cores for command in _under_way(driver)):  # so may a command
            return False
        seen[state], sample.checksum = sample, _checksum(cores)
        if sample.checksum == last.checksum:
            self._spinning[number] = ran[0]
        return number in self._spinning
