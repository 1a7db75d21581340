"""The Memory Layout Unit's commands."""

from math import ceil

from mtiac.sim.basics.walk import Walk
from mtiac.sim.basics.words import copy
from mtiac.sim.memory.local import LocalMemory
from mtiac.sim.native.language import Refusal
from mtiac.sim.processor.plan import Fields, matrix
from mtiac.sim.units.bench import Bench
from mtiac.sim.units.serial import LocalPlan


class MluPlan(LocalPlan):
    _walk: Walk  # through out and a

    def __init__(self, fields: Fields) -> None:
        columns, rows = fields.sizes(2)
        out, a = fields.form("out"), fields.form("a")
        if (size := out.element.bytes) != a.element.bytes:
            raise Refusal("the elements of out and a must have one size")
        transposes = fields.command.name == "mlu.transpose"
        source, strides = ((columns, rows), (size, a.pitch)) if transposes else ((rows, columns), (a.pitch, size))
        cycles = ceil(rows * columns * size / fields.machine.mlu.bytes_per_cycle)
        super().__init__(fields, [matrix(out, rows, columns), matrix(a, *source)], cycles)
        self._walk = Walk(size, (rows, columns), (out.pitch, size), strides)

    def apply(self, local: LocalMemory, offsets: list[int], bench: Bench) -> None:
        out, a, run = self.operands[0], self.operands[1], self._walk.run
        overlaps = offsets[1] < offsets[0] + out.extent and offsets[0] < offsets[1] + a.extent
        bench.sources[0].open(a, local, offsets[1], (0, 0), overlaps)
        target, source = out.bytes(local, offsets[0]), bench.sources[0].data
        for here, there in self._walk.pairs():
            copy(target[here : here + run], source[there : there + run])
