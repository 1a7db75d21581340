"""The SRAM's cache of DRAM: which lines it holds, and which are on their way."""

from mtiac.sim.basics.lists import put
from mtiac.sim.basics.table import ABSENT, Table
from mtiac.sim.memory.bandwidth import Streamed
from mtiac.sim.native.language import Record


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
    """Its lines are in a ring by their last use, which slot 0 closes."""

    fills: list[Fill | None]  # by slot: what brought the line in, if anything had to
    is_dirty: list[bool]
    _lines: Table
    _older: list[int]
    _newer: list[int]

    def __init__(self) -> None:
        self.fills, self.is_dirty, self._lines, self._older, self._newer = [None], [False], Table(), [0], [0]
        self._lines.slot(-(2**63))

    @property
    def count(self) -> int:
        return self._lines.count - 1

    def use(self, line: int) -> int:
        """Gives its slot, or ABSENT."""
        slot = self._lines.find(line)
        if slot != ABSENT:
            self._unlink(slot)
            self._link(slot)
        return slot

    def add(self, line: int, fill: Fill | None) -> int:
        slot = self._lines.slot(line)
        put(self.fills, slot, fill)
        put(self.is_dirty, slot, False)
        put(self._older, slot, 0)
        put(self._newer, slot, 0)
        self._link(slot)
        return slot

    def evict(self) -> bool:
        """Drops the least recently used line. Returns whether it was dirty."""
        slot = self._newer[0]
        self._unlink(slot)
        self._lines.remove(slot)
        return self.is_dirty[slot]

    def _link(self, slot: int) -> None:
        newest = self._older[0]
        self._older[slot], self._newer[slot] = newest, 0
        self._newer[newest] = self._older[0] = slot

    def _unlink(self, slot: int) -> None:
        older, newer = self._older[slot], self._newer[slot]
        self._newer[older], self._older[newer] = newer, older
