"""Undoes the stores of a launch that failed or was only a trial."""

from mtiac.sim.interface import Buffer, Bytes
from mtiac.target.errors import LaunchError


class Undo:
    """Copies of the buffers that a launch changes."""

    def __init__(self) -> None:
        self._copies: list[tuple[Bytes, Bytes | int]] = []

    def save(self, buffer: Buffer) -> None:
        try:
            # An output mostly starts as zeros, which need no copy.
            self._copies.append((buffer.data, buffer.data.copy() if buffer.data.max(initial=0) else 0))
        except MemoryError:
            raise LaunchError(f"this computer has no memory for a copy of '{buffer.name}', to undo a failure") from None

    def restore(self) -> None:
        # Oldest last: a buffer may overlap one that had already been stored to when it was saved.
        for data, copy in reversed(self._copies):
            data[:] = copy
