"""Making blocks and changing their shapes."""

import math
from collections.abc import Sequence
from typing import Any

from mtiac.language.builder import builder, emit
from mtiac.language.casts import cast, constant, require_tensor, to_tensor
from mtiac.language.dtypes import block_type, dtype, int32, require_dtype, require_shape, shaped, signless
from mtiac.language.values import Operand, method, tensor
from mtiac.target.errors import CompileError


def require_axis(axis: object, rank: int) -> int:
    """The axis counted from the front."""
    if not isinstance(axis, int):
        raise CompileError(f"an axis must be a compile-time integer, not {axis!r}")
    if not -rank <= axis < rank:
        raise CompileError(f"there is no axis {axis} in a tensor of {rank} dimensions")
    return axis % rank


def _listed(sizes: tuple[Any, ...]) -> tuple[Any, ...]:
    """Sizes may be given one by one or as a tuple."""
    return tuple(sizes[0]) if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes


def arange(start: int, end: int) -> tensor:
    if not (isinstance(start, int) and isinstance(end, int)):
        hint = "annotate them with `: tl.constexpr`; for a run-time start, write `start + tl.arange(0, SIZE)`"
        raise CompileError("the bounds of `arange` must be compile-time integers", hint=hint)
    if not 0 <= start < end <= 1 << 31:
        raise CompileError(f"`arange` needs 0 <= start < end within int32, not {start} and {end}")
    return emit("tt.make_range", [], block_type(int32, [end - start]), start=int(start), end=int(end))


def full(shape: Sequence[int], value: Operand, dtype: dtype) -> tensor:
    type_ = shaped(require_dtype(dtype).scalar, require_shape(shape))
    if isinstance(value, tensor):
        return broadcast_to(cast(item(value), dtype), shape)
    return constant(value, type_)


def zeros(shape: Sequence[int], dtype: dtype) -> tensor:
    return full(shape, 0, dtype)


def zeros_like(input: tensor) -> tensor:
    return constant(0, require_tensor(input).type)


@method
def item(input: tensor) -> tensor:
    if require_tensor(input).numel != 1:
        raise CompileError(f"expected a single value, not {input}")
    return emit("tt.unsplat", [input], input.dtype) if input.shape else input


def common_shape(*values: Operand) -> tuple[int, ...]:
    shapes = [each.shape for each in values if isinstance(each, tensor)]
    rank = max(map(len, shapes), default=0)
    columns = [set(sizes) - {1} for sizes in zip(*((1,) * (rank - len(each)) + each for each in shapes), strict=True)]
    if any(len(sizes) > 1 for sizes in columns):
        raise CompileError(f"shapes {' and '.join(str(list(each)) for each in shapes)} do not broadcast together")
    return tuple(max(sizes, default=1) for sizes in columns)


def stretch(x: tensor, shape: Sequence[int]) -> tensor:
    """Broadcast as operators do, adding leading dimensions if need be."""
    while x.shape and len(x.shape) < len(shape):
        x = expand_dims(x, 0)
    return broadcast_to(x, shape)


@method
def broadcast_to(input: Operand, *shape: Any) -> tensor:
    x, target = to_tensor(input), require_shape(_listed(shape))
    if x.shape == target:
        return x
    if not x.shape:
        return emit("tt.splat", [x], block_type(x.dtype, target))
    if len(x.shape) != len(target) or any(old not in (1, new) for old, new in zip(x.shape, target, strict=True)):
        raise CompileError(f"cannot broadcast shape {list(x.shape)} to {list(target)}")
    return emit("tt.broadcast", [x], block_type(x.dtype, target))


def broadcast(input: Operand, other: Operand) -> tuple[tensor, tensor]:
    shape = common_shape(input, other)
    return stretch(to_tensor(input), shape), stretch(to_tensor(other), shape)


@method
def expand_dims(input: Operand, axis: int | Sequence[int]) -> tensor:
    x, given = to_tensor(input), _listed((axis,))
    axes = {require_axis(each, len(x.shape) + len(given)) for each in given}
    if len(axes) != len(given):
        raise CompileError(f"`expand_dims` was given the same axis twice: {list(given)}")
    for each in sorted(axes):
        wider = block_type(x.dtype, (*x.shape[:each], 1, *x.shape[each:]))
        x = emit("tt.expand_dims", [x], wider, axis=each) if x.shape else broadcast_to(x, 1)
    return x


@method
def __getitem__(x: tensor, indices: Any) -> tensor:
    indices = indices if isinstance(indices, tuple) else (indices,)
    kept = [each for each in indices if each is not None]
    if not all(isinstance(each, slice) and each.start is each.stop is each.step is None for each in kept):
        hint = "pick elements with tl.where and tl.sum, tl.gather or tl.split"
        raise CompileError("a tensor can only be indexed with `:` and `None`", hint=hint)
    if len(kept) > len(x.shape):
        raise CompileError(f"too many indices for {x}")
    return expand_dims(x, [axis for axis, each in enumerate(indices) if each is None])


