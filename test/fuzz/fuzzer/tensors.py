"""Triton's arithmetic in NumPy, with a bound for each lane on how far a correct result may be from this one.

The bound is zero for an exact lane, and infinite for one that Triton leaves open, such as a quotient by zero.
"""

import operator

import ml_dtypes
import numpy as np

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
FP8 = ("float8e4nv", "float8e5")  # only moved, converted and multiplied as matrices
NUMPY = {name: np.dtype(getattr(ml_dtypes, name, name)) for name in INTEGERS + FLOATS} | {"int1": np.dtype(bool)}
NUMPY |= {"float8e4nv": np.dtype(ml_dtypes.float8_e4m3fn), "float8e5": np.dtype(ml_dtypes.float8_e5m2)}
UNKNOWN = np.inf


class Undefined(Exception):
    """The kernel has no single meaning, is too large, or goes beyond what this reference implements."""


def require(condition, why):
    if not condition:
        raise Undefined(why)


def bits(dtype):
    return 1 if dtype == "int1" else NUMPY[dtype].itemsize * 8


def nearest(values, dtype):
    return np.asarray(values).astype(NUMPY[dtype]).astype(float)


def fits(values, dtype):
    """FP64 has no wider type in which to see its rounding, so it is held to FP32's digits."""
    return (nearest(values, "float32" if dtype == "float64" else dtype) == values) | np.isnan(values)


class Tensor:
    """Floats are held as float64. A pointer is an element's address, and its dtype starts with `*`."""

    def __init__(self, data, dtype, error=0.0):
        self.dtype = dtype
        self.data = np.asarray(data, float if dtype in FLOATS + FP8 else NUMPY.get(dtype, np.int64))
        self.shape = self.data.shape
        self.error = error if np.shape(error) == self.shape else np.full(self.shape, error)

    def rearranged(self, move):
        return Tensor(move(self.data), self.dtype, move(np.asarray(self.error)))

    def certain(self):
        require(not np.any(self.error), "an address or a decision is not certain")
        return self.data

    def __getitem__(self, index):
        return self.rearranged(lambda lanes: lanes[index])

    def __bool__(self):
        require(not self.shape, "a condition is not a scalar")
        return bool(self.certain())

    def to(self, dtype):
        if dtype == self.dtype:
            return self
        require("*" not in self.dtype, "a pointer is cast")
        if dtype in FP8 or self.dtype in FP8:
            require({dtype, self.dtype} <= {*FLOATS, *FP8}, "FP8 meets an integer")
            return _saturated(self, dtype) if dtype in FP8 else Tensor(self.data, "float32", self.error).to(dtype)
        if dtype == "int1":
            return self != 0
        if dtype in FLOATS:
            result = rounded(self.data.astype(float), self.error, dtype)
            rounds_once = self.dtype in FLOATS[:3] and not np.any(self.error)
            return Tensor(result.data, dtype) if rounds_once else result
        if self.dtype not in FLOATS:
            return Tensor(self.data.astype(dtype), dtype, self.error)
        low, high, limits = np.trunc(self.data - self.error), np.trunc(self.data + self.error), np.iinfo(dtype)
        known = (low == high) & (low >= limits.min) & (high < float(limits.max))
        return Tensor(np.where(known, low, 0).astype(dtype), dtype, np.where(known, 0, UNKNOWN))

    def __neg__(self):
        return Tensor(-self.data, self.dtype, self.error)

    def __invert__(self):
        return Tensor(~self.data, self.dtype, self.error)


def rounded(value, error, dtype, inexact=False):
    """Any rounding counts as an error, since a compiler may fuse or widen the operation and so avoid it."""
    result, limits = nearest(value, dtype), ml_dtypes.finfo(NUMPY[dtype])
    loose = inexact | (error != 0) | ~fits(value, dtype)
    error = error + np.where(loose, (abs(result) + error) * float(limits.eps) + float(limits.tiny), 0)
    return Tensor(result, dtype, np.where(loose & ~(abs(result) + error < float(limits.max)), UNKNOWN, error))


def _saturated(x, dtype):
    limits = ml_dtypes.finfo(NUMPY[dtype])

    def convert(values):
        step = 2.0 ** (np.maximum(np.frexp(values)[1] - 1, limits.minexp) - limits.nmant)
        return np.clip(np.rint(values / step) * step, -float(limits.max), float(limits.max))

    spread = convert(x.data + x.error) - convert(x.data - x.error)
    return Tensor(convert(x.data), dtype, np.where(x.error == 0, 0, np.where(x.error < UNKNOWN, spread, UNKNOWN)))


