"""Which buffers an operation touches, and which operations touch a buffer."""

from functools import cmp_to_key

from mtiac.dialects import mtia
from mtiac.dialects.mtia import accesses_of, buffer_of
from mtiac.ir.mlir import ir
from mtiac.ir.query import ancestor_in, block_of, owner_of


def holders_of(buffer: ir.Value) -> list[ir.OpView]:
    """The operations of a buffer's own block that touch it or hold one that does, in order."""
    block = block_of(buffer)
    holders = {ancestor_in(block, op) for op in accesses_of(buffer)}
    return sorted(holders, key=cmp_to_key(_by_position))


def _by_position(first: ir.OpView, second: ir.OpView) -> int:
    return -1 if first.is_before_in_block(second) else 1


def place_of(value: ir.Value) -> ir.OpView:
    """The operation that makes the buffer of a view."""
    return owner_of(buffer_of(value))


def written_buffer(op: ir.OpView) -> ir.Value | None:
    written = op.written if isinstance(op, mtia.MtiaOp) else None
    return None if written is None else buffer_of(written)


def writes_to(op: ir.OpView, buffer: ir.Value) -> bool:
    written = written_buffer(op)
    return written is not None and written == buffer


def read_buffers(op: ir.OpView) -> list[ir.Value]:
    return [buffer_of(each) for each in op.read] if isinstance(op, mtia.MtiaOp) else []
