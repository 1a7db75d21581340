from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from math import prod

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.control import branch
from mtiac.ir.edit import before, redirect
from mtiac.ir.ints import Flag, both
from mtiac.ir.mlir import arith, func, ir, math
from mtiac.ir.query import constant_of, is_a, owner_of, predicate_of, producer, users, walk
from mtiac.ir.types import integer, is_integer, shape_of, with_element
from mtiac.passes.analysis.boxes import Box
from mtiac.passes.analysis.demand import Demand
from mtiac.passes.analysis.intervals import ROUNDINGS, Hopes, Intervals
from mtiac.passes.analysis.units import FEWEST_SE_LANES, is_fp32, is_se_float
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import reduced_to_scalar

# From here on FP32 holds only whole numbers, so adding it rounds. The middle one has room on both sides.
WHOLE, MIDDLE = 2.0**23, 1.5 * 2.0**23
FEWEST_FOR_MANY_STEPS = 128  # lanes; the vector core is through fewer before the SE has waited for each step
FEWEST_TESTED = 512  # lanes; fewer are through all the steps before a core has heard whether they need them
_TO_INTEGER = (arith.FPToSIOp, arith.FPToUIOp)
# What GPUs saturate to, before they cut a result to eight bits.
_LIMITS = {arith.FPToSIOp: (-(2**15), 2**15 - 1), arith.FPToUIOp: (0, 2**16 - 1)}


@dataclass(frozen=True)
class RoundOnSe(Pass):
    """Spells roundings, and conversions to bytes, in the SE's arithmetic. Every result stays the same.

    The SE truncates to bytes and saturates, so it converts directly what surely fits: what was clamped, or scaled by
    its own largest size. Limits that are arguments are tested at run time, and with `tests_data` so is a large block
    that is not rounded first. Anything else ends up in the low byte of a larger float, and so wraps as on a GPU.

    Before:
        %q = arith.fptosi (math.roundeven (clamp %x, -127, 127)) : i8
    After:
        %q = arith.fptosi (arith.subf (math.fma (clamp %x, -127, 127), 1, 1.5 * 2**23), 1.5 * 2**23) {in_range} : i8
    """

    tests_data: bool = True

    def run(self, function: func.FuncOp) -> None:
        intervals, demand = Intervals(), cache(lambda: Demand(function)) if self.tests_data else None
        found = [op for op in walk(function, *_TO_INTEGER, *ROUNDINGS) if _lanes(op) >= FEWEST_SE_LANES]
        # Conversions first, since they take their roundings with them. `canonicalize` erases what they leave.
        for op in sorted(found, key=lambda each: type(each) in ROUNDINGS):
            with before(op):
                new = _rounded(op) if type(op) in ROUNDINGS else _as_bytes(op, intervals, demand)
            if new is not None:
                redirect(op.result, new)
        for op in walk(function, arith.MinNumFOp, arith.CmpFOp):
            with before(op):
                new = _settled(op, intervals) if _lanes(op) >= FEWEST_SE_LANES else None
            if new is not None:
                redirect(op.result, new)


def _lanes(op: ir.OpView) -> int:
    return prod(shape_of(op.result.type))


def _settled(op: arith.MinNumFOp | arith.CmpFOp, intervals: Intervals) -> ir.Value | None:
    """A conversion to FP8 saturates and tests for a NaN, which is needless after the kernel's own clamp."""
    if isinstance(op, arith.CmpFOp):
        is_test = op.lhs == op.rhs and predicate_of(op) == "une"
        return _number(0, op.result) if is_test and not intervals[op.lhs].nan else None
    most = constant_of(op.rhs)
    return op.lhs if most and not intervals[op.lhs].nan and intervals[op.lhs].high <= most else None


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


