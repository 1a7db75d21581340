"""The least and the greatest that the lanes of a tensor, or a scalar, can be."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor, inf, isfinite, isnan, trunc

from mtiac.dialects import mtia, tt
from mtiac.ir.definition import Trait
from mtiac.ir.mlir import arith, func, ir, math
from mtiac.ir.query import closure, constant_of, is_a, is_elementwise, owner_of, producer
from mtiac.ir.types import bits_of, is_bool, is_float, is_tensor
from mtiac.passes.analysis.layout import Axes, look_through, own_axes
from mtiac.passes.analysis.units import is_fp32, sole_combiner

# FP32 arithmetic, a quotient by reciprocal too, is within this share of the exact result.
_ERROR = 2.0**-20
_TINY, _HUGE = 2.0**-100, 2.0**100  # far from where FP32 underflows and overflows

_CORNERS: dict[type, Callable[[float, float], float]] = {
    **dict.fromkeys((arith.AddIOp, arith.AddFOp), operator.add),
    **dict.fromkeys((arith.SubIOp, arith.SubFOp), operator.sub),
    **dict.fromkeys((arith.MulIOp, arith.MulFOp), operator.mul),
    **dict.fromkeys((arith.MinSIOp, arith.MinNumFOp), min),
    **dict.fromkeys((arith.MaxSIOp, arith.MaxNumFOp), max),
}
ROUNDINGS: dict[type, Callable[[float], int]] = {
    math.FloorOp: floor,
    math.CeilOp: ceil,
    math.TruncOp: trunc,
    math.RoundEvenOp: round,
    math.RoundOp: lambda x: trunc(2 * x) - trunc(x),
}


@dataclass(frozen=True)
class Interval:
    """Integers count as signed, and booleans as 0 or 1. A float may be a NaN besides, if `nan` says so."""

    low: float
    high: float
    nan: bool = False

    def within(self, low: float, high: float) -> bool:
        return low <= self.low and self.high <= high

    def fits(self, bits: int, signed: bool = True) -> bool:
        return self.within(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else self.within(0, 2**bits - 1)

    @property
    def largest(self) -> float:
        return max(-self.low, self.high)

    def __or__(self, other: "Interval") -> "Interval":
        return Interval(min(self.low, other.low), max(self.high, other.high), self.nan or other.nan)


_ANY_FLOAT = Interval(-inf, inf, nan=True)


def _whole(type_: ir.Type) -> Interval:
    if is_float(type_):
        return _ANY_FLOAT
    return Interval(0, 1) if is_bool(type_) else Interval(-(2 ** (bits_of(type_) - 1)), 2 ** (bits_of(type_) - 1) - 1)


def _corners(function: Callable[[float, float], float], a: Interval, b: Interval) -> Interval:
    found = [function(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    surely_numbers = not (a.nan or b.nan) and isfinite(a.largest + b.largest)
    return _ANY_FLOAT if any(map(isnan, found)) else Interval(min(found), max(found), not surely_numbers)


def _rounded(exact: Interval) -> Interval:
    """What FP32 may make of an exact result."""

    def lowered(x: float) -> float:
        if x >= 0:
            return min(x, _HUGE) * (1 - _ERROR) if x > _TINY else 0
        return x * (1 + _ERROR) - _TINY if x > -_HUGE else -inf

    return Interval(lowered(exact.low), -lowered(-exact.high), exact.nan)


class Intervals(dict[ir.Value, Interval]):
    def __missing__(self, value: ir.Value) -> Interval:
        op, whole, number = producer(value), _whole(value.type), constant_of(value)
        if number is not None:
            found = None if isnan(number) else Interval(number, number)
        elif isinstance(op, tt.Rearrangement | tt.Split | tt.Gather | tt.ExtractSlice):
            found = self[op.source]
        elif isinstance(op, tt.Join):
            found = self[op.left] | self[op.right]
        elif isinstance(op, arith.SelectOp):
            found = self[op.true_value] | self[op.false_value]
        elif op is None or is_bool(value.type):
            found = None
        else:
            found = self._of_floats(op) if is_float(value.type) else self._of_integers(op)
        return self.setdefault(value, found if found is not None and found.within(whole.low, whole.high) else whole)

    def unsigned(self, value: ir.Value) -> Interval:
        return self[value] if self[value].low >= 0 else Interval(0, 2 ** bits_of(value.type) - 1)

    def _of_integers(self, op: ir.OpView) -> Interval | None:
        match op:
            case tt.MakeRange():
                return Interval(op.start, op.end - 1)
            case mtia.Unpack() if op.bits < 8:
                return Interval(0, 2**op.bits - 1)
            case arith.ExtSIOp() | arith.TruncIOp() if not is_bool(op.in_.type):
                return self[op.in_]
            case arith.ExtUIOp():
                return self.unsigned(op.in_)
            case arith.FPToSIOp() | arith.FPToUIOp() if isfinite((x := self[op.in_]).largest):
                truncated = Interval(trunc(x.low), trunc(x.high)) | Interval(0, 0)  # a NaN gives zero
                return truncated if truncated.low >= 0 or isinstance(op, arith.FPToSIOp) else None
            case arith.AndIOp() | arith.MinUIOp():
                return Interval(0, min(self.unsigned(op.lhs).high, self.unsigned(op.rhs).high))
            case arith.OrIOp() | arith.XOrIOp() | arith.MaxUIOp():
                return Interval(0, 2 ** int((self.unsigned(op.lhs) | self.unsigned(op.rhs)).high).bit_length() - 1)
            case arith.ShLIOp() | arith.ShRSIOp() | arith.ShRUIOp() if self[op.rhs].within(0, bits_of(op.rhs.type) - 1):
                shift = operator.lshift if isinstance(op, arith.ShLIOp) else operator.rshift
                shifted = self.unsigned(op.lhs) if isinstance(op, arith.ShRUIOp) else self[op.lhs]
                return _corners(shift, shifted, self[op.rhs])
            case arith.RemSIOp() | arith.RemUIOp() if self[op.rhs].low > 0:
                largest = self[op.rhs].high - 1
                return Interval(0 if self[op.lhs].low >= 0 or isinstance(op, arith.RemUIOp) else -largest, largest)
            case arith.DivSIOp() | arith.DivUIOp() if self[op.lhs].low >= 0 and self[op.rhs].low > 0:
                return _corners(operator.floordiv, self[op.lhs], self[op.rhs])
        return _corners(_CORNERS[type(op)], self[op.lhs], self[op.rhs]) if type(op) in _CORNERS else None

    def _of_floats(self, op: ir.OpView) -> Interval | None:
        match op:
            case arith.ExtFOp():
                return self[op.in_]
            case arith.MinNumFOp() | arith.MaxNumFOp():  # a NaN loses to a number
                a, b = self[op.lhs], self._of_limit(op.rhs)
                both = _corners(_CORNERS[type(op)], a, b)
                found = both | (b if a.nan else both) | (a if b.nan else both)
                return Interval(found.low, found.high, a.nan and b.nan)
            case math.AbsFOp():
                return Interval(0, self[op.operand].largest, self[op.operand].nan)
            case tt.Reduce() if isinstance(sole_combiner(op), arith.MinNumFOp | arith.MaxNumFOp):
                return self[op.sources[0]]
            case _ if len(op.results) > 1 or not is_fp32(op.result.type):
                return None
            case arith.NegFOp():
                return Interval(-self[op.operand].high, -self[op.operand].low, self[op.operand].nan)
            case arith.SIToFPOp() | arith.UIToFPOp() if not is_bool(op.in_.type) or isinstance(op, arith.UIToFPOp):
                return _rounded(self[op.in_] if isinstance(op, arith.SIToFPOp) else self.unsigned(op.in_))
            case math.FmaOp():
                return _rounded(_corners(operator.add, _rounded(self._product(op.a, op.b)), self[op.c]))
            case arith.MulFOp():
                return _rounded(self._product(op.lhs, op.rhs))
            case arith.DivFOp() if (most := self._most_over(op.lhs, op.rhs, own_axes(op.result))) < inf:
                return _rounded(Interval(-most, most, nan=True))
            case arith.DivFOp() if self[op.rhs].low > _TINY:
                return _rounded(_corners(operator.truediv, self[op.lhs], self[op.rhs]))
            case arith.AddFOp() | arith.SubFOp():
                return _rounded(_corners(_CORNERS[type(op)], self[op.lhs], self[op.rhs]))
            case _ if type(op) in ROUNDINGS and isfinite((x := self[op.operand]).largest):
                return Interval(ROUNDINGS[type(op)](x.low), ROUNDINGS[type(op)](x.high), x.nan)
        return None

    def _of_limit(self, limit: ir.Value) -> Interval:
        return self[limit]

    def _product(self, first: ir.Value, second: ir.Value) -> Interval:
        """|x * (c / s)| = c * |x / s|, where the quotient does not overflow."""
        for x, factor in ((first, second), (second, first)):
            inner, axes = look_through(factor)
            if (quotient := producer(inner, arith.DivFOp)) is not None and self[quotient.lhs].within(1, 2**16):
                most = self[quotient.lhs].high * self._most_over(x, quotient.rhs, axes)
                if most < inf and self[quotient.rhs].low > _TINY:
                    return Interval(-most, most, nan=True)
        return _corners(operator.mul, self[first], self[second])

    def _most_over(self, x: ir.Value, scale: ir.Value, axes: Axes) -> float:
        """The most that |x / scale| can be: quantisers take their scale from the largest |x|."""
        share = self._share(_unwidened(x), scale, axes)
        # A scale that was not itself scaled has lost nothing to underflow.
        return 1 / share if 2**-16 < share < 2**16 and (share == 1 or self[scale].low > _TINY) else inf

    def _share(self, x: ir.Value, value: ir.Value, axes: Axes | None) -> float:
        """A k for which each lane of `value` is at least k * |x|, in the lanes of x that `axes` spreads it over.

        None stands for all the lanes of x, which the largest lane of `value` must then make up for.
        """
        if axes is not None:
            value, axes = look_through(value, axes)
        match op := producer(_unwidened(value)):
            case tt.Reshape() if axes is None:
                return self._share(x, op.source, None)
            case math.AbsFOp():
                return _unwidened(op.operand) == x and axes in (None, own_axes(x))
            case tt.Reduce() if axes is not None and isinstance(sole_combiner(op), arith.MaxNumFOp):
                wider = (*axes[: op.axis], op.axis, *axes[op.axis :]) if axes else None
                return self._share(x, op.sources[0], wider)
            case arith.MaxNumFOp():
                return max(self._share(x, op.lhs, axes), self._share(x, op.rhs, axes))
            case arith.AddFOp() | arith.MulFOp() | arith.DivFOp() if is_fp32(op.result.type):
                if (other := self[op.rhs]).within(_TINY, 2**16) and not other.nan:
                    factors = {arith.MulFOp: other.low, arith.DivFOp: 1 / other.high}
                    return self._share(x, op.lhs, axes) * factors.get(type(op), 1) * (1 - _ERROR)
        return 0


class Hopes(Intervals):
    """What holds if bytes hold the limits of clamps, where those come from the kernel's arguments."""

    def __init__(self) -> None:
        self.limits: list[ir.Value] = []

    def _of_limit(self, limit: ir.Value) -> Interval:
        scalar, _ = look_through(limit)
        sources = closure([scalar], lambda each: op.operands if is_elementwise(op := owner_of(each)) else [])
        is_given = all(is_a(owner_of(each), func.FuncOp, arith.ConstantOp, Trait.ELEMENTWISE) for each in sources)
        if is_tensor(scalar) or not is_tensor(limit) or not is_given or self[scalar].fits(8):
            return self[limit]
        self.limits.append(scalar)
        return Interval(-128, 127)


def _unwidened(value: ir.Value) -> ir.Value:
    return value if (op := producer(value, arith.ExtFOp)) is None else op.in_
