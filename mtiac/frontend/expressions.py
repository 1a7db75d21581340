"""Evaluates a jit function's expressions. Compile-time values are plain Python objects; tensors emit IR."""

import ast
import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from typing import Any

import mtiac.language as tl
from mtiac.frontend import names
from mtiac.frontend.emitter import Emitter
from mtiac.frontend.foreign import adopt
from mtiac.frontend.restrictions import check_call
from mtiac.ir.locations import hinted
from mtiac.ir.mlir import ir
from mtiac.language.aggregates import Aggregate
from mtiac.language.builder import builder
from mtiac.language.functions import JitFunction, like
from mtiac.language.shapes import item
from mtiac.language.values import Number, holds_more_than
from mtiac.target.errors import CompileError, SourcePosition

MAX_MEMBERS = 200_000

# Each operator's method, and the method of the right operand that stands in for it.
_BINARY: dict[type, tuple[str, str]] = {
    **{ast.Add: ("add", "radd"), ast.Sub: ("sub", "rsub"), ast.Mult: ("mul", "rmul"), ast.Pow: ("pow", "rpow")},
    **{ast.Div: ("truediv", "rtruediv"), ast.FloorDiv: ("floordiv", "rfloordiv"), ast.Mod: ("mod", "rmod")},
    **{ast.LShift: ("lshift", "rlshift"), ast.RShift: ("rshift", "rrshift")},
    **{ast.BitAnd: ("and", "rand"), ast.BitOr: ("or", "ror"), ast.BitXor: ("xor", "rxor")},
    **{ast.Eq: ("eq", "eq"), ast.NotEq: ("ne", "ne"), ast.Lt: ("lt", "gt"), ast.Gt: ("gt", "lt")},
    **{ast.LtE: ("le", "ge"), ast.GtE: ("ge", "le")},
}
_UNARY: dict[type, str] = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Not: "not"}
# What the language lacks, and what to write in its place.
_MISSING: dict[type, tuple[str, str]] = {
    ast.Break: ("`break`", "use a `while` loop with the test in its condition"),
    ast.Continue: ("`continue`", "put the rest of the body under an `if`"),
    ast.FunctionDef: ("a nested function", "define it at module level, with @triton.jit"),
    ast.Lambda: ("`lambda`", "define a function at module level, with @triton.jit"),
    ast.Raise: ("`raise`", "use tl.static_assert or tl.device_assert"),
    ast.In: ("`in`", "compare with `==` and join the comparisons with `or`"),
    ast.NotIn: ("`not in`", "compare with `!=` and join the comparisons with `and`"),
    ast.MatMult: ("`@`", "use tl.dot"),
    ast.Pow: ("`**` on tensors", "multiply, or use tl.extra.libdevice.pow"),
    ast.GeneratorExp: ("a generator", "use a list comprehension"),
    ast.Starred: ("`*` here", "join tuples with `+`, and take them apart by index"),
}


def unsupported(node: ast.AST) -> CompileError:
    what, hint = _MISSING.get(type(node), (f"Python's `{type(node).__name__}` syntax", ""))
    return CompileError(f"{what} is not supported in a kernel", hint=hint)


def as_runtime(value: Any) -> Any:
    """Numbers become tensors, as they do when assigned to a variable."""
    if isinstance(value, tuple):
        return like(value, map(as_runtime, value))
    return tl.to_tensor(value) if isinstance(value, Number) else value


def as_condition(value: Any) -> tl.tensor | bool:
    if isinstance(value, tl.tensor):
        if value.numel != 1:
            hint = "choose lane by lane with tl.where, or reduce it to one value"
            raise CompileError(f"a condition must be a single value, not {value}", hint=hint)
        return item(value).to(tl.int1)
    if not isinstance(value, int | None):
        raise CompileError(f"a condition must be a boolean, an integer or None, not {value!r}", hint="compare it")
    return bool(value)


@dataclass(frozen=True)
class CallSite:
    """The calls that lead to a function, innermost first."""

    positions: tuple[SourcePosition, ...] = ()
    location: ir.Location | None = None


