from dataclasses import dataclass, field

from mtiac.dialects import mtia
from mtiac.dialects.mtia import Core, accesses_of
from mtiac.ir.edit import after, before, erase_unused, redirect
from mtiac.ir.locations import error_at, pass_name, unnamed
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import ancestor_in, ancestors, block_of, constant_of, loop_depth, ops_in, owner_of, walk
from mtiac.passes.analysis.buffers import holders_of, writes_to
from mtiac.passes.analysis.lifetimes import FIRST_FREE_BYTE, Lifetime, lifetimes, pack
from mtiac.passes.analysis.slices import core_slice
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.views import rebind

DEEPEST = 8  # slots; with blocks of 4 KB, they cover the latency of DRAM


@dataclass(eq=False)
class _Stream:
    """Buffers of one size, never alive together, that take turns in one circular buffer."""

    members: list[Lifetime] = field(default_factory=list)
    slots: int = 0  # none: its members are in scratch
    most: int = 0  # slots, if it has no use for more
    lead: int = 0  # slots that it needs more than the others do

    @property
    def bytes(self) -> int:
        return self.slots * self.members[0].bytes

    @property
    def urgency(self) -> tuple[int, bool]:
        """Inner loops first, and loads before stores."""
        depth = max(loop_depth(owner_of(each.buffer)) for each in self.members)
        return depth, any(_is_written_by(each, mtia.DmaIn) for each in self.members)


@dataclass(frozen=True)
class AllocateBuffers(Pass):
    """Places buffers in local memory: in circular buffers if they pass between units or cores, else in scratch.

    Circular buffers are deepened in turn until memory is full, or each has `depth` slots if that is given. Every
    extra slot lets DMA work one more iteration ahead of, or behind, the units that compute.

    Before:
        scf.for { %x = mtia.alloc; mtia.dma_in %x; mtia.unary %y, %x }
    After:
        mtia.define_cb {cb = 0, slots = 8}
        scf.for { %in = mtia.back; mtia.dma_in %in; mtia.push; %x = mtia.front; mtia.unary %y, %x; mtia.pop }
    """

    depth: int = 0

    def run(self, function: func.FuncOp) -> None:
        buffers = lifetimes(function, self.machine)
        streams = _streams(buffers)
        if not self._fits(buffers, streams):
            commands.use_one_core(function)
            buffers = lifetimes(function, self.machine)
            streams = _streams(buffers)
        if not self._fits(buffers, streams):
            message = f"the kernel's blocks do not fit the {self.machine.local.bytes:,} bytes of local memory"
            raise error_at(function, message, f"the stacks take {FIRST_FREE_BYTE:,}; raise the machine's local.bytes")
        # Where a loaded scalar may decide how long programs are, `steal-programs` will want a circular buffer.
        self._deepen(buffers, streams, spare=int(bool(walk(function, mtia.Load))))
        self._place(function, buffers, [each for each in streams if each.slots])

    def _fits(self, buffers: list[Lifetime], streams: list[_Stream], spare: int = 0) -> bool:
        """With room for `spare` more circular buffers of scalars."""
        used = [each for each in streams if each.slots]
        taken = FIRST_FREE_BYTE + sum(each.bytes for each in used) + spare * DEEPEST * self.machine.local.granule
        has_numbers = len(used) + spare <= self.machine.local.circular_buffers
        return has_numbers and taken + pack(_in_scratch(buffers, used))[1] <= self.machine.local.bytes

    def _deepen(self, buffers: list[Lifetime], streams: list[_Stream], spare: int) -> None:
        growing = [each for each in sorted(streams, key=lambda each: each.urgency, reverse=True) if each.urgency[0]]
        deepest = self.depth or DEEPEST
        for slots in range(1, deepest + 1):
            for stream in list(growing):
                previous, wanted = stream.slots, min(slots + stream.lead, deepest, stream.most or deepest)
                stream.slots = wanted if wanted > 1 else previous
                while stream.slots > previous and not self._fits(buffers, streams, spare):
                    stream.slots = stream.slots - 1 if stream.slots > 2 else previous
                if wanted > max(stream.slots, 1):
                    growing.remove(stream)
            if not growing:
                break

    def _place(self, function: func.FuncOp, buffers: list[Lifetime], streams: list[_Stream]) -> None:
        offsets, scratch_bytes = pack(_in_scratch(buffers, streams))
        free, start = FIRST_FREE_BYTE + scratch_bytes, ops_in(function.entry_block)[0]
        ahead = core_slice(function, Core.SCALAR)
        for number, stream in enumerate(streams):
            with ir.InsertionPoint(start), unnamed(stream.members[0].buffer.location):
                slot_bytes = stream.members[0].bytes
                mtia.DefineCb(cb=number, offset=free, slots=stream.slots, slot_bytes=slot_bytes)
            free += stream.bytes
            for member in stream.members:
                _pass_through(member, number, ahead)
        for lifetime, offset in offsets.items():
            with before(owner_of(lifetime.buffer)):
                scratch = mtia.Scratch(offset=FIRST_FREE_BYTE + offset, out=lifetime.buffer.type).out
            redirect(lifetime.buffer, scratch)
        erase_unused(function, mtia.Alloc, mtia.View)
        mtia.LOCAL_BYTES.put(function, free)


