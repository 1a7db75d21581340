"""The functions on float lanes that vector effects use, in two versions that give the same bits.

The quick ones are NumPy's: they round to nearest and keep no flags. `run_exactly` takes each lane through the `Fpu`.
"""

from collections.abc import Callable
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

from mtiac.sim.riscv.fpu import FORMATS, NEAREST_EVEN, NOT_HALFWAY, TO_ODD, TO_ZERO, D, Fpu
from mtiac.sim.riscv.vector_integers import fold
from mtiac.sim.riscv.vector_unit import Configured, Lanes

_UNSIGNED = {size: np.dtype(f"<u{size}") for size in (1, 2, 4, 8)}
_WIDER: dict[int, np.dtype[Any]] = {2: np.dtype(np.float32), 4: np.dtype(np.float64)}
_DOUBLE = np.dtype(np.float64)
_NOT_HALFWAY = np.array(NOT_HALFWAY, np.uint64)


def _bits(a: Lanes) -> Lanes:
    return a.view(_UNSIGNED[a.itemsize])


def _has_nan(a: Lanes) -> bool:
    largest: float = a.item(a.argmax())
    return largest != largest


def make_nans_canonical(a: Lanes) -> None:
    _bits(a)[np.isnan(a)] = FORMATS[a.itemsize].nan


def widen(a: Lanes) -> Lanes:
    return a.astype(_WIDER[a.itemsize])


def to_float(a: Lanes, like: Lanes) -> Lanes:
    return a.astype(like.dtype)


def to_odd(a: Lanes, like: Lanes) -> Lanes:
    nearest = a.astype(like.dtype)
    return _make_odd(nearest, abs(nearest) > abs(a), nearest != a)


def _make_odd(nearest: Lanes, too_large: Lanes, inexact: Lanes) -> Lanes:
    odd: Lanes = (_bits(nearest) - too_large | inexact).view(nearest.dtype)
    return odd


def _round_away(a: Lanes) -> Lanes:
    whole = np.trunc(a)
    return np.where(abs(a - whole) >= 0.5, whole + np.sign(a), whole)


_TO_WHOLE: tuple[Callable[[Lanes], Lanes], ...] = (np.rint, np.trunc, np.floor, np.ceil, _round_away)
_LIMITS = {np.dtype(code): (np.iinfo(code).min, np.iinfo(code).max) for code in "bBhHiIqQ"}


def to_integer(a: Lanes, like: Lanes, mode: int) -> Lanes:
    whole, (low, high) = _TO_WHOLE[mode](a), _LIMITS[like.dtype]
    result = whole.astype(like.dtype)
    if not (low <= whole.item(whole.argmin()) and whole.item(whole.argmax()) <= high):
        whole = whole.astype(_DOUBLE)
        result[whole < low] = low
        result[~(whole < float(high + 1))] = high
    return result


def _extreme(choose: np.ufunc, sign_of: np.ufunc, a: Lanes, b: Lanes) -> Lanes:
    """NumPy lets a NaN win and either zero win; here a NaN loses, and -0 is below +0."""
    chosen = choose(a, b)
    if _has_nan(chosen):
        a, b = np.where(a != a, b, a), np.where(b != b, a, b)
        chosen = choose(a, b)
    signed: Lanes = np.copysign(chosen, sign_of(_bits(a), _bits(b)).view(a.dtype))
    return signed


smaller = partial(_extreme, np.minimum, np.bitwise_or)
larger = partial(_extreme, np.maximum, np.bitwise_and)


def largest(first: Lanes, rest: Lanes) -> Lanes:
    values = np.concatenate((first, rest))
    if _has_nan(values) and len(numbers := values[values == values]):
        values = numbers
    best: Lanes = values[values.argmax(), None]
    return abs(best) if best.item() == 0 and not np.signbit(values).all() else best


def smallest(first: Lanes, rest: Lanes) -> Lanes:
    return -largest(-first, -rest)


def classify(bits: Lanes) -> Lanes:
    form = FORMATS[bits.itemsize]
    starts = np.array([1, 1 << form.fraction_bits, form.infinity, form.infinity + 1, form.nan], bits.dtype)
    rank = starts.searchsorted(bits & form.sign - 1, "right")
    return 1 << np.where((bits >= form.sign) & (rank < 4), 3 - rank, 4 + rank)


def _sum_error(a: Lanes, b: Lanes, total: Lanes) -> Lanes:
    """What rounding took from `total = a + b`, exactly (Knuth)."""
    part = total - a
    error: Lanes = (a - (total - part)) + (b - part)
    return error


