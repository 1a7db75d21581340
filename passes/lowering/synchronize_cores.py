from mtiac.dialects import mtia
from mtiac.dialects.mtia import accesses_of, buffer_bytes
from mtiac.ir import build
from mtiac.ir.edit import before, replace
from mtiac.ir.ints import Int, flag_value
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import ancestors, block_around, block_of, parent_of, walk
from mtiac.ir.types import integer
from mtiac.passes.base import Pass
from mtiac.target.registers import AMOUNT, LOCAL_BASE, RANGE, Control


class SynchronizeCores(Pass):
    """Makes a core wait for its commands before it touches a buffer itself, and gives its accesses addresses.

    The wait goes outside every loop that has no command on that buffer.

    Before:
        mtia.dma_in %x; mtia.lanes { mtia.read %x, %offset }
    After:
        mtia.dma_in %x; %base = mtia.read_control {register = "CB_FRONT"}; mtia.lanes { mtia.load %base + %offset }
    """

    def run(self, function: func.FuncOp) -> None:
        places = walk(function, mtia.Scratch, mtia.Spill, mtia.Slot)
        issued = {each: [op for op in accesses_of(each.out) if isinstance(op, mtia.Command)] for each in places}
        busy = [_bytes_of(each) for each in places if issued[each] and isinstance(each, mtia.Scratch)]
        position = {op: number for number, op in enumerate(walk(function))}
        for place in places:
            own = [op for op in accesses_of(place.out) if not isinstance(op, mtia.Command)]
            own.sort(key=position.__getitem__)
            for anchor, ops in _stretches(place.out, own, issued[place], position).items():
                with before(anchor):
                    base = _acquire(place, any(isinstance(op, mtia.Write) for op in ops), busy)
                for op in ops:
                    with before(op):
                        results = _access(op, base)
                    replace(op, results)


def _bytes_of(scratch: mtia.Scratch) -> range:
    return range(scratch.offset, scratch.offset + buffer_bytes(scratch.out))


def _stretches(
    buffer: ir.Value, own: list[ir.OpView], commands: list[ir.OpView], position: dict[ir.OpView, int]
) -> dict[ir.OpView, list[ir.OpView]]:
    """The core's own accesses, grouped under the operation in front of which one wait serves them all."""
    home, around_commands = block_of(buffer), {each for op in commands for each in ancestors(op)}
    stretches: dict[ir.OpView, list[ir.OpView]] = {}
    previous = None
    for op in own:
        anchor, outer, may_rise = op, op, not isinstance(op, mtia.Wait)
        while may_rise and block_around(outer) != home and (outer := parent_of(outer)) not in around_commands:
            anchor = anchor if isinstance(outer, scf.IfOp) else outer  # a branch that is not taken waits for nothing
        if previous is not None and block_around(previous) == block_around(anchor):
            between = range(position[previous], position[anchor])
            anchor = anchor if any(position[each] in between for each in commands) else previous
        stretches.setdefault(anchor, []).append(op)
        previous = anchor
    return stretches


def _wait(select: Control, word: int, register: Control) -> Int:
    mtia.WriteControl(value=word, register=select)
    return Int(mtia.ReadControl(register=register, out=integer(64)).out)


def _acquire(place: mtia.Scratch | mtia.Spill | mtia.Slot, writes: bool, busy: list[range]) -> Int:
    """Waits until the core may use a buffer, and gives its address."""
    match place:
        case mtia.Spill():  # commands on spilled buffers finish before the core goes on
            return Int.of(place.address)
        case mtia.Slot():
            end = Control.CB_FRONT if isinstance(place, mtia.Front) else Control.CB_BACK
            return _wait(Control.CB_SELECT, AMOUNT.pack(cb=place.cb, bytes=buffer_bytes(place.out)), end)
    mine = _bytes_of(place)
    if any(mine.start < each.stop and each.start < mine.stop for each in busy):
        word = RANGE.pack(offset=mine.start, bytes=len(mine))
        _wait(Control.SCRATCH_SELECT, word, Control.SCRATCH_WRITE if writes else Control.SCRATCH_READ)
    return Int(LOCAL_BASE + mine.start)


def _access(op: mtia.Read | mtia.Write | mtia.Wait, base: Int) -> list[ir.Value]:
    if isinstance(op, mtia.Wait):
        return []
    address, live = (base + Int.of(op.offset)).value, flag_value(True)
    if isinstance(op, mtia.Write):
        mtia.Store(address=address, value=op.value, mask=live)
        return []
    return [mtia.Load(address=address, mask=live, other=build.constant(0, op.out.type), out=op.out.type).out]
