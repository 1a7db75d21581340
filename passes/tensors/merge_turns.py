from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import strips, when
from mtiac.ir.definition import Trait
from mtiac.ir.edit import before, redirect, replace
from mtiac.ir.flow import deciding, passed_by
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import (
    block_around,
    blocks_of,
    closure,
    constant_of,
    is_a,
    is_pinned,
    ops_in,
    owner_of,
    parent_of,
    users,
    walk,
)
from mtiac.ir.types import bits_of, bytes_of, integer, is_tensor
from mtiac.passes.analysis.aliases import groups_of, may_overlap, written_groups
from mtiac.passes.analysis.offsets import Sums
from mtiac.passes.analysis.ranges import Ranges
from mtiac.passes.base import Pass
from mtiac.passes.building.turns import Foresight, Turns, trips_of
from mtiac.passes.building.widening import Widener

FEWEST_TURNS, WIDEST = 8, 64  # wider blocks would keep programs with few turns from being merged
UNBOUNDED = 2**16  # turns: a limit above this says nothing of how many there are
COMPARED_BITS = 32  # addresses that differ in so many low bits differ, however their offsets wrap
_PLAIN = (Trait.ELEMENTWISE, arith.ConstantOp, tt.GridQuery, mtia.Load, mtia.Store, scf.IfOp, scf.YieldOp)


class MergeTurns(Pass):
    """Makes a block of a loop over single elements, if it carries nothing and no turn touches what another stores.

    Its branches become selects and masks.

    Before:
        scf.for %i = 0 to %n { mtia.store %y + %i * 4, 2 * (mtia.load %x + %i * 4) }
    After:
        scf.for %first = 0 to %n step 64 {
            %i = %first + range(0, 64)
            mtia.store %y + %i * 4, 2 * (mtia.load %x + %i * 4, prefix(%n - %first)), prefix(%n - %first)
        }
    """

    def run(self, function: func.FuncOp) -> None:
        for loop in walk(function, scf.ForOp):
            if len(loop.results) or bits_of(loop.step.type) < COMPARED_BITS or (constant_of(loop.step) or 0) <= 0:
                continue
            if all(map(_is_plain, walk(loop)[1:])) and _turns_are_apart(loop):
                start, stop, step = map(Ranges().of, deciding(loop))
                most = -((start.low - stop.high) // step.low)
                # A gather keeps programs from being merged, which is worth more if the turns prove to be few.
                if most >= FEWEST_TURNS and (most < UNBOUNDED or not _gathers(loop)):
                    _merge(loop, most)


def _is_plain(op: ir.OpView) -> bool:
    return is_a(op, *_PLAIN) and not is_pinned(op) and not any(map(is_tensor, [*op.operands, *op.results]))


def _gathers(loop: scf.ForOp) -> bool:
    loads = walk(loop, mtia.Load)
    return not {op.address for op in loads}.isdisjoint(_computed_from([op.out for op in loads]))


def _turns_are_apart(loop: scf.ForOp) -> bool:
    """Whether the accesses to each array that the loop writes move in step, by no less than they span."""
    counter, written, sums = loop.induction_variable, written_groups(loop), Sums(COMPARED_BITS)
    accesses = walk(loop, mtia.Load, mtia.Store)
    moving = {(each, ()) for each in _computed_from([counter, *(op.out for op in walk(loop, mtia.Load))])}
    for group in written:
        sharing = {op: sums[op.address, ()] for op in accesses if may_overlap(groups_of(op), frozenset([group]))}
        terms, *others = {each.terms for each in sharing.values()}
        slopes = dict(terms)
        if others or slopes.keys() & moving != {(counter, ())}:
            return False
        first = min(each.constant for each in sharing.values())
        end = max(each.constant + bytes_of(_element_of(op).type) for op, each in sharing.items())
        if not end - first <= abs(slopes[counter, ()]) * constant_of(loop.step) < 2**COMPARED_BITS // WIDEST:
            return False
    return bool(written)


def _element_of(op: mtia.Load | mtia.Store) -> ir.Value:
    return op.out if isinstance(op, mtia.Load) else op.value


def _computed_from(sources: list[ir.Value]) -> list[ir.Value]:
    def results(op: ir.OpView) -> list[ir.Value]:
        return list((parent_of(op) if isinstance(op, scf.YieldOp) else op).results)

    return closure(sources, lambda value: [each for op in users(value) for each in results(op)])


def _flatten(block: ir.Block, is_reached: ir.Value, end: ir.OpView) -> list[ir.Value]:
    """Moves a block's operations, and those of its branches, in front of `end`. Gives what it passes on."""
    *body, terminator = ops_in(block)
    for op in body:
        op.move_before(end)
        with before(op):
            if isinstance(op, mtia.Load | mtia.Store):
                op.mask = arith.andi(is_reached, op.mask)
            if not isinstance(op, scf.IfOp):
                continue
            flags = op.condition, arith.xori(op.condition, build.constant(True, op.condition.type))
            reached = [arith.andi(is_reached, each) for each in flags]
        arms = [_flatten(arm, flag, op) for arm, flag in zip(blocks_of(op), reached, strict=False)]
        with before(op):
            chosen = [arith.select(op.condition, *each) for each in zip(*arms, strict=True)]
        replace(op, chosen)
    return passed_by(terminator)


def _merge(loop: scf.ForOp, most: int) -> None:
    counter, width = loop.induction_variable, min(1 << (most - 1).bit_length(), WIDEST)
    with before(loop):
        trips = trips_of(loop)
        with when(trips > 0), strips(trips, most, width) as (done, count):
            first = (Int.of(loop.lowerBound) + done * constant_of(loop.step)).cast(counter.type)
            counters = Turns(Foresight(loop), {counter: first}, width)(counter)
            always, end = build.constant(True, integer(1)), owner_of(build.constant(0, counter.type))
    _flatten(loop.body, always, end)
    wide = _computed_from([counter])[1:]
    redirect(counter, counters)
    loop.erase()
    widen = Widener(wide, width, count)
    widen.wide.add(counters)
    for op in ops_in(block_around(end)):
        if is_a(op, *_PLAIN) and not widen.wide.isdisjoint(op.operands):
            widen.mend(op)
