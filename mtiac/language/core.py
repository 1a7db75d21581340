"""`tl.core`: the language again, with the helpers that kernels are known to take from Triton's module of this name."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

from mtiac.language.aggregates import aggregate as _aggregate
from mtiac.language.builder import refused
from mtiac.language.dtypes import get_int_dtype
from mtiac.language.functions import constexpr
from mtiac.language.functions import unwrap as _unwrap_if_constexpr
from mtiac.language.memory import must_use_result
from mtiac.language.shapes import item

__all__ = ["_aggregate", "_unwrap_if_constexpr", "get_int_dtype", "item", "must_use_result"]

CONSTEXPR_0 = constexpr(0)
_constexpr_to_value = _unwrap_if_constexpr
inline_asm_elementwise = refused("inline_asm_elementwise", "this machine cannot run GPU assembly")
extern_elementwise = refused("extern_elementwise", "this machine cannot link GPU libraries")


def builtin(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call a Python function. It gets tensors, and compile-time values as `constexpr` objects."""

    @functools.wraps(fn)
    def marked(*args: Any, _semantic: Any = None, **kwargs: Any) -> Any:
        return fn(*args, **kwargs)

    marked.__triton_builtin__ = True  # type: ignore[attr-defined]
    return marked


extern = builtin


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(importlib.import_module("mtiac.language"), name)
