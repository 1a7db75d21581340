import itertools

from mtiac.dialects import mtia
from mtiac.dialects.mtia import Core, accesses_of, buffer_bytes, buffer_of
from mtiac.ir.edit import before, redirect
from mtiac.ir.ints import ints
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import ancestor_in, ancestors, block_around, block_of, is_a, is_available, ops_in, owner_of, walk
from mtiac.ir.types import bytes_of
from mtiac.passes.analysis.buffers import holders_of, read_buffers, writes_to, written_buffer
from mtiac.passes.analysis.slices import core_of
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.views import View, rebind

STAGED_SHARE = 1 / 24  # of local memory; a larger copy would cost the circular buffers their depth
_LANE_FOR_LANE = (mtia.SeCommand, mtia.Copy, mtia.Matmul, mtia.Lanes)


class ReuseBuffers(Pass):
    """Lets an operation write over an operand that dies there, which also removes most copies.

    Before:
        scf.for { mtia.binary %t, %acc, %decay; mtia.matmul %r, %p, %v, %t; mtia.copy %acc, %r }
    After:
        scf.for { mtia.binary %acc, %acc, %decay; mtia.matmul %acc, %p, %v, %acc }

    A running value that each iteration stores goes out through a copy.
    """

    def run(self, function: func.FuncOp) -> None:
        for op in walk(function, *_LANE_FOR_LANE)[::-1]:
            sources = list(dict.fromkeys(buffer for each in walk(op) for buffer in read_buffers(each)))
            outs = [each for each in map(written_buffer, walk(op)) if each is not None and each not in sources]
            for out, source in itertools.product(outs, sources):
                if _merge(op, source, out):
                    break
        for copy in walk(function, mtia.Copy):
            if _layout(copy.out) == _layout(copy.source) and buffer_of(copy.out) == buffer_of(copy.source):
                copy.erase()
        for store in walk(function, mtia.DmaOut):
            small = buffer_bytes(buffer_of(store.source)) <= self.machine.local.bytes * STAGED_SHARE
            if small and _holds_up_its_loop(store):
                with before(store):
                    source = View.of(store.source)
                    store.source = commands.copy(
                        View.new(source.shape, source.element), source, ints(store.sizes)
                    ).value


def _holds_up_its_loop(store: mtia.DmaOut) -> bool:
    """Whether the next iteration overwrites the very buffer, and so would wait out the DMA's latency."""
    buffer, loop = buffer_of(store.source), next((x for x in ancestors(store) if isinstance(x, scf.ForOp)), None)
    view = View.of(store.source)
    if loop is None or not is_available(buffer, loop) or not view.is_dense() or view.offset.known is None:
        return False
    return any(isinstance(op, mtia.Compute) and writes_to(op, buffer) for op in walk(loop))


def _layout(value: ir.Value) -> tuple[object, ...]:
    view = View.of(value)
    return (
        view.offset,
        view.element_bytes,
        [stride for stride, n in zip(view.strides, view.shape, strict=True) if n > 1],
    )


def _is_lane_for_lane(op: ir.OpView, source: ir.Value, out: ir.Value) -> bool:
    """Whether `op` reads each element of `source` only to write the same element of `out`."""
    if isinstance(op, mtia.Lanes):
        touching = [each for each in walk(op) if {source, out} & {written_buffer(each), *read_buffers(each)}]
        *reads, write = touching
        if not set(touching) <= set(ops_in(op.body)) or not isinstance(write, mtia.Write) or write.buffer != out:
            return False
        place = source, write.offset, bytes_of(write.value.type)
        return all(
            isinstance(each, mtia.Read) and (each.buffer, each.offset, bytes_of(each.out.type)) == place
            for each in reads
        )
    if not is_a(op, *_LANE_FOR_LANE) or not writes_to(op, out):
        return False
    is_factor = isinstance(op, mtia.Matmul) and source in (buffer_of(op.a), buffer_of(op.b))
    return not is_factor and all(_layout(each) == _layout(op.out) for each in op.read if buffer_of(each) == source)


def _merge(op: ir.OpView, source: ir.Value, out: ir.Value) -> bool:
    """Makes one buffer of the two, if `source` dies at `op` and `out` holds nothing while it lives."""
    if block_of(source) != block_around(op) or buffer_bytes(source) != buffer_bytes(out):
        return False
    if not _is_lane_for_lane(op, source, out) or holders_of(source)[-1] != op:
        return False
    if block_of(out) == block_around(op) and holders_of(out)[0] == op:
        _rename(out, source)
        return True
    first = holders_of(source)[0]
    if not _is_idle(out, source, first, op):
        return False
    if not is_available(out, first):
        owner_of(out).move_before(first)
    _rename(source, out)
    return True


def _is_idle(out: ir.Value, source: ir.Value, first: ir.OpView, last: ir.OpView) -> bool:
    """Whether the old contents of `out` are finished with by `first`, and all stays on the vector core."""
    if any(core_of(each) is Core.SCALAR for each in accesses_of(source) + accesses_of(out)):
        return False
    holders = [ancestor_in(block_around(last), each) for each in accesses_of(out)]
    clashes = {x for x in holders if x is not None and x.is_before_in_block(last) and not x.is_before_in_block(first)}
    return not clashes or (clashes == {first} and _is_lane_for_lane(first, out, source))


def _rename(old: ir.Value, new: ir.Value) -> None:
    if old.type == new.type and is_available(new, owner_of(old)):
        redirect(old, new)  # a long chain is renamed at each link, so this must be quick
        return
    for op in accesses_of(old):
        rebind(op, old, new)
