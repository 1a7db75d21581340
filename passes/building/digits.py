"""Patterns that move, flip or drop the binary digits of a lane's number, and the rearrangements that make them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mtiac.dialects import tt
from mtiac.ir.mlir import ir
from mtiac.ir.types import element_of, shape_of, tensor

MOST_FLIPS = 2  # each is a copy of the block


@dataclass(frozen=True)
class Digit:
    """A part of a lane's number that counts to `size`, and moves the element taken by `weight` with each count."""

    size: int
    weight: int


def digits_of(taken: Any) -> list[Digit] | None:
    """Highest first, for a pattern that takes each of the elements from zero up to some number."""
    bits = len(taken).bit_length() - 1
    weights, lanes = [int(taken[1 << bit] - taken[0]) for bit in range(bits)], np.arange(len(taken))
    moving = sorted(abs(each) for each in weights if each)
    if len(taken) != 1 << bits or moving != [1 << bit for bit in range(len(moving))]:
        return None
    if (taken != taken[0] + sum((lanes >> bit & 1) * weight for bit, weight in enumerate(weights))).any():
        return None
    digits: list[Digit] = []
    for weight in weights:
        if digits and 0 <= weight == digits[-1].weight * digits[-1].size:
            digits[-1] = Digit(2 * digits[-1].size, digits[-1].weight)
        else:
            digits.append(Digit(2, weight))
    return digits[::-1] if sum(each < 0 for each in weights) <= MOST_FLIPS else None


def rearranged(source: ir.Value, axis: int, digits: Sequence[Digit]) -> ir.Value:
    """The lanes that such a pattern takes along `axis`."""
    shape, element = shape_of(source.type), element_of(source.type)
    ahead, behind = range(axis), range(axis + 1, len(shape))

    def sizes(dimensions: Sequence[int | Digit]) -> list[int]:
        return [shape[each] if isinstance(each, int) else each.size for each in dimensions]

    def turned(value: ir.Value, old: list[int | Digit], new: list[int | Digit]) -> ir.Value:
        order, type_ = tuple(map(old.index, new)), tensor(sizes(new), element)
        return value if old == new else tt.Trans(source=value, order=order, out=type_).out

    def reshaped(value: ir.Value, new: Sequence[int]) -> ir.Value:
        return value if shape_of(value.type) == tuple(new) else tt.Reshape(source=value, out=tensor(new, element)).out

    moving = [each for each in digits if each.weight]
    now: list[int | Digit] = [*ahead, *sorted(moving, key=lambda each: -abs(each.weight)), *behind]
    value = reshaped(source, sizes(now))
    for digit in (each for each in moving if each.weight < 0):
        others = [each for each in now if each != digit]
        half = tensor(sizes(others), element)
        pairs = tt.Split(source=turned(value, now, [*others, digit]), left=half, right=half)
        now = [*others, digit]
        value = tt.Join(left=pairs.right, right=pairs.left, out=tensor(sizes(now), element)).out
    value = turned(value, now, [*ahead, *moving, *behind])
    if len(moving) < len(digits):
        value = reshaped(value, [*sizes(ahead), *(each.size if each.weight else 1 for each in digits), *sizes(behind)])
        value = tt.Broadcast(source=value, out=tensor(sizes([*ahead, *digits, *behind]), element)).out
    return reshaped(value, [*sizes(ahead), int(np.prod(sizes(digits))), *sizes(behind)])
