"""The SRAM's cache of DRAM: which lines it holds, and which are on their way."""

from typing import Any

import numpy as np

from mtiac.sim.basics.table import mix
from mtiac.sim.memory.bandwidth import Streamed
from mtiac.sim.native.language import I32, Bytes, Opaque, Record, View, entry, host, inline, outline

NO_SLOT = 0  # it closes the ring of recent lines; the next few close the rings of old ones
_DIRTY, _OLD = 1, 2
_FIRST_SLOTS = 2**10
_NEIGHBOURS = 16  # lines that wait alike, which keeps the host's own caches warm
_ARRAYS = {"_lines": "q", "_fills": "q", "_flags": "B", "_older": "i", "_newer": "i", "_following": "i"}
_COUNTS = ("_count", "_old_count", "_turn", "_used", "_free", "_first_fill")


class Fill(Record):
    """The DRAM traffic of one access: the lines it missed, and the dirty lines they pushed out."""

    bytes: int
    has_streamed: bool
    arrival: float  # known once it has streamed
    waiters: list[Streamed]
    wanted_by: int  # the last look-up that found it

    def __init__(self) -> None:
        self.waiters = []

    def streamed(self, arrival: float) -> None:
        self.has_streamed, self.arrival = True, arrival
        while self.waiters:
            self.waiters.pop(0)(arrival)


