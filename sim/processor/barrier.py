"""A barrier over a launch's PEs. It costs what a counter in SRAM would: an atomic from each, then one latency."""

from functools import partial

from mtiac.sim.clock import Clock
from mtiac.sim.processor.command import Access, Window
from mtiac.sim.processor.meetings import Meeting, Meetings
from mtiac.sim.processor.observer import Observers
from mtiac.target.machine import Sram


class Arrival(Access):
    """A core blocked on BARRIER."""

    __slots__ = ("meeting",)

    def __init__(self, window: Window, time: float, pc: int) -> None:
        super().__init__(window, None, time, pc)
        self.meeting: Meeting | None = None  # known once the clock has caught up with the core

    def wake(self) -> None:
        self.window.resume(None, self.stall, self.pc)


class Barrier:
    def __init__(self, sram: Sram, clock: Clock, meetings: Meetings, observers: Observers) -> None:
        self._sram, self._clock, self._meetings, self._observers = sram, clock, meetings, observers
        self._counter_free = 0.0

    def wait(self, arrival: Arrival) -> None:
        self._clock.at(arrival.time, partial(self._arrive, arrival))

    def _arrive(self, arrival: Arrival) -> None:
        clock = self._clock
        self._counter_free = max(self._counter_free, clock.now) + self._sram.atomic_cycles
        arrival.meeting = meeting = self._meetings.barrier(arrival.window.pe)
        if meeting.arrive(arrival):
            for observer in self._observers:
                observer.met([each.window for each in meeting.ready.values()])
            for each in meeting.ready.values():
                clock.at(clock.jitter(self._counter_free + self._sram.latency), each.wake)
            meeting.disband()
