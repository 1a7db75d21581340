"""Building `scf` loops and branches as `with` blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.ints import Flag, Int, flag_value
from mtiac.dialects.mlir import ir


def new_block(op: ir.Operation, region: int = 0, types: Sequence[ir.Type] = ()) -> ir.Block:
    return ir.Block.create_at_start(op.regions[region], list(types), [op.location] * len(types))


@contextmanager
def loop(stop: int | Int, step: int = 1, start: int | Int = 0) -> Iterator[Int]:
    """`for i in range(start, stop, step)`. No loop is built around a body known to run once."""
    start, stop = Int.of(start), Int.of(stop)
    if start.known is not None and stop.known is not None and start.known < stop.known <= start.known + step:
        yield start
        return
    op = build.create("scf.for", [start.value, stop.value, Int(step).value], [], 1)
    body = new_block(op, 0, [build.integer(64)])
    with ir.InsertionPoint(body):
        yield Int(body.arguments[0])
        build.create("scf.yield")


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
    with ir.InsertionPoint(new_block(build.create("scf.if", [flag_value(flag)], [], 2))):
        yield
        build.create("scf.yield")


Arm = Callable[[], Sequence[ir.Value] | None]


def branch(flag: Flag, if_true: Arm, if_false: Arm, results: Sequence[ir.Type] = ()) -> list[ir.Value]:
    """An `scf.if` with both arms; each builds its code and returns its results."""
    if isinstance(flag, bool):
        return list((if_true if flag else if_false)() or ())
    op = build.create("scf.if", [flag], results, 2)
    for region, arm in enumerate((if_true, if_false)):
        with ir.InsertionPoint(new_block(op, region)):
            build.create("scf.yield", arm() or ())
    return list(op.results)


@dataclass
class Cursor:
    position: Int


@contextmanager
def advancing(goes_on: Callable[[Int], Flag]) -> Iterator[Cursor]:
    """`position = 0; while goes_on(position)`, where the body moves the position on. It ends as the last position."""
    i64 = build.integer(64)
    op = build.create("scf.while", [Int(0).value], [i64], 2)
    test, body = new_block(op, 0, [i64]), new_block(op, 1, [i64])
    with ir.InsertionPoint(test):
        build.create("scf.condition", [flag_value(goes_on(Int(test.arguments[0]))), test.arguments[0]])
    with ir.InsertionPoint(body):
        cursor = Cursor(Int(body.arguments[0]))
        yield cursor
        build.create("scf.yield", [cursor.position.value])
    cursor.position = Int(op.result)
