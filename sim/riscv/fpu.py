"""IEEE 754 arithmetic on bit patterns, in every rounding mode and with the exception flags."""

from math import inf

from mtiac.sim.basics.words import low_bytes
from mtiac.sim.native import primitives
from mtiac.sim.native.language import Record, Single, Wide, inline, outline
from mtiac.sim.native.primitives import double_bits, double_of, single_fma, single_of, truncate, unsigned, wide
from mtiac.sim.riscv.formats import D, S, fraction_bits, infinity, is_signalling, nearest, one, sign, value_of

NEAREST_EVEN, TO_ZERO, DOWN, UP, NEAREST_AWAY, TO_ODD = range(6)
UNFLAGGED = 8  # is added to a mode if nothing will read the flags
HOST = UNFLAGGED + NEAREST_EVEN  # in this mode, the host's own arithmetic serves
INEXACT, UNDERFLOW, OVERFLOW, DIVIDE_BY_ZERO, INVALID = (1 << bit for bit in range(5))


def _length(number: Wide) -> int:
    top = int(number >> 64)
    return 128 - primitives.leading_zeros(top) if top else 64 - primitives.leading_zeros(int(number))


def _split(x: float) -> tuple[int, int]:
    """A finite magnitude that is not zero, as 53 bits and the power of two that they count in."""
    bits = double_bits(abs(x))
    if bits >> 52:
        return bits & 2**52 - 1 | 2**52, (bits >> 52) - 1075
    shift = primitives.leading_zeros(bits) - 11
    return bits << shift, -1074 - shift


@outline
def _shifted(number: Wide, right: int) -> Wide:
    """If any bit is lost, the lowest that is left is set."""
    if right <= 0:
        return number << -right
    kept = number >> min(right, 127)
    return kept | (kept << min(right, 127) != number)


def _round(number: Wide, right: int, negative: bool, mode: int) -> tuple[int, bool]:
    """A magnitude shifted right, and whether that is inexact."""
    quarters = int(_shifted(number, right - 2))
    whole, rest, mode = quarters >> 2, quarters & 3, mode % UNFLAGGED
    if not rest:
        return whole, False
    if mode == NEAREST_EVEN:
        return whole + (rest + (whole & 1) > 2), True
    if mode == NEAREST_AWAY:
        return whole + (rest >= 2), True
    if mode == TO_ODD:
        return whole | 1, True
    return whole + (mode == (DOWN if negative else UP)), True


@inline
def _is_finite(x: float) -> bool:
    return abs(x) < inf


