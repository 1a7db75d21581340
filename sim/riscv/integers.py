"""The integer functions that effects use, besides those of `native.primitives`."""

from mtiac.sim.native.language import View, Wide, inline, outline
from mtiac.sim.native.primitives import below, divide_unsigned


@inline
def word(value: int) -> int:
    """The low 32 bits, signed."""
    return value << 32 >> 32


@inline
def high(product: Wide, bits: int) -> int:
    return int(product >> bits)


@outline
def unsigned_quotient(a: int, b: int) -> int:
    """All ones for a division by zero."""
    return divide_unsigned(a, b) if b else -1


@outline
def quotient(a: int, b: int) -> int:
    """Rounds towards zero; all ones for a division by zero."""
    magnitude = unsigned_quotient(abs(a), abs(b))
    return -magnitude if b and (a < 0) != (b < 0) else magnitude


@inline
def pick(values: View[int], index: int) -> int:
    return values[index] if below(index, len(values)) else 0


def first_set(mask: View[int]) -> int:
    for index, bit in enumerate(mask):
        if bit:
            return index
    return -1


def count_set(mask: View[int]) -> int:
    count = 0
    for bit in mask:
        count += bit
    return count


def compress(results: View[int], old: View[int], values: View[int], mask: View[int]) -> None:
    results[:], count = old, 0
    for index, value in enumerate(values):
        if mask[index]:
            results[count] = value
            count += 1
