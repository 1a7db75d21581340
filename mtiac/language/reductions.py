"""Reductions, scans and what is built on them."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from mtiac.language.arithmetic import maximum, minimum, where
from mtiac.language.builder import builder, emit
from mtiac.language.casts import require_tensor
from mtiac.language.dtypes import block_type, dtype, float32, int32, signless, uint32
from mtiac.language.memory import mask_for
from mtiac.language.shapes import expand_dims, positions, ravel, require_axis
from mtiac.language.values import Operand, method, tensor
from mtiac.target.errors import CompileError


def as_tensors(value: Any) -> tuple[tensor, ...]:
    return tuple(map(require_tensor, value if isinstance(value, tuple) else (value,)))


def _combine(name: str, sources: Sequence[tensor], shape: Sequence[int], function: Any, **attributes: int) -> Any:
    if any(each.shape != sources[0].shape for each in sources):
        raise CompileError(f"the tensors must have one shape, not {', '.join(str(list(x.shape)) for x in sources)}")

    def combine(*scalars: tensor) -> Sequence[tensor]:
        results = as_tensors(builder().call(function, *scalars))
        wanted, given = [each.dtype for each in sources], [each.type for each in results]
        if list(map(signless, wanted)) != list(map(signless, given)):
            wanted_text, given_text = (", ".join(map(str, types)) for types in (wanted, given))
            raise CompileError(f"the combining function must return {wanted_text}, but it returns {given_text}")
        return results

    return builder().combining(name, sources, shape, combine, **attributes)


@method
def reduce(input: Any, axis: int | None, combine_fn: Any, keep_dims: bool = False) -> Any:
    sources = as_tensors(input)
    rank = len(sources[0].shape)
    reduced = list(range(rank)) if axis is None else [require_axis(axis, rank)]
    shape = [size for each, size in enumerate(sources[0].shape) if each not in reduced]
    if axis is None:
        sources = tuple(map(ravel, sources))
    results = _combine("tt.reduce", sources, shape, combine_fn, axis=0 if axis is None else reduced[0])
    if keep_dims:
        results = tuple(expand_dims(each, reduced) for each in results)
    return results if isinstance(input, tuple) else results[0]


@method
def associative_scan(input: Any, axis: int, combine_fn: Any, reverse: bool = False) -> Any:
    sources = as_tensors(input)
    shape = sources[0].shape
    axis = require_axis(axis, len(shape))
    results = _combine("tt.scan", sources, shape, combine_fn, axis=axis, reverse=int(bool(reverse)))
    return results if isinstance(input, tuple) else results[0]


def _accumulated(x: tensor, wanted: dtype | None) -> tensor:
    if wanted is None and require_tensor(x).dtype.is_int() and x.dtype.int_bitwidth < 32:
        wanted = int32 if x.dtype.is_int_signed() else uint32
    return require_tensor(x).to(wanted or x.dtype)


@method
def sum(input: tensor, axis: int | None = None, keep_dims: bool = False, dtype: dtype | None = None) -> Any:
    return reduce(_accumulated(input, dtype), axis, operator.add, keep_dims)


@method
def cumsum(input: tensor, axis: int = 0, reverse: bool = False, dtype: dtype | None = None) -> Any:
    return associative_scan(_accumulated(input, dtype), axis, operator.add, reverse)


@method
def cumprod(input: tensor, axis: int = 0, reverse: bool = False, dtype: dtype | None = None) -> Any:
    return associative_scan(_accumulated(input, dtype), axis, operator.mul, reverse)


@method
def xor_sum(input: tensor, axis: int | None = None, keep_dims: bool = False) -> Any:
    return reduce(input, axis, operator.xor, keep_dims)


@method
def reduce_or(input: tensor, axis: int | None, keep_dims: bool = False) -> Any:
    return reduce(input, axis, operator.or_, keep_dims)


def any_lane(mask: tensor) -> tensor:
    """For skipping work that no lane needs. The mark tells check mode that no lane's result depends on the answer."""
    found: tensor = max(mask) != 0 if mask.shape else mask
    return emit("arith.ori", [found, found], any_lane=True)


def at_least_32_bits(x: tensor) -> tensor:
    return x if x.dtype.primitive_bitwidth >= 32 else x.to(float32 if x.dtype.is_floating() else int32)


def _extreme(name: str, pick: Callable[[tensor, tensor], tensor]) -> Callable[..., Any]:
    def extreme(
        input: tensor,
        axis: int | None = None,
        return_indices: bool = False,
        return_indices_tie_break_left: bool = True,
        keep_dims: bool = False,
    ) -> Any:
        x = at_least_32_bits(require_tensor(input))
        best = reduce(x, axis, pick, keep_dims)
        if not return_indices:
            return best
        if input.dtype.is_fp8():  # Triton widens only when it gives no indices
            best = builder().on_fp8(best)
        along = require_axis(axis, len(x.shape))
        index = _first_index(x == (best if keep_dims else expand_dims(best, along)), along, keep_dims)
        return best.to(input.dtype), index

    extreme.__name__ = extreme.__qualname__ = name
    return method(extreme)


def _first_index(found: tensor, axis: int, keep_dims: bool) -> Any:
    """The index of the first true lane, or of the last lane if there is none."""
    return reduce(where(found, positions(found.shape, axis), found.shape[axis] - 1), axis, minimum, keep_dims)


max = _extreme("max", maximum)
min = _extreme("min", minimum)


@method
def argmax(input: tensor, axis: int, tie_break_left: bool = True, keep_dims: bool = False) -> Any:
    return max(input, axis, return_indices=True, keep_dims=keep_dims)[1]


@method
def argmin(input: tensor, axis: int, tie_break_left: bool = True, keep_dims: bool = False) -> Any:
    return min(input, axis, return_indices=True, keep_dims=keep_dims)[1]


@method
def histogram(input: tensor, num_bins: int, mask: Operand | None = None) -> tensor:
    if len(require_tensor(input).shape) != 1 or input.dtype not in (int32, uint32):
        raise CompileError(f"`histogram` is for a vector of 32-bit integers, not {input}")
    return emit("tt.histogram", [input, mask_for(input, mask)], block_type(int32, [num_bins]))
