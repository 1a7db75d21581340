"""Parts a block's start from its lanes under a division, which leaves a scalar and a constant pattern."""

from mtiac.dialects import tt
from mtiac.ir.control import when
from mtiac.ir.edit import recreate
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir, scf
from mtiac.ir.query import constant_of, is_a, owner_of, predicate_of, producer, users
from mtiac.ir.types import element_of, is_bool, is_tensor, shape_of
from mtiac.passes.analysis.layout import is_uniform, look_through
from mtiac.passes.analysis.numbers import Numbers
from mtiac.passes.analysis.ranges import Ranges
from mtiac.passes.analysis.strides import REMAINDERS, period_of
from mtiac.passes.building import commands
from mtiac.passes.building.tensors import placed, scalar_of, splat

PERIODIC = (arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp, *REMAINDERS, arith.XOrIOp)
_OVERFLOW = "an index overflows before it is divided; make it 64 bits wide with .to(tl.int64) before multiplying"


def divided_apart(op: ir.OpView, numbers: Numbers, is_index: bool) -> ir.Value | None:
    """(s + n) / p = s / p + n / p, (s + n) % p = n % p and (s + n) ^ c = s + (n ^ c), where the period divides s.

    A signed division needs s not to be negative. If only an overflow could make it so, and the result `is_index` of
    memory, the launch stops there.
    """
    period = _period(op) if is_tensor(op.result) and not is_bool(op.result.type) else None
    if not period or period & period - 1:
        return None
    if (parts := _start_and_lanes(op.lhs, numbers)) is None:
        return _before_wrapping(op, period, numbers, is_index)
    (start, lanes), ranges = parts, Ranges()
    known, rise = ranges.of(start), int(numbers[lanes].max())
    fits = 2**known.zeros > rise or (known.low >= 0 and ranges.can_rise(start, rise))
    if numbers[lanes].min() < 0 or 2**known.zeros < period or not fits or constant_of(start) is not None:
        return None
    ignores_sign = isinstance(op, arith.RemSIOp) and {*map(_tests_for_zero, users(op.result))} == {True}
    if known.low < 0 and isinstance(op, arith.DivSIOp | arith.RemSIOp) and not ignores_sign:  # they round toward zero
        if not (is_index and _counts_up(start)):
            return None
        with when(Int.of(start) < 0):
            commands.trap(_OVERFLOW)
    within = recreate(op, [lanes, op.rhs], [lanes.type]).result
    if isinstance(op, REMAINDERS):
        return within
    first = Int.of(start).cast(element_of(lanes.type))
    if not isinstance(op, arith.XOrIOp):
        first = recreate(op, [first, scalar_of(op.rhs)], [first.type]).result
    return arith.addi(splat(first, shape_of(lanes.type)), within)


def _before_wrapping(op: ir.OpView, period: int, numbers: Numbers, is_index: bool) -> ir.Value | None:
    """x % m % p = x % p and x % m / p = x / p % (m / p), where p divides m."""
    inner, axes = look_through(op.lhs)
    wrapping, shape = producer(inner, arith.RemSIOp), shape_of(op.result.type)
    if wrapping is None or not is_a(op, arith.DivSIOp, arith.RemSIOp) or not is_uniform(wrapping.rhs):
        return None
    if 2 ** Ranges().of(wrapping.rhs).zeros < period:
        return None
    unwrapped = recreate(op, [placed(wrapping.lhs, axes, shape), op.rhs], [op.result.type])
    if (parted := divided_apart(unwrapped, numbers, is_index)) is None or isinstance(op, arith.RemSIOp):
        return parted
    return arith.remsi(parted, splat(arith.divsi(scalar_of(wrapping.rhs), scalar_of(op.rhs)), shape))


def _period(op: ir.OpView) -> int | None:
    if not isinstance(op, arith.XOrIOp):
        return period_of(op)
    flipped = constant_of(op.rhs) or 0
    return int(2 ** flipped.bit_length()) if flipped > 0 else None


def _tests_for_zero(op: ir.OpView) -> bool:
    return isinstance(op, arith.CmpIOp) and predicate_of(op) in ("eq", "ne") and constant_of(op.rhs) == 0


def _start_and_lanes(value: ir.Value, numbers: Numbers) -> tuple[ir.Value, ir.Value] | None:
    """A scalar, and the known lanes that are added to it."""
    op = owner_of(value)
    if isinstance(op, arith.AddIOp):
        pairs = ((op.lhs, op.rhs), (op.rhs, op.lhs))
        return next(((scalar_of(a), b) for a, b in pairs if is_uniform(a) and numbers[b] is not None), None)
    if is_a(op, tt.Rearrangement, arith.ExtSIOp) and (parts := _start_and_lanes(next(iter(op.operands)), numbers)):
        return parts[0], recreate(op, [parts[1]], [value.type]).result
    return None


def _counts_up(value: ir.Value) -> bool:
    """Whether only an overflow could make it negative."""
    match op := producer(value):
        case arith.DivSIOp() if producer(op.rhs, arith.MinSIOp):  # the height of a band of tiles, as in a product
            return _counts_up(op.lhs)
        case arith.AddIOp() | arith.MulIOp() | arith.DivSIOp() | arith.ExtSIOp():
            return all(map(_counts_up, op.operands))
        case arith.RemSIOp():
            return _counts_up(op.lhs)
        case None if isinstance(loop := owner_of(value), scf.ForOp):
            return value == loop.induction_variable and all(map(_counts_up, (loop.lowerBound, loop.step)))
    return Ranges().of(value).low >= 0
