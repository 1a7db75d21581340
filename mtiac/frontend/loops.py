"""Turns a `range` into the bounds of an `scf.for`, which counts upward in signed 32-bit or 64-bit integers."""

import functools
from collections.abc import Callable

import mtiac.language as tl
from mtiac.dialects import tt
from mtiac.language.arithmetic import common_type
from mtiac.language.casts import type_of
from mtiac.language.dtypes import get_int_dtype
from mtiac.language.program import Bounds
from mtiac.language.shapes import item
from mtiac.language.values import Operand
from mtiac.target.errors import CompileError


def variable_type(bounds: Bounds) -> tl.dtype:
    types = [type_of(each) for each in (bounds.start, bounds.end, bounds.step)]
    if not all(each.is_int() for each in types):
        raise CompileError(f"a loop's bounds must be integers, not {', '.join(map(str, types))}")
    return functools.reduce(common_type, types)


def counted(bounds: Bounds) -> tuple[list[tl.tensor], Callable[[tl.tensor], tl.tensor]]:
    """The loop's start, end and step, and how the kernel's variable follows from its counter."""
    variable = variable_type(bounds)
    counter = tl.int64 if variable.get_int_max_value() > tl.int32.get_int_max_value() else tl.int32
    start, end, step = (item(tl.cast(each, counter)) for each in (bounds.start, bounds.end, bounds.step))
    if isinstance(bounds.step, int) and bounds.step < 0:  # as on a GPU, only a constant step can count down
        goes, distance, stride = _is_below(bounds.end, bounds.start), start - end, -step
    elif variable == tl.uint64:  # no signed counter holds all of its values
        goes = _is_below(bounds.start, bounds.end) & _is_below(0, bounds.step)
        distance, stride = end - start, tl.where(goes, step, 1)
    elif _is_positive(bounds.step):
        return [start, end, step], lambda index: index.to(variable)
    else:
        return [start, tl.where(step > 0, end, start), tl.maximum(step, 1)], lambda index: index.to(variable)
    unsigned = get_int_dtype(counter.int_bitwidth, signed=False)  # the distance may need every bit
    trips = tl.where(goes, ((distance - 1).to(unsigned) // stride.to(unsigned) + 1).to(counter), 0)
    return [tl.cast(0, counter), trips, tl.cast(1, counter)], lambda index: (start + index * step).to(variable)


def _is_below(low: Operand, high: Operand) -> tl.tensor:
    """Compares the numbers themselves, where `<` would make a negative one unsigned."""
    a, b = item(tl.to_tensor(low)), item(tl.to_tensor(high))
    if common_type(a.dtype, b.dtype).is_int_signed():
        return a < b
    return tl.where((a < 0) == (b < 0), a < b, a < 0)


def _is_positive(step: Operand) -> bool:
    if isinstance(step, tl.tensor):
        return isinstance(step.handle.owner, tt.GetNumPrograms)
    return step > 0
