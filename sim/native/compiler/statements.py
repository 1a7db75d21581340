"""Statements."""

import ast
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from mtiac.sim.native import runtime
from mtiac.sim.native.compiler import source
from mtiac.sim.native.compiler.calls import Calls
from mtiac.sim.native.compiler.emitter import STATIC, Value, known
from mtiac.sim.native.compiler.expressions import Place
from mtiac.sim.native.kinds import INT, NONE, OBJECT, Type, Unsupported, type_of
from mtiac.sim.native.language import Refusal, lanes

Turn = Callable[[Value, str, str], None]  # a loop's body, given its value and the labels for `continue` and `break`


class Statements(Calls):
    def body(self, statements: Sequence[ast.stmt]) -> None:
        narrowed = dict(self.scope.narrowed)
        for statement in statements:
            self.visit(statement)
        self.scope.narrowed = {name: type for name, type in narrowed.items() if name in self.scope.narrowed}

    def visit_Pass(self, _: ast.Pass) -> None:
        pass

    def visit_Expr(self, node: ast.Expr) -> None:
        if isinstance(node.value, ast.Yield) and node.value.value and self.scope.on_yield:
            self.scope.on_yield(self.value(node.value.value))
        else:
            self.value(node.value)

    # Assignments. A variable has the type of its first.

    def define(self, name: str, value: Value) -> None:
        if name not in self.scope.variables:
            self.scope.variables[name] = self.typed(value).type, self.slot(value.type.ir)
        self.scope.narrowed.pop(name, None)
        self.store(*self.scope.variables[name], value)

    def _place(self, node: ast.expr) -> Place:
        match node:
            case ast.Name(name) if name in self.scope.variables:
                return *self.scope.variables[name], ""
            case ast.Attribute(owner, name):
                return self.field(self.value(owner), name)
            case ast.Subscript(sequence):
                return self.item(self.value(sequence), node)
        raise Unsupported("this cannot be assigned to")

    def _wanted(self, target: ast.expr) -> Type | None:
        """The type of a variable, a field or an element, if it can be told without running anything."""
        match target:
            case ast.Name(name) if name in self.scope.variables:
                return self.scope.narrowed.get(name, self.scope.variables[name][0])
            case ast.Attribute(owner, name) if (type := self._wanted(owner)) and type.kind == "record":
                return self.linker.layout(type.cls).fields.get(name, (0, None))[1]
            case ast.Subscript(sequence) if (type := self._wanted(sequence)) and type.kind == "list":
                return type.parts[0]
        return None

    def _assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(name):
                if name != "_":
                    self.define(name, value)
            case ast.Tuple(targets):
                if len(targets) != len(parts := self.unpack(value)):
                    raise Unsupported(f"this unpacks {len(parts)} values into {len(targets)}")
                for each, part in zip(targets, parts, strict=True):
                    self._assign(each, part)
            case ast.Subscript(_, ast.Slice()):
                view = self.value(target)
                self.require(self.compare(ast.Eq, self.length(view), self.length(self.convert(value, view.type))))
                ends = f"ptr {self.part(view, 0)}, ptr {self.part(value, 0)}"
                self.do(f"call void @llvm.memmove({ends}, {self.size_of(view)}, i1 0)")
            case _:
                type, pointer, suffix = self._place(target)
                self.store(type, pointer, value, suffix)

    def visit_Assign(self, node: ast.Assign) -> None:
        match node.targets, node.value:
            case [ast.Tuple(targets)], ast.Tuple(nodes) if len(targets) == len(nodes):
                values = [self.value(each, self._wanted(target)) for target, each in zip(targets, nodes, strict=True)]
            case targets, _:
                values = [self.value(node.value, self._wanted(targets[0]))] * len(targets)
        for target, value in zip(targets, values, strict=True):
            self._assign(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if not node.value or not isinstance(node.target, ast.Name):
            raise Unsupported("only a variable that is given a value can be annotated here; a class annotates fields")
        type = type_of(eval(ast.unparse(node.annotation), dict(self.scope.names)), self.scope.bound)
        self.define(node.target.id, self.convert(self.value(node.value, type), type))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        kind, pointer, suffix = self._place(node.target)
        result = self.binary(type(node.op), self.load(kind, pointer, suffix), self.value(node.value))
        self.store(kind, pointer, result, suffix)

    # Choices.

    def visit_If(self, node: ast.If) -> None:
        otherwise, done, narrowed = self.label(), self.label(), dict(self.scope.narrowed)
        self.branch(self.test(node.test), otherwise)
        self.narrow(node.test)
        self.body(node.body)
        self.scope.narrowed = {name: type for name, type in narrowed.items() if name in self.scope.narrowed}
        self.jump(done)
        self.start(otherwise)
        self.body(node.orelse)
        self.start(done)

    def visit_Match(self, node: ast.Match) -> None:
        subject, labels = self.convert(self.value(node.subject), INT), [self.label() for _ in node.cases]
        default = done = self.label()
        targets: dict[str, str] = {}
        for case, label in zip(node.cases, labels, strict=True):
            for pattern in case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]:
                match pattern, case.guard:
                    case ast.MatchAs(None, None), None:
                        default = label
                    case ast.MatchValue(value), None if isinstance((constant := self.value(value)).known, int):
                        targets.setdefault(str(constant), label)
                    case _:
                        raise Unsupported("a case must be constant integers or `_`, with no guard")
        cases = " ".join(f"{constant}, label %{label}" for constant, label in targets.items())
        self.end(f"switch {subject}, label %{default} [{cases}]")
        for case, label in zip(node.cases, labels, strict=True):
            self.start(label)
            self.body(case.body)
            self.jump(done)
        self.start(done)

    def visit_Return(self, node: ast.Return) -> None:
        if self.scope.on_yield:
            raise Unsupported("a generator cannot return")
        result = self.scope.result
        value = self.convert(self.value(node.value, result) if node.value else known(None), result)
        self.end("ret void" if result == NONE else f"ret {value}")

    # Loops.

    def _turn(self, node: ast.While | ast.For, onward: str, out: str) -> None:
        if node.orelse:
            raise Unsupported("a loop cannot have an `else`")
        self.scope.loops.append((onward, out))
        self.body(node.body)
        self.scope.loops.pop()

    def visit_While(self, node: ast.While) -> None:
        self.repeat(lambda _, onward, out: self._turn(node, onward, out), lambda _: self.test(node.test))

    def visit_Continue(self, _: ast.Continue) -> None:
        self.jump(self.scope.loops[-1][0])

    def visit_Break(self, _: ast.Break) -> None:
        self.jump(self.scope.loops[-1][1])

    def visit_For(self, node: ast.For) -> None:
        def turn(value: Value, onward: str, out: str) -> None:
            self._assign(node.target, value)
            self._turn(node, onward, out)

        match node.iter:
            case ast.Call(ast.Name() as name, arguments) if (target := self.value(name)).type == STATIC:
                if self._run_over(target.known, [], arguments, node, turn):
                    return
            case ast.Call(ast.Attribute(owner, name), arguments) if (type := self._wanted(owner)) and type.cls:
                if inspect.isgeneratorfunction(method := getattr(type.cls, name, None)):
                    self._run_over(method, [self.value(owner)], arguments, node, turn)
                    return
        self._each(self.value(node.iter), lambda _, value: value, turn)

    def _run_over(self, function: Any, given: list[Value], nodes: list[ast.expr], loop: ast.For, turn: Turn) -> bool:
        """Returns whether the function is one that only a loop can call."""
        if not (function in (range, lanes, enumerate, reversed) or inspect.isgeneratorfunction(function)):
            return False
        arguments = given + [self.value(each) for each in nodes]
        if function is range:
            self._range(arguments, turn)
        elif function is lanes:
            self._lanes(arguments[0], loop, turn)
        elif function is enumerate:
            self._each(arguments[0], lambda index, value: self.tuple_of(index, value), turn)
        elif function is reversed:
            (sequence,), last = arguments, self.binary(ast.Sub, self.length(arguments[0]), known(1))
            self._range([last, known(-1), known(-1)], lambda at, *labels: turn(self._item(sequence, at), *labels))
        else:
            self._generator(function, arguments, turn)
        return True

    def _item(self, sequence: Value, index: Value) -> Value:
        return self.load(sequence.type.parts[0], self.element(sequence, index), ", align 1")

    def _each(self, sequence: Value, shape: Callable[[Value, Value], Value], turn: Turn) -> None:
        self.repeat(
            lambda index, *labels: turn(shape(index, self._item(sequence, index)), *labels),
            lambda index: self.compare(ast.Lt, index, self.length(sequence)),
        )

    def _range(self, arguments: list[Value], turn: Turn) -> None:
        """Only a constant step may be negative."""
        start, stop, step, *_ = [known(0)] * (len(arguments) == 1) + arguments + [known(1)]
        order = ast.Gt if isinstance(step.known, int) and step.known < 0 else ast.Lt

        def reached(index: Value) -> Value:
            return self.convert(self.binary(ast.Add, start, self.binary(ast.Mult, index, step)), INT)

        self.repeat(lambda at, *labels: turn(reached(at), *labels), lambda at: self.compare(order, reached(at), stop))

    def _lanes(self, count: Value, loop: ast.For, turn: Turn) -> None:
        nodes = [each for statement in loop.body for each in ast.walk(statement)]
        assigned = {each.id for each in nodes if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
        if self.is_parallel or not isinstance(loop.target, ast.Name) or loop.target.id in assigned:
            raise Unsupported("a loop over lanes has one variable, which it does not change, and is inside no other")
        for each in nodes:
            match each:
                case ast.Subscript(ast.Name(name) as owner, ast.Name(loop.target.id)) if name not in assigned:
                    if (view := self.value(owner)).type.kind == "view" and ast.unparse(each) not in self.scope.checked:
                        self.require(self.compare(ast.LtE, count, self.length(view)))
                        self.scope.checked.add(ast.unparse(each))
        self.is_parallel = True
        self._range([count], turn)
        self.is_parallel = False
        self.scope.checked.clear()

    def _generator(self, function: Any, arguments: list[Value], turn: Turn) -> None:
        """Its body stands here, with the loop's in place of each `yield`."""
        caller, out, (body, scope) = self.scope, self.label(), source.read(function, NONE, {})

        def on_yield(value: Value) -> None:
            self.scope, onward = caller, self.label()
            turn(value, onward, out)
            self.start(onward)
            self.scope = scope

        self.scope, scope.on_yield = scope, on_yield
        for name, value in zip(source.parameter_names(function), arguments, strict=True):
            self.define(name, value)
        self.body(body)
        self.start(out)
        self.scope = caller

    # Exceptions.

    def visit_Raise(self, node: ast.Raise) -> None:
        """Ordinary Python works out the exception, from the variables that it names."""
        if not node.exc:
            raise Unsupported("`raise` needs an exception")
        used = {each.id: each for each in ast.walk(node.exc) if isinstance(each, ast.Name)}
        names = tuple(name for name in used if name in self.scope.variables)
        action = self.scope.names["__name__"], ast.unparse(node.exc), names
        self.call_host(action, [self.value(used[name]) for name in names], NONE)
        self.end("unreachable")

    def visit_Assert(self, node: ast.Assert) -> None:
        self.require(self.test(node.test))
        self.narrow(node.test)

    def visit_Try(self, node: ast.Try) -> None:
        match node:
            case ast.Try([ast.Expr(call)], [ast.ExceptHandler(ast.expr() as cls, str(name), body)], [], []) if (
                self.value(cls).known is Refusal
            ):
                why, done = self.guard(lambda: self.value(call)), self.label()
                self.branch(self.truth(why), done)
                self.define(name, self.run(runtime.catch, why)._replace(type=OBJECT))
                self.body(body)
                self.start(done)
            case _:
                raise Unsupported("a `try` holds one call, and has one `except Refusal as name`")
