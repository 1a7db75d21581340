from functools import reduce
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir.control import new_for
from mtiac.ir.edit import before, recreate, redirect, replace, set_operands
from mtiac.ir.flow import deciding, passed_by
from mtiac.ir.ints import Int, choose
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import constant_of, is_available, ops_in, walk
from mtiac.ir.types import bytes_of, is_tensor, shape_of, tensor
from mtiac.passes.analysis.aliases import reads_constant_memory, written_groups
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.indices import accesses_indexed_by, uses_of_index
from mtiac.passes.analysis.layout import Axes
from mtiac.passes.analysis.plans import Plan, plan_access
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import placed
from mtiac.passes.building.turns import Foresight, Turns, trips_of
from mtiac.target.costs import Costs

# Enough turns to make one wait for memory a small part, in a buffer too small to matter.
SCALAR_TURNS, INDEX_TURNS = 64, 16
MOST_TURNS = 32
LANE_CYCLES = 4  # that a core spends on a lane of a gather, which is the unit of a plan's cost
BATCHES_TO_LOCAL_MEMORY = 6  # a loop's batches take at most this fraction of it


class BatchLoads(Pass):
    """Fetches for many turns of a loop at once what would otherwise make a core wait, or keep it busy, in each.

    Those are scalars, the indices of gathers, and short gathered rows that go on from turn to turn: one command then
    moves a row for all the turns. Address and mask must be formulas of the turn, and the memory never written.

    Before:
        scf.for %i = %start to %stop { %row = mtia.load %indices + %i * 4 }
    After:
        scf.for %first = %start to %stop step 64 {
            %rows = mtia.load %indices + (%first + range(0, 64)) * 4, prefix(%stop - %first)
            scf.for %i = %first to min(%first + 64, %stop) { %row = %rows[%i - %first] }
        }
    """

    def run(self, function: func.FuncOp) -> None:
        written = written_groups(function)
        for loop in walk(function, scf.ForOp):
            loads = [op for op in ops_in(loop.body) if reads_constant_memory(op, written) and not op.is_pinned]
            if not loads or constant_of(loop.step) is None:
                continue
            foresight = Foresight(loop)
            loads = [op for op in loads if all(foresight[each] for each in op.operands)]
            masks = {op: _needed_masks(op, foresight) for op in loads}
            wanted = {op: turns for op in loads if (turns := self._turns_for(op, masks[op], foresight))}
            if (width := self._width(loop, wanted)) > 1:
                _batch(foresight, {op: masks[op] for op in wanted}, width)

    def _turns_for(self, load: mtia.Load, masks: list[tuple[ir.Value, Axes]], foresight: Foresight) -> int:
        """How many turns it is worth fetching for; zero if no more than one."""
        size, loop = _bytes_in(load.out), foresight.loop
        if is_available(load.address, loop):
            return 0
        if not is_tensor(load.out):
            cost, turns = None, SCALAR_TURNS if _spares_both_cores(load, loop) else 0
        elif accesses_indexed_by(load.out):
            cost, turns = None, INDEX_TURNS
        else:
            plan = plan_access(load.address, load.mask, bytes_of(load.out.type), merge=True)
            cost = prod(shape_of(load.out.type)) if isinstance(plan, str) else plan.cost * (plan.pieces > 1)
            moving = Costs(self.machine).transfer_by_all(size)
            turns = min(int(4 * LANE_CYCLES * cost / moving), MOST_TURNS) if 1.5 * LANE_CYCLES * cost > moving else 0
        if not turns:
            return 0
        with before(loop):  # a trial, which nothing uses
            starts = dict(zip(loop.body.arguments, [loop.lowerBound, *passed_by(loop)], strict=True))
            wide = Turns(foresight, starts, 1 << turns.bit_length() - 1)
            if not wide.changes(load.address) or (
                cost is not None and _leaves_its_end_to_a_store(load, foresight, wide)
            ):
                return 0
            batched = plan_access(wide(load.address), _mask_of(load, masks, wide), bytes_of(load.out.type), merge=True)
        return turns if isinstance(batched, Plan) and _pays(batched, cost) else 0

    def _width(self, loop: scf.ForOp, wanted: dict[mtia.Load, int]) -> int:
        if not wanted:
            return 0
        local, size = self.machine.local.bytes, sum(_bytes_in(op.out) for op in wanted)
        # What the loop carries and its other blocks need room too, and what passes between the cores needs it twice.
        others = [each for op in walk(loop, mtia.Load) for each in op.results] + list(loop.results)
        room = min(local // BATCHES_TO_LOCAL_MEMORY, (local - 2 * sum(map(_bytes_in, others))) // 2)
        most = min(max(wanted.values()), max(room // size, 1))
        start, stop, step = map(constant_of, deciding(loop))
        if None not in (start, stop):
            most = min(most, 2 * max(-((start - stop) // step), 1) - 1)
        return 1 << most.bit_length() - 1


def _bytes_in(value: ir.Value) -> int:
    return prod(shape_of(value.type)) * bytes_of(value.type)


def _pays(batched: Plan, cost: int | None) -> bool:
    """Whether a piece serves many turns, for a load whose `cost` in one turn matters or that is waited for."""
    turns = batched.shape[0] * (batched.shape[batched.outer[0]] if 0 in batched.periods else 1)
    return 0 not in batched.single and (batched.pieces < turns if cost is None else 2 * batched.cost <= turns * cost)


def _leaves_its_end_to_a_store(load: mtia.Load, foresight: Foresight, wide: Turns) -> bool:
    """Then its last turn may reach beyond its array, in lanes that are never fetched one turn at a time."""
    stores = walk(foresight.loop, mtia.Store, mtia.AtomicRmw)
    conditions = [each for op in stores for each, _ in split_mask(op.mask)[1] if foresight[each]]
    return not wide.changes(load.mask) and any(map(wide.changes, conditions))


def _spares_both_cores(load: mtia.Load, loop: scf.ForOp) -> bool:
    """A batch is handed from one core to the other, so it cannot steer both within the loop."""
    used_by = [op for op, _ in uses_of_index(load.out)]
    loads = [op for op in used_by if isinstance(op, mtia.Load)]
    steers = any(isinstance(op, scf.ForOp | scf.IfOp | scf.ConditionOp) for op in used_by)
    is_plain = constant_of(loop.step) == 1 and constant_of(load.mask) == 1
    return is_plain or not (steers or (loads and len(loads) < len(used_by)))


def _needed_masks(load: mtia.Load, foresight: Foresight) -> list[tuple[ir.Value, Axes]]:
    """For a vector of indices, the conditions under which any access uses a lane: others may lie beyond its array."""
    shared: list[ir.Value] | None = None
    if len(shape_of(load.out.type)) == 1:
        for op, (operand, (axis,)) in uses_of_index(load.out):
            if not isinstance(op, mtia.Load | mtia.Store) or operand != op.address:
                return []
            own = [each for each, axes in split_mask(op.mask)[1] if [x for x in axes if x is not None] == [axis]]
            shared = [each for each in own if foresight[each] and (shared is None or each in shared)]
    return [(each, tuple(None if size == 1 else 0 for size in shape_of(each.type))) for each in shared or ()]


def _mask_of(load: mtia.Load, masks: list[tuple[ir.Value, Axes]], wide: Turns) -> ir.Value:
    own = wide(load.mask)
    behind = [(wide(each), (0, *(None if x is None else x + 1 for x in axes))) for each, axes in masks]
    return reduce(arith.andi, (placed(each, axes, shape_of(own.type)) for each, axes in behind), own)


def _batch(foresight: Foresight, loads: dict[mtia.Load, list[tuple[ir.Value, Axes]]], width: int) -> None:
    loop = foresight.loop
    counter, step = loop.induction_variable, constant_of(loop.step)
    with before(loop):
        # Counting from zero, the last batch cannot step over the end of the counter's range.
        lowest, beyond, trips = Int.of(loop.lowerBound), Int.of(loop.upperBound), trips_of(loop)
        outer = new_for(Int(0).value, trips.value, Int(width).value, passed_by(loop))
    mtia.BATCHES.put(outer, True)
    for old, new in zip(loop.results, outer.results, strict=True):
        redirect(old, new)
    with ir.InsertionPoint(outer.body), unnamed(loop.location):
        done = Int(outer.induction_variable)
        left = trips - done
        # The maximum and the minimum change nothing, but keep in sight the range that the counter has.
        first = arith.maxsi((lowest + done * step).cast(counter.type), loop.lowerBound)
        stop = choose(left > width, Int.of(first) + width * step, beyond).cast(counter.type)
        stop = arith.minsi(stop, loop.upperBound)
        wide = Turns(foresight, dict(zip(loop.body.arguments, [first, *outer.inner_iter_args], strict=True)), width)
        batches = []
        for load, masks in loads.items():
            mask = _mask_of(load, masks, wide)
            live = arith.andi(mtia.Prefix(count=left.min(width), axis=0, out=mask.type).out, mask)
            other = wide(load.other)
            batches.append(recreate(load, [wide(load.address), live, other], [other.type]))
        loop.move_before(scf.YieldOp(list(loop.results)))
    set_operands(loop, [first, stop, loop.step, *outer.inner_iter_args])
    for load, batch in zip(loads, batches, strict=True):
        with before(load):
            fetched = _from_batch(load, batch.out, (Int.of(counter) - Int.of(first)) // step)
        replace(load, [fetched])


def _from_batch(load: mtia.Load, batch: ir.Value, turn: Int) -> ir.Value:
    type_ = load.out.type
    if is_tensor(load.out):
        same = {name: getattr(load, name) for name in ("address", "mask", "other")}
        return mtia.Fetched(batch=batch, turn=turn, **same, out=type_).out
    return tt.Unsplat(source=tt.ExtractSlice(source=batch, offsets=[turn], out=tensor([1], type_)).out, out=type_).out
