"""Reads a tensor of addresses, and its mask, as piecewise strided.

Along each dimension an integer tensor rises by a fixed slope until a *cut*: a remainder wraps, a quotient steps, a
comparison flips. This module finds the slopes and what may cut; `plans.py` puts the cuts in order, and
`convert/pieces.py` emits the code that walks from cut to cut at run time. Anything else is *opaque* and cuts after
every lane, so no address is ever misread, only slower.

An axis may be *split* at a period: lane `outer * period + inner` then has two dimensions. A quotient or a remainder
does not cut along a dimension that moves its dividend by whole periods.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from mtiac.dialects import mtia, tt
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, owner_of, predicate_of, producer
from mtiac.ir.types import bits_of, is_bool, is_float, wrap
from mtiac.passes.analysis.boxes import Box, split_mask
from mtiac.passes.analysis.layout import Axes, is_formula, is_uniform, look_through
from mtiac.passes.analysis.ranges import Ranges, trailing_zeros


class Kind(Enum):
    FLAT = auto()  # constant wherever its operands are
    INDEX = auto()  # a range
    LINEAR = auto()  # sums, multiples and selects: exact modulo the width
    WIDENED = auto()  # an offset made 64 bits wide; must not wrap within a piece
    EXTENDED = auto()  # any other extension; cuts where its operand wraps
    QUOTIENT = auto()
    REMAINDER = auto()
    SHUFFLE = auto()  # changes low bits: opaque within a period, linear from one to the next
    COMPARISON = auto()
    EXTREMUM = auto()
    PREFIX = auto()
    OPAQUE = auto()


_QUOTIENTS = (arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp)
REMAINDERS = (arith.RemSIOp, arith.RemUIOp, arith.AndIOp)
BITWISE = (arith.ShRSIOp, arith.ShRUIOp, arith.AndIOp)  # quotients and remainders only with the right constant
UNSIGNED = (arith.DivUIOp, arith.RemUIOp, arith.ShRUIOp, arith.ExtUIOp)
_SUMS = (arith.AddIOp, arith.SubIOp, arith.MulIOp, arith.ShLIOp)

# dimension: slope, or None if it is only known at run time. Dimensions with no slope are absent.
Slopes = dict[int, int | None]


@dataclass(eq=False)
class Term:
    value: ir.Value
    axes: Axes
    kind: Kind
    inputs: list["Term"] = field(default_factory=list)
    slopes: Slopes = field(default_factory=dict)
    jumps: frozenset[int] = frozenset()  # the dimensions along which it may change other than by its slopes
    cuts: frozenset[int] = frozenset()  # the dimensions along which it may cut
    period: int | None = None
    repeats: frozenset[int] = frozenset()  # those along which its operand moves by whole periods
    # The low bits that are zero where its slopes start from; None if it does not follow them throughout.
    zeros: int | None = None
    steady: bool = True  # whether it surely does not wrap within a piece, as a signed number
    is_stored: bool = False  # whether it takes a lane of some buffer

    @property
    def depends(self) -> frozenset[int]:
        return self.jumps.union(self.slopes)

    @property
    def op(self) -> ir.OpView:
        return owner_of(self.value)


def is_integer_formula(op: ir.OpView | None) -> bool:
    return op is not None and is_formula(op) and not any(is_float(each.type) for each in (op.result, *op.operands))


def period_of(op: ir.OpView) -> int | None:
    """The constant that a quotient or remainder divides by, however it is spelled."""
    number = constant_of(op.rhs)
    if number is None or number <= 0:
        return None
    if isinstance(op, arith.ShRSIOp | arith.ShRUIOp):
        return int(2**number) if number < bits_of(op.result.type) - 1 else None
    if isinstance(op, arith.AndIOp):
        return number + 1 if number & (number + 1) == 0 and number < 2**62 else None
    return int(number)


def outer_dimensions(rank: int, periods: Mapping[int, int]) -> dict[int, int]:
    """For each split axis, the dimension that counts its periods. These follow the tensor's own."""
    return {axis: rank + number for number, axis in enumerate(periods)}


