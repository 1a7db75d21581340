from math import prod

from mtiac.dialects import mtia, tt
from mtiac.ir.flow import controls, depends_on
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import closure, producer, users, walk
from mtiac.ir.types import bytes_of, is_tensor, shape_of
from mtiac.passes.analysis.aliases import groups_of, may_overlap
from mtiac.passes.analysis.atomics import FEWEST_LANES_TO_A_LOCK, arrays_of, is_native, plan_update, rivals
from mtiac.passes.base import Pass


class PlanAtomics(Pass):
    """Decides which arrays are updated under locks, and relaxes the atomics on an array that nothing reads.

    If one atomic takes locks, so do all that may touch the same memory. An array that a loop may be waiting on keeps
    the cores' own atomics: locks are not fair, so those who wait could shut out the one they wait for.

    Before:
        mtia.atomic_rmw %sums + range * 4, %x, %live {kind = "fadd", sem = "acq_rel"}
        mtia.atomic_rmw %sums, %y, true {kind = "fadd", sem = "acq_rel"}
    After:
        mtia.atomic_rmw %sums + range * 4, %x, %live {kind = "fadd", sem = "relaxed", locked}
        mtia.atomic_rmw %sums, %y, true {kind = "fadd", sem = "relaxed", locked}
    """

    def run(self, function: func.FuncOp) -> None:
        accesses = walk(function, mtia.Access)
        parts = rivals(op for op in accesses if isinstance(op, mtia.Atomic))
        polls = _polls(function, accesses) if parts else []
        for atomics in parts:
            groups = groups_of(*atomics)
            readers = [op for op in accesses if len(op.results) and users(op.result)]
            is_read = may_overlap(groups, groups_of(*readers, *polls))
            obstacle = _obstacle(atomics, polls)
            locked = not obstacle and any(_gains(op, bool(arrays_of(function, groups))) for op in atomics)
            for op in atomics:
                op.sem, op.locked = op.sem if is_read else tt.Ordering.RELAXED, locked
                if is_tensor(op.out) and not locked:
                    reason = plan if isinstance(plan := plan_update(op), str) else obstacle
                    op.why = reason or "it is short, and its pointers are not into one known array"


def _polls(function: func.FuncOp, accesses: list[mtia.Access]) -> list[ir.OpView]:
    """The accesses by which a program may wait for another."""
    conditions = [each for loop in walk(function, scf.WhileOp) for each in controls(loop)]
    deciding = [op for each in closure(conditions, depends_on) if (op := producer(each, mtia.Access)) is not None]
    return deciding + [op for op in accesses if isinstance(op, mtia.Load) and op.volatile]


def _obstacle(atomics: list[mtia.Atomic], polls: list[ir.OpView]) -> str:
    if may_overlap(groups_of(*atomics), groups_of(*polls)):
        return "a `while` loop or a volatile load reads the same array"
    if len({bytes_of(op.out.type) for op in atomics}) > 1:  # a lock goes by an element's first byte
        return "atomics of another width may touch the same array"
    return ""


def _gains(op: mtia.Atomic, has_many_locks: bool) -> bool:
    plan = plan_update(op)
    if has_many_locks:  # under which even one lane takes fewer trips to memory than a loop of swaps
        return not isinstance(plan, str) or (is_tensor(op.out) and not is_native(op))
    shape = shape_of(op.out.type)
    strided = [] if isinstance(plan, str) else [shape[each] for each in plan.order if each not in plan.single]
    return prod(strided) >= FEWEST_LANES_TO_A_LOCK
