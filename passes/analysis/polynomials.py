"""Integer tensors as polynomials in their lanes' places, so that one can be seen to be another moved along an axis."""

from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from math import floor

from mtiac.dialects import tt
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import closure, constant_of, dialect_of, predicate_of, producer
from mtiac.ir.types import bits_of, element_of, is_bool, is_tensor, shape_of, wrap
from mtiac.passes.analysis.layout import Axes, look_through
from mtiac.passes.analysis.ranges import Ranges, trailing_zeros
from mtiac.passes.analysis.strides import is_integer_formula

LONGEST = 48  # a polynomial of more factors is one factor, which keeps the analysis linear
ALIGNED = 3  # a number with this many low bits clear is taken for the start of a block

# Factors in order. `~axis` is a lane's place along an axis, and the others number what is not a sum or a product.
Product = tuple[int, ...]
Polynomial = frozenset[tuple[Product, int]]  # modulo the width
Shift = tuple[int, ...]  # lanes along each axis


class Polynomials:
    """Equal polynomials give equal lanes, unless one of `lowered` wraps.

    With `opens_ramps`, a widened range of indices counts as its widened start plus the place.
    """

    def __init__(self, opens_ramps: bool) -> None:
        self._opens_ramps, self._ranges = opens_ramps, Ranges()
        self._known: dict[tuple[ir.Value, Axes, Shift], Polynomial] = {}
        self._given: dict[ir.Value, int] = {}
        self._numbers: dict[object, int] = {}
        self._operands: list[Sequence[Polynomial]] = []
        self._zeros: list[int] = []
        self.ramps: dict[ir.Value, int] = {}  # those that it opened, with their slopes
        self.lowered: dict[int, tuple[ir.Value, int]] = {}  # for a widened start: it less a little, and that little

    def suppose(self, counter: ir.Value, number: int) -> None:
        """From now on a loop's counter has this value."""
        self._given[counter] = number
        self._known.clear()

    def of(self, value: ir.Value, axes: Axes, shift: Shift) -> Polynomial:
        """Of the formula of `value`, at the place `shift` lanes further on."""
        value, axes = look_through(value, axes)
        key = value, axes, tuple(lanes if axis in axes else 0 for axis, lanes in enumerate(shift))
        if key not in self._known:
            found = self._find(*key)
            if found is None or sum(len(product) for product, _ in found) > LONGEST:
                places = [_sum(64, _place(axis, 1, shift)) for axis in axes]
                found = self._factor(value, places, self._ranges.of(value).zeros)
            self._known[key] = found
        return self._known[key]

    def origin(self, polynomial: Polynomial, rank: int) -> Shift:
        """A guess at how many lanes its indices have been moved along each axis."""
        found: dict[int, int] = {}
        for each in self._within(polynomial):
            counts = Counter(dict(each))
            for product, slope in sorted(each, key=lambda term: (-abs(term[1]), term[0])):
                if product and product[0] < 0 and (axis := ~product[0]) not in found:
                    found[axis] = floor(Fraction(counts[product[1:]], slope) + Fraction(1, 4))
                    counts[product[1:]] -= found[axis] * slope
        return tuple(found.get(axis, 0) for axis in range(rank))

    def factors(self, polynomials: Iterable[Polynomial]) -> set[int]:
        return {x for root in polynomials for each in self._within(root) for product, _ in each for x in product}

    def _within(self, root: Polynomial) -> Iterable[Polynomial]:
        def operands(polynomial: Polynomial) -> list[Polynomial]:
            return [each for product, _ in sorted(polynomial) for x in product if x >= 0 for each in self._operands[x]]

        return closure([root], operands)

    def _factor(self, name: object, operands: Sequence[Polynomial] = (), zeros: int = 0) -> Polynomial:
        number = self._numbers.setdefault((name, *operands), len(self._numbers))
        if number == len(self._zeros):
            self._operands.append(operands)
            self._zeros.append(zeros)
        return frozenset({((number,), 1)})

    def _find(self, value: ir.Value, axes: Axes, shift: Shift) -> Polynomial | None:
        op, bits = producer(value), bits_of(value.type)
        if (number := self._given.get(value, constant_of(value))) is not None:
            return _sum(bits, [((), number)])
        if isinstance(op, tt.GridQuery):
            return self._factor((type(op), op.axis))
        if isinstance(op, arith.MinSIOp) and not is_tensor(value) and self._is_never_above(op.lhs, op.rhs):
            return self.of(op.lhs, axes, shift)
        if isinstance(op, tt.MakeRange):
            return _sum(bits, [((), op.start), *_place(axes[0], 1, shift)])
        if isinstance(op, arith.AddIOp | arith.SubIOp | arith.MulIOp):
            left, right = self.of(op.lhs, axes, shift), self.of(op.rhs, axes, shift)
            if isinstance(op, arith.MulIOp):
                return _sum(bits, [(tuple(sorted(a + b)), x * y) for a, x in left for b, y in right])
            return _sum(bits, [*left, *((b, y if isinstance(op, arith.AddIOp) else -y) for b, y in right)])
        if isinstance(op, arith.ExtSIOp) and not is_bool(op.in_.type) and (opened := self._opened(op, axes, shift)):
            return opened
        if op is None or dialect_of(op) != "arith" or not is_integer_formula(op) or not len(op.operands):
            return None
        test = predicate_of(op) if isinstance(op, arith.CmpIOp) else None
        name = type(op), test, *(element_of(each.type) for each in (value, *op.operands))
        return self._factor(name, [self.of(each, axes, shift) for each in op.operands], self._ranges.of(value).zeros)

    def _is_never_above(self, value: ir.Value, limit: ir.Value) -> bool:
        return self._ranges.of(value).high <= self._ranges.of(limit).low

    def _opened(self, op: arith.ExtSIOp, axes: Axes, shift: Shift) -> Polynomial | None:
        """What fits in the clear low bits of a start comes out of its extension."""
        narrow, bits = dict(self.of(op.in_, axes, (0,) * len(shift))), bits_of(op.in_.type)
        constant, along = narrow.pop((), 0), [axis for axis in axes if axis is not None]
        if along and not (self._opens_ramps and len(along) == 1 and narrow.get((~along[0],), 0) > 0):
            return None
        if not narrow:
            return _sum(bits_of(op.out.type), [((), constant)])
        slope = narrow.pop((~along[0],)) if along else 0
        start = frozenset(narrow.items())
        if any(x < 0 for x in self.factors([start])):
            return None
        zeros = min([bits - 1, *(trailing_zeros(n) + sum(self._zeros[x] for x in each) for each, n in start)])
        widened = self._factor((bits, element_of(op.out.type)), [start], zeros) if start else start
        if not along and zeros >= ALIGNED and -(2**zeros) < constant < 0:
            self.lowered.setdefault(min(widened)[0][0], (op.in_, -constant))
        elif constant < 0 or constant + slope * (max(shape_of(op.out.type), default=1) - 1) >= 2**zeros:
            return None
        if along:
            self.ramps[op.out] = slope
        return _sum(
            bits_of(op.out.type), [*widened, ((), constant), *_place(along[0] if along else None, slope, shift)]
        )


def _place(axis: int | None, slope: int, shift: Shift) -> list[tuple[Product, int]]:
    return [] if axis is None else [((~axis,), slope), ((), slope * shift[axis])]


def _sum(bits: int, terms: Iterable[tuple[Product, int]]) -> Polynomial:
    total: Counter[Product] = Counter()
    for product, count in terms:
        total[product] += count
    return frozenset((product, wrap(count, bits)) for product, count in total.items() if count % 2**bits)
