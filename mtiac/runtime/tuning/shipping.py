"""A launch as another process or computer gets it: an ELF, arguments, a machine and a copy of memory.

Workers import this module, so it loads no compiler. The copy keeps the addresses that the arrays had at home, so
pointers stored in them stay true and the cycles are the same.
"""

import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

import mtiac
from mtiac.runtime.attempts import Attempts
from mtiac.sim.interface import Buffer, Bytes, FindBuffer, Report, Settings
from mtiac.target.errors import MtiacError
from mtiac.target.garbage import uncollected
from mtiac.target.machine import Machine

_NO_DATA = np.empty(0, np.uint8)


class NotShipped(Exception):
    """The kernel reached an address outside the copy. Only the process that launched it knows what is there."""


@dataclass(frozen=True)
class Simulation:
    """All that decides a launch's cycles, but for memory."""

    elf: bytes
    grid: tuple[int, int, int]
    slots: tuple[int, ...]
    machine: Machine
    settings: Settings

    def run(self, buffers: Sequence[Buffer], settings: Settings, find: FindBuffer) -> Report:
        with uncollected():
            from mtiac.sim.launch import simulate

        return simulate(self.elf, self.grid, self.slots, buffers, self.machine, settings, find)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Buffers as they were at one time. Those that overlapped still do."""

    pieces: dict[int, Bytes]  # by address; no two overlap
    places: tuple[tuple[Buffer, int], ...]  # each buffer without its data, and its size
    arguments: int  # how many of the buffers are arguments; the rest may be reached by address

    @staticmethod
    def of(arguments: Sequence[Buffer], others: Sequence[Buffer]) -> "Snapshot":
        buffers, ends = [*arguments, *others], dict[int, int]()
        start = -1
        for buffer in sorted(buffers, key=lambda buffer: buffer.address):
            if buffer.address >= ends.get(start, 0):
                start = buffer.address
            ends[start] = max(ends.get(start, 0), buffer.address + buffer.data.size)
        pieces = {start: np.empty(end - start, np.uint8) for start, end in ends.items()}
        for buffer in buffers:
            _view(pieces, buffer.address, buffer.data.size)[:] = buffer.data
        places = tuple((replace(buffer, data=_NO_DATA), buffer.data.size) for buffer in buffers)
        return Snapshot(pieces, places, len(arguments))

    @property
    def nbytes(self) -> int:
        return sum(piece.size for piece in self.pieces.values())

    def addresses(self) -> list[int]:
        """Of the arguments."""
        return [buffer.address for buffer, _ in self.places[: self.arguments]]

    def bytes_of(self, buffer: Buffer) -> Bytes:
        return _view(self.pieces, buffer.address, buffer.data.size)

    def holds(self, arguments: Sequence[Buffer], others: Sequence[Buffer]) -> bool:
        """Whether a snapshot of these would be the same as this one."""
        buffers = [*arguments, *others]
        return (
            len(arguments) == self.arguments
            and [_layout(each, each.data.size) for each in buffers] == [_layout(*each) for each in self.places]
            and all(np.array_equal(self.bytes_of(each), each.data) for each in buffers)
        )

    def unpacked(self) -> list[Buffer]:
        """The buffers, in memory of their own: a worker may run many launches from one snapshot."""
        pieces = {start: piece.copy() for start, piece in self.pieces.items()}
        return [replace(buffer, data=_view(pieces, buffer.address, size)) for buffer, size in self.places]


def _view(pieces: dict[int, Bytes], address: int, size: int) -> Bytes:
    start = max(start for start in pieces if start <= address)
    return pieces[start][address - start :][:size]


def _layout(buffer: Buffer, size: int) -> tuple[object, ...]:
    kind = buffer.writable, buffer.holds_floats, buffer.uncomputed is None
    return buffer.name, buffer.address, size, buffer.in_dram, buffer.allocation, *kind


@cache
def own_version() -> str:
    return str(mtiac.__version__)


def check_version(wanted: str) -> None:
    """On a worker."""
    if wanted != own_version():
        raise MtiacError(f"a worker has mtiac {own_version()}, and this is {wanted}")


def run_shipped(simulation: Simulation, memory: Snapshot, version: str) -> Report | Exception:
    """What a worker runs. The launch's failure is returned, so whatever is raised is the worker's own."""
    check_version(version)
    buffers = memory.unpacked()

    def find(address: int) -> Buffer:
        for buffer in buffers[memory.arguments :]:
            if 0 <= address - buffer.address < buffer.data.size:
                return buffer
        raise NotShipped

    try:
        return Attempts(simulation.run, buffers[: memory.arguments], find).run(simulation.settings)
    except (MtiacError, NotShipped) as error:
        return error.with_traceback(None)
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return error.with_traceback(None)
