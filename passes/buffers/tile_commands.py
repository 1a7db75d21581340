from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeVar

from mtiac.dialects import mtia
from mtiac.ir.control import branch, loop, loops, strips
from mtiac.ir.edit import before
from mtiac.ir.ints import Int, both, choose, ints
from mtiac.ir.mlir import func
from mtiac.ir.query import walk
from mtiac.ir.types import shape_of
from mtiac.passes.base import Pass
from mtiac.passes.building import commands
from mtiac.passes.building.commands import Block
from mtiac.passes.building.views import Source, View
from mtiac.target.commands import SIZES
from mtiac.target.costs import Costs

C = TypeVar("C", bound=mtia.Command)


class TileCommands(Pass):
    """Cuts commands to what the units take: matrices for the SE and the MLU, the RE's banks, four dimensions of DMA.

    Before:
        mtia.matmul %c, %a, %b, %c, 128, 256, 64
        mtia.unary %y, %x, 4, 8, 16
    After:
        scf.for %row = 0 to 128 step 32 { mtia.matmul %c[%row], %a[%row], %b, %c[%row], 32, 256, 64 }
        mtia.unary %y, %x, 1, 512
    """

    def run(self, function: func.FuncOp) -> None:
        for op in walk(function, mtia.Command):
            with before(op):
                match op:
                    case mtia.Matmul():
                        self._tile_matmul(op, commands.sources_of(op), ints(op.sizes))
                    case mtia.Reduce():
                        _in_fewest_commands(op, self._tile_reduction)
                    case mtia.Dma():
                        _tile_dma(op, *_with_rows_joined(op, Costs(self.machine).beat_bytes()))
                    case _:
                        _in_fewest_commands(op, _tile_elementwise)
            op.erase()

    def _tile_matmul(self, op: mtia.Matmul, sources: list[Source], sizes: list[Int]) -> None:
        tile, banks = self.machine.dpe.tile, self.machine.re.banks
        (rows, columns), depth = op.shape, shape_of(op.a.type)[1]
        # Whole rows of the result where possible: the CP then sees that the commands are independent.
        width = min(columns, banks * tile)
        height = min(rows, banks // -(-width // tile) * tile)
        with strips(sizes[0], rows, height) as (row, m), strips(sizes[1], columns, width) as (column, n):
            starts: list[list[int | Int]] = [[row, column], [row, 0], [0, column], [row, column]]
            shapes = [[height, width], [height, depth], [depth, width], [height, width]]
            parts = zip(sources, starts, shapes, strict=True)
            tiles = [each.at(start, shape) if isinstance(each, View) else each for each, start, shape in parts]
            commands.like(op, tiles, [m, n, sizes[2]])

    def _tile_reduction(self, op: mtia.Reduce, sources: list[Source], sizes: list[Int]) -> None:
        axis, most_rows = op.axis, self.machine.se.max_rows
        dimensions = _dimensions(sources, sizes)
        reduced = dimensions.pop(axis)
        others = _merged(dimensions, by=1)
        along_rows = reduced.strides[1] == 1 or reduced.most == 1 or not others
        kept = others.pop() if others else _unit(sources)
        with _matrices(sources, others, *((kept, reduced) if along_rows else (reduced, kept))) as matrices:
            rows = kept if along_rows else reduced
            if not along_rows and rows.most > most_rows:  # each strip is seeded with the result so far
                commands.like(op, _rows(matrices, Int(0), most_rows), [rows.size.min(most_rows), kept.size], axis=0)
                with loop(rows.size, most_rows, start=most_rows) as row:
                    strip = _rows([*matrices[:2], matrices[0]], row, most_rows)
                    commands.like(op, strip, [(rows.size - row).min(most_rows), kept.size], axis=0)
                return
            with strips(rows.size, rows.most, most_rows) as (row, height):
                strip = _rows(matrices, row, min(rows.most, most_rows))
                commands.like(op, strip, [height, (reduced if along_rows else kept).size], axis=int(along_rows))


@dataclass(frozen=True)
class _Dimension:
    size: Int
    most: int
    strides: tuple[int, ...]  # of each operand; zero for a scalar


def _unit(sources: Sequence[Source]) -> _Dimension:
    return _Dimension(Int(1), 1, (0,) * len(sources))


def _dimensions(sources: Sequence[Source], sizes: Sequence[Int]) -> list[_Dimension]:
    shape = next(each.shape for each in sources if isinstance(each, View))
    return [
        _Dimension(size, most, tuple(each.strides[axis] if isinstance(each, View) else 0 for each in sources))
        for axis, (size, most) in enumerate(zip(sizes, shape, strict=True))
    ]


def _merged(dimensions: list[_Dimension], by: int = 0) -> list[_Dimension]:
    """Outermost first in operand `by`, with neighbours joined where every operand runs straight on."""
    merged: list[_Dimension] = []
    # A dimension of one lane stays outermost while its size may still turn out to be zero.
    kept = [each for each in dimensions if each.most > 1 or each.size != 1]
    for inner in sorted(kept, key=lambda each: (each.most > 1, -each.strides[by])):
        outer = merged[-1] if merged else None
        if outer and inner.size == inner.most and outer.strides == tuple(x * inner.most for x in inner.strides):
            merged[-1] = _Dimension(outer.size * inner.most, outer.most * inner.most, inner.strides)
        else:
            merged.append(inner)
    return merged


def _in_fewest_commands(op: C, tile: Callable[[C, list[Source], list[Int]], None]) -> None:
    """A dimension that a mask may shorten joins no other, so there is a second form for when none is shortened."""
    sources, sizes, by = commands.sources_of(op), ints(op.sizes), int(isinstance(op, mtia.Reduce))

    def rank(sizes: list[Int]) -> int:
        dimensions = _dimensions(sources, sizes)
        reduced = [dimensions.pop(op.axis)] if isinstance(op, mtia.Reduce) else []
        return max(len(reduced + _merged(dimensions, by)), 2)

    whole = sizes
    for axis in range(len(sizes)) if len(sizes) > 2 else ():
        if rank(tried := [*whole[:axis], Int(op.shape[axis]), *whole[axis + 1 :]]) < rank(whole):
            whole = tried
    is_whole = reduce(both, (size.equals(most) for size, most in zip(sizes, whole, strict=True)), True)
    branch(is_whole, lambda: tile(op, sources, whole), lambda: tile(op, sources, sizes))


@contextmanager
def _matrices(sources: Sequence[Source], outer: list[_Dimension], *inner: _Dimension) -> Iterator[list[Source]]:
    """Loops over the outer dimensions, and gives each operand as a view of the inner ones."""
    with loops([each.size for each in outer]) as index:
        yield [
            replace(
                source,
                shape=tuple(each.most for each in inner),
                strides=tuple(each.strides[n] if each.most > 1 else 0 for each in inner),
                offset=sum(
                    (at * (each.strides[n] * source.element_bytes) for at, each in zip(index, outer, strict=True)),
                    source.offset,
                ),
            )
            if isinstance(source, View)
            else source
            for n, source in enumerate(sources)
        ]


def _rows(matrices: Sequence[Source], start: Int, count: int) -> list[Source]:
    return [each.at([start, 0], [count, each.shape[1]]) if isinstance(each, View) else each for each in matrices]


def _tile_elementwise(op: mtia.Command, sources: list[Source], sizes: list[Int]) -> None:
    outer = _merged(_dimensions(sources, sizes))
    columns = outer.pop() if outer else _unit(sources)
    (out_stride, *strides), is_copy = columns.strides, isinstance(op, mtia.Copy)
    across = next((each for each in outer if each.strides[1] == 1 and each.most > 1), None)
    if is_copy and out_stride == 1 and strides != [1] and across is not None:
        rows = across  # a transpose
        outer.remove(across)
    elif columns.most > 1 and (out_stride != 1 or (strides != [1] if is_copy else max(strides) > 1)):
        rows, columns = columns, _unit(sources)  # only rows can have gaps between them
    elif outer:  # the longest makes the fewest commands
        rows = outer.pop(max(range(len(outer)), key=lambda each: (outer[each].most, each)))
    else:
        rows = _unit(sources)
    with _matrices(sources, outer, rows, columns) as matrices:
        commands.like(op, matrices, [rows.size, columns.size])


def _with_rows_joined(op: mtia.Dma, beat: int) -> tuple[View, Block]:
    """Each row pays for whole beats, so rows shorter than one go as one row if they turn out to adjoin."""
    local, block = View.of(op.local), Block.of(op)
    if len(local.shape) < 2 or not block.is_contiguous(local.element_bytes) or op.is_pinned:
        return local, block
    *outer, rows, columns = block.sizes
    pitch = local.strides[-2] * local.element_bytes
    if not 0 < pitch < beat or rows == 1:
        return local, block
    adjoin = both(block.strides[-2].equals(pitch), columns.equals(local.strides[-2]))
    return local, replace(block, sizes=[*outer, choose(adjoin, 1, rows), choose(adjoin, rows * columns, columns)])


def _tile_dma(op: mtia.Dma, local: View, block: Block) -> None:
    rank = len(local.shape)
    extra = max(rank - len(SIZES), 0)
    with loops(block.sizes[:extra]) as index:
        address = block.address_of(index)
        part = local.at([*index, *[0] * (rank - extra)]).pick(range(extra, rank))
        commands.like(op, [part], block.sizes[extra:], address=address, strides=block.strides[extra:])
