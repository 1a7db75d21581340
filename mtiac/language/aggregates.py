"""Aggregates: immutable classes whose fields are tensors, compile-time values or other aggregates."""

import inspect
from typing import Any, ClassVar, TypeVar

from mtiac.language.functions import unwrap
from mtiac.language.values import Record
from mtiac.target.errors import CompileError

T = TypeVar("T")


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