@dataclass
class Reader:
    """Reads the terms of one access."""

    shape: tuple[int, ...]  # of every dimension
    periods: Mapping[int, int]
    single: frozenset[int]  # dimensions that go one lane at a time, and so have no slopes
    box: Box  # that the pieces stay within
    ranges: Ranges
    through_loads: bool
    terms: dict[tuple[ir.Value, Axes, bool], Term] = field(default_factory=dict)  # operands first
    opaque: set[int] = field(default_factory=set)  # the dimensions that turn out to need `single`

    def term(self, value: ir.Value, axes: Axes, in_address: bool = False) -> Term:
        """`in_address` says that only sums and multiples lie between `value` and the address."""
        value, axes = look_through(value, axes)
        key = value, axes, in_address
        if key not in self.terms:
            self.terms[key] = term = self._read(value, axes, in_address)
            if not term.slopes:
                term.zeros = self.ranges.of(value).zeros
        return self.terms[key]

    def _index(self, value: ir.Value, axes: Axes, axis: int | None, start: int = 0) -> Term:
        slopes: dict[int, int] = {} if axis is None else {axis: 1}
        if axis is not None and axis in self.periods:
            slopes[outer_dimensions(len(self.shape) - len(self.periods), self.periods)[axis]] = self.periods[axis]
        zeros = min(trailing_zeros(each) for each in (start, *(slopes[x] for x in self.single & slopes.keys())))
        moving: Slopes = {each: slope for each, slope in slopes.items() if each not in self.single}
        return Term(value, axes, Kind.INDEX, slopes=moving, jumps=self.single.intersection(slopes), zeros=zeros)

    def _read(self, value: ir.Value, axes: Axes, in_address: bool) -> Term:
        op = producer(value)
        if is_uniform(value) or all(axis is None for axis in axes):
            return Term(value, axes, Kind.FLAT)
        if isinstance(op, tt.MakeRange):
            return self._index(value, axes, axes[0], op.start)
        if isinstance(op, mtia.Prefix):
            index = self._index(value, axes, axes[op.axis])
            if (axes[op.axis], op.count) in self.box:
                return Term(value, axes, Kind.FLAT)
            return Term(value, axes, Kind.PREFIX, [index], jumps=index.depends, cuts=frozenset(index.slopes))
        if self.through_loads and isinstance(op, mtia.Load | mtia.Fetched) and not op.is_pinned:
            return self._loaded(op, axes)
        if op is None or not is_integer_formula(op):
            depends = _depends([self._index(value, axes, axis) for axis in axes])
            self.opaque |= depends
            return Term(value, axes, Kind.OPAQUE, jumps=depends, is_stored=True)
        inputs = [self.term(each, axes, in_address and isinstance(op, _SUMS)) for each in op.operands]
        term = Term(value, axes, Kind.FLAT, inputs, is_stored=any(each.is_stored for each in inputs))
        term.jumps = frozenset().union(*(each.jumps for each in inputs))
        if moving := frozenset(each for operand in inputs for each in operand.slopes):
            term.kind, slopes = _classify(term, in_address)
            wrapped = {x: slope and wrap(slope, bits_of(value.type)) for x, slope in slopes.items()}
            term.slopes = {each: slope for each, slope in wrapped.items() if slope != 0}
            self._find_cuts(term, moving)
            term.jumps |= term.cuts
        return term

    def _loaded(self, op: mtia.Load | mtia.Fetched, axes: Axes) -> Term:
        """Lanes that have one address and one mask hold one value."""
        inputs = [self.term(each, axes) for each in (op.address, op.mask, op.other)]
        self.opaque.update(each for term in inputs for each in term.slopes)
        # Beyond its box, the buffers that its address is made from hold nothing that a cut could be found in.
        if any(each.is_stored for each in inputs):
            box = [(axes[axis], count) for axis, count in split_mask(op.mask)[0]]
            self.opaque |= frozenset() if all(bound in self.box for bound in box) else _depends(inputs)
        return Term(op.out, axes, Kind.FLAT, inputs, jumps=_depends(inputs), is_stored=True)

    def _find_cuts(self, term: Term, moving: frozenset[int]) -> None:
        first = term.inputs[0]
        match term.kind:
            case Kind.LINEAR:
                term.zeros = _zeros(term)
                term.steady = self._is_exact(term) or self._stays_within(term, 2 ** (bits_of(term.value.type) - 1))
            case Kind.WIDENED | Kind.EXTENDED if self.never_wraps(first, isinstance(term.op, UNSIGNED)):
                term.kind, term.zeros = Kind.LINEAR, first.zeros
            case Kind.EXTENDED | Kind.COMPARISON:
                term.cuts = moving
            case Kind.EXTREMUM:
                term.cuts, term.steady = moving, all(each.steady for each in term.inputs)
            case Kind.QUOTIENT | Kind.REMAINDER:
                self._find_steps(term, moving)
            case Kind.SHUFFLE | Kind.OPAQUE:
                term.steady = False
                self.opaque |= moving - term.repeats

    def _find_steps(self, term: Term, moving: frozenset[int]) -> None:
        dividend, op = term.inputs[0], term.op
        rounds_down = isinstance(op, BITWISE) or self.ranges.of(dividend.value).low >= 0
        regular = isinstance(op, arith.AndIOp) or (rounds_down and self.never_wraps(dividend, isinstance(op, UNSIGNED)))
        within = rounds_down and term.period is not None and self._stays_within(dividend, term.period, term.repeats)
        term.cuts = (frozenset() if regular else term.repeats) | (frozenset() if within else moving - term.repeats)
        if within and regular:
            zeros, bits = dividend.zeros or 0, trailing_zeros(period := term.period or 1)
            is_zero = zeros >= 64 or (term.kind is Kind.REMAINDER and period == 2**bits <= 2**zeros)
            term.zeros = 64 if is_zero else 0

    def never_wraps(self, term: Term, unsigned: bool) -> bool:
        return term.steady and (not unsigned or self.ranges.of(term.value).low >= 0)

    def _is_exact(self, term: Term) -> bool:
        """Whether it is what the same arithmetic gives without a width, and its slopes are too."""
        found = self.ranges.of(term.value)
        if not all(each.steady for each in term.inputs) or self.ranges.may_wrap(term.value):
            return False
        plain = isinstance(term.op, arith.AddIOp | arith.SubIOp) and not all(each.slopes for each in term.inputs)
        return plain or found.high - found.low < 2 ** (bits_of(term.value.type) - 1)

    def _stays_within(self, term: Term, period: int, ignored: frozenset[int] = frozenset()) -> bool:
        """Whether no multiple of `period` lies between its lanes, leaving some dimensions aside."""
        slopes = {each: slope for each, slope in term.slopes.items() if each not in ignored}
        if term.zeros is None or any(slope is None or slope < 0 for slope in slopes.values()):
            return False
        rise = sum((slope or 0) * (self.shape[each] - 1) for each, slope in slopes.items())
        starts_at_zero = term.zeros >= 64 and (term.steady or period == 2 ** trailing_zeros(period))
        return rise < (period if starts_at_zero else 2 ** min(term.zeros, trailing_zeros(period)))


