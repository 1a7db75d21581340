from dataclasses import dataclass

from mtiac.dialects import mtia
from mtiac.dialects.tt import Direction
from mtiac.ir.control import when
from mtiac.ir.edit import before, set_operands
from mtiac.ir.ints import Flag, Int, both, ints
from mtiac.ir.mlir import func, ir, scf
from mtiac.ir.query import closure, dialect_of, is_available, ops_in, producer, walk
from mtiac.ir.types import bytes_of
from mtiac.passes.base import Pass
from mtiac.passes.building import launch
from mtiac.passes.building.commands import Block, prefetch
from mtiac.target.metadata import LaunchSlot


@dataclass(frozen=True)
class PrefetchAhead(Pass):
    """Starts DRAM on what a loop will load some turns later. Of the PEs that share a broadcast, the first does it.

    A load that misses holds the link until its lines have come, so DRAM would rest while the link passes anything else.

    Before:
        scf.for %i = 0 to %n { mtia.dma_in %x, %p + %i }
    After:
        scf.for %i = 0 to %n { scf.if %i + 2 < %n { mtia.prefetch %p + %i + 2 }; mtia.dma_in %x, %p + %i }
    """

    turns: int = 2

    def run(self, function: func.FuncOp) -> None:
        for loop in walk(function, scf.ForOp) if self.turns else ():
            for load in (op for op in ops_in(loop.body) if isinstance(op, mtia.DmaIn)):
                is_plain = load.groups is not None and Block.of(load).is_contiguous(bytes_of(load.out.type))
                if is_plain and (arithmetic := _from_counter(load, loop)) is not None:
                    self._prefetch(load, loop, arithmetic)

    def _prefetch(self, load: mtia.DmaIn, loop: scf.ForOp, arithmetic: list[ir.OpView]) -> None:
        with before(loop):
            is_mine = _is_first(load.direction)
        with before(load):
            counter, reach = loop.induction_variable, Int.of(loop.step) * self.turns
            with when(both(is_mine, reach < Int.of(loop.upperBound) - Int.of(counter))):
                later = {counter: (Int.of(counter) + reach).cast(counter.type)}
                for op in arithmetic:
                    set_operands(copy := op.clone(), [later.get(each, each) for each in op.operands])
                    later.update(zip(op.results, copy.results, strict=True))
                address, sizes, strides = (
                    ints(later.get(each, each) for each in part) for part in ([load.address], load.sizes, load.strides)
                )
                prefetch(load, Block(address[0], sizes, strides))


def _from_counter(load: mtia.DmaIn, loop: scf.ForOp) -> list[ir.OpView] | None:
    """What computes a load's block from the loop's counter, if it moves with that and with nothing else."""

    def sources(value: ir.Value) -> list[ir.Value]:
        op = producer(value)
        return list(op.operands) if op and not is_available(value, loop) else []

    counter = loop.induction_variable
    values = closure([load.address, *load.sizes, *load.strides], sources)
    ops = {producer(each) for each in values if each != counter and not is_available(each, loop)}
    if counter not in values or not all(op and dialect_of(op) == "arith" for op in ops):
        return None
    return [op for op in ops_in(loop.body) if op in ops]


def _is_first(direction: Direction | None) -> Flag:
    if direction is None:
        return True
    pe, columns = launch.pe_id(), launch.launch_value(LaunchSlot.PE_COLUMNS)
    return pe < columns if direction == "down" else (pe % columns).equals(0)
