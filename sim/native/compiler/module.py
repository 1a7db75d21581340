"""Compiles all that the entries of some Python modules reach, into one module of LLVM IR."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from types import ModuleType
from typing import Any, get_type_hints

from mtiac.sim.native import runtime
from mtiac.sim.native.bridge import Interface, Signature, name_of
from mtiac.sim.native.compiler import source
from mtiac.sim.native.compiler.emitter import CONTEXT, Callee, Value, signed
from mtiac.sim.native.compiler.expressions import Scope
from mtiac.sim.native.compiler.statements import Statements
from mtiac.sim.native.kinds import INT, NONE, Layout, Type, Unsupported, bind_variables, type_of
from mtiac.sim.native.language import Record
from mtiac.target.errors import CompileError, SourcePosition

_PREAMBLE = """
declare i32 @_setjmp(ptr) returns_twice nounwind
declare void @_longjmp(i64, i32) noreturn nounwind
declare i32 @memcmp(ptr, ptr, i64) nounwind
declare i32 @PyErr_CheckSignals() nounwind
!0 = distinct !{}
!1 = !{!"llvm.loop.parallel_accesses", !0}
!2 = !{!"llvm.loop.interleave.count", i32 1}
!3 = !{!"llvm.loop.unroll.disable"}
!4 = !{!"llvm.loop.disable_nonforced"}
"""
_FIRST_LOOP = 5
_MOST_WORDS = 63  # that the collector can look through in one record


def compile_modules(modules: Sequence[ModuleType]) -> tuple[str, Interface]:
    """Their records are all that there are: a subclass defined elsewhere overrides nothing."""
    members = [each for module in dict.fromkeys((runtime, *modules)) for each in _defined_in(module)]
    classes = [each for each in members if isinstance(each, type) and issubclass(each, Record) and each is not Record]
    module = _Module(classes)
    for each in [*members, *(method for cls in classes for method in vars(cls).values())]:
        if getattr(each, "is_entry", False):
            module.export(each)
    return module.finish(), module.interface


def _defined_in(module: ModuleType) -> Iterator[Any]:
    return (each for each in vars(module).values() if getattr(each, "__module__", None) == module.__name__)


@cache
def _hints(owner: Any) -> dict[str, Any]:
    return get_type_hints(owner, include_extras=True)


class _Module:
    def __init__(self, classes: Sequence[type]) -> None:
        self.interface = Interface({}, [], {})
        self._texts = [_PREAMBLE]
        self._callees: dict[object, Callee] = {}
        self._tables: dict[tuple[int, ...], Value] = {}
        self._pending: list[Callable[[], None]] = []
        self._loops = _FIRST_LOOP
        # In this order, each class is followed by its subclasses.
        self._classes = sorted(set(classes), key=lambda cls: [name_of(each) for each in reversed(cls.__mro__)])

    def finish(self) -> str:
        for cls in self._classes:
            self.layout(cls)
        while self._pending:
            self._pending.pop()()
        return "\n".join(self._texts)

    # What functions ask for.

    def layout(self, cls: type) -> Layout:
        if cls not in (layouts := self.interface.layouts):
            self._classes += [cls] * (cls not in self._classes)
            fields, words, references = {}, runtime.HEADER, 0
            for name, annotation in _hints(cls).items():
                type = type_of(annotation)
                fields[name] = words, type
                words, references = words + type.words, references | type.references << words
            if references >> _MOST_WORDS:
                raise Unsupported(f"{cls.__name__} has too many fields; put its records and lists first")
            number = runtime.FIRST_CLASS + self._classes.index(cls)
            last = number + sum(issubclass(each, cls) for each in self._classes) - 1
            layouts[cls] = Layout(number, last, words, references, fields)
            for _, type in fields.values():
                self._lay_out_all(type)
        return layouts[cls]

    def _lay_out_all(self, type: Type) -> None:
        if type.kind == "record" and type.cls is not Record:
            self.layout(type.cls)
        for part in type.parts:
            self._lay_out_all(part)

    def table(self, numbers: Sequence[int]) -> Value:
        if (key := tuple(map(signed, numbers))) not in self._tables:
            name, listed = f"@table.{len(self._tables)}", ", ".join(f"i64 {number}" for number in key)
            self._texts.append(f"{name} = internal constant [{len(key)} x i64] [{listed}]")
            self._tables[key] = Value(Type("view", (INT,)), f"{{ptr {name}, i64 {len(key)}}}")
        return self._tables[key]

    def site(self, action: Any, arguments: Sequence[Type], result: Type) -> int:
        self._lay_out_all(Type("tuple", (*arguments, result)))
        self.interface.sites.append((action, Signature(tuple(arguments), result)))
        return len(self.interface.sites) - 1

    def loop(self, is_parallel: bool) -> str:
        name, self._loops = f"!{self._loops}", self._loops + 1
        self._texts.append(f"{name} = distinct !{{{name}, {'!1, !2, !3' if is_parallel else '!4'}}}")
        return name

    def callee(self, function: Any, arguments: Sequence[Type] = ()) -> Callee:
        """A function with type variables is compiled again for each meaning of them."""
        function = inspect.unwrap(getattr(function, "fget", function))
        if not inspect.isfunction(function):
            raise Unsupported(f"`{function}` is not a function of the subset")
        hints, names, bound = _hints(function), source.parameter_names(function), dict[Any, Type]()
        for name, actual in zip(names, arguments, strict=False):
            bind_variables(hints.get(name), actual, bound)
        if (key := (function, *bound.values())) not in self._callees:
            if missing := {*names, "return"} - {*hints, "self"}:
                raise Unsupported(f"`{function.__qualname__}` has no annotation for {', '.join(sorted(missing))}")
            hints = {"self": source.owner_of(function)} | hints
            types = tuple(type_of(hints[name], bound) for name in names), type_of(hints["return"], bound)
            if symbol := getattr(function, "symbol", None):
                self._callees[key] = callee = Callee(f"@{symbol}", *types, takes_context=False)
                self._texts.append(
                    f"declare {types[1].ir} @{symbol}({', '.join(each.ir for each in types[0])}) nounwind"
                )
            else:
                self._callees[key] = callee = Callee(f'@"{function.__qualname__}.{len(self._callees)}"', *types)
                self._pending.append(partial(self._define, function, callee, bound))
        return self._callees[key]

    def method(self, cls: type, name: str) -> Callee:
        """One that subclasses override goes by the record's class."""
        functions = {each: getattr(each, name) for each in self._classes if issubclass(each, cls)}
        own = self.callee(getattr(cls, name))
        if len({*functions.values()}) <= 1:
            return own
        if (cls, name) not in self._callees:
            self._callees[cls, name] = callee = own._replace(
                symbol=f'@"{cls.__name__}.{name}.any.{len(self._callees)}"'
            )
            self._pending.append(partial(self._dispatch, callee, functions))
        return self._callees[cls, name]

    # Definitions.

    def _write(self, callee: Callee, names: Sequence[str], text: str, attributes: str = "") -> None:
        parameters = [CONTEXT, *(f"{type.ir} %{name}" for type, name in zip(callee.parameters, names, strict=True))]
        head = f"define internal {callee.result.ir} {callee.symbol}({', '.join(parameters)}) nounwind {attributes}"
        self._texts.append(f"{head} {{\n{text}\n}}")

    def _define(self, function: Any, callee: Callee, bound: dict[Any, Type]) -> None:
        names, attributes = source.parameter_names(function), getattr(function, "attributes", "")
        if hasattr(function, "ir"):
            self._write(callee, names, "\n".join(function.ir), attributes)
            return
        arguments = [Value(type, f"%{name}") for type, name in zip(callee.parameters, names, strict=True)]
        try:
            body, scope = source.read(function, callee.result, bound)
            writer = Statements(self, function.__qualname__, scope)
            if getattr(function, "is_host", False):
                _return(writer, writer.call_host(function, arguments, callee.result))
                attributes = "noinline"
            else:
                for name, value in zip(names, arguments, strict=True):
                    writer.define(name, value)
                writer.body(body)
                if callee.result == NONE:
                    writer.end("ret void")
        except Unsupported as error:
            position = SourcePosition(function.__code__.co_filename, function.__code__.co_firstlineno)
            raise CompileError(str(error), [position]) from None
        self._write(callee, names, writer.text(), attributes)

    def _dispatch(self, callee: Callee, functions: dict[type, Any]) -> None:
        writer = Statements(self, callee.symbol[2:-1], Scope("", {}, callee.result))
        record, *others = (Value(type, f"%a{index}") for index, type in enumerate(callee.parameters))
        labels = {function: writer.label() for function in functions.values()}
        cases = " ".join(f"i64 {self.layout(cls).number}, label %{labels[each]}" for cls, each in functions.items())
        writer.end(f"switch {writer.class_number(record)}, label %{next(iter(labels.values()))} [{cases}]")
        for function, label in labels.items():
            writer.start(label)
            chosen = self.callee(function)
            _return(writer, writer.call(chosen, [record._replace(type=chosen.parameters[0]), *others]))
        self._write(callee, [each.ir[1:] for each in (record, *others)], writer.text())

    def export(self, function: Any) -> None:
        """An entry takes words that hold its arguments, and leaves its result there. It gives why it failed, or 0."""
        callee, writer = self.callee(function), Statements(self, name_of(function), Scope("", {}, INT))

        def call() -> None:
            result = writer.call(callee, writer.unpack(writer.load(Type("tuple", callee.parameters), "%words")))
            if callee.result != NONE:
                writer.store(callee.result, "%words", result)

        _return(writer, writer.guard(call))
        self._texts.append(f'define i64 @"{name_of(function)}"({CONTEXT}, ptr %words) nounwind {{\n{writer.text()}\n}}')
        self._lay_out_all(Type("tuple", (*callee.parameters, callee.result)))
        self.interface.entries[name_of(function)] = Signature(callee.parameters, callee.result)


def _return(writer: Statements, value: Value) -> None:
    writer.end("ret void" if value.type == NONE else f"ret {value}")
