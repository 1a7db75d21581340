import itertools
from dataclasses import dataclass

from mtiac.dialects import mtia
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import ancestor_in, block_of, body_of, bytes_of, is_available, ops_in, owner_of, walk
from mtiac.dialects.views import (
    View,
    accesses_of,
    buffer_bytes,
    buffer_of,
    holders_of,
    is_memory,
    read_buffers,
    rebind,
    writes_to,
    written_buffer,
)
from mtiac.passes.base import Pass

_LANE_FOR_LANE = (*mtia.SE_OPS, "mtia.copy", "mtia.matmul", "mtia.lanes")


@dataclass(frozen=True)
class ReuseBuffers(Pass):
    """Lets an operation write over an operand that dies there, which also removes most copies.

    Before:
        scf.for { mtia.binary %t, %acc, %decay; mtia.matmul %r, %p, %v, %t; mtia.copy %acc, %r }
    After:
        scf.for { mtia.binary %acc, %acc, %decay; mtia.matmul %acc, %p, %v, %acc }
    """

    def run(self, function: ir.Operation) -> None:
        for op in walk(function, *_LANE_FOR_LANE)[::-1]:
            sources = list(dict.fromkeys(buffer for each in walk(op) for buffer in read_buffers(each)))
            outs = [each for each in map(written_buffer, walk(op)) if each is not None and each not in sources]
            for out, source in itertools.product(outs, sources):
                if _merge(op, source, out):
                    break
        for op in walk(function, "mtia.copy"):
            if _layout(op.operands[0]) == _layout(op.operands[1]) and len(set(map(buffer_of, op.operands[:2]))) == 1:
                op.erase()


def _layout(value: ir.Value) -> tuple[object, ...]:
    view = View.of(value)
    return (
        view.offset,
        view.element_bytes,
        [stride for stride, n in zip(view.strides, view.shape, strict=True) if n > 1],
    )


def _is_lane_for_lane(op: ir.Operation, source: ir.Value, out: ir.Value) -> bool:
    """Whether `op` reads each element of `source` only to write the same element of `out`."""
    if op.name == "mtia.lanes":
        touching = [each for each in walk(op) if {source, out} & {written_buffer(each), *read_buffers(each)}]
        *reads, write = touching
        if not set(touching) <= set(ops_in(body_of(op))) or write.name != "mtia.write" or write.operands[0] != out:
            return False
        place = [source, write.operands[1]], bytes_of(write.operands[2].type)
        return all(
            each.name == "mtia.read" and (list(each.operands), bytes_of(each.result.type)) == place for each in reads
        )
    if op.name not in _LANE_FOR_LANE or not writes_to(op, out):
        return False
    uses = [n for n, each in enumerate(op.operands) if n and is_memory(each) and buffer_of(each) == source]
    in_place = op.name != "mtia.matmul" or uses == [3]
    return in_place and all(_layout(op.operands[each]) == _layout(op.operands[0]) for each in uses)


def _merge(op: ir.Operation, source: ir.Value, out: ir.Value) -> bool:
    """Makes one buffer of the two, if `source` dies at `op` and `out` holds nothing while it lives."""
    if block_of(source) != op.block or buffer_bytes(source) != buffer_bytes(out):
        return False
    if not _is_lane_for_lane(op, source, out) or holders_of(source)[-1] != op:
        return False
    if block_of(out) == op.block and holders_of(out)[0] == op:
        _rename(out, source)
        return True
    first = holders_of(source)[0]
    if not _is_idle(out, source, first, op):
        return False
    if not is_available(out, first):
        owner_of(out).move_before(first)
    _rename(source, out)
    return True


def _is_idle(out: ir.Value, source: ir.Value, first: ir.Operation, last: ir.Operation) -> bool:
    """Whether the old contents of `out` are finished with by `first`, and all stays on the vector core."""
    if any("core" in each.attributes for each in accesses_of(source) + accesses_of(out)):
        return False
    holders = [ancestor_in(last.block, each) for each in accesses_of(out)]
    clashes = {x for x in holders if x is not None and x.is_before_in_block(last) and not x.is_before_in_block(first)}
    return not clashes or (clashes == {first} and _is_lane_for_lane(first, out, source))


def _rename(old: ir.Value, new: ir.Value) -> None:
    if old.type == new.type and is_available(new, old.owner.operation):
        old.replace_all_uses_with(new)  # a long chain is renamed at each link, so this must be quick
        return
    for op in accesses_of(old):
        rebind(op, old, new)
