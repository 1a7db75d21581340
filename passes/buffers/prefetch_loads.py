from mtiac.dialects import mtia, tt
from mtiac.dialects.mtia import buffer_of
from mtiac.ir.edit import before
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import (
    block_around,
    block_of,
    blocks_within,
    dialect_of,
    is_a,
    is_available,
    loop_depth,
    ops_in,
    producer,
    walk,
)
from mtiac.ir.types import bytes_of
from mtiac.passes.analysis.buffers import place_of
from mtiac.passes.analysis.slices import is_guard
from mtiac.passes.base import Pass
from mtiac.passes.building.commands import Block, prefetch


class PrefetchLoads(Pass):
    """Starts DRAM on a block whose load has to wait, for its only buffer or for the program's earlier stores.

    A prefetch needs no room in local memory and returns no data, so it can go ahead of both, and of the loads that
    wait in the queue before it.

    Before:
        scf.for { mtia.drain {unit = "dma_out"}; mtia.dma_in %x, %p; mtia.dma_in %y, %q }
    After:
        scf.for { mtia.prefetch %p; mtia.prefetch %q; mtia.drain {unit = "dma_out"}; mtia.dma_in %x, %p; ... }
    """

    def run(self, function: func.FuncOp) -> None:
        slots = {op.cb: op.slots for op in walk(function, mtia.DefineCb)}
        for block in blocks_within(function):
            first_wait: ir.OpView | None = None  # of a run of loads with no other work between them
            for op in ops_in(block):
                if isinstance(op, mtia.Drain):
                    first_wait = first_wait or op
                elif isinstance(op, mtia.DmaIn) and _can_prefetch(op):
                    place = place_of(op.out)
                    if isinstance(first_wait, mtia.Drain) or not isinstance(place, mtia.Slot) or slots[place.cb] == 1:
                        first_wait = first_wait or op
                        with before(op):
                            _move_up(prefetch(op, Block.of(op)), first_wait)
                elif any(map(_ends_run, walk(op))):
                    first_wait = None


def _ends_run(op: ir.OpView) -> bool:
    return is_a(op, mtia.Command, mtia.Access, mtia.Lanes, tt.Barrier, mtia.Message) and not is_guard(op)


def _can_prefetch(load: mtia.DmaIn) -> bool:
    contiguous = Block.of(load).is_contiguous(bytes_of(load.out.type))
    # Of a load in many pieces, only the first could get ahead. Spilled buffers have no groups, and are in SRAM.
    whole = block_of(buffer_of(load.out)) == block_around(load)
    return contiguous and whole and loop_depth(load) > 0 and load.groups is not None and not load.is_pinned


def _move_up(op: ir.OpView, target: ir.OpView) -> bool:
    """Moves `op` in front of `target`, with the arithmetic that it needs, unless it needs more than that."""
    for operand in op.operands:
        if not is_available(operand, target):
            source = producer(operand)
            if source is None or dialect_of(source) != "arith" or not _move_up(source, target):
                return False
    op.move_before(target)
    return True
