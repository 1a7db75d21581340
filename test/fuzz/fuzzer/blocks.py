"""The functions of `triton.language` that touch no memory, on `Tensor`s."""

import operator

import ml_dtypes
import numpy as np

from .tensors import FLOATS, NUMPY, UNKNOWN, Tensor, bits, fits, promoted, require, rounded, stretched, tensor


def arange(start, stop):
    return Tensor(np.arange(start, stop), "int32")


def full(shape, value, dtype):
    return broadcast_to(tensor(value, dtype).to(dtype), shape)


def broadcast_to(x, shape):
    return x.rearranged(lambda lanes: np.broadcast_to(lanes, shape))


def reshape(x, shape):
    return x.rearranged(lambda lanes: lanes.reshape(shape))


def permute(x, order):
    return x.rearranged(lambda lanes: lanes.transpose(order))


def flip(x, axis):
    return x.rearranged(lambda lanes: np.flip(lanes, axis))


def join(a, b):
    a, b = stretched(*promoted(a, b))
    return Tensor(np.stack([a.data, b.data], -1), a.dtype, np.stack([a.error, b.error], -1))


def split(x):
    return x[..., 0], x[..., 1]


def interleave(a, b):
    both = join(a, b)
    return reshape(both, (*both.shape[:-2], -1))


def cat(a, b, dim):
    require(a.shape == b.shape and a.dtype == b.dtype, "the halves differ")
    return Tensor(np.concatenate([a.data, b.data], dim), a.dtype, np.concatenate([a.error, b.error], dim))


def copy(x):
    return x


def extract_slice(x, offsets, sizes):
    starts = [int(tensor(each).certain()) for each in offsets]
    part = x[tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))]
    require(part.shape == sizes and all(each >= 0 for each in starts), "a slice is not inside its block")
    return part


def gather(x, index, axis):
    require((index.certain() >= 0).all(), "an index is negative")
    return x.rearranged(lambda lanes: np.take_along_axis(lanes, index.data, axis))


def where(condition, a, b):
    condition, (a, b) = tensor(condition).to("int1"), promoted(a, b)
    error = condition.error + np.where(condition.data, a.error, b.error)
    return Tensor(np.where(condition.data, a.data, b.data), a.dtype, error)


def _extreme(function):
    def apply(a, b):
        a, b = promoted(a, b)
        return Tensor(function(a.data, b.data), a.dtype, np.maximum(a.error, b.error))

    return apply


minimum, maximum = _extreme(np.fmin), _extreme(np.fmax)


def abs(x):
    return Tensor(np.abs(x.data), x.dtype, x.error)


def monotonic(function):
    def apply(x):
        require(x.dtype in FLOATS[2:], "functions are for FP32 and FP64")
        value, low, high = function(x.data), function(x.data - x.error), function(x.data + x.error)
        error = np.where(x.error > 0, high - low, 0) + np.abs(value) * 16 * np.finfo(x.dtype).eps
        return rounded(value, np.where(x.error == UNKNOWN, UNKNOWN, error), x.dtype, inexact=True)

    return apply


exp2, sqrt = monotonic(np.exp2), monotonic(np.sqrt)


def _along(axis, function, operands, combine):
    """Calls `function` with a list of tensors whose first axis is `axis`, and a combiner of two such lists."""

    def on_lists(left, right):
        results = combine(*left, *right)
        return list(results) if isinstance(results, tuple) else [results]

    parts = operands if isinstance(operands, tuple) else (operands,)
    parts = [x.rearranged(lambda lanes: lanes.ravel() if axis is None else np.moveaxis(lanes, axis, 0)) for x in parts]
    results = function(parts, on_lists)
    return tuple(results) if isinstance(operands, tuple) else results[0]


def reduce(operands, axis, combine):
    def halve(parts, on_lists):
        while parts[0].shape[0] > 1:
            parts = on_lists([x[::2] for x in parts], [x[1::2] for x in parts])
        return [x[0] for x in parts]

    return _along(axis, halve, operands, combine)


def associative_scan(operands, axis, combine, reverse=False):
    def double(parts, on_lists):
        parts, step = [flip(x, 0) if reverse else x for x in parts], 1
        while step < parts[0].shape[0]:
            later = on_lists([x[:-step] for x in parts], [x[step:] for x in parts])
            parts, step = [_concatenate(x[:step], y) for x, y in zip(parts, later, strict=True)], step * 2
        return [(flip(x, 0) if reverse else x).rearranged(lambda lanes: np.moveaxis(lanes, 0, axis)) for x in parts]

    return _along(axis, double, operands, combine)


