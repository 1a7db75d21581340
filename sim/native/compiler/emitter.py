"""Writes one function's IR: its blocks, and the operations on values whose types are known."""

import struct
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, NamedTuple, Protocol

from mtiac.sim.native import runtime
from mtiac.sim.native.kinds import BOOL, ELEMENTS, FLOAT, INT, NONE, SINGLE, WIDE, Layout, Type, Unsupported

STATIC = Type("static")  # of what exists only at the build: a module, a class, a function
UNKNOWN: Any = object()
INTEGERS, FLOATS = ("bool", "int", "wide"), ("single", "float", "pack")
CONTEXT = "ptr %.context"


class Value(NamedTuple):
    type: Type
    ir: str
    known: Any = UNKNOWN  # its Python value, if it is a constant

    def __str__(self) -> str:
        return f"{self.type.ir} {self.ir}"


class Callee(NamedTuple):
    symbol: str
    parameters: tuple[Type, ...]
    result: Type
    takes_context: bool = True


class Linker(Protocol):
    """What a function needs of the module that it is part of."""

    def callee(self, function: Any, arguments: Sequence[Type] = ()) -> Callee: ...
    def method(self, cls: type, name: str) -> Callee: ...
    def layout(self, cls: type) -> Layout: ...
    def table(self, numbers: Sequence[int]) -> Value: ...
    def site(self, action: Any, arguments: Sequence[Type], result: Type) -> int: ...
    def loop(self, is_parallel: bool) -> str: ...