def _as_bytes(op: ir.OpView, intervals: Intervals, demand: Callable[[], Demand] | None) -> ir.Value | None:
    if not (is_integer(op.out.type, 8) and is_se_float(op.in_.type)):
        return None
    kind, x = _under_rounding(op.in_) or (math.TruncOp, op.in_)
    if _fits(op, intervals):
        return _directly(kind, (kind is math.RoundEvenOp and _under_saturation(x)) or x)
    if _lanes(op) < FEWEST_FOR_MANY_STEPS or not is_fp32(x.type):
        return None
    if kind is math.TruncOp and isinstance(op, arith.FPToUIOp):
        return None
    hopes, known = Hopes(), intervals[op.in_]
    is_inside = _fits(op, hopes) and reduce(both, map(_is_in_byte, hopes.limits), True)
    if is_inside is False and kind is math.TruncOp and demand is not None and _lanes(op) >= FEWEST_TESTED:
        is_inside = _is_small(x, demand().get(op.out, ()))

    def wrapping() -> list[ir.Value]:
        least, most = _LIMITS[type(op)]
        inside = x
        if known.nan or not known.within(least, most):  # a NaN becomes the least, whose low byte is zero
            inside = arith.minnumf(arith.maxnumf(x, _number(least, x)), _number(most, x))
        return [_low_byte(_raised(kind, inside))]

    return branch(is_inside, lambda: [_directly(kind, x)], wrapping, [op.out.type])[0]


def _fits(op: ir.OpView, intervals: Intervals) -> bool:
    known = intervals[op.in_]
    return max(_LIMITS[type(op)][0], -128) - 1 < known.low and known.high < 128


def _is_in_byte(x: ir.Value) -> Flag:
    return both(build.compare("oge", x, _number(-128, x)), build.compare("ole", x, _number(127, x)))


def _is_small(x: ir.Value, used: Box) -> Flag:
    """Whether the SE would saturate none of the lanes that are used. The others may not even be there to load."""
    size = math.absf(x)
    for axis, count in used:
        live = mtia.Prefix(count=count, axis=axis, out=with_element(x.type, integer(1))).out
        size = arith.select(live, size, _number(0, x))
    largest = reduced_to_scalar(size, arith.maxnumf)
    return build.compare("olt", largest, _number(128, largest))


def _directly(kind: type, x: ir.Value) -> ir.Value:
    if kind is math.RoundOp:  # round(x) = trunc(2 * x - trunc(x))
        return _truncated(_fused(x, 2, arith.sitofp(x.type, _truncated(arith.negf(x)))))
    return _truncated(x if kind is math.TruncOp else arith.subf(_raised(kind, x), _number(MIDDLE, x)))


def _low_byte(raised: ir.Value) -> ir.Value:
    words = arith.bitcast(with_element(raised.type, integer(32)), raised)
    return arith.trunci(with_element(raised.type, integer(8)), words)


def _under_rounding(value: ir.Value) -> tuple[type, ir.Value] | None:
    """The rounding that gives `value`, and what it rounds. min(round(x), n) = round(min(x, n)) for a whole n."""
    op = owner_of(value)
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
    """MIDDLE plus the rounded x, while that is below 2**21."""
    if kind is math.RoundOp:  # one step away from zero, and then less than one back, so that nothing is a tie
        return _fused(_fused(x, 2.0**-24 + 2.0**-47, x), 1 - 2.0**-24, MIDDLE)
    if kind is math.TruncOp:  # modulo 256, and below 2**15: a byte can count the multiples of 256, then that of 128
        for step in (256, 128):
            count = arith.sitofp(x.type, _truncated(arith.mulf(x, _number(1 / step, x))))
            x = _fused(count, -step, x)
        return _fused(count, 128, _fused(arith.sitofp(x.type, _truncated(x)), 1, MIDDLE))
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
    if not is_fp32(x.type) or _lanes(op) < FEWEST_FOR_MANY_STEPS:
        return None
    if all(is_a(each, *_TO_INTEGER) or _is_unused(each) for each in users(op.result)):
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
