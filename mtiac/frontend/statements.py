"""Runs a jit function's statements: assignments, branches, loops and returns."""

import ast
import functools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import mtiac.language as tl
from mtiac.frontend import loops
from mtiac.frontend.emitter import Fork
from mtiac.frontend.expressions import Expressions, as_condition, as_runtime
from mtiac.frontend.merging import UNUSED, iterated, merge, mismatch, reassigned, same_tensors, same_type
from mtiac.language.program import Bounds
from mtiac.language.values import Record, tensors_in
from mtiac.target.errors import CompileError, SourcePosition

Step = Callable[[], None]
Scope = dict[str, Any]
# A variable that is plainly assigned one of these has no type yet, so both arms of an `if` together may give it one.
_Placeholder = tl.dtype | None

# The IR has no early exit, so two hidden variables say whether the function has returned, and with what.
_RETURNED, _RESULT = "<returned>", "<result>"


@functools.lru_cache(maxsize=1024)
def _parse(source: str) -> ast.FunctionDef:
    definition = ast.parse(source).body[0]
    assert isinstance(definition, ast.FunctionDef)
    return definition


def _inside(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (each for node in nodes for each in ast.walk(node))


def _assigned(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.id for each in _inside(nodes) if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}


def _agreed(node: ast.If, arms: list[Scope]) -> Scope:
    """Takes from both arms the variables that they plainly assign one value. Its compile-time part gets out too."""
    first, second = arms
    in_body, in_else = (
        _assigned(each for each in _inside(statements) if isinstance(each, ast.Assign | ast.AugAssign))
        for statements in (node.body, node.orelse)
    )
    agreed = {}
    for name in [name for name in first if name in second and name in in_body & in_else]:
        if same_tensors(first[name], second[name]):
            if same_type(first[name], second[name]):
                agreed[name], _ = first.pop(name), second.pop(name)
            elif tensors_in(first[name]):
                raise mismatch(first[name], second[name], f"`{name}`")
    return agreed


def _settle(node: ast.If, before: Scope, arms: list[Scope], placeholders: set[str]) -> None:
    """Hold both arms of a run-time `if` to Triton's rules for variables, which bind an arm that returns too."""
    for arm, other, statements in zip(arms, arms[::-1], (node.orelse, node.body), strict=True):
        set_by_other = _assigned(statements)
        for name in [name for name in arm if name not in (_RETURNED, _RESULT)]:
            if name in before and not (name in placeholders and isinstance(before[name], _Placeholder)):
                arm[name] = reassigned(name, before[name], arm[name], "`if`")
            elif name not in set_by_other:
                if name in before:
                    arm[name] = before[name]
                else:
                    del arm[name]
            elif tensors_in(arm[name]) and tensors_in(other.get(name)) and not same_type(arm[name], other[name]):
                raise mismatch(arm[name], other[name], f"`{name}`")


def _join(fork: Fork, before: Scope, arms: list[Scope]) -> Scope:
    """The variables after a run-time `if`, from those at the end of each arm."""
    first, second = arms
    after = {name: merge(fork, first[name], second[name], "the result") for name in (_RETURNED, _RESULT)}
    going_on = [arm for arm in arms if arm[_RETURNED] is not True]
    shared = [name for name in going_on[0] if name in going_on[-1] and name not in after] if going_on else []
    for name in shared:
        values = [UNUSED if arm[_RETURNED] is True else arm[name] for arm in arms]
        if name in before and all(each is UNUSED or each is before[name] for each in values):
            after[name] = before[name]
            continue
        if len(going_on) == 2 and not all(map(tensors_in, values)):
            continue  # a new compile-time value belongs to its arm
        after[name] = merge(fork, values[0], values[1], f"`{name}`")
    return after


class Body(Expressions):
    def definition(self) -> ast.FunctionDef:
        try:
            return _parse(self.function.src)
        except SyntaxError as error:
            hint = "indent all of its lines, those inside strings too, at least as far as its `def`"
            position = SourcePosition(self.function.file, self.function.line)
            raise CompileError(f"cannot parse `{self.function.name}`: {error.msg}", [position], hint) from None

    def run(self, arguments: Scope) -> Any:
        """Inline the function, and give its result."""
        self.scope = {**arguments, _RETURNED: False, _RESULT: UNUSED}
        self._loop_depth = 0
        self._declared_constexpr: set[str] = set()
        self._placeholders: set[str] = set()
        definition = self.definition()
        with self.at(definition):
            self._run_steps(deque([*self._steps(definition.body), lambda: self.scope.update({_RETURNED: True})]))
        return None if self.scope[_RESULT] is UNUSED else self.scope[_RESULT]

    def _steps(self, statements: Iterable[ast.stmt]) -> list[Step]:
        return [functools.partial(self.visit, each) for each in statements]

    def _block(self, statements: Iterable[ast.stmt]) -> None:
        self._run_steps(deque(self._steps(statements)))

    def _run_steps(self, steps: deque[Step]) -> None:
        while steps and self.scope[_RETURNED] is False:
            steps.popleft()()
        if steps and self.scope[_RETURNED] is True:  # Triton would judge the variables after the steps left out
            self.scope = {name: self.scope[name] for name in (_RETURNED, _RESULT)}
        elif steps and isinstance(self.scope[_RETURNED], tl.tensor):

            def resume() -> None:
                self.scope.update({_RETURNED: False, _RESULT: UNUSED})
                self._run_steps(steps)

            self._branch(~self.scope[_RETURNED], resume, lambda: self.scope.update({_RETURNED: True}))

    def _branch(self, condition: tl.tensor, *arms: Step, node: ast.If | None = None) -> None:
        fork, before, scopes = Fork(condition), self.scope, []
        for index, arm in enumerate(arms):
            self.scope = dict(before)
            with fork.arm(index):
                arm()
            scopes.append(self.scope)
        agreed = _agreed(node, scopes) if node else {}
        if node:
            _settle(node, before, scopes, self._placeholders)
        self.scope = _join(fork, before, scopes) | agreed
        fork.close()
        self.define({name: value for name, value in self.scope.items() if value is not before.get(name)})

    def visit_If(self, node: ast.If) -> None:
        with self.at(node.test):
            condition = as_condition(self.visit(node.test))
        if isinstance(condition, tl.tensor):
            self._branch(condition, lambda: self._block(node.body), lambda: self._block(node.orelse), node=node)
        else:
            self._block(node.body if condition else node.orelse)

    def visit_With(self, node: ast.With) -> None:
        item, *more = node.items
        hint = self.visit(item.context_expr)
        if more or item.optional_vars or not isinstance(hint, tl.mtia.on_core):
            raise CompileError("the only `with` statement in a kernel is `with tl.mtia.on_core(...):`")
        outer, self.core = self.core, int(hint.core)
        self._block(node.body)
        self.core = outer

    def visit_Return(self, node: ast.Return) -> None:
        if self._loop_depth:
            raise CompileError("cannot `return` from inside a loop", hint="use a `while` loop that tests a flag")
        result = self.visit(node.value)
        self.scope.update({_RETURNED: True, _RESULT: result})

    def _carried(self, node: ast.For | ast.While) -> list[str]:
        """The existing variables that the loop may assign."""
        if node.orelse:
            raise CompileError("a loop cannot have an `else` in a kernel")
        assigned = _assigned(node.body)
        return [name for name in self.scope if name in assigned]

    def _iterate(self, statements: list[ast.stmt], carried: Scope, own: Scope) -> tuple[Any, ...]:
        """Translate a loop's body, and give the carried variables' next values."""
        outer, self.scope = self.scope, dict(self.scope)
        self.define(carried | own)
        self._loop_depth += 1
        self._block(statements)
        self._loop_depth -= 1
        inner, self.scope = self.scope, outer
        return tuple(iterated(name, old, inner[name]) for name, old in carried.items())

    def visit_While(self, node: ast.While) -> None:
        carried = self._carried(node)

        def named(state: tuple[Any, ...]) -> Scope:
            return dict(zip(carried, state, strict=True))

        def test(state: tuple[Any, ...]) -> tl.tensor:
            outer, self.scope = self.scope, dict(self.scope)
            self.define(named(state))
            with self.at(node.test):
                condition = as_condition(self.visit(node.test))
                if condition is True:
                    raise CompileError("this loop never ends", hint="test a variable that the body changes")
                if _assigned(each for each in ast.walk(node.test) if isinstance(each, ast.NamedExpr)) & set(outer):
                    hint = "assign before the loop and in it"
                    raise CompileError("a loop's condition cannot assign to an existing variable", hint=hint)
            self.scope = outer
            return tl.to_tensor(condition)

        initial = tuple(self.scope[name] for name in carried)
        final = self.emitter.repeat_while(initial, test, lambda state: self._iterate(node.body, named(state), {}))
        self.define(named(final))

    def visit_For(self, node: ast.For) -> None:
        bounds = self.visit(node.iter)
        if not isinstance(bounds, Bounds) or not isinstance(node.target, ast.Name):
            raise CompileError("a `for` loop takes one variable over `range`, `tl.range` or `tl.static_range`")
        target = node.target.id
        carried = [name for name in self._carried(node) if name != target]
        if isinstance(bounds, tl.static_range):
            self._unroll(node, target, bounds)
            return
        limits, variable = loops.counted(bounds)
        # Triton leaves the variable undefined after the loop. If it existed before, it ends as it would in Python.
        if isinstance(self.scope.get(target), tl.tensor) and self.scope[target].type == loops.variable_type(bounds):
            carried.append(target)

        def body(counter: tl.tensor, state: tuple[Any, ...]) -> tuple[Any, ...]:
            return self._iterate(node.body, dict(zip(carried, state, strict=True)), {target: variable(counter)})

        final = self.emitter.repeat_for(limits, tuple(self.scope[name] for name in carried), body)
        self.define(dict(zip(carried, final, strict=True)))

    def _unroll(self, node: ast.For, target: str, bounds: Bounds) -> None:
        start, end, step = bounds.start, bounds.end, bounds.step
        if not (isinstance(start, int) and isinstance(end, int) and isinstance(step, int)):
            raise CompileError("the bounds of `static_range` must be compile-time integers", hint="use `range`")

        def iteration(index: int) -> None:
            next(pace)
            self.scope[target] = index
            self._block(node.body)

        steps: deque[Step] = deque()
        for index in range(start, end, step):
            self.emitter.spend()
            steps.append(functools.partial(iteration, index))
        pace = self.emitter.unrolling(len(steps))
        self._run_steps(steps)

    def _stored(self, name: str, value: Any) -> Any:
        """What a variable holds when it is assigned `value`."""
        if name in self._declared_constexpr:
            self._declared_constexpr.remove(name)
            return value
        value = as_runtime(value)
        if isinstance(value, _Placeholder):
            self._placeholders.add(name)
        if not isinstance(value, tl.tensor | tl.dtype | Record | Bounds | tuple | None):
            hint = f"write `{name}: tl.constexpr = ...`"
            raise CompileError(f"{value!r} can only be held by a compile-time variable", hint=hint)
        return value

    def visit_Assign(self, node: ast.Assign) -> None:
        if len(node.targets) > 1:
            raise CompileError("chained assignment is not supported in a kernel", hint="assign one at a time")
        self.bind(node.targets[0], self.visit(node.value), self._stored)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        self.bind(node.target, self.operate(node.op, self.visit(node.target), self.visit(node.value)), self._stored)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        value = self.visit(node.value)
        if isinstance(node.target, ast.Name) and self.visit(node.annotation) is tl.constexpr:
            if node.target.id in self.scope and node.value is not None:
                raise CompileError(f"`{node.target.id}` is already defined, so it cannot be declared constexpr")
            self._declared_constexpr.add(node.target.id)
        if node.value is not None:
            self.bind(node.target, value, self._stored)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        self.bind(node.target, self.visit(node.value), self._stored)
        return self.scope[node.target.id]

    def visit_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Call):
            self.visit(node.value)
            return
        function = self.visit(node.value.func)
        if reason := getattr(function, "_must_use_result", False):
            hint = reason if isinstance(reason, str) else ""
            raise CompileError(f"the result of `{ast.unparse(node.value.func)}` is not used", hint=hint)
        self.call(function, node.value)

    def visit_Assert(self, node: ast.Assert) -> None:
        tl.device_assert(self.visit(node.test), self.visit(node.msg) or ast.unparse(node.test))

    def visit_Pass(self, node: ast.Pass) -> None:
        pass
