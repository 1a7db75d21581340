"""Calls: of functions, methods, classes, and the few of Python's own functions that the subset has."""

import ast
import inspect
from collections.abc import Sequence
from typing import Any

from mtiac.sim.native import runtime
from mtiac.sim.native.compiler.emitter import FLOATS, INTEGERS, STATIC, Callee, Value, known
from mtiac.sim.native.compiler.expressions import Expressions
from mtiac.sim.native.kinds import ELEMENTS, FLOAT, INT, WIDE, Type, Unsupported, type_of


class Calls(Expressions):
    def visit_Call(self, node: ast.Call) -> Value:
        if node.keywords:
            raise Unsupported("the subset has no keyword arguments")
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("super")), name) if self.scope.owner:
                function = getattr(self.scope.owner.__base__, name)
                return self._invoke(
                    self.linker.callee(function), [self.value(ast.Name("self", **_at(node)))], node.args
                )
            case ast.Attribute(owner_node, name):
                owner = self.value(owner_node)
                if owner.type.kind in ("list", "view"):
                    return self._sequence_method(owner, name, node.args)
                if owner.type.kind == "record" and inspect.isfunction(getattr(owner.type.cls, name, None)):
                    return self._invoke(self.linker.method(owner.type.cls, name), [owner], node.args)
                target = self.attribute(owner, name)
            case _:
                target = self.value(node.func)
        if target.type.kind == "method":
            result, *parameters = target.type.parts
            receiver = Value(Type("record"), self.part(target, 1))
            return self._invoke(
                Callee(self.part(target, 0), (receiver.type, *parameters), result), [receiver], node.args
            )
        if target.type != STATIC:
            raise Unsupported(f"a {target.type} cannot be called")
        return self._call_static(target.known, node.args)

    def _invoke(self, callee: Callee, given: list[Value], nodes: Sequence[ast.expr]) -> Value:
        wanted = [*callee.parameters[len(given) :], *[None] * len(nodes)]
        return self.call(callee, given + [self.value(each, type) for each, type in zip(nodes, wanted, strict=False)])

    def _call_static(self, target: Any, nodes: Sequence[ast.expr]) -> Value:
        if getattr(target, "is_constant", False):
            return self.linker.table(list(target()))
        if inspect.isfunction(target):
            if inspect.isgeneratorfunction(target):
                raise Unsupported("a generator can only be what a `for` runs over")
            return self.run(target, *map(self.value, nodes))
        if type_of(target).kind == "record":
            layout = self.linker.layout(target)
            address = self.run(runtime.allocate, *map(known, (layout.words, layout.references, layout.number)))
            record = Value(type_of(target), self.pointer(address))
            if target.__init__ is not object.__init__ or nodes:
                self._invoke(self.linker.callee(target.__init__), [record], nodes)
            return record
        if target is bool and len(nodes) == 1:
            return self.boolean(self.test(nodes[0]))
        return self._builtin(target, [self.value(each) for each in nodes])

    def _builtin(self, function: Any, arguments: list[Value]) -> Value:
        match getattr(function, "__module__", None) == "builtins" and function.__name__, arguments:
            case "len", [sequence]:
                return self.length(sequence)
            case "float", [value]:
                return self.convert(value, FLOAT)
            case "int", [value] if value.type.kind in FLOATS:
                return Value(INT, self.op(f"call i64 @llvm.fptosi.sat({value})"))
            case "int", [value]:
                return Value(INT, self.op(f"trunc {value} to i64")) if value.type == WIDE else self.convert(value, INT)
            case "abs", [value] if value.type.kind in FLOATS + INTEGERS:
                call = f"fabs({value})" if value.type.kind in FLOATS else f"abs({value}, i1 0)"
                return Value(value.type, self.op(f"call {value.type.ir} @llvm.{call}"))
            case (("min" | "max") as name, [best, *others]) if others:
                for other in others:
                    common = self.common_type(best, other)
                    wins = self.compare(ast.Lt if name == "min" else ast.Gt, other, best)
                    both = f"{self.convert(other, common)}, {self.convert(best, common)}"
                    best = Value(common, self.op(f"select i1 {wins}, {both}"))
                return best
            case "isinstance", [record, cls] if record.type.kind == type_of(cls.known).kind == "record":
                layout, result, done = self.linker.layout(cls.known), self.slot("i1"), self.label()
                self.do(f"store i1 false, ptr {result}")
                self.branch(self.truth(record), done)
                offset = self.binary(ast.Sub, self.class_number(record), known(layout.number))
                self.do(f"store i1 {self.op(f'icmp ule {offset}, {layout.last - layout.number}')}, ptr {result}")
                self.start(done)
                return self.boolean(self.op(f"load i1, ptr {result}"))
        raise Unsupported(f"the subset cannot call `{getattr(function, '__name__', function)}` in this way")

    def class_number(self, record: Value) -> Value:
        shape = self.load(INT, self.word(record.ir, runtime.SHAPE))
        return self.binary(ast.BitAnd, shape, known(2**runtime.CLASS_BITS - 1))

    def _sequence_method(self, sequence: Value, name: str, nodes: Sequence[ast.expr]) -> Value:
        (element,) = sequence.type.parts
        match sequence.type.kind, name, nodes:
            case "view", _, [] if name.removesuffix("s") in ELEMENTS:
                other = Type(name.removesuffix("s"))
                length = self.binary(ast.FloorDiv, self.size_of(sequence), known(ELEMENTS[other.kind][1]))
                return self.aggregate(Type("view", (other,)), f"ptr {self.part(sequence, 0)}", length)
            case "list", "append", [node]:
                value = self.value(node, element)
                self.store(element, self.pointer(self.run(runtime.lengthen, self.address(sequence.ir))), value)
            case "list", "clear", []:
                self.store(INT, self.word(sequence.ir, runtime.LENGTH), known(0))
            case "list", "pop", [] | [_]:
                index = self.value(nodes[0]) if nodes else self.binary(ast.Sub, self.length(sequence), known(1))
                value = self.load(element, self.element(sequence, index))
                self.run(runtime.remove, self.address(sequence.ir), index)
                return value
            case _:
                raise Unsupported(f"the subset has no such `{name}` of a {sequence.type}")
        return known(None)

    def size_of(self, view: Value) -> Value:
        return self.binary(ast.Mult, self.length(view), known(ELEMENTS[view.type.parts[0].kind][1]))


def _at(node: ast.expr) -> dict[str, Any]:
    return {"lineno": node.lineno, "col_offset": node.col_offset}
