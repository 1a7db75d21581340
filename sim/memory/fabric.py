"""How long global accesses take: the shared SRAM and DRAM, and the SRAM's cache of DRAM."""

from math import inf

from mtiac.sim.basics.clock import Clock
from mtiac.sim.basics.lists import put, sort
from mtiac.sim.basics.table import ABSENT, Table
from mtiac.sim.memory.bandwidth import Channel, Streamed
from mtiac.sim.memory.cache import Fill, LineCache
from mtiac.sim.memory.contents import GlobalMemory, Places
from mtiac.sim.memory.placement import Region
from mtiac.sim.native.language import Record, outline
from mtiac.sim.native.primitives import trailing_zeros
from mtiac.target.machine import Machine

Lines = list[tuple[int, bool]]  # the number of each line touched, and whether all of it is


class Footprint(Record):
    """What an access pays for."""

    bytes: int  # in whole beats
    lines: Lines | None  # of DRAM
    first_line: int  # what the numbers in `lines` count from

    def __init__(self, bytes: int, lines: Lines | None, first_line: int) -> None:
        self.bytes, self.lines, self.first_line = bytes, lines, first_line


class Transfer(Record):
    """The global side of one DMA. Its elements lie in one region, or else at `places`."""

    address: int
    region: Region | None
    places: Places | None
    footprint: Footprint

    def __init__(self, address: int, region: Region | None, places: Places | None, footprint: Footprint) -> None:
        self.address, self.region, self.places, self.footprint = address, region, places, footprint


@outline
def lines_touched(starts: list[int], length: int, line: int) -> Lines:
    """The lines, or beats, under runs of `length` bytes. It sorts the starts."""
    sort(starts)
    lines: Lines = []
    index, bits = 0, trailing_zeros(line)
    while index < len(starts):
        low = high = starts[index]
        while index < len(starts) and starts[index] <= high:
            high, index = starts[index] + length, index + 1
        for number in range(low >> bits, (high - 1 >> bits) + 1):
            if not lines or lines[-1][0] != number:
                lines.append((number, low <= number * line <= high - line))
    return lines


class _Join(Record):
    """An access that waits for several streams."""

    streamed: Streamed
    parts: int
    arrival: float

    def __init__(self, streamed: Streamed) -> None:
        self.streamed, self.parts = streamed, 1

    def part_streamed(self, arrival: float) -> None:
        self.arrival = max(self.arrival, arrival)
        self.parts -= 1
        if not self.parts:
            self.streamed(self.arrival)

    def wait_for(self, fill: Fill) -> None:
        if fill.has_streamed:
            self.arrival = max(self.arrival, fill.arrival)
        else:
            self.parts += 1
            fill.waiters.append(self.part_streamed)


class _Prefetches(Record):
    """A PE's. They go one after another, so that many earn it no greater share."""

    _dram: Channel
    _queue: list[Fill]

    def __init__(self, dram: Channel) -> None:
        self._dram, self._queue = dram, []

    def add(self, fill: Fill) -> None:
        self._queue.append(fill)
        if len(self._queue) == 1:
            self._dram.send(fill.bytes, self._streamed)

    def _streamed(self, arrival: float) -> None:
        fill = self._queue.pop(0)
        if self._queue:
            self._dram.send(self._queue[0].bytes, self._streamed)
        fill.streamed(arrival)


class Fabric(Record):
    sram: Channel
    dram: Channel
    memory: GlobalMemory
    _machine: Machine
    _clock: Clock
    _cache: LineCache
    _look_ups: int
    _prefetches: list[_Prefetches | None]  # by PE
    _beats: Table  # those that have had an atomic
    _beat_free: list[float]

    def __init__(self, machine: Machine, clock: Clock, memory: GlobalMemory) -> None:
        self.sram = Channel(clock, machine.sram.bytes_per_cycle, machine.sram.latency, machine.fabric.bytes_per_cycle)
        self.dram = Channel(clock, machine.dram.bytes_per_cycle, machine.dram.latency, inf)
        self._machine, self._clock, self.memory, self._cache = machine, clock, memory, LineCache()
        self._prefetches, self._beats, self._beat_free = [None] * machine.chip.pes, Table(), []

    @outline
    def footprint(self, places: Places) -> Footprint:
        beat, line = self._machine.fabric.beat, self._machine.sram.line
        everywhere: list[int] = []
        lines: Lines | None = None
        for region in places.parts:
            positions: list[int] = []
            for index, address in enumerate(places.addresses):
                if places.regions[index] is region:
                    everywhere.append(address + region.shift)
                    if region.in_dram:
                        positions.append(address + region.shift)
            if region.in_dram:
                own = lines_touched(positions, places.size, line)
                lines = own if lines is None else _merged(lines, own)
        return Footprint(len(lines_touched(everywhere, places.size, beat)) * beat, lines, 0)

    @outline
    def move(self, footprint: Footprint, write: bool, streamed: Streamed) -> None:
        """Starts an access now."""
        if footprint.lines is not None:
            join = _Join(streamed)
            streamed = join.part_streamed
            own = self._look_up(footprint, write, join)
            if own.bytes:
                join.wait_for(own)
                self.dram.send(own.bytes, own.streamed)
        self.sram.send(footprint.bytes, streamed)

    def _look_up(self, footprint: Footprint, write: bool, join: _Join | None) -> Fill:
        """Brings lines into the cache. Gives the access's own DRAM traffic; `join` waits for that of others."""
        assert footprint.lines is not None
        cache, own, line_bytes = self._cache, Fill(), self._machine.sram.line
        self._look_ups += 1
        for number, whole in footprint.lines:
            slot = cache.use(footprint.first_line + number)
            if slot != ABSENT:
                fill = cache.fills[slot]
                if join and fill and fill.wanted_by != self._look_ups:
                    fill.wanted_by = self._look_ups
                    join.wait_for(fill)
            elif write and whole:
                slot = cache.add(footprint.first_line + number, None)
            else:
                slot = cache.add(footprint.first_line + number, own)
                own.bytes += line_bytes
            if write:
                cache.is_dirty[slot] = True
        for _ in range(cache.count - self.memory.sram_free // line_bytes):
            own.bytes += line_bytes * cache.evict()
        return own

    def prefetch(self, pe: int, footprint: Footprint) -> None:
        """Starts filling lines."""
        fill = None if footprint.lines is None else self._look_up(footprint, False, None)
        if fill and fill.bytes:
            queue = self._prefetches[pe]
            if not queue:
                queue = self._prefetches[pe] = _Prefetches(self.dram)
            queue.add(fill)

    def hold_beat(self, region: Region, address: int) -> float:
        """Queues an atomic behind the others on its beat. Gives the cycles until it lets go."""
        now, slot = self._clock.now, self._beats.slot((address + region.shift) // self._machine.fabric.beat)
        free = max(self._beat_free[slot] if slot < len(self._beat_free) else 0, now) + self._machine.sram.atomic_cycles
        put(self._beat_free, slot, free)
        return free - now


def _merged(first: Lines, second: Lines) -> Lines:
    """Regions that overlap have lines in common."""
    numbers = Table()
    for number, _ in first:
        numbers.slot(number)
    for line in second:
        put(first, numbers.slot(line[0]), line)
    return first
