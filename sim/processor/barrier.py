"""A barrier over a launch's PEs. It costs what a counter in SRAM would: an atomic from each, then one latency."""

from __future__ import annotations

from mtiac.sim.basics.clock import Clock
from mtiac.sim.native.language import Record
from mtiac.sim.processor.command import Access, Window
from mtiac.sim.processor.meetings import Meeting, Meetings
from mtiac.target.machine import Sram


class Arrival(Access):
    """A core blocked on BARRIER."""

    meeting: Meeting | None  # known once the clock has caught up with the core
    _barrier: Barrier

    def __init__(self, window: Window, time: float, pc: int, barrier: Barrier) -> None:
        super().__init__(window, time, pc)
        self._barrier = barrier
        barrier.clock.at(time, self._arrive)

    def _arrive(self) -> None:
        self._barrier.admit(self)

    def wake(self) -> None:
        self.window.resume(0, self.stall, self.pc)


class Barrier(Record):
    clock: Clock
    _sram: Sram
    _meetings: Meetings
    _counter_free: float

    def __init__(self, sram: Sram, clock: Clock, meetings: Meetings) -> None:
        self._sram, self.clock, self._meetings = sram, clock, meetings

    def admit(self, arrival: Arrival) -> None:
        clock = self.clock
        self._counter_free = max(self._counter_free, clock.now) + self._sram.atomic_cycles
        arrival.meeting = meeting = self._meetings.barrier(arrival.pe)
        if meeting.arrive(arrival):
            for observer in arrival.window.observers:
                observer.met(meeting.ready)
            for each in meeting.ready:
                clock.at(clock.jitter(self._counter_free + self._sram.latency), each.wake)
