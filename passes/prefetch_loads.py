from dataclasses import dataclass

from mtiac.dialects import commands, mtia
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import attribute_of, before, bytes_of, loop_depth, ops_in, producer, walk
from mtiac.dialects.views import buffer_of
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
        for op in walk(function, "mtia.dma_in"):
            _, numbers = commands.operands_of(op)
            rank, size = len(numbers) // 2, bytes_of(op.operands[0].type)
            # Spilled buffers have no groups, and are in SRAM.
            if not (loop_depth(op) and "groups" in op.attributes and not mtia.is_pinned(op) and numbers[-1] == size):
                continue
            place = producer(buffer_of(op.operands[0]))
            drain = _drain_before(op)
            if drain is not None or slots.get(attribute_of(place, "cb"), 1) == 1:
                with before(op):
                    numbers[rank] *= size
                    core = {"core": op.attributes["core"]} if "core" in op.attributes else {}
                    prefetch = commands.command("mtia.prefetch", [], [*numbers[:-1], 1], **core)
                if drain is not None:
                    drain.move_after(prefetch)


def _drain_before(load: ir.Operation) -> ir.Operation | None:
    ops = ops_in(load.block)
    for op in reversed(ops[: ops.index(load)]):
        if op.name == "mtia.drain":
            return op
        if not op.name.startswith("arith.") and op.name not in ("mtia.view", "mtia.back", "mtia.scratch"):
            break
    return None
