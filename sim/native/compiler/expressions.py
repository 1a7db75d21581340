"""Expressions, but for calls."""

import ast
import builtins
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from mtiac.sim.native import runtime
from mtiac.sim.native.compiler.emitter import FLOATS, INTEGERS, STATIC, UNKNOWN, Emitter, Linker, Value, known
from mtiac.sim.native.kinds import BOOL, FLOAT, INT, NONE, Type, Unsupported
from mtiac.target.errors import CompileError, SourcePosition

# For constants, for integers and for floats.
_BINARY: dict[type, tuple[Callable[[Any, Any], Any], str, str]] = {
    ast.Add: (operator.add, "add", "fadd"),
    ast.Sub: (operator.sub, "sub", "fsub"),
    ast.Mult: (operator.mul, "mul", "fmul"),
    ast.Div: (operator.truediv, "", "fdiv"),
    ast.FloorDiv: (operator.floordiv, "", ""),
    ast.Mod: (operator.mod, "", ""),
    ast.Pow: (operator.pow, "", ""),
    ast.LShift: (operator.lshift, "shl", ""),
    ast.RShift: (operator.rshift, "ashr", ""),
    ast.BitAnd: (operator.and_, "and", ""),
    ast.BitOr: (operator.or_, "or", ""),
    ast.BitXor: (operator.xor, "xor", ""),
}
_COMPARISONS: dict[type, tuple[str, str]] = {
    **dict.fromkeys((ast.Eq, ast.Is), ("eq", "oeq")),
    **dict.fromkeys((ast.NotEq, ast.IsNot), ("ne", "une")),
    **{ast.Lt: ("slt", "olt"), ast.LtE: ("sle", "ole"), ast.Gt: ("sgt", "ogt"), ast.GtE: ("sge", "oge")},
}
Place = tuple[Type, str, str]  # what is there, a pointer to it, and what follows a load or a store


@dataclass
class Scope:
    """A function's names. A generator is inlined, with a scope of its own."""

    file: str
    names: Mapping[str, Any]
    result: Type
    bound: Mapping[Any, Type] = field(default_factory=dict)  # its type variables
    owner: type | None = None  # the class that defines it
    variables: dict[str, tuple[Type, str]] = field(default_factory=dict)
    narrowed: dict[str, Type] = field(default_factory=dict)  # by `isinstance`
    checked: set[str] = field(default_factory=set)  # subscripts that a loop over `lanes` has checked
    loops: list[tuple[str, str]] = field(default_factory=list)  # where `continue` and `break` go
    on_yield: Callable[[Value], None] | None = None


