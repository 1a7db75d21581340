from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.edit import after, before
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, body_of, constant_of, is_available, producer, walk
from mtiac.passes.base import Pass
from mtiac.target.registers import STEPS, Register

# Setting a step up and clearing it costs as much as this many writes.
FEWEST_ITERATIONS = 4


@dataclass(frozen=True)
class StepRegisters(Pass):
    """Lets the Command Processor advance the offsets and addresses that move evenly through a loop.

    Before:
        scf.for %i = 0 to %n { mtia.set %base + %i * 256 {register = "OUT_AT"}; mtia.issue }
    After:
        mtia.set %base {register = "OUT_AT"}; mtia.set 256 {register = "OUT_STEP"}
        scf.for %i = 0 to %n { mtia.issue {step = true} }
        mtia.set 0 {register = "OUT_STEP"}
    """

    def run(self, function: ir.Operation) -> None:
        for loop in walk(function, "scf.for"):
            start, stop, step = map(constant_of, list(loop.operands)[:3])
            if None not in (start, stop, step) and len(range(start, stop, step)) < FEWEST_ITERATIONS:
                continue
            by_context: dict[int, list[ir.Operation]] = {}
            for op in walk(loop, "mtia.set", "mtia.issue"):
                by_context.setdefault(attribute_of(op, "context"), []).append(op)
            for *writes, issue in by_context.values():
                names = [op.name for op in (*writes, issue) if op.parent == loop]
                if names == ["mtia.set"] * len(writes) + ["mtia.issue"]:
                    for write in writes:
                        _step(loop, write, issue)


def _step(loop: ir.Operation, write: ir.Operation, issue: ir.Operation) -> None:
    register, context = Register[attribute_of(write, "register")], attribute_of(write, "context")
    with before(loop):
        line = _line(write.operands[0], loop) if register in STEPS else None
        if line is None:
            return
        build.create("mtia.set", [line[0].value], context=context, register=register.name)
        build.create("mtia.set", [line[1].value], context=context, register=STEPS[register].name)
    with after(loop):
        build.create("mtia.set", [Int(0).value], context=context, register=STEPS[register].name)
    issue.attributes["step"] = build.attribute(True)
    write.erase()


def _line(value: ir.Value, loop: ir.Operation) -> tuple[Int, Int] | None:
    """An i64's value in the first iteration, and what it grows by in each."""
    if is_available(value, loop):
        return Int.of(value), Int(0)
    if value == body_of(loop).arguments[0]:
        return Int.of(loop.operands[0]), Int.of(loop.operands[2])
    op = producer(value, "arith.addi", "arith.muli")
    left, right = (None, None) if op is None else (_line(each, loop) for each in op.operands)
    if op is None or left is None or right is None:
        return None
    if op.name == "arith.addi":
        return left[0] + right[0], left[1] + right[1]
    return (left[0] * right[0], left[1] * right[0] + left[0] * right[1]) if 0 in (left[1], right[1]) else None
