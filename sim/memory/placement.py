"""Where a launch's buffers lie: in SRAM or in DRAM. It is ordinary Python."""

from collections.abc import Sequence
from typing import cast

from mtiac.sim import interface
from mtiac.sim.basics.words import wrap
from mtiac.sim.interface import Buffer, FindBuffer
from mtiac.sim.memory.cache import CacheStart, LineCache
from mtiac.sim.memory.lasting import Allocation, DeviceMemory
from mtiac.sim.native.language import Bytes, Opaque, Record
from mtiac.target.errors import LaunchError
from mtiac.target.machine import Machine

_ALLOCATION_LINES = 0x1_9E37_79B9  # from one allocation's first line to the next one's
_REGISTER = "an array that a kernel reaches only by its address must be given to mtiac.register"


class Region(Record):
    """A buffer in its place."""

    buffer: Opaque[Buffer]
    name: str
    number: int
    start: int
    stop: int
    data: Bytes
    writable: bool
    in_dram: bool
    is_spill: bool
    # Add this to an address to get its position in a space where every allocation starts on a line. Timing depends on
    # positions alone, and so not on where the host's allocator put things.
    shift: int
    is_saved: bool  # its `before_write` has been called
    is_skipped: bool  # this launch neither reads nor writes its data
    is_unwritten: bool  # a write to it was left out

    def __init__(self, buffer: Buffer, number: int, in_dram: bool, shift: int) -> None:
        self.buffer, self.name, self.number, self.data = buffer, buffer.name, number, cast(Bytes, buffer.data)
        self.start, self.stop, self.writable = buffer.address, buffer.address + buffer.data.size, buffer.writable
        self.in_dram, self.shift, self.is_spill = in_dram, shift, buffer.name == interface.SPILL_AREA


class Placement:
    """Of a launch by itself."""

    def __init__(self, machine: Machine, buffers: Sequence[Buffer], find_buffer: FindBuffer | None) -> None:
        self.regions: list[Region] = []
        self.cache = CacheStart(LineCache(), [], [])
        self.sram_free, self._dram_free = machine.sram.bytes, machine.dram.bytes
        self._allocation_bytes = _ALLOCATION_LINES * machine.sram.line
        self._find_buffer = find_buffer
        self._allocations: dict[int, int] = {}
        for buffer in sorted(buffers, key=lambda buffer: not buffer.in_dram):  # aliases follow those sent to DRAM
            self._place(buffer)

    def discover(self, address: int) -> Region | None:
        """Asks the host about an unknown address."""
        buffer = self._find_buffer(address) if self._find_buffer else None
        return self._place(buffer) if buffer else None

    def _place(self, buffer: Buffer) -> Region:
        start, stop = buffer.address, buffer.address + buffer.data.size
        aliases = [region for region in self.regions if region.start < stop and start < region.stop]
        size = stop - start - max((min(stop, each.stop) - max(start, each.start) for each in aliases), default=0)
        in_dram = buffer.in_dram or size > self.sram_free or any(each.in_dram for each in aliases)
        if in_dram:
            self._dram_free -= size
        else:
            self.sram_free -= size
        if self._dram_free < 0:
            raise LaunchError(
                f"'{buffer.name}' spans {buffer.data.size:,} bytes, and only {self._dram_free + size:,} of "
                "the machine's DRAM are free; pass less, or raise dram.bytes in a machine file"
            )
        origin = start if buffer.allocation is None else buffer.allocation
        number = self._allocations.setdefault(origin, len(self._allocations) + 1)
        shift = aliases[0].shift if aliases else wrap(number * self._allocation_bytes - origin)
        self.regions.append(Region(buffer, len(self.regions), in_dram, shift))
        return self.regions[-1]

    def aliases(self, number: int) -> list[Region]:
        """A region with all that overlap it, and all that overlap those."""
        found = [self.regions[number]]
        for one in found:
            found += [
                each for each in self.regions if each.start < one.stop and one.start < each.stop and each not in found
            ]
        return found

    def explain(self, address: int, size: int, write: bool) -> str:
        """Why no region allows an access."""
        access = f"a {'write' if write else 'read'} of {size} byte{'s' * (size != 1)}"
        for region in self.regions:
            if region.start <= address <= region.stop - size:
                return f"{access} at byte offset {address - region.start} of '{region.name}', which is read-only"
        problem = f"out of bounds: {access} at {address % 2**64:#x} is outside the launch's buffers"
        if not self.regions:
            return f"{problem}; {_REGISTER}"
        near = min(self.regions, key=lambda region: max(region.start - address, address + size - region.stop))
        length = near.stop - near.start
        problem += f", at byte offset {address - near.start} of '{near.name}', which has {length} bytes"
        return problem if near.start - length <= address <= near.stop + length else f"{problem}; {_REGISTER}"


class DevicePlacement(Placement):
    """Of a launch on a device, which has allocated every buffer but the spill area."""

    def __init__(self, device: DeviceMemory, buffers: Sequence[Buffer], find_buffer: FindBuffer | None) -> None:
        super().__init__(device.machine, (), find_buffer)
        self._device, self._line = device, device.machine.sram.line
        spill = next((_span(each) for each in buffers if each.name == interface.SPILL_AREA), range(0))
        self._spill = Allocation(spill, range(-(-len(spill) // self._line)))
        self.cache, self.sram_free = device.begin(self._spill)
        for buffer in buffers:
            self._place(buffer)

    def _place(self, buffer: Buffer) -> Region:
        home = next(iter(self._device.overlapping(span := _span(buffer))), self._spill)
        in_dram = buffer.in_dram or not home.is_in_scratch(span)
        home.may_be_cached |= in_dram
        shift = wrap(home.lines.start * self._line - home.span.start)
        self.regions.append(Region(buffer, len(self.regions), in_dram, shift))
        return self.regions[-1]

    def end(self, cache: LineCache) -> None:
        self._device.end(cache, self._spill)


def _span(buffer: Buffer) -> range:
    return range(buffer.address, buffer.address + buffer.data.size)
