from mtiac.dialects import mtia
from mtiac.dialects.mtia import accesses_of, buffer_bytes
from mtiac.ir.edit import after
from mtiac.ir.locations import pass_name
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import ancestor_in, block_of, is_a, owner_of, walk
from mtiac.passes.analysis.aliases import Groups, reads_constant_memory, written_groups
from mtiac.passes.analysis.buffers import holders_of, writes_to, written_buffer
from mtiac.passes.analysis.slices import backward_slice, dma_guards
from mtiac.passes.base import Pass
from mtiac.passes.building.views import rebind

INDICES_TO_LOCAL_MEMORY = 32  # only indices within this fraction of it are loaded twice


class CopyIndices(Pass):
    """Loads indices a second time for what uses them before the last gather has, so that the gathers can run ahead.

    A buffer passes from the scalar core to the vector core once, when the first has finished with it.

    Before:
        mtia.dma_in %rows; mtia.lanes { mtia.read %rows }; scf.for { mtia.dma_in %a, (mtia.read %rows) }
    After:
        mtia.dma_in %rows; mtia.dma_in %again; mtia.lanes { mtia.read %again }; scf.for { mtia.dma_in %a, ... }
    """

    def run(self, function: func.FuncOp) -> None:
        # A gather that ran ahead of an assertion on its indices would fail first, and with a worse message.
        if not walk(function, mtia.Read) or any(op.trap and not op.guards_dma for op in walk(function, mtia.Message)):
            return
        guards = dma_guards(function)
        gathering = backward_slice(each for op in walk(function, mtia.DmaIn) for each in (op, *guards[op]))
        written, most = written_groups(function), self.machine.local.bytes // INDICES_TO_LOCAL_MEMORY
        reads = [op for op in walk(function, mtia.Read) if op in gathering]
        for buffer in dict.fromkeys(op.buffer for op in reads):
            if buffer_bytes(buffer) <= most and not owner_of(buffer).carried:
                _copy(buffer, gathering, written)


def _copy(buffer: ir.Value, gathering: set[ir.OpView], written: Groups) -> None:
    holders, accesses = holders_of(buffer), accesses_of(buffer)
    place = {op: holders.index(ancestor_in(block_of(buffer), op)) for op in accesses}
    writers = [op for op in accesses if writes_to(op, buffer)]
    others = [op for op in accesses if op not in writers and op not in gathering]
    last_gather = max(place[op] for op in accesses if op not in writers and op in gathering)
    if not writers or not others or min(place[op] for op in others) > last_gather:
        return
    filling = holders[: max(place[op] for op in writers) + 1]
    if not all(_only_fills(op, buffer, written) for holder in filling for op in walk(holder)):
        return
    with after(filling[-1]):
        again = owner_of(buffer).clone().result
        pass_name(buffer, again)
        twins = [holder.clone() for holder in filling]
    inside = [op for twin in twins for op in walk(twin, mtia.Command)]
    for op in inside + others:
        rebind(op, buffer, again)


def _only_fills(op: ir.OpView, buffer: ir.Value, written: Groups) -> bool:
    if isinstance(op, mtia.DmaIn):
        return writes_to(op, buffer) and reads_constant_memory(op, written) and not op.is_pinned
    if is_a(op, mtia.Command):
        return writes_to(op, buffer) and all(mtia.buffer_of(each) == buffer for each in op.read)
    return written_buffer(op) is None and not is_a(op, mtia.Access, mtia.Wait, mtia.Drain, mtia.Lanes)
