"""How long global accesses take: the shared SRAM and DRAM, and the SRAM's cache of DRAM."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from mtiac.sim.clock import Clock
from mtiac.sim.memory.bandwidth import Channel, Streamed
from mtiac.sim.memory.contents import GlobalMemory, Region, Scattered
from mtiac.sim.riscv.port import Addresses
from mtiac.target.machine import Machine

Lines = dict[int, bool]  # the number of each DRAM line touched, and whether all of it is


@dataclass(slots=True)
class Footprint:
    """What an access pays for."""

    bytes: int  # in whole beats
    lines: Lines | None = None
    first_line: int = 0  # what the numbers in `lines` count from


@dataclass(slots=True)
class Transfer:
    """The global side of one DMA."""

    address: int
    region: Region | None  # None if its elements lie in several
    footprint: Footprint


def lines_touched(starts: Addresses, length: int, line: int) -> Lines:
    """The lines under runs of `length` bytes."""
    starts = np.unique(starts)
    gaps = np.flatnonzero(starts[1:] > starts[:-1] + length)
    lows, highs = starts[np.append(0, gaps + 1)], starts[np.append(gaps, -1)] + length
    return {
        number: low <= number * line <= high - line
        for low, high in zip(lows.tolist(), highs.tolist(), strict=True)
        for number in range(low // line, (high - 1) // line + 1)
    }


@dataclass(slots=True, eq=False)
class _Fill:
    """The DRAM traffic of one access: the lines it missed, and the dirty lines they pushed out."""

    bytes: int = 0
    arrival: float | None = None  # known once it has had its bandwidth
    waiters: list[Streamed] = field(default_factory=list)

    def streamed(self, arrival: float) -> None:
        self.arrival = arrival
        while self.waiters:
            self.waiters.pop(0)(arrival)


_NO_FILL = _Fill(arrival=0)


@dataclass(slots=True, eq=False)
class _Join:
    """An access that waits for several streams."""

    streamed: Streamed
    parts: int = 1
    arrival: float = 0

    def part_streamed(self, arrival: float) -> None:
        self.arrival = max(self.arrival, arrival)
        self.parts -= 1
        if not self.parts:
            self.streamed(self.arrival)


class Fabric:
    def __init__(self, machine: Machine, clock: Clock, memory: GlobalMemory) -> None:
        self.sram = Channel(clock, machine.sram.bytes_per_cycle, machine.sram.latency, machine.fabric.bytes_per_cycle)
        self.dram = Channel(clock, machine.dram.bytes_per_cycle, machine.dram.latency)
        self._machine, self._clock, self.memory = machine, clock, memory
        self._cached: OrderedDict[int, _Fill] = OrderedDict()  # least recently used first
        self._dirty: set[int] = set()
        self._prefetches: list[deque[_Fill]] = [deque() for _ in range(machine.chip.pes)]
        self._beat_free: dict[int, float] = {}

    def run_footprint(self, region: Region, address: int, size: int) -> Footprint:
        """The footprint of consecutive bytes."""
        beat, line = self._machine.fabric.beat, self._machine.sram.line
        low = address + region.shift
        high = low + size
        paid = ((high - 1) // beat - low // beat + 1) * beat
        if not region.in_dram:
            return Footprint(paid)
        return Footprint(paid, {n: low <= n * line <= high - line for n in range(low // line, (high - 1) // line + 1)})

    def scattered_footprint(self, places: Scattered) -> Footprint:
        beat, line = self._machine.fabric.beat, self._machine.sram.line
        beats: set[int] = set()
        lines: Lines = {}
        for region, _, offsets in places.parts:
            positions = offsets + (region.start + region.shift)
            for byte in {*range(0, places.size, beat), places.size - 1}:
                beats.update(((positions + byte) // beat).tolist())
            if region.in_dram:
                lines |= lines_touched(positions, places.size, line)
        return Footprint(len(beats) * beat, lines)

    def move(self, footprint: Footprint, write: bool, streamed: Streamed) -> None:
        """Starts an access now."""
        if footprint.lines:
            join = _Join(streamed)
            streamed = join.part_streamed
            own, fills = self._look_up(footprint, write)
            for fill in fills:
                if fill.arrival is None:
                    join.parts += 1
                    fill.waiters.append(streamed)
                else:
                    join.arrival = max(join.arrival, fill.arrival)
            if own.bytes:
                self.dram.send(own.bytes, own.streamed)
        self.sram.send(footprint.bytes, streamed)

    def _look_up(self, footprint: Footprint, write: bool) -> tuple[_Fill, dict[_Fill, None]]:
        """Brings lines into the cache. Gives the access's own DRAM traffic, and all the fills it must wait for."""
        assert footprint.lines
        cached, first, line_bytes = self._cached, footprint.first_line, self._machine.sram.line
        own = _Fill()
        fills: dict[_Fill, None] = {}  # a set that keeps its order
        for number, whole in footprint.lines.items():
            number += first
            if fill := cached.get(number):
                cached.move_to_end(number)
                fills[fill] = None
            elif write and whole:
                cached[number] = _NO_FILL
            else:
                cached[number] = own
                own.bytes += line_bytes
        if write:
            self._dirty.update(first + number for number in footprint.lines)
        for _ in range(len(cached) - self.memory.sram_free // line_bytes):
            number, _ = cached.popitem(last=False)
            if number in self._dirty:
                self._dirty.remove(number)
                own.bytes += line_bytes
        if own.bytes:
            fills[own] = None
        return own, fills

    def prefetch(self, pe: int, footprint: Footprint) -> None:
        """Starts filling lines. A PE's prefetches go one after another, so that many earn it no greater share."""
        if footprint.lines and (fill := self._look_up(footprint, False)[0]).bytes:
            queue = self._prefetches[pe]
            queue.append(fill)
            if len(queue) == 1:
                self.dram.send(fill.bytes, partial(self._prefetched, queue))

    def _prefetched(self, queue: deque[_Fill], arrival: float) -> None:
        fill = queue.popleft()
        if queue:
            self.dram.send(queue[0].bytes, partial(self._prefetched, queue))
        fill.streamed(arrival)

    def hold_beat(self, region: Region, address: int) -> float:
        """Queues an atomic behind the others on its beat. Gives the cycles until it lets go."""
        now, beat = self._clock.now, (address + region.shift) // self._machine.fabric.beat
        self._beat_free[beat] = free = max(self._beat_free.get(beat, 0), now) + self._machine.sram.atomic_cycles
        return free - now