class LineCache(Record):
    """Ordinary Python makes it and owns its arrays, so that it can outlast a launch.

    Recent lines are in a ring by their last use. With one turn, the least recent is dropped. With more, the oldest
    quarter of the lines wait for some turns each, by a hash of their numbers, so that a loop over a little more than
    fits misses a little, and not everywhere.
    """

    _turns: int  # a power of two
    _turn: int  # whose ring is being dropped
    _count: int
    _old_count: int
    _used: int  # slots
    _free: int
    _arriving: list[Fill]
    _first_fill: int  # the number of the first of those
    _arrays: Opaque[dict[str, Any]]
    _buckets: View[I32]
    # By slot:
    _lines: View[int]
    _fills: View[int]  # the number of what brought the line in
    _flags: Bytes
    _older: View[I32]
    _newer: View[I32]
    _following: View[I32]  # in its bucket, or among the free

    def __init__(self, turns: int = 1) -> None:
        self._turns, self._used, self._first_fill, self._arriving, self._arrays = turns, turns + 1, 1, [], {}

    def successor(self, shares_arrays: bool) -> "LineCache":
        """An ordinary one with the same lines, all of which have arrived."""
        made = LineCache(self._turns)
        made._arrays = {name: array if shares_arrays else array.copy() for name, array in self._arrays.items()}
        vars(made).update(made._arrays, **{name: getattr(self, name, 0) for name in _COUNTS})
        made._first_fill += len(self._arriving)
        return made

    @host
    def _lengthen(self) -> None:
        arrays, slots = self._arrays, max(len(self._lines) * 3 // 2, _FIRST_SLOTS)
        for name, kind in _ARRAYS.items():
            before, arrays[name] = arrays.get(name, np.arange(self._used)), np.zeros(slots, kind)
            arrays[name][: len(before)] = before  # at first, each ring holds only the slot that closes it
        arrays["_buckets"] = np.zeros(1 << slots.bit_length() - 1, "i")
        for name, array in arrays.items():
            setattr(self, name, array)

    @inline
    def _bucket(self, line: int) -> int:
        return line + mix(0, line >> 6) & len(self._buckets) - 1  # neighbours stay neighbours

    @inline
    def _find(self, line: int) -> int:
        slot = self._buckets[self._bucket(line)] if self._count else NO_SLOT
        while slot and self._lines[slot] != line:
            slot = self._following[slot]
        return slot

    def use(self, line: int) -> int:
        """Gives its slot, or NO_SLOT."""
        slot = self._find(line)
        if slot:
            self._unlink(slot)
            self._link(slot, 0)
        return slot

    def add(self, line: int, needs_fill: bool) -> int:
        """Its fill is the next that `expect` is given."""
        slot = self._free
        if slot:
            self._free = self._following[slot]
        else:
            if self._used >= len(self._lines):
                self._lengthen()
                for each in range(self._turns + 1, self._used):
                    self._file(each)
            slot, self._used = self._used, self._used + 1
        self._lines[slot], self._flags[slot] = line, 0
        self._fills[slot] = self._first_fill + len(self._arriving) if needs_fill else 0
        self._count += 1
        self._file(slot)
        self._link(slot, 0)
        return slot

    def mark_dirty(self, slot: int) -> None:
        self._flags[slot] = _DIRTY

    def expect(self, fill: Fill, now: float) -> None:
        arriving = self._arriving
        arriving.append(fill)
        while arriving[0].has_streamed and arriving[0].arrival <= now:
            arriving.pop(0)
            self._first_fill += 1

    def fill_of(self, slot: int) -> Fill | None:
        """What brings its line in, if that may still be on its way."""
        index = self._fills[slot] - self._first_fill
        if 0 <= index < len(self._arriving):
            return self._arriving[index]
        return None

    @entry
    def last_arrival(self) -> float:
        last = 0.0
        for fill in self._arriving:
            last = max(last, fill.arrival)
        return last

    @outline
    def trim(self, most: int) -> int:
        """Drops all but so many lines. Gives how many of those were dirty."""
        turns, dirty = self._turns, 0
        for _ in range(self._count - self._old_count - (most - most // 4 if turns > 1 else most)):
            slot = self._newer[0]
            self._unlink(slot)
            self._link(slot, 1 + (self._turn + mix(0, self._lines[slot] // _NEIGHBOURS) & turns - 1))
            self._flags[slot] |= _OLD
            self._old_count += 1
        for _ in range(self._count - most):
            while self._newer[1 + self._turn] == 1 + self._turn:
                self._turn = self._turn + 1 & turns - 1
            slot = self._newer[1 + self._turn]
            dirty += self._flags[slot] & _DIRTY
            self._remove(slot)
        return dirty

    @entry
    def drop(self, first: int, stop: int) -> None:
        """Forgets these lines, dirty or not."""
        for line in range(first, stop):
            slot = self._find(line)
            if slot:
                self._remove(slot)

    def _remove(self, slot: int) -> None:
        self._unlink(slot)
        bucket = self._bucket(self._lines[slot])
        before = self._buckets[bucket]
        if before == slot:
            self._buckets[bucket] = self._following[slot]
        else:
            while self._following[before] != slot:
                before = self._following[before]
            self._following[before] = self._following[slot]
        self._following[slot], self._free = self._free, slot
        self._count -= 1

    def _file(self, slot: int) -> None:
        bucket = self._bucket(self._lines[slot])
        self._following[slot], self._buckets[bucket] = self._buckets[bucket], slot

    def _link(self, slot: int, ring: int) -> None:
        newest = self._older[ring]
        self._older[slot], self._newer[slot] = newest, ring
        self._newer[newest] = self._older[ring] = slot

    def _unlink(self, slot: int) -> None:
        older, newer = self._older[slot], self._newer[slot]
        self._newer[older], self._older[newer] = newer, older
        if self._flags[slot] & _OLD:
            self._flags[slot] ^= _OLD
            self._old_count -= 1


class CacheStart(Record):
    """The cache as a launch finds it."""

    cache: LineCache
    stale: list[tuple[int, int]]  # runs of lines to drop first
    scratch: list[tuple[int, int]]  # runs that are not for the cache, though the rest of their array is

    def __init__(self, cache: LineCache, stale: list[tuple[int, int]], scratch: list[tuple[int, int]]) -> None:
        self.cache, self.stale, self.scratch = cache, stale, scratch
