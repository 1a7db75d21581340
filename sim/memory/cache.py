"""The SRAM's cache of DRAM: which lines it holds, and which are on their way."""

from typing import Any

import numpy as np

from mtiac.sim.basics.table import mix
from mtiac.sim.memory.bandwidth import Streamed
from mtiac.sim.native.language import I32, Opaque, Record, View, entry, host, inline, outline

NO_SLOT = 0  # it closes the ring of recent lines; the next few close the rings of old ones
_DIRTY, _OLD = 1, 2
_FIRST_SLOTS = 2**10
_NEIGHBOURS = 16  # lines that wait alike, which keeps the host's own caches warm
# A slot is the index of its first word, and its words lie together for the same reason. The first two are 64 bits each:
# the line, and the number of the fill that brought it in. _FOLLOWING is the next in its bucket, or among the free.
_LINE, _FILL, _FLAGS, _OLDER, _NEWER, _FOLLOWING, _WORDS = 0, 1, 4, 5, 6, 7, 8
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

    Recent lines are in a ring by their last use. With one turn, the least recent is dropped. With more, the older
    half of the lines wait for some turns each, by a hash of their numbers, so that a loop over a little more than
    fits misses a little, and not everywhere.
    """

    _turns: int  # a power of two
    _turn: int  # whose ring is being dropped
    _count: int
    _old_count: int
    _used: int  # words of the slots
    _free: int
    _arriving: list[Fill]
    _first_fill: int  # the number of the first of those
    _arrays: Opaque[dict[str, Any]]
    _buckets: View[I32]
    _slots: View[I32]

    def __init__(self, turns: int = 1) -> None:
        self._turns, self._used = turns, (turns + 1) * _WORDS
        self._first_fill, self._arriving, self._arrays = 1, [], {}

    def successor(self, shares_arrays: bool) -> "LineCache":
        """An ordinary one with the same lines, all of which have arrived."""
        made = LineCache(self._turns)
        made._arrays = {name: array if shares_arrays else array.copy() for name, array in self._arrays.items()}
        vars(made).update(made._arrays, **{name: getattr(self, name, 0) for name in _COUNTS})
        made._first_fill += len(self._arriving)
        return made

    @host
    def _lengthen(self) -> None:
        count = max(len(self._slots) // _WORDS * 3 // 2, _FIRST_SLOTS)
        slots, buckets = np.zeros(count * _WORDS, np.int32), np.zeros(1 << count.bit_length() - 1, np.int32)
        # At first, each ring holds only the slot that closes it.
        slots[: self._used] = self._arrays["_slots"] if self._arrays else np.arange(self._used) // _WORDS * _WORDS
        self._arrays.update(_slots=slots, _buckets=buckets)
        for name, array in self._arrays.items():
            setattr(self, name, array)

    @inline
    def _line(self, slot: int) -> int:
        return self._slots.ints()[slot // 2 + _LINE]

    @inline
    def _ring(self, turns_ahead: int) -> int:
        return (1 + (self._turn + turns_ahead & self._turns - 1)) * _WORDS

    @inline
    def _bucket(self, line: int) -> int:
        return line + mix(0, line >> 6) & len(self._buckets) - 1  # neighbours stay neighbours

    @inline
    def _find(self, line: int) -> int:
        slot = self._buckets[self._bucket(line)] if self._count else NO_SLOT
        while slot and self._line(slot) != line:
            slot = self._slots[slot + _FOLLOWING]
        return slot

    def use(self, line: int) -> int:
        """Gives its slot, or NO_SLOT."""
        slot = self._find(line)
        if slot:
            self._unlink(slot)
            self._link(slot, NO_SLOT)
        return slot

    def add(self, line: int, needs_fill: bool) -> int:
        """Its fill is the next that `expect` is given."""
        slot = self._free
        if slot:
            self._free = self._slots[slot + _FOLLOWING]
        else:
            if self._used >= len(self._slots):
                self._lengthen()
                for each in range((self._turns + 1) * _WORDS, self._used, _WORDS):
                    self._file(each)
            slot, self._used = self._used, self._used + _WORDS
        self._slots.ints()[slot // 2 + _LINE], self._slots[slot + _FLAGS] = line, 0
        self._slots.ints()[slot // 2 + _FILL] = self._first_fill + len(self._arriving) if needs_fill else 0
        self._count += 1
        self._file(slot)
        self._link(slot, NO_SLOT)
        return slot

    def mark_dirty(self, slot: int) -> None:
        self._slots[slot + _FLAGS] = _DIRTY

    def expect(self, fill: Fill, now: float) -> None:
        arriving = self._arriving
        arriving.append(fill)
        while arriving[0].has_streamed and arriving[0].arrival <= now:
            arriving.pop(0)
            self._first_fill += 1

    def fill_of(self, slot: int) -> Fill | None:
        """What brings its line in, if that may still be on its way."""
        index = self._slots.ints()[slot // 2 + _FILL] - self._first_fill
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
        dirty = 0
        for _ in range(self._count - self._old_count - (most - most // 2 if self._turns > 1 else most)):
            slot = self._slots[NO_SLOT + _NEWER]
            self._unlink(slot)
            self._link(slot, self._ring(mix(0, self._line(slot) // _NEIGHBOURS)))
            self._slots[slot + _FLAGS] |= _OLD
            self._old_count += 1
        for _ in range(self._count - most):
            while self._slots[self._ring(0) + _NEWER] == self._ring(0):
                self._turn += 1
            slot = self._slots[self._ring(0) + _NEWER]
            dirty += self._slots[slot + _FLAGS] & _DIRTY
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
        bucket = self._bucket(self._line(slot))
        before = self._buckets[bucket]
        if before == slot:
            self._buckets[bucket] = self._slots[slot + _FOLLOWING]
        else:
            while self._slots[before + _FOLLOWING] != slot:
                before = self._slots[before + _FOLLOWING]
            self._slots[before + _FOLLOWING] = self._slots[slot + _FOLLOWING]
        self._slots[slot + _FOLLOWING], self._free = self._free, slot
        self._count -= 1

    def _file(self, slot: int) -> None:
        bucket = self._bucket(self._line(slot))
        self._slots[slot + _FOLLOWING], self._buckets[bucket] = self._buckets[bucket], slot

    def _link(self, slot: int, ring: int) -> None:
        newest = self._slots[ring + _OLDER]
        self._slots[slot + _OLDER], self._slots[slot + _NEWER] = newest, ring
        self._slots[newest + _NEWER] = self._slots[ring + _OLDER] = slot

    def _unlink(self, slot: int) -> None:
        older, newer = self._slots[slot + _OLDER], self._slots[slot + _NEWER]
        self._slots[older + _NEWER], self._slots[newer + _OLDER] = newer, older
        if self._slots[slot + _FLAGS] & _OLD:
            self._slots[slot + _FLAGS] ^= _OLD
            self._old_count -= 1


class CacheStart(Record):
    """The cache as a launch finds it."""

    cache: LineCache
    stale: list[tuple[int, int]]  # runs of lines to drop first
    scratch: list[tuple[int, int]]  # runs that are not for the cache, though the rest of their array is

    def __init__(self, cache: LineCache, stale: list[tuple[int, int]], scratch: list[tuple[int, int]]) -> None:
        self.cache, self.stale, self.scratch = cache, stale, scratch
