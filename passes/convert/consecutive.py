"""Gathered rows often lie one after another, as a request's tokens do. Then a single piece does for all.

Finding that out takes about as long as issuing the rows. So it is done for an index that a loop uses again and again,
and for accesses that pay more than a command for each piece.
"""

from collections.abc import Callable, Sequence
from functools import cache
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import advancing, branch
from mtiac.ir.edit import before, recreate
from mtiac.ir.ints import Int, flag_value
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import LOOPS, ancestors, is_available, is_pinned, producer
from mtiac.ir.types import bits_of, element_of, integer, is_float, is_tensor, shape_of, tensor, types_of
from mtiac.passes.analysis.plans import Plan, plan_access
from mtiac.passes.analysis.strides import is_integer_formula
from mtiac.passes.analysis.windows import with_windows
from mtiac.passes.building.tensors import splat
from mtiac.passes.convert.converter import Converter
from mtiac.passes.convert.pieces import Move, Piece, PieceWalker

FEWEST_ROWS = 8


def walk_pieces(
    converter: Converter,
    op: mtia.Load | mtia.Store | mtia.AtomicRmw,
    plan: Plan,
    sizes: Sequence[Int],
    move: Move,
    skip: Callable[[Piece], None],
) -> None:
    def walker(chosen: Plan) -> PieceWalker:
        return PieceWalker(chosen, converter.lane_builder(see_through_integers=True), sizes)

    def walk(chosen: Plan) -> None:
        walker(chosen).walk(move, skip)

    if converter.walk_windows and isinstance(op, mtia.Load | mtia.Store) and not is_pinned(op):
        plan = with_windows(plan)
    if converter.merge_pieces and _cuts_alike_in_each_turn(op, plan):
        whole = walker(plan)
        branch(whole.is_whole(), lambda: whole.walk_whole(move, skip), lambda: walk(plan))
        return

    index = _row_index(plan) if converter.merge_pieces and not is_pinned(op) else None
    loops = [] if index is None else [x for x in ancestors(op) if isinstance(x, LOOPS) and is_available(index, x)]
    if index is not None and (loops or isinstance(op, mtia.Atomic)):
        with before([op, *loops][-1]):
            first, counts_up = _look_at(converter, index)
        address, mask = _with_ramp(index, first, op.address, op.mask)
        joined = plan_access(address, mask, bits_of((op.out if isinstance(op, mtia.Load) else op.value).type) // 8)
        if isinstance(joined, Plan) and joined.pieces == 1 and joined.order == plan.order:
            branch(counts_up, lambda: walk(joined), lambda: walk(plan))
            return
    walk(plan)


def _cuts_alike_in_each_turn(op: ir.OpView, plan: Plan) -> bool:
    """Whether a block is likely one piece, and the test for that can leave the loop around it, as with `% n`."""
    loop = next((each for each in ancestors(op) if isinstance(each, LOOPS)), None)
    if loop is None or not plan.levels or plan.single or plan.periods or plan.stored or plan.pieces > 1:
        return False
    return all(is_available(cut.term.value, loop) for level in plan.levels for cut in level.cuts)


def _row_index(plan: Plan) -> ir.Value | None:
    """The one line of integers in a buffer that makes the access go row by row."""
    match {term.value for term in plan.stored if term.depends & plan.single}:
        case indices if len(indices) == len(plan.single) == 1 and not plan.periods:
            (index,) = indices
            shape = shape_of(index.type)
            is_line = prod(shape) == max(shape) >= FEWEST_ROWS
            return index if is_line and not is_float(index.type) and bits_of(index.type) >= 32 else None
    return None


def _look_at(converter: Converter, index: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Its first lane, and whether each of the others is one more than the last."""
    shape, element = shape_of(index.type), element_of(index.type)
    axis = shape.index(max(shape))
    count = converter.sizes(index)[axis]

    def lane(position: Int) -> ir.Value:
        return converter.lane_builder().at(index, [position if each == axis else Int(0) for each in range(len(shape))])

    def scan() -> list[ir.Value]:
        first, last = lane(Int(0)), count - 1

        def matches(position: Int) -> ir.Value:
            return build.compare("eq", lane(position), arith.addi(first, position.cast(element)))

        # From the end, where an index that does not count up most likely shows it.
        with advancing(lambda done: arith.andi(flag_value(done < last), matches(last - done))) as done:
            done.position += 1
        return [first, flag_value(done.position.equals(last))]

    nothing = [build.constant(0, element), flag_value(False)]
    first, counts_up = branch(prod(converter.sizes(index), start=Int(1)) > 0, scan, lambda: nothing, types_of(nothing))
    return first, counts_up


def _with_ramp(index: ir.Value, first: ir.Value, *values: ir.Value) -> list[ir.Value]:
    """These tensors, for an index that counts up from `first`. Only their lanes are ever computed."""
    shape = shape_of(index.type)
    steps = tt.MakeRange(start=0, end=max(shape), out=tensor([max(shape)], integer(32))).out
    steps = steps if len(shape) == 1 else tt.Reshape(source=steps, out=tensor(shape, integer(32))).out
    ramp = arith.addi(splat(first, shape), steps if steps.type == index.type else arith.extsi(index.type, steps))

    @cache
    def again(value: ir.Value) -> ir.Value:
        op = producer(value) if is_tensor(value) else None
        if value == index or op is None or not (is_integer_formula(op) or isinstance(op, tt.Rearrangement)):
            return ramp if value == index else value
        operands = [again(each) for each in op.operands]
        return value if operands == list(op.operands) else recreate(op, operands, [value.type]).result

    return [again(each) for each in values]
