from mtiac.dialects import mtia
from mtiac.ir.ints import Int
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import LOOPS, blocks_of, is_available, ops_in, walk
from mtiac.passes.base import Pass
from mtiac.target.registers import Register

Slot = tuple[int, Register]  # of a context
# What registers hold. One that is absent still has the zero it started with, and None is unknown.
Known = dict[Slot, Int | None]


class HoistRegisters(Pass):
    """Writes a register only when its value changes, and before a loop if it does not change inside.

    Before:
        scf.for { mtia.set %c64 {register = "SIZE0"}; mtia.set %address {register = "ADDRESS"}; mtia.issue }
    After:
        mtia.set %c64 {register = "SIZE0"}
        scf.for { mtia.set %address {register = "ADDRESS"}; mtia.issue }

    It relies on every issue being preceded by writes to all the registers that it reads, as `encode-commands` has it.
    """

    def run(self, function: func.FuncOp) -> None:
        _visit(function.entry_block, {})


def _slot(op: mtia.Set) -> Slot:
    return op.context, op.register


def _visit(block: ir.Block, known: Known) -> None:
    for op in ops_in(block):
        if isinstance(op, mtia.Set):
            _drop_if_known(op, known)
        elif isinstance(op, LOOPS):
            changing = _hoist(op, known)
            known |= changing
            for inner in blocks_of(op):
                _visit(inner, dict(known))
        elif len(op.regions):
            arms = [dict(known) for _ in op.regions]
            for inner, arm in zip(blocks_of(op), arms, strict=False):
                _visit(inner, arm)
            for slot in {slot for arm in arms for slot in arm}:
                values = {arm.get(slot, Int(0)) for arm in arms}
                known[slot] = values.pop() if len(values) == 1 else None


def _drop_if_known(write: mtia.Set, known: Known) -> None:
    slot, value = _slot(write), Int.of(write.value)
    if value == known.get(slot, Int(0)):
        write.erase()
    known[slot] = value


def _hoist(loop: ir.OpView, known: Known) -> Known:
    """Sets before the loop what it keeps constant, and gives the registers that it changes."""
    writes: dict[Slot, list[mtia.Set]] = {}
    for op in walk(loop, mtia.Set):
        writes.setdefault(_slot(op), []).append(op)
    changing: Known = {}
    for slot, (first, *others) in writes.items():
        value = first.value
        if is_available(value, loop) and all(each.value == value for each in others):
            first.move_before(loop)
            _drop_if_known(first, known)
        else:
            changing[slot] = None
    return changing
