"""Finds a kernel in a file and defines it, running only the statements that it depends on."""

import ast
import copy
import os
import sys
from collections.abc import Iterator, Sequence
from importlib.util import decode_source
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from mtiac.cli.effects import PACKAGES, Effects, import_origins
from mtiac.cli.slicing import Slice, is_main_guard
from mtiac.target.errors import CompileError, MtiacError, SourcePosition, did_you_mean
from mtiac.target.files import UTF16_MARKS

_UNCHANGING = (int, float, str, bytes, tuple, frozenset, type, FunctionType, ModuleType, type(None))
_PYTHON_FRAMES = 10_000  # a walk over a long sum, as generated kernels have, takes a few for each term


class KernelFile:
    def __init__(self, path: str) -> None:
        self.path, self._file = path, os.path.abspath(path)
        self._tree = _parse(path)
        self._origins = dict(import_origins(self._tree))
        self._definitions = {name: node for node in ast.walk(self._tree) if (name := self._kernel_name(node))}
        self._effects = Effects(self._tree, Path(self._file).parent, self._origins, self._definitions)
        self.doubts: list[tuple[int, str]] = []  # lines on which `define` may have parted from a run, and how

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
        statements = self._statements(name, decorated)
        chosen, least = (Slice(statements, name, self._effects, setups) for setups in (True, False))
        try:
            variables = self._run(chosen.kept)
        except (Exception, SystemExit):
            if list(map(ast.dump, chosen.kept)) == list(map(ast.dump, least.kept)):
                raise
            variables = self._run((chosen := least).kept)  # a setup call may need a GPU
        if not decorated:
            mutable = {each for each in chosen.needed if _is_mutable(variables.get(each))}
            self.doubts = [(each.lineno, "this line was not run") for each in chosen.doubtful(mutable)]
            self.doubts += [
                (each.lineno, "this line was run, and may follow the launch") for each in chosen.changed_late()
            ]
            self.doubts += self._lost_by_hoisting(name, chosen.needed & variables.keys())
        return variables.get(name)

    def set_by_decorators(self, name: str) -> dict[str, int]:
        """The parameters to which the decorators above `jit` seem to give values, each with its line."""
        if not isinstance(target := self._definitions.get(name), ast.FunctionDef):
            return {}
        whole = Slice(self._statements(name, decorated=True), name, self._effects, setups=False).kept
        nodes = [node for each in whole for node in ast.walk(each)] * (not self._is_jit(target.decorator_list[0]))
        keys = [key for node in nodes if isinstance(node, ast.Dict) for key in node.keys]
        calls = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "dict"]
        found = {str(key.value): key.lineno for key in keys if isinstance(key, ast.Constant)}
        return found | {str(each.arg): each.lineno for call in calls for each in call.keywords}

    def _statements(self, name: str, decorated: bool) -> list[ast.stmt]:
        tree = copy.deepcopy(self._tree)
        versions = [node for node in ast.walk(tree) if self._kernel_name(node) == name]
        for each in versions:
            if isinstance(each, ast.FunctionDef) and not decorated:
                del each.decorator_list[: list(map(self._is_jit, each.decorator_list)).index(True)]
        # Where the branches of the file itself choose among versions, they are left to choose.
        if not versions or (len(versions) > 1 and set(versions) <= set(_unscoped(tree.body))):
            return tree.body
        return _hoisted(tree.body, versions[-1])

    def _lost_by_hoisting(self, name: str, used: set[str]) -> Iterator[tuple[int, str]]:
        """The kernel is defined as if the functions and loops around it were not there."""
        if not (target := self._definitions.get(name)):
            return
        versions = [node for node in ast.walk(self._tree) if self._kernel_name(node) == name]
        if not set(versions) <= set(_unscoped(self._tree.body)):
            yield from (
                (each.lineno, f"this other {name} was passed over")
                for each in versions[:-1]
                if isinstance(each, ast.stmt)
            )
        for node in ast.walk(self._tree):
            if isinstance(node, ast.FunctionDef | ast.For) and node is not target and _holds(node, target):
                for each in sorted(used & self._shadowed(node)):
                    yield node.lineno, f"the file's own {each} was taken for the one here"

    def _shadowed(self, scope: ast.FunctionDef | ast.For) -> set[str]:
        """Its parameters or its loop's variables, and those of its own variables that the file sets further down."""
        heading = ast.walk(scope.args if isinstance(scope, ast.FunctionDef) else scope.target)
        later = [
            each
            for each in self._tree.body
            if each.lineno > scope.lineno and isinstance(each, ast.Assign | ast.AnnAssign)
        ]
        inside, outside = (
            {name for each in block for name in self._effects.writes(each)} for block in (scope.body, later)
        )
        return {getattr(each, "arg", None) or getattr(each, "id", "") for each in heading} | (inside & outside)

    def _run(self, statements: list[ast.stmt]) -> dict[str, Any]:
        module = ModuleType(Path(self.path).stem.replace(".", "_"))
        module.__file__, module.__package__ = self._file, _enter_package(Path(self._file).parent)
        sys.modules.setdefault(module.__name__, module)  # dataclasses look their module up
        exec(compile(ast.Module(statements, []), self._file, "exec", dont_inherit=True), vars(module))
        return vars(module)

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
    before, nul, _ = (source := _read(path)).partition("\0")
    if nul:
        raise CompileError(
            "this line has a NUL byte, which Python's source cannot", [SourcePosition(path, before.count("\n") + 1)]
        )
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
    """As Python reads it, since Python is to run it."""
    data, hint = Path(path).read_bytes(), "Python reads UTF-8, unless a coding line says otherwise; save it as UTF-8"
    try:
        return decode_source(data)
    except UnicodeDecodeError as error:
        line, problem = (
            data.count(b"\n", 0, error.start) + 1,
            f"the byte {data[error.start]:#x} is not {error.encoding}",
        )
    except (SyntaxError, LookupError) as error:
        line, problem = 1, f"{path} is in UTF-16" if data.startswith(UTF16_MARKS) else str(error)
    raise CompileError(problem, [SourcePosition(path, line)], hint)


def _enter_package(folder: Path) -> str:
    """The name of the package that a folder is, if any, after making it importable."""
    names: list[str] = []
    while (folder / "__init__.py").is_file() and folder.name:
        names.insert(0, folder.name)
        folder = folder.parent
    if names and str(folder) not in sys.path:
        sys.path.append(str(folder))
    return ".".join(names)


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


def _unscoped(statements: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The statements, and those in their branches but for the main guard's."""
    for each in statements:
        yield each
        if isinstance(each, ast.Try | ast.ExceptHandler) or (isinstance(each, ast.If) and not is_main_guard(each)):
            yield from _unscoped(list(ast.iter_child_nodes(each)))


def _is_mutable(value: object) -> bool:
    return not isinstance(value, _UNCHANGING) and type(value).__module__.partition(".")[0] != "mtiac"


def _mentions(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