def _in_scratch(buffers: list[Lifetime], streams: list[_Stream]) -> list[Lifetime]:
    circular = {member for each in streams for member in each.members}
    return [each for each in buffers if each not in circular]


def _streams(buffers: list[Lifetime]) -> list[_Stream]:
    """Those between the cores start with the one slot that they cannot do without."""
    streams: list[_Stream] = []
    for buffer in sorted(buffers, key=lambda each: each.start):
        if len(buffer.cores) > 1 or _passes_between_units(buffer.buffer) or _is_filled_for_a_unit(buffer.buffer):
            stream = next((each for each in streams if _takes_turns(buffer, each)), None)
            if stream is None:
                streams.append(stream := _Stream(slots=int(len(buffer.cores) > 1)))
            stream.members.append(buffer)
    # A load that skips the scalar core's products is in flight for one stage longer. If it ran out of room, it would
    # hold up the loads behind it in the queue, and so the products.
    handed_over = {each for each in buffers if len(each.cores) > 1}
    staged = {block_of(each.buffer) for each in handed_over if _is_written_by(each, mtia.Matmul)}
    for stream in streams:
        skipping = [each for each in stream.members if each in handed_over and _is_written_by(each, mtia.DmaIn)]
        if not any(len(each.cores) > 1 or _passes_between_units(each.buffer) for each in stream.members):
            stream.most = 2
        stream.lead = int(any(block_of(each.buffer) in staged for each in skipping))
        stream.lead += max((_turns_behind_a_batch(each, handed_over) for each in skipping), default=0)
    return streams


def _turns_behind_a_batch(load: Lifetime, handed_over: set[Lifetime]) -> int:
    """While the scalar core fetches a large batch, the units need that batch's turns of the loop's other loads."""
    outer = list(ancestors(owner_of(load.buffer)))[1:2]
    if not outer or not mtia.BATCHES.of(outer[0]):
        return 0
    is_large = any(block_of(each.buffer) == outer[0].body and each.bytes > load.bytes for each in handed_over)
    return int(constant_of(outer[0].step)) - 1 if is_large else 0


def _is_written_by(lifetime: Lifetime, kind: type) -> bool:
    return any(isinstance(op, kind) and writes_to(op, lifetime.buffer) for op in accesses_of(lifetime.buffer))


def _passes_between_units(buffer: ir.Value) -> bool:
    """Whether a second slot would let one unit, or a core, fill it while another is still at work on it."""
    kinds = {type(op) for op in accesses_of(buffer)}
    feeds_a_unit = mtia.Write in kinds and any(issubclass(each, mtia.Command) for each in kinds)
    is_moved = any(issubclass(each, mtia.Dma) for each in kinds)
    # A total from the reduction network, if one follows every product and so comes as often.
    is_total = mtia.ReReduce in kinds and any(isinstance(op, mtia.Matmul) for op in ops_in(block_of(buffer)))
    return is_moved or feeds_a_unit or ((mtia.Matmul in kinds or is_total) and len(kinds) > 1)


def _is_filled_for_a_unit(buffer: ir.Value) -> bool:
    """Then a second slot lets the vector core go on to the next block."""
    *earlier, last = holders_of(buffer)
    filled = any(isinstance(each, mtia.Lanes) and any(writes_to(op, buffer) for op in walk(each)) for each in earlier)
    return (
        filled and isinstance(last, mtia.SeCommand | mtia.Reduce | mtia.Copy | scf.ForOp) and not walk(last, mtia.Read)
    )


def _takes_turns(buffer: Lifetime, stream: _Stream) -> bool:
    first = stream.members[0]
    alike = (buffer.bytes, buffer.cores) == (first.bytes, first.cores)
    return alike and stream.members[-1].stop < buffer.start


def _pass_through(lifetime: Lifetime, cb: int, ahead: set[ir.OpView]) -> None:
    """The buffer is at the back of the CB until its producer is done with it, and at the front from then on."""
    buffer, holders = lifetime.buffer, holders_of(lifetime.buffer)
    accesses = accesses_of(buffer)
    holder = {op: holders.index(ancestor_in(block_of(buffer), op)) for op in accesses}
    if len(lifetime.cores) > 1:
        producers = [op for op in accesses if op in ahead]
    else:
        writers = [op for op in accesses if writes_to(op, buffer)]
        producers = [op for op in writers if isinstance(op, mtia.DmaIn)] or writers
    handover = max((holder[op] for op in producers), default=0)
    with before(holders[0]):
        back = mtia.Back(cb=cb, out=buffer.type).out
    with after(holders[-1]):
        mtia.Pop(cb=cb, bytes=lifetime.bytes, core=lifetime.cores[-1])
    with after(holders[handover]):
        mtia.Push(cb=cb, bytes=lifetime.bytes, core=lifetime.cores[0])
        front = mtia.Front(cb=cb, out=buffer.type).out
    for slot in (back, front):
        pass_name(buffer, slot)
    for op in accesses:
        rebind(op, buffer, back if holder[op] <= handover else front)
