"""Maps the objects of a real Triton installation to ours, by name, without importing it."""

import importlib
import inspect
import sys
from functools import cache, lru_cache, wraps
from types import ModuleType
from typing import Any

import numpy as np

import mtiac.language as tl
from mtiac.language.aggregates import aggregate
from mtiac.language.dtypes import SCALAR_TYPES
from mtiac.language.functions import ConstexprFunction, JitFunction, like
from mtiac.language.values import Record
from mtiac.target.errors import CompileError

_LANGUAGE = "triton.language"


def adopt(value: Any) -> Any:
    """The value as a kernel sees it: ours, without `constexpr` wrappers, and with tuples for lists."""
    if isinstance(value, tl.constexpr):
        return adopt(value.value)
    if isinstance(value, tl.tensor | int | str | tl.dtype | None):
        return value
    if isinstance(value, tuple | list) and not isinstance(value, tl.tuple_type):
        return like(value, map(adopt, value)) if isinstance(value, tuple) else tuple(map(adopt, value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, ModuleType):
        return _module(value.__name__) if value.__name__.startswith(_LANGUAGE) else value
    kinds = {each.__name__ for each in type(value).__mro__ if each.__module__.partition(".")[0] == "triton"}
    if kinds & {"JITCallable", "InterpretedFunction"}:
        return _function(value, is_constexpr="ConstexprFunction" in kinds)
    if kinds:
        return _instance(value, kinds)
    if "__triton_aggregate__" in getattr(value, "__dict__", ()):
        return _aggregate(value)
    if (inspect.isclass(value) or inspect.isfunction(value)) and _in_language(value):
        return _by_name(value)
    return value


def _in_language(value: Any) -> bool:
    return (value.__module__ or "").startswith(_LANGUAGE)


def _module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name.replace("triton", "mtiac", 1))
    except ImportError:
        raise CompileError(f"`{name}` is not supported: it is internal to Triton or specific to a GPU") from None


def _by_name(value: Any) -> Any:
    module = value.__module__
    # Triton's modules of vendor intrinsics are one module here.
    found = getattr(_module(module.removesuffix(".utils").removesuffix(".gdc")), value.__name__, None)
    if found is None:
        raise CompileError(f"`{module}.{value.__name__}` is not supported: it is internal to Triton")
    return found


def _instance(value: Any, kinds: set[str]) -> Any:
    if "constexpr" in kinds:
        return adopt(value.value)
    if "tuple" in kinds:
        return adopt(value.values)
    if "pointer_type" in kinds:
        return tl.pointer_type(adopt(value.element_ty), const=value.const)
    if "block_type" in kinds:
        return tl.block_type(adopt(value.element_ty), adopt(value.shape))
    if "dtype" in kinds:
        return SCALAR_TYPES.get(value.name, tl.void)
    if "PROPAGATE_NAN" in kinds:
        return tl.PropagateNan[value.name]
    return value


def _function(value: Any, is_constexpr: bool) -> Any:
    if _in_language(value.fn):
        return _by_name(value.fn)
    if is_constexpr:

        @wraps(value.fn)
        def with_their_types(*args: Any, **kwargs: Any) -> Any:
            return value.fn(*_export(args), **{name: _export(each) for name, each in kwargs.items()})

        return ConstexprFunction(with_their_types)
    function = _jit_function(value.fn)
    function.src = getattr(value, "src", function.src)  # Triton lets callers edit it
    return function


_jit_function = lru_cache(maxsize=1024)(JitFunction)


@cache
def _aggregate(cls: Any) -> type:
    # `hash_attrs` holds the constructor, then the methods that the user wrote.
    constructor, *methods = cls.hash_attrs
    namespace = {name: adopt(each) for name, each in vars(cls).items() if any(each is own for own in methods)}
    if not getattr(constructor, "__module__", "").startswith(_LANGUAGE):
        namespace["__init__"] = adopt(constructor)
    namespace |= {"__annotations__": dict.fromkeys(cls.__aggregate_fields__)}
    namespace |= {name: adopt(each) for name, each in cls.__aggregate_defaults__.items()}
    return aggregate(type(cls.__name__, (), namespace))


def _host_language() -> Any:
    """The `tl` that the user's plain Python functions see: Triton's if it is loaded, otherwise ours."""
    return sys.modules.get(_LANGUAGE, tl)


def _export(value: Any) -> Any:
    """Types go back to being Triton's, so that they compare equal to those a constexpr function names."""
    if isinstance(value, tuple):
        return like(value, map(_export, value))
    if isinstance(value, tl.pointer_type):
        return _host_language().pointer_type(_export(value.element_ty), const=value.const)
    return getattr(_host_language(), value.codegen_name()) if type(value) is tl.dtype else value


def call_builtin(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call a Python function that is marked as a Triton builtin, with its arguments wrapped as Triton would."""

    def wrap(value: Any) -> Any:
        return value if isinstance(value, tl.tensor | Record | tuple) else _host_language().constexpr(_export(value))

    wrapped = {name: wrap(each) for name, each in kwargs.items()}
    if "_semantic" in inspect.signature(function).parameters:
        wrapped["_semantic"] = "mtiac"
    return function(*map(wrap, args), **wrapped)
