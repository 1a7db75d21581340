"""Loads that fetch each packed word several times in a row, as with `k // 8`, made to fetch it once."""

import numpy as np

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.control import when
from mtiac.ir.edit import before, recreate, redirect
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir, scf
from mtiac.ir.query import closure, constant_of, is_a, is_elementwise, owner_of, producer
from mtiac.ir.types import bits_of, element_of, integer, is_bool, is_tensor, shape_of, tensor, with_element
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.layout import is_uniform, source_axes
from mtiac.passes.analysis.numbers import Numbers
from mtiac.passes.analysis.ranges import Ranges
from mtiac.passes.analysis.strides import period_of
from mtiac.passes.building import commands
from mtiac.passes.building.tensors import scalar_of, splat

_QUOTIENTS = (arith.DivSIOp, arith.DivUIOp, arith.ShRSIOp, arith.ShRUIOp)
_REMAINDERS = (arith.RemSIOp, arith.RemUIOp, arith.AndIOp)
_OVERFLOW = "an index overflows before it is divided; make it 64 bits wide with .to(tl.int64) before multiplying"


def set_starts_apart(roots: list[ir.Value]) -> None:
    """In the formulas of `roots`: (s + n) / p = s / p + n / p, and (s + n) % p = n % p, where p divides s."""

    def operands(value: ir.Value) -> list[ir.Value]:
        op = producer(value)
        return list(op.operands) if is_tensor(value) and (is_elementwise(op) or is_a(op, tt.Rearrangement)) else []

    numbers = Numbers()
    for op in [op for each in closure(roots, operands) if (op := producer(each, *_QUOTIENTS, *_REMAINDERS))]:
        period = period_of(op) if is_tensor(op.result) and not is_bool(op.result.type) else None
        if period and period & period - 1 == 0:
            with before(op):
                found = _divided_apart(op, period, numbers)
            if found is not None:
                redirect(op.result, found)


def _divided_apart(op: ir.OpView, period: int, numbers: Numbers) -> ir.Value | None:
    if (parts := _start_and_lanes(op.lhs, numbers)) is None:
        return None
    start, lanes = parts
    known = Ranges().of(start)
    if numbers[lanes].min() < 0 or 2**known.zeros < max(period, numbers[lanes].max() + 1):
        return None
    if known.low < 0 and isinstance(op, arith.DivSIOp | arith.RemSIOp):  # which round toward zero
        if not _counts_up(start):
            return None
        with when(Int.of(start) < 0):
            commands.trap(_OVERFLOW)
    within = recreate(op, [lanes, op.rhs], [lanes.type]).result
    if isinstance(op, _REMAINDERS):
        return within
    first = recreate(op, [Int.of(start).cast(element_of(lanes.type)), scalar_of(op.rhs)], [element_of(lanes.type)])
    return arith.addi(splat(first.result, shape_of(lanes.type)), within)


def _start_and_lanes(value: ir.Value, numbers: Numbers) -> tuple[ir.Value, ir.Value] | None:
    """A scalar, and the known lanes that are added to it."""
    op = producer(value)
    if isinstance(op, arith.AddIOp):
        pairs = ((op.lhs, op.rhs), (op.rhs, op.lhs))
        return next(((scalar_of(a), b) for a, b in pairs if is_uniform(a) and numbers[b] is not None), None)
    if is_a(op, tt.Rearrangement, arith.ExtSIOp) and (parts := _start_and_lanes(next(iter(op.operands)), numbers)):
        return parts[0], recreate(op, [parts[1]], [value.type]).result
    return None


def _counts_up(value: ir.Value) -> bool:
    """Whether only an overflow could make it negative."""
    match op := producer(value):
        case arith.AddIOp() | arith.MulIOp() | arith.DivSIOp() | arith.ExtSIOp():
            return all(map(_counts_up, op.operands))
        case arith.RemSIOp():
            return _counts_up(op.lhs)
        case None if isinstance(loop := owner_of(value), scf.ForOp):
            return value == loop.induction_variable and all(map(_counts_up, (loop.lowerBound, loop.step)))
    return Ranges().of(value).low >= 0


def loaded_once(load: mtia.Load, axis: int, run: int, numbers: Numbers) -> tuple[ir.Value, ir.Value | None] | None:
    """The first word of each `run` along `axis`, if the others are the same; and a mask that cuts the runs short."""
    thinner = _Thinner(run, numbers)
    (box, rest), address = split_mask(load.mask), thinner.every(load.address, axis)
    if address is None or rest or load.is_pinned or constant_of(load.other) != 0:
        return None
    zeros = build.constant(0, thinner.type_of(load.out, axis))
    mask = build.constant(1, with_element(zeros.type, integer(1)))
    for along, count in box:
        words = (Int.of(count) + (run - 1)) // run if along == axis else count
        mask = arith.andi(mask, mtia.Prefix(count=words, axis=along, out=mask.type).out)
    is_cut = any(along == axis for along, _ in box)
    return load.like(address=address, mask=mask, other=zeros, out=zeros.type).out, load.mask if is_cut else None


class _Thinner:
    def __init__(self, run: int, numbers: Numbers) -> None:
        self._run, self._numbers = run, numbers
        self._built: dict[tuple[ir.Value, int], ir.Value | None] = {}

    def type_of(self, value: ir.Value, axis: int) -> ir.Type:
        shape = [size // self._run if each == axis else size for each, size in enumerate(shape_of(value.type))]
        return tensor(shape, element_of(value.type))

    def every(self, value: ir.Value, axis: int) -> ir.Value | None:
        if (value, axis) not in self._built:
            self._built[value, axis] = self._build(value, axis, self.type_of(value, axis))
        return self._built[value, axis]

    def _build(self, value: ir.Value, axis: int, type_: ir.Type) -> ir.Value | None:
        op = producer(value)
        if is_uniform(value):
            return splat(scalar_of(value), shape_of(type_))
        if (ramp := self._ramp(value, axis, type_)) is not None:
            return ramp
        if (axes := source_axes(op)) is not None:
            operands = [self.every(op.source, axes.index(axis)) if axis in axes else op.source]
        elif is_elementwise(op):
            operands = [self.every(each, axis) if is_tensor(each) else each for each in op.operands]
        else:
            return None
        return None if any(each is None for each in operands) else recreate(op, operands, [type_]).result

    def _ramp(self, value: ir.Value, axis: int, type_: ir.Type) -> ir.Value | None:
        """If it is known, has only that dimension, and rises evenly from run to run."""
        lanes, count = self._numbers[value], shape_of(type_)[axis]
        if lanes is None or lanes.size != count * self._run:
            return None
        first, step = int(lanes.flat[0]), int(lanes.flat[self._run % lanes.size] - lanes.flat[0])
        if np.any(lanes.reshape(count, -1) != first + step * np.arange(count)[:, None]):
            return None
        ramp = tt.MakeRange(start=0, end=count, out=tensor([count], integer(32))).out
        ramp = (
            ramp if len(shape_of(type_)) == 1 else tt.Reshape(source=ramp, out=tensor(shape_of(type_), integer(32))).out
        )
        if bits_of(type_) != 32:
            ramp = (arith.extsi if bits_of(type_) > 32 else arith.trunci)(type_, ramp)
        return arith.addi(arith.muli(ramp, build.constant(step, type_)), build.constant(first, type_))
