"""The subset's dictionary."""

from mtiac.sim.native.language import Record, inline, outline
from mtiac.sim.native.primitives import shift_right

ABSENT = -1
_GOLDEN = 0x9E37_79B9_7F4A_7C15


@inline
def mix(digest: int, value: int) -> int:
    """Adds a value to a hash."""
    digest = (digest ^ value) * _GOLDEN
    return digest ^ shift_right(digest, 29)


class Table(Record):
    """Gives each integer key a slot: its index in lists that the user keeps.

    Slots count up from zero, but those of removed keys are used again first.
    """

    keys: list[int]  # by slot
    count: int
    _following: list[int]  # by slot: the next in its bucket, or among the free
    _buckets: list[int]
    _free: int

    @outline
    def __init__(self) -> None:
        self.keys, self._following, self._buckets, self._free = [], [], [ABSENT] * 4, ABSENT

    @inline
    def _bucket(self, key: int) -> int:
        return key + shift_right((key >> 6) * _GOLDEN, 32) & len(self._buckets) - 1  # neighbours stay neighbours

    @outline
    def find(self, key: int) -> int:
        slot = self._buckets[self._bucket(key)]
        while slot != ABSENT and self.keys[slot] != key:
            slot = self._following[slot]
        return slot

    def has(self, key: int) -> bool:
        return self.find(key) != ABSENT

    @outline
    def slot(self, key: int) -> int:
        """Adds the key if it is new."""
        slot = self.find(key)
        if slot != ABSENT:
            return slot
        if self.count == len(self._buckets):  # so no slot is free
            self._buckets = [ABSENT] * (2 * self.count)
            for each in range(self.count):
                self._link(each)
        if self._free == ABSENT:
            slot = len(self.keys)
            self.keys.append(key)
            self._following.append(ABSENT)
        else:
            slot, self._free = self._free, self._following[self._free]
            self.keys[slot] = key
        self._link(slot)
        self.count += 1
        return slot

    def _link(self, slot: int) -> None:
        bucket = self._bucket(self.keys[slot])
        self._following[slot], self._buckets[bucket] = self._buckets[bucket], slot

    @outline
    def remove(self, slot: int) -> None:
        bucket = self._bucket(self.keys[slot])
        before = self._buckets[bucket]
        if before == slot:
            self._buckets[bucket] = self._following[slot]
        else:
            while self._following[before] != slot:
                before = self._following[before]
            self._following[before] = self._following[slot]
        self._following[slot], self._free = self._free, slot
        self.count -= 1
