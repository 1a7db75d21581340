"""The SIMD Engine's commands."""

from collections.abc import Iterator
from math import ceil, nan
from typing import TypeVar

from mtiac.sim.basics.words import fill, unpack
from mtiac.sim.memory.local import LocalMemory
from mtiac.sim.native.language import PACK, Bytes, Pack, Refusal, Single, View, inline, lanes, outline
from mtiac.sim.native.primitives import (
    load_pack,
    pack_greatest,
    pack_least,
    pack_maximum,
    pack_minimum,
    pack_sum,
    repeated,
    single,
    single_bits,
)
from mtiac.sim.native.runtime import heed_signals
from mtiac.sim.processor.plan import LOCAL_SPACES, Fields, Operand, Plan, matrix
from mtiac.sim.units.bench import CHUNK, Bench, Source
from mtiac.sim.units.elements import narrow
from mtiac.sim.units.functions import COMPARISONS, NUMBERS, compare_integers, evaluate
from mtiac.sim.units.serial import LocalPlan
from mtiac.target.commands import SE_RESULTS, SE_SOURCES
from mtiac.target.registers import Element, Space

T = TypeVar("T")
_SOURCE_SPACES = (*LOCAL_SPACES, Space.IMMEDIATE, Space.BANKS)
_SUM, _MIN = NUMBERS["add"], NUMBERS["min"]


def plan_se(fields: Fields) -> Plan:
    name = fields.command.name.removeprefix("se.")
    if name.endswith(("_rows", "_columns")):
        return (_RowReduction if name.endswith("_rows") else _ColumnReduction)(fields, name)
    if name in COMPARISONS:
        return _Comparison(fields, name)
    return {"select": _Select, "fill": _Fill, "convert": _Elementwise}.get(name, _Arithmetic)(fields, name)


def _source(fields: Fields, name: str, rows: int, columns: int) -> Operand:
    """A repeated row or column keeps a length of one."""
    form = fields.form(name, _SOURCE_SPACES, SE_SOURCES, may_flag=True)
    return matrix(form, rows if form.pitch else min(rows, 1), min(columns, 1) if form.flag else columns)


def _result(fields: Fields, rows: int, columns: int) -> Operand:
    return matrix(fields.form("out", elements=SE_RESULTS), rows, columns)


class _SePlan(LocalPlan):
    function: int  # its number in `functions`
    rows: int
    columns: int
    steps: list[tuple[int, int]]  # for each operand, the bytes to the next row and to the next column
    is_in_step: bool  # each result needs only the sources at its own place, and has that place to itself

    def __init__(self, fields: Fields, operands: list[Operand], rows: int, columns: int, elements: int) -> None:
        se, is_int8 = fields.machine.se, all(each.element == Element.INT8 for each in operands)
        rate = se.elements_per_cycle * (se.int8_speedup if is_int8 else 1)
        super().__init__(fields, operands, ceil(elements / rate))
        self.rows, self.columns = rows, columns
        self.steps = [
            (each.pitch * (each.rows > 1), each.size * (each.columns > 1)) if each.extent else (0, 0)
            for each in operands
        ]

    @outline
    def open(self, local: LocalMemory, offsets: list[int], bench: Bench) -> Bytes:
        """Gives the result's bytes."""
        out = self.operands[0]
        for index in range(1, len(self.operands)):
            source, steps = self.operands[index], self.steps[index]
            start = source.start(local, offsets[index])
            overlaps = start < offsets[0] + out.extent and offsets[0] < start + source.extent
            is_alike = start == offsets[0] and source.size == out.size
            is_alike = is_alike and steps[0] == self.steps[0][0] and steps[1] == self.steps[0][1]
            is_in_the_way = overlaps and not (is_alike and self.is_in_step)
            bench.sources[index - 1].open(source, local, offsets[index], steps, is_in_the_way)
        return out.bytes(local, offsets[0])

    def chunks(self) -> Iterator[tuple[int, int]]:
        """The first column of each, and its length."""
        for column in range(0, self.columns, CHUNK):
            yield column, min(CHUNK, self.columns - column)


class _Elementwise(_SePlan):
    """As it stands it converts."""

    def __init__(self, fields: Fields, name: str) -> None:
        columns, rows = fields.sizes(2)
        sources = [_source(fields, source, rows, columns) for source in fields.command.operands[1:]]
        out = _result(fields, rows, columns)
        super().__init__(fields, [out, *sources], rows, columns, rows * columns)
        self.function, self.is_in_step = NUMBERS.get(name, 0), rows <= 1 or out.pitch >= columns * out.size
        varying = [each for each in self.operands if each.extent > each.size or each is out]
        if all((each.rows, each.columns, each.pitch) == (rows, columns, columns * each.size) for each in varying):
            self.rows, self.columns = 1, rows * columns  # as one long row, it is quicker to simulate
            self.steps = [(0, each.size * (each in varying)) for each in self.operands]

    def apply(self, local: LocalMemory, offsets: list[int], bench: Bench) -> None:
        out = self.operands[0]
        if out.extent:
            data = self.open(local, offsets, bench)
            for row in range(self.rows):
                for column, count in self.chunks():
                    self.compute(
                        data[row * out.pitch + column * out.size :][: count * out.size], bench, row, column, count
                    )
                if row % 256 == 255:
                    heed_signals()

    def compute(self, out: Bytes, bench: Bench, row: int, column: int, count: int) -> None:
        narrow(out, self.operands[0].element, bench.sources[0].values(row, column, count))


