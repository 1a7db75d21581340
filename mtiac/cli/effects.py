"""What a statement of a Python file reads, and what it may change, as far as its text shows."""

import ast
import builtins
import symtable
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

PACKAGES = ("triton", "mtiac")
# Stand among the names of variables, for state that has none.
SETTINGS, OWN_MODULES = "<the process's settings>", "<modules beside the file>"

_SETTINGS = ("os.environ", "os.putenv", "os.unsetenv", "sys.path", "sys.modules", "triton.knobs")
_REFLECTION = {"globals", "locals", "vars", "exec"}
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Effects:
    """`origins` has what each imported name stands for, and `kernels` the names of the file's jit functions."""

    def __init__(self, tree: ast.Module, folder: Path, origins: dict[str, str], kernels: Collection[str]) -> None:
        self._folder, self._origins, self._kernels = folder, origins, kernels
        self._definitions: defaultdict[str, list[ast.AST]] = defaultdict(list)
        for node in ast.walk(tree):
            if isinstance(node, _Function | ast.ClassDef) and node.name not in kernels:
                self._definitions[node.name].append(node)
        self._known = {*origins, *self._definitions, *kernels, *vars(builtins), *_stored(ast.walk(tree))}
        self._has_own_star = any(self._is_own(origin) for origin in origins.values() if origin.endswith(".*"))
        self.writes, self.changes = cache(self._writes), cache(self._changes)

    def _writes(self, statement: ast.stmt) -> set[str]:
        """The names that a statement binds, and the variables that it changes as in `a[0] = 1` or `a.append(1)`."""
        symbols = _symbols(statement).get_symbols()
        names = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
        is_definition = isinstance(statement, _Function | ast.ClassDef)
        return names if is_definition else names | self._mutated(ast.walk(statement))

    def _changes(self, statement: ast.stmt) -> set[str]:
        """The globals and settings that it changes in any way, or through the functions of this file that it calls."""
        return self._changed_in(self._reached(statement, _called))

    def may_change(self, statement: ast.stmt, names: set[str], mutable: set[str]) -> bool:
        """Whether it could change one of `names` unseen: by handing it on, by reflection or in another module."""
        pieces = self._reached(statement, _named)
        nodes = [node for piece in pieces for node in piece]
        mentioned = {node.id for node in nodes if isinstance(node, ast.Name)}
        homes = set(map(self._home, names)) - {"", *PACKAGES}
        touched = {self._home(_root(target)) for target in _targets(nodes)}
        touched |= {OWN_MODULES} & set(map(self._home, mentioned | self.writes(statement)))
        changed = self.writes(statement) | self._changed_in(pieces)
        return bool(changed & names or mentioned & (mutable | _REFLECTION) or touched & homes)

    def may_launch(self, statement: ast.stmt, kernel: str) -> bool:
        nodes = (node for piece in self._reached(statement, _called) for node in piece)
        return any(
            isinstance(node, ast.Name) and node.id == kernel and isinstance(node.ctx, ast.Load) for node in nodes
        )

    def _reached(self, statement: ast.stmt, uses: Callable[[list[ast.AST]], set[str]]) -> list[list[ast.AST]]:
        """The nodes that run with the statement, then those of each function or class that it leads to."""
        pieces, seen = [list(_run_now(statement))], set[str]()
        for piece in pieces:
            new = uses(piece) - seen
            seen |= new
            pieces += [list(ast.walk(each)) for name in new for each in self._definitions.get(name, ())]
        return pieces

    def _changed_in(self, pieces: list[list[ast.AST]]) -> set[str]:
        own, *functions = pieces
        names = self._mutated(own) | {name for node in own if isinstance(node, ast.Global) for name in node.names}
        for nodes in functions:
            shared = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
            names |= (shared & _stored(nodes)) | (self._mutated(nodes) - (_stored(nodes) - shared))
        targets = (self._dotted(target) for nodes in pieces for target in _targets(nodes))
        return names | {SETTINGS for each in targets if each.startswith(_SETTINGS)}

    def _mutated(self, nodes: Iterable[ast.AST]) -> set[str]:
        """A call of a module's function, or of a kernel's method, is no change to it."""
        names = set()
        for target in _targets(nodes):
            is_call = isinstance(getattr(target, "ctx", None), ast.Load)
            if not (is_call and (isinstance(target, ast.Name) or _root(target) in (*self._origins, *self._kernels))):
                names.add(_root(target))
        return names

    def _dotted(self, target: ast.expr) -> str:
        root = _root(target)
        return self._origins[root] + ast.unparse(target).removeprefix(root) if root in self._origins else ""

    def _home(self, name: str) -> str:
        """The package that a name was imported from, if any. Modules beside the file count as one."""
        if name not in self._origins:
            return OWN_MODULES if self._has_own_star and name not in self._known else ""
        return OWN_MODULES if self._is_own(self._origins[name]) else self._origins[name].partition(".")[0]

    def _is_own(self, origin: str) -> bool:
        top = origin.partition(".")[0]
        is_beside = (self._folder / f"{top}.py").exists() or (self._folder / top).is_dir()
        return top not in PACKAGES and (is_beside or top == self._folder.name)


def reads(statement: ast.stmt) -> set[str]:
    """The globals that a statement or the functions in it may read."""
    names, tables = set(), [_symbols(statement)]
    while tables:
        table = tables.pop()
        names |= {each.get_name() for each in table.get_symbols() if each.is_referenced() and each.is_global()}
        tables += table.get_children()
    return names


def import_origins(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Each imported name, with the dotted name of what it stands for. That of a relative import starts with a dot."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (top, top)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                origin = f"{'.' * node.level}{node.module or ''}.{alias.name}"
                yield origin if alias.name == "*" else alias.asname or alias.name, origin


def _symbols(statement: ast.stmt) -> symtable.SymbolTable:
    return symtable.symtable(ast.unparse(statement), "<statement>", "exec")


def _run_now(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, less the bodies of the functions that it defines."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += [*node.decorator_list, node.args] if isinstance(node, _Function) else ast.iter_child_nodes(node)


def _targets(nodes: Iterable[ast.AST]) -> Iterator[ast.expr]:
    """What is stored into, and what is called for its effect alone."""
    for node in nodes:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                yield node
            case ast.Call(func=ast.Name(id="setattr" | "delattr"), args=[owner, *_]):
                yield ast.Attribute(owner, "any", ast.Store())
            case ast.Expr(value=ast.Call(func=ast.Attribute() | ast.Name() as function)):
                yield function


def _stored(nodes: Iterable[ast.AST]) -> set[str]:
    names = set()
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name) | ast.FunctionDef(name=name):
                names.add(name)
            case ast.alias():
                names.add(node.asname or node.name)
    return names


def _named(nodes: Iterable[ast.AST]) -> set[str]:
    """A method goes by its own name, whatever its object."""
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes}


def _called(nodes: list[ast.AST]) -> set[str]:
    decorators = [each for node in nodes for each in getattr(node, "decorator_list", ())]
    return _named([*decorators, *(node.func for node in nodes if isinstance(node, ast.Call))])


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
