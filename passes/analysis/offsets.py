"""An integer as something that varies plus a constant, so that two with the same first part are a constant apart."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from mtiac.dialects import tt
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import constant_of, producer
from mtiac.ir.types import bits_of, is_bool, is_tensor, wrap
from mtiac.passes.analysis.layout import Axes, look_through
from mtiac.passes.analysis.ranges import Ranges, trailing_zeros

MOST_TERMS = 32  # a longer sum is one term, which keeps the analysis linear


@dataclass(frozen=True)
class Sum:
    """Multiples of terms, whose total has `zeros` low bits clear, and a constant; all modulo the width."""

    terms: frozenset[tuple[Hashable, int]] = frozenset()
    constant: int = 0
    zeros: int = 64

    def times(self, factor: int) -> "Sum":
        terms = frozenset((term, count * factor) for term, count in self.terms)
        return Sum(terms, self.constant * factor, self.zeros + trailing_zeros(factor))

    def plus(self, other: "Sum") -> "Sum":
        counts = Counter(dict(self.terms))
        counts.update(dict(other.terms))
        return Sum(frozenset(counts.items()), self.constant + other.constant, min(self.zeros, other.zeros))


class Sums(dict[tuple[ir.Value, Axes], Sum]):
    """Only their low `bits` are right, if that is under 64: an extension of so many then changes nothing."""

    def __init__(self, bits: int = 64) -> None:
        self._bits, self._ranges = bits, Ranges()
        self._numbers: dict[Hashable, int] = {}  # a short name for each extended sum

    def __missing__(self, key: tuple[ir.Value, Axes]) -> Sum:
        value, axes = look_through(*key)
        found = self._find(value, axes if is_tensor(value) else ())
        if found is None or len(found.terms) > MOST_TERMS:
            found = Sum(frozenset({((value, axes), 1)}), 0, self._ranges.of(value).zeros)
        return self.setdefault(key, found)

    def _find(self, value: ir.Value, axes: Axes) -> Sum | None:
        if (number := constant_of(value)) is not None:
            return Sum(constant=number)
        match op := producer(value):
            case tt.MakeRange():
                return Sum(frozenset({(axes, 1)}), op.start, 0)
            case arith.AddIOp() | arith.SubIOp():
                return self[op.lhs, axes].plus(self[op.rhs, axes].times(1 if isinstance(op, arith.AddIOp) else -1))
            case arith.MulIOp() if (factor := constant_of(op.rhs)) is not None:
                return self[op.lhs, axes].times(factor)
            case arith.ExtSIOp() | arith.ExtUIOp() if bits_of(op.in_.type) >= self._bits:
                return self[op.in_, axes]
            case arith.ExtSIOp() if not is_bool(op.in_.type):
                # What fits in the clear low bits cannot make it wrap, and so comes out of the extension.
                narrow, bits = self[op.in_, axes], bits_of(op.in_.type)
                zeros = min(narrow.zeros, bits - 1)
                low = narrow.constant % 2**zeros
                name = self._numbers.setdefault((narrow.terms, wrap(narrow.constant - low, bits)), len(self._numbers))
                return Sum(frozenset({(name, 1)}), low, zeros)
        return None
