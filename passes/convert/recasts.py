"""Changes of type that move bytes and compute nothing, so that the vector core need not see them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from mtiac.dialects.mtia import SeFunction
from mtiac.ir import build
from mtiac.ir.control import branch
from mtiac.ir.ints import Int, both
from mtiac.ir.mlir import arith, ir
from mtiac.ir.types import bytes_of, integer
from mtiac.passes.building import commands
from mtiac.passes.building.views import View

# The least FP32. Up to 2**24 of them, the bits of a float are how many it is.
_LEAST = 2.0**-149


class Move(NamedTuple):
    """So many bytes, from one place in an element to one in another."""

    size: int
    start: int = 0
    to: int = 0


def _part_of(wide: View, element: ir.Type, byte: int) -> View:
    ratio = wide.element_bytes // bytes_of(element)
    strides = tuple(each * ratio for each in wide.strides)
    return replace(wide, element=element, strides=strides, offset=wide.offset + byte)


def _copy_with_gaps(out: View, source: View, sizes: Sequence[Int]) -> None:
    """Only rows can have gaps between them, so this is one command if they are whole, and else one for each."""

    def copy(extents: Sequence[Int]) -> None:
        commands.copy(out, source, extents)

    inner = out.varying[1:]
    whole = [Int(out.shape[axis]) if axis in inner else size for axis, size in enumerate(sizes)]
    branch(reduce(both, (sizes[x].equals(whole[x]) for x in inner), True), lambda: copy(whole), lambda: copy(sizes))


def resized(source: View, element: ir.Type, sizes: Sequence[Int], move: Move | None = None) -> View:
    """Each element's low bytes, or those that `move` says, with zeros in the rest of the new one."""
    move = move or Move(min(bytes_of(element), source.element_bytes))
    if move.size == bytes_of(element) == source.element_bytes:
        return replace(source, element=element)
    distinct, part = source.unbroadcast(), integer(8 * move.size)
    out, sizes = View.new(distinct.shape, element, source.order), commands.distinct_sizes(distinct, sizes)
    if move.size < out.element_bytes:
        commands.copy(out, build.constant(0, element), sizes)
    _copy_with_gaps(_part_of(out, part, move.to), _part_of(distinct, part, move.start), sizes)
    return out.broadcast(source.shape)


def as_integers(counts: View, element: ir.Type, sizes: Sequence[Int], start: ir.Value | None = None) -> View:
    """Whole floats plus `start`, an i32, where all three lie between 0 and 2**24. The SE has no INT32 result."""
    distinct, fp32 = counts.unbroadcast(), ir.F32Type.get()
    if not distinct.is_dense(distinct.order):
        packed = View.new(distinct.shape, distinct.element, distinct.order)
        distinct = commands.copy(packed, distinct, commands.distinct_sizes(distinct, sizes))
    out = View.new(distinct.shape, fp32, distinct.order)
    terms = [
        distinct,
        build.constant(_LEAST, fp32),
        build.constant(0, fp32) if start is None else arith.bitcast(fp32, start),
    ]
    commands.se(SeFunction.FMA, out, terms, commands.distinct_sizes(distinct, sizes))
    return resized(replace(out, element=integer(32)).broadcast(counts.shape), element, sizes)
