"""A PE's local memory and RE banks."""

from mtiac.sim.basics.spans import Spans
from mtiac.sim.basics.table import mix
from mtiac.sim.basics.words import fill
from mtiac.sim.memory.bandwidth import Leftovers
from mtiac.sim.native.language import Bytes, Record, entry, inline, outline
from mtiac.sim.native.runtime import reserve, zeros
from mtiac.target.machine import Machine

ACCUMULATOR_BYTES = 4
_PAGE = 4096


def bank_bytes(machine: Machine) -> int:
    return machine.dpe.tile * machine.dpe.tile * ACCUMULATOR_BYTES


class LocalMemory(Record):
    """The banks count on from the end of local memory. All start as 0xFF bytes, which are NaNs in every float type."""

    bytes: int  # without the banks
    bank_bytes: int  # of all the banks
    bandwidth: Leftovers
    skipped: Spans | None  # in a timing-only launch, the bytes whose values were not computed
    _data: Bytes
    _is_filled: Bytes  # for each page; a launch pays only for those that it touches

    def __init__(self, machine: Machine, skips: bool) -> None:
        self.bytes, self.bank_bytes = machine.local.bytes, machine.re.banks * bank_bytes(machine)
        self.bandwidth = Leftovers(machine.local.bytes_per_cycle)
        self.skipped = Spans() if skips else None
        self._is_filled = zeros((self.bytes + self.bank_bytes) // _PAGE + 1)
        self._data = reserve(len(self._is_filled) * _PAGE)

    @inline
    def span(self, start: int, size: int) -> Bytes:
        if size > _PAGE or not (self._is_filled[start // _PAGE] and self._is_filled[(start + size) // _PAGE]):
            self._fill(start, size)
        return self._data[start : start + size]

    @entry
    def look_at(self, start: int, size: int) -> Bytes:
        return self.span(start, size)

    @outline
    def _fill(self, start: int, size: int) -> None:
        for page in range(start // _PAGE, (start + size) // _PAGE + 1):
            if not self._is_filled[page]:
                self._is_filled[page] = True
                fill(self._data[page * _PAGE : (page + 1) * _PAGE], 1, 0xFF)

    @inline
    def is_skipped(self, start: int, size: int) -> bool:
        return self.skipped is not None and self.skipped.has_any(start, size)

    @inline
    def mark(self, start: int, size: int, is_skipped: bool) -> None:
        if self.skipped:
            self.skipped.mark(start, size, is_skipped)

    def checksum(self) -> int:
        digest = 0
        for page in range(len(self._is_filled)):
            if self._is_filled[page]:
                for word in self._data[page * _PAGE : (page + 1) * _PAGE].ints():
                    digest = mix(digest, word)
        return digest
