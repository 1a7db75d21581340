from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

from mtiac.dialects import mtia
from mtiac.ir import build
from mtiac.ir.control import branch, loop, loops
from mtiac.ir.edit import before
from mtiac.ir.ints import Flag, Int, choose, either, flag_value
from mtiac.ir.mlir import arith, func
from mtiac.ir.query import walk
from mtiac.ir.types import integer
from mtiac.passes.analysis.ranges import Ranges
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.commands import Block
from mtiac.passes.building.views import View
from mtiac.target.commands import Unit

WORD_BYTES = 8  # the most that a core moves at once


class AlignDma(Pass):
    """On a machine without unaligned DMA, has the core move each row's elements up to its first aligned address.

    A block that is not known to be aligned is tested. Where the elements of a row have gaps between them, the core
    moves them all.

    Before:
        mtia.dma_in %x, %p, %rows, %n
    After:
        scf.if aligned { mtia.dma_in %x, %p, %rows, %n } else {
          scf.for %row { scf.for %i = 0 to %head { mtia.write %x, mtia.load } }
          scf.for %row { mtia.dma_in %x[%row, %head], %p + ..., %n - %head }
        }
    """

    def run(self, function: func.FuncOp) -> None:
        alignment, ranges = self.machine.fabric.alignment, Ranges()
        for op in walk(function, mtia.Dma) if alignment > 1 else ():
            with before(op):
                move = _Move(op, alignment)
                if (is_aligned := move.is_aligned(ranges)) is not True:
                    branch(is_aligned, move.whole, move.in_rows)
            if is_aligned is not True:
                op.erase()


class _Move:
    def __init__(self, op: mtia.Dma, alignment: int) -> None:
        self._op, self._low_bits = op, alignment - 1
        self._local, self._block = View.of(op.local), Block.of(op)
        self._bytes = self._local.element_bytes
        if not self._local.shape:
            self._local, self._block = self._local.pick([None]), Block(self._block.address, [Int(1)], [Int(0)])
        self._is_contiguous = either(self._local.shape[-1] == 1, self._block.strides[-1].equals(self._bytes))

    def is_aligned(self, ranges: Ranges) -> Flag:
        def is_in_doubt(number: Int) -> bool:
            return max(2 ** ranges.of(number.value).zeros, self._bytes) <= self._low_bits

        block = self._block
        starts = block.address if is_in_doubt(block.address) else Int(0)
        strides = [*block.strides[:-1], choose(self._is_contiguous, 0, block.strides[-1])]
        for stride, size, most in zip(strides, block.sizes, self._local.shape, strict=True):
            if most > 1 and is_in_doubt(stride):
                # The PEs of a broadcast must all go one way, and need not agree in what does not matter to the block.
                stride = choose(size > 1, stride, 0) if self._op.is_pinned else stride
                starts = Int(arith.ori(starts.value, stride.value))
        empty = [size.equals(0) for size in block.sizes if self._op.is_pinned]
        return reduce(either, empty, (starts & self._low_bits).equals(0))

    def whole(self) -> None:
        commands.like(self._op, [View.of(self._op.local)], Block.of(self._op).sizes)

    def in_rows(self) -> None:
        if isinstance(self._op, mtia.DmaOut):
            mtia.Drain(unit=Unit.DMA_OUT)  # the core's stores would pass those in the queue
        with self._rows() as (row, address, head):
            words = choose(self._is_contiguous, head * self._bytes & -WORD_BYTES, 0)
            with loop(words, WORD_BYTES) as offset:
                self._by_core(row, offset, address + offset, WORD_BYTES)
            with loop(head, start=words // self._bytes) as at:
                self._by_core(row, at * self._bytes, address + at * self._block.strides[-1], self._bytes)
        if self._local.shape[-1] > 1:
            with self._rows() as (row, address, head):
                sizes, address = [self._block.sizes[-1] - head], address + head * self._bytes
                commands.like(self._op, [row.at([head])], sizes, address=address, strides=[self._bytes])

    @contextmanager
    def _rows(self) -> Iterator[tuple[View, Int, Int]]:
        """Each row's place in local memory, its global address, and how many of its elements the core moves."""
        *outer, length = self._block.sizes
        with loops(outer) as index:
            address = self._block.address_of(index)
            head = (((Int(0) - address) & self._low_bits) // self._bytes).min(length)
            row = self._local.at([*index, 0]).pick([len(outer)])
            yield row, address, choose(self._is_contiguous if row.shape[0] > 1 else False, head, length)

    def _by_core(self, row: View, offset: Int, address: Int, size: int) -> None:
        bits, live, offset = integer(8 * size), flag_value(True), row.offset + offset
        if isinstance(self._op, mtia.DmaIn):
            value = mtia.Load(address=address.value, mask=live, other=build.constant(0, bits), out=bits).out
            mtia.Write(buffer=row.buffer, offset=offset, value=value)
        else:
            value = mtia.Read(buffer=row.buffer, offset=offset, out=bits).out
            mtia.Store(address=address.value, value=value, mask=live)
