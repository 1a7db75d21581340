"""Stops launches that spin for ever or run past their cycle limit."""

from mtiac.sim.basics.table import Table, mix
from mtiac.sim.basics.words import wrap
from mtiac.sim.chip.driver import Driver
from mtiac.sim.chip.system import System
from mtiac.sim.native.language import Record, host, outline
from mtiac.sim.native.primitives import leading_zeros
from mtiac.sim.processor.barrier import Arrival
from mtiac.sim.processor.circular import Pointer
from mtiac.sim.processor.meetings import JointCommand
from mtiac.sim.riscv.counters import counters

Cores = list[Driver]  # those of one PE

_MAX_SAMPLES = 1024  # of one PE
# Noting a core's loops slows it. So that is done only from 32 to 48 looks into a quiet spell, 64 to 96, and so on.
_LOOKS_BEFORE_NOTING = 32


def _is_idle(driver: Driver) -> bool:
    """Whether a core and its commands do nothing until something else wakes them."""
    wait, window = driver.controls.wait, driver.controls.window
    if driver.blocked and not window.held and isinstance(wait, Arrival) and not _awaits_others(driver):
        return False  # it is about to be let go
    for command in window.commands:
        if command.started:
            return False
    return (driver.returned or driver.blocked) and driver.core.time <= driver.pe.link_in.clock.now


def _awaits_others(driver: Driver) -> bool:
    for command in driver.controls.window.commands:
        if isinstance(command, JointCommand) and command.has_arrived and not command.meeting.is_complete():
            return True
    wait = driver.controls.wait
    return isinstance(wait, Arrival) and wait.meeting is not None and not wait.meeting.is_complete()


def _with_pointer(digest: int, pointer: Pointer) -> int:
    return mix(mix(mix(digest, pointer.promised % pointer.size), pointer.lacks(pointer.promised)), len(pointer.pending))


def _checksum(cores: Cores) -> int:
    digest = cores[0].pe.local.checksum()
    for driver in cores:
        if driver.core.vector:
            for word in driver.core.vector.registers.ints():
                digest = mix(digest, word)
    return digest


class _Sample(Record):
    time: float
    instructions: list[int]  # of each core
    checksum: int  # costly, so taken only once the state has recurred
    has_checksum: bool

    def __init__(self, time: float, cores: Cores) -> None:
        self.time, self.instructions = time, []
        for driver in cores:
            self.instructions.append(driver.core.instructions)


class _History(Record):
    """The states that a PE has been seen in."""

    states: Table
    samples: list[_Sample]

    def __init__(self) -> None:
        self.states, self.samples = Table(), []


