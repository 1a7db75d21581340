"""The Fabric Interface: DMA in and out."""

from functools import partial
from math import prod

import numpy as np

from mtiac.sim.clock import INSTANT, Clock
from mtiac.sim.errors import Refusal
from mtiac.sim.memory.contents import GlobalMemory
from mtiac.sim.memory.fabric import Fabric, Footprint, Lines, Transfer, lines_touched
from mtiac.sim.numerics import Array
from mtiac.sim.processor.command import Command, Engine
from mtiac.sim.processor.meetings import JointCommand
from mtiac.sim.processor.observer import Observers
from mtiac.sim.processor.plan import Fields, LocalMemory, Operand, Plan
from mtiac.sim.riscv.port import Addresses
from mtiac.target.commands import STRIDES, Unit
from mtiac.target.machine import Machine
from mtiac.target.registers import Register

_ADDRESS_LIMIT = 2**62


def _offsets(shape: tuple[int, ...], strides: tuple[int, ...]) -> Addresses:
    """Every element's offset from the first, in order."""
    offsets = np.zeros(1, np.int64)
    for size, stride in zip(shape, strides, strict=True):
        offsets = (offsets[:, None] + np.arange(size) * stride).ravel()
    return offsets


class DmaPlan(Plan):
    def __init__(self, fields: Fields) -> None:
        command, values = fields.command, fields.values
        self.write = command.unit is Unit.DMA_OUT
        self.prefetches = not command.operands
        indexed = Register.INDEX in command.registers
        self.index_stride = values[Register.STRIDE1] if indexed else 0
        sizes = fields.sizes(1 if indexed else 4)
        # Outermost first, and without the outer dimensions of length one.
        kept = [axis for axis in reversed(range(len(sizes))) if sizes[axis] != 1 or axis == 0]
        self.shape = tuple(sizes[axis] for axis in kept)
        self.strides = tuple(values[STRIDES[axis]] if sizes[axis] > 1 else 0 for axis in kept)
        self.empty = not all(sizes)

        self.element_bytes, operands = 1, []
        if not self.prefetches:
            form = fields.form(command.operands[0])
            self.element_bytes = form.element.bytes
            pitches = [self.element_bytes, form.pitch, values.get(Register.PITCH2, 0), values.get(Register.PITCH3, 0)]
            if not self.empty and any(pitches[axis] < 0 for axis in kept):
                raise Refusal("a pitch cannot be negative")
            operands = [Operand(form, self.shape, [pitches[axis] for axis in kept], bits=True)]
        super().__init__(fields, operands, 0)
        self.traffic = prod(sizes) * self.element_bytes if operands else 0

        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        self._low = sum(reach for reach in reaches if reach < 0)
        self._high = sum(reach for reach in reaches if reach > 0) + self.element_bytes
        if not self.empty and any(stride % self.element_bytes for stride in self.strides):
            raise Refusal(f"its strides are not all multiples of its element's {self.element_bytes} bytes")
        if not self.empty and self._high - self._low > _ADDRESS_LIMIT:
            raise Refusal("its strides reach beyond the address space")
        self._beat, self._line = fields.machine.fabric.beat, fields.machine.sram.line
        self._footprints: dict[int, Footprint] = {}  # by where in a beat the first element is
        self._lines: dict[int, Lines] = {}  # by where in a line it is

    def resolve(self, address: int, fabric: Fabric) -> Transfer | None:
        """Checks the global side of a DMA that starts at `address`, and works out what it pays for."""
        if self.empty:
            return None
        if address % self.element_bytes:
            raise Refusal(
                f"its address, {address % 2**64:#x}, is not a multiple of its element's {self.element_bytes} bytes"
            )
        memory = fabric.memory
        region = memory.find(address + self._low, address + self._high, self.write)
        if not region:
            memory.locate(address, self.element_bytes, self.write)
            # This names the first element that is out of bounds, or finds the buffers that the elements are in.
            places = memory.scattered(self.addresses(address), self.element_bytes, self.write)
            region = memory.find(address + self._low, address + self._high, self.write)
            if not region:
                return Transfer(address, None, fabric.scattered_footprint(places))

        position = address + region.shift
        phase = position % self._beat
        footprint = self._footprints.get(phase) or self._footprints.setdefault(phase, self._count_beats(phase))
        if region.in_dram:
            first_line, phase = divmod(position, self._line)
            lines = self._lines.get(phase) or self._lines.setdefault(phase, self._list_lines(phase))
            footprint = Footprint(footprint.bytes, lines, first_line)
        return Transfer(address, region, footprint)

    def terms(self, command: Command) -> str:
        if not (transfer := command.transfer):
            return "an empty block"
        region, address = transfer.region, transfer.address
        place = f"byte {address - region.start} of '{region.name}'" if region else f"{address:#x}"
        shape, strides = " x ".join(map(str, self.shape)), ", ".join(map(str, self.strides))
        return f"{shape} elements of {self.element_bytes} bytes from {place}, with strides {strides}"

    def addresses(self, address: int) -> Addresses:
        return _offsets(self.shape, self.strides) + address

    def _count_beats(self, phase: int) -> Footprint:
        """A row touches every beat between its ends, unless its elements are so far apart that each has its own."""
        length, reach = self.shape[-1], (self.shape[-1] - 1) * self.strides[-1]
        starts = _offsets(self.shape[:-1], self.strides[:-1]) + phase + min(reach, 0)
        spanned = (starts + abs(reach) + self.element_bytes - 1) // self._beat - starts // self._beat + 1
        return Footprint(int(np.minimum(spanned, length).sum()) * self._beat)

    def _list_lines(self, phase: int) -> Lines:
        if self.strides[-1] != self.element_bytes:
            return lines_touched(self.addresses(phase), self.element_bytes, self._line)
        rows = _offsets(self.shape[:-1], self.strides[:-1]) + phase
        return lines_touched(rows, self.shape[-1] * self.element_bytes, self._line)

    def copy(self, transfer: Transfer, near: Array, memory: GlobalMemory) -> None:
        """Moves the bytes between global memory and the local view `near`."""
        if region := transfer.region:
            far: Array = np.ndarray(self.shape, near.dtype, region.data, transfer.address - region.start, self.strides)
            if self.write:
                memory.changed = memory.changed or far.tobytes() != near.tobytes()
                far[...] = near
            else:
                near[...] = far
            return
        places = memory.scattered(self.addresses(transfer.address), self.element_bytes, self.write)
        if self.write:
            memory.scatter(places, near.tobytes())
        else:
            near[...] = np.frombuffer(memory.gather(places), near.dtype).reshape(self.shape)


