"""Plans how DMA can do an access: which axes to split, and in which order to cut the block into strided pieces."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import gcd, inf, prod
from operator import attrgetter

from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, predicate_of, producer
from mtiac.ir.types import bits_of, shape_of
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.layout import own_axes
from mtiac.passes.analysis.ranges import Ranges, trailing_zeros
from mtiac.passes.analysis.strides import BITWISE, UNSIGNED, Kind, Reader, Term, is_integer_formula, outer_dimensions

# In lanes of a gather on the vector core: what a core spends on a piece that it has to find, and on one more row.
PIECE_LANES, ROW_LANES = 10, 4
FAR_BYTES = 32  # elements this far apart share no beat
SPLIT_PIECES = 2  # a split costs as much as this many pieces
MOST_CUTS = 24  # the code that finds more takes very long to compile, and they leave short pieces

_STEPPING = (Kind.QUOTIENT, Kind.REMAINDER)
_STEEPEST = 2**32  # a slope up to this cannot overflow when it is multiplied by a size


@dataclass(frozen=True)
class Cut:
    """A term's cut along one dimension, which must hold for the whole piece along those that it cuts `later`."""

    term: Term
    later: tuple[int, ...]


@dataclass(frozen=True)
class Edge:
    """A condition that parts the lanes where a rising index is under a limit from those where it is over it."""

    test: Term
    index: Term
    limit: Term
    dimension: int
    slope: int
    is_upper: bool  # those under it are alive
    includes_limit: bool  # a lane at the limit goes with those under it


@dataclass(frozen=True)
class Wheel:
    """The terms that divide one number by one other."""

    quotients: list[Term]
    remainders: list[Term]

    @property
    def terms(self) -> list[Term]:
        return self.quotients + self.remainders


@dataclass
class Level:
    """One loop of the walk, which cuts further the piece that the loops around it have left."""

    dimension: int
    cuts: list[Cut] = field(default_factory=list)
    is_single: bool = False  # it goes one lane at a time
    split_axis: int | None = None  # it parts this axis's whole periods from the lanes that are left over
    divisions: list[Term] = field(default_factory=list)  # the quotients and remainders that it leaves linear
    wheels: list[Wheel] = field(default_factory=list)  # what it counts instead of dividing