class _Arithmetic(_Elementwise):
    def compute(self, out: Bytes, bench: Bench, row: int, column: int, count: int) -> None:
        element, a = self.operands[0].element, bench.sources[0].values(row, column, count)
        b = bench.sources[1].values(row, column, count) if len(self.operands) > 2 else a
        c = bench.sources[2].values(row, column, count) if len(self.operands) > 3 else a
        if element == Element.FP32:
            evaluate(self.function, out.singles(), a, b, c)
        else:
            evaluate(self.function, bench.values[:count], a, b, c)
            narrow(out, element, bench.values[:count])


class _Comparison(_Arithmetic):
    def compute(self, out: Bytes, bench: Bench, row: int, column: int, count: int) -> None:
        first, second = bench.sources[0], bench.sources[1]
        if max(first.element, second.element) > Element.INT32:
            super().compute(out, bench, row, column, count)
            return
        a, b = bench.integers[:count], bench.integers[CHUNK : CHUNK + count]  # two integers compare exactly
        unpack(a, first.bits(row, column, count), first.size, True)
        unpack(b, second.bits(row, column, count), second.size, True)
        compare_integers(self.function, bench.values[:count], a, b)
        narrow(out, self.operands[0].element, bench.values[:count])


class _Select(_Elementwise):
    def compute(self, out: Bytes, bench: Bench, row: int, column: int, count: int) -> None:
        conditions, size = bench.sources[0].values(row, column, count), self.operands[0].size
        b = self._choice(bench.sources[1], bench.bits, row, column, count)
        c = self._choice(bench.sources[2], bench.bits[4 * CHUNK :], row, column, count)
        if size == 1:
            _select(out, conditions, b, c)
        elif size == 2:
            _select(out.u16(), conditions, b.u16(), c.u16())
        else:
            _select(out.u32(), conditions, b.u32(), c.u32())

    def _choice(self, source: Source, room: Bytes, row: int, column: int, count: int) -> Bytes:
        if source.element == self.operands[0].element:
            return source.bits(row, column, count)
        narrow(room, self.operands[0].element, source.values(row, column, count))
        return room


def _select(out: View[T], conditions: View[Single], b: View[T], c: View[T]) -> None:
    for i in lanes(len(out)):
        first, second = b[i], c[i]
        out[i] = first if conditions[i] else second


class _Fill(_Elementwise):
    def __init__(self, fields: Fields, name: str) -> None:
        super().__init__(fields, name)
        if self.operands[0].element != self.operands[1].element:
            raise Refusal("out and a must have one element type")

    def compute(self, out: Bytes, bench: Bench, row: int, column: int, count: int) -> None:
        out[:] = bench.sources[0].bits(row, column, count)


class _Reduction(_SePlan):
    def __init__(self, fields: Fields, name: str) -> None:
        columns, rows = fields.sizes(2)
        if rows > fields.machine.se.max_rows:
            raise Refusal(f"it has {rows} rows, and a reduction takes at most {fields.machine.se.max_rows}")
        function, lines = name.split("_")
        self.function = NUMBERS["add" if function == "sum" else function]
        result = (rows, 1) if lines == "rows" else (1, columns)
        operands = [_result(fields, *result), _source(fields, "a", rows, columns), _source(fields, "b", *result)]
        super().__init__(fields, operands, rows, columns, max(rows * columns, result[0] * result[1]))


class _ColumnReduction(_Reduction):
    def apply(self, local: LocalMemory, offsets: list[int], bench: Bench) -> None:
        out, data = self.operands[0], self.open(local, offsets, bench)
        for column, count in self.chunks():
            result, seeds = bench.values[:count], bench.sources[1].values(0, column, count)
            result[:] = bench.sources[0].values(0, column, count) if self.rows else seeds
            for row in range(1, self.rows):
                evaluate(self.function, result, result, bench.sources[0].values(row, column, count), result)
            if self.rows:
                evaluate(self.function, result, seeds, result, result)
            narrow(data[column * out.size :], out.element, result)


class _RowReduction(_Reduction):
    def apply(self, local: LocalMemory, offsets: list[int], bench: Bench) -> None:
        out, data, tail = self.operands[0], self.open(local, offsets, bench), bench.values[:PACK]
        nothing = single(-0.0 if self.function == _SUM else nan)
        for row in range(self.rows):
            total = repeated(nothing)
            for column, count in self.chunks():
                values, part = bench.sources[0].values(row, column, count), repeated(nothing)
                for at in range(0, count - PACK + 1, PACK):
                    part = self._combine(part, load_pack(values, at))
                if count % PACK:
                    fill(tail.u8(), 4, single_bits(nothing))
                    tail[: count % PACK] = values[count - count % PACK :]
                    part = self._combine(part, load_pack(tail, 0))
                total = self._combine(total, part)
            result = bench.values[:1]
            result[0] = self._fold(total)
            evaluate(self.function, result, bench.sources[1].values(row, 0, 1), result, result)
            narrow(data[row * out.pitch :], out.element, result)

    @inline
    def _combine(self, a: Pack, b: Pack) -> Pack:
        return a + b if self.function == _SUM else pack_minimum(a, b) if self.function == _MIN else pack_maximum(a, b)

    @inline
    def _fold(self, a: Pack) -> Single:
        return pack_sum(a) if self.function == _SUM else pack_least(a) if self.function == _MIN else pack_greatest(a)
