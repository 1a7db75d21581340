"""Emits the arithmetic of the edges and wheels that `analysis/windows.py` finds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from mtiac.ir.control import branch, new_while
from mtiac.ir.ints import Flag, Int, both, choose, flag_value, ints
from mtiac.ir.mlir import ir, scf
from mtiac.ir.types import bits_of, element_of, types_of
from mtiac.passes.analysis.plans import Edge, Wheel, identity
from mtiac.passes.analysis.ranges import signed_range
from mtiac.passes.convert.cuts import Corner


def live_run(corner: Corner, edges: Sequence[Edge], size: Int) -> tuple[Int, Int]:
    """The first lane that the edges along one dimension leave alive, and the one after the last. They may cross."""
    start, stop = Int(0), size
    capped = {identity(edge.index) for edge in edges if edge.is_upper}
    for edge in edges:
        lanes = _lanes_under(corner, edge, corner.number(edge.limit), edge.includes_limit)
        start, stop = (start, stop.min(lanes)) if edge.is_upper else (start.max(lanes), stop)
        if not edge.index.steady and identity(edge.index) not in capped:
            most = Int(signed_range(bits_of(edge.index.value.type)).high)
            stop = stop.min(_lanes_under(corner, edge, most, includes_limit=True))
    return start, stop


def _lanes_under(corner: Corner, edge: Edge, limit: Int, includes_limit: bool) -> Int:
    """If the index went on for ever and never wrapped. None may come out as less than zero."""
    first, slope = corner.number(edge.index), edge.slope
    if bits_of(edge.index.value.type) < 64 and slope & (slope - 1) == 0:
        return (limit - first + (slope - 1 + includes_limit)) >> slope.bit_length() - 1
    steps = (limit - first - int(not includes_limit)) // slope
    return choose(first <= limit if includes_limit else first < limit, steps.unsigned_min(2**30) + 1, 0)


class Odometer:
    """A loop over the rows that a division cuts an index into. The first wheel turns once a row, and carries on.

    Where a number is negative or may wrap, each lane is a row, and is divided afresh.
    """

    def __init__(self, corner: Corner, wheels: Sequence[Wheel], extent: Int) -> None:
        self._corner, self._wheels, self._extent = corner, wheels, extent
        self.terms = [term for wheel in wheels for term in wheel.terms]
        self._periods = [corner.number(wheel.terms[0].inputs[1]) for wheel in wheels]
        index = wheels[0].terms[0].inputs[0]
        first, most = corner.number(index), signed_range(bits_of(index.value.type)).high
        tests: list[Flag] = [corner.ranges.of(index.value).low >= 0 or first >= 0, *(x > 0 for x in self._periods)]
        self._is_regular = reduce(both, tests, index.steady or first <= Int(most) - extent)
        self._readings: list[Int] = []  # the quotient and the remainder of each wheel
        for wheel, period in zip(wheels, self._periods, strict=True):
            quotient = corner.number(wheel.quotients[0]) if wheel.quotients else Int(0)
            left = first - quotient * period if wheel.quotients else corner.number(wheel.remainders[0])
            self._readings += quotient, left
            first = quotient

    @contextmanager
    def rows(self) -> Iterator[tuple[Int, Int]]:
        """The position and the length of each."""
        period, regular = self._periods[0], self._is_regular
        state = [Int(0), choose(regular, period - self._readings[1], 1), *self._readings]
        whole_row = choose(regular, period, 1)
        _, test, body = new_while([each.value for each in state])
        with ir.InsertionPoint(test):
            scf.condition(flag_value(Int(test.arguments[0]) < self._extent), list(test.arguments))
        with ir.InsertionPoint(body):
            position, room, *self._readings = ints(body.arguments)
            size = room.min(self._extent - position)
            yield position, size
            scf.yield_([each.value for each in (position + size, whole_row, *self._turned())])

    def read(self) -> None:
        """Tells the corner, which has moved to a row's first lane, what the divisions give there."""
        corner = self._corner
        counted = [
            self._readings[2 * number + (term in wheel.remainders)].cast(element_of(term.value.type))
            for number, wheel in enumerate(self._wheels)
            for term in wheel.terms
        ]

        def divided() -> list[ir.Value]:
            with corner.lanes.in_a_branch():
                return [corner.lane(term) for term in self.terms]

        lanes = branch(self._is_regular, lambda: counted, divided, types_of(counted))
        for term, lane in zip(self.terms, lanes, strict=True):
            corner.know(term, lane)

    def _turned(self) -> list[Int]:
        turned, carry = list[Int](), Int(1)
        for number, period in enumerate(self._periods):
            quotient, remainder = self._readings[2 * number : 2 * number + 2]
            is_full = number == 0 or (remainder := remainder + carry).equals(period)
            carry = choose(is_full, 1, 0)
            turned += quotient + carry, choose(is_full, 0, remainder)
        return turned