class Fpu(Record):
    """A core's rounding mode and flags, and the operations that use them.

    A double has enough bits for a second rounding, to a narrower format, to be harmless in all but a single's `fma`.
    """

    frm: int
    flags: int

    def add(self, form: int, mode: int, a: int, b: int) -> int:
        if mode == HOST:
            return nearest(form, value_of(form, a) + value_of(form, b))
        return self._exact_fma(form, mode, a, one(form), b)

    def subtract(self, form: int, mode: int, a: int, b: int) -> int:
        if mode == HOST:
            return nearest(form, value_of(form, a) - value_of(form, b))
        return self._exact_fma(form, mode, a, one(form), b ^ sign(form))

    def multiply(self, form: int, mode: int, a: int, b: int) -> int:
        if mode == HOST:
            return nearest(form, value_of(form, a) * value_of(form, b))
        return self._exact_fma(form, mode, a, b, (a ^ b) & sign(form))

    def fma(self, form: int, mode: int, a: int, b: int, c: int) -> int:
        if mode != HOST:
            return self._exact_fma(form, mode, a, b, c)
        if form == S:
            return nearest(S, single_fma(single_of(a), single_of(b), single_of(c)))
        return nearest(form, primitives.fma(value_of(form, a), value_of(form, b), value_of(form, c)))

    @outline
    def _exact_fma(self, form: int, mode: int, a: int, b: int, c: int) -> int:
        x, y, z = self._read(form, mode, a), self._read(form, mode, b), self._read(form, mode, c)
        if not (_is_finite(x) and _is_finite(y)):
            return self._special(form, x * y, x, y) if x * y != x * y else self._special(form, x * y + z, z, z)
        if not _is_finite(z):
            return nearest(form, z)
        product, addend, exponent = wide(0), wide(0), 0
        if x and y:
            (first, first_exponent), (second, second_exponent) = _split(x), _split(y)
            product, exponent = wide(first) * second << 20, first_exponent + second_exponent - 20
        if z:
            third, own = _split(z)
            common = max(exponent, own - 73) if product else own - 73
            product, addend = _shifted(product, max(common - exponent, 0)), _shifted(wide(third), common - own)
            exponent = common
        total = (-product if (a ^ b) & sign(form) else product) + (-addend if z < 0 else addend)
        if total:
            return self._rounded(form, mode, total < 0, abs(total), exponent)
        return ((a ^ b) | c if mode % UNFLAGGED == DOWN else (a ^ b) & c) & sign(form)

    def divide(self, form: int, mode: int, a: int, b: int) -> int:
        if mode == HOST:
            return nearest(form, value_of(form, a) / value_of(form, b))
        return self._exact_quotient(form, mode, self._read(form, mode, a), self._read(form, mode, b))

    @outline
    def _exact_quotient(self, form: int, mode: int, x: float, y: float) -> int:
        if not (x and y and _is_finite(x) and _is_finite(y)):
            self.flags |= DIVIDE_BY_ZERO * (y == 0 and x != 0 and _is_finite(x))
            return self._special(form, x / y, x, y)
        (rest, first_exponent), (divisor, second_exponent), bits = _split(x), _split(y), 0
        for _ in range(60):
            bits, rest = 2 * bits + (rest >= divisor), 2 * (rest - divisor if rest >= divisor else rest)
        return self._rounded(form, mode, (x < 0) != (y < 0), bits | (rest != 0), first_exponent - second_exponent - 59)

    def sqrt(self, form: int, mode: int, a: int) -> int:
        if mode == HOST:
            return nearest(form, primitives.sqrt(value_of(form, a)))
        return self._exact_root(form, mode, self._read(form, mode, a))

    @outline
    def _exact_root(self, form: int, mode: int, x: float) -> int:
        if not 0 < x < inf:
            return self._special(form, primitives.sqrt(x), x, x)
        bits, exponent = _split(x)
        square, root = wide(bits) << 64 + exponent % 2, 0
        for place in range(59, -1, -1):
            if wide(root | 1 << place) * (root | 1 << place) <= square:
                root |= 1 << place
        return self._rounded(form, mode, False, root | (wide(root) * root != square), (exponent - 64) // 2)

    def minimum(self, form: int, mode: int, a: int, b: int) -> int:
        x, y = self._read(form, mode, a), self._read(form, mode, b)
        return a | b if x == y else nearest(form, x if (x < y) | (y != y) else y)

    def maximum(self, form: int, mode: int, a: int, b: int) -> int:
        x, y = self._read(form, mode, a), self._read(form, mode, b)
        return a & b if x == y else nearest(form, x if (x > y) | (y != y) else y)

    def equal(self, form: int, mode: int, a: int, b: int) -> bool:
        return self._read(form, mode, a) == self._read(form, mode, b)

    def less(self, form: int, mode: int, a: int, b: int) -> bool:
        return self._read_number(form, mode, a) < self._read_number(form, mode, b)

    def less_equal(self, form: int, mode: int, a: int, b: int) -> bool:
        return self._read_number(form, mode, a) <= self._read_number(form, mode, b)

    def convert(self, form: int, mode: int, source: int, a: int) -> int:
        x = self._read(source, mode, a)
        if mode == HOST or not (x and _is_finite(x)):
            return nearest(form, x)
        bits, exponent = _split(x)
        return self._rounded(form, mode, x < 0, bits, exponent)

    def widen(self, form: int, mode: int, a: int) -> int:
        """From the format of half the size."""
        return nearest(form, self._read(form // 2, mode, a))

    def from_integer(self, form: int, mode: int, value: int, is_signed: bool) -> int:
        if mode != HOST and value:
            return self._rounded(
                form, mode, is_signed and value < 0, abs(wide(value)) if is_signed else unsigned(value), 0
            )
        is_huge = not is_signed and value < 0
        value = primitives.shift_right(value, 1) | value & 1 if is_huge else value
        narrow: Single = value
        return nearest(form, float(value) * (1 + is_huge) if form == D else 2 * narrow if is_huge else narrow)

    def to_integer(self, form: int, mode: int, a: int, size: int, is_signed: bool) -> int:
        """Saturates at the ends of `size` bytes; a NaN gives the high one."""
        x, limit = value_of(form, a), double_of(1023 + 8 * size - is_signed << 52)
        whole = _whole(x, mode % UNFLAGGED)
        fits = (whole >= -limit * is_signed) & (whole < limit)
        if mode < UNFLAGGED:
            self.flags |= INEXACT * (whole != x) if fits else INVALID
        if fits:
            return truncate(whole) if whole < 2.0**63 else truncate(whole - 2.0**64)
        high = primitives.shift_right(low_bytes(-1, size), is_signed)
        return ~high * is_signed if x < 0 else high

    @inline
    def _read(self, form: int, mode: int, bits: int) -> float:
        if mode < UNFLAGGED and is_signalling(form, bits):
            self.flags |= INVALID
        return value_of(form, bits)

    @inline
    def _read_number(self, form: int, mode: int, bits: int) -> float:
        x = value_of(form, bits)
        if mode < UNFLAGGED and x != x:
            self.flags |= INVALID
        return x

    @outline
    def _special(self, form: int, result: float, x: float, y: float) -> int:
        """A result that the host got right. Making a NaN out of numbers is invalid."""
        if result != result and x == x and y == y:
            self.flags |= INVALID
        return nearest(form, result)

    @outline
    def _rounded(self, form: int, mode: int, negative: bool, magnitude: Wide, exponent: int) -> int:
        """The bits of `magnitude * 2**exponent`, which is not zero."""
        fraction = fraction_bits(form)
        least = 1 - (one(form) >> fraction) - fraction  # the exponent of the smallest subnormal
        unbounded = _length(magnitude) - 1 + exponent - fraction
        bounded = max(unbounded, least)
        whole, inexact = _round(magnitude, bounded - exponent, negative, mode)
        bits = (wide(bounded - least) << fraction) + whole
        self.flags |= INEXACT * inexact
        if bits >= infinity(form):
            self.flags |= OVERFLOW | INEXACT
            bits = infinity(form) - (mode % UNFLAGGED in (TO_ZERO, TO_ODD, UP if negative else DOWN))
        elif inexact and unbounded < bounded:  # tininess is judged after rounding as if exponents had no bound
            carry = _round(magnitude, unbounded - exponent, negative, mode)[0] >> fraction + 1
            self.flags |= UNDERFLOW * (unbounded + carry < bounded)
        return int(bits) | sign(form) * negative


@inline
def _whole(x: float, mode: int) -> float:
    if mode == TO_ZERO:
        return primitives.round_to_zero(x)
    if mode == NEAREST_EVEN:
        return primitives.round_to_even(x)
    return (
        primitives.round_down(x) if mode == DOWN else primitives.round_up(x) if mode == UP else primitives.round_away(x)
    )
