"""Reads a tensor of addresses, and its mask, as piecewise strided.

Along each dimension an integer tensor rises by a fixed slope until a *cut*: a remainder wraps, a quotient steps, a
comparison flips. This module finds the slopes and cuts; `convert/pieces.py` emits the code that walks from cut to cut
at run time. Anything else is *opaque* and cuts after every lane, so no address is ever misread, only slower.
"""

from dataclasses import dataclass, field
from enum import Enum, auto

from mtiac.dialects import mtia, tt
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, owner_of, predicate_of, producer
from mtiac.ir.types import bits_of, is_bool, is_float, shape_of, wrap
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.layout import Axes, is_formula, is_uniform, look_through, own_axes

# Below this many elements to a command, the vector core gathers faster than DMA.
SHORTEST_RUN = 16


class Kind(Enum):
    FLAT = auto()  # constant wherever its operands are
    INDEX = auto()  # a range
    LINEAR = auto()  # sums, multiples and selects: exact modulo the width
    WIDENED = auto()  # an offset made 64 bits wide; must not wrap within a piece
    EXTENDED = auto()  # any other extension; cuts where its operand wraps
    QUOTIENT = auto()
    REMAINDER = auto()
    COMPARISON = auto()
    EXTREMUM = auto()
    PREFIX = auto()
    OPAQUE = auto()


_CUTS = (Kind.EXTENDED, Kind.QUOTIENT, Kind.REMAINDER, Kind.COMPARISON, Kind.EXTREMUM, Kind.PREFIX)
_QUOTIENTS = (arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp)
REMAINDERS = (arith.RemSIOp, arith.RemUIOp, arith.AndIOp)
BITWISE = (arith.ShRSIOp, arith.ShRUIOp, arith.AndIOp)  # quotients and remainders only with the right constant

# dimension: slope, or None if it is only known at run time. Dimensions with no slope are absent.
Slopes = dict[int, int | None]


@dataclass(eq=False)
class Term:
    value: ir.Value
    axes: Axes
    kind: Kind
    inputs: list["Term"] = field(default_factory=list)
    slopes: Slopes = field(default_factory=dict)
    depends: frozenset[int] = frozenset()

    @property
    def op(self) -> ir.OpView:
        return owner_of(self.value)


@dataclass
class Plan:
    """How DMA can do an access. Dimensions of size 1 appear nowhere."""

    shape: tuple[int, ...]
    address: Term
    conditions: list[Term]  # what the mask asks beyond its box
    order: list[int]  # outermost first
    single: set[int]  # dimensions that go one lane at a time
    cuts: dict[int, list[Term]]
    widened: list[Term]

    @property
    def depends(self) -> frozenset[int]:
        return self.address.depends.union(*(each.depends for each in self.conditions))


def is_integer_formula(op: ir.OpView | None) -> bool:
    return op is not None and is_formula(op) and not any(is_float(each.type) for each in (op.result, *op.operands))


def period_of(op: ir.OpView) -> int | None:
    """The constant that a quotient or remainder divides by, however it is spelled."""
    number = constant_of(op.rhs)
    if number is None or number < 0:
        return None
    if isinstance(op, arith.ShRSIOp | arith.ShRUIOp):
        return int(2**number) if number < bits_of(op.result.type) - 1 else None
    if isinstance(op, arith.AndIOp):
        return number + 1 if number & (number + 1) == 0 and number < 2**62 else None
    return int(number)


def plan_access(address: ir.Value, mask: ir.Value, element_bytes: int) -> Plan | str:
    """A plan, or why the access is better left to the vector core."""
    reader, shape = _Reader(), shape_of(address.type)
    root = reader.term(address, own_axes(address), in_address=True)
    conditions = [reader.term(value, axes) for value, axes in split_mask(mask)[1]]
    terms = list(reader.terms.values())
    single = {each for term in terms if term.kind is Kind.OPAQUE for each in term.depends}
    order = [each for each, size in enumerate(shape) if size > 1]
    strided = [each for each in order if each not in single]
    if not strided:
        return "its addresses or its mask are computed lane by lane" if order else "it has a single element"
    inner = max(strided, key=lambda each: (root.slopes.get(each) == element_bytes, each in root.slopes, each))
    order.sort(key=lambda each: each == inner)

    cuts: dict[int, list[Term]] = {each: [] for each in order}
    for term in terms:
        if term.kind in _CUTS and term.depends:
            *outer, last = sorted(term.depends, key=order.index)
            single.update(outer)
            cuts[last] += [term] if term.kind is Kind.PREFIX or any(last in x.slopes for x in term.inputs) else []
    periods = [period_of(term.op) for term in cuts[inner] if term.kind in (Kind.QUOTIENT, Kind.REMAINDER)]
    if any((period or SHORTEST_RUN) < SHORTEST_RUN for period in periods) or (single and shape[inner] < SHORTEST_RUN):
        return f"its strided runs are shorter than {SHORTEST_RUN} elements"
    return Plan(shape, root, conditions, order, single, cuts, [term for term in terms if term.kind is Kind.WIDENED])


