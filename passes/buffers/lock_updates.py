from dataclasses import dataclass
from functools import cache

from mtiac.dialects import mtia
from mtiac.dialects.mtia import buffer_of
from mtiac.ir import build
from mtiac.ir.control import advancing, branch, loop, when
from mtiac.ir.edit import after, before, erase_unused, recreate, replace
from mtiac.ir.ints import Int, both, choose, flag_of, flag_value
from mtiac.ir.locations import unnamed
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import ancestor_in, block_of, dialect_of, is_pinned, ops_in, owner_of, walk
from mtiac.ir.types import bytes_of, integer, is_memory, shape_of, types_of
from mtiac.passes.analysis.aliases import groups_of
from mtiac.passes.analysis.atomics import arrays_of, rivals, unless_copied
from mtiac.passes.base import Pass
from mtiac.passes.building import updates
from mtiac.passes.building.launch import pe_id
from mtiac.passes.building.locks import LOCKS_TO_A_WORD, HeldLocks, Lock, LockTable
from mtiac.passes.building.updates import Matrix
from mtiac.passes.building.views import View
from mtiac.target.commands import Unit

CELLS_TO_LOCAL_MEMORY = 48  # a cell is at most this fraction of it
CELLS_UNDER_WAY = 2  # of the largest size
SMALLEST_CELL_BYTES, GATHERED_CELL_BYTES = 32, 1024
MOST_HELD = 4  # more would save little waiting, and keep more PEs out
_FAR = 2**56  # further than any two addresses are apart


