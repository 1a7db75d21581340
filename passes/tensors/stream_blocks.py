from collections import Counter
from functools import cache
from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import new_for
from mtiac.ir.definition import Trait
from mtiac.ir.edit import before, inline, recreate, redirect
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, func, ir, scf
from mtiac.ir.query import (
    block_around,
    closure,
    constant_of,
    is_a,
    is_available,
    is_elementwise,
    is_pinned,
    owner_of,
    producer,
    walk,
)
from mtiac.ir.types import bytes_of, element_of, integer, is_float, is_tensor, shape_of, tensor
from mtiac.passes.analysis.aliases import ORDERED, conflict, reads_constant_memory, written_groups
from mtiac.passes.analysis.layout import is_uniform, own_axes, source_axes
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE
from mtiac.passes.analysis.units import is_widening
from mtiac.passes.base import Pass
from mtiac.passes.building.ramps import Ramps
from mtiac.passes.building.tensors import scalar_of, splat
from mtiac.target.costs import SUM_BYTES, Costs

SHORTEST_PART = 256  # along the long axis; shorter rows would waste beats


class StreamBlocks(Pass):
    """Takes a block too long for local memory in parts, with a loop for each pass that the kernel makes over it.

    Each reduction and each store works its operands out afresh from the loads, which costs less than spilling them.
    Blocks that fit, but leave DMA no room to run ahead, are taken in parts where that repeats no work: their loads stay
    whole if there are several passes.

    Before:
        %x = mtia.load %p + range(0, 131072); %top = tt.reduce max %x; mtia.store %q + range(0, 131072), %x - %top
    After:
        %top = scf.for %at = 0 to 131072 step 8192 { max(%top, tt.reduce max (mtia.load %p + %at + range(0, 8192))) }
        scf.for %at ... { mtia.store %q + %at + range(0, 8192), (mtia.load %p + %at + range(0, 8192)) - %top }
    """

    def run(self, function: func.FuncOp) -> None:
        ops, room = walk(function), self.machine.local.bytes - FIRST_FREE_BYTE
        shapes = {shape_of(op.address.type) for op in ops if isinstance(op, mtia.Load | mtia.Store)}
        widest = max(shapes, key=prod, default=())
        if prod(widest) * SUM_BYTES <= room / 8:
            return
        length = max(widest)
        part = max(length * Costs(self.machine).bank_elements() // prod(widest), SHORTEST_PART)
        long = [op for op in ops if any(length in shape_of(each.type) for each in (*op.operands, *op.results))]
        if length % part or length == part or not all(_has_parts(op, length) for op in long):
            return
        all_ends = [op for op in long if not any(_is_long(each, length) for each in op.results)]
        passes = _passes(all_ends, length, reloads=True)
        most, loaded = _most_bytes(long, length), sum(_bytes(op.out) for op in long if isinstance(op, mtia.Load))
        if most <= room / 2:
            return
        reloads = (most > room or len(passes) == 1) and _may_reload(function, passes, length)
        passes = passes if reloads else _passes(all_ends, length, reloads=False)
        is_cramped = most > room or (most + loaded > room and not _repeats_work(passes, length))
        if reloads or (loaded <= room / 2 and is_cramped):
            for ends in passes:
                _stream(ends, length, part, reloads)
            for op in (op for ends in passes for op in ends):
                op.erase()


def _is_long(value: ir.Value, length: int) -> bool:
    return length in shape_of(value.type)


def _bytes(value: ir.Value) -> int:
    return prod(shape_of(value.type)) * bytes_of(value.type)


def _is_computed(value: ir.Value) -> bool:
    """Into a buffer of its own."""
    op = owner_of(value)
    return is_elementwise(op) and is_float(value.type) and not is_widening(op) and not is_uniform(value)


def _repeats_work(passes: list[list[ir.OpView]], length: int) -> bool:
    needs = Counter(each for ends in passes for each in {x for op in ends for x in _needed(op, length)})
    return any(count > 1 and _is_long(each, length) and _is_computed(each) for each, count in needs.items())


def _has_parts(op: ir.OpView, length: int) -> bool:
    """Whether a part of its result needs only that part of its operands, or it is a store or a reduction to scalars."""
    if is_pinned(op) or any(shape_of(each.type).count(length) > 1 for each in (*op.operands, *op.results)):
        return False
    if isinstance(op, tt.Reduce):
        return shape_of(op.sources[0].type)[op.axis] == length and (
            not is_tensor(op.outs[0]) or all(map(is_elementwise, list(op.combine.operations)[:-1]))
        )
    is_plain = is_a(op, Trait.ELEMENTWISE, tt.MakeRange, mtia.Load, mtia.Store) or source_axes(op) is not None
    return is_plain or (isinstance(op, arith.ConstantOp) and constant_of(op.result) is not None)


def _needed(end: ir.OpView, length: int) -> list[ir.Value]:
    """The long tensors that lead to `end`, and the other values that those are made from."""
    return closure(end.operands, lambda value: owner_of(value).operands if _is_long(value, length) else ())


def _passes(ends: list[ir.OpView], length: int, reloads: bool) -> list[list[ir.OpView]]:
    """Reductions share a loop if the later needs nothing that comes after the first."""
    passes: list[list[ir.OpView]] = []
    for op in ends:
        first = passes[-1][0] if passes else op
        is_next = op != first and all(isinstance(each, tt.Reduce) for each in (op, first))
        needed = _needed(op, length)
        inputs = [x for x in needed if not _is_long(x, length) or (not reloads and producer(x, mtia.Load) is not None)]
        if is_next and block_around(op) == block_around(first) and all(is_available(x, first) for x in inputs):
            passes[-1].append(op)
        else:
            passes.append([op])
    return passes


def _most_bytes(long: list[ir.OpView], length: int) -> int:
    """That are alive at once, if a result may take the place of an operand of its size."""
    held: dict[ir.Value, dict[ir.Value, int]] = {}  # for each tensor, the buffers that it needs
    for op in long:
        sources = {buffer: size for each in op.operands for buffer, size in held.get(each, {}).items()}
        for value in (each for each in op.results if _is_long(each, length)):
            held[value] = {value: _bytes(value)} if _is_computed(value) or isinstance(op, mtia.Load) else sources
    most, alive = 0, dict[ir.Value, int]()
    for op in reversed(long):
        made = [alive.pop(each) for each in op.results if each in alive]
        dying = {buffer: size for x in op.operands for buffer, size in held.get(x, {}).items() if buffer not in alive}
        alive |= dying
        most = max(most, sum(alive.values()) + sum(size for size in made if size not in dying.values()))
    return most


def _may_reload(function: func.FuncOp, passes: list[list[ir.OpView]], length: int) -> bool:
    """Whether every load gives the same where its passes are, and no part's store changes a later part's load."""
    written, accesses, ramps = written_groups(function), walk(function, *ORDERED), Ramps()
    position = {op: number for number, op in enumerate(walk(function))}
    for end, first in ((op, ends[0]) for ends in passes for op in ends):
        for load in (producer(each, mtia.Load) for each in _needed(end, length) if _is_long(each, length)):
            if load is None or reads_constant_memory(load, written):
                continue
            start, stop = sorted((position[load], position[first]))
            passed = [op for op in accesses if start < position[op] < stop]
            if block_around(load) != block_around(end) or conflict(load, passed):
                return False
            with before(end):
                if isinstance(end, mtia.Store) and conflict(load, [end]) and not _is_in_place(load, end, ramps):
                    return False
    return True


def _is_in_place(load: mtia.Load, store: mtia.Store, ramps: Ramps) -> bool:
    ramp = ramps[load.address, own_axes(load.address)] if len(shape_of(load.address.type)) == 1 else None
    return load.address == store.address and ramp is not None and ramp.slope >= bytes_of(store.value.type)


def _stream(ends: list[ir.OpView], length: int, part: int, reloads: bool) -> None:
    results = [each for op in ends for each in op.results]
    with before(ends[0]):
        start, stop, step = (build.constant(each, integer(32)) for each in (0, length, part))
        loop = new_for(start, stop, step, [build.constant(0, each.type) for each in results])
        with ir.InsertionPoint(loop.body):

            @cache
            def piece(value: ir.Value) -> ir.Value:
                if not _is_long(value, length):
                    return value
                op, shape = owner_of(value), [part if size == length else size for size in shape_of(value.type)]
                if is_uniform(value):
                    return splat(scalar_of(value), shape)
                type_ = tensor(shape, element_of(value.type))
                if isinstance(op, tt.MakeRange):
                    lanes = tt.MakeRange(start=op.start, end=op.start + part, out=type_).out
                    return arith.addi(lanes, splat(loop.induction_variable, shape))
                if isinstance(op, mtia.Load) and not reloads:
                    at = [
                        Int.of(loop.induction_variable) if size == length else Int(0) for size in shape_of(value.type)
                    ]
                    kept = tt.ExtractSlice(source=value, offsets=at, out=type_).out
                    return arith.select(piece(op.mask), kept, piece(op.other))  # for the passes that follow masks
                return recreate(op, [piece(each) for each in op.operands], [type_]).result

            carried, totals = iter(loop.inner_iter_args), list[ir.Value]()
            for op in ends:
                operands = [piece(each) for each in op.operands]
                partial = op.clone()
                for position, each in enumerate(operands):
                    partial.operands[position] = each
                if isinstance(partial, tt.Reduce):
                    is_first = build.compare("eq", loop.induction_variable, start)
                    combined = _combined(partial, [next(carried) for _ in op.results])
                    totals += [arith.select(is_first, a, b) for a, b in zip(partial.outs, combined, strict=True)]
            scf.yield_(totals)
    for old, new in zip(results, loop.results, strict=True):
        redirect(old, new)


def _combined(partial: tt.Reduce, totals: list[ir.Value]) -> list[ir.Value]:
    arguments, shape = [*totals, *partial.outs], shape_of(totals[0].type)
    if not shape:
        return inline(partial.combine, arguments)
    *steps, end = partial.combine.operations
    lanewise = dict(zip(partial.combine.arguments, arguments, strict=True))
    for op in steps:
        operands = [lanewise[each] if each in lanewise else splat(each, shape) for each in op.operands]
        lanewise[op.result] = recreate(op, operands, [tensor(shape, op.result.type)]).result
    return [lanewise[each] if each in lanewise else splat(each, shape) for each in end.values]
