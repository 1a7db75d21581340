"""Which loads look data up in a small table."""

from typing import NamedTuple

from mtiac.dialects import mtia, tt
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import closure, constant_of, is_a, owner_of, producer
from mtiac.ir.types import bits_of, bytes_of, is_tensor
from mtiac.passes.analysis.intervals import Intervals
from mtiac.passes.analysis.layout import is_uniform
from mtiac.passes.analysis.strides import is_integer_formula

# The SE picks among this many sooner than the vector core gathers; more are gathered from local memory.
MOST_SELECTED, MOST_ENTRIES = 16, 1024


class Lookup(NamedTuple):
    base: ir.Value  # the same in all lanes
    index: ir.Value
    size: int  # a power of two, which the index stays under


def lookup_of(load: mtia.Load, intervals: Intervals) -> Lookup | None:
    found = None if load.is_pinned or not is_tensor(load.out) else _indexing(load.address, bytes_of(load.out.type))
    if found is None or not is_uniform(load.other) or not _is_data(found[1]):
        return None
    known = intervals[found[1]]
    size = 2 ** int(known.high).bit_length()
    return Lookup(*found, size) if known.low >= 0 and 1 < size <= MOST_ENTRIES else None


def is_selected(size: int, element: ir.Type) -> bool:
    return 1 < size <= MOST_SELECTED and size & size - 1 == 0 and bits_of(element) <= 32


def _indexing(address: ir.Value, size: int) -> tuple[ir.Value, ir.Value] | None:
    """base + index * size, with a uniform base"""
    total = producer(address, arith.AddIOp)
    for base, offset in () if total is None else ((total.lhs, total.rhs), (total.rhs, total.lhs)):
        product = producer(offset, arith.MulIOp)
        if is_uniform(base) and (size == 1 or (product is not None and constant_of(product.rhs) == size)):
            return base, offset if product is None or size == 1 else product.lhs
    return None


def _is_data(index: ir.Value) -> bool:
    """Whether it comes from a whole tensor of data. DMA does better with rows, and with what ranges make."""

    def sources(value: ir.Value) -> list[ir.Value]:
        return list(op.operands) if is_integer_formula(op := owner_of(value)) else []

    leaves = (each for each in closure([index], sources) if is_tensor(each) and not sources(each))
    return any(not is_uniform(x) and not is_a(producer(x), tt.Broadcast, tt.MakeRange, mtia.Prefix) for x in leaves)
