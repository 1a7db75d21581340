"""The simulator's entry point."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache, lru_cache
from itertools import chain
from math import ceil, inf, prod

import numpy as np
from threadpoolctl import ThreadpoolController

from mtiac.sim.clock import INSTANT
from mtiac.sim.deadlock import Cores, check_finished, is_finished
from mtiac.sim.driver import Driver
from mtiac.sim.image import Image
from mtiac.sim.interface import SPILL_AREA, Buffer, FindBuffer, Report, Settings
from mtiac.sim.memory.contents import GlobalMemory
from mtiac.sim.observers.check import Checker
from mtiac.sim.observers.profile import Profiler
from mtiac.sim.observers.work import WorkMeter
from mtiac.sim.processor.plan import bank_bytes
from mtiac.sim.riscv.program import Program
from mtiac.sim.system import Pe, System
from mtiac.sim.tile import Tile
from mtiac.sim.watchdog import Watchdog
from mtiac.target.commands import Unit
from mtiac.target.errors import LaunchError
from mtiac.target.locks import fork_safe_lock
from mtiac.target.machine import Machine, default_machine
from mtiac.target.metadata import LaunchSlot, Metadata

_WATCH_CYCLES = 2000  # between the watchdog's looks
_SPILL_ADDRESS = 2**60  # above every host's addresses, so it meets no buffer even of another process
_TURN = fork_safe_lock()  # launches of one ELF share its translated code, so threads take turns


def simulate(
    elf: bytes,
    grid: tuple[int, int, int],
    arguments: Sequence[int],
    buffers: Sequence[Buffer],
    machine: Machine | None = None,
    settings: Settings | None = None,
    find_buffer: FindBuffer | None = None,
) -> Report:
    """Runs an ELF on every PE of the settings' tile. `arguments` are the raw bits of the launch block's argument slots.

    `find_buffer` is asked about any global address that is in none of `buffers`.
    """
    machine = machine or default_machine()
    image, program = _load(elf, machine)
    _check_fit(image.metadata, machine, arguments)
    settings = settings or Settings()
    _check_grid(grid, settings)
    if settings.debugger:
        program = Program(machine, image.code, single_step=True)
    tile = Tile(machine.chip, settings)
    _check_host(image.metadata, machine, len(tile.pes))
    spill = np.full(image.metadata.spill_bytes * len(tile.pes), 0xFF, np.uint8)
    if spill.size:
        buffers = [*buffers, Buffer(SPILL_AREA, _SPILL_ADDRESS, spill)]
    block = _launch_block(tile, grid, _SPILL_ADDRESS if spill.size else 0, arguments)
    memory = GlobalMemory(machine, buffers, find_buffer)
    with _host_prepared():
        return _run(System(machine, settings, image, memory, prod(grid)), program, grid, block)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _host_prepared() -> Iterator[None]:
    # The DPE's products are small: BLAS threads gain nothing on them, and on a busy host lose more than tenfold.
    with _TURN, np.errstate(all="ignore"), _thread_pools().limit(limits=1, user_api="blas"):
        # A launch makes no cyclic garbage until it ends. Then all of it is young, and quick to collect.
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.collect(0)
                gc.enable()


def _run(system: System, program: Program, grid: tuple[int, int, int], launch_block: bytes) -> Report:
    settings, entries = system.settings, system.image.metadata.entries
    profiler, meter = (Profiler(system), WorkMeter(system)) if settings.profile else (None, None)
    tracer = settings.trace.follow(system) if settings.trace else None
    system.observers += filter(None, [profiler, meter, tracer, Checker(system) if settings.check else None])

    pes = [Pe(system, number) for number in system.tile.pes]
    drivers = [[Driver(system, pe, entry, program, launch_block) for entry in entries] for pe in pes]
    watchdog = Watchdog(system, drivers)
    with settings.debugger.controlling(system, chain(*drivers)) if settings.debugger else nullcontext():
        while system.clock.advance(_WATCH_CYCLES):
            watchdog.look()
            if settings.on_progress:
                settings.on_progress(int(system.clock.now), sum(map(is_finished, drivers)))
        check_finished(drivers, system.image)
    watchdog.check_limit()  # a launch may pass the limit and end between two looks
    system.roll.check_complete()
    report = _report(system, grid, pes, drivers)
    if not (profiler and meter):
        return report
    return replace(report, profile=profiler.lines(), work=meter.total(), timeline=profiler.time.finish(report.cycles))


@lru_cache(maxsize=32)
def _load(elf: bytes, machine: Machine) -> tuple[Image, Program]:
    image = Image(elf)
    return image, Program(machine, image.code)


def _check_grid(grid: tuple[int, int, int], settings: Settings) -> None:
    """Refuses at once what would take hours to reach the cycle limit. The cores count programs in 64 bits."""
    most = min(max(settings.cycle_limit, Settings.cycle_limit), 2**62)
    if prod(grid) > most:
        raise LaunchError(
            f"the grid {grid} has {prod(grid):,} programs, and a launch may have {most:,}; "
            "give each program more to do, or raise the cycle limit, which raises this too"
        )


def _check_host(metadata: Metadata, machine: Machine, pes: int) -> None:
    """Refuses what would have the operating system end the process."""
    needed = pes * (machine.local.bytes + machine.re.banks * bank_bytes(machine) + metadata.spill_bytes)
    if needed > (there := _host_bytes()):
        raise LaunchError(
            f"the local memory, banks and spilled blocks of {pes:,} PEs take {needed / 2**30:,.1f} GiB to simulate, "
            f"and this computer has {there / 2**30:,.1f}; use a smaller machine, a smaller tile or smaller blocks"
        )


def _host_bytes() -> float:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError):  # Windows
        return inf


def _check_fit(metadata: Metadata, machine: Machine, arguments: Sequence[int]) -> None:
    if len(arguments) != len(metadata.parameters):
        raise LaunchError(f"'{metadata.kernel}' takes {len(metadata.parameters)} arguments, not {len(arguments)}")
    if metadata.spill_bytes * machine.chip.pes > machine.dram.bytes:
        raise LaunchError(
            f"'{metadata.kernel}' spills {metadata.spill_bytes} bytes a PE, which is more than DRAM holds"
        )
    needed = max([metadata.local_bytes, *(entry.stack_offset + entry.stack_bytes for entry in metadata.entries)])
    if needed > machine.local.bytes:
        raise LaunchError(
            f"'{metadata.kernel}' needs {needed} bytes of local memory and this machine has {machine.local.bytes}; "
            "compile it for this machine"
        )


def _launch_block(tile: Tile, grid: tuple[int, int, int], spill: int, arguments: Sequence[int]) -> bytes:
    slots = [0] * LaunchSlot.FIRST_ARGUMENT
    slots[LaunchSlot.GRID_X], slots[LaunchSlot.GRID_Y], slots[LaunchSlot.GRID_Z] = grid
    slots[LaunchSlot.PE_ROWS], slots[LaunchSlot.PE_COLUMNS] = tile.height, tile.width
    slots[LaunchSlot.SPILL] = spill
    return b"".join((int(value) % 2**64).to_bytes(8, "little") for value in [*slots, *arguments])


def _whole(cycles: float) -> int:
    return ceil(cycles - INSTANT)


def _report(
    system: System,
    grid: tuple[int, int, int],
    pes: Sequence[Pe],
    drivers: Sequence[Cores],
) -> Report:
    cores = [driver.core for each in drivers for driver in each]
    finishes = {each[0].pe.number: _whole(max(driver.finish_time for driver in each)) for each in drivers}
    busy = {unit.name.lower(): _whole(sum(pe.engines[unit].busy_cycles for pe in pes)) for unit in Unit}
    return Report(
        kernel=system.image.metadata.kernel,
        grid=grid,
        cycles=max(finishes.values()),
        instructions=sum(core.instructions for core in cores),
        commands=sum(engine.commands for pe in pes for engine in pe.engines.values()),
        busy=busy | {"vector": _whole(sum(core.vector_cycles for core in cores))},
        bytes={"sram": system.fabric.sram.bytes, "dram": system.fabric.dram.bytes},
        pe_cycles=tuple(finishes.get(number, 0) for number in range(system.machine.chip.pes)),
        printed=tuple(system.printed),
    )
