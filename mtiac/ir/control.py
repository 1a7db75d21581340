"""Building `scf` loops and branches as `with` blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from mtiac.ir import build
from mtiac.ir.ints import Flag, Int, flag_value
from mtiac.ir.mlir import ir, scf
from mtiac.ir.types import types_of


def new_block(op: ir.OpView, region: int = 0, types: Sequence[ir.Type] = ()) -> ir.Block:
    return ir.Block.create_at_start(op.regions[region], list(types), [op.location] * len(types))


def new_for(start: ir.Value, stop: ir.Value, step: ir.Value, carried: Sequence[ir.Value] = ()) -> scf.ForOp:
    """With an empty body. Upstream's constructor would leave the counter without a location."""
    op = build.create("scf.for", [start, stop, step, *carried], types_of(carried), 1)
    new_block(op, 0, types_of([start, *carried]))
    return op


def new_while(carried: Sequence[ir.Value]) -> tuple[scf.WhileOp, ir.Block, ir.Block]:
    """With an empty test and an empty body, which both take what it carries."""
    op = scf.WhileOp(types := types_of(carried), carried)
    return op, new_block(op, 0, types), new_block(op, 1, types)


@contextmanager
def loop(stop: int | Int, step: int | Int = 1, start: int | Int = 0) -> Iterator[Int]:
    """`for i in range(start, stop, step)`. No loop is built around a body known to run once."""
    start, stop, step = Int.of(start), Int.of(stop), Int.of(step)
    if start.known is not None and stop.known is not None and 0 < stop.known - start.known <= (step.known or 0):
        yield start
        return
    op = new_for(start.value, stop.value, step.value)
    with ir.InsertionPoint(op.body):
        yield Int(op.induction_variable)
        scf.yield_([])


@contextmanager
def loops(stops: Sequence[int | Int]) -> Iterator[list[Int]]:
    with ExitStack() as nest:
        yield [nest.enter_context(loop(stop)) for stop in stops]


@contextmanager
def strips(size: Int, most: int, step: int) -> Iterator[tuple[Int, Int]]:
    """The start and length of each strip of `size`, which is at most `most`."""
    if most <= step:
        yield Int(0), size
        return
    with loop(size, step) as start:
        yield start, Int(step) if size.known is not None and size.known % step == 0 else (size - start).min(step)


@contextmanager
def when(flag: Flag) -> Iterator[None]:
    if flag is True:
        yield
        return
    with ir.InsertionPoint(scf.IfOp(flag_value(flag)).then_block):
        yield
        scf.yield_([])


Arm = Callable[[], Sequence[ir.Value] | None]


def branch(flag: Flag, if_true: Arm, if_false: Arm, results: Sequence[ir.Type] = ()) -> list[ir.Value]:
    """An `scf.if` with both arms; each builds its code and returns its results."""
    if isinstance(flag, bool):
        return list((if_true if flag else if_false)() or ())
    op = scf.IfOp(flag, results, has_else=True)
    for block, arm in ((op.then_block, if_true), (op.else_block, if_false)):
        with ir.InsertionPoint(block):
            scf.yield_(arm() or [])
    return list(op.results)


@dataclass
class Cursor:
    position: Int


@contextmanager
def advancing(goes_on: Callable[[Int], Flag]) -> Iterator[Cursor]:
    """`position = 0; while goes_on(position)`, where the body moves the position on. It ends as the last position."""
    op, test, body = new_while([Int(0).value])
    with ir.InsertionPoint(test):
        scf.condition(flag_value(goes_on(Int(test.arguments[0]))), list(test.arguments))
    with ir.InsertionPoint(body):
        cursor = Cursor(Int(body.arguments[0]))
        yield cursor
        scf.yield_([cursor.position.value])
    cursor.position = Int(op.result)
