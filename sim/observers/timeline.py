"""Sums spans of time into a bounded number of bins, however long the launch turns out to be."""

from math import ceil

from mtiac.sim.interface import Timeline
from mtiac.sim.native import primitives
from mtiac.sim.native.language import Record, entry, outline
from mtiac.target.commands import Unit
from mtiac.target.registers import CORE_NAMES

TRACKS = (*(unit.name.lower() for unit in Unit), *CORE_NAMES)
FIRST_CORE, TRACK_COUNT = len(Unit), len(TRACKS)
_MAX_BINS = 256


class _Row(Record):
    track: int
    is_busy: bool  # or else it is of stalls for memory
    bins: list[float]
    by_pe: list[float]

    def __init__(self, track: int, is_busy: bool, pes: int) -> None:
        self.track, self.is_busy, self.bins, self.by_pe = track, is_busy, [0.0] * _MAX_BINS, [0.0] * pes


class TimelineRecorder(Record):
    _pes: int
    _width: int
    _rows: list[_Row]

    def __init__(self, pes: int) -> None:
        self._pes, self._width, self._rows = pes, 8, []

    @entry
    @outline
    def add(self, pe: int, track: int, is_busy: bool, start: float, stop: float) -> None:
        row = self._row(track, is_busy)
        row.by_pe[pe] += stop - start
        self._reach(stop)
        width = float(self._width)
        for index in range(int(start / width), primitives.ceil(stop / width)):
            row.bins[index] += min(stop, (index + 1) * width) - max(start, index * width)

    def _row(self, track: int, is_busy: bool) -> _Row:
        for row in self._rows:
            if row.track == track and row.is_busy == is_busy:
                return row
        self._rows.append(_Row(track, is_busy, self._pes))
        return self._rows[-1]

    @entry
    def _reach(self, time: float) -> None:
        while time > float(self._width) * _MAX_BINS:
            self._width *= 2
            for row in self._rows:
                for index in range(_MAX_BINS):
                    row.bins[index] = row.bins[2 * index] + row.bins[2 * index + 1] if index < _MAX_BINS // 2 else 0

    def finish(self, cycles: int) -> Timeline:
        self._reach(cycles)
        count, rows = ceil(cycles / self._width), self._rows
        busy, memory = (
            {TRACKS[row.track]: list(map(round, row.bins[:count])) for row in rows if row.is_busy == is_busy}
            for is_busy in (True, False)
        )
        by_pe = {TRACKS[row.track]: list(map(round, row.by_pe)) for row in rows if row.is_busy}
        return Timeline(self._width, busy, memory, by_pe)


@entry
def new_recorder(pes: int) -> TimelineRecorder:
    return TimelineRecorder(pes)
