"""Emits the arithmetic on a piece's terms: their slopes, how far they go before they cut, and whether they overflow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce

from mtiac.ir.edit import before
from mtiac.ir.ints import Flag, Int, both, choose, either
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import predicate_of
from mtiac.ir.types import bits_of
from mtiac.passes.analysis.layout import follow
from mtiac.passes.analysis.plans import Cut
from mtiac.passes.analysis.ranges import Ranges, signed_range
from mtiac.passes.analysis.strides import BITWISE, UNSIGNED, Kind, Term
from mtiac.passes.building.lanes import LaneBuilder

ENDLESS = Int(-1)  # the largest unsigned count


@dataclass(frozen=True)
class _Room:
    """How far a number with these slopes can rise, and fall; both are unsigned."""

    slope: Callable[[int], Int]
    above: Int
    below: Int


@dataclass(frozen=True)
class Corner:
    """The terms at the first lane of a piece."""

    lanes: LaneBuilder
    ranges: Ranges
    index: Sequence[Int]  # along each axis of the tensor

    def build_at_home(self, term: Term) -> None:
        """Computes the block's first lane of a term in front of the term itself."""
        with before(term.op):
            self.know(term, LaneBuilder().at(term.value, [Int(0)] * len(term.axes)))

    def know(self, term: Term, lane: ir.Value) -> None:
        self.lanes.built[term.value, follow(term.axes, self.index, Int(0))] = lane

    def lane(self, term: Term) -> ir.Value:
        return self.lanes.at(term.value, follow(term.axes, self.index, Int(0)))

    def number(self, term: Term, unsigned: bool = False) -> Int:
        number, bits = Int.of(self.lane(term)), bits_of(term.value.type)
        return number & (2**bits - 1) if unsigned and bits < 64 else number

    def slope(self, root: Term, dimension: int) -> Int:
        @cache
        def slope_of(term: Term) -> Int:
            """It is right modulo the term's width."""
            if (known := term.slopes.get(dimension, 0)) is not None:
                return Int.of(known)
            first, last = term.inputs[0], term.inputs[-1]
            moving, fixed = (first, last) if first.slopes else (last, first)
            match term.op:
                case arith.AddIOp():
                    return slope_of(first) + slope_of(last)
                case arith.SubIOp():
                    return slope_of(first) - slope_of(last)
                case arith.MulIOp():
                    return slope_of(moving) * self.number(fixed)
                case arith.ShLIOp():
                    return slope_of(first) << self.number(last)
                case arith.SelectOp():
                    if_true, if_false = map(slope_of, term.inputs[1:])
                    return choose(self.lane(first), if_true, if_false)
                case arith.MinSIOp() | arith.MaxSIOp():
                    below, slope = self.number(moving) < self.number(fixed), slope_of(moving)
                    return choose(below, slope, 0) if isinstance(term.op, arith.MinSIOp) else choose(below, 0, slope)
            return slope_of(first).wrapped(bits_of(first.value.type))

        slope = slope_of(root)
        return slope if slope.known is not None and root.kind is Kind.INDEX else slope.wrapped(bits_of(root.value.type))

    def overflow_test(self, widened: Term) -> Callable[[Sequence[Int]], Flag]:
        """What says whether an offset wraps within a piece of some sizes. It may be used inside a branch."""
        first, slopes = self.number(widened), {each: self.slope(widened, each) for each in widened.slopes}
        least, most = _limits(32, isinstance(widened.op, UNSIGNED))

        def overflows(sizes: Sequence[Int]) -> Flag:
            rise, fall = _spans(slopes.__getitem__, {each: sizes[each] - 1 for each in slopes})
            return either(fall != 0 and first < fall + least, rise != 0 and first > Int(most) - rise)

        return overflows

    def steps_before(self, cut: Cut, dimension: int, sizes: Sequence[Int]) -> Int:
        """How many lanes follow the piece's first before the term cuts it; unsigned."""
        steps = []
        for room in self._rooms(cut.term, dimension):
            rise, fall = _spans(room.slope, {each: (sizes[each] - 1).max(0) for each in cut.later})
            slope = room.slope(dimension)
            rises, still = slope > 0, slope.equals(0)
            left = choose(rises, room.above - rise, room.below - fall)
            further = choose(still, ENDLESS, left // choose(still, 1, choose(rises, slope, Int(0) - slope)))
            steps.append(choose(both(_fits(rise, room.above), _fits(fall, room.below)), further, 0))
        return reduce(Int.unsigned_min, steps)

    def _rooms(self, term: Term, dimension: int) -> Iterator[_Room]:
        first, last = term.inputs[0], term.inputs[-1]
        if term.kind is Kind.PREFIX:
            count, position = Int.of(term.op.count), self.index[term.axes[term.op.axis] or 0]
            above = choose(position < count, count - position - 1, ENDLESS)
            yield _Room(partial(self.slope, first), above, ENDLESS)
        elif term.kind is Kind.EXTENDED:
            yield self._before_wrap(first, isinstance(term.op, UNSIGNED))
        elif term.kind in (Kind.QUOTIENT, Kind.REMAINDER):
            yield self._before_step(term, dimension in term.repeats)
        else:
            predicate = predicate_of(term.op) if term.kind is Kind.COMPARISON else "slt"
            unsigned, side = predicate[0] == "u", int(not first.slopes)
            x, y = (self.number(each, unsigned) for each in (term.inputs[side], term.inputs[1 - side]))
            room = self._before_wrap(term.inputs[side], unsigned)
            if first.slopes and last.slopes:
                yield from (room, self._before_wrap(last, unsigned))
                room = _Room(lambda each: self.slope(first, each) - self.slope(last, each), ENDLESS, ENDLESS)
            if predicate in ("eq", "ne"):
                above = choose(x > y, room.above, choose(x < y, y - x - 1, 0))
                yield _Room(room.slope, above, choose(x < y, room.below, choose(x > y, x - y - 1, 0)))
                return
            # Whether x == y goes with the lanes above y or with those below.
            strict = term.kind is Kind.EXTREMUM or (predicate[1:] in ("lt", "ge")) == (side == 0)
            under = x < y if strict else x <= y
            above = choose(under, y - x - int(strict), room.above)
            yield _Room(room.slope, above, choose(under, room.below, x - y - int(not strict)))

    def _before_wrap(self, term: Term, unsigned: bool) -> _Room:
        if term.steady and (not unsigned or self.ranges.of(term.value).low >= 0):
            return _Room(partial(self.slope, term), ENDLESS, ENDLESS)
        x, (least, most) = self.number(term, unsigned), _limits(bits_of(term.value.type), unsigned)
        return _Room(partial(self.slope, term), Int.of(most) - x, x - Int.of(least))

    def _before_step(self, term: Term, repeats: bool) -> _Room:
        """Where it `repeats`, a quotient or a remainder only cuts if its operand wraps or turns negative."""
        dividend, unsigned, period = term.inputs[0], isinstance(term.op, UNSIGNED), term.period
        x, room = self.number(dividend, unsigned), self._before_wrap(dividend, unsigned)
        rounds_down = isinstance(term.op, BITWISE)
        regular: Flag = rounds_down or self.ranges.of(dividend.value).low >= 0 or x >= 0
        if repeats:
            above, below = room.above, room.below if rounds_down else x
        elif period is not None and period & (period - 1) == 0:  # no such period holds the place where it wraps
            below = x & (period - 1)
            above = Int(period - 1) - below
        else:
            y, result = self.number(term.inputs[1], unsigned), self.number(term, unsigned)
            below = result if term.kind is Kind.REMAINDER else x - result * y
            above = y - 1 - below if room.above == ENDLESS else (y - 1 - below).unsigned_min(room.above)
            regular = both(regular, y > 0)
        return _Room(room.slope, choose(regular, above, 0), choose(regular, below, 0))


def _spans(slope_of: Callable[[int], Int], steps: dict[int, Int]) -> tuple[Int, Int]:
    """How far a number rises, and falls, within so many steps along each dimension."""
    rise = fall = Int(0)
    for dimension, count in steps.items():
        slope = slope_of(dimension)
        rise, fall = rise + slope.max(0) * count, fall - slope.min(0) * count
    return rise, fall


def _fits(span: Int, room: Int) -> Flag:
    return span == 0 or room == ENDLESS or span.unsigned_min(room).equals(span)


def _limits(bits: int, unsigned: bool) -> tuple[int, int]:
    signed = signed_range(bits)
    return (0, 2**bits - 1) if unsigned else (signed.low, signed.high)