def signed(number: int, bits: int = 64) -> int:
    return (int(number) + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def known(value: Any) -> Value:
    if isinstance(value, int) and -(2**63) <= value < 2**64:
        return Value(BOOL if isinstance(value, bool) else INT, str(signed(value)), value)
    if isinstance(value, int):
        return Value(WIDE, str(signed(value, 128)), value)
    if isinstance(value, float):
        return Value(FLOAT, f"0x{struct.pack('>d', value).hex()}", value)
    return Value(NONE if value is None else STATIC, "", value)


class Emitter:
    def __init__(self, linker: Linker, name: str) -> None:
        self.linker, self.name = linker, name
        self.is_parallel = False  # inside a loop over `lanes`
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._numbers = count()
        self._is_open, self._may_trap = True, False

    def text(self) -> str:
        if self._is_open:
            self.trap()
        if self._may_trap:
            self.start(".trap")
            self.call_host(("", f"IndexError('out of bounds in {self.name}')", ()), [], NONE)
            self.end("unreachable")
        return "\n".join(self._slots + self._lines)

    # Blocks.

    def do(self, text: str) -> None:
        if not self._is_open:
            self.start(self.label())
        self._lines.append(text)

    def op(self, text: str) -> str:
        name = f"%.{next(self._numbers)}"
        self.do(f"{name} = {text}")
        return name

    def label(self) -> str:
        return f".{next(self._numbers)}"

    def start(self, label: str) -> None:
        self.jump(label)
        self._lines.append(f"{label}:")
        self._is_open = True

    def end(self, text: str) -> None:
        self.do(text)
        self._is_open = False

    def jump(self, label: str) -> None:
        if self._is_open:
            self.end(f"br label %{label}")

    def branch(self, condition: str, otherwise: str) -> None:
        """Goes straight on if it holds."""
        onward = self.label()
        self.end(f"br i1 {condition}, label %{onward}, label %{otherwise}")
        self.start(onward)

    def require(self, condition: str) -> None:
        self._may_trap = True
        self.branch(condition, ".trap")

    def trap(self) -> None:
        self._may_trap = True
        self.jump(".trap")

    # Memory.

    def slot(self, ir: str, cleared: bool = True) -> str:
        name = f"%.{next(self._numbers)}"
        self._slots += [f"{name} = alloca {ir}, align 16", *[f"store {ir} zeroinitializer, ptr {name}"] * cleared]
        return name

    def word(self, pointer: str, index: int | str) -> str:
        return self.op(f"getelementptr inbounds i64, ptr {pointer}, i64 {index}")

    def load(self, type: Type, pointer: str, suffix: str = "") -> Value:
        loaded = self.op(f"load {type.ir}, ptr {pointer}{suffix}")
        if type.kind in ELEMENTS and type not in (INT, SINGLE) and not type.cls:
            return Value(INT, self.op(f"{'sext' if type.kind[0] == 'i' else 'zext'} {type.ir} {loaded} to i64"))
        return Value(type, loaded)

    def store(self, type: Type, pointer: str, value: Value, suffix: str = "") -> None:
        if type.kind in ELEMENTS and type not in (INT, SINGLE) and not type.cls:
            value = Value(type, self.op(f"trunc {self.convert(value, INT)} to {type.ir}"))
        self.do(f"store {self.convert(value, type)}, ptr {pointer}{suffix}")

    def part(self, value: Value, index: int) -> str:
        return self.op(f"extractvalue {value}, {index}")

    def aggregate(self, type: Type, *parts: object) -> Value:
        whole = "poison"
        for index, part in enumerate(parts):
            whole = self.op(f"insertvalue {type.ir} {whole}, {part}, {index}")
        return Value(type, whole)

    def tuple_of(self, *parts: Value) -> Value:
        return self.aggregate(Type("tuple", tuple(part.type for part in parts)), *parts)

    def address(self, pointer: str) -> Value:
        return Value(INT, self.op(f"ptrtoint ptr {pointer} to i64"))

    def pointer(self, address: Value) -> str:
        return self.op(f"inttoptr {address} to ptr")

    # Types.

    def convert(self, value: Value, to: Type) -> Value:
        """Only as Python itself would, or to something wider."""
        source, target = value.type.kind, to.kind
        if value.type == to or (source in ("int", "bool") and target == "int"):
            return value._replace(type=to)
        if source == "none" and target in ("record", "list", "object"):
            return Value(to, "0" if target == "object" else "null")
        if source == target == "record" and issubclass(value.type.cls, to.cls):
            return Value(to, value.ir)
        if source == target == "tuple" and len(value.type.parts) == len(to.parts):
            return self.aggregate(to, *map(self.convert, self.unpack(value), to.parts))
        if source in ("int", "bool") and target in ("wide", "float", "single"):
            return Value(to, self.op(f"{'sext' if to == WIDE else 'sitofp'} {value} to {to.ir}"))
        if (source, target) == ("single", "float"):
            return Value(to, self.op(f"fpext {value} to double"))
        if (source, target) == ("float", "single") and value.known is not UNKNOWN:
            return Value(to, self.op(f"fptrunc {value} to float"))
        raise Unsupported(f"this is a {value.type}, where a {to} is needed")

    def unpack(self, value: Value) -> list[Value]:
        if value.type.kind != "tuple":
            raise Unsupported(f"a {value.type} cannot be unpacked")
        return [Value(type, self.part(value, index)) for index, type in enumerate(value.type.parts)]

    def common_type(self, a: Value, b: Value) -> Type:
        """A float constant takes the other's precision."""
        if a.type.kind in INTEGERS + FLOATS and b.type.kind in INTEGERS + FLOATS:
            if SINGLE in (a.type, b.type) and (a.known, b.known) != (UNKNOWN, UNKNOWN):
                return SINGLE
            return Type(max(a.type.kind, b.type.kind, key=(INTEGERS + FLOATS).index))
        if a.type.kind == b.type.kind == "record" and issubclass(a.type.cls, b.type.cls):
            return b.type
        return b.type if a.type == NONE else a.type

    def truth(self, value: Value) -> str:
        """An `i1`. Only a list that is not None may be asked."""
        if value.type.kind in ("list", "view"):
            value = self.length(value)
        if value.type.kind not in (*INTEGERS, "float", "single", "record", "object"):
            raise Unsupported(f"a {value.type} is neither true nor false")
        return self.op(f"{'fcmp une' if value.type.kind in FLOATS else 'icmp ne'} {value}, zeroinitializer")

    def boolean(self, condition: str) -> Value:
        return Value(BOOL, self.op(f"zext i1 {condition} to i64"))

    # Sequences.

    def length(self, value: Value) -> Value:
        if value.type.kind not in ("list", "view"):
            raise Unsupported(f"a {value.type} has no length")
        is_view = value.type.kind == "view"
        return Value(INT, self.part(value, 1)) if is_view else self.load(INT, self.word(value.ir, runtime.LENGTH))

    def element(self, sequence: Value, index: Value, is_checked: bool = True) -> str:
        """A pointer to it."""
        if is_checked:
            self.require(self.op(f"icmp ult {self.convert(index, INT)}, {self.length(sequence).ir}"))
        is_view = sequence.type.kind == "view"
        data = self.part(sequence, 0) if is_view else self.op(f"load ptr, ptr {self.word(sequence.ir, runtime.DATA)}")
        return self.op(f"getelementptr inbounds {sequence.type.parts[0].ir}, ptr {data}, {index}")

    def new_list(self, type: Type, length: Value) -> Value:
        (element,) = type.parts
        made = self.run(runtime.new_list, length, known(element.words * runtime.WORD), known(element.references))
        return Value(type, self.pointer(made))

    def repeat(self, turn: Callable[[Value, str, str], None], more: Callable[[Value], str]) -> None:
        """Counts from zero while `more`. `turn` is given the count, and the labels for `continue` and `break`."""
        counter, top, onward, out = self.slot("i64"), self.label(), self.label(), self.label()
        self.store(INT, counter, known(0))
        self.start(top)
        index = self.load(INT, counter)
        self.branch(more(index), out)
        turn(index, onward, out)
        self.start(onward)
        self.store(INT, counter, Value(INT, self.op(f"add nsw nuw {index}, 1")))
        self.end(f"br label %{top}, !llvm.loop {self.linker.loop(self.is_parallel)}")
        self.start(out)

    # Calls.

    def call(self, callee: Callee, arguments: Sequence[Value]) -> Value:
        if len(arguments) != len(callee.parameters):
            raise Unsupported(f"this call needs {len(callee.parameters)} arguments, and has {len(arguments)}")
        texts = [CONTEXT] * callee.takes_context + [*map(str, map(self.convert, arguments, callee.parameters))]
        text = f"call {callee.result.ir} {callee.symbol}({', '.join(texts)})" + " alwaysinline" * self.is_parallel
        if callee.result != NONE:
            return Value(callee.result, self.op(text))
        self.do(text)
        return known(None)

    def run(self, function: Any, *arguments: Value) -> Value:
        return self.call(self.linker.callee(function, [each.type for each in arguments]), arguments)

    def call_host(self, action: Any, arguments: Sequence[Value], result: Type) -> Value:
        message = self.tuple_of(known(self.linker.site(action, [each.type for each in arguments], result)), *arguments)
        words = self.slot(f"[{message.type.words + (result.words if result != NONE else 0)} x i64]", cleared=False)
        self.store(message.type, words, message)
        self.run(runtime.call_host, self.address(words))
        return known(None) if result == NONE else self.load(result, words)

    def guard(self, action: Callable[[], object]) -> Value:
        """Does the action under a landing of its own. Gives why the stack unwound to it, or zero."""
        landing, done = self.slot("[64 x i64]", cleared=False), self.label()
        before = self.run(runtime.set_landing, self.address(landing))
        why = self.op(f"call i32 @_setjmp(ptr {landing}) returns_twice")
        self.branch(self.op(f"icmp eq i32 {why}, 0"), done)
        action()
        self.start(done)
        self.run(runtime.set_landing, before)
        return Value(INT, self.op(f"sext i32 {why} to i64"))
