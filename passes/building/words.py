"""Loads that fetch each packed word several times in a row, as with `k // 8`, made to fetch it once."""

import numpy as np

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, recreate, redirect
from mtiac.ir.ints import Int
from mtiac.ir.mlir import arith, ir
from mtiac.ir.query import closure, constant_of, is_a, is_elementwise, owner_of, producer
from mtiac.ir.types import bits_of, element_of, integer, is_tensor, shape_of, tensor, with_element
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.layout import is_uniform, source_axes
from mtiac.passes.analysis.numbers import Numbers
from mtiac.passes.building.starts import PERIODIC, divided_apart
from mtiac.passes.building.tensors import scalar_of, splat


def set_starts_apart(roots: list[ir.Value]) -> None:
    """In the formulas of `roots`: (s + n) / p = s / p + n / p, and (s + n) % p = n % p, where p divides s."""

    def operands(value: ir.Value) -> list[ir.Value]:
        op = owner_of(value)
        return list(op.operands) if is_tensor(value) and (is_elementwise(op) or is_a(op, tt.Rearrangement)) else []

    numbers = Numbers()
    for op in [op for each in closure(roots, operands) if (op := producer(each, *PERIODIC))]:
        with before(op):
            found = divided_apart(op, numbers, is_index=True)
        if found is not None:
            redirect(op.result, found)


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
        op = owner_of(value)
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