@dataclass
class Plan:
    """How DMA can do an access. Dimensions of size 1 appear nowhere."""

    shape: tuple[int, ...]  # the tensor's axes, cut down to one period if they are split; then their outer dimensions
    periods: dict[int, int]
    address: Term
    conditions: list[Term]  # what the mask asks beyond its box
    order: list[int]  # outermost first
    single: frozenset[int]
    levels: list[Level]
    terms: list[Term]
    repeating: list[tuple[int, int]]  # dimensions, each with a number of lanes after which some term repeats
    edges: list[Edge] = field(default_factory=list)  # conditions that trim a piece instead of cutting it

    @property
    def outer(self) -> dict[int, int]:
        return outer_dimensions(len(self.shape) - len(self.periods), self.periods)

    @property
    def depends(self) -> frozenset[int]:
        return self.address.depends.union(*(each.depends for each in self.conditions))

    @property
    def stored(self) -> list[Term]:
        """The terms whose lanes are read from buffers."""
        return [each for each in self.terms if each.is_stored and not is_integer_formula(producer(each.value))]

    @property
    def pieces(self) -> int:
        """About how many there are. A divisor that is not a constant is taken to be large."""
        counts = {each: self.shape[each] if each in self.single else 1 for each in self.order}
        for term in self.terms:
            for dimension in term.cuts - term.repeats if term.kind in _STEPPING and term.period else ():
                size, slope = self.shape[dimension], abs(term.inputs[0].slopes[dimension] or 1)
                counts[dimension] = max(counts[dimension], min(size, -(-size * slope // (term.period or 1))))
        return prod(counts.values())

    @property
    def cost(self) -> int:
        is_cut = bool(self.levels) and not self.levels[-1].is_single
        return self.pieces * (PIECE_LANES if is_cut else ROW_LANES) + SPLIT_PIECES * PIECE_LANES * len(self.periods)


def plan_access(address: ir.Value, mask: ir.Value, element_bytes: int, merge: bool = False) -> Plan | str:
    """A plan, or why the access is better left to the vector core.

    With `merge`, it may split axes, and looks into the loads that addresses are made from for runs of equal lanes.
    """
    planner = _Planner(address, mask, element_bytes, merge)
    plan, cost = planner.plan({}), attrgetter("cost")
    while merge and (splits := [planner.plan(plan.periods | each) for each in _splits(plan)]):
        best = min((each for each in splits if each.single.isdisjoint(each.outer.values())), key=cost, default=plan)
        if best.cost >= plan.cost:
            break
        plan = best
    if plan.single.issuperset(plan.order):
        return "its addresses or its mask are computed lane by lane" if plan.order else "it has a single element"
    gathering = prod(shape_of(address.type)) + SPLIT_PIECES * PIECE_LANES * len(plan.periods)
    cuts = {cut.term for level in plan.levels for cut in level.cuts}
    if len(cuts) > MOST_CUTS or (plan.pieces > 1 and plan.cost > gathering):
        return "its strided runs are too short for a command each"
    return plan


def _splits(plan: Plan) -> Iterator[dict[int, int]]:
    """Each axis with a period after which a term that now cuts it would repeat."""
    axes = {outer: axis for axis, outer in plan.outer.items()}
    for dimension, lanes in dict.fromkeys(plan.repeating):
        if 1 < lanes <= plan.shape[dimension] // 2 and dimension not in plan.periods:
            axis = axes.get(dimension, dimension)
            yield {axis: plan.periods.get(axis, 1) * lanes}


@dataclass
class _Planner:
    address: ir.Value
    mask: ir.Value
    element_bytes: int
    merge: bool
    ranges: Ranges = field(default_factory=Ranges)

    def plan(self, periods: dict[int, int]) -> Plan:
        whole, (box, rest) = shape_of(self.address.type), split_mask(self.mask)
        shape = (
            *(periods.get(x, size) for x, size in enumerate(whole)),
            *(-(-whole[x] // periods[x]) for x in periods),
        )
        single: frozenset[int] = frozenset()
        repeating: list[tuple[int, int]] = []
        while True:  # once a dimension is single, the slopes along it and what they cut are gone
            reader = Reader(shape, periods, single, box, self.ranges, self.merge)
            root = reader.term(self.address, own_axes(self.address), in_address=True)
            conditions = [reader.term(value, axes) for value, axes in rest]
            terms = list(reader.terms.values())
            repeating += _repeating(terms)
            order = self._order(root, shape, outer_dimensions(len(whole), periods), single | reader.opaque)
            reader.opaque.update(each for term in terms if _is_steep(term) for each in _in_order(term, order)[:-1])
            if reader.opaque <= single:
                levels = _levels(terms, shape, order, single, outer_dimensions(len(whole), periods))
                return Plan(shape, periods, root, conditions, order, single, levels, terms, repeating)
            single |= reader.opaque

    def _order(self, root: Term, shape: tuple[int, ...], outer: dict[int, int], single: frozenset[int]) -> list[int]:
        """The tensor's own, but with single dimensions outermost and the one whose elements lie closest innermost."""

        def closeness(each: int) -> tuple[bool, bool, int, int]:
            least = 4 * 2 ** self._zeros(root, each) if (slope := root.slopes.get(each)) is None else slope
            return slope == self.element_bytes, each in root.slopes, -min(abs(least), FAR_BYTES), order.index(each)

        axes = [axis for axis in range(len(shape) - len(outer)) if shape[axis] > 1]
        order = [each for axis in axes for each in (outer.get(axis), axis) if each is not None]
        inner = max((each for each in order if each not in single), key=closeness, default=None)
        partner = next((x for pair in outer.items() if inner in pair for x in pair if x != inner), None)
        return sorted(order, key=lambda each: (each == inner, each == partner, each not in single))

    def _zeros(self, root: Term, dimension: int) -> int:
        """The low bits of a slope that are zero. A stride that the launch knows no factor of is likely the smaller."""

        @cache
        def zeros(term: Term) -> int:
            if (slope := term.slopes.get(dimension, 0)) is not None:
                return trailing_zeros(slope)
            moving = min(map(zeros, term.inputs))
            is_product = isinstance(term.op, arith.MulIOp)
            return moving + is_product * sum(each.zeros or 0 for each in term.inputs if not each.slopes)

        return min(zeros(root), 64)


def _repeating(terms: list[Term]) -> Iterator[tuple[int, int]]:
    for term in terms:
        for dimension, slope in term.inputs[0].slopes.items() if term.period else ():
            if term.period and slope is not None:
                yield dimension, term.period // gcd(term.period, slope)


def _in_order(term: Term, order: list[int]) -> list[int]:
    """The dimensions that it cuts: those along which it repeats while its operand keeps its sign, then the steepest."""

    def place(dimension: int) -> tuple[bool, float, int]:
        slopes = (operand.slopes.get(dimension, 0) for operand in term.inputs)
        return dimension not in term.repeats, -max(inf if x is None else abs(x) for x in slopes), order.index(dimension)

    return sorted(term.cuts, key=place)


def _is_steep(term: Term) -> bool:
    """Whether what its operands rise by within a piece might not fit 64 bits."""
    operands = [each for each in term.inputs if len(term.cuts) > 1 and bits_of(each.value.type) == 64]
    return any(slope is None or abs(slope) > _STEEPEST for each in operands for slope in each.slopes.values())


def _levels(
    terms: list[Term], shape: Sequence[int], order: list[int], single: frozenset[int], outer: dict[int, int]
) -> list[Level]:
    """Each term cuts once its operands are linear. Short dimensions come first, and single ones late."""
    levels = [Level(dimension, split_axis=axis) for axis, dimension in outer.items()]
    # The terms with cuts that each term comes after, and how many of them lie on the longest way to it.
    awaited: dict[Term, set[Term]] = {}
    depth: dict[Term, int] = {}
    for term in terms:
        awaited[term] = {each for x in term.inputs for each in ([x] if x.cuts else awaited.get(x, ()))}
        depth[term] = max((depth[each] + 1 for each in awaited[term]), default=0)
    settled: dict[object, int] = {}  # the level from which the terms with a key have no more cuts
    for late in (False, True):
        if late:
            levels += [Level(each, is_single=True) for each in order if each in single]
        first = len(levels) if late else 0
        cutting = [term for term in terms if term.cuts and late == bool(term.depends & single)]
        for term in sorted(cutting, key=lambda x: (depth[x], -len(x.cuts), max(shape[each] for each in x.cuts))):
            if (key := cut_key(term)) not in settled:
                at = max([first, *(settled[cut_key(each)] for each in awaited[term])])
                settled[key] = _place(term, _in_order(term, order), levels, at)
            if term.kind in _STEPPING:
                levels[settled[key]].divisions.append(term)
    return levels


def cut_key(term: Term) -> object:
    """Terms with equal keys cut in the same places, as the quotient and the remainder of one division do."""
    operands = tuple(map(identity, term.inputs))
    if term.kind in _STEPPING:
        return term.cuts, operands, isinstance(term.op, UNSIGNED), isinstance(term.op, BITWISE) and type(term.op)
    return (term.cuts, operands, predicate_of(term.op)) if term.kind is Kind.COMPARISON else term


def identity(term: Term) -> object:
    number = constant_of(term.value)
    return (term.value, term.axes) if number is None else number


def _place(term: Term, dimensions: list[int], levels: list[Level], at: int) -> int:
    """Adds its cuts to the first levels that will do, from `at` on, and gives the last of those."""
    moving = [each for operand in term.inputs for each in operand.slopes]
    for number, dimension in enumerate(dimensions):
        while at < len(levels) and (levels[at].dimension != dimension or levels[at].is_single):
            at += 1
        if at == len(levels):
            levels.append(Level(dimension))
        # Along those that it has cut already, a piece has either one lane or no cut anywhere.
        ignored = {*dimensions[: number + 1], *(() if dimension in term.repeats else term.repeats)}
        levels[at].cuts.append(Cut(term, tuple(dict.fromkeys(x for x in moving if x not in ignored))))
    return at
