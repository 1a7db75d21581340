"""The SIMD Engine's commands."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from mtiac.sim.errors import Refusal
from mtiac.sim.numerics import COMPARISONS, FUNCTIONS, REDUCTIONS, Array, narrow, widen
from mtiac.sim.processor.plan import LOCAL_SPACES, Fields, LocalMemory, Operand, Plan, matrix
from mtiac.target.commands import SE_RESULTS, SE_SOURCES
from mtiac.target.registers import Space

_SOURCE_SPACES = (*LOCAL_SPACES, Space.IMMEDIATE, Space.BANKS)
_FP32 = np.dtype(np.float32)


def plan_se(fields: Fields) -> Plan:
    name = fields.command.name.removeprefix("se.")
    if name.endswith(("_rows", "_columns")):
        return _Reduction(fields, name)
    if name in COMPARISONS:
        return _Comparison(fields, name)
    return {"select": _Select, "fill": _Fill}.get(name, _Arithmetic)(fields, name)


def _source(fields: Fields, name: str, rows: int, columns: int) -> Operand:
    """A repeated row or column keeps a length of one, so that it is converted once and NumPy broadcasts it."""
    form = fields.form(name, _SOURCE_SPACES, SE_SOURCES, may_flag=True)
    return matrix(form, rows if form.pitch else min(rows, 1), min(columns, 1) if form.flag else columns)


def _result(fields: Fields, rows: int, columns: int) -> Operand:
    return matrix(fields.form("out", elements=SE_RESULTS), rows, columns)


def _cycles(fields: Fields, elements: int) -> int:
    return ceil(elements / fields.machine.se.elements_per_cycle)


def _store(out: Array, values: Array) -> None:
    out[...] = values if out.dtype is _FP32 else narrow(values, out.dtype)


class _Elementwise(Plan):
    def __init__(self, fields: Fields, name: str) -> None:
        columns, rows = fields.sizes(2)
        sources = [_source(fields, source, rows, columns) for source in fields.command.operands[1:]]
        super().__init__(fields, [_result(fields, rows, columns), *sources], _cycles(fields, rows * columns))
        self.function = name

    def apply(self, local: LocalMemory, offsets: Sequence[int]) -> None:
        if self.operands[0].extent:
            self.compute(*[operand.view(local, offsets[index]) for index, operand in enumerate(self.operands)])

    def compute(self, out: Array, *sources: Array) -> None:
        raise NotImplementedError


class _Arithmetic(_Elementwise):
    def compute(self, out: Array, *sources: Array) -> None:
        _store(out, FUNCTIONS[self.function](*map(widen, sources)))


class _Comparison(_Elementwise):
    def compute(self, out: Array, *sources: Array) -> None:
        a, b = sources
        exact = a.dtype.kind == b.dtype.kind == "i"
        _store(out, COMPARISONS[self.function](*(sources if exact else map(widen, sources))))


class _Select(_Elementwise):
    def compute(self, out: Array, *sources: Array) -> None:
        condition, *choices = sources
        b, c = (each if each.dtype is out.dtype else narrow(widen(each), out.dtype) for each in choices)
        out[...] = np.where(condition != 0, b, c)


class _Fill(_Elementwise):
    def __init__(self, fields: Fields, name: str) -> None:
        super().__init__(fields, name)
        if self.operands[0].dtype != self.operands[1].dtype:
            raise Refusal("out and a must have one element type")

    def compute(self, out: Array, *sources: Array) -> None:
        out[...] = sources[0]


class _Reduction(Plan):
    def __init__(self, fields: Fields, name: str) -> None:
        columns, rows = fields.sizes(2)
        if rows > fields.machine.se.max_rows:
            raise Refusal(f"it has {rows} rows, and a reduction takes at most {fields.machine.se.max_rows}")
        function, lines = name.split("_")
        self._combine = REDUCTIONS[function]
        self._shape = (rows, columns)
        self._axis, result = (1, (rows, 1)) if lines == "rows" else (0, (1, columns))
        operands = [_result(fields, *result), _source(fields, "a", rows, columns), _source(fields, "b", *result)]
        super().__init__(fields, operands, _cycles(fields, max(rows * columns, result[0] * result[1])))

    def apply(self, local: LocalMemory, offsets: Sequence[int]) -> None:
        out, a, b = self.operands
        if not out.extent:
            return
        result = widen(b.view(local, offsets[2]))
        if all(self._shape):
            values = widen(a.view(local, offsets[1]))
            if values.shape != self._shape:
                values = np.broadcast_to(values, self._shape)
            result = self._combine(result, self._combine.reduce(values, self._axis, keepdims=True))
        _store(out.view(local, offsets[0]), result)