def _concatenate(a, b):
    return Tensor(np.concatenate([a.data, b.data]), a.dtype, np.concatenate([a.error, b.error]))


def _widened(x):
    return x if x.dtype in FLOATS or bits(x.dtype) >= 32 else x.to("int32" if x.dtype[0] == "i" else "uint32")


def _magnitude(x):
    return np.where(np.isfinite(x.data), np.abs(x.data), 0) + x.error


def _grain(*tensors):
    """A power of two that divides every finite lane, or 0 if it would be a small one."""
    lanes = np.concatenate([x.data[np.isfinite(x.data) & (x.error == 0)] for x in tensors])
    return next((grain for grain in (1, 2**-2, 2**-4, 2**-8) if not (lanes % grain).any()), 0)


def _in_any_order(total, error, magnitude, grain, terms, dtype):
    """A sum is exact if no partial sum needs more digits than the type has."""
    limits = ml_dtypes.finfo(NUMPY[dtype])
    exact = (error == 0) & (magnitude * float(limits.eps) <= grain)
    error = error + np.where(exact, 0, magnitude * np.expm1(terms * float(limits.eps)))
    return rounded(total, np.where(magnitude + error < float(limits.max), error, UNKNOWN), dtype)


def _float_sum(add_up, x, axis):
    totals = (add_up(each, axis) for each in (x.data, x.error, _magnitude(x)))
    return _in_any_order(*totals, _grain(x), x.data.size if axis is None else x.shape[axis], x.dtype)


def sum(x, axis):
    return _float_sum(np.sum, x, axis) if x.dtype in FLOATS else reduce(_widened(x), axis, operator.add)


def cumsum(x, axis, reverse=False):
    if reverse:
        return flip(cumsum(flip(x, axis), axis), axis)
    return _float_sum(np.cumsum, x, axis) if x.dtype in FLOATS else associative_scan(_widened(x), axis, operator.add)


def xor_sum(x, axis):
    return reduce(x, axis, operator.xor)


def _at_least_32_bits(x):
    return x if bits(x.dtype) >= 32 else x.to("float32" if x.dtype in FLOATS else "int32")


def min(x, axis):
    return reduce(_at_least_32_bits(x), axis, minimum)


def max(x, axis):
    return reduce(_at_least_32_bits(x), axis, maximum)


def argmax(x, axis):
    open_ = ((x.error != 0) | (x.data != x.data)).any(axis)
    return Tensor(x.data.argmax(axis), "int32", np.where(open_, UNKNOWN, 0))


def sort(x, descending):
    return Tensor(np.sort(x.certain())[..., :: -1 if descending else 1], x.dtype)


def histogram(x, bins):
    return Tensor(np.bincount(x.data[(x.certain() >= 0) & (x.data < bins)], minlength=bins), "int32")


def dot(a, b, acc=None, input_precision="tf32"):
    require(a.dtype == b.dtype and len(a.shape) == len(b.shape) > 1 and a.shape[-1] == b.shape[-2], "not matrices")
    dtype = {"int8": "int32", "float64": "float64"}.get(a.dtype, "float32")
    acc = tensor(0, dtype) if acc is None else acc
    require(acc.dtype == dtype, "the accumulator is of another type")

    def times(left, right):
        # Not einsum, which factors out a broadcast operand and so loses the NaN of 0 * inf.
        return (left[..., None] * right[..., None, :, :]).sum(-2, dtype=left.dtype)

    if a.dtype == "int8":
        error = a.error.sum(-1, keepdims=True) + b.error.sum(-2, keepdims=True)
        return Tensor(times(a.data.astype(np.int32), b.data.astype(np.int32)), dtype, error) + acc
    magnitude = times(_magnitude(a), _magnitude(b))
    error = times(a.error, _magnitude(b)) + times(_magnitude(a), b.error) + acc.error
    if a.dtype == "float32" and not all(fits(x.data, "bfloat16").all() and not x.error.any() for x in (a, b)):
        error = error + magnitude * (2**-9 if input_precision == "tf32" else 2**-21)
    grain, total = np.minimum(_grain(a) * _grain(b), _grain(acc)), times(a.data, b.data) + acc.data
    return _in_any_order(total, error, magnitude + _magnitude(acc), grain, a.shape[-1] + 1, dtype)
