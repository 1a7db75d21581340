"""What the compiler decided, by source line: `mtiac compile --remarks`. It reads the IR that `to_mtia` leaves."""

from collections.abc import Iterator
from typing import NamedTuple

from mtiac.dialects import mtia
from mtiac.dialects.mtia import Core, buffer_bytes
from mtiac.ir.locations import hinted_core, positions_of
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import constant_of, function_of, is_elementwise, loop_depth, name_of, parent_of, walk
from mtiac.ir.types import bytes_of
from mtiac.passes.analysis.atomics import unless_copied
from mtiac.passes.analysis.buffers import place_of
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE
from mtiac.passes.analysis.slices import is_program_loop
from mtiac.passes.building.views import View
from mtiac.target.commands import Unit


class Remark(NamedTuple):
    file: str  # empty for one on the whole kernel
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}" if self.file else self.text


def remarks_of(module: ir.Module) -> list[Remark]:
    """One for each decision in source order, then how memory was spent."""
    found: dict[Remark, None] = {}
    ops = walk(module.operation)
    # An atomic's own remark stands for all the loops, commands and waits that it became.
    atomics = {at for op in ops if isinstance(op, mtia.Atomic) for at in positions_of(op.location)[:1]}
    for op in ops:
        for text in _describe(op):
            for position in positions_of(op.location)[:1]:
                if position not in atomics or isinstance(op, mtia.Atomic | mtia.Spill):
                    found[Remark(position.file, position.line, text)] = None
    return sorted(found, key=lambda each: each[:2]) + [Remark("", 0, each) for each in _summary(module.operation)]


def _describe(op: ir.OpView) -> Iterator[str]:
    match op:
        case mtia.Command():
            ahead = mtia.FUNCTION_CORE.of(function_of(op)) == Core.SCALAR
            yield _command(op) + (", issued ahead by the scalar core" if ahead else "")
            if hinted_core(op.location) == Core.SCALAR and not ahead:
                yield "stays on the vector core despite its hint: it stores, is loop-carried or needs that core's work"
        case mtia.Atomic():
            how = f"lane by lane, because {op.why}" if op.why else "one element, by the core"
            yield f"atomic: {unless_copied(op)}{op.why if op.groups == () else how}"  # a lock's has no groups
        case mtia.Access():
            what = name_of(op).partition(".")[2].replace("_", " ")
            yield f"core: {what} of a scalar" if op.why is None else f"vector core: {what}, not DMA because {op.why}"
        case mtia.Lanes():
            yield f"vector core: a loop over {_extent(op.shape)} lanes"
        case mtia.Spill():
            size = buffer_bytes(op.out)
            yield f"memory: a block of {size:,} bytes is spilled to SRAM"
        case mtia.Slot():
            yield f"memory: passes through CB {op.cb}"
        case mtia.Drain(unit=Unit.DMA_OUT):
            yield "waits for earlier stores to finish"
        case _ if is_elementwise(op) and isinstance(loop := parent_of(op), mtia.Lanes):
            if positions_of(op.location) != positions_of(loop.location):
                yield "vector core: arithmetic, fused into a neighbour's loop"


def _extent(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape or (1,)))


def _command(op: mtia.Command) -> str:
    match op:
        case mtia.Dma():
            pieces = ", piece by piece" if loop_depth(op) > loop_depth(place_of(op.local)) else ""
            stride = constant_of(op.strides[-1]) if op.strides else None
            gaps = ", with gaps between its elements" if stride and stride > bytes_of(op.local.type) else ""
            way, shared = "in" if isinstance(op, mtia.DmaIn) else "out", ", broadcast" if op.is_pinned else ""
            return f"DMA {way}: up to {_extent(op.shape)} elements{pieces}{gaps}{shared}"
        case mtia.Matmul():
            return "DPE: matrix product" + ", accumulated in the RE" * isinstance(place_of(op.out), mtia.Banks)
        case mtia.ReReduce():
            return "RE: sum over the reduction network"
        case mtia.Copy():
            return "MLU: transpose" if View.of(op.source).is_transposed else "MLU: copy"
        case mtia.Reduce():
            return f"SE: {op.kind} reduction"
        case mtia.SeCommand():
            return f"SE: {op.function}"
    return name_of(op)


def _summary(module: ir.OpView) -> Iterator[str]:
    for mapping in {mtia.PROGRAMS.of(op) for op in walk(module) if is_program_loop(op)} - {mtia.RUNS}:
        yield f"programs are dealt to PEs by {mapping}"
    definitions = {op.cb: op for op in walk(module, mtia.DefineCb)}
    for number, op in sorted(definitions.items()):
        yield f"CB {number}: {op.slots} x {op.slot_bytes:,} bytes"
    for function in walk(module, func.FuncOp)[:1]:
        total, circular = mtia.LOCAL_BYTES.of(function), sum(op.bytes for op in definitions.values())
        scratch = total - circular - FIRST_FREE_BYTE
        yield f"local memory: {total:,} bytes; CBs {circular:,}, scratch {scratch:,}, stacks {FIRST_FREE_BYTE:,}"
