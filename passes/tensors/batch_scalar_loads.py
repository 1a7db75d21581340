from dataclasses import dataclass
from functools import cache

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import new_for
from mtiac.ir.edit import before, recreate, redirect, replace, set_operands
from mtiac.ir.flow import passed_by
from mtiac.ir.ints import Int, choose
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import closure, constant_of, is_available, is_elementwise, ops_in, producer, walk
from mtiac.ir.types import integer, is_tensor, tensor
from mtiac.passes.analysis.aliases import reads_constant_memory, written_groups
from mtiac.passes.base import Pass
from mtiac.passes.building.tensors import splat

BATCH = 64  # enough turns to make one wait for memory a small part, in a buffer too small to matter
_POLYNOMIAL = (arith.AddIOp, arith.SubIOp, arith.MulIOp, arith.ExtSIOp, arith.ConstantOp)


@dataclass(frozen=True)
class BatchScalarLoads(Pass):
    """Fetches by DMA, many at a time, the scalars that a loop loads one by one and would otherwise wait for.

    The loop must count in ones, and the loads be unmasked and from memory that the kernel never writes.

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
            loads = [op for op in ops_in(loop.body) if reads_constant_memory(op, written) and _walks(op, loop)]
            if loads and constant_of(loop.step) == 1:
                _batch(loop, loads)


def _follows_counter(value: ir.Value, loop: scf.ForOp) -> bool:
    """Whether `value` is made of sums and products of the loop's counter and of values from outside it."""

    def parts(each: ir.Value) -> list[ir.Value]:
        op = None if is_available(each, loop) else producer(each, *_POLYNOMIAL)
        return [] if op is None else list(op.operands)

    return all(
        each == loop.induction_variable or producer(each, *_POLYNOMIAL) is not None or is_available(each, loop)
        for each in closure([value], parts)
    )


def _walks(load: mtia.Load, loop: scf.ForOp) -> bool:
    is_plain = not is_tensor(load.address) and constant_of(load.mask) == 1
    return is_plain and not is_available(load.address, loop) and _follows_counter(load.address, loop)


def _for_batch(address: ir.Value, loop: scf.ForOp, counters: ir.Value) -> ir.Value:
    """`address` in each iteration of the batch."""

    @cache
    def widened(value: ir.Value) -> ir.Value:
        op = producer(value)
        if value == loop.induction_variable:
            return counters
        if op is None or is_available(value, loop):
            return splat(value, [BATCH])
        if not is_elementwise(op):
            return splat(op.clone().result, [BATCH])
        return recreate(op, [widened(each) for each in op.operands], [tensor([BATCH], value.type)]).result

    return widened(address)


def _batch(loop: scf.ForOp, loads: list[mtia.Load]) -> None:
    counter = loop.induction_variable
    with before(loop):
        # Counting from zero, the last batch cannot step over the end of the counter's range.
        lowest, beyond = Int.of(loop.lowerBound), Int.of(loop.upperBound)
        trips = choose(lowest < beyond, beyond - lowest, 0)
        outer = new_for(Int(0).value, trips.value, Int(BATCH).value, passed_by(loop))
    for old, new in zip(loop.results, outer.results, strict=True):
        redirect(old, new)
    with ir.InsertionPoint(outer.body), unnamed(loop.location):
        done = Int(outer.induction_variable)
        first, count = lowest + done, (trips - done).min(BATCH)
        lanes = tt.MakeRange(start=0, end=BATCH, out=tensor([BATCH], integer(32))).out
        wide = tensor([BATCH], counter.type)
        lanes = lanes if lanes.type == wide else arith.extsi(wide, lanes)
        counters = arith.addi(lanes, splat(first.cast(counter.type), [BATCH]))
        live = mtia.Prefix(count=count, axis=0, out=tensor([BATCH], integer(1))).out
        batches = []
        for load in loads:
            zeros = build.constant(0, tensor([BATCH], load.out.type))
            batches.append(recreate(load, [_for_batch(load.address, loop, counters), live, zeros], [zeros.type]))
        bounds = [first.cast(counter.type), (first + count).cast(counter.type), loop.step]
        loop.move_before(scf.YieldOp(list(loop.results)))
    set_operands(loop, [*bounds, *outer.inner_iter_args])
    for load, batch in zip(loads, batches, strict=True):
        with before(load):
            lane = Int.of(counter) - first
            one = tt.ExtractSlice(source=batch.out, offsets=[lane], out=tensor([1], load.out.type)).out
            scalar = tt.Unsplat(source=one, out=load.out.type).out
        replace(load, [scalar])
