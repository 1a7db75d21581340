from dataclasses import dataclass
from functools import reduce
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import branch
from mtiac.ir.edit import before, redirect
from mtiac.ir.ints import Flag, both
from mtiac.ir.mlir import arith, func, ir, math
from mtiac.ir.query import CONTROL_FLOW, closure, constant_of, is_a, is_elementwise, predicate_of, producer, users, walk
from mtiac.ir.types import integer, is_integer, is_tensor, shape_of, with_element
from mtiac.passes.analysis.intervals import ROUNDINGS, Interval, Intervals
from mtiac.passes.analysis.layout import look_through
from mtiac.passes.analysis.units import FEWEST_SE_LANES, is_fp32, is_se_float
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import scalar_of

# From here on FP32 holds only whole numbers, so adding it rounds. The middle one has room on both sides.
WHOLE, MIDDLE = 2.0**23, 1.5 * 2.0**23
_TO_INTEGER = (arith.FPToSIOp, arith.FPToUIOp)
_DATA = (mtia.Access, tt.Combining, tt.Unsplat, *CONTROL_FLOW)  # scalars that a core might have to wait for
# What GPUs saturate to, before they cut a result to eight bits.
_LIMITS = {arith.FPToSIOp: (-(2**15), 2**15 - 1), arith.FPToUIOp: (0, 2**16 - 1)}


@dataclass(frozen=True)
class RoundOnSe(Pass):
    """Spells roundings, and conversions to bytes, in the SE's arithmetic. Every result stays the same.

    The SE truncates to bytes and saturates, so it converts directly what surely fits: what was clamped, or scaled by
    its own largest size. Anything else ends up in the low byte of a larger float, and so wraps as on a GPU.

    Before:
        %q = arith.fptosi (math.roundeven (clamp %x, -127, 127)) : i8
    After:
        %q = arith.fptosi (arith.subf (math.fma (clamp %x, -127, 127), 1, 1.5 * 2**23), 1.5 * 2**23) {in_range} : i8
    """

    def run(self, function: func.FuncOp) -> None:
        intervals = Intervals()
        found = [op for op in walk(function, *_TO_INTEGER, *ROUNDINGS) if _lanes(op) >= FEWEST_SE_LANES]
        # Conversions first, since they take their roundings with them. `canonicalize` erases what they leave.
        for op in sorted(found, key=lambda each: type(each) in ROUNDINGS):
            with before(op):
                new = _rounded(op) if type(op) in ROUNDINGS else _as_bytes(op, intervals)
            if new is not None:
                redirect(op.result, new)


def _lanes(op: ir.OpView) -> int:
    return prod(shape_of(op.result.type))


def _number(number: float, like: ir.Value) -> ir.Value:
    return build.constant(number, like.type)


def _fused(x: ir.Value, factor: float, addend: float | ir.Value) -> ir.Value:
    """Also for plain sums: no pass may merge this with the arithmetic before it."""
    return math.fma(x, _number(factor, x), addend if isinstance(addend, ir.Value) else _number(addend, x))


def _is_less(x: ir.Value, y: ir.Value) -> ir.Value:
    return arith.uitofp(x.type, build.compare("olt", x, y))


def _truncated(x: ir.Value) -> ir.Value:
    conversion = arith.FPToSIOp(with_element(x.type, integer(8)), x)
    mtia.IN_RANGE.put(conversion, True)
    return conversion.result


def _as_bytes(op: ir.OpView, intervals: Intervals) -> ir.Value | None:
    if not (is_integer(op.out.type, 8) and is_se_float(op.in_.type)):
        return None
    known, (least, most) = intervals[op.in_], _LIMITS[type(op)]
    fits = max(least, -128) - 1 < known.low and known.high < 128
    kind, x = _under_rounding(op.in_) or (math.TruncOp, op.in_)
    if kind is math.TruncOp and fits:
        return _truncated(x)
    if kind is math.TruncOp:
        if not is_fp32(x.type) or isinstance(op, arith.FPToUIOp):
            return None
        inside = _has_small_limits(x)
        return branch(inside, lambda: [_truncated(x)], lambda: [_wrapped(x, intervals[x])], [op.out.type])[0]
    if fits and kind is math.RoundOp:  # round(x) = trunc(2 * x - trunc(x))
        return _truncated(_fused(x, 2, arith.sitofp(x.type, _truncated(arith.negf(x)))))
    if kind is math.RoundEvenOp and (unsaturated := _under_saturation(x)) is not None:
        x = unsaturated
    raised = _raised(kind, x)
    if fits:
        return _truncated(arith.subf(raised, _number(MIDDLE, x)))
    if known.nan or not known.within(least, most):  # a NaN becomes the least, whose low byte is zero
        raised = arith.minnumf(arith.maxnumf(raised, _number(MIDDLE + least, x)), _number(MIDDLE + most, x))
    return _low_byte(raised)


def _low_byte(raised: ir.Value) -> ir.Value:
    words = arith.bitcast(with_element(raised.type, integer(32)), raised)
    return arith.trunci(with_element(raised.type, integer(8)), words)


