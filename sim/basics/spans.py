"""A set of positions that lie in a few long runs, such as the bytes of local memory that hold floats."""

from mtiac.sim.basics.lists import bisect
from mtiac.sim.native.language import Record, outline


class Spans(Record):
    _edges: list[int]  # in ascending order: where a run starts, where it stops, and so on

    def __init__(self) -> None:
        self._edges = []

    @outline
    def has_any(self, start: int, size: int) -> bool:
        passed = bisect(self._edges, start + 1)
        return size > 0 and (passed % 2 == 1 or (passed < len(self._edges) and self._edges[passed] < start + size))

    @outline
    def is_all(self, start: int, size: int, are_members: bool) -> bool:
        passed = bisect(self._edges, start + 1)
        return passed % 2 == are_members and (passed == len(self._edges) or self._edges[passed] >= start + size)

    @outline
    def mark(self, start: int, size: int, are_members: bool) -> None:
        if not size or self.is_all(start, size, are_members):
            return
        edges = self._edges
        first, stop, count = bisect(edges, start), bisect(edges, start + size + 1), len(edges)
        opens, closes = first % 2 != are_members, stop % 2 != are_members
        growth = opens + closes - (stop - first)
        for _ in range(growth):
            edges.append(0)
        for step in range(count - stop if growth else 0):
            index = count - 1 - step if growth > 0 else stop + step
            edges[index + growth] = edges[index]
        for _ in range(-growth):
            edges.pop()
        if opens:
            edges[first] = start
        if closes:
            edges[first + opens] = start + size
