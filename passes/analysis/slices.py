"""Slices: the operations that some others need, and so the share of a kernel that each core runs."""

from collections.abc import Iterable
from typing import Any

from mtiac.dialects import mtia
from mtiac.dialects.cores import core_of
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import closure, controls, flows_into, owner_of, walk
from mtiac.dialects.views import accesses_of, read_buffers, writes_to
from mtiac.target.registers import SCALAR_CORE, VECTOR_CORE

_GLOBAL_EFFECTS = ("mtia.store", "mtia.dma_out", *mtia.ATOMIC_OPS, "mtia.message", "tt.barrier")
_LOCAL_EFFECTS = (*mtia.COMMAND_OPS, "mtia.prefetch", "mtia.write", "mtia.push", "mtia.pop", "mtia.drain", "mtia.wait")


def is_visible(op: ir.Operation) -> bool:
    """Whether the effect of `op` shows outside the PE."""
    return op.name in _GLOBAL_EFFECTS or mtia.is_pinned(op)


def dma_guards(function: ir.Operation) -> dict[ir.Operation, list[ir.Operation]]:
    """For each DMA command, the traps that check it. They go wherever it goes."""
    guards: dict[ir.Operation, list[ir.Operation]] = {}
    waiting: list[ir.Operation] = []
    for op in walk(function, "mtia.message", *mtia.DMA_OPS):
        if op.name in mtia.DMA_OPS:
            guards[op], waiting = waiting, []
        elif "guards_dma" in op.attributes:
            waiting.append(op)
    return guards


def backward_slice(roots: Iterable[ir.Operation], through_buffers: bool = False) -> set[ir.Operation]:
    """`roots`, what computes their operands, and the control flow around them; optionally what fills their buffers."""

    def needs(node: Any) -> list[Any]:
        if isinstance(node, ir.Value):
            return [owner_of(node), *(flows_into(node) or ())]
        if node.name == "func.func":
            return []
        buffers = read_buffers(node) if through_buffers else []
        writers = [op for buffer in buffers for op in accesses_of(buffer) if writes_to(op, buffer)]
        return [node.parent, *controls(node), *writers]

    return {node for node in closure(roots, needs) if not isinstance(node, ir.Value)}


def core_slices(function: ir.Operation) -> dict[int, set[ir.Operation]]:
    """What each core runs. Scalar work that both need is in both."""
    effects = [op for op in walk(function) if is_visible(op) or op.name in _LOCAL_EFFECTS]
    return {core: backward_slice(op for op in effects if core_of(op) == core) for core in (SCALAR_CORE, VECTOR_CORE)}
