from math import prod

from mtiac.ir.mlir import func, ir
from mtiac.ir.query import LOOPS, blocks_of, is_available, ops_in, walk
from mtiac.ir.types import bytes_of, shape_of
from mtiac.passes.analysis.aliases import reads_constant_memory, written_groups
from mtiac.passes.analysis.slices import is_program_loop
from mtiac.passes.base import Pass

# Hoisted blocks stay in local memory throughout, where they compete with the depth of the circular buffers.
SHARE_OF_LOCAL_MEMORY = 1 / 4


class HoistLoads(Pass):
    """Loads once what all of a PE's programs load alike, if the kernel never writes it.

    It stops at a quarter of local memory.

    Before:
        scf.for ... { %gain = mtia.load %invariant, ...; ... } {programs}
    After:
        %gain = mtia.load %invariant, ...
        scf.for ... { ... } {programs}
    """

    def run(self, function: func.FuncOp) -> None:
        written, room = written_groups(function), self.machine.local.bytes * SHARE_OF_LOCAL_MEMORY
        hoisted: set[ir.OpView] = set()
        for programs in filter(is_program_loop, walk(function, *LOOPS)[::-1]):
            for op in ops_in(blocks_of(programs)[-1]):
                if reads_constant_memory(op, written) and all(is_available(each, programs) for each in op.operands):
                    size = prod(shape_of(op.result.type)) * bytes_of(op.result.type)
                    if op in hoisted or size <= room:
                        room -= size * (op not in hoisted)
                        hoisted.add(op)
                        op.move_before(programs)
