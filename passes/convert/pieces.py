"""Emits the walk over the strided pieces of an access that `analysis/strides.py` has planned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, reduce

from mtiac.ir.control import advancing, branch, loop, when
from mtiac.ir.ints import Flag, Int, both, choose, either
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import predicate_of
from mtiac.ir.types import bits_of
from mtiac.passes.analysis.layout import follow
from mtiac.passes.analysis.ranges import Ranges, signed_range
from mtiac.passes.analysis.strides import BITWISE, Kind, Plan, Term, period_of
from mtiac.passes.building import commands
from mtiac.passes.building.lanes import LaneBuilder

ENDLESS = -1  # the largest unsigned count
_UNSIGNED = (arith.DivUIOp, arith.RemUIOp, arith.ShRUIOp, arith.ExtUIOp)
_OVERFLOW = "a 32-bit offset overflows within this block; make it 64 bits wide with .to(tl.int64) before multiplying"


@dataclass(frozen=True)
class Piece:
    """A box of lanes; both lists have an entry for every dimension of the tensor."""

    start: list[Int]
    sizes: list[Int]


Move = Callable[[Piece, Int, list[Int]], None]  # takes the first address, and the strides in the plan's order


class PieceWalker:
    def __init__(self, plan: Plan, lanes: LaneBuilder, extents: Sequence[Int]) -> None:
        self.plan, self.lanes = plan, lanes
        self.piece = Piece([Int(0)] * len(extents), list(extents))

    def walk(self, move: Move, skip: Callable[[Piece], None], level: int = 0) -> None:
        """Builds `move` for the pieces whose mask is true, and `skip` for the others."""
        plan, start, sizes = self.plan, self.piece.start, self.piece.sizes
        if level == len(plan.order):
            live = reduce(both, (self._lane(each) for each in plan.conditions), True)
            branch(live, lambda: self._move(move), lambda: skip(self.piece))
            return
        dimension = plan.order[level]
        extent = sizes[dimension]
        if dimension in plan.single:
            with loop(extent) as position:
                start[dimension], sizes[dimension] = position, Int(1)
                self.walk(move, skip, level + 1)
        elif plan.cuts[dimension]:
            with advancing(lambda position: position < extent) as cursor:
                start[dimension] = cursor.position
                further = extent - cursor.position - 1
                for cut in plan.cuts[dimension]:
                    further = further.unsigned_min(self._steps_before(cut, dimension))
                sizes[dimension] = further + 1
                self.walk(move, skip, level + 1)
                cursor.position += sizes[dimension]
        else:
            self.walk(move, skip, level + 1)

    def _move(self, move: Move) -> None:
        # Lanes of one piece that wrap lie at least 2**31 elements apart: on a GPU too, that is a stray access.
        overflows = reduce(either, map(self._overflows, self.plan.widened), False)
        if overflows is not False:
            with when(overflows), when(reduce(both, (size > 0 for size in self.piece.sizes), True)):
                commands.trap(_OVERFLOW, guards_dma=True)
        address = self.plan.address
        strides = [Int(0) if each in self.plan.single else self._slope(address, each) for each in self.plan.order]
        move(self.piece, self._number(address), strides)

    def _overflows(self, widened: Term) -> Flag:
        if self._surely_fits(widened):
            return False
        first = lowest = highest = self._number(widened)
        for dimension in widened.slopes.keys() - self.plan.single:
            rise = (slope := self._slope(widened, dimension)) * (self.piece.sizes[dimension] - 1)
            falls = slope < 0
            lowest, highest = lowest + choose(falls, rise, 0), highest + choose(falls, 0, rise)
        least, most = _limits(32, isinstance(widened.op, arith.ExtUIOp))
        return either(lowest != first and lowest < least, highest != first and highest > most)

    def _surely_fits(self, widened: Term) -> bool:
        shape, slopes = self.plan.shape, widened.slopes
        if not isinstance(widened.op, arith.ExtSIOp) or any(slope is None or slope < 0 for slope in slopes.values()):
            return False
        rise = sum((slope or 0) * (shape[each] - 1) for each, slope in slopes.items())
        return Ranges().can_rise(self._lane(widened.inputs[0]), rise)

    def _lane(self, term: Term) -> ir.Value:
        return self.lanes.at(term.value, follow(term.axes, self.piece.start, Int(0)))

    def _number(self, term: Term, unsigned: bool = False) -> Int:
        number, bits = Int.of(self._lane(term)), bits_of(term.value.type)
        return number & (2**bits - 1) if unsigned and bits < 64 else number

    def _slope(self, root: Term, dimension: int) -> Int:
        """At the piece's first lane. It is right modulo the term's width."""

        @cache
        def slope_of(term: Term) -> Int:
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
                    return slope_of(moving) * self._number(fixed)
                case arith.ShLIOp():
                    return slope_of(first) << self._number(last)
                case arith.SelectOp():
                    if_true, if_false = map(slope_of, term.inputs[1:])
                    return choose(self._lane(first), if_true, if_false)
                case arith.MinSIOp() | arith.MaxSIOp():
                    below, slope = self._number(moving) < self._number(fixed), slope_of(moving)
                    return choose(below, slope, 0) if isinstance(term.op, arith.MinSIOp) else choose(below, 0, slope)
            return slope_of(first).wrapped(bits_of(first.value.type))

        return slope_of(root)

    def _steps_before(self, cut: Term, dimension: int) -> Int:
        """How many lanes follow the piece's first before this term cuts it; unsigned."""
        if cut.kind is Kind.PREFIX:
            count, position = Int.of(cut.op.count), self.piece.start[dimension]
            return choose(position < count, count - position - 1, ENDLESS)
        side = int(dimension not in cut.inputs[0].slopes)
        moving = cut.inputs[side]
        slope = self._slope(moving, dimension).wrapped(bits_of(moving.value.type))
        above, below = self._room(cut, side)
        rises, still = slope > 0, slope.equals(0)
        steps = choose(rises, above, below) // choose(still, 1, choose(rises, slope, Int(0) - slope))
        return choose(still, ENDLESS, steps)

    def _room(self, cut: Term, side: int) -> tuple[Int, Int]:
        """How far the operand on `side` can rise, and fall, with the term neither cutting nor wrapping."""
        op, bits = cut.op, bits_of(cut.inputs[side].value.type)
        predicate = predicate_of(op) if cut.kind is Kind.COMPARISON else "slt"
        unsigned = (isinstance(op, _UNSIGNED) or predicate[0] == "u") and bits < 64
        least, most = _limits(bits, unsigned)
        x = self._number(cut.inputs[side], unsigned)
        above, below = Int(most) - x, x - least
        if cut.kind is Kind.EXTENDED:
            return above, below
        if isinstance(op, BITWISE):
            last = Int((period_of(op) or 1) - 1)
            return last - (x & last), x & last
        y = self._number(cut.inputs[1 - side], unsigned)
        if cut.kind in (Kind.QUOTIENT, Kind.REMAINDER):
            result = self._number(cut, unsigned)
            remainder = result if cut.kind is Kind.REMAINDER else x - result * y
            regular = both(x >= 0, y > 0)
            return choose(regular, (y - 1 - remainder).min(above), 0), choose(regular, remainder, 0)
        if predicate in ("eq", "ne"):
            return choose(x > y, above, choose(x < y, y - x - 1, 0)), choose(x < y, below, choose(x > y, x - y - 1, 0))
        # Whether x == y goes with the lanes above y or with those below.
        strict = cut.kind is Kind.EXTREMUM or (predicate[1:] in ("lt", "ge")) == (side == 0)
        under = x < y if strict else x <= y
        return choose(under, y - x - int(strict), above), choose(under, below, x - y - int(not strict))


def _limits(bits: int, unsigned: bool) -> tuple[int, int]:
    signed = signed_range(bits)
    return (0, 2**bits - 1) if unsigned else (signed.low, signed.high)
