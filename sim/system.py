"""The parts of the chip, put together for one launch."""

from mtiac.sim.clock import Clock, JitteredClock
from mtiac.sim.image import Image
from mtiac.sim.interface import Settings
from mtiac.sim.memory.contents import GlobalMemory
from mtiac.sim.memory.fabric import Fabric
from mtiac.sim.processor.barrier import Barrier
from mtiac.sim.processor.circular import CircularBuffers
from mtiac.sim.processor.command import Engine
from mtiac.sim.processor.meetings import Meetings
from mtiac.sim.processor.observer import Observer
from mtiac.sim.processor.plan import LocalMemory
from mtiac.sim.programs import Roll
from mtiac.sim.tile import Tile
from mtiac.sim.units.decoder import Decoder
from mtiac.sim.units.dma import DmaEngine
from mtiac.sim.units.dpe import DpeEngine
from mtiac.sim.units.reduction import ChainEngine
from mtiac.target.commands import Unit
from mtiac.target.machine import Machine


class System:
    """What all PEs share."""

    def __init__(self, machine: Machine, settings: Settings, image: Image, memory: GlobalMemory, programs: int) -> None:
        self.machine, self.settings, self.image, self.memory = machine, settings, image, memory
        start = machine.chip.launch_cycles
        self.clock = Clock(start) if settings.jitter is None else JitteredClock(start, settings.jitter)
        self.observers: list[Observer] = []
        self.fabric = Fabric(machine, self.clock, memory)
        self.tile = Tile(machine.chip, settings)
        self.meetings = Meetings(self.tile)
        self.barrier = Barrier(machine.sram, self.clock, self.meetings, self.observers)
        self.roll = Roll(programs, required=image.metadata.own_mapping)
        self.decoders: dict[int, Decoder] = {}  # by issue word
        self.printed: list[str] = []

    def print(self, line: str) -> None:
        self.printed.append(line)
        if self.settings.on_print:
            self.settings.on_print(line)


class Pe:
    """What a PE's two cores share."""

    def __init__(self, system: System, number: int) -> None:
        machine, clock, observers = system.machine, system.clock, system.observers
        self.number = number
        self.local = local = LocalMemory(machine)
        self.cbs = CircularBuffers(machine, clock, observers)
        self.link_in = DmaEngine(machine, clock, local, observers, system.fabric)
        self.link_out = DmaEngine(machine, clock, local, observers, system.fabric)
        dpe = DpeEngine(machine, clock, local, observers)
        self.engines: dict[Unit, Engine] = {
            Unit.DMA_IN: self.link_in,
            Unit.DMA_OUT: self.link_out,
            Unit.DPE: dpe,
            Unit.SE: Engine(machine, clock, local, observers),
            Unit.MLU: Engine(machine, clock, local, observers),
            Unit.RE: ChainEngine(machine, clock, local, observers, dpe),
        }
