"""Undoes the stores of a launch that failed or was only a trial."""

from mtiac.sim.interface import Buffer, Bytes


class Undo:
    """Copies of the buffers that a launch may change."""

    def __init__(self) -> None:
        self._copies: list[tuple[Bytes, Bytes]] = []

    def save(self, buffer: Buffer | None) -> Buffer | None:
        if buffer and buffer.writable:
            self._copies.append((buffer.data, buffer.data.copy()))
        return buffer

    def restore(self) -> None:
        # Oldest last: a buffer found during the launch may overlap one that had already been stored to.
        for data, copy in reversed(self._copies):
            data[:] = copy
