"""Circular buffers. A CB is its two pointers, which count bytes from the launch's start and never wrap."""

from __future__ import annotations

from mtiac.sim.basics.clock import Action, Clock
from mtiac.sim.basics.lists import copied
from mtiac.sim.native.language import Record, Refusal, outline
from mtiac.sim.processor.fields import definition_fields
from mtiac.target.machine import Local


@outline
def wake_all(waiters: list[Action]) -> None:
    """What they waited for has changed, so they look again."""
    if len(waiters) == 1:
        waiters.pop()()
        return
    woken = copied(waiters)
    waiters.clear()
    for wake in woken:
        wake()


class Task(Record):
    """Something that a core has asked for."""

    pe: int
    core: int
    time: float
    pc: int
    note: Record | None  # the checker's


class Job(Task):
    """A task that a push or a pop may have to wait for."""

    queue: int  # which of its PE's it is in
    done: bool  # it has had its effect
    retired: bool  # its results may be read
    on_done: list[Action] | None
    on_retired: list[Action] | None

    @outline
    def wake_when(self, has_retired: bool, wake: Action) -> None:
        """Once it is done, or else once it has retired."""
        waiters = self.on_retired if has_retired else self.on_done
        if waiters is not None:
            waiters.append(wake)
        elif has_retired:
            self.on_retired = [wake]
        else:
            self.on_done = [wake]


class Advance(Task):
    """A push or a pop that has not yet taken effect."""

    target: int
    after: list[Job]

    def __init__(self, pe: int, core: int, time: float, pc: int) -> None:
        self.pe, self.core, self.time, self.pc = pe, core, time, pc


class PointerObserver(Record):
    def promised(self, pointer: Pointer, advance: Advance) -> None:
        """A core has asked for a push or a pop."""

    def advanced(self, pointer: Pointer, advance: Advance) -> None:
        """A push or a pop has taken effect."""


class Pointer(Record):
    """The read pointer (the front) or the write pointer (the back) of a CB."""

    other: Pointer
    cb: int
    base: int
    size: int
    back: bool
    lead: int  # how far it may get ahead of the other pointer
    position: int
    promised: int  # its position in program order: after the advances that are still pending
    pending: list[Advance]
    waiters: list[Action]  # for it to move
    core: int  # which used it last,
    used: float  # and when
    note: Record | None  # the checker's
    _users: list[Job]  # since the last advance, the last command of each queue to use it
    _clock: Clock
    _observers: list[PointerObserver]

    @outline
    def __init__(
        self, clock: Clock, observers: list[PointerObserver], cb: int, base: int, size: int, back: bool
    ) -> None:
        self.cb, self.base, self.size, self.back, self.lead = cb, base, size, back, size if back else 0
        self.pending, self.waiters, self._users, self.core, self.used = [], [], [], -1, -1.0
        self._clock, self._observers = clock, observers

    def shared(self) -> str:
        role = "producer" if self.back else "consumer"
        return f"both cores act as the {role} of CB {self.cb}, which can have only one at a time"

    def place(self, at: int, extent: int) -> int:
        """Where in local memory the bytes are that start `at` bytes past this pointer."""
        if not 0 <= at <= self.size - extent:
            raise Refusal(f"bytes {at} to {at + extent} from a pointer do not fit the {self.size} of CB {self.cb}")
        start = (self.promised + at) % self.size
        if start + extent > self.size:
            raise Refusal(f"bytes {start} to {start + extent} cross the end of CB {self.cb}, which has {self.size}")
        return self.base + start

    def lacks(self, target: int) -> int:
        """How many more bytes the other pointer must move before this one can reach `target`."""
        return target - self.lead - self.other.position

    def shortage(self, target: int) -> str:
        return f"{self.lacks(target)} more bytes of {'room' if self.back else 'data'} in CB {self.cb}"

    def add_user(self, job: Job) -> None:
        for index, user in enumerate(self._users):
            if user.queue == job.queue:
                self._users[index] = job
                return
        self._users.append(job)

    def advance(self, amount: int, advance: Advance) -> None:
        if amount > self.size:
            raise Refusal(f"{amount} bytes are more than the {self.size} of CB {self.cb}")
        self.promised += amount
        advance.target, advance.after, self._users = self.promised, self._users, []
        self.pending.append(advance)
        for observer in self._observers:
            observer.promised(self, advance)
        if len(self.pending) == 1:
            self._wake()

    def _wake(self) -> None:
        """Carries out pending advances, up to the first that must wait."""
        before = self.position
        while self.pending and self._may_take_effect(self.pending[0]):
            advance = self.pending.pop(0)
            self.position = advance.target
            for observer in self._observers:
                observer.advanced(self, advance)
        if self.position != before and self.waiters:
            wake_all(self.waiters)

    def _may_take_effect(self, advance: Advance) -> bool:
        """If not, arranges to be woken."""
        for command in advance.after:
            if self.back and not command.retired:  # a push hands over results, and so waits out their latency
                command.wake_when(True, self._wake)
                return False
            if not command.done:
                command.wake_when(False, self._wake)
                return False
        if self.lacks(advance.target) > 0:
            self.other.waiters.append(self._wake)
            return False
        if advance.time > self._clock.now:
            self._clock.at(advance.time, self._wake)
            return False
        return True


class CircularBuffers(Record):
    """The CBs of one PE."""

    fronts: list[Pointer]  # of those that are defined, in the order in which they first were
    _by_number: list[Pointer | None]
    _local: Local
    _clock: Clock
    _observers: list[PointerObserver]

    def __init__(self, local: Local, clock: Clock, observers: list[PointerObserver]) -> None:
        self.fronts, self._by_number = [], [None] * local.circular_buffers
        self._local, self._clock, self._observers = local, clock, observers

    def define(self, word: int) -> None:
        (cb, size, base), local = definition_fields(word), self._local
        if cb >= local.circular_buffers:
            raise Refusal(f"there is no CB {cb}; a PE has {local.circular_buffers}")
        if not size or size % local.granule or base % local.granule:
            raise Refusal(f"CB {cb} has {size} bytes at offset {base}, not whole granules of {local.granule} bytes")
        if base + size > local.bytes:
            raise Refusal(f"CB {cb} ends at byte {base + size}, and local memory has {local.bytes}")
        old = self._by_number[cb]
        if old and old.base == base and old.size == size:
            return
        front = self._by_number[cb] = Pointer(self._clock, self._observers, cb, base, size, False)
        front.other = Pointer(self._clock, self._observers, cb, base, size, True)
        front.other.other = front
        for index, each in enumerate(self.fronts):
            if each is old:
                self.fronts[index] = front
        if not old:
            self.fronts.append(front)

    @outline
    def use(self, cb: int, back: bool, core: int, time: float) -> Pointer:
        """The pointer that a core uses at `time`. Cores run ahead, so the other may have got further with it."""
        front = self._by_number[cb] if cb < len(self._by_number) else None
        if not front:
            raise Refusal(f"CB {cb} has not been defined")
        pointer = front.other if back else front
        if pointer.core != core:
            if time <= pointer.used:
                raise Refusal(pointer.shared())
            pointer.core = core
        pointer.used = time
        return pointer
