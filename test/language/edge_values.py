"""Values at the edges of each type, and conversions between types that round exactly once."""

import ml_dtypes
import numpy as np

INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
FLOATS = ("float16", "bfloat16", "float32", "float64")
FP8 = {
    "float8e4nv": ml_dtypes.float8_e4m3fn,
    "float8e5": ml_dtypes.float8_e5m2,
    "float8e4b8": ml_dtypes.float8_e4m3fnuz,
    "float8e5b16": ml_dtypes.float8_e5m2fnuz,
}
DTYPES = {name: np.dtype(FP8.get(name, name)) for name in (*INTEGERS, *FLOATS, *FP8)} | {"int1": np.dtype(bool)}


def codes(x):
    return x.view(f"u{x.itemsize}")


def edges(name):
    """256 values or more: the limits of each narrower type, ties of its rounding, and the neighbours of those."""
    dtype = DTYPES[name]
    bits = dtype.itemsize * 8
    if bits == 8:
        return every_value(name)
    if name in INTEGERS:
        powers = [1 << each for each in (0, 7, 8, 11, 15, 16, 24, 25, 31, 32, 53, 54, 62, 63) if each < bits]
        ties = [power + (power >> digits) * odd for power in powers for digits in (8, 11, 24, 53) for odd in (0, 1, 3)]
        chosen = np.array(sorted({sign * each % 2**bits for each in ties for sign in (1, -1)}), f"u{dtype.itemsize}")
    else:
        limits = ml_dtypes.finfo(dtype)
        sizes = [0, np.inf, np.nan, limits.max, limits.tiny, 464, 61440, 65520, 2.0**128 - 2.0**119, 0.5, 1.5, 2.5]
        sizes += [2.0**each for each in (-150, -134, -25, -17, -10, 7, 8, 15, 16, 31, 32, 63, 64)]
        sizes += [1 + odd * 2.0**-digits for digits in (3, 4, 8, 11, 24) for odd in (1, 3)]
        chosen = codes(np.array([sign * float(each) for each in sizes for sign in (1, -1)]).astype(dtype))
    near = np.concatenate([chosen, chosen - 1, chosen + 1])
    return np.resize(near, max(256, 1 << (near.size - 1).bit_length())).view(dtype)


def every_value(name):
    """Of a type of 8 or 16 bits; of a wider one, its edges."""
    size = DTYPES[name].itemsize
    if name == "int1":
        return np.arange(256) % 2 == 0
    return edges(name) if size > 2 else np.arange(256**size, dtype=f"u{size}").view(DTYPES[name])


def exact(x):
    """In a type that holds every 64-bit integer too."""
    return x.astype(np.longdouble) if x.dtype.kind in "biu" else x.astype(float).astype(np.longdouble)


def can_convert(source, target):
    return not {source, target} & set(FP8) or {source, target} <= {*FP8, *FLOATS}


def converted(x, name):
    dtype, value = DTYPES[name], exact(x)
    if x.dtype == dtype or (x.dtype.kind in "biu" and name in INTEGERS):
        return x.astype(dtype)
    if name == "int1":
        return value != 0
    if name in INTEGERS:  # GPUs saturate, in 16 bits at the least
        wide = np.iinfo(f"{dtype.kind}{max(dtype.itemsize, 2)}")
        return np.where(value == value, np.trunc(value), 0).clip(wide.min, wide.max).astype(wide.dtype).astype(dtype)
    limits = ml_dtypes.finfo(dtype)
    last_place = np.maximum(np.frexp(value)[1] - 1, limits.minexp) - limits.nmant
    rounded = np.ldexp(np.rint(np.ldexp(value, -last_place)), last_place)
    return (rounded.clip(-float(limits.max), float(limits.max)) if name in FP8 else rounded).astype(float).astype(dtype)