class Expressions:
    """One inlined call of a jit function."""

    def __init__(self, function: JitFunction, site: CallSite, emitter: Emitter) -> None:
        self.function, self.site, self.emitter = function, site, emitter
        self.scope: dict[str, Any] = {}
        self.here = site  # the node being translated, as the site of whatever it calls
        self.core: int | None = None  # that the enclosing `with tl.mtia.on_core` asks for
        self._lines = function.src.split("\n")

    @contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        """Give the operations made and the errors raised inside the place of `node`."""
        column = len(self._lines[node.lineno - 1].encode()[: node.col_offset].decode()) + self.function.indent + 1
        position = SourcePosition(self.function.file, self.function.line + node.lineno - 1, column)
        location = ir.Location.file(position.file, position.line, position.column)
        if self.core is not None:
            location = hinted(location, self.core)
        if self.site.location is not None:
            location = ir.Location.callsite(location, [self.site.location])
        outer, self.here = self.here, CallSite((position, *self.site.positions), location)
        try:
            with location:
                yield
        except CompileError as error:
            if error.positions:
                raise
            raise CompileError(error.message, self.here.positions, error.hint) from None
        except Exception as error:  # Python's own complaints, about a call's arguments or compile-time arithmetic
            raise CompileError(f"{type(error).__name__}: {error}", self.here.positions) from error
        finally:
            self.here = outer

    def visit(self, node: ast.expr | ast.stmt | None) -> Any:
        if node is None:
            return None
        with self.at(node):
            visitor = getattr(self, f"visit_{type(node).__name__}", None)
            if visitor is None:
                raise unsupported(node)
            value = visitor(node)
            if not isinstance(node, ast.Name) and holds_more_than(MAX_MEMBERS, value):
                message = f"a tuple or an aggregate may hold {MAX_MEMBERS} values, with those of the ones inside it"
                raise CompileError(message, hint="keep the data in a block or an array")
            return value

    def define(self, variables: dict[str, Any]) -> None:
        self.scope.update(variables)
        for name, value in variables.items():
            if name.isidentifier():
                self.emitter.name(name, value, len(self.site.positions))

    def bind(self, target: ast.expr, value: Any, convert: Callable[[str, Any], Any]) -> None:
        if isinstance(target, ast.Name):
            self.define({target.id: convert(target.id, value)})
        elif isinstance(target, ast.Tuple | ast.List):
            if not isinstance(value, tuple):
                raise CompileError(f"only a tuple can be unpacked, not {value!r}")
            if len(value) != len(target.elts):
                raise CompileError(f"cannot unpack {len(value)} values into {len(target.elts)} variables")
            for inner, member in zip(target.elts, value, strict=True):
                self.bind(inner, member, convert)
        elif isinstance(target, ast.Starred):
            raise unsupported(target)
        else:
            hint = "make a new value, for instance with tl.where, and assign that to a variable"
            raise CompileError("tensors, tuples and aggregates cannot be changed in place", hint=hint)

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        return self.scope[node.id] if node.id in self.scope else names.global_value(self.function, node.id)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        owner = self.visit(node.value)
        if isinstance(owner, Enum) and node.attr == "value" and isinstance(node.value, ast.Name):
            return owner  # a variable holds a constexpr, whose `value` is the member itself
        return names.attribute(owner, node.attr)

    def _members(self, nodes: Iterable[ast.expr]) -> tuple[Any, ...]:
        values: list[Any] = []
        for node in nodes:
            values += self.visit(node.value) if isinstance(node, ast.Starred) else [self.visit(node)]
        return tuple(values)

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> tuple[Any, ...]:
        return self._members(node.elts)

    visit_List = visit_Tuple

    def visit_ListComp(self, node: ast.ListComp) -> tuple[Any, ...]:
        clause, *more = node.generators
        source = self.visit(clause.iter)
        if more or not isinstance(source, tuple):
            raise CompileError("a comprehension must have one `for`, over a tuple")
        outer, results = self.scope, []
        self.scope = dict(outer)
        for each in source:
            self.bind(clause.target, each, lambda _, value: value)
            if all(self.visit(test) for test in clause.ifs):
                results.append(self.visit(node.elt))
        self.scope = outer
        return tuple(results)

    def visit_Slice(self, node: ast.Slice) -> slice:
        return slice(self.visit(node.lower), self.visit(node.upper), self.visit(node.step))

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        owner, index = self.visit(node.value), self.visit(node.slice)
        if isinstance(owner, tuple) and isinstance(index, tl.tensor):
            hint = "loop with tl.static_range, or annotate the index with `: tl.constexpr`"
            raise CompileError("a tuple's index must be known at compile time", hint=hint)
        if isinstance(owner, Aggregate):
            return builder().call(names.attribute(owner, "__getitem__"), index)
        return adopt(owner[index])

    def visit_JoinedStr(self, node: ast.JoinedStr) -> str:
        return "".join(map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> str:
        value = self.visit(node.value)
        if isinstance(value, tl.tensor):
            raise CompileError("an f-string can only show compile-time values", hint='write print("x", x)')
        conversion = f"!{chr(node.conversion)}" if node.conversion > 0 else ""
        return f"{{{conversion}:{self.visit(node.format_spec) or ''}}}".format(value)

    def operate(self, op: ast.AST, left: Any, right: Any) -> Any:
        if isinstance(op, ast.Is | ast.IsNot):
            return (left is right) == isinstance(op, ast.Is)
        on_tensors = isinstance(left, tl.tensor) or isinstance(right, tl.tensor)
        if type(op) not in _BINARY:
            raise unsupported(op)
        for owner, name, other in zip((left, right), _BINARY[type(op)], (right, left), strict=True):
            if isinstance(owner, Aggregate) and hasattr(owner, f"__{name}__"):
                result = builder().call(getattr(owner, f"__{name}__"), other)
                if result is not NotImplemented:
                    return result
        if on_tensors and isinstance(op, ast.Pow):
            raise unsupported(op)
        return getattr(operator, f"__{_BINARY[type(op)][0]}__")(left, right)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return self.operate(node.op, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        operand, name = self.visit(node.operand), f"__{_UNARY[type(node.op)]}__"
        if isinstance(operand, tl.tensor | Aggregate):
            return builder().call(names.attribute(operand, name))
        return getattr(operator, name)(operand)

    def _connect(self, values: Iterator[Any], is_or: bool) -> Any:
        """`and` or `or`. A compile-time value may cut it short; run-time values are all evaluated."""
        combined = value = None
        for value in values:
            if isinstance(value, tl.tensor | Aggregate):
                name = "logical_or" if is_or else "logical_and"
                combined = value if combined is None else builder().call(names.attribute(combined, name), value)
            elif bool(value) == is_or:
                return value
        return value if combined is None else combined

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._connect(map(self.visit, node.values), isinstance(node.op, ast.Or))

    def visit_Compare(self, node: ast.Compare) -> Any:
        def links() -> Iterator[Any]:
            right = self.visit(node.left)
            for op, comparator in zip(node.ops, node.comparators, strict=True):
                left, right = right, self.visit(comparator)
                yield self.operate(op, left, right)

        return self._connect(links(), is_or=False)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        condition = as_condition(self.visit(node.test))
        if not isinstance(condition, tl.tensor):
            return self.visit(node.body if condition else node.orelse)

        def alternative(expression: ast.expr) -> tl.tensor | None:
            outer, self.scope = self.scope, dict(self.scope)
            value = self.visit(expression)
            self.scope = outer
            return None if value is None else tl.to_tensor(value)

        return self.emitter.choose(condition, lambda: alternative(node.body), lambda: alternative(node.orelse))

    def call(self, function: Any, node: ast.Call) -> Any:
        if function is tl.static_assert and node.args and self.visit(node.args[0]) is True:
            return None  # the message may only make sense when the assertion fails
        args = self._members(node.args)
        if any(each.arg is None for each in node.keywords):
            raise CompileError("`**` arguments are not supported in a kernel", hint="name each argument")
        kwargs = {str(each.arg): self.visit(each.value) for each in node.keywords}
        check_call(function, args, kwargs)
        return builder().call(function, *args, **kwargs)

    def visit_Call(self, node: ast.Call) -> Any:
        return self.call(self.visit(node.func), node)