class Expressions(Emitter):
    def __init__(self, linker: Linker, name: str, scope: Scope) -> None:
        super().__init__(linker, name)
        self.scope = scope

    @contextmanager
    def at(self, node: ast.expr | ast.stmt) -> Iterator[None]:
        try:
            yield
        except Unsupported as error:
            position = SourcePosition(self.scope.file, node.lineno, node.col_offset + 1)
            raise CompileError(str(error), [position], "docs/engine.md says what the subset has") from None

    def visit(self, node: ast.expr | ast.stmt, *more: Any) -> Any:
        with self.at(node):
            if not (method := getattr(self, f"visit_{type(node).__name__}", None)):
                raise Unsupported(f"the subset has no {type(node).__name__}")
            return method(node, *more)

    def value(self, node: ast.expr, wanted: Type | None = None) -> Value:
        """`wanted` gives a list or a tuple the types that it cannot tell by itself."""
        value: Value = (
            self.visit(node, wanted) if isinstance(node, ast.List | ast.Tuple | ast.BinOp) else self.visit(node)
        )
        return value

    def static(self, value: Any) -> Value:
        is_table = isinstance(value, tuple) and all(isinstance(each, int) for each in value)
        return self.linker.table(value) if is_table else known(value)

    def visit_Constant(self, node: ast.Constant) -> Value:
        return known(node.value)

    def visit_Name(self, node: ast.Name) -> Value:
        if node.id in self.scope.variables:
            value = self.load(*self.scope.variables[node.id])
            return value._replace(type=self.scope.narrowed.get(node.id, value.type))
        if node.id not in self.scope.names and not hasattr(builtins, node.id):
            raise Unsupported(f"`{node.id}` is not defined here")
        return self.static(self.scope.names.get(node.id, getattr(builtins, node.id, None)))

    def visit_Attribute(self, node: ast.Attribute) -> Value:
        return self.attribute(self.value(node.value), node.attr)

    def attribute(self, owner: Value, name: str) -> Value:
        if owner.type == STATIC and hasattr(owner.known, name):
            return self.static(getattr(owner.known, name))
        cls = owner.type.cls
        if owner.type.kind != "record" or name in self.linker.layout(cls).fields or not hasattr(cls, name):
            return self.load(*self.field(owner, name))
        callee = self.linker.method(cls, name)
        if isinstance(getattr(cls, name), property):
            return self.call(callee, [owner])
        return self.aggregate(Type("method", (callee.result, *callee.parameters[1:])), f"ptr {callee.symbol}", owner)

    def field(self, owner: Value, name: str) -> Place:
        if owner.type.kind != "record" or name not in (fields := self.linker.layout(owner.type.cls).fields):
            raise Unsupported(f"a {owner.type} has no field `{name}`")
        return fields[name][1], self.word(owner.ir, fields[name][0]), ""

    def visit_Subscript(self, node: ast.Subscript) -> Value:
        sequence = self.value(node.value)
        if isinstance(node.slice, ast.Slice):
            return self.slice(sequence, node.slice)
        if sequence.type.kind != "tuple":
            return self.load(*self.item(sequence, node))
        if (index := self.value(node.slice).known) not in range(len(sequence.type.parts)):
            raise Unsupported("a tuple's index must be a constant that fits it")
        return Value(sequence.type.parts[index], self.part(sequence, index))

    def item(self, sequence: Value, node: ast.Subscript) -> Place:
        if sequence.type.kind not in ("list", "view"):
            raise Unsupported(f"a {sequence.type} cannot be indexed")
        index, is_checked = self.value(node.slice), not self.is_parallel or ast.unparse(node) not in self.scope.checked
        if index.known is not UNKNOWN and index.known < 0:  # only a constant counts from the end
            index = self.binary(ast.Add, self.length(sequence), index)
        suffix = ", align 1" * (sequence.type.kind == "view") + ", !llvm.access.group !0" * self.is_parallel
        return sequence.type.parts[0], self.element(sequence, index, is_checked), suffix

    def slice(self, view: Value, node: ast.Slice) -> Value:
        if view.type.kind != "view" or node.step:
            raise Unsupported("only a view can be sliced, and with no step")
        start = self.convert(self.value(node.lower), INT) if node.lower else known(0)
        stop = self.convert(self.value(node.upper), INT) if node.upper else self.length(view)
        if node.upper:
            self.require(self.op(f"icmp ule {stop}, {self.length(view).ir}"))
        if node.lower:
            self.require(self.op(f"icmp ule {start}, {stop.ir}"))
        return self.aggregate(view.type, f"ptr {self.element(view, start, False)}", self.binary(ast.Sub, stop, start))

    def visit_Tuple(self, node: ast.Tuple, wanted: Type | None) -> Value:
        if wanted and wanted.kind == "tuple" and len(wanted.parts) == len(node.elts):
            parts = [
                self.convert(self.value(each, type), type) for each, type in zip(node.elts, wanted.parts, strict=True)
            ]
        else:
            parts = [self.typed(self.value(each)) for each in node.elts]
        return self.tuple_of(*parts)

    def typed(self, value: Value) -> Value:
        if value.type in (NONE, STATIC):
            raise Unsupported("this has no type of the subset; if it is None, annotate what it goes into")
        return value

    def visit_List(self, node: ast.List, wanted: Type | None) -> Value:
        element = wanted.parts[0] if wanted and wanted.kind == "list" else None
        values = [self.value(each, element) for each in node.elts]
        if not element and not values:
            raise Unsupported("an empty list needs an annotation")
        made = self.new_list(Type("list", (element or self.typed(values[0]).type,)), known(len(values)))
        for index, value in enumerate(values):
            self.store(made.type.parts[0], self.element(made, known(index), False), value)
        return made

    def visit_BinOp(self, node: ast.BinOp, wanted: Type | None) -> Value:
        if not (isinstance(node.left, ast.List) and len(node.left.elts) == 1 and isinstance(node.op, ast.Mult)):
            return self.binary(type(node.op), self.value(node.left), self.value(node.right))
        value, length = self.value(node.left.elts[0]), self.convert(self.value(node.right), INT)
        made = self.new_list(wanted or Type("list", (self.typed(value).type,)), length)
        self.repeat(
            lambda index, *_: self.store(made.type.parts[0], self.element(made, index, False), value),
            lambda index: self.op(f"icmp slt {index}, {length.ir}"),
        )
        return made

    def binary(self, kind: type, a: Value, b: Value) -> Value:
        fold, on_integers, on_floats = _BINARY.get(kind, (operator.matmul, "", ""))
        common = self.common_type(a, b)
        if common.kind in INTEGERS + FLOATS and UNKNOWN not in (a.known, b.known):
            return known(fold(a.known, b.known))
        if kind is ast.Div and common.kind in INTEGERS:
            common = FLOAT
        elif common == BOOL and on_integers not in ("and", "or", "xor"):
            common = INT
        if kind in (ast.FloorDiv, ast.Mod) and common == INT:
            if b.known is UNKNOWN or b.known <= 0 or b.known.bit_count() > 1:
                return self.run(runtime.modulo if kind is ast.Mod else runtime.floor_divide, a, b)
            if kind is ast.Mod:
                return self.binary(ast.BitAnd, a, known(b.known - 1))
            return self.binary(ast.RShift, a, known(b.known.bit_length() - 1))
        name = on_floats if common.kind in FLOATS else on_integers if common.kind in INTEGERS else ""
        if not name:
            raise Unsupported(f"the subset has no {kind.__name__} of a {a.type} and a {b.type}")
        a, b = self.convert(a, common), self.convert(b, common)
        if name in ("shl", "ashr"):  # the count wraps at the width
            b = Value(common, self.op(f"and {b}, {int(common.ir[1:]) - 1}"))
        return Value(common, self.op(f"{name} {a}, {b.ir}"))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return self.boolean(self.op(f"xor i1 {self.test(node.operand)}, true"))
        value = self.value(node.operand)
        if isinstance(node.op, ast.USub) and value.type.kind in FLOATS:
            return Value(value.type, self.op(f"fneg {value}")) if value.known is UNKNOWN else known(-value.known)
        if isinstance(node.op, ast.Invert):
            return self.binary(ast.BitXor, value, known(-1))
        return self.binary(ast.Sub, known(0), value) if isinstance(node.op, ast.USub) else value

    def compare(self, kind: type, a: Value, b: Value) -> str:
        common = self.common_type(a, b)
        is_ordered = common.kind in (*INTEGERS, "float", "single")
        may_compare = {"record": (ast.Is, ast.IsNot), "list": (ast.Is, ast.IsNot), "object": (ast.Is, ast.IsNot)}
        if kind not in (_COMPARISONS if is_ordered else may_compare.get(common.kind, ())):
            raise Unsupported(f"the subset has no {kind.__name__} of a {a.type} and a {b.type}")
        a, b = self.convert(a, common), self.convert(b, common)
        name = f"fcmp {_COMPARISONS[kind][1]}" if common.kind in FLOATS else f"icmp {_COMPARISONS[kind][0]}"
        return self.op(f"{name} {a}, {b.ir}")

    def visit_Compare(self, node: ast.Compare) -> Value:
        left, result, done = self.value(node.left), self.slot("i1"), self.label()
        for kind, operand in zip(node.ops, node.comparators, strict=True):
            if isinstance(kind, ast.In | ast.NotIn) and isinstance(operand, ast.Tuple):
                holds = "false"
                for each in operand.elts:
                    holds = self.op(f"or i1 {holds}, {self.compare(ast.Eq, left, self.value(each))}")
                holds = self.op(f"xor i1 {holds}, {int(isinstance(kind, ast.NotIn))}")
            else:
                holds = self.compare(type(kind), left, left := self.value(operand))
            if len(node.ops) == 1:
                return self.boolean(holds)
            self.do(f"store i1 {holds}, ptr {result}")
            self.branch(holds, done)
        self.start(done)
        return self.boolean(self.op(f"load i1, ptr {result}"))

    def test(self, node: ast.expr) -> str:
        return self.truth(self.visit_BoolOp(node, True) if isinstance(node, ast.BoolOp) else self.value(node))

    def visit_BoolOp(self, node: ast.BoolOp, is_test: bool = False) -> Value:
        result, done, narrowed = self.slot("i1"), self.label(), dict(self.scope.narrowed)
        for each in node.values:
            value = self.boolean(self.test(each)) if is_test else self.value(each)
            if value.type != BOOL:
                raise Unsupported("outside a condition, `and` and `or` take only booleans")
            self.do(f"store i1 {(holds := self.truth(value))}, ptr {result}")
            if isinstance(node.op, ast.And):
                self.narrow(each)
            self.branch(holds if isinstance(node.op, ast.And) else self.op(f"xor i1 {holds}, true"), done)
        self.start(done)
        self.scope.narrowed = narrowed
        return self.boolean(self.op(f"load i1, ptr {result}"))

    def narrow(self, node: ast.expr) -> None:
        """Notes what follows for the types of variables if this holds."""
        match node:
            case ast.BoolOp(ast.And(), values):
                for each in values:
                    self.narrow(each)
            case ast.Call(ast.Name("isinstance"), [ast.Name(name), cls]):
                self.scope.narrowed[name] = Type("record", cls=self.value(cls).known)

    def visit_IfExp(self, node: ast.IfExp) -> Value:
        otherwise, first_done, second_done, done = (self.label() for _ in range(4))
        self.branch(self.test(node.test), otherwise)
        first = self.value(node.body)
        self.jump(first_done)
        self.start(otherwise)
        second = self.value(node.orelse)
        common = self.typed(Value(self.common_type(first, second), "")).type
        result = self.slot(common.ir)
        for label, value in ((second_done, second), (first_done, first)):
            self.start(label)
            self.store(common, result, value)
            self.jump(done)
        self.start(done)
        return self.load(common, result)
