"""Remembers a number for each byte of a memory: which access last touched it. Accesses are numbered from 1."""

from collections.abc import Iterator

from mtiac.sim.basics.table import ABSENT, Table
from mtiac.sim.native.language import Record, outline
from mtiac.sim.native.primitives import trailing_zeros

_PAGE_BITS = 11
_PAGE = 2**_PAGE_BITS


class Shadow(Record):
    """A page is cut into equal parts, with a number each, and only as finely as its accesses have needed."""

    _numbers: Table
    _pages: list[list[int]]

    def __init__(self) -> None:
        self._numbers, self._pages = Table(), []

    @outline
    def stretch(self, start: int, stop: int) -> tuple[int, int]:
        """The number at `start`, and a place up to which it holds."""
        base, slot = start & -_PAGE, self._numbers.find(start // _PAGE)
        if slot == ABSENT:
            return 0, min(base + _PAGE, stop)
        page = self._pages[slot]
        bits = _PAGE_BITS - trailing_zeros(len(page))
        index, last = start - base >> bits, min(stop - base, _PAGE) - 1 >> bits
        number = page[index]
        while index <= last and page[index] == number:
            index += 1
        return number, min(base + (index << bits), stop)

    def stretches(self, start: int, size: int) -> Iterator[tuple[int, int, int]]:
        """Each number, with where it starts and for how many bytes it holds."""
        stop = start + size
        while start < stop:
            number, end = self.stretch(start, stop)
            yield number, start, end - start
            start = end

    @outline
    def record(self, start: int, size: int, number: int) -> None:
        for base in range(start & -_PAGE, start + size, _PAGE):
            low, high, slot = max(start - base, 0), min(start + size - base, _PAGE), self._numbers.slot(base // _PAGE)
            if slot == len(self._pages):
                self._pages.append([0])
            parts = _PAGE >> trailing_zeros(low | high)
            if parts > len(self._pages[slot]) or (parts == 1 and len(self._pages[slot]) > 1):
                self._pages[slot] = _recut(self._pages[slot], parts)
            page = self._pages[slot]
            bits = _PAGE_BITS - trailing_zeros(len(page))
            for index in range(low >> bits, high >> bits):
                page[index] = number


def _recut(page: list[int], parts: int) -> list[int]:
    other, bits = [0] * parts, trailing_zeros(parts)
    for index in range(parts):
        other[index] = page[index * len(page) >> bits]
    return other
