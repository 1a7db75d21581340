from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from math import prod

from mtiac.dialects import mtia
from mtiac.dialects.mtia import SeFunction
from mtiac.ir.control import loop
from mtiac.ir.edit import before, redirect
from mtiac.ir.ints import Int, ints
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import ops_in, owner_of, producer, walk
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE, Lifetime, lifetimes, pack
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.commands import Block
from mtiac.passes.building.launch import pe_id, reserve_spill
from mtiac.passes.building.views import Source, View, source_of
from mtiac.target.commands import Unit

# The share of local memory that is kept for the parts of spilled buffers that a command works on.
STAGING_SHARE = 1 / 4


class SpillBuffers(Pass):
    """Moves the largest buffers to global memory until the rest fit, and runs commands on them part by part.

    Before:
        %x = mtia.alloc : memref<131072xf32>
        mtia.unary %x, %x, 131072
    After:
        %x = mtia.spill %address
        scf.for { %part = mtia.alloc; mtia.dma_in %part; mtia.unary %part, %part, 8192; mtia.dma_out %part }
        mtia.drain {unit = "dma_out"}

    The cores reach a spilled buffer with their own global loads and stores.
    """

    def run(self, function: func.FuncOp) -> None:
        room = self.machine.local.bytes - FIRST_FREE_BYTE
        if pack(lifetimes(function, self.machine))[1] <= room:
            return
        commands.use_one_core(function)
        kept, spilled = lifetimes(function, self.machine), []
        if pack(kept)[1] <= room:
            return
        staging = int(room * STAGING_SHARE)
        while kept and pack(kept)[1] > room - staging:
            spilled.append(_victim(kept))
            kept.remove(spilled[-1])
        offsets, total = pack(spilled)
        with before(ops_in(function.entry_block)[0]), function.location:
            area = reserve_spill(function, total)
        for lifetime, offset in offsets.items():
            with before(owner_of(lifetime.buffer)):
                address = area + pe_id() * total + offset
                redirect(lifetime.buffer, mtia.Spill(address=address, out=lifetime.buffer.type).out)
        for op in filter(_touches_spilled, walk(function, mtia.Matmul, mtia.Reduce)):
            with before(op):
                _accumulate_in_place(op)
        for op in filter(_touches_spilled, walk(function, mtia.Command, mtia.Wait)):
            if isinstance(op, mtia.Command):
                with before(op):
                    _run_in_parts(op, staging // 2)
            op.erase()


def _victim(buffers: list[Lifetime]) -> Lifetime:
    """The largest, then longest-lived, of the buffers that are alive when most memory is."""
    crowds = ([each for each in buffers if each.start <= other.start <= each.stop] for other in buffers)
    fullest = max(crowds, key=lambda crowd: sum(each.bytes for each in crowd))
    return max(fullest, key=lambda each: (each.bytes, each.stop - each.start))


def _is_spilled(source: Source) -> bool:
    return isinstance(source, View) and producer(source.buffer, mtia.Spill) is not None


def _touches_spilled(op: ir.OpView) -> bool:
    return any(_is_spilled(source_of(each)) for each in op.operands)


def _accumulate_in_place(op: mtia.Matmul | mtia.Reduce) -> None:
    """Starts the result off with its initial value, so that each part can add to what the parts before it left."""
    out, start, sizes = View.of(op.out), commands.sources_of(op)[-1], ints(op.sizes)
    if not (isinstance(start, View) and start == out):
        distinct = out.unbroadcast()
        start = replace(start, shape=distinct.shape) if isinstance(start, View) else start
        first = commands.distinct_sizes(distinct, sizes[: len(out.shape)])
        if isinstance(op, mtia.Matmul):
            commands.copy(distinct, start, first)
            op.c = op.out
        else:
            commands.se(SeFunction.CONVERT, distinct, [start], first)
            op.seed = op.out


def _run_in_parts(op: mtia.Command, budget: int) -> None:
    sources, sizes, rank = commands.sources_of(op), ints(op.sizes), len(op.shape)
    # Which of the command's sizes each operand's dimensions are.
    axes: list[Sequence[int]] = [(0, 1), (0, 2), (2, 1), (0, 1)] if isinstance(op, mtia.Matmul) else [range(rank)] * 4
    views = [(each, along) for each, along in zip(sources, axes, strict=False) if isinstance(each, View)]
    whole = {axis: size for view, along in views for axis, size in zip(along, view.shape, strict=True)}
    part = [whole[axis] for axis in range(len(sizes))]
    while sum(prod(part[x] for x in along) * view.element_bytes for view, along in views) > max(budget, 32):
        part[part.index(max(part))] //= 2

    with ExitStack() as nest:
        start = [
            Int(0) if step == whole[x] else nest.enter_context(loop(sizes[x], step)) for x, step in enumerate(part)
        ]
        left = [(size - at).min(step) for size, at, step in zip(sizes, start, part, strict=True)]
        if isinstance(op, mtia.Matmul | mtia.Reduce) and _is_spilled(sources[0]):
            mtia.Drain(unit=Unit.DMA_OUT)
        local: list[Source] = []
        for position, (source, along) in enumerate(zip(sources, axes, strict=False)):
            if isinstance(source, View):
                source = source.at([start[x] for x in along], [part[x] for x in along])
            if isinstance(source, View) and _is_spilled(source):
                is_result = position == 0 and op.written is not None
                source = nest.enter_context(_staged(source, [left[x] for x in along], is_result))
            local.append(source)
        moved = {"address": Block.of(op).address_of(start)} if isinstance(op, mtia.Dma) else {}
        commands.like(op, local, left, **moved)
    mtia.Drain(unit=Unit.DMA_IN)
    mtia.Drain(unit=Unit.DMA_OUT)


@contextmanager
def _staged(spilled: View, sizes: list[Int], is_result: bool) -> Iterator[View]:
    """A local stand-in, fetched before the command or written back after it."""
    distinct = spilled.unbroadcast()
    local, order = View.new(distinct.shape, distinct.element, distinct.order), distinct.varying
    address = Int.of(owner_of(spilled.buffer).address) + spilled.offset
    sizes, strides = [sizes[x] for x in order], [spilled.strides[x] * spilled.element_bytes for x in order]
    if not is_result:
        mtia.DmaIn(out=local.pick(order), address=address, sizes=sizes, strides=strides)
    yield local.broadcast(spilled.shape)
    if is_result:
        mtia.DmaOut(source=local.pick(order), address=address, sizes=sizes, strides=strides)
