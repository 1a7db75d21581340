"""Finds a function's syntax tree, and the names that it sees."""

import ast
import inspect
import linecache
from collections import ChainMap
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from mtiac.sim.native.compiler.expressions import Scope
from mtiac.sim.native.kinds import Type, Unsupported


@lru_cache(maxsize=128)
def _definitions(text: str) -> dict[int, ast.FunctionDef]:
    """By their first line."""
    tops = ast.parse(text).body
    nodes = [*tops, *(node for top in tops if isinstance(top, ast.ClassDef) for node in top.body)]
    return {
        min([node.lineno, *(each.lineno for each in node.decorator_list)]): node
        for node in nodes
        if isinstance(node, ast.FunctionDef)
    }


def read(function: Any, result: Type, bound: Mapping[Any, Type]) -> tuple[list[ast.stmt], Scope]:
    """Its body, and a scope with no variables yet."""
    file, names = function.__code__.co_filename, function.__globals__
    if hasattr(function, "write"):
        file, lines = f"<{function.__qualname__}, as generated>", [f"{line}\n" for line in function.write()]
        linecache.cache[file] = 0, None, lines, file  # so that an error can quote it
        body, names = (
            ast.parse("".join(lines), file).body,
            ChainMap(names, *(each.__dict__ for each in function.modules)),
        )
    elif node := _definitions("".join(linecache.getlines(file, names))).get(function.__code__.co_firstlineno):
        body = node.body[ast.get_docstring(node) is not None :]
    else:
        raise Unsupported(f"`{function.__qualname__}` is not defined at the top of a file or of a class")
    return body, Scope(file, names, result, bound, owner_of(function))


def owner_of(function: Any) -> type | None:
    """The class that defines it."""
    owner: type | None = function.__globals__.get(function.__qualname__.rpartition(".")[0])
    return owner


def parameter_names(function: Any) -> list[str]:
    code = inspect.unwrap(function).__code__
    return list(code.co_varnames[: code.co_argcount])
