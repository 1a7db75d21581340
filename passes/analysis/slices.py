"""Slices: the operations that some others need, and so the share of a kernel that each core runs."""

from collections.abc import Iterable
from typing import Any

from mtiac.dialects import mtia
from mtiac.dialects.mtia import Core, accesses_of
from mtiac.ir.definition import Trait
from mtiac.ir.flow import controls, flows_into
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import LOOPS, closure, is_a, is_pinned, owner_of, parent_of, walk
from mtiac.passes.analysis.buffers import read_buffers, writes_to


def is_program_loop(op: ir.OpView) -> bool:
    return isinstance(op, LOOPS) and mtia.PROGRAMS.of(op) is not None


def core_of(op: ir.OpView) -> Core:
    return op.core if isinstance(op, mtia.OnCore) else Core.VECTOR


def is_visible(op: ir.OpView) -> bool:
    """Whether the effect of `op` shows outside the PE."""
    return is_a(op, Trait.STORES, Trait.SIGNALS) or is_pinned(op)


def is_guard(op: ir.OpView) -> bool:
    return isinstance(op, mtia.Message) and op.guards_dma


def dma_guards(function: func.FuncOp) -> dict[ir.OpView, list[mtia.Message]]:
    """For each DMA command or block of atomics, the traps that check it. They go wherever it goes."""
    guards: dict[ir.OpView, list[mtia.Message]] = {}
    waiting: list[mtia.Message] = []
    for op in walk(function, mtia.Message, mtia.Dma, mtia.Update):
        if not isinstance(op, mtia.Message):
            guards[op], waiting = waiting, []
        elif op.guards_dma:
            waiting.append(op)
    return guards


def backward_slice(roots: Iterable[ir.OpView], through_buffers: bool = False) -> set[ir.OpView]:
    """`roots`, what computes their operands, and the control flow around them; optionally what fills their buffers."""

    def needs(node: Any) -> list[Any]:
        if isinstance(node, ir.Value):
            return [owner_of(node), *(flows_into(node) or ())]
        if isinstance(node, func.FuncOp):
            return []
        buffers = read_buffers(node) if through_buffers else []
        writers = [op for buffer in buffers for op in accesses_of(buffer) if writes_to(op, buffer)]
        return [parent_of(node), *controls(node), *writers]

    return {node for node in closure(roots, needs) if not isinstance(node, ir.Value)}


def core_slices(function: func.FuncOp) -> dict[Core, set[ir.OpView]]:
    """What each core runs. Scalar work that both need is in both."""
    return {core: core_slice(function, core) for core in Core}


def core_slice(function: func.FuncOp, core: Core) -> set[ir.OpView]:
    effects = [op for op in walk(function) if is_a(op, mtia.OnCore, mtia.Drain, mtia.Wait) or is_visible(op)]
    return backward_slice(op for op in effects if core_of(op) is core)
