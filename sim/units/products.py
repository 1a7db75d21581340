"""Matrix products on the host, in FP32."""

from math import inf, nan

from mtiac.sim.basics.words import fill
from mtiac.sim.memory.local import ACCUMULATOR_BYTES
from mtiac.sim.native.language import PACK, Bytes, Record, Single, View, inline, lanes, outline
from mtiac.sim.native.primitives import load_pack, pack_multiply_add, prefetch, repeated, single, store_pack, truncate
from mtiac.sim.native.runtime import heed_signals
from mtiac.sim.processor.plan import Operand
from mtiac.sim.units.bench import CHUNK, DEPTH, Bench
from mtiac.sim.units.elements import widen
from mtiac.target.registers import Element

_ROWS = 4  # of the result that are worked on at a time, in the host's registers
_EXACT_INT8_DEPTH = 2**24 // 128**2  # up to this K, every partial sum is a whole number that FP32 holds


class Rows(Record):
    """Of accumulators."""

    count: int
    _data: Bytes
    _width: int
    _pitch: int

    def __init__(self, data: Bytes, count: int, width: int, pitch: int) -> None:
        self._data, self.count, self._width, self._pitch = data, count, width, pitch

    @inline
    def row(self, index: int) -> Bytes:
        return self._data[index * self._pitch :][: self._width]

    @inline
    def fetch_soon(self, row: int, column: int) -> None:
        """Asks the host's cache for a pack of a row."""
        prefetch(self._data, row * self._pitch + column * ACCUMULATOR_BYTES, PACK * ACCUMULATOR_BYTES)

    @outline
    def copy_from(self, other: "Rows") -> None:
        if self._pitch == other._pitch and self._pitch == self._width:
            self._data[:] = other._data
            return
        for index in range(self.count):
            self.row(index)[:] = other.row(index)


@outline
def add_product(bench: Bench, totals: Rows, seeds: Rows, a: Operand, left: Bytes, b: Operand, right: Bytes) -> None:
    """`totals = seeds + a @ b`. For accuracy the products are summed by themselves, unless that overflows."""
    pitch, depth = _pitch_for(b.columns), a.columns
    most, sums = _EXACT_INT8_DEPTH if a.element == Element.INT8 else depth, bench.product[: (a.rows + _ROWS) * pitch]
    for first in range(0, depth, most):
        fill(sums.u8(), 1, 0)
        _multiply(bench, totals, seeds, a, left, b, right, first, min(first + most, depth))
        if a.element == Element.BF16 and not _are_finite(sums):  # the totals may bring them back into range
            totals.copy_from(seeds)
            for row in range(a.rows):
                _add_finite(totals.row(row).singles(), sums[row * pitch :])
            _multiply(bench, totals, seeds, a, left, b, right, 0, depth)
            for row in range(a.rows):
                _replace_nans(totals.row(row).singles(), sums[row * pitch :])
            return
        for row in range(a.rows):
            _add(totals.row(row), seeds.row(row), sums[row * pitch :], a.element == Element.INT8)
        seeds = totals


def _are_finite(values: View[Single]) -> bool:
    others = 0
    for i in lanes(len(values)):
        others |= not abs(values[i]) < inf
    return not others


def _add_finite(totals: View[Single], sums: View[Single]) -> None:
    """Where a sum is not finite, the total moves into its place, for the products to be added to it, and leaves NaN."""
    for i in range(len(totals)):
        if abs(sums[i]) < inf:
            totals[i] += sums[i]
            sums[i] = totals[i]
        else:
            sums[i] = totals[i]
            totals[i] = single(nan)


def _replace_nans(totals: View[Single], sums: View[Single]) -> None:
    for i in range(len(totals)):
        if totals[i] != totals[i]:
            totals[i] = sums[i]


def _add(totals: Bytes, seeds: Bytes, values: View[Single], are_integers: bool) -> None:
    integers, floats = totals.i32(), totals.singles()
    old_integers, old_floats = seeds.i32()[: len(integers)], seeds.singles()[: len(floats)]
    if are_integers:
        for i in lanes(len(integers)):
            integers[i] = old_integers[i] + truncate(values[i])
    else:
        for i in lanes(len(floats)):
            floats[i] = old_floats[i] + values[i]


def _pitch_for(columns: int) -> int:
    """Whole packs, and half of one more, which keeps a column's elements from colliding in the host's cache."""
    return (columns + PACK - 1) // PACK * PACK + PACK // 2


@outline
def _multiply(
    bench: Bench, totals: Rows, seeds: Rows, a: Operand, left: Bytes, b: Operand, right: Bytes, first: int, stop: int
) -> None:
    """Adds to `bench.product` the sum over K from `first` to `stop`."""
    pitch = _pitch_for(b.columns)
    for k in range(first, stop, DEPTH):
        depth = min(DEPTH, stop - k)
        if b.columns % PACK:  # what was there could be slow to compute with
            fill(bench.right[: depth * pitch].u8(), 1, 0)
        _widen_part(bench, bench.right, pitch, b, right[k * b.pitch :], depth, b.columns)
        _widen_part(bench, bench.left, depth, a, left[k * a.step :], a.rows, depth)
        _accumulate(bench, totals, seeds, depth, pitch)
        heed_signals()


@outline
def _widen_part(
    bench: Bench, values: View[Single], pitch: int, factor: Operand, data: Bytes, rows: int, columns: int
) -> None:
    """Into rows of FP32 that are `pitch` apart."""
    if factor.step != factor.size:
        for column in range(columns):
            for first in range(0, rows, CHUNK):
                line = bench.values[: min(CHUNK, rows - first)]
                widen(line, data[column * factor.step + first * factor.size :], factor.element)
                for row in range(len(line)):
                    values[(first + row) * pitch + column] = line[row]
    elif pitch == columns and factor.pitch == columns * factor.size:
        widen(values[: rows * columns], data, factor.element)
    else:
        for row in range(rows):
            widen(values[row * pitch :][:columns], data[row * factor.pitch :], factor.element)


@outline
def _accumulate(bench: Bench, totals: Rows, seeds: Rows, depth: int, pitch: int) -> None:
    """Meanwhile the host's cache fetches the totals and the seeds, which the other PEs have pushed out of it."""
    left, right, product, rows = bench.left, bench.right, bench.product, totals.count
    for column in range(0, pitch - PACK // 2, PACK):
        for row in range(0, rows, _ROWS):
            for each in range(row, row + _ROWS):
                totals.fetch_soon(each, column)
                seeds.fetch_soon(each, column)
            at = row * pitch + column
            sum0, sum1 = load_pack(product, at), load_pack(product, at + pitch)
            sum2, sum3 = load_pack(product, at + 2 * pitch), load_pack(product, at + 3 * pitch)
            row0, row1 = left[row * depth :][:depth], left[min(row + 1, rows - 1) * depth :][:depth]
            row2 = left[min(row + 2, rows - 1) * depth :][:depth]
            row3 = left[min(row + 3, rows - 1) * depth :][:depth]
            for k in range(depth):
                factors = load_pack(right, k * pitch + column)
                sum0 = pack_multiply_add(repeated(row0[k]), factors, sum0)
                sum1 = pack_multiply_add(repeated(row1[k]), factors, sum1)
                sum2 = pack_multiply_add(repeated(row2[k]), factors, sum2)
                sum3 = pack_multiply_add(repeated(row3[k]), factors, sum3)
            store_pack(product, at, sum0)
            store_pack(product, at + pitch, sum1)
            store_pack(product, at + 2 * pitch, sum2)
            store_pack(product, at + 3 * pitch, sum3)
