"""Chooses the statements of a file that a kernel depends on, and finds those of the rest that might matter."""

import ast
import copy
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import dropwhile

from mtiac.cli.effects import SETTINGS, Effects, reads


class Slice:
    """`kept` defines the kernel. With `setups` it also has the calls and settings that change what the kernel reads."""

    def __init__(self, statements: Sequence[ast.stmt], kernel: str, effects: Effects, setups: bool) -> None:
        self._effects, self._reads = effects, cache(reads)
        self._statements = _until_launch(statements, kernel)
        leaves = list(_leaves(self._statements))
        # Whether these come before the launch cannot be told.
        self._late = set(dropwhile(lambda each: not effects.may_launch(each, kernel), leaves))
        self._setups = set(leaves) - self._late if setups else set()
        self.needed = {kernel, SETTINGS}
        while True:
            self.kept = self._affecting(self._statements)
            if (mentioned := {name for each in self.kept for name in self._reads(each)}) <= self.needed:
                break
            self.needed |= mentioned

    def doubtful(self, mutable: set[str]) -> list[ast.stmt]:
        """The statements left out that could change the kernel. `mutable` are the needed names with such values."""
        kept = {(each.lineno, each.col_offset) for each in _leaves(self.kept) if not isinstance(each, ast.Pass)}
        skipped = [each for each in _leaves(self._statements) if (each.lineno, each.col_offset) not in kept]
        return [each for each in skipped if self._effects.may_change(each, self.needed, mutable)]

    def changed_late(self) -> Iterator[ast.stmt]:
        """The kept statements that change a needed name again, when the kernel may have been launched already."""
        bound: set[str] = set()
        for statement in _leaves(self.kept):
            written = self.needed & self._effects.writes(statement)
            if statement in self._late and written & bound and not isinstance(statement, ast.Import | ast.ImportFrom):
                yield statement
            bound |= written

    def _affecting(self, statements: Sequence[ast.stmt]) -> list[ast.stmt]:
        """The statements that set or change any needed name. Branches keep only such statements of their own."""
        kept: list[ast.stmt] = []
        for statement in statements:
            if isinstance(statement, ast.If | ast.Try):
                if not is_main_guard(statement) and (pruned := self._pruned(statement)):
                    kept.append(pruned)
            elif self._is_needed(statement):
                kept.append(statement)
        return kept

    def _is_needed(self, statement: ast.stmt) -> bool:
        is_setup = statement in self._setups and self.needed & self._effects.changes(statement)
        return bool(is_setup or _is_preamble(statement) or self.needed & self._effects.writes(statement))

    def _pruned(self, statement: ast.If | ast.Try) -> ast.stmt | None:
        pruned, is_needed = copy.copy(statement), False
        if isinstance(pruned, ast.Try):
            pruned.handlers = list(map(copy.copy, pruned.handlers))
        for owner, field in _blocks(pruned):
            own = self._affecting(block := getattr(owner, field))
            setattr(owner, field, own or [ast.copy_location(ast.Pass(), each) for each in block[:1]])
            is_needed |= bool(own)
        return pruned if is_needed else None


def is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "'__main__'" in ast.unparse(statement.test)


def _blocks(statement: ast.If | ast.Try) -> list[tuple[ast.AST, str]]:
    if isinstance(statement, ast.If):
        return [(statement, "body"), (statement, "orelse")]
    handlers = [(each, "body") for each in statement.handlers]
    return [(statement, "body"), *handlers, (statement, "orelse"), (statement, "finalbody")]


def _leaves(statements: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements in order, with each branch opened up into its condition and its own."""
    for statement in statements:
        if isinstance(statement, ast.If):
            yield ast.copy_location(ast.Assert(statement.test, None), statement)
        if isinstance(statement, ast.If | ast.Try):
            for owner, field in _blocks(statement):
                yield from _leaves(getattr(owner, field))
        else:
            yield statement


def _until_launch(statements: Sequence[ast.stmt], kernel: str) -> list[ast.stmt]:
    """Nothing after a launch that is sure to happen can change the kernel of that launch."""
    before: list[ast.stmt] = []
    for statement in statements:
        match statement:
            case ast.Expr(value=value) | ast.Assign(value=value) if _is_launch(value, kernel):
                break
            case ast.If() if is_main_guard(statement):
                statement = copy.copy(statement)
                statement.body = _until_launch(statement.body, kernel)
        before.append(statement)
    return before


def _is_launch(value: ast.expr, kernel: str) -> bool:
    match value:
        case ast.Call(func=ast.Subscript(value=ast.Name(id=name))):
            return name == kernel
    return False


def _is_preamble(statement: ast.stmt) -> bool:
    """Whether the statement may matter though it names nothing that the kernel uses."""
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__" or statement.names[0].name == "*"
    is_simple = isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign)
    return is_simple and ast.unparse(statement).startswith("sys.path")
