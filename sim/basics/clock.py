"""Simulated time."""

from collections.abc import Callable
from random import Random

from mtiac.sim.basics.lists import heap_pop, heap_push
from mtiac.sim.native.language import Opaque, Record, host, outline
from mtiac.sim.native.runtime import heed_signals

# Rates need not be whole numbers, so times are floats. Times closer than this are the same time.
INSTANT = 1e-6
_EVENTS_A_LOOK = 16  # for Ctrl-C

Action = Callable[[], None]


class Clock(Record):
    """Runs actions in order of time, and those of one time in the order they were scheduled."""

    now: float
    _events: list[tuple[float, int, Action]]
    _order: int
    _random: Opaque[Random | None]

    def __init__(self, now: float, random: Opaque[Random | None]) -> None:
        """With `random`, it makes things late: mostly by a few cycles, now and then by hundreds."""
        self.now, self._events, self._random = now, [], random

    @outline
    def at(self, time: float, action: Action) -> None:
        self._order += 1
        heap_push(self._events, (time, self._order, action))

    def jitter(self, time: float) -> float:
        """The time of something whose timing no correct program depends on."""
        return time if self._random is None else time + self._delay()

    @host
    def _delay(self) -> int:
        assert self._random
        return int(1000 * self._random.random() ** 6)

    def advance(self, cycles: float) -> bool:
        """Runs the next event and those within `cycles` of it. Returns whether any are left."""
        events = self._events
        until = events[0][0] + cycles if events else 0
        while events and events[0][0] <= until:
            self.now, order, action = heap_pop(events)
            action()
            if not order % _EVENTS_A_LOOK:
                heed_signals()
        return bool(events)
