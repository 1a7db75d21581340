"""Run-time values: tensors, and the tuples and records that hold them."""

import math
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar

from mtiac.language.dtypes import dtype
from mtiac.language.functions import like
from mtiac.target.errors import CompileError

F = TypeVar("F", bound=Callable[..., Any])


class tensor:
    """A run-time scalar or block. `handle` is its value in the IR.

    Operators and methods are attached, with `method`, by the modules that implement them.
    """

    _Method = Callable[..., "tensor"]
    __add__: ClassVar[_Method]
    __radd__: ClassVar[_Method]
    __sub__: ClassVar[_Method]
    __rsub__: ClassVar[_Method]
    __mul__: ClassVar[_Method]
    __rmul__: ClassVar[_Method]
    __truediv__: ClassVar[_Method]
    __rtruediv__: ClassVar[_Method]
    __floordiv__: ClassVar[_Method]
    __mod__: ClassVar[_Method]
    __and__: ClassVar[_Method]
    __or__: ClassVar[_Method]
    __xor__: ClassVar[_Method]
    __lshift__: ClassVar[_Method]
    __rshift__: ClassVar[_Method]
    __neg__: ClassVar[_Method]
    __invert__: ClassVar[_Method]
    __eq__: ClassVar[_Method]  # type: ignore[assignment]
    __ne__: ClassVar[_Method]  # type: ignore[assignment]
    __lt__: ClassVar[_Method]
    __le__: ClassVar[_Method]
    __gt__: ClassVar[_Method]
    __ge__: ClassVar[_Method]
    __getitem__: ClassVar[_Method]
    to: ClassVar[_Method]
    __iter__ = None

    def __init__(self, handle: Any, type: dtype) -> None:
        self.handle, self.type = handle, type
        self.dtype, self.shape, self.numel = type.scalar, type.shape, math.prod(type.shape)

    def __bool__(self) -> bool:
        raise CompileError(f"{self} has no truth value at compile time")

    def __repr__(self) -> str:
        return f"a run-time {self.type}"


Number = bool | int | float
Operand = tensor | Number


def method(function: F) -> F:
    """Also offer `function(x, ...)` as `x.function(...)`."""
    setattr(tensor, function.__name__, function)
    return function


class Record:
    """An immutable value whose attributes may hold tensors. Loops and branches carry it attribute by attribute."""


def members(value: Any) -> tuple[Any, ...] | None:
    """What a tuple or record holds; None for any other value."""
    if isinstance(value, Record):
        return tuple(vars(value).values())
    return value if isinstance(value, tuple) else None


def rebuild(model: Any, new_members: Iterable[Any]) -> Any:
    if isinstance(model, tuple):
        return like(model, new_members)
    record = object.__new__(type(model))
    vars(record).update(zip(vars(model), new_members, strict=True))
    return record


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    inner = members(value)
    return function(value) if inner is None else rebuild(value, [map_leaves(function, each) for each in inner])


def holds_more_than(count: int, value: Any) -> bool:
    """At any depth. It looks no further than that, since a tuple may hold another twice, and so on."""
    waiting = [value]
    while waiting and count >= 0:
        inner = members(waiting.pop()) or ()
        waiting += inner
        count -= len(inner)
    return count < 0


def tensors_in(value: Any) -> list[tensor]:
    if isinstance(value, tensor):
        return [value]
    return [found for each in members(value) or () for found in tensors_in(each)]


def with_tensors(model: Any, tensors: Iterable[tensor]) -> Any:
    """A copy of `model` with other tensors, given in the order of `tensors_in`."""
    supply = iter(tensors)
    return map_leaves(lambda leaf: next(supply) if isinstance(leaf, tensor) else leaf, model)
