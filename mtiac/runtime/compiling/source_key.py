"""A digest of a kernel's source and of all that it names, for other tools' caches. It needs no arguments or compile."""

import ast
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from types import ModuleType
from typing import Any

from mtiac.language.functions import JitFunction
from mtiac.target.errors import CompileError

_LIBRARIES = {"mtiac.language", "mtiac.runtime", "triton", "torch", "numpy", *sys.stdlib_module_names}
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def source_key(function: JitFunction) -> str:
    """The same in every process, and wherever the source is."""
    return hashlib.sha256(ascii(list(_describe(function, {}))).encode()).hexdigest()


def _describe(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    """Wrappers are known by their attributes, so that real Triton's are understood too."""
    if isinstance(value, tuple | list | dict):
        yield f"{type(value).__name__} of {len(value)} {getattr(value, '_fields', '')}"
        for member in value.items() if isinstance(value, dict) else value:
            yield from _describe(member, seen)
    elif _is_constexpr(value):
        yield from _describe(value.value, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, set | frozenset):
        yield from sorted(map(repr, value))
    elif not hasattr(value, "__name__"):
        yield _ADDRESS.sub("", repr(value))
    elif id(value) in seen:
        yield f"number {list(seen).index(id(value))} again"
    else:
        seen[id(value)] = value
        yield from _definition(value, seen)


def _definition(value: Any, seen: dict[int, Any]) -> Iterator[str]:
    """A function or a class."""
    yield value.__name__
    parts = (getattr(value, "__module__", None) or "builtins").split(".")
    is_aggregate = hasattr(value, "__aggregate_fields__")  # its class is made by a library
    if {parts[0], ".".join(parts[:2])} & _LIBRARIES and not is_aggregate:
        return
    if isinstance(value, type):
        members = {name: each for name, each in vars(value).items() if name == "__init__" or name[:2] != "__"}
        yield from _describe((getattr(value, "__aggregate_fields__", ()), value.__bases__, members), seen)
        return
    plain = inspect.unwrap(getattr(value, "fn", value))
    try:
        function = value if isinstance(value, JitFunction) else JitFunction(plain)
        source = getattr(value, "src", function.src)
        names = sorted({name for node in ast.walk(ast.parse(source)) if (name := _dotted_name(node))})
    except (CompileError, SyntaxError, TypeError, ValueError):  # a lambda, or something with no source
        if code := getattr(plain, "__code__", None):
            yield from _describe((code.co_code, code.co_consts, code.co_names), seen)
        return
    yield source
    yield from _describe([parameter.default for parameter in function.params], seen)
    local = getattr(getattr(plain, "__code__", None), "co_varnames", ())
    for first, *rest in names:
        with suppress(KeyError, AttributeError):
            found = function.lookup(first)
            if first not in local or _is_constexpr(found):  # a kernel may read a global, then assign to its name
                yield from _describe(reduce(getattr, rest, found), seen)


def _dotted_name(node: ast.AST) -> tuple[str, ...]:
    if isinstance(node, ast.Attribute) and (owner := _dotted_name(node.value)):
        return *owner, node.attr
    return (node.id,) if isinstance(node, ast.Name) else ()


def _is_constexpr(value: Any) -> bool:
    return type(value).__name__ == "constexpr"
