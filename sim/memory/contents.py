"""What global memory holds."""

from typing import cast

from mtiac.sim.basics.bits import Bits
from mtiac.sim.basics.lists import put
from mtiac.sim.basics.table import ABSENT, Table
from mtiac.sim.basics.words import copy
from mtiac.sim.memory.placement import Placement, Region
from mtiac.sim.native.language import Bytes, Record, Refusal, View, entry, host, outline
from mtiac.sim.native.primitives import same_bytes

_PAGE = 2**16


class Places(Record):
    """Elements that may lie anywhere."""

    size: int
    addresses: list[int]
    regions: list[Region | None]  # of each element
    parts: list[Region]  # those regions, each once

    def __init__(self, addresses: list[int], size: int) -> None:
        self.size, self.addresses, self.regions, self.parts = size, addresses, [None] * len(addresses), []

    def region(self, index: int) -> Region:
        region = self.regions[index]
        assert region
        return region


class GlobalMemory(Record):
    placement: Placement
    regions: list[Region]
    sram_free: int
    changed: bool  # whether a write has changed anything since the watchdog last cleared this
    _skipped: Bits | None  # in a timing-only launch, bytes that were not computed, besides those of skipped regions
    _skips_floats: bool
    _pages: Table
    _last_in_page: list[Region]

    def __init__(self, placement: Placement, skips: bool, skips_floats: bool) -> None:
        self.placement, self._pages, self._last_in_page = placement, Table(), []
        self._skipped, self._skips_floats = Bits() if skips else None, skips_floats
        self.regions = []
        self._take_new_regions()

    @host
    def _take_new_regions(self) -> None:
        known = len(self.regions)
        self.regions += self.placement.regions[known:]
        self.sram_free = self.placement.sram_free
        for region in self.regions if self._skips_floats else ():  # skipping more is always sound
            region.is_skipped = any(each.buffer.holds_floats for each in self.placement.aliases(region.number))
        for region in self.regions[known:] if self._skipped else ():
            if region.buffer.uncomputed is not None and not region.is_skipped:
                self._heed(cast(View[int], region.buffer.uncomputed.ravel()))

    @entry
    def _heed(self, edges: View[int]) -> None:
        assert self._skipped
        for index in range(0, len(edges), 2):
            self._skipped.mark(edges[index], edges[index + 1] - edges[index], True)

    @entry
    def uncomputed(self, region: Region) -> list[int]:
        """Where each run of such bytes starts and stops."""
        assert self._skipped
        return [region.start, region.stop] if region.is_skipped else self._skipped.edges(region.start, region.stop)

    @host
    def _discover(self, address: int) -> None:
        if self.placement.discover(address):
            self._take_new_regions()

    @host
    def _save(self, region: Region) -> None:
        if region.buffer.before_write:
            region.buffer.before_write()

    @outline
    def find(self, start: int, size: int, write: bool) -> Region | None:
        """A region that holds all these bytes and allows the access. Every write asks here first."""
        slot = self._pages.find(start // _PAGE)
        found = None if slot == ABSENT else self._last_in_page[slot]
        if not (found and _allows(found, start, size, write)):
            found = None
            for region in self.regions:
                if _allows(region, start, size, write):
                    found = region
                    put(self._last_in_page, self._pages.slot(start // _PAGE), region)
                    break
        if found and write and not found.is_saved and not found.is_skipped:
            self._save(found)
            found.is_saved = True
        return found

    def search(self, address: int, size: int, write: bool) -> Region | None:
        """Like `find`, but asks the host about an unknown address."""
        region = self.find(address, size, write)
        if region or self.find(address, size, False):
            return region
        self._discover(address)
        return self.find(address, size, write)

    @outline
    def locate(self, address: int, size: int, write: bool) -> Region:
        region = self.search(address, size, write)
        if not region:
            raise Refusal(self.placement.explain(address, size, write))
        return region

    @outline
    def scattered(self, addresses: list[int], size: int, write: bool) -> Places:
        """Finds the region of each element. There must be one element at least."""
        places, low, high = Places(addresses, size), addresses[0], addresses[0]
        for address in addresses:
            low, high = min(low, address), max(high, address)
        whole = self.find(low, high - low + size, write) if low >= 0 else None
        for first, address in enumerate(addresses):
            if not places.regions[first]:
                region = whole if whole else self.locate(address, size, write)
                places.parts.append(region)
                for index in range(first, len(addresses)):
                    if not places.regions[index] and _allows(region, addresses[index], size, False):
                        places.regions[index] = region
        return places

    def read(self, region: Region, address: int, into: Bytes) -> bool:
        """Returns whether it was skipped."""
        if self.is_skipped(region, address, len(into)):
            return True
        copy(into, region.data[address - region.start : address - region.start + len(into)])
        return False

    def is_skipped(self, region: Region, address: int, size: int) -> bool:
        return self._skipped is not None and (region.is_skipped or self._skipped.has_any(address, size))

    def write(self, region: Region, address: int, data: Bytes) -> None:
        if region.is_skipped:
            region.is_unwritten = True
            return
        if self._skipped:
            self._skipped.mark(address, len(data), False)
        place = region.data[address - region.start : address - region.start + len(data)]
        self.changed = self.changed or not same_bytes(place, data)
        copy(place, data)

    def skip_write(self, region: Region, address: int, size: int) -> None:
        """Stands for a write of bytes that were not computed."""
        region.is_unwritten = True
        if self._skipped and not region.is_skipped:
            self._skipped.mark(address, size, True)


def _allows(region: Region, start: int, size: int, write: bool) -> bool:
    return start >= region.start and 0 <= size <= region.stop - start and (region.writable or not write)
