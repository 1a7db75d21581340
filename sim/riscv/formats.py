"""The float formats, which go by their bytes, and what can be done to their bit patterns without rounding modes."""

from mtiac.sim.native.language import inline
from mtiac.sim.native.primitives import double_bits, double_of, half_bits, half_of, single, single_bits, single_of

H, S, D = 2, 4, 8


@inline
def fraction_bits(form: int) -> int:
    return 10 if form == H else 23 if form == S else 52


@inline
def sign(form: int) -> int:
    return 1 << 8 * form - 1


@inline
def infinity(form: int) -> int:
    return sign(form) - (1 << fraction_bits(form))


@inline
def canonical_nan(form: int) -> int:
    return infinity(form) | 1 << fraction_bits(form) - 1


@inline
def one(form: int) -> int:
    return infinity(form) >> 1 & infinity(form)


@inline
def box(form: int) -> int:
    """The ones above a value in a 64-bit register."""
    return -2 * sign(form)


@inline
def unbox(form: int, register: int) -> int:
    return register & ~box(form) if register & box(form) == box(form) else canonical_nan(form)


@inline
def value_of(form: int, bits: int) -> float:
    return half_of(bits) if form == H else single_of(bits) if form == S else double_of(bits)


@inline
def nearest(form: int, x: float) -> int:
    if x != x:
        return canonical_nan(form)
    if form == H:  # rounded to odd, it becomes a single exactly, and may be rounded again without harm
        bits = double_bits(x)
        return half_bits(single(double_of(bits & -(2**29) | (bits & 2**29 - 1 != 0) << 29)))
    return single_bits(single(x)) if form == S else double_bits(x)


@inline
def with_sign(form: int, bits: int, signed: int) -> int:
    return bits & ~sign(form) | signed & sign(form)


@inline
def is_signalling(form: int, bits: int) -> bool:
    return infinity(form) < bits & sign(form) - 1 < canonical_nan(form)


def classify(form: int, bits: int) -> int:
    magnitude = bits & sign(form) - 1
    if magnitude > infinity(form):
        return 1 << 8 + (magnitude >= canonical_nan(form))
    rank = (magnitude > 0) + (magnitude >> fraction_bits(form) > 0) + (magnitude == infinity(form))
    return 1 << (3 - rank if bits & sign(form) else 4 + rank)
