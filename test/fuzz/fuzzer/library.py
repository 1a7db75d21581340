"""Part of libdevice, on `Tensor`s."""

import math
from functools import reduce
from types import SimpleNamespace

import numpy as np

from .blocks import monotonic
from .tensors import FLOATS, UNKNOWN, Tensor, bits, require, rounded, stretched

TABLED = ("exp", "log", "log2", "sin", "cos", "tanh", "erf")  # these take `unit="se"`


def _operands(kinds, tensors):
    """Their values, and the lanes in which any is inexact."""
    require(tensors[0].dtype in kinds and len({each.dtype for each in tensors}) == 1, "libdevice has no such function")
    tensors = stretched(*tensors)
    return [each.data for each in tensors], np.where(sum(each.error for each in tensors) == 0, 0, UNKNOWN)


def _of_exact_floats(function, ulps=0, result=None):
    def apply(*tensors):
        (values, error), dtype = _operands(FLOATS[2:], tensors), tensors[0].dtype
        value = function(*values)
        if result:
            return Tensor(value, result, error)
        slack = abs(value) * ulps * np.finfo(dtype).eps if ulps else 0
        return rounded(value, error + slack, dtype, inexact=bool(ulps))

    return apply


def _of_integers(function, result=None):
    """`function` gets Python's integers, and first their width."""

    def apply(*tensors):
        (values, error), dtype = _operands(("int32", "int64"), tensors), tensors[0].dtype
        lanes = np.vectorize(lambda *each: function(bits(dtype), *map(int, each)), otypes=[np.int64])(*values)
        return Tensor(lanes, result or dtype, error)

    return apply


def _nearest_int32(x):
    return np.nan_to_num(np.rint(x)).clip(-(2**31), 2**31 - 1)


_RISING = {"exp": np.exp, "expm1": np.expm1, "log": np.log, "log2": np.log2, "log1p": np.log1p, "tanh": np.tanh}
_RISING |= {"erf": np.vectorize(math.erf, otypes=[float]), "atan": np.arctan, "asinh": np.arcsinh, "cbrt": np.cbrt}
_WHOLE = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rint": np.rint}
_WHOLE |= {"round": lambda x: np.trunc(x) + np.trunc(2 * np.modf(x)[0])}

# name: the number of operands, and the function
ON_FLOATS = {name: (1, monotonic(function)) for name, function in _RISING.items()}
ON_FLOATS |= {name: (1, _of_exact_floats(function)) for name, function in _WHOLE.items()}
ON_FLOATS |= {
    "sin": (1, _of_exact_floats(np.sin, 4)),
    "cos": (1, _of_exact_floats(np.cos, 4)),
    "isnan": (1, _of_exact_floats(np.isnan, result="int1")),
    "isinf": (1, _of_exact_floats(np.isinf, result="int1")),
    "float2int_rn": (1, _of_exact_floats(_nearest_int32, result="int32")),
    "fmod": (2, _of_exact_floats(np.fmod)),
    "pow": (2, _of_exact_floats(np.power, 4)),
    "div_rn": (2, _of_exact_floats(np.divide, 1)),
    "fma": (3, _of_exact_floats(lambda x, y, z: (x.astype(np.longdouble) * y + z).astype(float), 1)),
    "norm3d": (3, _of_exact_floats(lambda *sides: reduce(np.hypot, sides), 4)),
}
ON_INTEGERS = {
    "popc": (1, _of_integers(lambda width, x: (x % 2**width).bit_count(), "int32")),
    "clz": (1, _of_integers(lambda width, x: width - (x % 2**width).bit_length(), "int32")),
    "ffs": (1, _of_integers(lambda width, x: (x & -x).bit_length(), "int32")),
    "mulhi": (2, _of_integers(lambda width, x, y: x * y >> width)),
    "hadd": (2, _of_integers(lambda width, x, y: x + y >> 1)),
}


def namespace():
    def with_any_unit(function):
        return lambda *operands, unit=None: function(*operands)

    return SimpleNamespace(**{name: with_any_unit(each) for name, (_, each) in (ON_FLOATS | ON_INTEGERS).items()})
