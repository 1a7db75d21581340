from dataclasses import dataclass

from mtiac.dialects import commands, mtia
from mtiac.dialects.commands import Block
from mtiac.dialects.cores import core_of, on_core
from mtiac.dialects.edit import before
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import (
    attribute_of,
    block_of,
    blocks_within,
    bytes_of,
    is_available,
    loop_depth,
    ops_in,
    producer,
    walk,
)
from mtiac.dialects.views import buffer_of
from mtiac.passes.base import Pass


@dataclass(frozen=True)
class PrefetchLoads(Pass):
    """Starts DRAM on a block whose load has to wait, for its only buffer or for the program's earlier stores.

    A prefetch needs no room in local memory and returns no data, so it can go ahead of both, and of the loads that
    wait in the queue before it.

    Before:
        scf.for { mtia.drain {unit = "dma_out"}; mtia.dma_in %x, %p; mtia.dma_in %y, %q }
    After:
        scf.for { mtia.prefetch %p; mtia.prefetch %q; mtia.drain {unit = "dma_out"}; mtia.dma_in %x, %p; ... }
    """

    def run(self, function: ir.Operation) -> None:
        slots = {attribute_of(op, "cb"): attribute_of(op, "slots") for op in walk(function, "mtia.define_cb")}
        for block in blocks_within(function):
            first_wait = None  # of a run of loads with no other work between them
            for op in ops_in(block):
                if op.name == "mtia.drain":
                    first_wait = first_wait or op
                elif op.name == "mtia.dma_in" and _can_prefetch(op):
                    drained = first_wait is not None and first_wait.name == "mtia.drain"
                    if drained or slots.get(attribute_of(producer(buffer_of(op.operands[0])), "cb"), 1) == 1:
                        first_wait = first_wait or op
                        _move_up(_prefetch(op), first_wait)
                elif any(map(_ends_run, walk(op))):
                    first_wait = None


def _ends_run(op: ir.Operation) -> bool:
    is_assertion = op.name == "mtia.message" and "guards_dma" not in op.attributes
    return is_assertion or op.name in (*mtia.COMMAND_OPS, *mtia.GLOBAL_OPS, "mtia.lanes", "tt.barrier")


def _can_prefetch(load: ir.Operation) -> bool:
    contiguous = Block.of(load).is_contiguous(bytes_of(load.operands[0].type))
    # Of a load in many pieces, only the first could get ahead. Spilled buffers have no groups, and are in SRAM.
    whole = block_of(buffer_of(load.operands[0])) == load.block
    return contiguous and whole and loop_depth(load) > 0 and "groups" in load.attributes and not mtia.is_pinned(load)


def _prefetch(load: ir.Operation) -> ir.Operation:
    with before(load):
        block = Block.of(load)
        row_bytes = block.sizes[-1] * bytes_of(load.operands[0].type)
        as_bytes = Block(block.address, [*block.sizes[:-1], row_bytes], [*block.strides[:-1], Int(1)])
        return commands.command("mtia.prefetch", [], as_bytes.numbers, **on_core(core_of(load)))


def _move_up(op: ir.Operation, target: ir.Operation) -> bool:
    """Moves `op` in front of `target`, with the arithmetic that it needs, unless it needs more than that."""
    for operand in op.operands:
        if not is_available(operand, target):
            source = producer(operand)
            if source is None or not source.name.startswith("arith.") or not _move_up(source, target):
                return False
    op.move_before(target)
    return True
