"""IEEE 754 arithmetic on bit patterns, in every rounding mode and with the exception flags."""

import math
import struct

NEAREST_EVEN, TO_ZERO, DOWN, UP, NEAREST_AWAY, TO_ODD = range(6)
INEXACT, UNDERFLOW, OVERFLOW, DIVIDE_BY_ZERO, INVALID = (1 << bit for bit in range(5))


class Format:
    def __init__(self, float_code: str, bits_code: str, fraction_bits: int) -> None:
        self._float, self._bits = struct.Struct("<" + float_code), struct.Struct("<" + bits_code)
        self.fraction_bits = fraction_bits
        self.sign = 1 << 8 * self._bits.size - 1
        self.infinity = self.sign - (1 << fraction_bits)
        self.nan = self.infinity | 1 << fraction_bits - 1  # the canonical one
        self.box = 2**64 - 2 * self.sign  # the ones above a value in a 64-bit register
        self.one = self.nearest(1.0)
        self.least_exponent = 1 - (self.one >> fraction_bits) - fraction_bits  # of the smallest subnormal

    def unbox(self, register: int) -> int:
        return register - self.box if register >= self.box else self.nan

    def value(self, bits: int) -> float:
        value: float = self._float.unpack(self._bits.pack(bits))[0]
        return value

    def nearest(self, value: float) -> int:
        try:
            return self._bits.unpack(self._float.pack(value))[0] if value == value else self.nan
        except OverflowError:
            return self.infinity | self.sign * (value < 0)

    def is_signalling(self, bits: int) -> bool:
        return self.infinity < bits & ~self.sign < self.nan

    def with_sign(self, bits: int, signed: int) -> int:
        return bits & ~self.sign | signed & self.sign

    def classify(self, bits: int) -> int:
        magnitude = bits & ~self.sign
        if magnitude > self.infinity:
            return 1 << 8 + (magnitude >= self.nan)
        rank = (magnitude > 0) + (magnitude >> self.fraction_bits > 0) + (magnitude == self.infinity)
        return 1 << (3 - rank if bits & self.sign else 4 + rank)


H, S, D = Format("e", "H", 10), Format("f", "I", 23), Format("d", "Q", 52)
FORMATS = {2: H, 4: S, 8: D}
# A double with any of these bits set is not halfway between two narrower floats, so it can be rounded a second time.
NOT_HALFWAY = 2**28 - 1


def _round(numerator: int, denominator: int, exponent: int, negative: bool, mode: int) -> tuple[int, bool]:
    """A magnitude as a whole number of 2**exponent, and whether that is inexact."""
    if exponent < 0:
        numerator <<= -exponent
    else:
        denominator <<= exponent
    whole, rest = divmod(numerator, denominator)
    if not rest:
        return whole, False
    if mode == NEAREST_EVEN:
        return whole + (2 * rest + (whole & 1) > denominator), True
    if mode == NEAREST_AWAY:
        return whole + (2 * rest >= denominator), True
    if mode == TO_ODD:
        return whole | 1, True
    return whole + (mode == (DOWN if negative else UP)), True


