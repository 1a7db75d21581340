"""The functions on integer lanes that vector effects use."""

from typing import Any

import numpy as np

from mtiac.sim.riscv.integers import ONES
from mtiac.sim.riscv.vector_unit import Configured, Lanes

_WIDER: dict[int, Any] = {1: np.int16, 2: np.int32, 4: np.int64, 8: object}


def wide(a: Lanes) -> Lanes:
    """The same values, signed and at least twice as wide. Beyond 64 bits they are Python's integers."""
    return a.astype(_WIDER[a.itemsize])


def truncate(a: Lanes) -> Lanes:
    return (a & ONES).astype(np.uint64) if a.dtype == object else a


def quotient(a: Lanes, b: Lanes) -> Lanes:
    """Rounds towards zero; all ones for a division by zero."""
    return np.where(b, (a - np.fmod(a, b)) // b, ~a.dtype.type(0))


def scale(op: Configured, a: Lanes, shift: Lanes | int) -> Lanes:
    """Shifts right, rounding as vxrm says: to nearest with ties up, with ties to even, down, or to odd."""
    shift = np.asarray(shift).astype(a.dtype)
    whole, mode = a >> shift, op.unit.state.csrs.vxrm
    rest = a - (whole << shift)
    if mode >= 2:
        return whole if mode == 2 else whole | (rest != 0).astype(np.int8)
    rounded: Lanes = whole + (2 * rest + (whole & 1 if mode else 1) > 1 << shift)
    return rounded


def saturate(op: Configured, a: Lanes, like: Lanes) -> Lanes:
    limits = np.iinfo(like.dtype)
    clipped: Lanes = np.minimum(np.maximum(a, limits.min), limits.max)
    op.unit.state.csrs.vxsat |= int(((clipped != a) & op.active()).any())
    return clipped


def fold(function: np.ufunc, first: Lanes, rest: Lanes) -> Lanes:
    """From left to right, which matters to floats."""
    return function.accumulate(np.concatenate((first, rest)), dtype=first.dtype)[-1:]


def padded(a: Lanes, count: int) -> Lanes:
    return a[:count] if len(a) >= count else np.concatenate((a, np.zeros(count - len(a), a.dtype)))


def pick(a: Lanes, indices: Lanes) -> Lanes:
    picked: Lanes = a.take(indices.astype(np.intp), mode="clip") * (indices < len(a))
    return picked
