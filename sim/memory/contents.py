"""What global memory holds: the launch's buffers, and whether each lies in SRAM or DRAM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mtiac.sim.errors import Refusal
from mtiac.sim.interface import Buffer, Bytes, FindBuffer
from mtiac.sim.riscv.port import Addresses
from mtiac.target.errors import LaunchError
from mtiac.target.machine import Machine

_PAGE_BITS = 16
_ALLOCATION_LINES = 0x1_9E37_79B9  # not a power of two, or the lines of all buffers would collide in the cache's dict
_REGISTER = "an array that a kernel reaches only by its address must be given to mtiac.register"


@dataclass(slots=True, eq=False)
class Region:
    """A buffer in its place."""

    name: str
    start: int
    stop: int
    data: Bytes
    writable: bool
    in_dram: bool
    # Add this to an address to get its position in a space where every allocation starts on a line. Timing depends on
    # positions alone, and so not on where the host's allocator put things.
    shift: int
    before_write: Callable[[], None] | None  # until it has been called

    def elements(self, size: int) -> NDArray[np.void]:
        """The `size` bytes that start at each offset."""
        return np.ndarray((self.data.size - size + 1,), f"V{size}", self.data, 0, (1,))


Part = tuple[Region, slice | NDArray[np.intp], Addresses]  # which of the elements lie in a region, and at what offsets


@dataclass(slots=True)
class Scattered:
    """Elements that may lie anywhere."""

    count: int
    size: int
    parts: list[Part]


class GlobalMemory:
    def __init__(self, machine: Machine, buffers: Sequence[Buffer], find_buffer: FindBuffer | None = None) -> None:
        self.sram_free = machine.sram.bytes
        self.changed = False  # whether a write has changed anything since the watchdog last cleared this
        self._dram_free = machine.dram.bytes
        self._allocation_bytes = _ALLOCATION_LINES * machine.sram.line
        self._find_buffer = find_buffer
        self._regions: list[Region] = []
        self._allocations: dict[int, int] = {}
        self._last_in_page: dict[int, Region] = {}
        for buffer in sorted(buffers, key=lambda buffer: not buffer.in_dram):  # aliases follow those sent to DRAM
            self._place(buffer)

    def _place(self, buffer: Buffer) -> None:
        start, stop = buffer.address, buffer.address + buffer.data.size
        aliases = [region for region in self._regions if region.start < stop and start < region.stop]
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
        shift = aliases[0].shift if aliases else number * self._allocation_bytes - origin
        self._regions.append(
            Region(buffer.name, start, stop, buffer.data, buffer.writable, in_dram, shift, buffer.before_write)
        )

    def aliases(self, region: Region) -> list[Region]:
        """A region with all that overlap it, and all that overlap those."""
        found = [region]
        for one in found:
            found += [
                each for each in self._regions if each.start < one.stop and one.start < each.stop and each not in found
            ]
        return found

    def find(self, start: int, stop: int, write: bool) -> Region | None:
        """A region that holds all these bytes and allows the access. Every write asks here first."""
        region = self._last_in_page.get(start >> _PAGE_BITS)
        if not (region and region.start <= start and stop <= region.stop and (region.writable or not write)):
            for region in self._regions:
                if region.start <= start and stop <= region.stop and (region.writable or not write):
                    self._last_in_page[start >> _PAGE_BITS] = region
                    break
            else:
                return None
        if write and region.before_write:
            region.before_write()
            region.before_write = None
        return region

    def locate(self, address: int, size: int, write: bool) -> Region:
        """Like `find`, but asks the host about an unknown address, and refuses what is still not found."""
        region = self.find(address, address + size, write)
        if not region and self._find_buffer and not self.find(address, address + size, False):
            if buffer := self._find_buffer(address):
                self._place(buffer)
            region = self.find(address, address + size, write)
        if not region:
            raise Refusal(self._explain(address, size, write))
        return region

    def _explain(self, address: int, size: int, write: bool) -> str:
        access = f"a {'write' if write else 'read'} of {size} byte{'s' * (size != 1)}"
        if region := self.find(address, address + size, False):
            return f"{access} at byte offset {address - region.start} of '{region.name}', which is read-only"
        problem = f"out of bounds: {access} at {address % 2**64:#x} is outside the launch's buffers"
        if not self._regions:
            return f"{problem}; {_REGISTER}"
        near = min(self._regions, key=lambda region: max(region.start - address, address + size - region.stop))
        problem += f", at byte offset {address - near.start} of '{near.name}', which has {near.data.size} bytes"
        is_overrun = near.start - near.data.size <= address <= near.stop + near.data.size
        return problem if is_overrun else f"{problem}; {_REGISTER}"

    def scattered(self, addresses: Addresses, size: int, write: bool) -> Scattered:
        """Sorts elements of `size` bytes by region."""
        listed = addresses.tolist()
        if listed and (region := self.find(min(listed), max(listed) + size, write)):
            return Scattered(len(listed), size, [(region, slice(None), addresses - region.start)])
        parts: list[Part] = []
        left = np.arange(len(addresses))
        while left.size:
            region = self.locate(listed[left[0]], size, write)
            inside = (addresses[left] >= region.start) & (addresses[left] <= region.stop - size)
            parts.append((region, left[inside], addresses[left[inside]] - region.start))
            left = left[~inside]
        return Scattered(len(listed), size, parts)

    def store(self, region: Region, address: int, data: bytes) -> None:
        place = region.data.data[address - region.start : address - region.start + len(data)]
        if place != data:
            place[:] = data
            self.changed = True

    def gather(self, places: Scattered) -> bytes:
        elements = np.empty(places.count, f"V{places.size}")
        for region, which, offsets in places.parts:
            elements[which] = region.elements(places.size)[offsets]
        return elements.tobytes()

    def scatter(self, places: Scattered, data: bytes) -> None:
        before = b"" if self.changed else self.gather(places)
        for region, which, offsets in places.parts:
            region.elements(places.size)[offsets] = np.frombuffer(data, f"V{places.size}")[which]
        self.changed = self.changed or before != self.gather(places)