class Watchdog(Record):
    """Looks at the chip now and then.

    A PE that comes back to a state it was in, while global memory has not changed, will keep doing so until another PE
    changes global memory. Once that is true of every PE that can still run, none ever will.
    """

    _system: System
    _pes: list[Cores]
    _limit: float
    _progress: int  # the meetings joined and the programs begun
    _quiet_looks: int
    _noting: bool
    _seen: list[_History | None]  # by PE
    _spinning: list[Driver | None]  # likewise
    _spinners: int
    _loop_sets: Table  # by their digests
    _counters: list[int]  # for each, a bit for the registers that those loops only count in

    def __init__(self, system: System, pes: list[Cores]) -> None:
        self._system, self._pes, self._loop_sets, self._counters = system, pes, Table(), []
        self._limit = system.launch.cycle_limit
        self._seen = [None] * len(pes)
        self._spinning = [None] * len(pes)

    @outline
    def look(self) -> None:
        """Raises if the launch is over its cycle limit, or spins for ever."""
        system = self._system
        progress = system.meetings.joined + system.roll.count()
        if system.memory.changed or progress != self._progress:
            system.memory.changed, self._progress, self._quiet_looks = False, progress, 0
            self._seen, self._spinning, self._spinners = [None] * len(self._pes), [None] * len(self._pes), 0
        elif self._all_spin():
            self._report_spin()
        self.check_limit()
        self._quiet_looks += 1
        doubled = 1 << 63 - leading_zeros(self._quiet_looks)
        self._note_loops(doubled >= _LOOKS_BEFORE_NOTING and self._quiet_looks < 1.5 * doubled)

    @host
    def _report_spin(self) -> None:
        driver = next(filter(None, self._spinning))
        raise driver.error(
            f"this loop can never end: it repeats without changing anything that could end it, on "
            f"{self._spinners} PE(s), and nothing else is running. A PE runs its programs one after another "
            "in ascending order, so a program cannot wait for a later one",
            driver.core.pc,
        )

    def _note_loops(self, noting: bool) -> None:
        if noting != self._noting and not self._system.launch.is_debugged:  # whose cores pause everywhere
            self._noting = noting
            self._seen = [None] * len(self._pes)  # two samples can be compared only if all loops between were noted
            for cores in self._pes:
                for driver in cores:
                    driver.loops = Table() if noting else None

    def check_limit(self) -> None:
        if self._system.clock.now > self._limit:
            self._report_limit()

    @host
    def _report_limit(self) -> None:
        drivers, limit = [driver for cores in self._pes for driver in cores], self._system.launch.settings.cycle_limit
        driver = next((each for each in drivers if not each.returned), drivers[0])
        raise driver.error(f"still running after {limit:,} cycles; raise the cycle limit to go on", driver.core.pc)

    def _all_spin(self) -> bool:
        verdict = True
        for number, cores in enumerate(self._pes):
            is_idle = _is_idle(cores[0]) and _is_idle(cores[-1])
            if not self._spinning[number] and not is_idle and not self._recurs(number, cores):
                verdict = False
                if not self._spinners:  # while nothing is suspect, looking at one PE is enough
                    break
        return verdict and self._spinners > 0

    @outline
    def _recurs(self, number: int, cores: Cores) -> bool:
        seen, sample = self._seen[number], _Sample(self._system.clock.now, cores)
        if not seen or len(seen.samples) == _MAX_SAMPLES:
            seen = self._seen[number] = _History()
        slot = seen.states.slot(self._state(cores))
        if slot == len(seen.samples):
            seen.samples.append(sample)
        last = seen.samples[slot]
        runner: Driver | None = None
        for index, driver in enumerate(cores):
            if driver.core.instructions > last.instructions[index]:
                runner = runner if runner else driver
            elif not _is_idle(driver):  # a core may only be slow
                return False
            for command in driver.controls.window.commands:
                if command.started and command.time <= last.time:  # so may a command
                    return False
        if not runner:
            return False
        seen.samples[slot], sample.checksum, sample.has_checksum = sample, _checksum(cores), True
        if not last.has_checksum or sample.checksum != last.checksum:
            return False
        self._spinning[number] = runner
        self._spinners += 1
        return True

    def _state(self, cores: Cores) -> int:
        """A digest of all that decides what a PE does next, but for its memories."""
        digest = 1
        for front in cores[0].pe.cbs.fronts:
            digest = _with_pointer(_with_pointer(digest, front), front.other)
        for driver in cores:
            digest = self._with_registers(digest, driver)
            for command in driver.controls.window.commands:
                digest = mix(digest, command.pc)
                for offset in command.offsets:
                    digest = mix(digest, offset)
        return digest

    def _with_registers(self, digest: int, driver: Driver) -> int:
        """Without those that its loop only counts in."""
        core, loops, ignored = driver.core, 0, 0
        if driver.loops and driver.loops.count:
            for target in driver.loops.keys:
                loops += mix(mix(1, target), 0)
            if not self._loop_sets.has(loops):
                self._counters.append(self._find_counters(driver.loops.keys))
            ignored = self._counters[self._loop_sets.slot(loops)]
        digest = mix(mix(digest, loops), core.pc)
        for number, value in enumerate(core.registers):
            digest = mix(digest, 0 if ignored >> number & 1 else value)
        for value in core.contexts:
            digest = mix(digest, value)
        return digest

    @host
    def _find_counters(self, targets: list[int]) -> int:
        return wrap(sum(1 << each for each in counters(self._system.image.code, targets)))
