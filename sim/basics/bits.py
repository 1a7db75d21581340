"""A set of positions, such as the bytes of a memory that have been touched."""

from collections.abc import Iterator

from mtiac.sim.basics.table import ABSENT, Table
from mtiac.sim.native.language import Record, View, lanes, outline
from mtiac.sim.native.primitives import count_ones, shift_right, trailing_zeros
from mtiac.sim.native.runtime import zeros

_PAGE = 2**15  # positions


class Bits(Record):
    """It has a bit for each position, in pages that exist once they have had a member."""

    _numbers: Table
    _pages: list[View[int]]

    def __init__(self) -> None:
        self._numbers, self._pages = Table(), []

    def _pieces(self, start: int, size: int) -> Iterator[tuple[int, int, int, int, int]]:
        """For each page: its number, the first and last word, and the bits of those two that count."""
        stop = start + size
        while start < stop:
            end = min(stop, (start // _PAGE + 1) * _PAGE)
            first, last = start % _PAGE // 64, (end - 1) % _PAGE // 64
            low, high = -1 << start % 64, shift_right(-1, 63 - (end - 1) % 64)
            yield (
                start // _PAGE,
                first,
                last,
                low & high if first == last else low,
                low & high if first == last else high,
            )
            start = end

    @outline
    def has_any(self, start: int, size: int) -> bool:
        for number, first, last, low, high in self._pieces(start, size):
            slot = self._numbers.find(number)
            if slot != ABSENT:
                words = self._pages[slot]
                if words[first] & low or words[last] & high:
                    return True
                for index in range(first + 1, last):
                    if words[index]:
                        return True
        return False

    @outline
    def mark(self, start: int, size: int, are_members: bool) -> None:
        value = -are_members
        for number, first, last, low, high in self._pieces(start, size):
            slot = self._numbers.slot(number) if are_members else self._numbers.find(number)
            if slot == len(self._pages):
                self._pages.append(zeros(_PAGE // 8).ints())
            if slot != ABSENT:
                words = self._pages[slot]
                words[first] = words[first] & ~low | value & low
                words[last] = words[last] & ~high | value & high
                between = words[min(first + 1, last) : last]
                for i in lanes(len(between)):
                    between[i] = value

    def edges(self, start: int, stop: int) -> list[int]:
        """Where each run of members between these starts and stops."""
        edges: list[int] = []
        for number, first, last, low, high in self._pieces(start, stop - start):
            slot = self._numbers.find(number)
            for index in range(first, last + 1):
                word = 0 if slot == ABSENT else self._pages[slot][index]
                word &= (low if index == first else -1) & (high if index == last else -1)
                changes = word ^ (word << 1 | len(edges) % 2)
                while changes:
                    edges.append(number * _PAGE + 64 * index + trailing_zeros(changes))
                    changes &= changes - 1
        if len(edges) % 2:
            edges.append(stop)
        return edges

    def count(self) -> int:
        total = 0
        for words in self._pages:
            for i in lanes(len(words)):
                total += count_ones(words[i])
        return total
