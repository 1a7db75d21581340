"""Kernels that supply some keywords of another, and the simplest of them: one that goes by rules."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, cast

from mtiac.runtime.jit import KernelInterface
from mtiac.target.errors import LaunchError

Constructor = Callable[..., None]


def also_without_arg_names(*order: str) -> Callable[[Constructor], Constructor]:
    """Lets a constructor with Triton's parameters also be called with `fn` and then those named in `order`."""

    def decorate(constructor: Constructor) -> Constructor:
        @wraps(constructor)
        def construct(self: Any, fn: Any, *args: Any, **kwargs: Any) -> None:
            names = getattr(fn, "arg_names", None)
            is_list = bool(args) and isinstance(args[0], list | tuple)
            has_names = is_list and (all(isinstance(each, str) for each in args[0]) if args[0] else names == [])
            if has_names or "arg_names" in kwargs:
                constructor(self, fn, *args, **kwargs)
            else:
                constructor(self, fn, names, **dict(zip(order, args, strict=False)), **kwargs)

        return construct

    return decorate


def names_of(fn: Any) -> list[str]:
    if not hasattr(fn, "arg_names"):
        raise LaunchError("autotune and heuristics go above jit, which goes directly above the function")
    return cast(list[str], fn.arg_names)


class Wrapper(KernelInterface):
    """A kernel that supplies some keywords of the kernel `fn`."""

    def __init__(self, fn: Any, arg_names: Sequence[str] | None) -> None:
        self.fn, self.arg_names = fn, list(arg_names or names_of(fn))
        self.base_fn: Any = fn
        while not inspect.isfunction(self.base_fn) and hasattr(self.base_fn, "fn"):
            self.base_fn = self.base_fn.fn
        self.__name__ = self.base_fn.__name__

    @property
    def innermost(self) -> Any:
        """What is under all the wrappers."""
        inner = self.fn
        while hasattr(getattr(inner, "fn", None), "arg_names"):
            inner = inner.fn
        return inner

    def _by_name(self, args: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.arg_names, args, strict=False))


class Heuristics(Wrapper):
    @also_without_arg_names("values")
    def __init__(
        self, fn: Any, arg_names: Sequence[str], values: Mapping[str, Callable[[dict[str, Any]], Any]]
    ) -> None:
        super().__init__(fn, arg_names)
        self.values = values

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.fn.run(*args, **self.applied(args, kwargs))

    def applied(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        for name, rule in self.values.items():
            kwargs = kwargs | {name: rule(self._by_name(args) | kwargs)}
        return kwargs


def heuristics(values: Mapping[str, Callable[[dict[str, Any]], Any]]) -> Callable[[Any], Heuristics]:
    """A decorator for a jit function. Each rule computes the keyword that it is named for from the arguments."""
    return lambda fn: Heuristics(fn, names_of(fn), values)
