"""What an atomic computes, for code that has the data to itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from mtiac.dialects import mtia
from mtiac.dialects.mtia import SeFunction, accesses_of, buffer_of
from mtiac.dialects.tt import AtomicKind
from mtiac.ir import build
from mtiac.ir.control import loops
from mtiac.ir.ints import Int, ints
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import users
from mtiac.ir.types import bits_of
from mtiac.passes.analysis.buffers import read_buffers
from mtiac.passes.analysis.ranges import signed_range
from mtiac.passes.analysis.units import is_se_float
from mtiac.passes.building import commands
from mtiac.passes.building.commands import Block
from mtiac.passes.building.views import Source, View, source_of

# The kinds for a float's encoding: the one to use if the new value is negative, and the one if it is not.
BY_SIGN = {AtomicKind.FMAX: (AtomicKind.UMIN, AtomicKind.MAX), AtomicKind.FMIN: (AtomicKind.UMAX, AtomicKind.MIN)}
_ARITHMETIC: dict[AtomicKind, Callable[[ir.Value, ir.Value], ir.Value]] = {
    AtomicKind.AND: arith.andi,
    AtomicKind.OR: arith.ori,
    AtomicKind.XOR: arith.xori,
    AtomicKind.ADD: arith.addi,
    AtomicKind.FADD: arith.addf,
    AtomicKind.MAX: arith.maxsi,
    AtomicKind.MIN: arith.minsi,
    AtomicKind.UMAX: arith.maxui,
    AtomicKind.UMIN: arith.minui,
    AtomicKind.EXCH: lambda _, new: new,
}


def updated(kind: AtomicKind, old: ir.Value, value: ir.Value) -> ir.Value:
    """Of one lane."""
    if kind not in BY_SIGN:
        return _ARITHMETIC[kind](old, value)
    negative = build.compare("slt", value, build.constant(0, value.type))
    return arith.select(negative, *(updated(each, old, value) for each in BY_SIGN[kind]))


def suits_se(kind: AtomicKind, element: ir.Type) -> bool:
    return kind is AtomicKind.FADD and is_se_float(element)


def update(kind: AtomicKind, out: View, old: View, value: Source, sizes: Sequence[Int]) -> None:
    """Of whole views."""
    if suits_se(kind, out.element):
        commands.se(SeFunction.ADD, out, [old, value], sizes)
        return
    with commands.lanes(sizes, out.shape) as index:
        out.write(index, updated(kind, old.read(index), value.read(index) if isinstance(value, View) else value))


def neutral(kind: AtomicKind, type_: ir.Type) -> ir.Value:
    """The value that changes nothing. An exchange has none."""
    signed = signed_range(bits_of(type_))
    numbers = {
        **dict.fromkeys((AtomicKind.OR, AtomicKind.XOR, AtomicKind.ADD, AtomicKind.UMAX), 0),
        **dict.fromkeys((AtomicKind.AND, AtomicKind.UMIN, AtomicKind.FMAX), -1),
        **dict.fromkeys((AtomicKind.MIN, AtomicKind.FMIN), signed.high),
        AtomicKind.MAX: signed.low,
        AtomicKind.FADD: -0.0,
    }
    return build.constant(numbers[kind], type_)


def gives_old_values(op: mtia.Atomic) -> bool:
    """Whether anything uses them."""
    if not isinstance(op, mtia.Update):
        return bool(users(op.out))
    old = buffer_of(op.out)
    return any(old in read_buffers(each) for each in accesses_of(old))


def lowest(addresses: Sequence[ir.Value]) -> Int:
    return reduce(Int.min, ints(addresses))


@dataclass(frozen=True)
class Matrix:
    """Rows and columns of an `mtia.update`."""

    block: Block
    old: View
    value: Source

    def part(self, start: Sequence[Int], sizes: Sequence[Int], shape: Sequence[int]) -> "Matrix":
        value = self.value.at(start, shape) if isinstance(self.value, View) else self.value
        return Matrix(Block(self.block.address_of(start), sizes, self.block.strides), self.old.at(start, shape), value)


@contextmanager
def matrices_of(op: mtia.Update) -> Iterator[Matrix]:
    """Loops over all but its last two dimensions."""
    block, value, rank = Block(Int.of(op.address), ints(op.sizes), ints(op.strides)), source_of(op.value), len(op.sizes)
    with loops(block.sizes[:-2]) as outer:

        def inner(view: View) -> View:
            return view.at([*outer, Int(0), Int(0)][:rank]).pick([rank - 2 if rank > 1 else None, rank - 1])

        matrix = Block(block.address_of(outer), [Int(1), *block.sizes][-2:], [Int(0), *block.strides][-2:])
        yield Matrix(matrix, inner(View.of(op.out)), inner(value) if isinstance(value, View) else value)
