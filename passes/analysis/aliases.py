"""Which global accesses may touch the same memory, going by their `groups`."""

from collections.abc import Iterable

from mtiac.dialects import mtia, tt
from mtiac.ir.definition import Trait
from mtiac.ir.mlir import ir
from mtiac.ir.query import is_a, walk

# The group of a pointer that was loaded or made from an integer.
ANYWHERE = -1

ORDERED = (Trait.LOADS, Trait.STORES, tt.Barrier)  # what `conflict` can be asked about

Groups = frozenset[int]


def groups_of(*ops: ir.OpView) -> Groups:
    listed = (op.groups if isinstance(op, mtia.Access | mtia.Dma) else None for op in ops)
    return frozenset(group for groups in listed for group in ((ANYWHERE,) if groups is None else groups))


def may_overlap(first: Groups, second: Groups) -> bool:
    return bool(first and second) and (ANYWHERE in first | second or not first.isdisjoint(second))


def written_groups(root: ir.OpView) -> Groups:
    return groups_of(*walk(root, Trait.STORES))


def is_fence(op: ir.OpView) -> bool:
    """Whether `op` orders the program's other accesses, so that other programs may rely on them."""
    match op:
        case tt.Barrier() | mtia.Load(volatile=True):
            return True
        case mtia.Atomic():
            return op.sem is not tt.Ordering.RELAXED
    return False


def reads_constant_memory(op: ir.OpView, written: Groups) -> bool:
    return isinstance(op, mtia.Load | mtia.DmaIn) and not is_fence(op) and not may_overlap(groups_of(op), written)


def conflict(op: ir.OpView, others: Iterable[ir.OpView]) -> bool:
    """Whether swapping `op` with one of the other global accesses could be seen."""
    fences, stores, groups = is_fence(op), is_a(op, Trait.STORES), groups_of(op)
    return any(
        fences or is_fence(other) or ((stores or is_a(other, Trait.STORES)) and may_overlap(groups, groups_of(other)))
        for other in others
    )
