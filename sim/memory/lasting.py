"""A device's memories, which last from launch to launch. It is ordinary Python."""

from bisect import bisect_left, insort
from dataclasses import dataclass
from operator import attrgetter

from mtiac.sim.memory.cache import CacheStart, LineCache
from mtiac.target.errors import LaunchError
from mtiac.target.machine import Machine

_TURNS = 64
_start, _stop = attrgetter("span.start"), attrgetter("span.stop")


@dataclass(eq=False)
class Allocation:
    span: range  # its addresses
    lines: range  # the numbers of its lines, which no other allocation ever has
    scratch: range = range(0)  # those of its addresses that are in scratch; the rest are in DRAM
    may_be_cached: bool = False

    def is_in_scratch(self, span: range) -> bool:
        return self.scratch.start <= span.start and span.stop <= self.scratch.stop


class DeviceMemory:
    """SRAM is split into scratch, in whole steps, and a cache of DRAM."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.held = 0  # bytes in scratch
        self.reserved = 0  # the scratch is kept large enough for so many
        self._cache = self._next_cache = LineCache(_TURNS)
        self._stale: list[tuple[int, int]] = []  # runs of lines that the next launch first drops
        self._dropped = 0  # of those, by the latest
        self._allocations: list[Allocation] = []  # in order of address; none overlap
        self._divided: list[Allocation] = []  # those with a part in scratch and a part in DRAM
        self._bytes = 0
        self._lines = machine.dram.bytes // machine.sram.line + 1  # those before are the spill area's

    @property
    def scratch_bytes(self) -> int:
        sram = self.machine.sram
        return min(-(-max(self.held, self.reserved) // sram.scratch_step) * sram.scratch_step, sram.bytes)

    @property
    def most_scratch(self) -> int:
        """That temporaries may take: they leave the cache a step."""
        sram = self.machine.sram
        return (sram.bytes - 1) // sram.scratch_step * sram.scratch_step

    def overlapping(self, span: range) -> list[Allocation]:
        all_ = self._allocations
        return all_[bisect_left(all_, span.start + 1, key=_stop) : bisect_left(all_, span.stop, key=_start)]

    def allocate(self, name: str, span: range) -> Allocation:
        if len(span) > (free := self.machine.dram.bytes + self.held - self._bytes):
            raise LaunchError(
                f"'{name}' is in an array of {len(span):,} bytes, and only {free:,} of the device's DRAM are free; "
                "free the arrays that it no longer needs, or raise dram.bytes in a machine file"
            )
        first, self._lines = self._lines, self._lines + -(-len(span) // self.machine.sram.line)
        insort(self._allocations, made := Allocation(span, range(first, self._lines)), key=_start)
        self._bytes += len(span)
        return made

    def free(self, allocation: Allocation) -> None:
        self.hold(allocation, range(0))
        self.invalidate(allocation)
        del self._allocations[bisect_left(self._allocations, allocation.span.start, key=_start)]
        self._bytes -= len(allocation.span)

    def invalidate(self, allocation: Allocation) -> None:
        if allocation.may_be_cached:
            allocation.may_be_cached = False
            self._stale.append((allocation.lines.start, allocation.lines.stop))

    def hold(self, allocation: Allocation, part: range) -> None:
        """Makes this the allocation's part in scratch. The host moves it there, which takes no time."""
        if part != allocation.scratch:
            self.held += len(part) - len(allocation.scratch)
            allocation.scratch = part
            self._divided = [each for each in self._divided if each is not allocation]
            self._divided += [allocation] * (0 < len(part) < len(allocation.span))
            self.invalidate(allocation)

    def hold_what_fits(self, allocation: Allocation) -> None:
        self.hold(allocation, allocation.span[: max(self.most_scratch - self.held, 0)])

    def _scratch_lines(self) -> list[tuple[int, int]]:
        """Runs of lines that are in scratch, though the rest of their allocation is not."""
        line = self.machine.sram.line
        edges = [(each, each.lines.start * line - each.span.start) for each in self._divided]
        return [(-(-(each.scratch.start + at) // line), (each.scratch.stop + at) // line) for each, at in edges]

    def begin(self, spill: Allocation) -> tuple[CacheStart, int]:
        """Gives a launch the cache and its bytes. It is a copy, since the launch may fail or be simulated again."""
        self.hold_what_fits(spill)
        self._dropped, capacity = len(self._stale), self.machine.sram.bytes - self.scratch_bytes
        start = CacheStart(self._cache.successor(False), list(self._stale), self._scratch_lines())
        self.held -= len(spill.scratch)
        self._divided = [each for each in self._divided if each is not spill]
        return start, capacity

    def end(self, cache: LineCache, spill: Allocation) -> None:
        cache.drop(spill.lines.start, spill.lines.stop)
        self._next_cache = cache.successor(True)

    def commit(self) -> None:
        """Makes the launch that ended last count."""
        self._cache = self._next_cache
        del self._stale[: self._dropped]
