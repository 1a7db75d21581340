from dataclasses import dataclass

from mtiac.dialects import mtia
from mtiac.dialects.edit import replace
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, blocks_of, body_of, is_available, ops_in, owner_of, producer, walk
from mtiac.dialects.views import read_buffers, written_buffer
from mtiac.passes.analysis.aliases import ORDERED, conflict
from mtiac.passes.base import Pass

# A longer body would only spill vector registers.
MOST_OPERATIONS = 400


@dataclass(frozen=True)
class FuseLanes(Pass):
    """Merges loops of the vector core that have one shape, and passes values between them in registers.

    Before:
        mtia.lanes %n { mtia.write %t[i], f(i) }
        mtia.lanes %n { mtia.write %y[i], g(mtia.read %t[i]) }
    After:
        mtia.lanes %n { %v = f(i); mtia.write %t[i], %v; mtia.write %y[i], g(%v) }
    """

    def run(self, function: ir.Operation) -> None:
        for block in [block for op in walk(function) if op.name != "mtia.lanes" for block in blocks_of(op)]:
            earlier: list[_Touches] = []
            for op in ops_in(block):
                if op.name == "mtia.lanes" and (host := _host_for(op, earlier)) is not None:
                    _merge(earlier[host].op, op)
                    earlier[host] = _Touches(earlier[host].op)
                elif (touches := _Touches(op)).read or touches.written or touches.accesses:
                    earlier.append(touches)


class _Touches:
    """The buffers and global memory that an operation uses, with all that is inside it."""

    def __init__(self, op: ir.Operation) -> None:
        self.op, self.inside = op, walk(op)
        self.read = {buffer for each in self.inside for buffer in read_buffers(each)}
        self.written = {buffer for each in self.inside if (buffer := written_buffer(each)) is not None}
        self.accesses = [each for each in self.inside if each.name in ORDERED]

    def is_ordered_with(self, later: "_Touches") -> bool:
        """By anything but the buffers that this writes and `later` reads."""
        overwrites = later.written & (self.read | self.written)
        return bool(overwrites) or any(conflict(each, self.accesses) for each in later.accesses)


def _host_for(loop: ir.Operation, earlier: list[_Touches]) -> int | None:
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
    first, second = host.op, guest.op
    if first.name != "mtia.lanes" or list(first.operands) != list(second.operands):
        return False
    both = host.inside + guest.inside
    if attribute_of(first, "shape") != attribute_of(second, "shape") or len(both) > MOST_OPERATIONS:
        return False
    # A loop that cannot be vectorised would slow the other down.
    if any(op.name in (*mtia.ATOMIC_OPS, *mtia.COMMAND_OPS) or op.name.startswith("scf.") for op in both):
        return False
    reads = [op for op in guest.inside if op.name == "mtia.read" and op.operands[0] in host.written]
    return all(_feeding_write(first, read) for read in reads) and _operands_to_move(first, guest) is not None


def _feeding_write(host: ir.Operation, read: ir.Operation) -> ir.Operation | None:
    writes = [op for op in walk(host, "mtia.write") if op.operands[0] == read.operands[0]]
    same = len(writes) == 1 and writes[0].operands[2].type == read.result.type
    return writes[0] if same and _same_formula(writes[0].operands[1], read.operands[1]) else None


def _same_formula(first: ir.Value, second: ir.Value) -> bool:
    """Whether two offsets are the same function of their loops' indices."""
    left, right = producer(first), producer(second)
    if first == second:
        return True
    if left is None and right is None:
        indices = all(owner_of(each).name == "mtia.lanes" for each in (first, second))
        return indices and ir.BlockArgument(first).arg_number == ir.BlockArgument(second).arg_number
    if left is None or right is None or left.name != right.name or left.name not in ("arith.addi", "arith.muli"):
        return False
    return all(map(_same_formula, left.operands, right.operands))


def _operands_to_move(host: ir.Operation, guest: _Touches) -> list[ir.Operation] | None:
    """What must come up with the guest, in order; None if something it uses cannot."""
    inside = set(guest.inside)
    moved: dict[ir.Operation, None] = {}

    def bring(value: ir.Value) -> bool:
        op = producer(value)
        if op is None or op in inside or op in moved or is_available(value, host):
            return True
        movable = op.name == "mtia.alloc" or op.name.startswith("arith.")
        if not (movable and all(map(bring, op.operands))):
            return False
        moved[op] = None
        return True

    return list(moved) if all(bring(each) for op in guest.inside for each in op.operands) else None


def _merge(host: ir.Operation, guest: ir.Operation) -> None:
    for op in _operands_to_move(host, _Touches(guest)) or ():
        op.move_before(host)
    forwarded = [(read, _feeding_write(host, read)) for read in walk(guest, "mtia.read")]
    for old, new in zip(body_of(guest).arguments, body_of(host).arguments, strict=True):
        old.replace_all_uses_with(new)
    end = ops_in(body_of(host))[-1]
    for op in ops_in(body_of(guest))[:-1]:
        op.move_before(end)
    guest.erase()
    for read, write in forwarded:
        if write is not None:
            replace(read, [write.operands[2]])
