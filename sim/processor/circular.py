"""Circular buffers. A CB is its two pointers, which count bytes from the launch's start and never wrap."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from mtiac.sim.clock import Clock
from mtiac.sim.errors import Refusal
from mtiac.sim.processor.observer import Observers
from mtiac.target.machine import Machine
from mtiac.target.registers import DEFINITION

if TYPE_CHECKING:
    from mtiac.sim.processor.command import Command, Window


class Waiter(Protocol):
    def wake(self) -> None:
        """What it waited for has changed; it looks again."""


def wake_all(waiters: list[Waiter]) -> None:
    woken = waiters.copy()
    waiters.clear()
    for waiter in woken:
        waiter.wake()


@dataclass(slots=True, eq=False)
class Advance:
    """A push or a pop that has not yet taken effect."""

    target: int
    time: float
    window: Window
    pc: int
    after: list[Command]


class Pointer:
    """The read pointer (the front) or the write pointer (the back) of a CB."""

    other: Pointer

    def __init__(self, clock: Clock, observers: Observers, cb: int, base: int, size: int, back: bool) -> None:
        self.cb, self.base, self.size, self.back = cb, base, size, back
        self.lead = size if back else 0  # how far it may get ahead of the other pointer
        self.position = 0
        self.promised = 0  # its position in program order: after the advances that are still pending
        self.pending: deque[Advance] = deque()
        self.users: dict[object, Command] = {}  # since the last advance, the last command of each queue to use it
        self.waiters: list[Waiter] = []  # for it to move
        self.core, self.used = -1, -1.0  # which used it last, and when
        self._clock, self._observers = clock, observers

    def shared(self) -> str:
        role = "producer" if self.back else "consumer"
        return f"both cores act as the {role} of CB {self.cb}, which can have only one at a time"

    def place(self, at: int, extent: int) -> int:
        """Where in local memory the bytes are that start `at` bytes past this pointer."""
        start = (self.promised + at) % self.size
        if not 0 <= at <= self.size - extent:
            raise Refusal(f"bytes {at} to {at + extent} from a pointer do not fit the {self.size} of CB {self.cb}")
        if start + extent > self.size:
            raise Refusal(f"bytes {start} to {start + extent} cross the end of CB {self.cb}, which has {self.size}")
        return self.base + start

    def lacks(self, target: int) -> int:
        """How many more bytes the other pointer must move before this one can reach `target`."""
        return target - self.lead - self.other.position

    def shortage(self, target: int) -> str:
        return f"{self.lacks(target)} more bytes of {'room' if self.back else 'data'} in CB {self.cb}"

    def advance(self, amount: int, time: float, window: Window, pc: int) -> None:
        if amount > self.size:
            raise Refusal(f"{amount} bytes are more than the {self.size} of CB {self.cb}")
        self.promised += amount
        self.pending.append(Advance(self.promised, time, window, pc, list(self.users.values())))
        self.users.clear()
        for observer in self._observers:
            observer.promised(self, self.pending[-1])
        if len(self.pending) == 1:
            self.wake()

    def wake(self) -> None:
        """Carries out pending advances, up to the first that must wait."""
        before = self.position
        while self.pending and self._may_take_effect(self.pending[0]):
            advance = self.pending.popleft()
            self.position = advance.target
            for observer in self._observers:
                observer.advanced(self, advance)
        if self.position != before and self.waiters:
            wake_all(self.waiters)

    def _may_take_effect(self, advance: Advance) -> bool:
        """If not, arranges to be woken."""
        for command in advance.after:
            if self.back and not command.retired:  # a push hands over results, and so waits out their latency
                command.on_retired.append(self)
                return False
            if not command.done:
                command.on_done.append(self)
                return False
        if self.lacks(advance.target) > 0:
            self.other.waiters.append(self)
            return False
        if advance.time > self._clock.now:
            self._clock.at(advance.time, self.wake)
            return False
        return True


class CircularBuffers:
    """The CBs of one PE."""

    def __init__(self, machine: Machine, clock: Clock, observers: Observers) -> None:
        self.defined: dict[int, tuple[Pointer, Pointer]] = {}  # front and back
        self._local, self._clock, self._observers = machine.local, clock, observers

    def define(self, word: int) -> None:
        cb, size, base = DEFINITION.unpack(word)
        local = self._local
        if cb >= local.circular_buffers:
            raise Refusal(f"there is no CB {cb}; a PE has {local.circular_buffers}")
        if not size or size % local.granule or base % local.granule:
            raise Refusal(f"CB {cb} has {size} bytes at offset {base}, not whole granules of {local.granule} bytes")
        if base + size > local.bytes:
            raise Refusal(f"CB {cb} ends at byte {base + size}, and local memory has {local.bytes}")
        if cb in self.defined and (self.defined[cb][0].base, self.defined[cb][0].size) == (base, size):
            return
        front, back = (Pointer(self._clock, self._observers, cb, base, size, back) for back in (False, True))
        front.other, back.other = back, front
        self.defined[cb] = front, back

    def use(self, cb: int, back: bool, core: int, time: float) -> Pointer:
        """The pointer that a core uses at `time`. Cores run ahead, so the other may have got further with it."""
        try:
            pointer = self.defined[cb][back]
        except KeyError:
            raise Refusal(f"CB {cb} has not been defined") from None
        if pointer.core != core:
            if time <= pointer.used:
                raise Refusal(pointer.shared())
            pointer.core = core
        pointer.used = time
        return pointer
