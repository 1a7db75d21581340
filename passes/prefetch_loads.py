from dataclasses import dataclass

from mtiac.dialects import commands, mtia
from mtiac.dialects.commands import Block
from mtiac.dialects.ints import Int
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, before, blocks_of, bytes_of, loop_depth, ops_in, producer, walk
from mtiac.dialects.views import buffer_of
from mtiac.passes.analysis.slices import same_core
from mtiac.passes.base import Pass


@dataclass(frozen=True)
class PrefetchLoads(Pass):
    """Starts DRAM on a block whose load has to wait, for its only buffer or for the program's earlier stores.

    A prefetch needs no room in local memory and returns no data, so it can go ahead of both.

    Before:
        scf.for { mtia.drain {unit = "dma_out"}; mtia.dma_in %x, %address }
    After:
        scf.for { mtia.prefetch %address; mtia.drain {unit = "dma_out"}; mtia.dma_in %x, %address }
    """

    def run(self, function: ir.Operation) -> None:
        slots = {attribute_of(op, "cb"): attribute_of(op, "slots") for op in walk(function, "mtia.define_cb")}
        for block in [block for op in walk(function) for block in blocks_of(op)]:
            drain = None
            for op in ops_in(block):
                if op.name == "mtia.dma_in" and _can_prefetch(op):
                    place = producer(buffer_of(op.operands[0]))
                    if drain is not None:
                        drain.move_after(_prefetch(op))
                    elif slots.get(attribute_of(place, "cb"), 1) == 1:
                        _prefetch(op)
                if not op.name.startswith("arith.") and op.name not in ("mtia.view", "mtia.back", "mtia.scratch"):
                    drain = op if op.name == "mtia.drain" else None


def _can_prefetch(load: ir.Operation) -> bool:
    contiguous = Block.of(load).is_contiguous(bytes_of(load.operands[0].type))
    # Spilled buffers have no groups, and are in SRAM.
    return contiguous and loop_depth(load) > 0 and "groups" in load.attributes and not mtia.is_pinned(load)


def _prefetch(load: ir.Operation) -> ir.Operation:
    with before(load):
        block = Block.of(load)
        row_bytes = block.sizes[-1] * bytes_of(load.operands[0].type)
        as_bytes = Block(block.address, [*block.sizes[:-1], row_bytes], [*block.strides[:-1], Int(1)])
        return commands.command("mtia.prefetch", [], as_bytes.numbers, **same_core(load))
