from functools import cache

from mtiac.dialects import mtia
from mtiac.ir.edit import redirect, replace
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import (
    CONTROL_FLOW,
    blocks_of,
    dialect_of,
    is_a,
    is_available,
    ops_in,
    owner_of,
    producer,
    terminator_of,
    walk,
)
from mtiac.passes.analysis.aliases import ORDERED, conflict
from mtiac.passes.analysis.buffers import read_buffers, written_buffer
from mtiac.passes.base import Pass

# A longer body would only spill vector registers.
MOST_OPERATIONS = 400


class FuseLanes(Pass):
    """Merges loops of the vector core that have one shape, and passes values between them in registers.

    Before:
        mtia.lanes %n { mtia.write %t[i], f(i) }
        mtia.lanes %n { mtia.write %y[i], g(mtia.read %t[i]) }
    After:
        mtia.lanes %n { %v = f(i); mtia.write %t[i], %v; mtia.write %y[i], g(%v) }
    """

    def run(self, function: func.FuncOp) -> None:
        for block in [block for op in walk(function) if not isinstance(op, mtia.Lanes) for block in blocks_of(op)]:
            earlier: list[_Touches] = []
            for op in ops_in(block):
                if isinstance(op, mtia.Lanes) and (host := _host_for(op, earlier)) is not None:
                    _merge(earlier[host].op, op)
                    earlier[host] = _Touches(earlier[host].op)
                elif (touches := _Touches(op)).read or touches.written or touches.accesses:
                    earlier.append(touches)


class _Touches:
    """The buffers and global memory that an operation uses, with all that is inside it."""

    def __init__(self, op: ir.OpView) -> None:
        self.op, self.inside = op, walk(op)
        self.read = {buffer for each in self.inside for buffer in read_buffers(each)}
        self.written = {buffer for each in self.inside if (buffer := written_buffer(each)) is not None}
        self.accesses = [each for each in self.inside if is_a(each, *ORDERED)]

    def is_ordered_with(self, later: "_Touches") -> bool:
        """By anything but the buffers that this writes and `later` reads."""
        overwrites = later.written & (self.read | self.written)
        return bool(overwrites) or any(conflict(each, self.accesses) for each in later.accesses)


def _host_for(loop: ir.OpView, earlier: list[_Touches]) -> int | None:
    """The nearest loop that `loop` can move up to and join."""
    mine = _Touches(loop)
    for position in reversed(range(len(earlier))):
        other = earlier[position]
        if other.is_ordered_with(mine):
            return None
        if _can_join(other, mine):
            return position
        if other.written & mine.read:
            return None
    return None


def _can_join(host: _Touches, guest: _Touches) -> bool:
    first, second, both = host.op, guest.op, host.inside + guest.inside
    if not isinstance(first, mtia.Lanes) or (first.sizes, first.shape) != (second.sizes, second.shape):
        return False
    # A loop that cannot be vectorised would slow the other down.
    if len(both) > MOST_OPERATIONS or any(is_a(op, mtia.Atomic, mtia.Command, *CONTROL_FLOW) for op in both):
        return False
    reads = [op for op in guest.inside if isinstance(op, mtia.Read) and op.buffer in host.written]
    return all(_feeding_write(first, read) for read in reads) and _operands_to_move(first, guest) is not None


def _feeding_write(host: mtia.Lanes, read: mtia.Read) -> mtia.Write | None:
    match [op for op in walk(host, mtia.Write) if op.buffer == read.buffer]:
        case [write] if write.value.type == read.out.type and _same_formula(write.offset, read.offset):
            return write
    return None


def _in_a_register(host: mtia.Lanes, read: mtia.Read) -> ir.Value | None:
    """The lane that a later loop reads, if `host` has written or read it."""
    if (write := _feeding_write(host, read)) is not None:
        return write.value
    alike = (op for op in walk(host, mtia.Read) if op.buffer == read.buffer and op.out.type == read.out.type)
    return next((op.out for op in alike if _same_formula(op.offset, read.offset)), None)


def _same_formula(*offsets: ir.Value) -> bool:
    """Whether two offsets are the same function of their loops' indices."""

    @cache
    def same(first: ir.Value, second: ir.Value) -> bool:
        if first == second:
            return True
        match producer(first), producer(second):
            case None, None:
                indices = all(isinstance(owner_of(each), mtia.Lanes) for each in (first, second))
                return indices and ir.BlockArgument(first).arg_number == ir.BlockArgument(second).arg_number
            case arith.AddIOp(lhs=a, rhs=b), arith.AddIOp(lhs=c, rhs=d):
                return same(a, c) and same(b, d)
            case arith.MulIOp(lhs=a, rhs=b), arith.MulIOp(lhs=c, rhs=d):
                return same(a, c) and same(b, d)
        return False

    return same(*offsets)


def _operands_to_move(host: ir.OpView, guest: _Touches) -> list[ir.OpView] | None:
    """What must come up with the guest, in order; None if something it uses cannot."""
    inside = set(guest.inside)
    moved: dict[ir.OpView, None] = {}

    def bring(value: ir.Value) -> bool:
        op = producer(value)
        if op is None or op in inside or op in moved or is_available(value, host):
            return True
        movable = isinstance(op, mtia.Alloc) or dialect_of(op) == "arith"
        if not (movable and all(map(bring, op.operands))):
            return False
        moved[op] = None
        return True

    return list(moved) if all(bring(each) for op in guest.inside for each in op.operands) else None


def _merge(host: mtia.Lanes, guest: mtia.Lanes) -> None:
    for op in _operands_to_move(host, _Touches(guest)) or ():
        op.move_before(host)
    forwarded = [(read, _in_a_register(host, read)) for read in walk(guest, mtia.Read)]
    for old, new in zip(guest.body.arguments, host.body.arguments, strict=True):
        redirect(old, new)
    end = terminator_of(host.body)
    for op in ops_in(guest.body)[:-1]:
        op.move_before(end)
    guest.erase()
    for read, value in forwarded:
        if value is not None:
            replace(read, [value])
