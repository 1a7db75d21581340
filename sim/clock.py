"""Simulated time."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from random import Random

# Rates need not be whole numbers, so times are floats. Times closer than this are the same time.
INSTANT = 1e-6


class Clock:
    """Runs actions in order of time, and those of one time in the order they were scheduled."""

    def __init__(self, now: float = 0) -> None:
        self.now = now
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._order = count()

    def at(self, time: float, action: Callable[[], None]) -> None:
        heappush(self._events, (time, next(self._order), action))

    def jitter(self, time: float) -> float:
        """The time of something whose timing no correct program depends on."""
        return time

    def advance(self, cycles: float) -> bool:
        """Runs the next event and those within `cycles` of it. Returns whether any are left."""
        events = self._events
        until = events[0][0] + cycles if events else 0
        while events and events[0][0] <= until:
            self.now, _, action = heappop(events)
            action()
        return bool(events)


class JitteredClock(Clock):
    """Makes things late at random: mostly by a few cycles, now and then by hundreds."""

    def __init__(self, now: float, seed: int) -> None:
        super().__init__(now)
        self._random = Random(seed)

    def jitter(self, time: float) -> float:
        return time + int(1000 * self._random.random() ** 6)
