"""An estimate of what a program spends on the units' work, and what on things that merged programs would share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import constant_of, is_elementwise, loop_depth, producer, walk
from mtiac.ir.types import bytes_of, is_float, is_tensor, shape_of
from mtiac.passes.analysis.indices import accesses_indexed_by
from mtiac.passes.analysis.intervals import Intervals
from mtiac.passes.analysis.layout import look_through
from mtiac.passes.analysis.plans import plan_access
from mtiac.passes.analysis.tables import MOST_SELECTED, lookup_of
from mtiac.passes.analysis.units import is_fp32
from mtiac.passes.analysis.variation import QUOTIENTS, REMAINDERS, Formula, Variation
from mtiac.target.costs import COMMAND_INSTRUCTIONS, SPLIT_COMMANDS, SPLIT_PRODUCTS, Costs

TRIPS = 8  # that a loop is taken to make

Steps = frozenset[tuple[bool, int]]  # whether from program to program or from lane to lane, and by how many bytes


@dataclass(frozen=True)
class Estimate:
    overhead: float  # cycles of issuing, of waiting, and of beats that a program only partly uses
    work: float  # cycles of the SE or of memory, whichever takes longer
    kept: float  # cycles of the overhead that merged programs would each pay again, to place their own rows
    lanes: int  # of its largest block


def estimate(function: func.FuncOp, variation: Variation, costs: Costs) -> Estimate:
    ops = walk(function)
    steps, divisions = _steps(variation), 2 * (sum(isinstance(op, tt.GetProgramId) for op in ops) > 1)
    overhead = costs.core(COMMAND_INSTRUCTIONS) + divisions * costs.division()
    moved, computed, largest, intervals = 0.0, 0, 0, Intervals()
    loaded = [op.out for op in ops if isinstance(op, mtia.Load | mtia.Fetched)]
    # Where the programs gather by one index, as a request's heads do, a command for each row serves them all.
    gathers = _indexed_by(each for each in loaded if is_tensor(each) and each not in variation.varying)
    placed = _indexed_by(each for each in loaded if not is_tensor(each) and each in variation.varying)
    kept = len(placed) * (costs.core(COMMAND_INSTRUCTIONS) + costs.division())
    for op in ops:
        if (data := op.value if isinstance(op, mtia.Store) else next(iter(op.results), None)) is None:
            continue
        trips, lanes = TRIPS ** loop_depth(op) if op != function else 1, prod(shape_of(data.type))
        varies = op in variation.stores or data in variation.varying
        if isinstance(op, mtia.Access) and not (isinstance(op, mtia.Load) and lookup_of(op, intervals)):
            size, strides = bytes_of(data.type), steps(op.address)
            gaps = 0 if (False, size) in strides else lanes * (costs.paid_bytes(size, 0) - size)
            is_shared = not varies or (True, size) in strides
            overhead += trips * costs.transfer_by_all(gaps * is_shared)
            if varies:
                is_awaited = isinstance(op, mtia.Load) and not (is_tensor(data) or is_float(data.type))
                commands = _pieces(op, size) if op in gathers else 1
                overhead += trips * (costs.round_trip() if is_awaited else costs.core(commands * COMMAND_INSTRUCTIONS))
                moved, largest = moved + trips * (lanes * size + gaps * (not is_shared)), max(largest, lanes)
        elif varies and isinstance(op, QUOTIENTS + REMAINDERS) and not is_tensor(data):
            overhead += trips * costs.division()
        elif varies and (commands := _commands(op)):
            lanes = max(prod(shape_of(each.type)) for each in (data, *op.operands))
            overhead += trips * costs.waits(commands)
            computed, largest = computed + trips * commands * lanes, max(largest, lanes)
    return Estimate(overhead, max(costs.transfer_by_all(moved), costs.se(computed), 1), kept, max(largest, 1))


def _indexed_by(indices: Iterable[ir.Value]) -> set[mtia.Access]:
    """Without atomics, whose rows take a lock each however the programs are merged."""
    return {op for each in indices for op in accesses_indexed_by(each) if not isinstance(op, mtia.Atomic)}


def _pieces(access: ir.OpView, element_bytes: int) -> int:
    plan = plan_access(access.address, access.mask, element_bytes, merge=True)
    return 1 if isinstance(plan, str) else plan.pieces


def _commands(op: ir.OpView) -> int:
    if isinstance(op, mtia.Load):  # from a table
        return MOST_SELECTED
    if isinstance(op, tt.Dot):
        return 2 * SPLIT_COMMANDS + SPLIT_PRODUCTS if is_fp32(op.a.type) else 1
    is_free = isinstance(op, arith.ExtFOp | arith.TruncFOp)
    return int(isinstance(op, tt.Combining) or (is_elementwise(op) and is_float(op.results[0].type) and not is_free))


def _steps(variation: Variation) -> Callable[[ir.Value], Steps]:
    @cache
    def steps(value: ir.Value) -> Steps:
        value, _ = look_through(value)
        if not is_tensor(value) and variation.formula(value) is Formula.COUNTER:
            return frozenset([(True, 1)])
        match op := producer(value):
            case tt.MakeRange():
                return frozenset([(False, 1)])
            case arith.ExtSIOp():
                return steps(op.in_)
            case arith.AddIOp():
                return frozenset(sorted(steps(op.lhs) | steps(op.rhs), key=lambda each: abs(each[1]))[:4])
            case arith.MulIOp() if factor := constant_of(op.rhs):
                return frozenset((across, step * factor) for across, step in steps(op.lhs))
            case arith.RemSIOp() if is_tensor(value):
                return steps(op.lhs)
        return frozenset()

    return steps