def tensor(value, dtype=None):
    """A Python number takes the type of the tensor that it meets."""
    if isinstance(value, Tensor):
        return value
    if dtype is None:
        dtype = {bool: "int1", float: "float32", int: "int32" if -(2**31) <= value < 2**31 else "int64"}[type(value)]
    if dtype in FP8:
        return Tensor(value, "float32").to(dtype)
    if dtype in FLOATS:
        return rounded(float(value), 0.0, dtype)
    require(type(value) is bool if dtype == "int1" else type(value) is int, "a constant is of another kind")
    return Tensor(value, dtype)


def stretched(*tensors):
    require(len({len(each.shape) for each in tensors} - {0}) <= 1, "the ranks differ")
    shape = np.broadcast_shapes(*(each.shape for each in tensors))
    return [x if x.shape == shape else x.rearranged(lambda lanes: np.broadcast_to(lanes, shape)) for x in tensors]


def promoted(a, b):
    like = next((each.dtype for each in (a, b) if isinstance(each, Tensor)), None)
    a, b = tensor(a, like), tensor(b, like)
    if a.dtype != b.dtype:
        require(a.dtype in INTEGERS[:4] and b.dtype in INTEGERS[:4], "only signed integers mix")
        wider = max(a.dtype, b.dtype, key=bits)
        a, b = a.to(wider), b.to(wider)
    return a, b


def _additive(function):
    def apply(a, b):
        if isinstance(a, Tensor) and "*" in a.dtype:
            b = tensor(b)
            require(b.dtype in INTEGERS, "an offset is not an integer")
            # Triton negates the offset in its own type first.
            b = b if function is operator.add else -(b.to("int64") if b.dtype[0] == "u" else b)
            return Tensor(a.data + b.data.astype(np.int64), a.dtype, a.error + b.error)
        a, b = promoted(a, b)
        return _number(function(a.data, b.data), a.error + b.error, a.dtype)

    return apply


def _number(value, error, dtype):
    require(dtype in INTEGERS + FLOATS, "arithmetic is for numbers")
    return rounded(value, error, dtype) if dtype in FLOATS else Tensor(value, dtype, error)


def _multiply(a, b):
    a, b = promoted(a, b)
    error = a.error + b.error
    if a.dtype in FLOATS:
        error = np.where(error > 0, abs(a.data) * b.error + abs(b.data) * a.error + a.error * b.error, 0)
    return _number(a.data * b.data, error, a.dtype)


def _divide(a, b):
    a, b = promoted(a, b)
    require(a.dtype in FLOATS, "`/` is for floats")
    dtype, quotient = "float64" if a.dtype == "float64" else "float32", a.data / b.data
    error = (a.error + abs(quotient) * b.error) / (abs(b.data) - b.error) + 2 * np.finfo(dtype).eps * abs(quotient)
    return rounded(quotient, np.where(abs(b.data) > b.error, error, UNKNOWN), dtype, inexact=True)


def _truncating(wants_quotient):
    def apply(a, b):
        a, b = promoted(a, b)
        require(a.dtype in INTEGERS, "`//` and `%` are for integers")
        open_ = (b.data == 0) | ((b.data == -1) & (a.data == np.iinfo(a.dtype).min))
        divisor = np.where(open_, np.ones_like(b.data), b.data)
        remainder = np.fmod(a.data, divisor)
        result = (a.data - remainder) // divisor if wants_quotient else remainder
        return Tensor(result, a.dtype, np.where(open_, UNKNOWN, a.error + b.error))

    return apply


def _bitwise(function):
    def apply(a, b):
        a, b = promoted(a, b)
        error = a.error + b.error
        if function in (operator.lshift, operator.rshift):
            error = np.where((b.data < 0) | (b.data >= bits(a.dtype)), UNKNOWN, error)
        return Tensor(function(a.data, b.data), a.dtype, error)

    return apply


def _comparison(function):
    def apply(a, b):
        a, b = promoted(a, b)
        error = a.error + b.error
        clear = error == 0 if a.dtype not in FLOATS else (error == 0) | (abs(a.data - b.data) > error)
        return Tensor(function(a.data, b.data), "int1", np.where(clear, 0, UNKNOWN))

    return apply


_OPERATORS = {"add": _additive(operator.add), "sub": _additive(operator.sub), "mul": _multiply, "truediv": _divide}
_OPERATORS |= {"floordiv": _truncating(True), "mod": _truncating(False)}
_OPERATORS |= {name: _bitwise(getattr(operator, f"__{name}__")) for name in ("and", "or", "xor", "lshift", "rshift")}
for _name, _function in _OPERATORS.items():
    setattr(Tensor, f"__{_name}__", _function)
    setattr(Tensor, f"__r{_name}__", lambda b, a, function=_function: function(a, b))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Tensor, f"__{_name}__", _comparison(getattr(operator, _name)))
