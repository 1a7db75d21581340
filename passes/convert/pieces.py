"""Emits the walk over the strided pieces of an access that `analysis/plans.py` has planned."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import reduce

from mtiac.ir.control import advancing, branch, loop, when
from mtiac.ir.ints import Flag, Int, both, choose, either, ints
from mtiac.ir.types import element_of
from mtiac.passes.analysis.plans import Level, Plan
from mtiac.passes.analysis.ranges import Ranges
from mtiac.passes.analysis.strides import Kind, Term
from mtiac.passes.building import commands
from mtiac.passes.building.lanes import LaneBuilder
from mtiac.passes.convert.cuts import Corner
from mtiac.passes.convert.windows import Odometer, live_run

_OVERFLOW = "a 32-bit offset overflows within this block; make it 64 bits wide with .to(tl.int64) before multiplying"


@dataclass(frozen=True)
class Piece:
    """A box of lanes; both lists have an entry for every dimension of the plan."""

    start: list[Int]
    sizes: list[Int]

    def part(self, dimension: int, first: Int, size: Int) -> "Piece":
        part = Piece(list(self.start), list(self.sizes))
        part.start[dimension] += first
        part.sizes[dimension] = size
        return part


Move = Callable[[Piece, Int, list[Int]], None]  # takes the first address, and the strides in the plan's order


class PieceWalker:
    def __init__(self, plan: Plan, lanes: LaneBuilder, extents: Sequence[Int]) -> None:
        self.plan, self.extents = plan, list(extents)
        sizes = [Int(plan.periods[axis]) if axis in plan.periods else size for axis, size in enumerate(extents)]
        sizes += [(extents[axis] + (period - 1)) // period for axis, period in plan.periods.items()]
        self.piece = Piece([Int(0)] * len(sizes), sizes)
        self.index = [Int(0)] * len(extents)
        self.divisions: list[Term] = []  # that are linear within the piece so far
        self.corner = Corner(lanes, Ranges(), self.index)

    def walk(self, move: Move, skip: Callable[[Piece], None]) -> None:
        """Builds `move` for the pieces whose mask is true, and `skip` for the others."""
        with ExitStack() as nest:
            # The buffer of an index may hold nothing where the box is empty.
            indexed = {axis for term in self.plan.stored for axis in term.axes if axis is not None}
            indexed -= {level.dimension for level in self.plan.levels[:1] if not level.wheels}
            nest.enter_context(when(reduce(both, (self.extents[axis] > 0 for axis in sorted(indexed)), True)))
            for level in self.plan.levels:
                loop_over = self._single if level.is_single else self._count if level.wheels else self._cut
                nest.enter_context(loop_over(level))
            self._finish(move, skip)

    def is_whole(self) -> Flag:
        """Whether nothing cuts the block, for a plan with neither single dimensions nor periods nor stored terms.

        Divisions are built where the kernel has them, and so outside the loops that it has them outside of.
        """
        for term in self.plan.terms:
            if term.kind in (Kind.QUOTIENT, Kind.REMAINDER):
                self.corner.build_at_home(term)
        sizes = self.piece.sizes
        tests = [
            (last := (sizes[level.dimension] - 1).max(0)).unsigned_min(steps).equals(last)
            for level in self.plan.levels
            for steps in (self.corner.steps_before(cut, level.dimension, sizes) for cut in level.cuts)
        ]
        return reduce(both, tests, True)

    def walk_whole(self, move: Move, skip: Callable[[Piece], None]) -> None:
        self.divisions = [term for level in self.plan.levels if self.plan.edges for term in level.divisions]
        self._finish(move, skip)

    def _finish(self, move: Move, skip: Callable[[Piece], None]) -> None:
        """Trims a piece that nothing cuts further to its edges."""
        whole, edges = Piece(list(self.piece.start), list(self.piece.sizes)), self.plan.edges
        runs = {
            each: live_run(self.corner, [edge for edge in edges if edge.dimension == each], whole.sizes[each])
            for each in self.plan.order
            if any(edge.dimension == each for edge in edges)
        }

        def trim_and_move() -> None:
            for dimension, (start, stop) in runs.items():
                for first, size in ((Int(0), start), (stop, whole.sizes[dimension] - stop)):
                    if size != 0:
                        with when(size > 0):
                            skip(self.piece.part(dimension, first, size))
                self._advance(dimension, start)
                self.piece.sizes[dimension] = stop - start
            self._move(move)

        tests = [*map(self.corner.lane, self.plan.conditions), *(start < stop for start, stop in runs.values())]
        branch(reduce(both, tests, True), trim_and_move, lambda: skip(whole))

    def _overflow_tests(self, corner: Corner) -> list[Callable[[Sequence[Int]], Flag]]:
        return [corner.overflow_test(each) for each in self.plan.terms if each.kind is Kind.WIDENED]

    def _advance(self, dimension: int, position: Int) -> None:
        start, plan, corner = self.piece.start, self.plan, self.corner
        # Following their slopes is quicker than dividing again.
        lanes = {each: corner.number(each) + corner.slope(each, dimension) * position for each in self.divisions}
        start[dimension] += position
        axis = next((axis for axis, outer in plan.outer.items() if outer == dimension), dimension)
        self.index[axis] = start[axis] + (start[plan.outer[axis]] * plan.periods[axis] if axis in plan.periods else 0)
        for term, lane in lanes.items():
            corner.know(term, lane.cast(element_of(term.value.type)))

    @contextmanager
    def _single(self, level: Level) -> Iterator[None]:
        with loop(self.piece.sizes[level.dimension]) as position:
            self._advance(level.dimension, position)
            self.piece.sizes[level.dimension] = Int(1)
            yield

    @contextmanager
    def _count(self, level: Level) -> Iterator[None]:
        for term in (term for wheel in level.wheels for term in wheel.terms):
            if not term.is_stored and all(self.index[axis] == 0 for axis in term.axes if axis is not None):
                self.corner.build_at_home(term)  # for all the turns and taps that share it
        odometer = Odometer(self.corner, level.wheels, self.piece.sizes[level.dimension])
        with odometer.rows() as (position, size):
            self._advance(level.dimension, position)
            self.piece.sizes[level.dimension] = size
            odometer.read()
            self.divisions += odometer.terms
            yield

    @contextmanager
    def _cut(self, level: Level) -> Iterator[None]:
        dimension, axis, sizes = level.dimension, level.split_axis, self.piece.sizes
        extent = sizes[dimension]
        left_over = Int(0) if axis is None else self.extents[axis] % self.plan.periods[axis]
        if not level.cuts and left_over == 0:
            yield
            return
        with advancing(lambda position: position < extent) as cursor:
            self._advance(dimension, cursor.position)
            further = extent - cursor.position - 1
            if axis is not None and left_over != 0:
                whole = self.extents[axis] // self.plan.periods[axis]
                is_whole = cursor.position < whole
                further = choose(is_whole, whole - cursor.position - 1, 0)
                sizes[axis] = choose(is_whole, sizes[axis], left_over)
            for cut in level.cuts:
                further = further.unsigned_min(self.corner.steps_before(cut, dimension, sizes))
            size = sizes[dimension] = further + 1
            for term in level.divisions if self.plan.edges or level is not self.plan.levels[-1] else ():
                if term.period is None or term.period & (term.period - 1):
                    self.corner.lane(term)  # out here, and not in the loops within
                    self.divisions.append(term)
            yield
            cursor.position += size

    def _move(self, move: Move) -> None:
        plan, sizes = self.plan, self.piece.sizes
        # Lanes of one piece that wrap lie at least 2**31 elements apart: on a GPU too, that is a stray access.
        if tests := self._overflow_tests(self.corner):
            # The test for the largest piece comes first, since most of it is the same for all.
            with when(reduce(either, (test(ints(plan.shape)) for test in tests))):
                overflows = reduce(either, (test(sizes) for test in tests))
                with when(reduce(both, (size > 0 for size in sizes), overflows)):
                    commands.trap(_OVERFLOW, guards_dma=True)
        strides = [self.corner.slope(plan.address, each) for each in plan.order]
        move(self.piece, self.corner.number(plan.address), strides)
