"""What the compiler decided, by source line: `mtiac compile --remarks`. It reads the IR that `to_mtia` leaves."""

from collections.abc import Iterator

from mtiac.dialects import mtia
from mtiac.dialects.build import shape_of
from mtiac.dialects.cores import hinted_core
from mtiac.dialects.diagnostics import positions_of
from mtiac.dialects.launch import is_program_loop
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import (
    ancestors,
    attribute_of,
    bytes_of,
    constant_of,
    is_elementwise,
    loop_depth,
    producer,
    walk,
)
from mtiac.dialects.views import View, buffer_bytes, buffer_of
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE
from mtiac.target.registers import SCALAR_CORE


def remarks_of(module: ir.Module) -> list[str]:
    """A line for each decision in source order, then how memory was spent."""
    found: dict[tuple[str, int, str], None] = {}
    for op in walk(module.operation):
        for text in _describe(op):
            for position in positions_of(op.location)[:1]:
                found[position.file, position.line, text] = None
    located = [f"{file}:{line}: {text}" for file, line, text in sorted(found, key=lambda each: each[:2])]
    return located + list(_summary(module.operation))


def _describe(op: ir.Operation) -> Iterator[str]:
    if op.name in mtia.COMMAND_OPS:
        function = next(each for each in (op.parent, *(x.parent for x in ancestors(op))) if each.name == "func.func")
        ahead = attribute_of(function, "mtia.core") == SCALAR_CORE
        yield _command(op) + (", issued ahead by the scalar core" if ahead else "")
        if hinted_core(op.location) == SCALAR_CORE and not ahead:
            yield "stays on the vector core despite its hint: it stores, is loop-carried or needs that core's work"
    elif op.name in mtia.GLOBAL_OPS:
        what = op.name.removeprefix("mtia.").replace("_", " ")
        why = attribute_of(op, "why")
        yield f"core: {what} of a scalar" if why is None else f"vector core: {what}, not DMA because {why}"
    elif is_elementwise(op) and op.parent.name == "mtia.lanes" and op.location != op.parent.location:
        yield "vector core: arithmetic, fused into a neighbour's loop"
    elif op.name == "mtia.lanes":
        yield f"vector core: a loop over {' x '.join(map(str, attribute_of(op, 'shape') or (1,)))} lanes"
    elif op.name == "mtia.spill":
        yield f"memory: a block of {buffer_bytes(op.result):,} bytes is spilled to SRAM; smaller blocks would be faster"
    elif op.name in ("mtia.back", "mtia.front"):
        yield f"memory: passes through CB {attribute_of(op, 'cb')}"
    elif op.name == "mtia.drain" and attribute_of(op, "unit") == "dma_out":
        yield "waits for earlier stores to finish"


def _command(op: ir.Operation) -> str:
    if op.name in mtia.DMA_OPS:
        place = producer(buffer_of(op.operands[0]))
        pieces = ", piece by piece" if loop_depth(op) > loop_depth(place) else ""
        stride = constant_of(op.operands[len(op.operands) - 1])
        gaps = ", with gaps between its elements" if stride and stride > bytes_of(op.operands[0].type) else ""
        shared = ", broadcast" if "direction" in op.attributes else ""
        block = " x ".join(map(str, shape_of(op.operands[0].type) or (1,)))
        return f"DMA {op.name.removeprefix('mtia.dma_')}: up to {block} elements{pieces}{gaps}{shared}"
    if op.name == "mtia.matmul":
        in_banks = producer(buffer_of(op.operands[0]), "mtia.banks") is not None
        return "DPE: matrix product" + (", accumulated in the RE" if in_banks else "")
    if op.name == "mtia.re_reduce":
        return "RE: sum over the reduction network"
    if op.name == "mtia.copy":
        return "MLU: transpose" if View.of(op.operands[1]).is_transposed else "MLU: copy"
    return f"SE: {attribute_of(op, 'function') or attribute_of(op, 'kind') + ' reduction'}"


def _summary(module: ir.Operation) -> Iterator[str]:
    for mapping in {attribute_of(op, "programs") for op in walk(module, "scf.for") if is_program_loop(op)}:
        yield f"programs are dealt to PEs by {mapping}"
    definitions = {attribute_of(op, "cb"): op for op in walk(module, "mtia.define_cb")}
    circular = 0
    for number, op in sorted(definitions.items()):
        slots, size = attribute_of(op, "slots"), attribute_of(op, "slot_bytes")
        circular += slots * size
        yield f"CB {number}: {slots} x {size:,} bytes"
    for function in walk(module, "func.func")[:1]:
        total = attribute_of(function, "mtia.local_bytes")
        scratch = total - circular - FIRST_FREE_BYTE
        yield f"local memory: {total:,} bytes; CBs {circular:,}, scratch {scratch:,}, stacks {FIRST_FREE_BYTE:,}"