@method
def reshape(input: tensor, *shape: Any, can_reorder: bool = False) -> tensor:
    x, target = require_tensor(input), require_shape(_listed(shape))
    if math.prod(target) != x.numel:
        raise CompileError(f"cannot reshape {list(x.shape)} to {list(target)}: the numbers of elements differ")
    if x.shape == target or not x.shape:
        return broadcast_to(x, target)
    return emit("tt.reshape", [x], block_type(x.dtype, target)) if target else item(x)


@method
def view(input: tensor, *shape: Any) -> tensor:
    return reshape(input, *shape)


@method
def ravel(x: tensor, can_reorder: bool = False) -> tensor:
    return reshape(x, require_tensor(x).numel)


@method
def squeeze(x: tensor, dim: int) -> tensor:
    axis = require_axis(dim, len(require_tensor(x).shape))
    if x.shape[axis] != 1:
        raise CompileError(f"cannot squeeze dimension {dim} of shape {list(x.shape)}: its size is not 1")
    return reshape(x, x.shape[:axis] + x.shape[axis + 1 :])


@method
def unsqueeze(x: tensor, dim: int) -> tensor:
    return expand_dims(x, dim)


@method
def permute(input: tensor, *dims: Any) -> tensor:
    x, order = require_tensor(input), list(_listed(dims))
    unchanged = list(range(len(x.shape)))
    if not all(isinstance(each, int) for each in order) or sorted(order) != unchanged:
        raise CompileError(f"{order} is not a permutation of the dimensions of {x}")
    if order == unchanged:
        return x
    return emit("tt.trans", [x], block_type(x.dtype, [x.shape[each] for each in order]), order=order)


@method
def trans(input: tensor, *dims: Any) -> tensor:
    rank = len(require_tensor(input).shape)
    if not _listed(dims) and rank < 2:
        raise CompileError(f"cannot transpose {input}: it needs two dimensions")
    return permute(input, _listed(dims) or (*range(rank - 2), rank - 1, rank - 2))


tensor.T = property(lambda x: permute(x, 1, 0))  # type: ignore[attr-defined]


def join(a: Operand, b: Operand) -> tensor:
    left, right = broadcast(a, b)
    if signless(left.dtype) != signless(right.dtype):
        raise CompileError(f"cannot join {left.dtype} with {right.dtype}", hint="cast one with `.to(...)`")
    if not left.shape:
        return reshape(join(left[None], right[None]), 2)
    return emit("tt.join", [left, right], block_type(left.dtype, (*left.shape, 2)))


@method
def split(a: tensor) -> tuple[tensor, ...]:
    if require_tensor(a).shape[-1:] != (2,):
        raise CompileError(f"cannot split {a}: its last dimension must be 2")
    if len(a.shape) == 1:
        return tuple(map(item, split(a[None])))
    return builder().operation("tt.split", [a], [block_type(a.dtype, a.shape[:-1])] * 2)


def interleave(a: Operand, b: Operand) -> tensor:
    pairs = join(a, b)
    return reshape(pairs, *pairs.shape[:-2], math.prod(pairs.shape[-2:]))


def cat(input: tensor, other: tensor, can_reorder: bool = False, dim: int = 0) -> tensor:
    shape = require_tensor(input).shape
    if require_tensor(other).shape != shape:
        raise CompileError(f"`cat` needs tensors of one shape, not {list(shape)} and {list(other.shape)}")
    axis = require_axis(dim, len(shape))
    stacked = permute(join(input, other), *range(axis), len(shape), *range(axis, len(shape)))
    return reshape(stacked, *shape[:axis], 2 * shape[axis], *shape[axis + 1 :])


def positions(shape: Sequence[int], axis: int) -> tensor:
    """Each lane's index along `axis`."""
    return broadcast_to(along(arange(0, shape[axis]), axis, len(shape)), shape)


def along(vector: tensor, axis: int, rank: int) -> tensor:
    """The vector as dimension `axis` of a tensor whose other sizes are 1."""
    return expand_dims(vector, [each for each in range(rank) if each != axis])


@method
def gather(src: tensor, index: tensor, axis: int) -> tensor:
    axis = require_axis(axis, len(require_tensor(src).shape))
    if not require_tensor(index).dtype.is_int():
        raise CompileError(f"the indices of `gather` must be integers, not {index.dtype}")
    others = [shape[:axis] + shape[axis + 1 :] for shape in (src.shape, index.shape)]
    if len(src.shape) != len(index.shape) or others[0] != others[1]:
        raise CompileError(f"shapes {list(src.shape)} and {list(index.shape)} may differ only along axis {axis}")
    return emit("tt.gather", [src, index.to(int32)], block_type(src.dtype, index.shape), axis=axis)


@method
def flip(x: tensor, dim: int | None = None) -> tensor:
    axis = require_axis(-1 if dim is None else dim, len(require_tensor(x).shape))
    return gather(x, x.shape[axis] - 1 - positions(x.shape, axis), axis)