class DmaEngine(Engine):
    """One direction of a PE's link. It streams one command at a time; those before it wait out their latency."""

    def __init__(
        self, machine: Machine, clock: Clock, local: LocalMemory, observers: Observers, fabric: Fabric
    ) -> None:
        super().__init__(machine, clock, local, observers)
        self._fabric = fabric
        self._link_free = self._release = self._last_finish = 0.0
        self._saturated = False  # the link is free, but as many commands as may be are in flight

    def use_link(self, size: int) -> float:
        """Takes the link for `size` bytes, after all who took it before. Gives the time it is free again."""
        self._link_free = max(self._link_free, self.clock.now) + size / self.machine.fabric.bytes_per_cycle
        return self._link_free

    def start(self, command: Command) -> None:
        plan, transfer, now = command.plan, command.transfer, self.clock.now
        assert isinstance(plan, DmaPlan)
        members = command.take() if isinstance(command, JointCommand) else None
        if not transfer or plan.prefetches:
            if transfer:
                self._fabric.prefetch(command.window.pe, transfer.footprint)
            self._release = now + plan.cycles
            self._streamed(now)
            return
        size = transfer.footprint.bytes
        command.cycles = max(size / self.machine.fabric.bytes_per_cycle, plan.cycles)
        if members is None:
            self._release = self._stream(size)
            self._fabric.move(transfer.footprint, plan.write, self._streamed)
        elif members:
            links = [each.engine for each in members if isinstance(each.engine, DmaEngine)]
            release = max(link._stream(size) for link in links)
            self._fabric.move(transfer.footprint, False, partial(self._broadcast, links, release))

    def _stream(self, size: int) -> float:
        """When the link and local memory will have passed the latest command's bytes."""
        command = self.running[-1]
        fed = self.local.bandwidth.stream(self.clock.now, command.plan.traffic, command.cycles)
        return max(self.use_link(size), fed)

    @staticmethod
    def _broadcast(links: list["DmaEngine"], release: float, arrival: float) -> None:
        for link in links:
            link._release = release
            link._streamed(arrival)

    def _streamed(self, arrival: float) -> None:
        clock = self.clock
        late = self._release - clock.now  # the memory was quicker than the link or local memory
        if late > INSTANT:
            arrival += late
        self._last_finish = max(self._last_finish, arrival)
        clock.at(self._last_finish, self.finish)
        if late > INSTANT:
            clock.at(self._release, self.accept)
        else:
            self.accept()

    def accept(self) -> None:
        self._saturated = len(self.running) >= self.machine.fabric.in_flight
        if not self._saturated:
            super().accept()

    def finish(self) -> None:
        command = self.running.popleft()
        plan = command.plan
        assert isinstance(plan, DmaPlan)
        if command.transfer and not plan.prefetches:
            plan.copy(command.transfer, plan.operands[0].view(self.local, command.offsets[0]), self._fabric.memory)
        command.finish(self.machine.commands.result_latency if command.writes else 0)
        if self._saturated:
            self.accept()
