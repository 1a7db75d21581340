"""The variables that a function's text names, each with the attributes that it takes of them."""

import ast
import dis
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from types import CodeType

from mtiac.language.functions import source_of
from mtiac.target.errors import CompileError

Dotted = tuple[str, ...]


@dataclass(frozen=True)
class Mentions:
    text: str
    names: tuple[tuple[Dotted, bool], ...] = ()  # sorted; true if it is used itself, and not only for an attribute
    imports: tuple[Dotted, ...] = ()  # each module that the function imports, with any name taken from it


@lru_cache(maxsize=4096)
def mentions_in_source(source: str) -> Mentions:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return Mentions(source)
    owners = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    whole = {_dotted(node) for node in nodes if node not in owners}
    names = sorted({name for node in nodes if (name := _dotted(node))})
    imports: list[Dotted] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            imports += [(each.name,) for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [(node.module or "", each.name) for each in node.names]
    return Mentions(source, tuple((name, name in whole) for name in names), tuple(imports))


@lru_cache(maxsize=4096)
def mentions_in_code(code: CodeType, file: str) -> Mentions:
    """Of plain Python, which may have no source, or one edited since. Code from two files may compare equal."""
    try:
        written = mentions_in_source(source_of(code))
    except CompileError:
        written = Mentions(ascii([_bytecode(each) for each in _nested(code)]))
    loads = [each for inner in _nested(code) for each in dis.get_instructions(inner)]
    read = {*code.co_freevars, *(each.argval for each in loads if each.opname == "LOAD_GLOBAL")}
    unwritten = sorted(read - {name[0] for name, _ in written.names})
    imports = written.imports or tuple((each.argval,) for each in loads if each.opname == "IMPORT_NAME")
    return replace(written, names=(*written.names, *(((name,), True) for name in unwritten)), imports=imports)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _bytecode(code: CodeType) -> tuple[object, ...]:
    return code.co_code, [each for each in code.co_consts if not isinstance(each, CodeType)], code.co_names


def _dotted(node: ast.AST) -> Dotted:
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return *owner, node.attr
    return (node.id,) if isinstance(node, ast.Name) else ()