class LockUpdates(Pass):
    """Does a block of atomics by DMA and the SE, under locks that every atomic on the same array takes.

    The array is cut into cells of the block's own shape, each with a word of locks: one for every eighth of its rows.
    A core takes the next lock while its commands under the last are still running.

    Before:
        mtia.update %address, %old, %x, %rows, %columns, %pitch, 4 {kind = "fadd", locked}
    After:
        scf.for %cell {
            scf.while taken { mtia.atomic_rmw %lock {kind = "and"} }
            mtia.dma_in %old, %part; mtia.binary %new, %old, %x {function = "add"}; mtia.dma_out %new, %part
        }
        mtia.drain {unit = "dma_out"}; mtia.store %lock, -1

    Pointers that are not into one known array all share one lock.
    """

    def run(self, function: func.FuncOp) -> None:
        accesses = walk(function, mtia.Access)
        locked = [op for op in accesses if isinstance(op, mtia.Atomic) and op.locked]
        if not locked:
            return
        largest = 1 << (self.machine.local.bytes // CELLS_TO_LOCAL_MEMORY).bit_length() - 1
        start, parts = ops_in(function.entry_block)[0], rivals(locked)
        with ir.InsertionPoint(start), unnamed(locked[0].location):
            table = LockTable(function)
            grids = [_grid(function, each, table, largest) for each in parts]
            blocks = [op for op in locked if isinstance(op, mtia.Update)]
            mover = _Mover(largest * CELLS_UNDER_WAY, any(map(is_pinned, walk(function)))) if blocks else None
        # Check mode lets a core's load meet an atomic, but not a DMA.
        loads = [op for op in accesses if isinstance(op, mtia.Load) and not op.why]
        guarded: list[list[ir.OpView]] = [
            [*each, *(op for op in loads if groups_of(op) <= groups_of(*each))] for each in parts
        ]
        for members, grid in zip(guarded, grids, strict=True):
            for op in members:
                if isinstance(op, mtia.Update):
                    assert mover is not None
                    mover.expand(op, grid)
                else:
                    with before(op):
                        old = _lane_under_lock(op, grid)
                    replace(op, [old])
        erase_unused(function, mtia.Alloc, mtia.View)


@dataclass(frozen=True)
class _Grid:
    """Memory as rows of `pitch` bytes from `origin` on, in cells of `height` rows and `width` bytes.

    Any grid is right if all PEs and all atomics use the same. One that fits the blocks takes fewest locks.
    """

    table: LockTable
    origin: Int | None  # none: there is one lock, and cells only keep the parts small
    pitch: Int
    height: int
    width: int

    def place(self, address: Int) -> tuple[Int, Int]:
        """Its row, and its byte in that row."""
        offset = Int(0) if self.origin is None else address - self.origin
        row = offset // self.pitch
        return row, offset - row * self.pitch

    def lock(self, row: Int, rows: Int, byte: Int) -> Lock:
        """For rows of one cell."""
        if self.origin is None:
            return Lock(self.table.word(Int(0)), Int(0), False)
        across = (self.pitch + (self.width - 1)) // self.width
        word = self.table.word(row // self.height * across + byte // self.width)
        band = max(self.height // LOCKS_TO_A_WORD, 1)
        is_whole = rows != 1 and row % band + rows > band
        return Lock(word, choose(is_whole, 0, row % self.height // band), is_whole)


def _grid(function: func.FuncOp, atomics: list[mtia.Atomic], table: LockTable, largest: int) -> _Grid:
    """It goes by the block that has the longest rows. With no block, neighbouring elements do not share a lock."""
    blocks = [op for op in atomics if isinstance(op, mtia.Update)]
    height, width, stride = 1, bytes_of(atomics[0].out.type), None
    if model := max(blocks, key=lambda op: shape_of(op.out.type)[::-1], default=None):
        *_, rows, columns = 1, *shape_of(model.out.type)
        width = min(columns * bytes_of(model.out.type), largest)
        height = min(rows, largest // width)
        if model.gathered:  # its rows mostly come alone, and should not lock their neighbours
            height = min(height, max(GATHERED_CELL_BYTES // width, LOCKS_TO_A_WORD))
        stride = _for_whole_launch(model.pitch) if rows > 1 else None
    pitch = Int(width) if stride is None else choose(both(stride >= SMALLEST_CELL_BYTES, stride < 2**40), stride, width)
    arrays = arrays_of(function, groups_of(*atomics))
    # A whole number of cells before the array, so that no offset is negative.
    origin = updates.lowest(arrays) - Int(_FAR) // (pitch * height) * (pitch * height) if arrays else None
    return _Grid(table, origin, pitch, height, width)


def _for_whole_launch(number: ir.Value) -> Int | None:
    """Computes it again here, if it follows from the kernel's arguments alone."""

    @cache
    def again(value: ir.Value) -> ir.Value | None:
        op = owner_of(value)
        if isinstance(op, func.FuncOp):
            return value
        if dialect_of(op) != "arith" or len(op.results) != 1:
            return None
        operands = [again(each) for each in op.operands]
        return None if any(each is None for each in operands) else recreate(op, operands, types_of(op.results)).result

    return None if (found := again(number)) is None else Int.of(found)


def _lane_under_lock(op: mtia.Load | mtia.AtomicRmw | mtia.AtomicCas, grid: _Grid) -> ir.Value:
    """A plain load and store, which touch no byte that another lock guards."""
    type_, always = op.out.type, flag_value(True)
    zero = build.constant(0, type_)

    def access() -> list[ir.Value]:
        row, byte = grid.place(Int.of(op.address))
        lock = grid.lock(row, Int(1), byte)
        how = f"lane by lane under locks, because {op.why}" if op.why else "under a lock, as blocks update the array"
        lock.take(how if isinstance(op, mtia.Load) else unless_copied(op) + how)
        old = mtia.Load(address=op.address, mask=always, other=zero, groups=op.groups, out=type_).out
        if isinstance(op, mtia.AtomicRmw):
            mtia.Store(address=op.address, value=updates.updated(op.kind, old, op.value), mask=always, groups=op.groups)
        elif isinstance(op, mtia.AtomicCas):
            new = arith.select(build.compare("eq", old, op.expected), op.value, old)
            mtia.Store(address=op.address, value=new, mask=always, groups=op.groups)
        lock.free()
        return [old]

    live = isinstance(op, mtia.AtomicCas) or flag_of(op.mask)
    return branch(live, access, lambda: [op.other if isinstance(op, mtia.Load) else zero], [type_])[0]


class _Mover:
    """Builds the commands of blocks, which take turns in one buffer. Make it at the start of the function."""

    def __init__(self, size: int, has_joint_commands: bool) -> None:
        self._size, self._staging, self._held = size, View.new([size], integer(8)).buffer, HeldLocks(MOST_HELD)
        # Under a lock, no command may queue behind one that waits for other PEs.
        self._drained = list(Unit) if has_joint_commands else []

    def expand(self, op: mtia.Update, grid: _Grid) -> None:
        with after(ancestor_in(block_of(buffer_of(op.out)), op)):  # which walks over all the pieces
            self._held.free_all()
        with before(op), updates.matrices_of(op) as matrix:
            (rows, columns), (down, along) = matrix.block.sizes, matrix.block.strides
            # Rows go together only if they are the grid's, which also means that no two lanes have one address.
            together = rows != 1 and down.equals(grid.pitch)
            with loop(choose(together, rows.min(1), rows)) as top, advancing(lambda left: left < columns) as cursor:
                left = cursor.position
                row, byte = grid.place(matrix.block.address_of([top, left]))
                room = (Int(grid.width) - byte % grid.width).min(grid.pitch - byte)
                width = choose(along > 0, (room - 1) // along.max(1) + 1, 1).min(columns - left)
                strip = matrix.part([top, left], [choose(together, rows, 1), width], matrix.old.shape)
                self._down_the_cells(op, grid, strip, row, byte)
                cursor.position += width
        op.erase()

    def _down_the_cells(self, op: mtia.Update, grid: _Grid, strip: Matrix, row: Int, byte: Int) -> None:
        (rows, width), (most_rows, most_columns) = strip.block.sizes, strip.old.shape
        shape = [
            1 if rows == 1 else min(most_rows, grid.height),
            min(most_columns, grid.width // strip.old.element_bytes),
        ]
        above = Int(0) if rows == 1 else row % grid.height
        cells = (above + rows + (grid.height - 1)) // grid.height
        with loop(cells) as turn:
            if most_rows > grid.height and rows != 1:  # PEs that have the same block start at different places
                turn = (turn + pe_id() + (pe_id() >> 3)) % cells
            top = (turn * grid.height - above).max(0)
            height = ((turn + 1) * grid.height - above).min(rows) - top
            self._move(op, strip.part([top, Int(0)], [height, width], shape), grid.lock(row + top, height, byte))

    def _move(self, op: mtia.Update, part: Matrix, lock: Lock) -> None:
        (rows, columns), element = part.old.shape, part.old.element
        size = rows * columns * bytes_of(element)
        with when(self._held.count().equals(0)):  # or the lock would be held until the values are there
            if is_memory(op.value):
                mtia.Wait(buffer=buffer_of(op.value))
            for unit in self._drained:
                mtia.Drain(unit=unit)
        each = "gathered row" if op.gathered else f"{rows} x {columns} elements"
        slot = self._held.take(
            lock, min(self._size // size, MOST_HELD), f"{unless_copied(op)}DMA under a lock for each {each}"
        )
        new = View(self._staging, element, (rows, columns), (columns, 1), slot * size)
        old, block = part.old if updates.gives_old_values(op) else new, part.block
        mtia.DmaIn(out=old, address=block.address, sizes=block.sizes, strides=block.strides, groups=op.groups)
        if not updates.suits_se(op.kind, element):  # the new values may not depend on the old, and must not pass them
            mtia.Drain(unit=Unit.DMA_IN)
        updates.update(op.kind, new, old, part.value, block.sizes)
        mtia.DmaOut(source=new, address=block.address, sizes=block.sizes, strides=block.strides, groups=op.groups)
