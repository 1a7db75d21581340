"""What a name means when it is not a local variable, and what an attribute means."""

import builtins
import functools
import inspect
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import mtiac.language as tl
from mtiac.frontend.foreign import adopt
from mtiac.language import environment
from mtiac.language.aggregates import Aggregate
from mtiac.language.functions import ConstexprFunction, JitFunction
from mtiac.language.values import Number, Record
from mtiac.target.errors import CompileError, did_you_mean


def _extreme(python: Callable[..., Any], runtime: Callable[..., tl.tensor]) -> Callable[..., Any]:
    def extreme(*values: Any, **options: Any) -> Any:
        if any(isinstance(each, tl.tensor) for each in values):
            if len(values) < 2:
                name = python.__name__
                raise CompileError(f"`{name}` needs two or more values", hint=f"to reduce a tensor, use tl.{name}")
            return functools.reduce(functools.partial(runtime, **options), values)
        return python(*values, **options)

    return extreme


_BUILTINS: dict[str, Any] = {
    **{name: getattr(builtins, name) for name in ("len", "list", "int", "float", "isinstance", "hasattr")},
    "getattr": lambda owner, name, *default: (
        attribute(owner, name) if hasattr(owner, name) or not default else default[0]
    ),
    "range": tl.range,
    "print": tl.device_print,
    "min": _extreme(min, tl.minimum),
    "max": _extreme(max, tl.maximum),
}


def _is_constant(value: Any) -> bool:
    """Whether a global can be relied on not to change under the kernel."""
    if isinstance(value, type) and (issubclass(value, Aggregate) or hasattr(value, "_fields")):
        return True
    kinds = (tl.constexpr, tl.dtype, ModuleType, JitFunction, ConstexprFunction)
    marked = getattr(value, "__triton_builtin__", False)
    home = getattr(value.func if isinstance(value, functools.partial) else value, "__module__", None) or ""
    return value is None or isinstance(value, kinds) or marked or home.startswith(("mtiac.language", "triton."))


def spelling_hint(name: str, known: Iterable[str]) -> str:
    """A module has so many names that only a close likeness means anything."""
    return did_you_mean(name, [each for each in known if not each.startswith("_")], "`", likeness=0.7)


def global_value(function: JitFunction, name: str) -> Any:
    try:
        found = function.lookup(name)
    except KeyError:
        if name in _BUILTINS:
            return _BUILTINS[name]
        if hasattr(builtins, name):
            hint = f"use tl.{name}" if hasattr(tl, name) else "call it from a @triton.constexpr_function"
            raise CompileError(f"Python's `{name}` is not available in a kernel", hint=hint) from None
        python = inspect.unwrap(function.fn)
        if name in python.__code__.co_varnames:
            hint = "a variable first assigned in a loop, or in one branch of a run-time `if`, does not outlive it"
            hint += "; give it a value before"
        else:
            hint = spelling_hint(name, [*python.__code__.co_varnames, *python.__globals__])
        raise CompileError(f"`{name}` is not defined", hint=hint) from None
    value = adopt(found)
    if not (_is_constant(found) or _is_constant(value) or environment.ALLOW_NON_CONSTEXPR_GLOBALS.get()):
        if callable(found):
            hint = "decorate it with @triton.jit or @triton.constexpr_function"
        else:
            hint = f"define it as `{name} = tl.constexpr(...)`, or pass it as an argument"
        raise CompileError(f"a kernel cannot use the global `{name}`, which is not a constexpr", hint=hint)
    return value


def type_of_value(value: Any) -> Any:
    if isinstance(value, tuple):
        return tl.tuple_type(map(type_of_value, value))
    if isinstance(value, tl.tensor | Record):
        return getattr(value, "type", type(value))
    return tl.constexpr_type(value)


def attribute(owner: Any, name: str) -> Any:
    """Compile-time values are plain objects here, but they answer to what Triton's wrappers have."""
    if hasattr(owner, name):
        return adopt(getattr(owner, name))
    if not isinstance(owner, tl.tensor | Record | ModuleType):
        if name == "type":
            return type_of_value(owner)
        if name == "value" or (name == "values" and isinstance(owner, tuple)):
            return owner
    if isinstance(owner, Number) and name in ("to", "dtype", "shape"):
        hint = f"make a tensor of it with tl.to_tensor({owner!r}) or tl.cast"
        raise CompileError(f"the compile-time number {owner!r} has no attribute `{name}`", hint=hint)
    shown = f"module `{owner.__name__.replace('mtiac', 'triton', 1)}`" if isinstance(owner, ModuleType) else repr(owner)
    raise CompileError(f"{shown} has no attribute `{name}`", hint=spelling_hint(name, dir(owner)))
