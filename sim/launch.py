"""The simulator's entry point."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from math import ceil, inf, prod

import numpy as np

from mtiac.sim import engine
from mtiac.sim.chip.deadlock import explain_deadlock
from mtiac.sim.chip.system import Launch
from mtiac.sim.image import Image
from mtiac.sim.interface import SPILL_AREA, Buffer, FindBuffer, Report, Settings
from mtiac.sim.memory.local import bank_bytes
from mtiac.sim.memory.placement import DevicePlacement, Placement
from mtiac.sim.native.bridge import Heap
from mtiac.sim.processor.tile import Tile
from mtiac.target.commands import Unit
from mtiac.target.errors import LaunchError
from mtiac.target.machine import Machine, default_machine
from mtiac.target.metadata import LaunchSlot, Metadata

_SPILL_ADDRESS = 2**60  # above every host's addresses, so it meets no buffer even of another process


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
    image = _load(elf)
    _check_fit(image.metadata, machine, arguments)
    settings = settings or Settings()
    _check_grid(grid, settings)
    tile = Tile(machine.chip, settings)
    _check_host(image.metadata, machine, len(tile.pes))
    spill = np.full(image.metadata.spill_bytes * len(tile.pes), 0xFF, np.uint8)
    if spill.size:
        buffers = [*buffers, Buffer(SPILL_AREA, _SPILL_ADDRESS, spill)]
    lengths = [_bytes_from(each, buffers) for each in arguments]
    block = _launch_block(tile, grid, _SPILL_ADDRESS if spill.size else 0, [*arguments, *lengths])
    on_device = settings.device and DevicePlacement(settings.device, buffers, find_buffer)
    placement = on_device or Placement(machine, buffers, find_buffer)
    launch = Launch(machine, settings, image, placement, tile, block, prod(grid))
    with Heap(engine.library()) as heap:
        run = heap.call(engine.begin, launch)
        run.observe(settings.profile, listener := settings.trace.follow(run.system) if settings.trace else None)
        _complete(run, launch)
        report = _report(run, launch, grid)
        if listener:
            listener.ended(report.cycles)
        if on_device:
            on_device.end(run.system.fabric.cache)
        return report


def _complete(run: engine.Run, launch: Launch) -> None:
    settings, system = launch.settings, run.system
    with settings.debugger.controlling(system, chain(*run.pes)) if settings.debugger else nullcontext():
        while run.advance():
            if settings.on_progress:
                settings.on_progress(int(system.clock.now), run.pes_finished())
        if run.pes_finished() < len(launch.tile.pes):
            raise explain_deadlock(run.pes, launch.image)
    run.check_limit()  # a launch may pass the limit and end between two looks
    system.roll.check_complete(launch.image.metadata.own_mapping)
    for region in system.memory.regions if launch.skips else ():
        if (region.is_saved or region.is_unwritten) and region.buffer.on_written:
            region.buffer.on_written(np.array(system.memory.uncomputed(region), np.int64).reshape(-1, 2))


_load = lru_cache(maxsize=32)(Image)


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


def _bytes_from(address: int, buffers: Sequence[Buffer]) -> int:
    """To the end of the shortest buffer that holds the address."""
    held = (each for each in buffers if 0 <= address - each.address < each.data.size)
    return min((each.address + each.data.size - address for each in held), default=0)


def _launch_block(tile: Tile, grid: tuple[int, int, int], spill: int, arguments: Sequence[int]) -> bytes:
    slots = [0] * LaunchSlot.FIRST_ARGUMENT
    slots[LaunchSlot.GRID_X], slots[LaunchSlot.GRID_Y], slots[LaunchSlot.GRID_Z] = grid
    slots[LaunchSlot.PE_ROWS], slots[LaunchSlot.PE_COLUMNS] = tile.height, tile.width
    slots[LaunchSlot.SPILL] = spill
    return b"".join((int(value) % 2**64).to_bytes(8, "little") for value in [*slots, *arguments])


def _report(run: engine.Run, launch: Launch, grid: tuple[int, int, int]) -> Report:
    (instructions, commands, busy, finishes), fabric = run.totals(), run.system.fabric
    on_device = bool(launch.settings.device)
    report = Report(
        kernel=launch.image.metadata.kernel,
        grid=grid,
        cycles=max(*finishes, ceil(fabric.cache.last_arrival()) if on_device else 0),  # or prefetches would be free
        instructions=instructions,
        commands=commands,
        busy=dict(zip([*(unit.name.lower() for unit in Unit), "vector"], busy, strict=True)),
        bytes={"sram": fabric.sram.bytes, "dram": fabric.dram.bytes},
        pe_cycles=tuple(finishes),
        printed=tuple(launch.printed),
        computed=not (launch.skips and any(each.is_unwritten and not each.is_spill for each in fabric.memory.regions)),
    )
    if not ((profiler := run.profiler) and run.meter):
        return report
    work = run.meter.total()
    if on_device:  # what earlier launches left in the cache is SRAM's to pass
        cached = max(work.bytes["dram"] - report.bytes["dram"], 0)
        work = replace(work, bytes={"sram": work.bytes["sram"] + cached, "dram": work.bytes["dram"] - cached})
    return replace(report, profile=profiler.lines(), work=work, timeline=profiler.time.finish(report.cycles))
