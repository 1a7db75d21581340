"""Finds a kernel in a file and defines it, running only the statements that it depends on."""

import ast
import codecs
import copy
import os
import symtable
import sys
from collections.abc import Iterator, Sequence
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from mtiac.target.errors import CompileError, MtiacError, SourcePosition, did_you_mean

PACKAGES = ("triton", "mtiac")
_PYTHON_FRAMES = 10_000  # a walk over a long sum, as generated kernels have, takes a few for each term


class KernelFile:
    def __init__(self, path: str) -> None:
        self.path, self._file = path, os.path.abspath(path)
        self._tree = _parse(path)
        self._origins = dict(_import_origins(self._tree))
        self._definitions = {name: node for node in ast.walk(self._tree) if (name := self._kernel_name(node))}

    def choose(self, wanted: str | None) -> str:
        """The kernel with that name, or else the one jit function that no other calls."""
        if wanted in self._definitions or wanted in self._origins:
            return str(wanted)
        called = {name for own, node in self._definitions.items() for name in _mentions(node) if name != own}
        kernels = [name for name in self._definitions if name not in called] or list(self._definitions)
        if not kernels:
            raise CompileError(f"{self.path} defines no kernel", hint="put @triton.jit or @mtiac.jit above a function")
        if wanted:
            advice = did_you_mean(wanted, self._definitions) or f"its kernels are {', '.join(kernels)}"
            raise CompileError(f"{self.path} has no kernel named {wanted}", hint=advice)
        if len(kernels) > 1:
            raise CompileError(f"{self.path} has several kernels", hint=f"choose one with -k: {', '.join(kernels)}")
        return kernels[0]

    def define(self, name: str, decorated: bool = False) -> Any:
        """The jit function, or with `decorated` whatever autotune and other decorators above `jit` make of it."""
        statements = self._tree.body
        if target := self._definitions.get(name):
            statements = _hoisted(statements, target)
            if isinstance(target, ast.FunctionDef) and not decorated:
                bare = copy.copy(target)
                bare.decorator_list = target.decorator_list[
                    list(map(self._is_jit, target.decorator_list)).index(True) :
                ]
                statements = [bare if each is target else each for each in statements]
        module = ModuleType(Path(self.path).stem.replace(".", "_"))
        module.__file__, module.__package__ = self._file, _enter_package(Path(self._file).parent)
        sys.modules.setdefault(module.__name__, module)  # dataclasses look their module up
        code = compile(ast.Module(self._slice(statements, name), []), self._file, "exec", dont_inherit=True)
        exec(code, vars(module))
        return vars(module).get(name)

    def _slice(self, statements: list[ast.stmt], name: str) -> list[ast.stmt]:
        needed = {name}
        while True:
            kept = self._affecting(statements, needed)
            mentioned = {name for statement in kept for name in _reads(statement)}
            if mentioned <= needed:
                return kept
            needed |= mentioned

    def _affecting(self, statements: Sequence[ast.stmt], names: set[str]) -> list[ast.stmt]:
        """The statements that set or change any of the names. Branches keep only such statements of their own."""
        kept: list[ast.stmt] = []
        for statement in statements:
            if isinstance(statement, ast.If | ast.Try):
                if not _is_main_guard(statement) and (pruned := self._pruned(statement, names)):
                    kept.append(pruned)
            elif _is_preamble(statement) or names & self._writes(statement):
                kept.append(statement)
        return kept

    def _pruned(self, statement: ast.If | ast.Try, names: set[str]) -> ast.stmt | None:
        pruned = copy.deepcopy(statement)
        blocks = [pruned.body, pruned.orelse]
        if isinstance(pruned, ast.Try):
            blocks += [pruned.finalbody, *(handler.body for handler in pruned.handlers)]
        kept = [self._affecting(block, names) for block in blocks]
        for block, own in zip(blocks, kept, strict=True):
            block[:] = own or [ast.copy_location(ast.Pass(), each) for each in block[:1]]
        return pruned if any(kept) else None

    def _writes(self, statement: ast.stmt) -> set[str]:
        """The names that a statement binds, and the variables that it changes as in `a[0] = 1` or `a.append(1)`."""
        table = _symbols(statement)
        names = {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()}
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
            for node in ast.walk(statement):
                if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
                    names.add(_root(node))
                elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
                    is_method = isinstance(call.func, ast.Attribute) and _root(call.func) not in self._definitions
                    names |= {_root(call.func)} - self._origins.keys() if is_method else set()
        return names

    def _kernel_name(self, node: ast.AST) -> str | None:
        match node:
            case ast.FunctionDef(name=name, decorator_list=decorators) if any(map(self._is_jit, decorators)):
                return name
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=maker, args=[_])) if self._is_jit(maker):
                return name
        return None

    def _is_jit(self, decorator: ast.expr) -> bool:
        first, *rest = ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator).split(".")
        parts = [*self._origins.get(first, first).split("."), *rest]
        return parts[-1] == "jit" and (len(parts) == 1 or any(package in parts for package in PACKAGES))