def _has_small_limits(x: ir.Value) -> Flag:
    """For what is clamped between two of the kernel's arguments: whether bytes hold them."""
    outer = producer(x, arith.MinNumFOp, arith.MaxNumFOp)
    inner = None if outer is None else producer(outer.lhs, arith.MinNumFOp, arith.MaxNumFOp)
    if outer is None or inner is None or type(outer) is type(inner):
        return False
    limits = [look_through(each.rhs)[0] for each in (inner, outer)]
    sources = closure(limits, lambda each: producer(each).operands if is_elementwise(producer(each)) else [])
    if not all(constant_of(x) is not None or (not is_tensor(x) and not is_a(producer(x), *_DATA)) for x in sources):
        return False
    scalars = [scalar_of(each) for each in limits]
    tests = [build.compare(test, x, _number(end, x)) for x in scalars for test, end in (("ogt", -129), ("olt", 128))]
    return reduce(both, tests)


def _wrapped(x: ir.Value, known: Interval) -> ir.Value:
    """Truncates by taking off multiples of 256 and then of 128, each of which a byte can count."""
    least, most = _LIMITS[arith.FPToSIOp]
    if known.nan or not known.within(least, most):
        x = arith.minnumf(arith.maxnumf(x, _number(least, x)), _number(most, x))
    for step in (256, 128):
        count = arith.sitofp(x.type, _truncated(arith.mulf(x, _number(1 / step, x))))
        x = _fused(count, -step, x)
    return _low_byte(_fused(count, 128, _fused(arith.sitofp(x.type, _truncated(x)), 1, MIDDLE)))


def _under_rounding(value: ir.Value) -> tuple[type, ir.Value] | None:
    """The rounding that gives `value`, and what it rounds. min(round(x), n) = round(min(x, n)) for a whole n."""
    op = producer(value)
    if type(op) in ROUNDINGS and is_fp32(value.type):
        return type(op), op.operand
    limit = constant_of(op.rhs) if is_a(op, arith.MinNumFOp, arith.MaxNumFOp) else None
    if limit is not None and limit % 1 == 0 and (found := _under_rounding(op.lhs)) is not None:
        return found[0], type(op)(found[1], op.rhs).result
    return None


def _under_saturation(value: ir.Value) -> ir.Value | None:
    """The x of clamp(where(x == x, x, 0), -128, 127), which is what the SE's conversion does unasked."""
    for kind, limit in ((arith.MinNumFOp, 127), (arith.MaxNumFOp, -128)):
        if (clamp := producer(value, kind)) is None or constant_of(clamp.rhs) != limit:
            return None
        value = clamp.lhs
    choice = producer(value, arith.SelectOp)
    test = choice and producer(choice.condition, arith.CmpFOp)
    if not (choice and test) or predicate_of(test) != "oeq" or constant_of(choice.false_value) != 0:
        return None
    return choice.true_value if test.lhs == test.rhs == choice.true_value else None


def _raised(kind: type, x: ir.Value) -> ir.Value:
    """MIDDLE plus the rounded x, while that is below 2**21. Larger ones stay beyond."""
    if kind is math.RoundOp:  # one step away from zero, and then less than one back, so that nothing is a tie
        return _fused(_fused(x, 2.0**-24 + 2.0**-47, x), 1 - 2.0**-24, MIDDLE)
    raised = _fused(x, 1, MIDDLE)
    if kind is math.RoundEvenOp:
        return raised
    nearest = arith.subf(raised, _number(MIDDLE, x))
    return (
        arith.subf(raised, _is_less(x, nearest)) if kind is math.FloorOp else arith.addf(raised, _is_less(nearest, x))
    )


def _rounded(op: ir.OpView) -> ir.Value | None:
    """Rounds the size, and gives it the sign back. The vector core rounds by itself while it converts to integers."""
    x = op.operand
    if not is_fp32(x.type) or all(is_a(each, *_TO_INTEGER) or _is_unused(each) for each in users(op.result)):
        return None
    size, words = math.absf(x), arith.bitcast(with_element(x.type, integer(32)), x)
    has_fraction = _is_less(size, _number(WHOLE, x))
    whole = _fused(has_fraction, -WHOLE, _fused(has_fraction, WHOLE, size))
    sign = arith.select(build.compare("slt", words, _number(0, words)), _number(-1, x), _number(1, x))
    match op:
        case math.TruncOp():
            whole = arith.subf(whole, _is_less(size, whole))
        case math.RoundOp():
            tie = build.compare("oeq", arith.subf(size, whole), _number(0.5, x))
            whole = arith.addf(whole, arith.uitofp(x.type, tie))
        case math.FloorOp() | math.CeilOp():
            nearest, down = arith.mulf(whole, sign), isinstance(op, math.FloorOp)
            if down:
                return arith.subf(nearest, _is_less(x, nearest))
            return arith.negf(arith.subf(arith.negf(nearest), _is_less(nearest, x)))  # which keeps a negative zero
    return arith.mulf(whole, sign)


def _is_unused(op: ir.OpView) -> bool:
    """A clamp that only a replaced conversion used."""
    clamps = is_a(op, arith.MinNumFOp, arith.MaxNumFOp, *_TO_INTEGER)
    return clamps and all(map(_is_unused, users(op.result)))