def _depends(terms: list[Term]) -> frozenset[int]:
    return frozenset().union(*(each.depends for each in terms))


def _zeros(term: Term) -> int | None:
    """Of a linear term."""
    first, last = term.inputs[0].zeros, term.inputs[-1].zeros
    if first is None or last is None or isinstance(term.op, arith.SelectOp):
        return None
    if isinstance(term.op, arith.ShLIOp):
        return first + max(constant_of(term.op.rhs) or 0, 0)
    return first + last if isinstance(term.op, arith.MulIOp) else min(first, last)


def _scaled(slopes: Slopes, factor: int | None) -> Slopes:
    return {each: None if slope is None or factor is None else slope * factor for each, slope in slopes.items()}


def _classify(term: Term, in_address: bool) -> tuple[Kind, Slopes]:
    """For an operation with a slope in at least one operand."""
    op, first, last = term.op, term.inputs[0], term.inputs[-1]
    unknown: Slopes = {each: None for operand in term.inputs for each in operand.slopes}
    number = constant_of(last.value)
    match op:
        case arith.AddIOp() | arith.SubIOp():
            sign = 1 if isinstance(op, arith.AddIOp) else -1
            pairs = {each: (first.slopes.get(each, 0), last.slopes.get(each, 0)) for each in unknown}
            return Kind.LINEAR, {x: None if a is None or b is None else a + sign * b for x, (a, b) in pairs.items()}
        case arith.MulIOp() if not (first.slopes and last.slopes):
            return Kind.LINEAR, unknown if number is None else _scaled(first.slopes, number)
        case arith.ShLIOp() if number is None and not last.slopes:
            return Kind.LINEAR, unknown
        case arith.ShLIOp() if number is not None and 0 <= number < bits_of(op.result.type):
            return Kind.LINEAR, _scaled(first.slopes, 2**number)
        case arith.SelectOp():
            agreed = {each: slope for each, slope in last.slopes.items() if term.inputs[1].slopes.get(each) == slope}
            return Kind.LINEAR, unknown | agreed
        case arith.TruncIOp() if not is_bool(op.result.type):
            return Kind.LINEAR, first.slopes
        case arith.ExtSIOp() | arith.ExtUIOp():
            return Kind.WIDENED if in_address and bits_of(first.value.type) == 32 else Kind.EXTENDED, first.slopes
        case arith.MinSIOp() | arith.MaxSIOp() if not (first.slopes and last.slopes):
            return Kind.EXTREMUM, unknown
        case arith.CmpIOp():
            fits = predicate_of(op)[0] != "u" and first.slopes.keys().isdisjoint(last.slopes)
            return Kind.COMPARISON if fits or bits_of(first.value.type) < 64 else Kind.OPAQUE, {}
    if isinstance(op, _QUOTIENTS + REMAINDERS) and not last.slopes and (not isinstance(op, BITWISE) or period_of(op)):
        whole = _whole_periods(term, period := period_of(op))
        if isinstance(op, _QUOTIENTS):
            return Kind.QUOTIENT, {each: slope // (period or 1) for each, slope in whole.items()}
        return Kind.REMAINDER, {each: slope for each, slope in first.slopes.items() if each not in whole}
    if isinstance(op, arith.AndIOp | arith.OrIOp | arith.XOrIOp) and number is not None:
        whole = _whole_periods(term, 2 ** max(number, ~number).bit_length())
        # What the constant's high bits, which are all alike, do to a slope.
        if_set, if_clear = {arith.AndIOp: (1, 0), arith.OrIOp: (0, 1), arith.XOrIOp: (-1, 1)}[type(op)]
        return Kind.SHUFFLE, _scaled({**whole}, if_set if number < 0 else if_clear)
    return Kind.OPAQUE, {}


def _whole_periods(term: Term, period: int | None) -> dict[int, int]:
    """Notes a term's period, and gives the slopes of its operand that are multiples of it."""
    slopes = term.inputs[0].slopes
    whole = {each: slope for each, slope in slopes.items() if period and slope is not None and slope % period == 0}
    term.period, term.repeats = period, frozenset(whole)
    return whole
