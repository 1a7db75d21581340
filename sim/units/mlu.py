"""The Memory Layout Unit's commands."""

from collections.abc import Sequence
from math import ceil

from mtiac.sim.errors import Refusal
from mtiac.sim.processor.plan import Fields, LocalMemory, Plan, matrix


class MluPlan(Plan):
    def __init__(self, fields: Fields) -> None:
        columns, rows = fields.sizes(2)
        out, a = fields.form("out"), fields.form("a")
        if out.element.bytes != a.element.bytes:
            raise Refusal("the elements of out and a must have one size")
        self._transposes = fields.command.name == "mlu.transpose"
        source = (columns, rows) if self._transposes else (rows, columns)
        cycles = ceil(rows * columns * out.element.bytes / fields.machine.mlu.bytes_per_cycle)
        super().__init__(fields, [matrix(out, rows, columns, bits=True), matrix(a, *source, bits=True)], cycles)

    def apply(self, local: LocalMemory, offsets: Sequence[int]) -> None:
        out, a = self.operands
        if out.extent:
            source = a.view(local, offsets[1])
            out.view(local, offsets[0])[...] = source.T if self._transposes else source
