import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from mtiac.dialects import build, commands, mtia
from mtiac.dialects.build import shape_of
from mtiac.dialects.commands import Block
from mtiac.dialects.control import loop
from mtiac.dialects.cores import use_one_core
from mtiac.dialects.edit import before
from mtiac.dialects.ints import Int
from mtiac.dialects.launch import launch_value, pe_id
from mtiac.dialects.mlir import ir
from mtiac.dialects.query import owner_of, producer, walk
from mtiac.dialects.views import Source, View, source_of
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE, Lifetime, lifetimes, pack
from mtiac.passes.base import Pass

# The share of local memory that is kept for the parts of spilled buffers that a command works on.
STAGING_SHARE = 1 / 4


@dataclass(frozen=True)
class SpillBuffers(Pass):
    """Moves the largest buffers to global memory until the rest fit, and runs commands on them part by part.

    Before:
        %x = mtia.alloc : memref<131072xf32>
        mtia.unary %x, %x, 131072
    After:
        %x = mtia.spill %address
        scf.for { %part = mtia.alloc; mtia.dma_in %part; mtia.unary %part, %part, 8192; mtia.dma_out %part }
        mtia.drain {unit = "dma_out"}

    The cores reach a spilled buffer with their own global loads and stores.
    """

    def run(self, function: ir.Operation) -> None:
        room = self.machine.local.bytes - FIRST_FREE_BYTE
        if pack(lifetimes(function, self.machine))[1] <= room:
            return
        use_one_core(function)
        kept, spilled = lifetimes(function, self.machine), []
        if pack(kept)[1] <= room:
            return
        staging = int(room * STAGING_SHARE)
        while kept and pack(kept)[1] > room - staging:
            spilled.append(_victim(kept))
            kept.remove(spilled[-1])
        offsets, total = pack(spilled)
        function.attributes["mtia.spill_bytes"] = build.attribute(total)
        for lifetime, offset in offsets.items():
            with before(owner_of(lifetime.buffer)):
                address = launch_value("spill") + pe_id() * total + offset
                lifetime.buffer.replace_all_uses_with(build.value("mtia.spill", [address.value], lifetime.buffer.type))
        for op in filter(_touches_spilled, walk(function, "mtia.matmul", "mtia.reduce")):
            with before(op):
                _accumulate_in_place(op)
        for op in filter(_touches_spilled, walk(function, *mtia.COMMAND_OPS, "mtia.wait")):
            if op.name != "mtia.wait":
                with before(op):
                    _run_in_parts(op, staging // 2)
            op.erase()


def _victim(buffers: list[Lifetime]) -> Lifetime:
    """The largest, then longest-lived, of the buffers that are alive when most memory is."""
    crowds = ([each for each in buffers if each.start <= other.start <= each.stop] for other in buffers)
    fullest = max(crowds, key=lambda crowd: sum(each.bytes for each in crowd))
    return max(fullest, key=lambda each: (each.bytes, each.stop - each.start))


def _is_spilled(source: Source) -> bool:
    return isinstance(source, View) and producer(source.buffer, "mtia.spill") is not None


def _touches_spilled(op: ir.Operation) -> bool:
    return any(_is_spilled(source_of(each)) for each in op.operands)


def _accumulate_in_place(op: ir.Operation) -> None:
    """Starts the result off with its initial value, so that each part can add to what the parts before it left."""
    (out, *_, start), sizes = commands.operands_of(op)
    assert isinstance(out, View)
    if not (isinstance(start, View) and start == out):
        distinct = out.unbroadcast()
        start = replace(start, shape=distinct.shape) if isinstance(start, View) else start
        first = commands.distinct_sizes(distinct, sizes[: len(out.shape)])
        if op.name == "mtia.matmul":
            commands.copy(distinct, start, first)
        else:
            commands.se("convert", distinct, [start], first)
        op.operands[3 if op.name == "mtia.matmul" else 2] = op.operands[0]


def _run_in_parts(op: ir.Operation, budget: int) -> None:
    sources, numbers = commands.operands_of(op)
    rank = len(shape_of(op.operands[0].type))
    block = Block.of(op) if op.name in mtia.DMA_OPS else None
    sizes = numbers if block is None else block.sizes
    # Which of the command's sizes each operand's dimensions are.
    axes: list[Sequence[int]] = [(0, 1), (0, 2), (2, 1), (0, 1)] if op.name == "mtia.matmul" else [range(rank)] * 4
    views = [(each, along) for each, along in zip(sources, axes, strict=False) if isinstance(each, View)]
    whole = {axis: size for view, along in views for axis, size in zip(along, view.shape, strict=True)}
    part = [whole[axis] for axis in range(len(sizes))]
    while sum(math.prod(part[x] for x in along) * view.element_bytes for view, along in views) > max(budget, 32):
        part[part.index(max(part))] //= 2

    with ExitStack() as nest:
        start = [
            Int(0) if step == whole[x] else nest.enter_context(loop(sizes[x], step)) for x, step in enumerate(part)
        ]
        left = [(size - at).min(step) for size, at, step in zip(sizes, start, part, strict=True)]
        if op.name in ("mtia.matmul", "mtia.reduce") and _is_spilled(sources[0]):
            build.create("mtia.drain", unit="dma_out")
        local: list[Source] = []
        for position, (source, along) in enumerate(zip(sources, axes, strict=False)):
            if isinstance(source, View):
                source = source.at([start[x] for x in along], [part[x] for x in along])
            if isinstance(source, View) and _is_spilled(source):
                is_result = position == 0 and op.name != "mtia.dma_out"
                source = nest.enter_context(_staged(source, [left[x] for x in along], is_result))
            local.append(source)
        commands.like(op, local, left if block is None else Block(block.address_of(start), left, block.strides).numbers)
    build.create("mtia.drain", unit="dma_in")
    build.create("mtia.drain", unit="dma_out")


@contextmanager
def _staged(spilled: View, sizes: list[Int], is_result: bool) -> Iterator[View]:
    """A local stand-in, fetched before the command or written back after it."""
    distinct = spilled.unbroadcast()
    local, order = View.new(distinct.shape, distinct.element, distinct.order), distinct.varying
    address = Int.of(owner_of(spilled.buffer).operands[0]) + spilled.offset
    block: list[int | Int] = [
        address,
        *(sizes[x] for x in order),
        *(spilled.strides[x] * spilled.element_bytes for x in order),
    ]
    if not is_result:
        commands.command("mtia.dma_in", [local.pick(order)], block)
    yield local.broadcast(spilled.shape)
    if is_result:
        commands.command("mtia.dma_out", [local.pick(order)], block)
