from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from mtiac.dialects import mtia, tt
from mtiac.ir import build
from mtiac.ir.edit import before, recreate, redirect, replace
from mtiac.ir.mlir import arith, func, ir
from mtiac.ir.query import closure, is_elementwise, owner_of, predicate_of, producer, users, walk
from mtiac.ir.types import element_of, integer, is_bool, is_tensor, shape_of, tensor
from mtiac.passes.analysis.boxes import split_mask
from mtiac.passes.analysis.indices import accesses_indexed_by, uses_of_index
from mtiac.passes.analysis.layout import Axes, is_uniform, look_through, own_axes
from mtiac.passes.analysis.numbers import Numbers
from mtiac.passes.analysis.ranges import Ranges
from mtiac.passes.base import Pass
from mtiac.passes.building.digits import digits_of, rearranged
from mtiac.passes.building.ramps import Ramps, first_lane
from mtiac.passes.building.starts import PERIODIC, divided_apart
from mtiac.passes.building.tensors import placed, scalar_of, splat

SHORTEST_RUN = 16  # longer runs are as well moved by DMA alone
MODEST_GRID = 2**16 - 1


class PermuteLoads(Pass):
    """Loads each element once and in order, where a constant pattern repeats or shuffles them along an axis.

    The MLU then puts them in place, and a load of the same elements in order becomes the same load. The pattern may
    be any that moves, flips or drops the binary digits of a lane's number, as `i // 8`, `i % 4` and `i ^ 1` do. The
    number may count from a base that is a whole number of periods.

    Before:
        %x = mtia.load %base + range(0, 128) / 2 * 4, range(0, 128) / 2 < %n
    After:
        %once = mtia.load %base + range(0, 64) * 4, range(0, 64) < %n
        %x = tt.reshape (tt.broadcast %once[:, None] : tensor<64x2xf32>) : tensor<128xf32>
    """

    def run(self, function: func.FuncOp) -> None:
        periodic = [op for op in walk(function, *PERIODIC) if is_tensor(op.result) and not is_bool(op.result.type)]
        if not periodic:
            return
        numbers, ramps = Numbers(), Ramps()
        for op in periodic:
            with before(op):
                if (parted := divided_apart(op, numbers, _is_astray_if_negative(op))) is not None:
                    redirect(op.result, parted)
        numbers = Numbers()
        for load in walk(function, mtia.Load):
            if is_tensor(load.out) and not (load.is_pinned or accesses_indexed_by(load.out) or _is_packed(load.out)):
                for axis in own_axes(load.out):
                    with before(load):
                        load = load if axis is None else _permute(load, axis, numbers, ramps)


def _is_packed(words: ir.Value) -> bool:
    """Whether they are cut into fields. `unpack-fields` then loads each once, and never repeats it."""
    widened = [op.out for op in users(words) if isinstance(op, arith.ExtSIOp | arith.ExtUIOp)]
    return any(isinstance(op, arith.ShRSIOp | arith.ShRUIOp) for each in (words, *widened) for op in users(each))


def _is_astray_if_negative(op: ir.OpView) -> bool:
    """Whether only a vast grid makes the dividend negative, and only the addresses of loads use the result."""
    uses = uses_of_index(op.result) if Ranges(MODEST_GRID).of(op.lhs).low >= 0 else []
    return bool(uses) and all(isinstance(each, mtia.Load) and each.address == operand for each, (operand, _) in uses)


def _patterns(value: ir.Value, axes: Axes, axis: int, numbers: Numbers) -> list[Any] | None:
    """The lanes of the largest constant tensors by which a value varies along `axis`, if nothing else makes it."""

    def parts(node: tuple[ir.Value, Axes]) -> Iterator[tuple[ir.Value, Axes]]:
        if not _is_pattern(node[0], node[1], numbers) and is_elementwise(op := owner_of(node[0])):
            operands = (look_through(each, node[1]) for each in op.operands if not is_uniform(each))
            yield from (each for each in operands if axis in each[1])

    root = look_through(value, axes)
    found = closure([root], parts) if axis in root[1] and not is_uniform(value) else []
    if not all(_is_pattern(each, along, numbers) or is_elementwise(producer(each)) for each, along in found):
        return None
    return [numbers[each].ravel() for each, along in found if _is_pattern(each, along, numbers)]


def _is_pattern(value: ir.Value, axes: Axes, numbers: Numbers) -> bool:
    return len(axes) - axes.count(None) == 1 and not is_bool(value.type) and numbers[value] is not None


