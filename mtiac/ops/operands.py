"""The host's view of an operation's arguments: their types, shapes and strides, and never their contents."""

import ast
import math
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import ml_dtypes
import numpy as np

from mtiac.frontend.foreign import adopt
from mtiac.language.functions import JitFunction
from mtiac.ops.blocks import ACTIVATIONS, Constant, Strided
from mtiac.runtime.arguments.arrays import as_array, is_torch
from mtiac.target.errors import ArgumentError

FLOATS = ("float16", "bfloat16", "float32")
INDICES = ("int32", "int64")

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Operand:
    name: str
    array: Any  # the caller's own
    type: str
    layout: np.ndarray[Any, Any]  # a view of the same first element, so that NumPy can do the arithmetic of strides

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def strides(self) -> Shape:
        """In elements, and zero wherever there is nowhere to step."""
        steps = zip(self.shape, self.layout.strides, strict=True)
        return tuple(stride // self.layout.itemsize if size > 1 else 0 for size, stride in steps)

    def __getitem__(self, index: Any) -> "Operand":
        return replace(self, layout=self.layout[index])

    def moved(self, source: int, destination: int) -> "Operand":
        return replace(self, layout=np.moveaxis(self.layout, source, destination))

    def permuted(self, *order: int) -> "Operand":
        return replace(self, layout=self.layout.transpose(order))

    def split(self, shape: Shape) -> "Operand":
        """With dimensions cut into several, which strides can always express."""
        return replace(self, layout=self.layout.reshape(shape))

    def restrided(self, shape: Sequence[int], strides: Sequence[int]) -> "Operand":
        in_bytes = [each * self.layout.itemsize for each in strides]
        # NumPy cannot rebuild an array of `ml_dtypes` from its interface.
        bits = self.layout.view(f"i{self.layout.itemsize}")
        return replace(self, layout=np.lib.stride_tricks.as_strided(bits, shape, in_bytes))

    def broadcast(self, shape: Shape) -> "Operand":
        try:
            return replace(self, layout=np.broadcast_to(self.layout, shape))
        except ValueError:
            raise ArgumentError(self.name, f"has shape {self.shape}, which does not broadcast to {shape}") from None

    def argument(self, strides: Sequence[int] | None = None) -> Strided:
        """What a kernel takes."""
        strides = self.strides if strides is None else strides
        return Strided(self.array, tuple(stride or Constant(0) for stride in strides))


def operand(name: str, value: Any, types: Collection[str], least_rank: int = 0, most_rank: int = 64) -> Operand:
    if not (isinstance(value, np.ndarray) or is_torch(value)):
        raise ArgumentError(name, f"is a {type(value).__name__}; pass a NumPy array or a torch CPU tensor")
    type_ = str(value.dtype).removeprefix("torch.")
    array = as_array(name, value)
    if type_ not in types:
        raise ArgumentError(name, f"holds {type_}, and must hold {' or '.join(types)}")
    if not least_rank <= value.ndim <= most_rank:
        wanted = least_rank if least_rank == most_rank else f"at least {least_rank}"
        raise ArgumentError(name, f"has {value.ndim} dimensions, and must have {wanted}")
    if isinstance(value, np.ndarray):
        return Operand(name, value, type_, np.asarray(value))
    assert array and array.memory
    size = value.element_size()
    strides = [stride * size for stride in value.stride()]
    return Operand(name, value, type_, np.ndarray(value.shape, f"i{size}", array.memory.data, strides=strides))


def optional(name: str, value: Any, shape: Shape, types: Collection[str] = FLOATS) -> Operand | None:
    return None if value is None else operand(name, value, types).broadcast(shape)


def operands_of(arrays: Any, shape: Shape, activation: Any) -> list[Operand]:
    """What an activation takes after the block of results."""
    if not isinstance(arrays, list | tuple) or (arrays and not isinstance(activation, JitFunction)):
        raise ArgumentError("operands", "must be a list of arrays, and goes only with a jit function as `activation`")
    return [operand(f"operands[{place}]", each, FLOATS).broadcast(shape) for place, each in enumerate(arrays)]


def result(
    name: str,
    given: Any,
    shape: Shape,
    types: Sequence[str],
    inputs: Sequence[Operand | None],
    in_place: bool = False,
    order: Sequence[int] | None = None,
) -> Operand:
    """The array to write: the one given, or a new one of the first type and of the first input's kind.

    With `in_place`, it may be that input itself. `order` lays a new one out, from its outermost dimension.
    """
    first, *_ = sources = [each for each in inputs if each]
    if given is None:
        return operand(name, _allocate(shape, types[0], is_torch(first.array), order or range(len(shape))), types)
    out = operand(name, given, list(dict.fromkeys(types)))
    if out.shape != shape:
        raise ArgumentError(name, f"has shape {out.shape}, and the result has shape {shape}")
    if isinstance(given, np.ndarray) and not given.flags.writeable:
        raise ArgumentError(name, "is read-only")
    if _may_overlap_itself(out):
        raise ArgumentError(name, "has strides that may put two elements in one place; pass a plain array")
    for source in sources[1:] if in_place and _places(out) == _places(first) else sources:
        if np.shares_memory(out.layout, source.layout):
            raise ArgumentError(name, f"overlaps `{source.name}`; pass a separate array")
    return out


def _allocate(shape: Shape, type_: str, as_tensor: bool, order: Sequence[int]) -> Any:
    if as_tensor:
        torch = sys.modules["torch"]
        return torch.empty_permuted(shape, tuple(order), dtype=getattr(torch, type_), device="cpu")
    return np.empty([shape[each] for each in order], getattr(ml_dtypes, type_, type_)).transpose(np.argsort(order))


def _places(array: Operand) -> tuple[object, ...]:
    return array.layout.ctypes.data, array.layout.itemsize, array.shape, array.strides


def _may_overlap_itself(array: Operand) -> bool:
    reach = 0
    for stride, size in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if size > 1 and stride <= reach and array.layout.size:
            return True
        reach += stride * (size - 1)
    return False


def common_batch(first: Operand, *others: Operand) -> Shape:
    """The shape to which all but the last two dimensions of each broadcast."""
    batch = first.shape[:-2]
    for other in others:
        try:
            batch = np.broadcast_shapes(batch, other.shape[:-2])
        except ValueError:
            problem = f"has a batch of shape {other.shape[:-2]}, which does not broadcast with {batch}"
            raise ArgumentError(other.name, problem) from None
    return batch


def fold_rows(shape: Shape, strides: Mapping[str, Shape]) -> tuple[Shape, dict[str, Shape]]:
    """Joins to the rows, which end `shape`, the dimensions before them through which every array runs straight on.

    Each array's strides go on to its columns. Gives the new shape and strides.
    """
    *batch, rows = shape
    steps = {name: each[-2] for name, each in strides.items()}
    while batch:
        outer = {name: each[len(batch) - 1] for name, each in strides.items()}
        if batch[-1] > 1 and rows > 1 and any(outer[name] != steps[name] * rows for name in strides):
            break
        steps = outer if rows == 1 else steps
        rows *= batch.pop()
    return (*batch, rows), {name: (*each[: len(batch)], steps[name], each[-1]) for name, each in strides.items()}


def number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ArgumentError(name, f"must be a finite number, not {value!r}")
    return float(value)


def axis_of(value: Any, rank: int) -> int:
    if not isinstance(value, int | np.integer) or not -rank <= value < rank:
        raise ArgumentError("axis", f"must be a whole number from {-rank} to {rank - 1}, not {value!r}")
    return int(value) % rank


def choice(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if not isinstance(value, str | int | np.bool_ | None) or value not in choices:
        raise ArgumentError(name, f"must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return choices[choices.index(value)]


def activation_of(value: Any) -> str | JitFunction | None:
    if isinstance(function := adopt(value), JitFunction):
        return function
    return choice("activation", value, (None, *ACTIVATIONS))


def commands_in(activation: str | JitFunction | None) -> int:
    """About how many of the SE's it takes for each block. A function takes one for each operator and call it spells."""
    if isinstance(activation, JitFunction):
        (definition,) = ast.parse(activation.src).body
        return sum(isinstance(each, ast.BinOp | ast.Compare | ast.Call) for each in ast.walk(definition))
    return ACTIVATIONS[activation] if activation else 0
