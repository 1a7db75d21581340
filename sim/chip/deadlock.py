"""Says who waits for what, when a launch is unfinished and nothing more can happen. It is ordinary Python."""

from collections.abc import Iterator, Sequence

from mtiac.sim.chip.driver import Driver
from mtiac.sim.chip.watchdog import Cores
from mtiac.sim.errors import Note, SimulationError
from mtiac.sim.image import Image
from mtiac.sim.processor.barrier import Arrival
from mtiac.sim.processor.circular import Pointer
from mtiac.sim.processor.meetings import JointCommand, Meeting
from mtiac.sim.processor.tile import name_pes
from mtiac.sim.processor.waits import Wait


def is_finished(cores: Cores) -> bool:
    return all(driver.is_finished() for driver in cores)


def open_meetings(cores: Cores) -> Iterator[tuple[Driver, Meeting, int]]:
    """Those at which a PE waits for others, each with a pc."""
    for driver in cores:
        for access in (*driver.controls.window.commands, driver.controls.wait):
            meeting = access.meeting if isinstance(access, JointCommand | Arrival) else None
            if access and meeting and not meeting.is_complete() and access in meeting.ready:
                yield driver, meeting, access.pc


def _lack(pointer: Pointer, target: int) -> str:
    return f"waits for {pointer.shortage(target)}"


def _waits(cores: Cores) -> Iterator[tuple[Driver, str, int]]:
    """Who waits for what, each with a sentence and a pc: meetings first, then cores, commands, pushes and pops."""
    for driver, meeting, pc in open_meetings(cores):
        yield driver, f"waits for {name_pes(meeting.missing())} at {meeting}", pc
    for driver in cores:
        wait, window = driver.controls.wait, driver.controls.window
        if driver.blocked and window.held:
            yield driver, "waits to issue a command, having too many outstanding", window.held.pc
        elif driver.blocked and isinstance(wait, Wait):
            reason = _lack(*wait.needs[-1]) if wait.needs else f"waits for its commands at {wait.control.name}"
            yield driver, reason, wait.pc
    for driver in cores:
        for command in driver.controls.window.commands:
            if command.waiting and command.needs:
                yield driver, f"has a {command.plan.name} command that {_lack(*command.needs[-1])}", command.pc
    by_number = {driver.number: driver for driver in cores}
    for front in cores[0].pe.cbs.fronts:
        for pointer in (front, front.other):
            if pointer.pending and pointer.lacks((advance := pointer.pending[0]).target) > 0:
                kind = "push" if pointer.back else "pop"
                yield by_number[advance.core], f"has a {kind} that {_lack(pointer, advance.target)}", advance.pc


def _awaited(cores: Cores, pes: Sequence[Cores]) -> list[Cores]:
    missing = {pe for _, meeting, _ in open_meetings(cores) for pe in meeting.missing()}
    return [other for other in pes if other[0].pe.number in missing]


def _skippers(cores: Cores, pes: Sequence[Cores]) -> list[int]:
    return [other[0].pe.number for other in _awaited(cores, pes) if is_finished(other)]


def explain_deadlock(pes: Sequence[Cores], image: Image) -> SimulationError:
    stuck = [cores for cores in pes if not is_finished(cores)]
    position = image.position
    # A PE that waits for no other holds up the rest. Failing that, one that has finished does.
    cores = min(stuck, key=lambda cores: (any(open_meetings(cores)), not _skippers(cores, pes)))
    (driver, reason, pc), *others = _waits(cores)
    notes: list[Note] = [(f"core {other.number} {why}", position(where)) for other, why, where in others]
    if skippers := _skippers(cores, pes):
        notes.insert(0, (f"{name_pes(skippers)} finished without taking part, and every PE must", None))
    elif absent := _awaited(cores, pes):
        other, why, where = next(_waits(absent[0]))
        notes.append((f"PE {other.pe.number}, core {other.number} {why}", position(where)))
    if len(stuck) > 1:
        notes.append((f"{len(stuck) - 1} more PE(s) are deadlocked too", None))
    return SimulationError(f"deadlock: it {reason}", driver.pe.number, driver.number, position(pc), notes)
