"""Which global accesses may touch the same memory, going by their `groups`."""

from collections.abc import Iterable

from mtiac.dialects.mlir import ir
from mtiac.dialects.mtia import ATOMIC_OPS
from mtiac.dialects.query import attribute_of, walk

# The group of a pointer that was loaded or made from an integer.
ANYWHERE = -1

READS = ("mtia.load", "mtia.dma_in")
WRITES = ("mtia.store", "mtia.dma_out", *ATOMIC_OPS)
ORDERED = (*READS, *WRITES, "tt.barrier")  # what `conflict` can be asked about

Groups = frozenset[int]


def groups_of(*ops: ir.Operation) -> Groups:
    return frozenset(group for op in ops for group in attribute_of(op, "groups", (ANYWHERE,)))


def may_overlap(first: Groups, second: Groups) -> bool:
    return bool(first and second) and (ANYWHERE in first | second or not first.isdisjoint(second))


def written_groups(root: ir.Operation) -> Groups:
    return groups_of(*walk(root, *WRITES))


def is_fence(op: ir.Operation) -> bool:
    """Whether `op` orders the program's other accesses, so that other programs may rely on them."""
    return op.name == "tt.barrier" or "volatile" in op.attributes or attribute_of(op, "sem", "relaxed") != "relaxed"


def reads_constant_memory(op: ir.Operation, written: Groups) -> bool:
    return op.name in READS and not is_fence(op) and not may_overlap(groups_of(op), written)


def conflict(op: ir.Operation, others: Iterable[ir.Operation]) -> bool:
    """Whether swapping `op` with one of the other global accesses could be seen."""
    return any(
        is_fence(op)
        or is_fence(other)
        or ((op.name in WRITES or other.name in WRITES) and may_overlap(groups_of(op), groups_of(other)))
        for other in others
    )