def _sum_to_odd(a: Lanes, b: Lanes, total: Lanes) -> Lanes:
    """A sum rounded to odd can be rounded again without harm."""
    error = _sum_error(a, b, total)
    if error.item(error.argmin()) == 0 == error.item(error.argmax()):
        return total
    error *= np.sign(total)
    return _make_odd(total, error < 0, abs(error) > 0)


def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    if c.itemsize == 8:
        return _fma_doubles(*np.broadcast_arrays(a, b, c))
    product, addend = a.astype(_DOUBLE) * b.astype(_DOUBLE), c.astype(_DOUBLE)  # both exact
    total = product + addend
    low_bits = total.view(np.uint64) & _NOT_HALFWAY
    if not low_bits.item(low_bits.argmin()):
        total = _sum_to_odd(product, addend, total)
    return total.astype(c.dtype)


def _halves(a: Lanes) -> tuple[Lanes, Lanes]:
    scaled = a * (2.0**27 + 1)
    high = scaled - (scaled - a)
    return high, a - high


def _fma_doubles(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """Dekker's exact product and Boldo and Melquiond's sum, which hold unless something overflows or underflows."""
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    product_error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total = product + c
    total_error = _sum_error(product, c, total)
    result = total + _sum_to_odd(total_error, product_error, total_error + product_error)
    by_zero = (a == 0) | (b == 0)
    np.copyto(result, total, where=by_zero)
    for lane in np.flatnonzero(~(by_zero | (abs(product) > 2.0**-900) & np.isfinite(result))):
        _bits(result)[lane] = Fpu(False).fma(D, NEAREST_EVEN, *(_bits(source).item(lane) for source in (a, b, c)))
    return result


def run_exactly(op: Configured, effect: CodeType, d: Lanes, a: Lanes, b: Lanes | None) -> Lanes:
    """The effect's value, which means nothing in inactive lanes. Those must not raise flags."""
    to_mask, reduces = op.instruction.types.startswith("m"), "[0]" in op.instruction.types
    result = np.zeros(op.vl, np.bool_) if to_mask else d.copy()
    active = slice(None) if reduces else op.active()

    def integers(lanes: Lanes) -> Lanes:
        lanes = _bits(lanes) if lanes.dtype.kind == "f" else lanes
        return (lanes if lanes.ndim else lanes.repeat(op.vl))[active].astype(object)

    names = _exact_functions(op.unit.state.csrs.fpu, result.dtype, a.dtype)
    names |= {"a": integers(a), "b": None if b is None else integers(b), "d": integers(result)}
    (_bits(result) if result.dtype.kind == "f" else result)[active] = eval(effect, names)
    return result


def _exact_functions(fpu: Fpu, result: np.dtype[Any], source: np.dtype[Any]) -> dict[str, Any]:
    """They work on arrays of Python integers, which hold the floats' bits."""
    size = (result if result.kind == "f" else source).itemsize
    form, mode = FORMATS[size], fpu.frm

    def lanewise(arity: int, function: Callable[..., int], *first: object) -> np.ufunc:
        return np.frompyfunc(partial(function, *first), arity, 1)

    def convert(mode: int, a: int, _: int) -> int:
        if source.kind == "f":
            return fpu.convert(form, mode, FORMATS[source.itemsize], a)
        return fpu.from_integer(form, mode, a)

    minimum, maximum = lanewise(2, fpu.minimum, form), lanewise(2, fpu.maximum, form)
    return {
        **{name: lanewise(2, getattr(fpu, name), form, mode) for name in ("add", "subtract", "multiply", "divide")},
        **{name: lanewise(2, getattr(fpu, name), form) for name in ("equal", "less", "less_equal")},
        "not_equal": lanewise(2, lambda a, b: not fpu.equal(form, a, b)),
        "sqrt": lanewise(1, fpu.sqrt, form, mode),
        "fma": lanewise(3, fpu.fma, form, mode),
        "negative": lambda a: a ^ form.sign,
        "smaller": minimum,
        "larger": maximum,
        "fold": fold,
        "smallest": partial(fold, minimum),
        "largest": partial(fold, maximum),
        "widen": lanewise(1, lambda a: fpu.convert(form, mode, FORMATS[size // 2], a)),
        "to_float": lanewise(2, convert, mode),
        "to_odd": lanewise(2, convert, TO_ODD),
        "to_integer": lanewise(3, lambda a, _, mode: fpu.to_integer(form, mode, a, *_LIMITS[result])),
        "rm": mode,
        "TO_ZERO": TO_ZERO,
    }
