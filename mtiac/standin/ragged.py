"""`triton.tools.ragged_tma`: descriptors whose accesses are held to a run of rows that the kernel chooses.

The ragged dimension claims `_ROWS` rows, and an access is moved so that its run ends where they do. Two leading
dimensions move the address back again, one of them by wrapping round 64 bits.
"""

from collections.abc import Sequence
from typing import Any

import mtiac.language as tl
from mtiac.runtime.arguments.descriptor import TensorDescriptor
from mtiac.runtime.jit import jit
from mtiac.target.errors import LaunchError

_ROWS: Any = tl.constexpr(2**30)
_UNBOUNDED = 2**31 - 2**16


def create_ragged_descriptor(T: Any, block_shape: Sequence[int], ragged_dim: int = 0) -> TensorDescriptor:
    whole = TensorDescriptor.from_tensor(T, block_shape)
    shape, axis = list(whole.shape), ragged_dim % len(whole.shape)
    if axis == len(shape) - 1 or shape[axis] > _ROWS:
        raise LaunchError(f"a ragged dimension cannot be the last, nor have more than {_ROWS.value} rows")
    step, shape[axis] = whole.strides[axis], _ROWS.value
    strides = [2**64 // _ROWS.value - step, step, *whole.strides]
    return TensorDescriptor(T, [_UNBOUNDED, _UNBOUNDED, *shape], strides, [1, 1, *block_shape])


@jit
def to_ragged_indices(slice_off: Any, slice_size: Any, row: Any) -> Any:
    return _ROWS, slice_off + slice_size, row + (_ROWS - slice_size)


@jit
def _offsets(slice_off: Any, slice_size: Any, coords: Any, axis: Any) -> Any:
    back, forth, row = to_ragged_indices(slice_off, slice_size, coords[axis])
    return (back, forth, *coords[:axis], row, *coords[axis + 1 :])


@jit
def load_ragged(TMA: Any, slice_off: Any, slice_size: Any, coords: Any, ragged_dim: Any = 0) -> Any:
    return TMA.load(_offsets(slice_off, slice_size, coords, ragged_dim)).reshape(TMA.block_shape[2:])


@jit
def store_ragged(TMA: Any, slice_off: Any, slice_size: Any, coords: Any, data: Any, ragged_dim: Any = 0) -> None:
    TMA.store(_offsets(slice_off, slice_size, coords, ragged_dim), data.reshape(TMA.block_shape))


@jit
def atomic_add_ragged(TMA: Any, slice_off: Any, slice_size: Any, coords: Any, data: Any, ragged_dim: Any = 0) -> None:
    TMA.atomic_add(_offsets(slice_off, slice_size, coords, ragged_dim), data.reshape(TMA.block_shape))
