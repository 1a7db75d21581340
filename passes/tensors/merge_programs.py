from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import Cursor, advancing, branch, new_while
from mtiac.ir.edit import before, recreate, redirect, set_operands
from mtiac.ir.ints import Flag, Int, both, choose, flag_value
from mtiac.ir.locations import set_name
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import ops_in, owner_of, parent_of, producer, values_of, walk
from mtiac.ir.types import integer, is_tensor, tensor
from mtiac.passes.analysis.overheads import estimate
from mtiac.passes.analysis.variation import QUOTIENTS, Formula, Unmergeable, Variation
from mtiac.passes.base import Pass
from mtiac.passes.building.lanes import Index, LaneBuilder
from mtiac.passes.building.tensors import splat
from mtiac.passes.building.trends import Trends
from mtiac.passes.building.widening import Widener, counting_from
from mtiac.target.costs import SUM_BYTES, Costs

WIDEST = 64
FEWEST_TESTED = 8  # programs in a run; fewer are as soon compared one by one as by their ends
BLOCKS_TO_LOCAL_MEMORY = 8  # the largest merged block is at most this fraction of it
LATER_AXIS_HANDICAP = 1.2  # grids are usually longest along their first axis


@dataclass(frozen=True)
class MergePrograms(Pass):
    """Runs small neighbouring programs as one, whose tensors have a new first dimension, so that they share commands.

    Their scalars become vectors, and their scalar loads one DMA. At run time a run ends before the first program that
    has another mask or takes another branch. Kernels whose programs may wait for each other are left alone, as are
    those in which the units' work outweighs the cores' and the latencies, unless a `width` is given.

    Before:
        %x = mtia.load %base + %id * 512 + range(0, 128) * 4 : tensor<128xf32>
    After:
        %count = mtia.run_length {axis = 0, width = 16}
        %x = mtia.load %base + (%id + range(0, 16))[:, None] * 512 + range(0, 128) * 4, prefix(%count)
    """

    width: int = 0

    def run(self, function: func.FuncOp) -> None:
        axes = sorted({op.axis for op in walk(function, tt.GetProgramId)}) if self.width != 1 else []
        choices = [choice for axis in axes if (choice := self._along(function, axis)) is not None]
        if choices := [each for each in choices if each.width > 1]:
            best = min(choices, key=lambda each: each.cycles)
            _merge(function, best.variation, best.width, is_fixed=bool(self.width))

    def _along(self, function: func.FuncOp, axis: int) -> "_Choice | None":
        """The narrowest at which the overhead is a quarter of the units' work."""
        try:
            variation = Variation(function, axis)
        except Unmergeable:
            return None
        program = estimate(function, variation, Costs(self.machine))
        fitting = self.machine.local.bytes // BLOCKS_TO_LOCAL_MEMORY // (SUM_BYTES * program.lanes)
        wanted = min(int(8 * program.overhead / program.work), fitting) if program.overhead >= program.work else 1
        width = 1 << min(self.width or max(wanted, 1), WIDEST).bit_length() - 1
        cycles = max(program.overhead / width + program.kept, program.work) * (LATER_AXIS_HANDICAP if axis else 1)
        return _Choice(variation, width, cycles) if variation.stores else None


class _Choice(NamedTuple):
    variation: Variation
    width: int
    cycles: float  # for each program


def _merge(function: func.FuncOp, variation: Variation, width: int, is_fixed: bool) -> None:
    mtia.MERGED.put(function, width)
    *kernel, end = ops_in(function.entry_block)
    counters = [each for each in variation.varying if variation.formula(each) is Formula.COUNTER]
    is_cut = bool(variation.steered or variation.periods)
    with ir.InsertionPoint(end), function.location:
        length = Int(mtia.RunLength(axis=variation.axis, width=width, is_fixed=is_fixed, out=integer(64)).out)
        first = Int.of(tt.GetProgramId(axis=variation.axis, out=integer(32)).out)
        with advancing(lambda done: done < length) if is_cut else nullcontext(Cursor(Int(0))) as done:
            run = _Run(variation, width, first + done.position, length - done.position)
            agreed = {each: run.lane(each, Int(0)) for each in run.deciding}
            quotients = {op.result: run.early(op.result) for op in variation.periods if isinstance(op, QUOTIENTS)}
            counted = {each: run.early(each) for each in counters}
            count = run.count()
            marker = owner_of(build.constant(0, integer(64)))
            done.position += count
    if is_cut:
        mtia.PROGRAMS.put(parent_of(marker), mtia.RUNS)
        _name_all(parent_of(marker), "merged")
    for op in kernel:
        op.move_before(marker)
    for op, steering in variation.steered.items():
        set_operands(op, [agreed[each] if each in steering else each for each in op.operands])
    for old, new in (quotients | counted).items():
        redirect(old, new)
    widen = Widener([each for each in variation.varying if each not in counted], width, count)
    widen.wide.update(counted.values())
    for op in [each for top in kernel for each in walk(top)]:
        owner = parent_of(op) if isinstance(op, scf.YieldOp) else op
        if op in variation.stores or not widen.wide.isdisjoint(values_of(owner)):
            widen.mend(op)
    for old in quotients | counted:
        owner_of(old).erase()


