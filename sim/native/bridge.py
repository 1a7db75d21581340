"""Ordinary Python's side of native code: a heap, calls in both directions, and values going to and fro.

A record that Python made is copied into the heap. One that is in the heap reaches Python as a proxy: an instance of its
class whose fields are the native ones, so that its methods also work as ordinary Python. Lists arrive as copies. A
proxy keeps nothing from the collector, and compares with `==`, not `is`.
"""

import ctypes
import mmap
import struct
import sys
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from functools import cache
from types import TracebackType
from typing import Any, NamedTuple, ParamSpec, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from mtiac.sim.native import runtime
from mtiac.sim.native.kinds import ELEMENTS, NONE, Layout, Type
from mtiac.sim.native.language import Refusal
from mtiac.sim.native.runtime import WORD

T = TypeVar("T")
P = ParamSpec("P")

# The whole address space. A view cannot start at zero, so the word at `address` has the index `_index(address)`.
_BYTES = memoryview((ctypes.c_char * 2**60).from_address(WORD)).cast("B")
_INTS, _FLOATS = _BYTES.cast("q"), _BYTES.cast("d")
_Message, _Triple = ctypes.c_int64 * 32, ctypes.c_int64 * 3
_NUMBERS = {"int", "bool", "float"}
_ARENA_BYTES = 48 * 2**20
_spare_arena: list[np.ndarray[Any, Any]] = []
_Entry = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)  # which raises what Python has set


def _index(address: int) -> int:
    return address // WORD - 1


def _is_numeric(type: Type) -> bool:
    return all(map(_is_numeric, type.parts)) if type.kind == "tuple" else type.kind in _NUMBERS


def name_of(member: Any) -> str:
    return f"{member.__module__}.{member.__qualname__}"


_ALLOCATE, _NEW_LIST = name_of(runtime.allocate), name_of(runtime.new_list)


class Signature(NamedTuple):
    parameters: tuple[Type, ...]
    result: Type


class Interface(NamedTuple):
    """All that Python must know of compiled code."""

    entries: dict[str, Signature]
    sites: list[tuple[Any, Signature]]  # a host function, or an exception's module, expression and variables
    layouts: dict[type, Layout]


class Library:
    """Compiled code, loaded. It has no state of its own, so threads and heaps may share it."""

    def __init__(self, interface: Interface, address_of: Callable[[str], int]) -> None:
        self.interface = interface
        self.entries = {name: _Entry(address_of(name)) for name in interface.entries}
        self.formats = {name: Type("tuple", each.parameters).format for name, each in interface.entries.items()}
        self._address_of = address_of  # which keeps the code loaded
        self._classes = {layout.number: cls for cls, layout in interface.layouts.items()}
        self.proxy_class, self.fields_of = cache(self._make_proxy_class), cache(self._describe_fields)

    def _describe_fields(self, cls: type) -> tuple[Layout, str, list[Type], MutableMapping[Any, bytes] | None]:
        """Records of numbers alone have the same words in every heap, so the last part keeps those."""
        types = [type for _, type in self.interface.layouts[cls].fields.values()]
        known = WeakKeyDictionary[Any, bytes]() if cls.__hash__ is not None and all(map(_is_numeric, types)) else None
        return self.interface.layouts[cls], "".join(each.format for each in types), types, known

    def _make_proxy_class(self, number: int) -> type:
        cls = self._classes[number]
        fields = {name: _field(*place) for name, place in self.interface.layouts[cls].fields.items()}
        return type(cls.__name__, (_Proxy, cls), fields)


class _Proxy:
    native_heap: "Heap"
    native_address: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Proxy) and self.native_address == other.native_address

    def __hash__(self) -> int:
        return self.native_address

    def __repr__(self) -> str:
        return f"<native {type(self).__name__}>"


def _field(word: int, type: Type) -> property:
    def place(proxy: _Proxy) -> int:
        if proxy.native_heap.is_closed:
            raise ValueError("this record's heap is closed")
        return _index(proxy.native_address) + word

    return property(
        lambda proxy: proxy.native_heap.read(place(proxy), type),
        lambda proxy, value: proxy.native_heap.write(place(proxy), type, value),
    )


def _take_arena() -> np.ndarray[Any, Any]:
    """A heap's first memory. Using it again saves the next launch its page faults."""
    try:
        return _spare_arena.pop()
    except IndexError:
        # NumPy's own would be in huge pages, which a small launch would clear and hardly use.
        return np.frombuffer(mmap.mmap(-1, _ARENA_BYTES, access=mmap.ACCESS_COPY), np.uint8)


