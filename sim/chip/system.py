"""What all PEs share, and what a PE's two cores share."""

from random import Random
from typing import cast

from mtiac.sim.basics.clock import Clock
from mtiac.sim.chip.roll import Roll
from mtiac.sim.image import Image
from mtiac.sim.interface import Settings
from mtiac.sim.memory.cache import CacheStart
from mtiac.sim.memory.contents import GlobalMemory
from mtiac.sim.memory.fabric import Fabric
from mtiac.sim.memory.local import LocalMemory
from mtiac.sim.memory.placement import Placement
from mtiac.sim.native.language import Bytes, Opaque, Record, host
from mtiac.sim.processor.barrier import Barrier
from mtiac.sim.processor.circular import CircularBuffers, PointerObserver
from mtiac.sim.processor.command import Engine, Observer
from mtiac.sim.processor.meetings import Meetings
from mtiac.sim.processor.tile import Tile
from mtiac.sim.riscv.program import Program
from mtiac.sim.units.bench import Bench
from mtiac.sim.units.decoder import Decoders
from mtiac.sim.units.dma import DmaEngine
from mtiac.sim.units.dpe import DpeEngine
from mtiac.sim.units.reduction import ChainEngine
from mtiac.sim.units.serial import SerialEngine
from mtiac.target.machine import Machine
from mtiac.target.registers import LOCAL_BASE


class Launch(Record):
    """One launch, as ordinary Python hands it to the chip."""

    machine: Machine
    host_machine: Opaque[Machine]
    settings: Opaque[Settings]
    image: Image
    placement: Placement
    cache: CacheStart
    random: Random | None
    printed: Opaque[list[str]]
    tile: Tile
    code: Bytes
    block: Bytes  # the launch block
    entries: list[tuple[int, int, tuple[int, int]]]  # each core's number, first pc and stack
    programs: int
    cycle_limit: float
    is_checked: bool
    is_debugged: bool
    timing_only: bool
    skips: bool  # any values at all

    def __init__(
        self,
        machine: Machine,
        settings: Settings,
        image: Image,
        placement: Placement,
        tile: Tile,
        block: bytes,
        programs: int,
    ) -> None:
        self.machine = self.host_machine = machine
        self.settings, self.image, self.placement, self.tile, self.programs = settings, image, placement, tile, programs
        self.cache = placement.cache
        self.cycle_limit = min(settings.cycle_limit, 2**62)
        self.random, self.printed = None if settings.jitter is None else Random(settings.jitter), []
        self.code, self.block = cast(Bytes, image.code), cast(Bytes, block)
        stacks = [(LOCAL_BASE + each.stack_offset, each) for each in image.metadata.entries]
        self.entries = [(each.core, image.starts[each.core], (low, low + each.stack_bytes)) for low, each in stacks]
        self.is_checked, self.is_debugged = settings.check, bool(settings.debugger)
        self.timing_only, self.skips = settings.timing_only, settings.timing_only or settings.heeds_marks


class System(Record):
    launch: Launch
    machine: Machine
    image: Image
    clock: Clock
    memory: GlobalMemory
    fabric: Fabric
    meetings: Meetings
    barrier: Barrier
    roll: Roll
    program: Program
    decoders: Decoders
    bench: Bench
    observers: list[Observer]
    pointer_observers: list[PointerObserver]  # the same

    def __init__(self, launch: Launch) -> None:
        self.launch, self.machine, self.image = launch, launch.machine, launch.image
        machine = launch.machine
        self.clock = Clock(machine.chip.launch_cycles, launch.random)
        self.memory = GlobalMemory(launch.placement, launch.skips, launch.timing_only)
        self.fabric = Fabric(machine, self.clock, self.memory, launch.cache)
        self.meetings = Meetings(launch.tile)
        self.barrier = Barrier(machine.sram, self.clock, self.meetings)
        self.roll, self.program = Roll(launch.programs), Program(machine, launch.code, launch.is_debugged)
        self.decoders, self.bench = Decoders(launch.host_machine), Bench(machine)
        self.observers, self.pointer_observers = [], []

    def attach(self, observer: Observer) -> None:
        self.observers.append(observer)
        self.pointer_observers.append(observer)

    @host
    def print(self, line: str) -> None:
        self.launch.printed.append(line)
        if on_print := self.launch.settings.on_print:
            on_print(line)


class Pe(Record):
    number: int
    local: LocalMemory
    cbs: CircularBuffers
    link_in: DmaEngine
    link_out: DmaEngine
    engines: list[Engine]  # by Unit

    def __init__(self, system: System, number: int) -> None:
        machine, clock, bench = system.machine, system.clock, system.bench
        self.number = number
        self.local = local = LocalMemory(machine, system.launch.skips)
        self.cbs = CircularBuffers(machine.local, clock, system.pointer_observers)
        self.link_in = DmaEngine(machine, clock, local, system.fabric)
        self.link_out = DmaEngine(machine, clock, local, system.fabric)
        dpe = DpeEngine(machine, clock, local, bench)
        se, mlu = SerialEngine(machine, clock, local, bench), SerialEngine(machine, clock, local, bench)
        self.engines = [self.link_in, self.link_out, dpe, se, mlu, ChainEngine(machine, clock, local, dpe)]
