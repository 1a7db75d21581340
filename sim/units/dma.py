"""The Fabric Interface: DMA in and out."""

from math import prod

from mtiac.sim.basics.clock import INSTANT, Clock
from mtiac.sim.basics.table import Table
from mtiac.sim.basics.walk import Walk
from mtiac.sim.memory.contents import GlobalMemory
from mtiac.sim.memory.fabric import Fabric, Footprint, Transfer, lines_touched
from mtiac.sim.memory.local import LocalMemory
from mtiac.sim.native.language import Refusal, outline
from mtiac.sim.native.primitives import prefetch, trailing_zeros
from mtiac.sim.processor.command import Command, Engine
from mtiac.sim.processor.meetings import JointCommand
from mtiac.sim.processor.plan import Fields, Operand, Plan
from mtiac.target.commands import STRIDES, Unit
from mtiac.target.machine import Machine
from mtiac.target.registers import Register

_ADDRESS_LIMIT = 2**62
_RUNS_AHEAD = 8  # that the host's cache is asked for


class DmaPlan(Plan):
    write: bool
    prefetches: bool
    empty: bool
    index_stride: int
    element_bytes: int
    far: Walk  # through global memory
    _both: Walk  # through global and local memory
    _elements: Walk  # likewise, but each by itself
    _rows: Walk  # through global memory, to the first element of each
    _row: tuple[int, int]  # its length and its stride
    _low: int  # the global bytes that it reaches, counting from its first element
    _high: int
    _alignment: int
    _beat: int
    _line: int
    _phases: Table | None  # where in a beat, or in a line of DRAM, its first element has been
    _footprints: list[Footprint]

    def __init__(self, fields: Fields) -> None:
        command, values = fields.command, fields.values
        self.write = command.unit is Unit.DMA_OUT
        self.prefetches = not command.operands
        indexed = Register.INDEX in command.registers
        self.index_stride = values[Register.STRIDE1] if indexed else 0
        sizes = fields.sizes(1 if indexed else 4)
        # Outermost first, and without the outer dimensions of length one.
        kept = [axis for axis in reversed(range(len(sizes))) if sizes[axis] != 1 or axis == 0]
        shape, strides = [sizes[axis] for axis in kept], [values[STRIDES[axis]] * (sizes[axis] > 1) for axis in kept]
        self.empty = not all(sizes)

        size, operands, near = 1, [], strides
        if not self.prefetches:
            form = fields.form(command.operands[0])
            size = form.element.bytes
            pitches = [size, form.pitch, values.get(Register.PITCH2, 0), values.get(Register.PITCH3, 0)]
            near = [pitches[axis] for axis in kept]
            if not self.empty and min(near) < 0:
                raise Refusal("a pitch cannot be negative")
            operands = [Operand(form, shape, near)]
        super().__init__(fields, operands, 0)
        self.element_bytes, self.traffic = size, prod(sizes) * size if operands else 0
        self.terms = "an empty block"
        if self.empty:
            return

        reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
        self._low, self._high = sum(min(each, 0) for each in reaches), sum(max(each, 0) for each in reaches) + size
        if any(stride % size for stride in strides):
            raise Refusal(f"its strides are not all multiples of its element's {size} bytes")
        self._alignment = fields.machine.fabric.alignment
        if any(stride % self._alignment for stride in (strides[:-1] if strides[-1] == size else strides)):
            raise Refusal(f"its strides are not all multiples of this machine's fabric.alignment, {self._alignment}")
        if self._high - self._low > _ADDRESS_LIMIT:
            raise Refusal("its strides reach beyond the address space")
        self.far, self._both = Walk(size, shape, strides), Walk(size, shape, strides, near)
        self._elements, self._rows = Walk(0, shape, strides, near), Walk(0, shape[:-1], strides[:-1])
        self._row, self._footprints = (shape[-1], strides[-1]), []
        self._beat, self._line = fields.machine.fabric.beat, fields.machine.sram.line
        listed = " x ".join(map(str, shape)), ", ".join(map(str, strides))
        self.terms = f"{listed[0]} elements of {size} bytes from {{}}, with strides {listed[1]}"

    @outline
    def resolve(self, address: int, fabric: Fabric) -> Transfer | None:
        """Checks the global side of a DMA that starts at `address`, and works out what it pays for."""
        if self.empty:
            return None
        if address & self.element_bytes - 1:
            raise Refusal(
                f"its address, {address % 2**64:#x}, is not a multiple of its element's {self.element_bytes} bytes"
            )
        if address & self._alignment - 1:
            raise Refusal(
                f"its address, {address % 2**64:#x}, is not a multiple of this machine's fabric.alignment, "
                f"{self._alignment}"
            )
        memory = fabric.memory
        region = memory.find(address + self._low, self._high - self._low, self.write)
        if not region:
            for start in self._elements.starts():  # names the first that is out of bounds, or finds their buffers
                if not (region and region.start <= address + start <= region.stop - self.element_bytes):
                    region = memory.locate(address + start, self.element_bytes, self.write)
            region = memory.find(address + self._low, self._high - self._low, self.write)
            if not region:
                places = memory.scattered(self._elements.listed(address), self.element_bytes, self.write)
                return Transfer(address, None, places, fabric.footprint(places))

        position = address + region.shift
        footprint = self._footprint(position & self._beat - 1, False)
        if region.in_dram:
            lines = self._footprint(position & self._line - 1, True).lines
            footprint = Footprint(footprint.bytes, lines, position >> trailing_zeros(self._line))
        return Transfer(address, region, None, footprint)

    @outline
    def _footprint(self, phase: int, is_of_lines: bool) -> Footprint:
        if not self._phases:
            self._phases = Table()
        slot = self._phases.slot(2 * phase + is_of_lines)
        if slot == len(self._footprints):
            lines = lines_touched(self.far.listed(phase), self.far.run, self._line) if is_of_lines else None
            self._footprints.append(Footprint(0 if is_of_lines else self._count_beats(phase) * self._beat, lines, 0))
        return self._footprints[slot]

    def _count_beats(self, phase: int) -> int:
        """A row touches every beat between its ends, unless its elements are so far apart that each has its own."""
        (length, stride), beats = self._row, 0
        reach = (length - 1) * stride
        for row in self._rows.starts():
            start = row + phase + min(reach, 0)
            beats += min((start + abs(reach) + self.element_bytes - 1) // self._beat - start // self._beat + 1, length)
        return beats

    @outline
    def copy(self, transfer: Transfer, local: LocalMemory, at: int, memory: GlobalMemory) -> None:
        """Moves the bytes between global memory and local memory."""
        region, places, index = transfer.region, transfer.places, 0
        if region and region.is_skipped:  # one step does for what the runs would do
            if self.write:
                region.is_unwritten = True
            else:
                self.operands[0].mark(local, at, True)
            return
        near, walk = local.span(at, self.operands[0].extent), self._both if region else self._elements
        run = walk.run if region else self.element_bytes
        for there, here in walk.pairs():
            if places:
                region, index = places.region(index), index + 1
            assert region
            prefetch(region.data, transfer.address - region.start + there + _RUNS_AHEAD * walk.step, min(run, 512))
            if not self.write:
                local.mark(at + here, run, memory.read(region, transfer.address + there, near[here : here + run]))
            elif local.is_skipped(at + here, run):
                memory.skip_write(region, transfer.address + there, run)
            else:
                memory.write(region, transfer.address + there, near[here : here + run])


class DmaEngine(Engine):
    """One direction of a PE's link. It streams one command at a time; those before it wait out their latency."""

    _fabric: Fabric
    _link_free: float
    _release: float
    _last_finish: float
    _saturated: bool  # the link is free, but as many commands as may be are in flight
    _receivers: list[JointCommand]  # of the broadcast that it has started

    def __init__(self, machine: Machine, clock: Clock, local: LocalMemory, fabric: Fabric) -> None:
        super().__init__(machine, clock, local)
        self._fabric = fabric

    def use_link(self, size: int) -> float:
        """Takes the link for `size` bytes, after all who took it before. Gives the time it is free again."""
        self._link_free = max(self._link_free, self.clock.now) + size / self.machine.fabric.bytes_per_cycle
        return self._link_free

    def start(self, command: Command) -> None:
        plan, transfer, now = command.plan, command.transfer, self.clock.now
        assert isinstance(plan, DmaPlan)
        members: list[JointCommand] | None = None
        if isinstance(command, JointCommand):
            members = command.take()
        if not transfer or plan.prefetches:
            if transfer:
                self._fabric.prefetch(command.pe, transfer.footprint)
            self._release = now + plan.cycles
            self._streamed(now)
            return
        size = transfer.footprint.bytes
        command.cycles = max(size / self.machine.fabric.bytes_per_cycle, plan.cycles)
        if members is None:
            self._release = self._stream(command, size)
            self._fabric.move(transfer.footprint, plan.write, self._streamed)
        elif members:
            self._receivers, self._release = members, 0
            for each in members:
                self._release = max(self._release, _link_of(each)._stream(each, size))
            self._fabric.move(transfer.footprint, False, self._broadcast)

    def _stream(self, command: Command, size: int) -> float:
        """When the link and local memory will have passed a command's bytes."""
        fed = self.local.bandwidth.stream(self.clock.now, command.plan.traffic, command.cycles)
        return max(self.use_link(size), fed)

    def _broadcast(self, arrival: float) -> None:
        release = self._release
        for each in self._receivers:
            link = _link_of(each)
            link._release = release
            link._streamed(arrival)

    @outline
    def _streamed(self, arrival: float) -> None:
        clock = self.clock
        late = self._release - clock.now  # the memory was quicker than the link or local memory
        if late > INSTANT:
            arrival += late
        self._last_finish = max(self._last_finish, arrival)
        clock.at(self._last_finish, self._finish)
        if late > INSTANT:
            clock.at(self._release, self.accept)
        else:
            self.accept()

    def accept(self) -> None:
        self._saturated = len(self.running) >= self.machine.fabric.in_flight
        if not self._saturated:
            super().accept()

    def _finish(self) -> None:
        command = self.running.pop(0)
        plan = command.plan
        assert isinstance(plan, DmaPlan)
        if command.transfer and not plan.prefetches:
            plan.copy(command.transfer, self.local, command.offsets[0], self._fabric.memory)
        command.finish(self.machine.commands.result_latency if command.writes else 0)
        if self._saturated:
            self.accept()


def _link_of(command: Command) -> DmaEngine:
    engine = command.engine
    assert isinstance(engine, DmaEngine)
    return engine
