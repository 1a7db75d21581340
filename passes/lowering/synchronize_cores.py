from dataclasses import dataclass

from mtiac.dialects import build, mtia
from mtiac.dialects.edit import before, replace
from mtiac.dialects.ints import Int, flag_value
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import ancestors, attribute_of, block_of, owner_of, walk
from mtiac.dialects.views import accesses_of, buffer_bytes
from mtiac.passes.base import Pass
from mtiac.target.registers import AMOUNT, LOCAL_BASE, RANGE, Control


@dataclass(frozen=True)
class SynchronizeCores(Pass):
    """Makes a core wait for its commands before it touches a buffer itself, and gives its accesses addresses.

    The wait goes outside every loop that has no command on that buffer.

    Before:
        mtia.dma_in %x; mtia.lanes { mtia.read %x, %offset }
    After:
        mtia.dma_in %x; %base = mtia.read_control {register = "CB_FRONT"}; mtia.lanes { mtia.load %base + %offset }
    """

    def run(self, function: ir.Operation) -> None:
        buffers = [op.result for op in walk(function, "mtia.scratch", "mtia.spill", "mtia.front", "mtia.back")]
        commands = {each: [op for op in accesses_of(each) if op.name in mtia.COMMAND_OPS] for each in buffers}
        busy = [_bytes_of(each) for each in buffers if commands[each] and owner_of(each).name == "mtia.scratch"]
        position = {op: number for number, op in enumerate(walk(function))}
        for buffer in buffers:
            own = sorted(
                (op for op in accesses_of(buffer) if op.name not in mtia.COMMAND_OPS), key=position.__getitem__
            )
            for anchor, ops in _stretches(buffer, own, commands[buffer], position).items():
                with before(anchor):
                    base = _acquire(buffer, any(op.name == "mtia.write" for op in ops), busy)
                for op in ops:
                    with before(op):
                        results = _access(op, base)
                    replace(op, results)


def _bytes_of(scratch: ir.Value) -> range:
    offset = attribute_of(owner_of(scratch), "offset")
    return range(offset, offset + buffer_bytes(scratch))


def _stretches(
    buffer: ir.Value, own: list[ir.Operation], commands: list[ir.Operation], position: dict[ir.Operation, int]
) -> dict[ir.Operation, list[ir.Operation]]:
    """The core's own accesses, grouped under the operation in front of which one wait serves them all."""
    home, around_commands = block_of(buffer), {each for op in commands for each in ancestors(op)}
    stretches: dict[ir.Operation, list[ir.Operation]] = {}
    previous = None
    for op in own:
        anchor = op
        while anchor.block != home and anchor.parent not in around_commands:
            anchor = anchor.parent
        if previous is not None and previous.block == anchor.block:
            between = range(position[previous], position[anchor])
            anchor = anchor if any(position[each] in between for each in commands) else previous
        stretches.setdefault(anchor, []).append(op)
        previous = anchor
    return stretches


def _wait(select: Control, word: int, register: Control) -> Int:
    build.create("mtia.write_control", [Int(word).value], register=select.name)
    return Int(build.value("mtia.read_control", [], build.integer(64), register=register.name))


def _acquire(buffer: ir.Value, writes: bool, busy: list[range]) -> Int:
    """Waits until the core may use a buffer, and gives its address."""
    place = owner_of(buffer)
    if place.name == "mtia.spill":  # commands on spilled buffers finish before the core goes on
        return Int.of(place.operands[0])
    if place.name != "mtia.scratch":
        amount = AMOUNT.pack(cb=attribute_of(place, "cb"), bytes=buffer_bytes(buffer))
        return _wait(Control.CB_SELECT, amount, Control.CB_FRONT if place.name == "mtia.front" else Control.CB_BACK)
    mine = _bytes_of(buffer)
    if any(mine.start < each.stop and each.start < mine.stop for each in busy):
        word = RANGE.pack(offset=mine.start, bytes=len(mine))
        _wait(Control.SCRATCH_SELECT, word, Control.SCRATCH_WRITE if writes else Control.SCRATCH_READ)
    return Int(LOCAL_BASE + mine.start)


def _access(op: ir.Operation, base: Int) -> list[ir.Value]:
    if op.name == "mtia.wait":
        return []
    address = (base + Int.of(op.operands[1])).value
    if op.name == "mtia.write":
        return list(build.create("mtia.store", [address, op.operands[2], flag_value(True)]).results)
    return [build.value("mtia.load", [address, flag_value(True), build.constant(0, op.result.type)])]
