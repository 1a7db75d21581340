"""Aggregates: immutable classes whose fields are tensors, compile-time values or other aggregates."""

import inspect
from collections.abc import Callable
from enum import Enum
from functools import cache
from typing import Any, ClassVar, TypeVar

from mtiac.language.dtypes import dtype
from mtiac.language.functions import ARITHMETIC, constexpr, unwrap
from mtiac.language.values import Record, tensor
from mtiac.target.errors import CompileError

T = TypeVar("T")


class FieldValue:
    """What Python reads from a compile-time field: an instance of the value's own type that is a `constexpr` too."""

    value: Any
    __class__ = constexpr  # type: ignore[assignment]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return as_field, (self.value,)

    def __repr__(self) -> str:
        return repr(self.value)


def as_field(value: Any) -> Any:
    """None and an enum's member stay as they are, since programs test them with `is`."""
    if isinstance(value, tensor | Record | Enum | None) or hasattr(value, "_fields"):
        return value
    kind: Any = type(value)
    if isinstance(value, dtype):
        made: Any = object.__new__(_field_type(kind))
        vars(made).update(vars(value))
    elif isinstance(value, tuple):
        made = _field_type(tuple)(map(as_field, value))
        made.values = list(made)
    elif kind in (bool, int, float, str, list, dict):
        made = _field_type(int if kind is bool else kind)(value)
    else:
        return constexpr(value)
    made.value = value
    return made


@cache
def _field_type(kind: type) -> Any:
    def arithmetic(name: str) -> Callable[..., Any]:
        def method(self: FieldValue, *others: Any) -> Any:
            result = getattr(self.value, name)(*map(unwrap, others))
            return result if result is NotImplemented else as_field(result)

        return method

    names = [f"__{side}{name}__" for name in (*ARITHMETIC, "neg") for side in ("", "r")]
    return type(kind.__name__, (FieldValue, kind), {name: arithmetic(name) for name in names if hasattr(kind, name)})


class Aggregate(Record):
    __aggregate_fields__: ClassVar[tuple[str, ...]] = ()

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        fields = inspect.Signature(
            [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in self.__aggregate_fields__]
        )
        given = fields.bind_partial(*args, **kwargs).arguments
        for name in self.__aggregate_fields__:
            if name not in given and not hasattr(type(self), name):
                raise CompileError(f"{type(self).__name__} needs a value for `{name}`")
            setattr(self, name, given[name] if name in given else getattr(type(self), name))

    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        return as_field(found) if name in type(self).__aggregate_fields__ else found

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__aggregate_fields__:
            raise CompileError(f"{type(self).__name__} has no field `{name}`")
        vars(self)[name] = unwrap(value)


def aggregate(cls: type) -> type:
    """Let kernels make instances of a class, whose annotations name its fields."""
    inherited = getattr(cls, "__aggregate_fields__", ())
    namespace = {name: value for name, value in vars(cls).items() if name not in ("__dict__", "__weakref__")}
    namespace["__aggregate_fields__"] = tuple(dict.fromkeys([*inherited, *inspect.get_annotations(cls)]))
    return type(cls.__name__, cls.__bases__ if issubclass(cls, Aggregate) else (Aggregate,), namespace)


def aggregate_replace(instance: T, **changes: Any) -> T:
    if not isinstance(instance, Aggregate):
        raise CompileError(f"expected an aggregate, not {instance!r}")
    copy = object.__new__(type(instance))
    for name, value in (vars(instance) | changes).items():
        setattr(copy, name, value)
    return copy