def _parse(path: str) -> ast.Module:
    if not os.path.isfile(path):
        raise CompileError(f"{path} is not a regular file", hint="save the kernel to one, since it is read twice")
    source = _read(path)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _PYTHON_FRAMES))
    try:
        tree = ast.parse(source, os.path.abspath(path))
        compile(tree, os.path.abspath(path), "exec", dont_inherit=True)
    except SyntaxError as error:
        raise CompileError(error.msg, [SourcePosition(path, error.lineno or 1, error.offset or 0)]) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise MtiacError(f"cannot read {path} as Python: {error or 'it is nested too deeply'}") from None
    return tree


def _read(path: str) -> str:
    data, hint = Path(path).read_bytes(), "Python reads UTF-8, unless a coding line says otherwise; save it as UTF-8"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CompileError(f"{path} is in UTF-16", hint=hint)
    try:
        source = decode_source(data)
    except UnicodeDecodeError as error:
        place = SourcePosition(path, data.count(b"\n", 0, error.start) + 1)
        raise CompileError(f"the byte {data[error.start]:#x} is not {error.encoding}", [place], hint) from None
    except (SyntaxError, LookupError) as error:
        raise CompileError(str(error), [SourcePosition(path, 1)], hint) from None
    if "\0" in source:
        place = SourcePosition(path, source.count("\n", 0, source.index("\0")) + 1)
        raise CompileError("this line has a NUL byte, which Python's source cannot", [place])
    return source


def _enter_package(folder: Path) -> str:
    """The name of the package that a folder is, if any, after making it importable."""
    names: list[str] = []
    while (folder / "__init__.py").is_file() and folder.name:
        names.insert(0, folder.name)
        folder = folder.parent
    if names and str(folder) not in sys.path:
        sys.path.append(str(folder))
    return ".".join(names)


def _import_origins(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Each imported name, with the dotted name of what it stands for."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)
        elif isinstance(node, ast.ImportFrom):
            yield from ((alias.asname or alias.name, f"{node.module}.{alias.name}") for alias in node.names)


def _hoisted(statements: Sequence[ast.stmt], target: ast.AST) -> list[ast.stmt]:
    """The statements, with each function, class or branch around `target` replaced by the block that holds it."""
    result: list[ast.stmt] = []
    for statement in statements:
        if statement is target or not _holds(statement, target):
            result.append(statement)
            continue
        blocks = [
            value for node in ast.walk(statement) for _, value in ast.iter_fields(node) if isinstance(value, list)
        ]
        block = next(each for each in blocks if any(isinstance(n, ast.stmt) and _holds(n, target) for n in each))
        result += _hoisted(block, target)
    return result


def _holds(node: ast.AST, target: ast.AST) -> bool:
    return any(each is target for each in ast.walk(node))


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "'__main__'" in ast.unparse(statement.test)


def _is_preamble(statement: ast.stmt) -> bool:
    """Whether the statement may matter though it names nothing that the kernel uses."""
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__" or statement.names[0].name == "*"
    return isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign) and ast.unparse(statement).startswith(
        "sys.path"
    )


def _symbols(statement: ast.stmt) -> symtable.SymbolTable:
    return symtable.symtable(ast.unparse(statement), "<statement>", "exec")


def _reads(statement: ast.stmt) -> set[str]:
    """The globals that a statement or the functions in it may read."""
    names, tables = set(), [_symbols(statement)]
    while tables:
        table = tables.pop()
        names |= {each.get_name() for each in table.get_symbols() if each.is_referenced() and each.is_global()}
        tables += table.get_children()
    return names


def _mentions(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
