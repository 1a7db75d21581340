"""Which atomics may meet at one address, and which of them gain by moving whole blocks."""

from collections.abc import Iterable
from math import prod
from typing import TypeVar

from mtiac.dialects import mtia, tt
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import function_of
from mtiac.ir.types import bytes_of, is_tensor, shape_of
from mtiac.passes.analysis.aliases import ANYWHERE, Groups, groups_of, may_overlap
from mtiac.passes.analysis.plans import Plan, plan_access

T = TypeVar("T", bound=ir.OpView)

# PEs that want one lock get it some 500 cycles apart, and a core's own atomics on one address 4 apart.
FEWEST_LANES_TO_A_LOCK = 128


def rivals(atomics: Iterable[T]) -> list[list[T]]:
    """Parts them so that no two parts can touch the same memory."""
    parts: dict[Groups, list[T]] = {}
    for op in atomics:
        met = [groups for groups in parts if may_overlap(groups, groups_of(op))]
        members = parts.pop(met[0]) if met else []
        members += [*(each for groups in met[1:] for each in parts.pop(groups)), op]
        parts[groups_of(op).union(*met)] = members
    return list(parts.values())


def arrays_of(function: func.FuncOp, groups: Groups) -> list[ir.BlockArgument]:
    """The arguments of one alias group. Only within a group are addresses the same distance apart in every run."""
    if len(groups) != 1 or ANYWHERE in groups:
        return []
    described = zip(function.arguments, tt.arguments_of(function), strict=True)
    return [each for each, facts in described if facts.alias_group in groups]


def is_native(op: mtia.Atomic) -> bool:
    """Whether one instruction does a lane. The others take a loop of swaps."""
    adds_floats = isinstance(op, mtia.AtomicRmw | mtia.Update) and op.kind is tt.AtomicKind.FADD
    return not adds_floats and bytes_of(op.out.type) >= 4


def plan_update(op: mtia.Atomic) -> Plan | str:
    """How DMA can do an atomic, or why it goes lane by lane."""
    if not isinstance(op, mtia.AtomicRmw) or not is_tensor(op.out):
        return "it compares and swaps"
    plan = plan_access(op.address, op.mask, bytes_of(op.out.type))
    if isinstance(plan, str):
        return plan
    if plan.order[-1] not in plan.address.slopes:
        return "neighbouring lanes have one address"
    if is_native(op) and prod(shape_of(op.out.type)) // mtia.MERGED.of(function_of(op)) < FEWEST_LANES_TO_A_LOCK:
        return f"it has under {FEWEST_LANES_TO_A_LOCK} lanes, of one instruction each"
    return plan


def unless_copied(op: mtia.Atomic) -> str:
    """The start of a remark on how it is done."""
    return f"in each PE's own copy of an often updated array of up to {op.copied:,} elements; else " * bool(op.copied)
