"""How long global accesses take: the shared SRAM and DRAM, and the SRAM's cache of DRAM."""

from math import inf

from mtiac.sim.basics.clock import Clock
from mtiac.sim.basics.lists import put, sort
from mtiac.sim.basics.table import Table
from mtiac.sim.memory.bandwidth import Channel, Streamed
from mtiac.sim.memory.cache import CacheStart, Fill, LineCache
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
    cache: LineCache
    _scratch: list[tuple[int, int]]
    _look_ups: int
    _prefetches: list[_Prefetches | None]  # by PE
    _beats: Table  # those that have had an atomic
    _beat_free: list[float]

    def __init__(self, machine: Machine, clock: Clock, memory: GlobalMemory, start: CacheStart) -> None:
        self.sram = Channel(clock, machine.sram.bytes_per_cycle, machine.sram.latency, machine.fabric.bytes_per_cycle)
        self.dram = Channel(clock, machine.dram.bytes_per_cycle, machine.dram.latency, inf)
        self._machine, self._clock, self.memory = machine, clock, memory
        self.cache, self._scratch = start.cache, start.scratch
        self._prefetches, self._beats, self._beat_free = [None] * machine.chip.pes, Table(), []
        for first, stop in start.stale:
            self.cache.drop(first, stop)
        write_backs = self._make_room(Fill())  # the scratch may have grown
        if write_backs.bytes:
            self.dram.send(write_backs.bytes, write_backs.streamed)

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
        cache, own, line_bytes = self.cache, Fill(), self._machine.sram.line
        self._look_ups += 1
        for number, whole in footprint.lines:
            line = footprint.first_line + number
            slot = cache.use(line)
            if slot:
                fill = cache.fill_of(slot)
                if join and fill and fill.wanted_by != self._look_ups:
                    fill.wanted_by = self._look_ups
                    join.wait_for(fill)
            elif not self._is_in_scratch(line):
                needs_fill = not (write and whole)
                slot = cache.add(line, needs_fill)
                own.bytes += line_bytes * needs_fill
            if slot and write:
                cache.mark_dirty(slot)
        return self._make_room(own)

    def _is_in_scratch(self, line: int) -> bool:
        for first, stop in self._scratch:  # noqa: SIM110
            if first <= line < stop:
                return True
        return False

    def _make_room(self, fill: Fill) -> Fill:
        """Adds the write-backs to an access's DRAM traffic."""
        line_bytes = self._machine.sram.line
        fill.bytes += line_bytes * self.cache.trim(self.memory.sram_free // line_bytes)
        if fill.bytes:
            self.cache.expect(fill, self._clock.now)
        return fill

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