class _Run:
    """The start of a run of programs: the scalars that say how many of them are alike."""

    def __init__(self, variation: Variation, width: int, first: Int, most: Int) -> None:
        self._variation, self._width, self._first = variation, width, first
        self._early: dict[ir.Value, ir.Value] = {}
        self._firsts: dict[ir.Value, ir.Value] = {}  # of each counter
        for op in variation.periods:
            period = Int.of(self.early(op.rhs))
            most = most.min(choose(period > 0, period - Int.of(self._first_of(op.lhs)) % period.max(1), 1))
        self._most = most
        self.deciding = list(dict.fromkeys(each for steering in variation.steered.values() for each in steering))
        self._lanes = LaneBuilder(_loaded_lane)

    def _first_of(self, counter: ir.Value) -> ir.Value:
        if counter not in self._firsts:
            op = owner_of(counter)
            if isinstance(op, tt.GetProgramId):
                self._firsts[counter] = self._first.cast(counter.type)
            else:
                self._firsts[counter] = self._for_first(op)
        return self._firsts[counter]

    def _for_first(self, op: ir.OpView) -> ir.Value:
        counter, *others = list(op.operands)
        return recreate(op, [self._first_of(counter), *map(self.early, others)], [op.result.type]).result

    def early(self, value: ir.Value) -> ir.Value:
        """A copy of a formula: a scalar if the programs share it, and else a vector."""
        if value not in self._early:
            self._early[value] = value if (op := producer(value)) is None else self._copy(op)
        return self._early[value]

    def _copy(self, op: ir.OpView) -> ir.Value:
        formula = self._variation.formula(op.result)
        if formula is Formula.COUNTER:
            return counting_from(self._first_of(op.result), self._width)
        if op in self._variation.periods:
            return self._for_first(op)
        operands = [self.early(each) for each in op.operands]
        if formula is Formula.SAME:
            return recreate(op, operands, [op.result.type]).result
        operands = [each if is_tensor(each) else splat(each, [self._width]) for each in operands]
        copy = recreate(op, operands, [tensor([self._width], op.result.type)])
        if isinstance(copy, mtia.Load):
            copy.mask = _only_first(self._most, copy)
        return copy.result

    def lane(self, value: ir.Value, program: Int) -> ir.Value:
        return self._lanes.at(self.early(value), [program])

    def count(self) -> Int:
        if not self.deciding:
            return self._most
        firsts, ends = [self.lane(each, Int(0)) for each in self.deciding], (Int(0), self._most - 1)
        trends = Trends(self._variation, lambda value: [self.lane(value, each) for each in ends])
        are_alike = self._width >= FEWEST_TESTED and reduce(both, map(trends.is_level, self.deciding))
        return Int(branch(are_alike, lambda: [self._most.value], lambda: self._count_alike(firsts), [integer(64)])[0])

    def _count_alike(self, firsts: list[ir.Value]) -> list[ir.Value]:
        loop, test, body = new_while([Int(1).value])
        with ir.InsertionPoint(test):
            program, lanes = Int(test.arguments[0]), LaneBuilder(_loaded_lane)
            within = program < self._most
            nexts = [lanes.at(self.early(each), [program & self._width - 1]) for each in self.deciding]
            same: list[Flag] = [build.compare("eq", a, b) for a, b in zip(firsts, nexts, strict=True)]
            scf.condition(flag_value(reduce(both, same, within)), list(test.arguments))
        with ir.InsertionPoint(body):
            scf.yield_([(Int(body.arguments[0]) + 1).value])
        _name_all(loop, "alike")
        return [loop.result]


def _name_all(loop: ir.OpView, name: str) -> None:
    for value in values_of(loop):
        set_name(value, name)


def _only_first(count: Int, load: mtia.Load) -> ir.Value:
    with before(load):
        return arith.andi(mtia.Prefix(count=count, axis=0, out=load.mask.type).out, load.mask)


def _loaded_lane(vector: ir.Value, index: Index) -> ir.Value | None:
    if producer(vector, mtia.Load) is None:
        return None
    element = vector.type.element_type
    one = tt.ExtractSlice(source=vector, offsets=list(index), out=tensor([1], element)).out
    return tt.Unsplat(source=one, out=element).out
