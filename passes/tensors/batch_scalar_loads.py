from dataclasses import dataclass

from mtiac.dialects import build
from mtiac.dialects.control import new_block
from mtiac.dialects.edit import before, recreate, replace
from mtiac.dialects.ints import Int, choose
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import body_of, constant_of, is_available, is_elementwise, is_tensor, ops_in, producer, walk
from mtiac.passes.analysis.aliases import reads_constant_memory, written_groups
from mtiac.passes.analysis.layout import splat
from mtiac.passes.base import Pass

BATCH = 64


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

    def run(self, function: ir.Operation) -> None:
        written = written_groups(function)
        for loop in walk(function, "scf.for"):
            loads = [op for op in ops_in(body_of(loop)) if reads_constant_memory(op, written) and _walks(op, loop)]
            if loads and constant_of(loop.operands[2]) == 1:
                _batch(loop, loads)


def _follows_counter(value: ir.Value, loop: ir.Operation) -> bool:
    """Whether `value` is made of sums and products of the loop's counter and of values from outside it."""
    if value == body_of(loop).arguments[0] or is_available(value, loop):
        return True
    op = producer(value, "arith.addi", "arith.subi", "arith.muli", "arith.extsi", "arith.constant")
    return op is not None and all(_follows_counter(each, loop) for each in op.operands)


def _walks(load: ir.Operation, loop: ir.Operation) -> bool:
    address, mask, _ = load.operands
    varies = not is_available(address, loop) and _follows_counter(address, loop)
    return varies and not is_tensor(address) and constant_of(mask) == 1


def _for_batch(value: ir.Value, loop: ir.Operation, counters: ir.Value) -> ir.Value:
    """`value` in each iteration of the batch."""
    op = producer(value)
    if value == body_of(loop).arguments[0]:
        return counters
    if op is None or is_available(value, loop):
        return splat(value, [BATCH])
    if not is_elementwise(op):
        return splat(op.clone().result, [BATCH])
    operands = [_for_batch(each, loop, counters) for each in op.operands]
    return recreate(op, operands, [build.tensor([BATCH], value.type)]).result


def _batch(loop: ir.Operation, loads: list[ir.Operation]) -> None:
    start, stop, _, *carried = loop.operands
    counter, i32 = body_of(loop).arguments[0], build.integer(32)
    with before(loop):
        # Counting from zero, the last batch cannot step over the end of the counter's range.
        lowest, beyond = Int.of(start), Int.of(stop)
        trips = choose(lowest < beyond, beyond - lowest, 0)
        bounds = [Int.of(each).value for each in (0, trips, BATCH)]
        outer = build.create("scf.for", [*bounds, *carried], [each.type for each in carried], 1)
    body = new_block(outer, 0, [each.type for each in (bounds[0], *carried)])
    for old, new in zip(loop.results, outer.results, strict=True):
        old.replace_all_uses_with(new)
    with ir.InsertionPoint(body), loop.location:
        done = Int(body.arguments[0])
        first, count = lowest + done, (trips - done).min(BATCH)
        lanes = build.value("tt.make_range", [], build.tensor([BATCH], i32), start=0, end=BATCH)
        wide = build.tensor([BATCH], counter.type)
        lanes = lanes if lanes.type == wide else build.value("arith.extsi", [lanes], wide)
        counters = build.value("arith.addi", [lanes, splat(first.cast(counter.type), [BATCH])])
        live = build.value("mtia.prefix", [count.value], build.tensor([BATCH], build.integer(1)), axis=0)
        batches = []
        for load in loads:
            zeros = build.constant(0, build.tensor([BATCH], load.result.type))
            batches.append(recreate(load, [_for_batch(load.operands[0], loop, counters), live, zeros], [zeros.type]))
        inner = [first.cast(counter.type), (first + count).cast(counter.type), loop.operands[2], *body.arguments[1:]]
        loop.move_before(build.create("scf.yield", list(loop.results)))
    for position, operand in enumerate(inner):
        loop.operands[position] = operand
    for load, batch in zip(loads, batches, strict=True):
        with before(load):
            lane = (Int.of(counter) - first).value
            one = build.value("tt.extract_slice", [batch.result, lane], build.tensor([1], load.result.type))
            scalar = build.value("tt.unsplat", [one], load.result.type)
        replace(load, [scalar])
