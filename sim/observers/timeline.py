"""Sums spans of time into a bounded number of bins, however long the launch turns out to be."""

from collections import defaultdict
from math import ceil

from mtiac.sim.interface import Timeline

_MAX_BINS = 256
_DRAWN = ("busy", "memory")  # of the uses of a unit's time


class TimelineRecorder:
    def __init__(self, pes: int) -> None:
        self._width = 8
        self._bins: defaultdict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * _MAX_BINS)
        self._by_pe: defaultdict[str, list[float]] = defaultdict(lambda: [0.0] * pes)

    def add(self, pe: int, unit: str, use: str, start: float, stop: float) -> None:
        if use not in _DRAWN:
            return
        if use == "busy":
            self._by_pe[unit][pe] += stop - start
        self._reach(stop)
        bins, width = self._bins[use, unit], self._width
        for index in range(int(start // width), ceil(stop / width)):
            bins[index] += min(stop, (index + 1) * width) - max(start, index * width)

    def _reach(self, time: float) -> None:
        while time > self._width * _MAX_BINS:
            self._width *= 2
            for bins in self._bins.values():
                bins[:] = [*map(sum, zip(bins[::2], bins[1::2], strict=True)), *[0.0] * (_MAX_BINS // 2)]

    def finish(self, cycles: int) -> Timeline:
        self._reach(cycles)
        count = ceil(cycles / self._width)
        busy, memory = (
            {unit: list(map(round, bins[:count])) for (use, unit), bins in self._bins.items() if use == drawn}
            for drawn in _DRAWN
        )
        return Timeline(self._width, busy, memory, {unit: list(map(round, each)) for unit, each in self._by_pe.items()})
