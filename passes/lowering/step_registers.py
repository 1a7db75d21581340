from functools import cache

from mtiac.dialects import mtia
from mtiac.ir.edit import after, before
from mtiac.ir.flow import deciding
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import constant_of, is_available, parent_of, producer, walk
from mtiac.passes.base import Pass
from mtiac.target.registers import STEPS

# Setting a step up and clearing it costs as much as this many writes.
FEWEST_ITERATIONS = 4

Line = tuple[Int, Int]  # an i64's value in a loop's first iteration, and what it grows by in each


class StepRegisters(Pass):
    """Lets the Command Processor advance the offsets and addresses that move evenly through a loop.

    Before:
        scf.for %i = 0 to %n { mtia.set %base + %i * 256 {register = "OUT_AT"}; mtia.issue }
    After:
        mtia.set %base {register = "OUT_AT"}; mtia.set 256 {register = "OUT_STEP"}
        scf.for %i = 0 to %n { mtia.issue {step = true} }
        mtia.set 0 {register = "OUT_STEP"}
    """

    def run(self, function: func.FuncOp) -> None:
        for loop in walk(function, scf.ForOp):
            start, stop, step = map(constant_of, deciding(loop))
            if None not in (start, stop, step) and len(range(start, stop, step)) < FEWEST_ITERATIONS:
                continue
            by_context: dict[int, list[ir.OpView]] = {}
            for op in walk(loop, mtia.Set, mtia.Issue):
                by_context.setdefault(op.context, []).append(op)
            for *writes, issue in by_context.values():
                kinds = [type(op) for op in (*writes, issue) if parent_of(op) == loop]
                if kinds == [mtia.Set] * len(writes) + [mtia.Issue]:
                    for write in writes:
                        _step(loop, write, issue)


def _step(loop: scf.ForOp, write: mtia.Set, issue: mtia.Issue) -> None:
    with before(loop):
        line = _line(write.value, loop) if write.register in STEPS else None
        if line is None:
            return
        write.like(value=line[0])
        write.like(value=line[1], register=STEPS[write.register])
    with after(loop):
        write.like(value=0, register=STEPS[write.register])
    issue.step = True
    write.erase()


def _line(written: ir.Value, loop: scf.ForOp) -> Line | None:
    @cache
    def line_of(value: ir.Value) -> Line | None:
        if is_available(value, loop):
            return Int.of(value), Int(0)
        if value == loop.induction_variable:
            return Int.of(loop.lowerBound), Int.of(loop.step)
        op = producer(value, arith.AddIOp, arith.MulIOp)
        left, right = (None, None) if op is None else (line_of(op.lhs), line_of(op.rhs))
        if left is None or right is None:
            return None
        if isinstance(op, arith.AddIOp):
            return left[0] + right[0], left[1] + right[1]
        return (left[0] * right[0], left[1] * right[0] + left[0] * right[1]) if 0 in (left[1], right[1]) else None

    return line_of(written)