def _permute(load: mtia.Load, axis: int, numbers: Numbers, ramps: Ramps) -> mtia.Load:
    """Gives the load that now stands for it."""
    shape, patterns = shape_of(load.out.type), _patterns(load.address, own_axes(load.address), axis, numbers)
    if not patterns:
        return load
    # Which of the distinct elements each lane takes, and the first lane that takes each.
    finest = max(patterns, key=lambda each: len(np.unique(each)))
    _, firsts, taken = np.unique(finest, return_index=True, return_inverse=True)
    digits = digits_of(taken)
    if digits is None or len(firsts) == 1 or not all(_follows(each, firsts, taken) for each in patterns):
        return load
    is_short = axis == len(shape) - 1 and len(digits) > 1 and digits[-1].size < SHORTEST_RUN
    if len(firsts) == len(taken) and not is_short:
        return load
    is_exact = True
    for condition, axes in split_mask(load.mask)[1]:
        if (tested := _patterns(condition, axes, axis, numbers)) is None:
            return load
        if not all(_follows(each, firsts, taken) for each in tested):
            repeats = len(taken) // len(firsts)
            alike = _ends_between_repeats(condition, axes, repeats, ramps)
            if alike is None or (taken != np.arange(len(taken)) // repeats).any():
                return load
            if not all(_follows(each[firsts][taken], firsts, taken) for each in tested):
                return load
            is_exact &= alike
    if any(each == axis for each, _ in split_mask(load.mask)[0]):
        return load
    operands = [_sampled(each, axis, firsts, numbers) for each in load.operands]
    once = recreate(load, operands, [operands[-1].type])
    spread = rearranged(once.out, axis, digits)
    replace(load, [spread if is_exact else arith.select(load.mask, spread, load.other)])
    return once


def _follows(pattern: Any, firsts: Any, taken: Any) -> bool:
    """Whether a pattern is a linear function of the element that a lane takes."""
    start = pattern[firsts[0]]
    return bool((pattern == start + (pattern[firsts[1]] - start) * taken).all())


def _ends_between_repeats(condition: ir.Value, axes: Axes, repeats: int, ramps: Ramps) -> bool | None:
    """For a bound on a rising index, whether it treats all the repeats of an element alike; None for anything else."""
    test = producer(condition, arith.CmpIOp)
    if test is None or predicate_of(test) != "slt" or not is_uniform(test.rhs):
        return None
    if (ramp := ramps[test.lhs, axes]) is None or ramp.slope != 1:
        return None
    first = first_lane(test.lhs)
    if all(2 ** ramps.ranges.of(each).zeros >= repeats for each in (first, test.rhs)):
        return True
    return False if ramps.ranges.can_rise(first, max(shape_of(condition.type)) - 1) else None


def _sampled(root: ir.Value, axis: int, lanes: Any, numbers: Numbers) -> ir.Value:
    """`root` at these lanes along `axis`, where its patterns are linear."""

    def shrunk(value: ir.Value, axes: Axes) -> list[int]:
        return [len(lanes) if each == axis else size for each, size in zip(axes, shape_of(value.type), strict=True)]

    @cache
    def sample(value: ir.Value, axes: Axes) -> ir.Value:
        if not is_tensor(value):
            return value
        shape, (inner, along) = shrunk(value, axes), look_through(value, axes)
        if is_uniform(value):
            return splat(scalar_of(value), shape)
        if inner != value:
            places = tuple(None if each is None else axes.index(each) for each in along)
            return placed(sample(inner, along) if axis in along else inner, places, shape)
        if _is_pattern(value, axes, numbers):
            start, second = map(int, numbers[value].ravel()[lanes[:2]])
            return placed(_ramp(start, second - start, len(lanes), element_of(value.type)), (axes.index(axis),), shape)
        op, type_ = owner_of(value), tensor(shape, element_of(value.type))
        return recreate(op, [sample(each, axes) for each in op.operands], [type_]).result

    return sample(root, own_axes(root))


def _ramp(start: int, step: int, lanes: int, element: ir.Type) -> ir.Value:
    steps, type_ = tt.MakeRange(start=0, end=lanes, out=tensor([lanes], integer(32))).out, tensor([lanes], element)
    steps = steps if steps.type == type_ else (arith.extsi if element.width > 32 else arith.trunci)(type_, steps)
    steps = steps if step == 1 else arith.muli(steps, build.constant(step, type_))
    return arith.addi(steps, build.constant(start, type_)) if start else steps
