"""What several PEs do together: a broadcast, a reduction along a chain, or a barrier."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from mtiac.sim.clock import Clock
from mtiac.sim.errors import Refusal
from mtiac.sim.numerics import Array
from mtiac.sim.processor.command import Access, Command
from mtiac.sim.tile import Tile, name_pes

_KINDS = {"dma": "the broadcast ", "re": "the reduction "}  # in a kernel author's words


class Meeting:
    def __init__(self, name: str, number: int, pes: tuple[int, ...]) -> None:
        self.name, self.number, self.pes = name, number, pes
        self.commands: dict[int, JointCommand] = {}  # by PE, once issued
        self.ready: dict[int, Access] = {}  # by PE, once only other PEs are in its way
        self.taken = 0  # how many of the commands their units have taken
        self.passed: Array | None = None  # the sum so far, along a chain

    def __str__(self) -> str:
        kind = _KINDS.get(self.name.partition(".")[0], "")
        return f"{kind}{self.name} number {self.number} of {name_pes(self.pes)}"

    @property
    def missing(self) -> list[int]:
        return [pe for pe in self.pes if pe not in self.ready]

    def arrive(self, access: Access) -> bool:
        """Returns whether it is the last."""
        self.ready[access.window.pe] = access
        access.stall = "peers"
        return len(self.ready) == len(self.pes)

    def disband(self) -> None:
        """Its members point back at it, and nothing collects cycles during a launch."""
        self.commands.clear()
        self.ready.clear()


class JointCommand(Command):
    """One PE's part in a meeting. Until all are ready, its unit is free for the other core's commands."""

    __slots__ = ("meeting",)
    meeting: Meeting

    def is_ready(self, clock: Clock) -> bool:
        if not super().is_ready(clock):
            return False
        meeting = self.meeting
        if self.window.pe not in meeting.ready:
            if not meeting.arrive(self):
                self.waiting = True
                return False
            for command in meeting.commands.values():
                command.engine.meetings.append(meeting)
                if command is not self:
                    clock.at(clock.now, command.wake)
        # All units take meetings in one order, or a row and a column could each hold a unit that the other needs.
        return self.engine.meetings[0] is meeting

    def take(self) -> list[JointCommand]:
        """Its unit has taken it. Once all have, gives the meeting's commands in the order of their PEs."""
        meeting = self.engine.meetings.popleft()
        meeting.taken += 1
        if meeting.taken < len(meeting.pes):
            return []
        commands = [meeting.commands[pe] for pe in meeting.pes]
        meeting.disband()
        return commands


class Meetings:
    """Matches the nth of a kind on each PE."""

    def __init__(self, tile: Tile) -> None:
        self.joined = 0
        self._tile = tile
        self._counts: Counter[Hashable] = Counter()  # by kind and PE
        self._open: dict[Hashable, Meeting] = {}  # those that some PE has yet to join

    def _join(self, name: str, core: int | None, pe: int, pes: tuple[int, ...]) -> Meeting:
        self._counts[name, core, pe] = number = self._counts[name, core, pe] + 1
        self.joined += 1
        key = name, core, pes[0], number
        meeting = self._open.get(key) or self._open.setdefault(key, Meeting(name, number, pes))
        if len(meeting.commands or meeting.ready) == len(pes) - 1:
            del self._open[key]
        return meeting

    def barrier(self, pe: int) -> Meeting:
        """The one that it must arrive at now."""
        return self._join("barrier", None, pe, self._tile.pes)

    def enrol(self, command: JointCommand, direction: str) -> None:
        pe, plan = command.window.pe, command.plan
        command.meeting = meeting = self._join(plan.name, command.window.core, pe, self._tile.line(pe, direction))
        first = next(iter(meeting.commands.values()), command)
        if plan.terms(command) != first.plan.terms(first):
            raise Refusal(
                f"the PEs disagree on {meeting}: this one has {plan.terms(command)}, and PE {first.window.pe} has "
                f"{first.plan.terms(first)}. Every one of them must issue the same ones in the same order"
            )
        meeting.commands[pe] = command
