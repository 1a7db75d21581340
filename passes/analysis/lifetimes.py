"""When each buffer is alive, and how buffers that are never alive together can share memory."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from mtiac.dialects import mtia
from mtiac.dialects.mtia import Core, accesses_of, buffer_bytes
from mtiac.ir.mlir import func, ir
from mtiac.ir.query import walk
from mtiac.passes.analysis.buffers import holders_of
from mtiac.passes.analysis.slices import core_slices
from mtiac.target.machine import Machine
from mtiac.target.metadata import STACK_BYTES

_STRETCH = 64  # operations; a buffer is compared only with those in its stretches, so packing stays linear
FIRST_FREE_BYTE = sum(STACK_BYTES.values())


@dataclass(frozen=True, eq=False)
class Lifetime:
    buffer: ir.Value
    bytes: int  # in whole granules
    start: int  # positions in program order
    stop: int
    cores: tuple[Core, ...]  # that touch it, the producer first

    def overlaps(self, other: "Lifetime") -> bool:
        return self.start <= other.stop and other.start <= self.stop


def lifetimes(function: func.FuncOp, machine: Machine) -> list[Lifetime]:
    position, slices = {op: number for number, op in enumerate(walk(function))}, core_slices(function)
    granule, found = machine.local.granule, []
    for buffer in (op.out for op in walk(function, mtia.Alloc)):
        if holders := holders_of(buffer):
            cores = tuple(core for core, ops in slices.items() if not ops.isdisjoint(accesses_of(buffer)))
            size = -(-buffer_bytes(buffer) // granule) * granule
            found.append(Lifetime(buffer, size, position[holders[0]], position[walk(holders[-1])[-1]], cores))
    return found


def pack(buffers: Iterable[Lifetime]) -> tuple[dict[Lifetime, int], int]:
    """An offset for each buffer, and the bytes they span. The cores keep no step, so they never share."""
    offsets: dict[Lifetime, int] = {}
    total = 0
    for _, group in groupby(sorted(buffers, key=lambda each: (each.cores, -each.bytes)), lambda each: each.cores):
        # What lies where during each stretch of the program, so that long kernels need no comparison of all pairs.
        taken: defaultdict[int, list[Lifetime]] = defaultdict(list)
        first = total
        for buffer in group:
            stretches = range(buffer.start // _STRETCH, buffer.stop // _STRETCH + 1)
            rivals = {(offsets[each], each.bytes) for n in stretches for each in taken[n] if each.overlaps(buffer)}
            offset = first
            for start, size in sorted(rivals):
                if offset + buffer.bytes <= start:
                    break
                offset = max(offset, start + size)
            offsets[buffer], total = offset, max(total, offset + buffer.bytes)
            for stretch in stretches:
                taken[stretch].append(buffer)
    return offsets, total