class Fpu:
    """A core's rounding mode and flags, and the operations that use them.

    Unless `keeps_flags`, nothing will read the flags, so the host's own arithmetic serves for rounding to nearest.
    A double has enough bits for the second rounding, to a narrower format, to be harmless in all but `fma`.
    """

    def __init__(self, keeps_flags: bool) -> None:
        self.frm = NEAREST_EVEN
        self.flags = 0
        self._host_mode = None if keeps_flags else NEAREST_EVEN

    def add(self, form: Format, mode: int, a: int, b: int) -> int:
        if mode == self._host_mode:
            return form.nearest(form.value(a) + form.value(b))
        return self.fma(form, mode, a, form.one, b)

    def subtract(self, form: Format, mode: int, a: int, b: int) -> int:
        return self.add(form, mode, a, b ^ form.sign)

    def multiply(self, form: Format, mode: int, a: int, b: int) -> int:
        if mode == self._host_mode:
            return form.nearest(form.value(a) * form.value(b))
        return self.fma(form, mode, a, b, (a ^ b) & form.sign)

    def fma(self, form: Format, mode: int, a: int, b: int, c: int) -> int:
        x, y, z = self._read(form, a), self._read(form, b), self._read(form, c)
        if mode == self._host_mode and form is not D and D.nearest(x * y + z) & NOT_HALFWAY:
            return form.nearest(x * y + z)
        if not (math.isfinite(x) and math.isfinite(y)):
            return self._special(form, x * y, x, y) if math.isnan(x * y) else self._special(form, x * y + z, z)
        if not math.isfinite(z):
            return form.nearest(z)
        (xn, xd), (yn, yd), (zn, zd) = x.as_integer_ratio(), y.as_integer_ratio(), z.as_integer_ratio()
        if numerator := xn * yn * zd + zn * xd * yd:
            return self._rounded(form, mode, numerator, xd * yd * zd)
        return ((a ^ b) | c if mode == DOWN else (a ^ b) & c) & form.sign

    def divide(self, form: Format, mode: int, a: int, b: int) -> int:
        x, y = self._read(form, a), self._read(form, b)
        if y == 0:
            self.flags |= DIVIDE_BY_ZERO * (x != 0 and math.isfinite(x))
            return self._special(form, x * math.copysign(math.inf, y), x)
        if mode == self._host_mode or not (x and math.isfinite(x) and math.isfinite(y)):
            return self._special(form, x / y, x, y)
        (xn, xd), (yn, yd) = x.as_integer_ratio(), y.as_integer_ratio()
        return self._rounded(form, mode, xn * yd * (1 if y > 0 else -1), xd * abs(yn))

    def sqrt(self, form: Format, mode: int, a: int) -> int:
        x = self._read(form, a)
        if mode == self._host_mode or not 0 < x < math.inf:
            return self._special(form, math.sqrt(x) if x >= 0 else math.nan, x)
        numerator, denominator = x.as_integer_ratio()
        square = numerator * denominator << 128
        root = math.isqrt(square)  # 64 bits or more; one further bit records that it is inexact
        return self._rounded(form, mode, 2 * root + (root * root != square), denominator << 65)

    def minimum(self, form: Format, a: int, b: int) -> int:
        x, y = self._read(form, a), self._read(form, b)
        return a | b if x == y else form.nearest(x if x < y or y != y else y)

    def maximum(self, form: Format, a: int, b: int) -> int:
        x, y = self._read(form, a), self._read(form, b)
        return a & b if x == y else form.nearest(x if x > y or y != y else y)

    def equal(self, form: Format, a: int, b: int) -> int:
        return int(self._read(form, a) == self._read(form, b))

    def less(self, form: Format, a: int, b: int) -> int:
        return int(self._read_number(form, a) < self._read_number(form, b))

    def less_equal(self, form: Format, a: int, b: int) -> int:
        return int(self._read_number(form, a) <= self._read_number(form, b))

    def convert(self, form: Format, mode: int, source: Format, a: int) -> int:
        x = self._read(source, a)
        if mode == self._host_mode or not (x and math.isfinite(x)):
            return form.nearest(x)
        return self._rounded(form, mode, *x.as_integer_ratio())

    def from_integer(self, form: Format, mode: int, value: int) -> int:
        if value == 0 or (mode == self._host_mode and abs(value) <= 2**53):
            return form.nearest(float(value))
        return self._rounded(form, mode, value, 1)

    def to_integer(self, form: Format, mode: int, a: int, low: int, high: int) -> int:
        """Saturates at `low` and `high`; a NaN gives `high`."""
        x = form.value(a)
        if math.isfinite(x):
            numerator, denominator = abs(x).as_integer_ratio()
            magnitude, inexact = _round(numerator, denominator, 0, x < 0, mode)
            if low <= (whole := -magnitude if x < 0 else magnitude) <= high:
                self.flags |= INEXACT * inexact
                return whole
        self.flags |= INVALID
        return low if x < 0 else high

    def _read(self, form: Format, bits: int) -> float:
        value = form.value(bits)
        if value != value and form.is_signalling(bits):
            self.flags |= INVALID
        return value

    def _read_number(self, form: Format, bits: int) -> float:
        value = form.value(bits)
        if value != value:
            self.flags |= INVALID
        return value

    def _special(self, form: Format, result: float, *sources: float) -> int:
        """A result that the host got right. Making a NaN out of numbers is invalid."""
        if result != result and not any(map(math.isnan, sources)):
            self.flags |= INVALID
        return form.nearest(result)

    def _rounded(self, form: Format, mode: int, numerator: int, denominator: int) -> int:
        """The bits of a ratio that is not zero, and whose denominator is positive."""
        negative, numerator = numerator < 0, abs(numerator)
        top = numerator.bit_length() - denominator.bit_length()
        top -= numerator << max(-top, 0) < denominator << max(top, 0)  # now the floor of the ratio's log2
        unbounded = top - form.fraction_bits
        exponent = max(unbounded, form.least_exponent)
        whole, inexact = _round(numerator, denominator, exponent, negative, mode)
        bits = (exponent - form.least_exponent << form.fraction_bits) + whole
        self.flags |= INEXACT * inexact
        if bits >= form.infinity:
            self.flags |= OVERFLOW | INEXACT
            bits = form.infinity - (mode in (TO_ZERO, TO_ODD, UP if negative else DOWN))
        elif inexact and unbounded < exponent:  # tininess is judged after rounding as if exponents had no bound
            carry = _round(numerator, denominator, unbounded, negative, mode)[0] >> form.fraction_bits + 1
            self.flags |= UNDERFLOW * (unbounded + carry < exponent)
        return bits | form.sign * negative