class Heap:
    """The records of one run. Use it from one thread at a time. A `with` frees it promptly."""

    def __init__(self, library: Library) -> None:
        self.is_closed = False
        self._library = library
        self._objects: list[Any] = [None]  # the opaque ones, and those that views look into
        self._strings: dict[str, int] = {}  # equal ones are the same to native code
        self._memory = (ctypes.c_int64 * runtime.CONTEXT_WORDS)()
        self._context = ctypes.addressof(self._memory)
        self._arena = _take_arena()
        self._memory[runtime.ARENA] = self._arena.ctypes.data
        self._memory[runtime.ARENA_END] = self._arena.ctypes.data + self._arena.size
        self._memory[runtime.CALLBACK] = id(self._objects[self._hold(self._answer)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def __del__(self) -> None:
        if not sys.is_finalizing():
            self.close()

    def close(self) -> None:
        """Views of its memory must not be used afterwards."""
        if not self.is_closed:
            self.call(runtime.free_all)
            self.is_closed = True
            self._objects.clear()
            _spare_arena[:] = [vars(self).pop("_arena")]

    @property
    def used_bytes(self) -> int:
        """Of records and lists, including those not yet collected."""
        return int(self._memory[runtime.USED]) * WORD

    def call(self, function: Callable[P, T], /, *arguments: P.args, **_: P.kwargs) -> T:
        """Runs an entry."""
        if self.is_closed:
            raise ValueError("this heap is closed")
        signature, words = self._library.interface.entries[name := name_of(function)], _Message()
        at = _index(address := ctypes.addressof(words))
        self._write_all(at, self._library.formats[name], signature.parameters, arguments)
        if self._library.entries[name](self._context, address):
            handle, self._memory[runtime.REFUSAL] = self._memory[runtime.REFUSAL], 0
            raise self._objects[handle]
        result: T = self.read(at, signature.result)
        return result

    def _answer(self) -> None:
        at = _index(self._memory[runtime.MESSAGE])
        action, signature = self._library.interface.sites[_INTS[at]]
        arguments = self._read_all(at + 1, signature.parameters)
        try:
            if not callable(action):
                module, expression, names = action
                raise eval(
                    expression, (vars(sys.modules[module]) if module else {}) | dict(zip(names, arguments, strict=True))
                )
            result = action(*arguments)
        except Refusal as refusal:
            self._memory[runtime.REFUSAL] = self._hold(refusal)
        else:
            if signature.result != NONE:
                self.write(at, signature.result, result)

    # From the heap.

    def read(self, at: int, type: Type) -> Any:
        kind, word = type.kind, _INTS[at]
        if kind == "int":
            return type.cls(word) if type.cls else word
        if kind == "record":
            return self._proxy(word) if word else None
        if kind == "list" and word:
            (element,), start = type.parts, _index(_INTS[_index(word) + runtime.DATA])
            stop = start + _INTS[_index(word) + runtime.LENGTH] * element.words
            if element.kind in ("int", "float") and not element.cls:
                return (_INTS if element.kind == "int" else _FLOATS)[start:stop].tolist()
            return [self.read(each, element) for each in range(start, stop, element.words)]
        if kind == "view":
            code, size = ELEMENTS[type.parts[0].kind]
            return (_BYTES[word - WORD :][: size * _INTS[at + 1]] if word else memoryview(b"")).cast(code)  # type: ignore[call-overload]
        if kind == "tuple":
            return tuple(self._read_all(at, type.parts))
        if kind == "object":
            return self._objects[word]
        return _FLOATS[at] if kind == "float" else bool(word) if kind == "bool" else None

    def _read_all(self, at: int, types: tuple[Type, ...]) -> list[Any]:
        values = []
        for type in types:
            values.append(self.read(at, type))
            at += type.words
        return values

    def _proxy(self, address: int) -> Any:
        number = _INTS[_index(address) + runtime.SHAPE] % 2**runtime.CLASS_BITS
        proxy: Any = object.__new__(self._library.proxy_class(number))
        vars(proxy).update(native_heap=self, native_address=address)
        return proxy

    # To the heap.

    def write(self, at: int, type: Type, value: Any) -> None:
        self._write_all(at, type.format, (type,), (value,))

    def _write_all(self, at: int, format: str, types: Iterable[Type], values: Iterable[Any]) -> None:
        words: list[Any] = []
        self._flatten(types, values, words)
        struct.pack_into(format, _BYTES, at * WORD, *words)

    def _flatten(self, types: Iterable[Type], values: Iterable[Any], words: list[Any]) -> None:
        for type, value in zip(types, values, strict=True):
            kind = type.kind
            if value is None:
                words += [0] * type.words
            elif kind in _NUMBERS:
                words.append(value)
            elif kind == "tuple":
                self._flatten(type.parts, value, words)
            elif kind == "record":
                words.append(value.native_address if isinstance(value, _Proxy) else self._copy(value))
            elif kind == "object":
                words.append(self._hold(value))
            elif kind == "list":
                words.append(self._copy_list(type.parts[0], value))
            elif kind == "view":
                self._hold(data := np.frombuffer(value, ELEMENTS[type.parts[0].kind][0]))
                words += data.ctypes.data, data.size
            else:
                raise TypeError(f"ordinary Python cannot make a {type}")

    def _copy(self, record: Any) -> int:
        layout, format, types, known = self._library.fields_of(record.__class__)
        address = self._allocate(_ALLOCATE, layout.words, layout.references, layout.number)
        at, stop = _index(address) + runtime.HEADER, _index(address) + layout.words
        if known is not None and (words := known.get(record)):
            _BYTES[at * WORD : stop * WORD] = words
            return address
        self._write_all(at, format, types, map(vars(record).get, layout.fields))
        if known is not None:
            known[record] = bytes(_BYTES[at * WORD : stop * WORD])
        return address

    def _copy_list(self, element: Type, values: Sequence[Any]) -> int:
        address = self._allocate(_NEW_LIST, len(values), element.words * WORD, element.references)
        start = _index(_INTS[_index(address) + runtime.DATA])
        if element.kind in _NUMBERS:
            struct.pack_into(f"{len(values)}{element.format}", _BYTES, start * WORD, *values)
        else:
            self._write_all(start, element.format * len(values), [element] * len(values), values)
        return address

    def _allocate(self, name: str, *arguments: int) -> int:
        """A short cut for `call`, since a launch may hand over thousands of records."""
        words = _Triple(*arguments)
        self._library.entries[name](self._context, words)
        return int(words[0])

    def _hold(self, value: Any) -> int:
        if isinstance(value, str) and self._strings.setdefault(value, len(self._objects)) < len(self._objects):
            return self._strings[value]
        self._objects.append(value)
        return len(self._objects) - 1