class _Reader:
    def __init__(self) -> None:
        self.terms: dict[tuple[ir.Value, Axes, bool], Term] = {}

    def term(self, value: ir.Value, axes: Axes, in_address: bool = False) -> Term:
        """`in_address` says that only sums and multiples lie between `value` and the address."""
        value, axes = look_through(value, axes)
        key = value, axes, in_address
        if key not in self.terms:
            self.terms[key] = self._read(value, axes, in_address)
        return self.terms[key]

    def _read(self, value: ir.Value, axes: Axes, in_address: bool) -> Term:
        op, dimensions = producer(value), frozenset(axis for axis in axes if axis is not None)
        if is_uniform(value) or not dimensions:
            return Term(value, axes, Kind.FLAT)
        if op is None or not is_integer_formula(op):
            return Term(value, axes, Kind.OPAQUE, depends=dimensions)
        if isinstance(op, tt.MakeRange):
            return Term(value, axes, Kind.INDEX, slopes=dict.fromkeys(dimensions, 1), depends=dimensions)
        if isinstance(op, mtia.Prefix):
            return Term(value, axes, Kind.PREFIX, depends=dimensions & {axes[op.axis]})
        passes_on = in_address and isinstance(op, arith.AddIOp | arith.SubIOp | arith.MulIOp | arith.ShLIOp)
        inputs = [self.term(each, axes, passes_on) for each in op.operands]
        kind, slopes = _classify(op, inputs, in_address) if any(x.slopes for x in inputs) else (Kind.FLAT, {})
        return Term(value, axes, kind, inputs, slopes, frozenset().union(*(x.depends for x in inputs)))


def _classify(op: ir.OpView, inputs: list[Term], in_address: bool) -> tuple[Kind, Slopes]:
    """For an operation with a slope in at least one operand."""
    first, last = inputs[0], inputs[-1]
    unknown: Slopes = {each: None for term in inputs for each in term.slopes}
    match op:
        case arith.AddIOp() | arith.SubIOp():
            sign = 1 if isinstance(op, arith.AddIOp) else -1
            pairs = {each: (first.slopes.get(each, 0), last.slopes.get(each, 0)) for each in unknown}
            return Kind.LINEAR, {x: None if a is None or b is None else a + sign * b for x, (a, b) in pairs.items()}
        case arith.MulIOp() if not (first.slopes and last.slopes):
            if (factor := constant_of(last.value)) is None:
                return Kind.LINEAR, unknown
            return Kind.LINEAR, {x: None if slope is None else slope * factor for x, slope in first.slopes.items()}
        case arith.ShLIOp() if not last.slopes:
            return Kind.LINEAR, unknown
        case arith.SelectOp():
            return Kind.LINEAR, unknown
        case arith.TruncIOp() if not is_bool(op.result.type):
            return Kind.LINEAR, first.slopes
        case arith.ExtSIOp() | arith.ExtUIOp():
            bits = bits_of(first.value.type)
            slopes = {each: None if s is None else wrap(s, bits) for each, s in first.slopes.items()}
            return Kind.WIDENED if in_address and bits == 32 else Kind.EXTENDED, slopes
        case arith.MinSIOp() | arith.MaxSIOp() if not (first.slopes and last.slopes):
            return Kind.EXTREMUM, unknown
        case arith.CmpIOp() if first.slopes.keys().isdisjoint(last.slopes):
            fits_signed = predicate_of(op)[0] != "u" or bits_of(first.value.type) < 64
            return Kind.COMPARISON if fits_signed else Kind.OPAQUE, {}
    if isinstance(op, _QUOTIENTS + REMAINDERS) and not last.slopes and (not isinstance(op, BITWISE) or period_of(op)):
        return (Kind.QUOTIENT, {}) if isinstance(op, _QUOTIENTS) else (Kind.REMAINDER, first.slopes)
    return Kind.OPAQUE, {}
