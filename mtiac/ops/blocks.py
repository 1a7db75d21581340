"""What the library's kernels share: blocks of strided arrays, and activations."""

from typing import Any, NamedTuple

import mtiac.language as tl
from mtiac.language.extra import libdevice
from mtiac.language.functions import ConstexprFunction
from mtiac.runtime.jit import jit

ACTIVATIONS = {"relu": 2, "gelu": 4, "gelu_tanh": 5, "silu": 2, "sigmoid": 1, "tanh": 1}  # with their SE commands
Constant: Any = tl.constexpr  # to a type checker, whatever value it holds
INFINITY, NAN = Constant(float("inf")), Constant(float("nan"))


class Strided(NamedTuple):
    """A kernel's array argument: a batch of matrices. A stride of zero is a constant, so that repeats are not moved."""

    data: Any
    strides: tuple[Any, ...]


class Span(NamedTuple):
    """A block's indices along one dimension, and which of them exist."""

    indices: Any
    live: Any


@jit
def span(first: Any, count: Any, BLOCK: Constant) -> Span:
    """`count` indices from `first` on, or as many of them as the block holds."""
    lanes = tl.arange(0, BLOCK)
    return Span(tl.cast(first, tl.int64) + lanes, lanes < tl.minimum(tl.maximum(count, 0), BLOCK).to(tl.int32))


@jit
def pick(array: Any, number: Any, batch: Any) -> Any:
    """The matrix of that number, in a batch of that shape. An array that was not given stays None."""
    if array is not None:
        data, rest = array.data, tl.cast(number, tl.int64)
        for axis in tl.static_range(len(batch) - 1, -1, -1):  # type: ignore[attr-defined]
            data += (rest % batch[axis] if axis else rest) * array.strides[axis]
            rest //= batch[axis]
        array = Strided(data, (array.strides[-2], array.strides[-1]))
    return array


@jit
def segment(offsets: Any, number: Any, segments: Any, total: Any) -> tuple[Any, Any]:
    """Where one of the segments of `total` items starts, and its length. The last runs to the end."""
    place = offsets.data + number.to(tl.int64) * offsets.strides[0]
    start = tl.load(place).to(tl.int64)
    following = tl.load(place + tl.where(number + 1 < segments, offsets.strides[0], 0)).to(tl.int64)
    stop = tl.where(number + 1 < segments, following, total)
    ordered = (start >= 0) & (start <= stop) & (stop <= total) & ((number > 0) | (start == 0))
    tl.device_assert(ordered, "`offsets` must start at 0, never fall, and not pass the end")
    return start, tl.where(ordered, stop - start, 0)


@jit
def _addresses(matrix: Any, rows: Span, columns: Span) -> Any:
    return matrix.data + rows.indices[:, None] * matrix.strides[0] + columns.indices[None, :] * matrix.strides[1]


@jit
def _mask(rows: Span, columns: Span) -> Any:
    return rows.live[:, None] & columns.live[None, :]


@jit
def load(matrix: Any, rows: Span, columns: Span, direction: Any = None) -> Any:
    if direction is None:
        return tl.load(_addresses(matrix, rows, columns), _mask(rows, columns), 0)
    return tl.load(_addresses(matrix, rows, columns), _mask(rows, columns), 0, direction=direction)


@jit
def store(matrix: Any, rows: Span, columns: Span, values: Any) -> None:
    tl.store(_addresses(matrix, rows, columns), values, _mask(rows, columns))


@jit
def _along(lanes: Any, AXIS: Constant, RANK: Constant) -> Any:
    return lanes.reshape([1] * AXIS + [lanes.shape[0]] + [1] * (RANK - 1 - AXIS))


@jit
def _box(array: Any, spans: Any) -> tuple[Any, Any]:
    """The addresses and the mask of a block with a span for each dimension."""
    places, live = array.data, True
    for axis in tl.static_range(len(spans)):  # type: ignore[attr-defined]
        places += _along(spans[axis].indices, axis, len(spans)) * array.strides[axis]
        live = _along(spans[axis].live, axis, len(spans)) & live
    return places, live


@jit
def load_box(array: Any, spans: Any, direction: Any = None) -> Any:
    places, live = _box(array, spans)
    return tl.load(places, live, 0) if direction is None else tl.load(places, live, 0, direction=direction)


@jit
def store_box(array: Any, spans: Any, values: Any) -> None:
    places, live = _box(array, spans)
    tl.store(places, values, live)


@ConstexprFunction
def _repeats(stride: Any) -> bool:
    return isinstance(stride, int) and stride == 0


@jit
def load_distinct(array: Any, spans: Any, strides: Any) -> Any:
    """In FP32, with one lane along each dimension in which the array repeats itself.

    `strides` are its own as the kernel was given them, since a jit function's results are no longer constants.
    """
    kept = ()
    for axis in tl.static_range(len(spans)):  # type: ignore[attr-defined]
        kept += (span(0, 1, 1) if _repeats(strides[axis]) else spans[axis],)  # type: ignore[assignment]
    return load_box(array, kept).to(tl.float32)


@jit
def digits(number: Any, radices: Any) -> Any:
    """The place of that number in an array of that shape. The first digit takes all that is left."""
    place, rest = (), tl.cast(number, tl.int64)
    for axis in tl.static_range(len(radices) - 1, 0, -1):  # type: ignore[attr-defined]
        whole = rest // radices[axis]
        place, rest = (rest - whole * radices[axis],) + place, whole  # type: ignore[assignment]  # noqa: RUF005
    return (rest,) + place  # noqa: RUF005


@jit
def after_dealing(mine: Any, tiles: Any) -> Any:
    """Which tile of the next array is the first of this program's, if they are dealt in turn."""
    return (mine - tiles % tl.num_programs(0) + tl.num_programs(0)) % tl.num_programs(0)


@jit
def multiply(a: Any, b: Any, start: Any = None) -> Any:
    """start + a @ b, to FP32's full precision if the factors are FP32. `b` is widened to the type of `a`."""
    return tl.dot(a, b.to(a.dtype), start, input_precision="ieee")


@jit
def activate(x: Any, NAME: Constant, operands: Any = ()) -> Any:
    """In place of a name there may be None, or a jit function, which also takes the blocks `operands`."""
    if NAME == "relu":
        x = tl.where(x < 0, 0.0, x)  # unlike a maximum, this keeps NaNs
    elif NAME == "gelu":
        x *= tl.erf(x * 0.7071067811865476) * 0.5 + 0.5
    elif NAME == "gelu_tanh":
        x *= tl.sigmoid(x * (x * x * 0.07135481627260025 + 1.5957691216057308))  # 1 + tanh(y) = 2 sigmoid(2 y)
    elif NAME == "silu":
        x *= tl.sigmoid(x)
    elif NAME == "sigmoid":
        x = tl.sigmoid(x)
    elif NAME == "tanh":
        x = libdevice.tanh(x)
    elif NAME is not None:
        x = NAME(x, *operands)
    return x
