"""Remembers which bytes timing-only launches left without their values, for as long as their arrays live."""

import weakref
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mtiac.runtime.arguments.arrays import owner_of
from mtiac.runtime.arguments.owners import root_of
from mtiac.sim.interface import Buffer, Runs

NO_RUNS: Runs = np.empty((0, 2), np.int64)

_marks: dict[int, Runs] = {}  # by the identity of what owns the memory; each in ascending order


def any_marked() -> bool:
    return any(map(len, list(_marks.values())))


def with_marks(buffer: Buffer) -> Buffer:
    """The buffer, knowing which of its bytes were not computed."""
    start, stop = buffer.address, buffer.address + buffer.data.size
    if not (found := _around(start, stop)):
        return buffer
    runs = _clipped(np.concatenate([*found.values()]), start, stop)
    return replace(buffer, uncomputed=runs) if len(runs) else buffer


def mark(buffer: Buffer, runs: Runs = NO_RUNS) -> None:
    """Says that of this buffer's bytes, just these were not computed."""
    start, stop = buffer.address, buffer.address + buffer.data.size
    for key, old in _around(start, stop).items():
        rest = np.concatenate([_clipped(old, 0, start), _clipped(old, stop, 2**62)])
        if key in _marks:  # its owner may just have been collected
            _marks[key] = rest
    if len(runs):
        owner = root_of(owner_of(buffer))
        if (key := id(owner)) not in _marks:
            with suppress(TypeError):  # the marks of a bytearray stay
                weakref.finalize(owner, _marks.pop, key, None)
        _marks[key] = np.sort(np.concatenate([_marks.get(key, NO_RUNS), runs]), axis=0)


def _around(start: int, stop: int) -> dict[int, Runs]:
    return {key: runs for key, runs in list(_marks.items()) if len(runs) and runs[0, 0] < stop and start < runs[-1, 1]}


def _clipped(runs: Runs, start: int, stop: int) -> Runs:
    runs = runs.clip(start, stop)
    return runs[runs[:, 0] < runs[:, 1]]
