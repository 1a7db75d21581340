"""Matrix products on the host, in FP32."""

from math import inf, nan

from mtiac.sim.basics.words import fill
from mtiac.sim.native.language import PACK, Bytes, Single, View, lanes, outline
from mtiac.sim.native.primitives import load_pack, pack_multiply_add, repeated, single, store_pack, truncate
from mtiac.sim.native.runtime import heed_signals
from mtiac.sim.processor.plan import Operand
from mtiac.sim.units.bench import DEPTH, Bench
from mtiac.sim.units.elements import widen
from mtiac.target.registers import Element

_ROWS = 4  # of the result that are worked on at a time, in the host's registers
_EXACT_INT8_DEPTH = 2**24 // 128**2  # up to this K, every partial sum is a whole number that FP32 holds


@outline
def add_product(bench: Bench, out: Operand, totals: Bytes, a: Operand, left: Bytes, b: Operand, right: Bytes) -> None:
    """The products are summed by themselves, which is the more accurate, unless that overflows."""
    pitch, depth = _pitch_for(b.columns), a.columns
    most, sums = _EXACT_INT8_DEPTH if a.element == Element.INT8 else depth, bench.product[: (a.rows + _ROWS) * pitch]
    for first in range(0, depth, most):
        fill(sums.u8(), 1, 0)
        _multiply(bench, a, left, b, right, first, min(first + most, depth))
        if a.element == Element.BF16 and not _are_finite(sums):  # the totals may bring them back into range
            for row in range(a.rows):
                _add_finite(totals[row * out.pitch :].singles()[: b.columns], sums[row * pitch :])
            _multiply(bench, a, left, b, right, 0, depth)
            for row in range(a.rows):
                _replace_nans(totals[row * out.pitch :].singles()[: b.columns], sums[row * pitch :])
            return
        for row in range(a.rows):
            _add(totals[row * out.pitch :][: out.size * b.columns], sums[row * pitch :], a.element == Element.INT8)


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


def _add(totals: Bytes, values: View[Single], are_integers: bool) -> None:
    integers, floats = totals.i32(), totals.singles()
    if are_integers:
        for i in lanes(len(integers)):
            integers[i] += truncate(values[i])
    else:
        for i in lanes(len(floats)):
            floats[i] += values[i]


def _pitch_for(columns: int) -> int:
    """Whole packs, and half of one more, which keeps a column's elements from colliding in the host's cache."""
    return (columns + PACK - 1) // PACK * PACK + PACK // 2


@outline
def _multiply(bench: Bench, a: Operand, left: Bytes, b: Operand, right: Bytes, first: int, stop: int) -> None:
    """Adds to `bench.product` the sum over K from `first` to `stop`."""
    rows, pitch = a.rows, _pitch_for(b.columns)
    for k in range(first, stop, DEPTH):
        depth = min(DEPTH, stop - k)
        _widen_right(bench, b, right[k * b.pitch :], depth, pitch)
        if a.step == a.size and a.pitch == depth * a.size:
            widen(bench.left[: rows * depth], left[k * a.size :], a.element)
            _accumulate(bench, rows, depth, pitch, depth, 1)
        elif a.step == a.size:
            for row in range(rows):
                widen(bench.left[row * depth :][:depth], left[row * a.pitch + k * a.size :], a.element)
            _accumulate(bench, rows, depth, pitch, depth, 1)
        else:
            for each in range(depth):
                widen(bench.left[each * rows :][:rows], left[(k + each) * a.step :], a.element)
            _accumulate(bench, rows, depth, pitch, 1, rows)
        heed_signals()


def _widen_right(bench: Bench, b: Operand, data: Bytes, depth: int, pitch: int) -> None:
    right, line = bench.right, bench.values[:depth]
    if b.columns % PACK:  # what was there could be slow to compute with
        fill(right[: depth * pitch].u8(), 1, 0)
    if b.step == b.size:
        for k in range(depth):
            widen(right[k * pitch :][: b.columns], data[k * b.pitch :], b.element)
        return
    for column in range(b.columns):
        widen(line, data[column * b.step :], b.element)
        for k in range(depth):
            right[k * pitch + column] = line[k]


@outline
def _accumulate(bench: Bench, rows: int, depth: int, pitch: int, row_step: int, depth_step: int) -> None:
    left, right, product = bench.left, bench.right, bench.product
    reach = (depth - 1) * depth_step + 1
    for column in range(0, pitch - PACK // 2, PACK):
        for row in range(0, rows, _ROWS):
            at = row * pitch + column
            sum0, sum1 = load_pack(product, at), load_pack(product, at + pitch)
            sum2, sum3 = load_pack(product, at + 2 * pitch), load_pack(product, at + 3 * pitch)
            row0, row1 = left[row * row_step :][:reach], left[min(row + 1, rows - 1) * row_step :][:reach]
            row2 = left[min(row + 2, rows - 1) * row_step :][:reach]
            row3 = left[min(row + 3, rows - 1) * row_step :][:reach]
            for k in range(depth):
                factors = load_pack(right, k * pitch + column)
                sum0 = pack_multiply_add(repeated(row0[k * depth_step]), factors, sum0)
                sum1 = pack_multiply_add(repeated(row1[k * depth_step]), factors, sum1)
                sum2 = pack_multiply_add(repeated(row2[k * depth_step]), factors, sum2)
                sum3 = pack_multiply_add(repeated(row3[k * depth_step]), factors, sum3)
            store_pack(product, at, sum0)
            store_pack(product, at + pitch, sum1)
            store_pack(product, at + 2 * pitch, sum2)
            store_pack(product, at + 3 * pitch, sum3)
