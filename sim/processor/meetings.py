"""What several PEs do together: a broadcast, a reduction along a chain, or a barrier."""

from __future__ import annotations

from mtiac.sim.basics.lists import bisect, put
from mtiac.sim.basics.table import Table
from mtiac.sim.native.language import Record, Refusal, outline
from mtiac.sim.processor.command import Access, Command, Stall
from mtiac.sim.processor.tile import Tile, name_pes

_KINDS = {"dma": "the broadcast ", "re": "the reduction "}  # in a kernel author's words
_MOST_PES = 2**16
_MOST_KINDS = 2**9  # of opcode and core


class Meeting(Record):
    number: int
    pes: list[int]
    joined: int
    commands: list[JointCommand]  # in the order of their issue; a barrier has none
    ready: list[Access]  # those in whose way only other PEs are
    taken: int  # how many of the commands their units have taken
    passed: list[int] | None  # along a chain, the bits of the sum so far
    is_skipped: bool  # that sum was not computed

    def __init__(self, number: int, pes: list[int]) -> None:
        self.number, self.pes, self.commands, self.ready = number, pes, [], []

    def __str__(self) -> str:
        name = self.commands[0].plan.name if self.commands else "barrier"
        return f"{_KINDS.get(name.partition('.')[0], '')}{name} number {self.number} of {name_pes(self.pes)}"

    def missing(self) -> list[int]:
        return sorted({*self.pes} - {access.pe for access in self.ready})

    def arrive(self, access: Access) -> bool:
        """Returns whether it is the last."""
        self.ready.append(access)
        access.stall = Stall.PEERS
        return self.is_complete()

    def is_complete(self) -> bool:
        return len(self.ready) == len(self.pes)


class JointCommand(Command):
    """One PE's part in a meeting. Until all are ready, its unit is free for the other core's commands."""

    meeting: Meeting
    has_arrived: bool

    def is_ready(self) -> bool:
        if not super().is_ready():
            return False
        meeting, clock = self.meeting, self.engine.clock
        if not self.has_arrived:
            self.has_arrived = True
            if not meeting.arrive(self):
                self.waiting = True
                return False
            for command in meeting.commands:
                command.engine.meetings.append(meeting)
                if command is not self:
                    clock.at(clock.now, command.wake)
        # All units take meetings in one order, or a row and a column could each hold a unit that the other needs.
        return self.engine.meetings[0] is meeting

    @outline
    def take(self) -> list[JointCommand]:
        """Its unit has taken it. Once all have, gives the meeting's commands in the order of their PEs."""
        meeting = self.meeting
        self.engine.meetings.pop(0)
        meeting.taken += 1
        commands = [self] * (len(meeting.pes) if meeting.taken == len(meeting.pes) else 0)
        if commands:
            for command in meeting.commands:
                commands[bisect(meeting.pes, command.pe)] = command
        return commands

    def terms(self) -> str:
        if not (transfer := self.transfer):
            return self.plan.terms
        region, address = transfer.region, transfer.address
        return self.plan.terms.format(
            f"byte {address - region.start} of '{region.name}'" if region else f"{address:#x}"
        )

    def agrees_with(self, other: JointCommand) -> bool:
        mine, theirs = self.transfer, other.transfer
        return self.plan.terms is other.plan.terms and (
            mine is None or theirs is None or mine.address == theirs.address
        )


class Meetings(Record):
    """Matches the nth of a kind on each PE."""

    joined: int
    _tile: Tile
    _counted: Table  # by kind and PE
    _counts: list[int]
    _unfilled: Table  # those that some PE has yet to join, by number, kind and first PE
    _meetings: list[Meeting]

    def __init__(self, tile: Tile) -> None:
        self._tile, self._counted, self._counts, self._unfilled, self._meetings = tile, Table(), [], Table(), []

    def _join(self, kind: int, pe: int, pes: list[int]) -> Meeting:
        slot = self._counted.slot(kind * _MOST_PES + pe)
        number = self._counts[slot] + 1 if slot < len(self._counts) else 1
        put(self._counts, slot, number)
        self.joined += 1
        key = (number * _MOST_KINDS + kind) * _MOST_PES + pes[0]
        if not self._unfilled.has(key):
            put(self._meetings, self._unfilled.slot(key), Meeting(number, pes))
        meeting = self._meetings[self._unfilled.find(key)]
        meeting.joined += 1
        if meeting.joined == len(pes):
            self._unfilled.remove(self._unfilled.find(key))
        return meeting

    def barrier(self, pe: int) -> Meeting:
        """The one that it must arrive at now."""
        return self._join(0, pe, self._tile.pes)

    def enrol(self, command: JointCommand, opcode: int, is_along_row: bool) -> None:
        line = self._tile.line(command.pe, is_along_row)
        command.meeting = meeting = self._join(2 * opcode + command.core, command.pe, line)
        first = meeting.commands[0] if meeting.commands else command
        if not command.agrees_with(first):
            raise Refusal(
                f"the PEs disagree on {meeting}: this one has {command.terms()}, and PE {first.pe} has "
                f"{first.terms()}. Every one of them must issue the same ones in the same order"
            )
        meeting.commands.append(command)
