"""The simulator's entry point."""

from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from threading import RLock

import numpy as np

from mtiac.sim.check import Checker
from mtiac.sim.clock import INSTANT
from mtiac.sim.driver import Driver
from mtiac.sim.image import Image
from mtiac.sim.interface import Buffer, FindBuffer, LineProfile, Report, Settings
from mtiac.sim.memory import GlobalMemory
from mtiac.sim.profile import Profiler
from mtiac.sim.riscv.program import Program
from mtiac.sim.system import Pe, System
from mtiac.sim.watchdog import Cores, Watchdog, is_finished
from mtiac.target.commands import Unit
from mtiac.target.errors import MtiacError
from mtiac.target.machine import Machine, default_machine
from mtiac.target.metadata import LaunchSlot, Metadata

_WATCH_CYCLES = 2000  # between the watchdog's looks
_TURN = RLock()  # launches of one ELF share its translated code, so threads take turns


def simulate(
    elf: bytes,
    grid: tuple[int, int, int],
    arguments: Sequence[int],
    buffers: Sequence[Buffer],
    machine: Machine | None = None,
    settings: Settings | None = None,
    find_buffer: FindBuffer | None = None,
) -> Report:
    """Runs an ELF on every PE. `arguments` are the raw bits of the launch block's argument slots.

    `find_buffer` is asked about any global address that is in none of `buffers`.
    """
    machine = machine or default_machine()
    image, program = _load(elf, machine)
    metadata = image.metadata
    _check_fit(metadata, machine, arguments)
    spill = np.full(metadata.spill_bytes * machine.chip.pes, 0xFF, np.uint8)
    if spill.size:
        buffers = [*buffers, Buffer("the spill area", spill.ctypes.data, spill)]
    block = _launch_block(machine, grid, spill.ctypes.data if spill.size else 0, arguments)

    settings = settings or Settings()
    system = System(machine, settings, image, GlobalMemory(machine, buffers, find_buffer))
    profiler = Profiler(system) if settings.profile else None
    tracer = settings.trace.follow(system) if settings.trace else None
    system.observers += filter(None, [profiler, tracer, Checker(system) if settings.check else None])

    with _TURN, np.errstate(all="ignore"):
        pes = [Pe(system, number) for number in range(machine.chip.pes)]
        drivers = [[Driver(system, pe, entry, program, block) for entry in metadata.entries] for pe in pes]
        _run(system, drivers)
        return _report(system, grid, pes, drivers, profiler.lines() if profiler else ())


def _run(system: System, drivers: Sequence[Cores]) -> None:
    watchdog = Watchdog(system, drivers)
    while system.clock.advance(_WATCH_CYCLES):
        watchdog.look()
        if system.settings.on_progress:
            system.settings.on_progress(int(system.clock.now), sum(map(is_finished, drivers)))
    watchdog.check_finished()


@lru_cache(maxsize=32)
def _load(elf: bytes, machine: Machine) -> tuple[Image, Program]:
    image = Image(elf)
    return image, Program(machine, image.code)


def _check_fit(metadata: Metadata, machine: Machine, arguments: Sequence[int]) -> None:
    if len(arguments) != len(metadata.parameters):
        raise MtiacError(f"'{metadata.kernel}' takes {len(metadata.parameters)} arguments, not {len(arguments)}")
    needed = max([metadata.local_bytes, *(entry.stack_offset + entry.stack_bytes for entry in metadata.entries)])
    if needed > machine.local.bytes:
        raise MtiacError(
            f"'{metadata.kernel}' needs {needed} bytes of local memory and this machine has {machine.local.bytes}; "
            "compile it for this machine"
        )


def _launch_block(machine: Machine, grid: tuple[int, int, int], spill: int, arguments: Sequence[int]) -> bytes:
    slots = [0] * LaunchSlot.FIRST_ARGUMENT
    slots[LaunchSlot.GRID_X], slots[LaunchSlot.GRID_Y], slots[LaunchSlot.GRID_Z] = grid
    slots[LaunchSlot.PE_ROWS], slots[LaunchSlot.PE_COLUMNS] = machine.chip.rows, machine.chip.columns
    slots[LaunchSlot.SPILL] = spill
    return b"".join((int(value) % 2**64).to_bytes(8, "little") for value in [*slots, *arguments])


def _whole(cycles: float) -> int:
    return ceil(cycles - INSTANT)


def _report(
    system: System,
    grid: tuple[int, int, int],
    pes: Sequence[Pe],
    drivers: Sequence[Cores],
    profile: tuple[LineProfile, ...],
) -> Report:
    cores = [driver.core for each in drivers for driver in each]
    finishes = tuple(_whole(max(driver.finish_time for driver in each)) for each in drivers)
    busy = {unit.name.lower(): _whole(sum(pe.engines[unit].busy_cycles for pe in pes)) for unit in Unit}
    return Report(
        kernel=system.image.metadata.kernel,
        grid=grid,
        cycles=max(finishes),
        instructions=sum(core.instructions for core in cores),
        commands=sum(engine.commands for pe in pes for engine in pe.engines.values()),
        busy=busy | {"vector": _whole(sum(core.vector_cycles for core in cores))},
        bytes={"sram": system.fabric.sram.bytes, "dram": system.fabric.dram.bytes},
        pe_cycles=finishes,
        printed=tuple(system.printed),
        profile=profile,
    )
