"""The subset's types, and how their values lie in memory: as whole words, one after another."""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from enum import IntEnum
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

from mtiac.sim.native.language import PACK, Record, View


class Unsupported(Exception):
    """Something is outside the subset. Whoever knows the line makes a CompileError of it."""


# A view's elements: their code for `struct`, and their bytes.
ELEMENTS = {
    **{"i8": ("b", 1), "i16": ("h", 2), "i32": ("i", 4), "int": ("q", 8)},
    **{"u8": ("B", 1), "u16": ("H", 2), "u32": ("I", 4), "single": ("f", 4)},
}
_IR = {
    **dict.fromkeys(("int", "bool", "object"), "i64"),
    **dict.fromkeys(("record", "list"), "ptr"),
    **{f"{sign}{bits}": f"i{bits}" for sign in "iu" for bits in (8, 16, 32)},
    **{"float": "double", "single": "float", "wide": "i128", "pack": f"<{PACK} x float>", "none": "void"},
    **{"view": "{ptr, i64}", "method": "{ptr, ptr}"},
}


class Type(NamedTuple):
    kind: str
    parts: tuple["Type", ...] = ()  # of a tuple; a list's or a view's element; a method's result and parameters
    cls: Any = None  # a record's class, or an integer's enumeration

    def __str__(self) -> str:
        return self.cls.__name__ if self.cls else self.kind + f"[{', '.join(map(str, self.parts))}]" * bool(self.parts)

    @property
    def ir(self) -> str:
        return f"{{{', '.join(part.ir for part in self.parts)}}}" if self.kind == "tuple" else _IR[self.kind]

    @property
    def words(self) -> int:
        if self.kind in ("single", "wide", "pack", "none"):
            raise Unsupported(f"a {self} cannot be kept in a record or a list, nor given to ordinary Python")
        return sum(part.words for part in self.parts) if self.kind == "tuple" else 1 + (self.kind in ("view", "method"))

    @property
    def format(self) -> str:
        """Of its words, for `struct`."""
        if self.kind == "tuple":
            return "".join([part.format for part in self.parts])
        return "d" if self.kind == "float" else "q" * self.words

    @property
    def references(self) -> int:
        """A bit for each of its words that the collector must follow."""
        mask = {"record": 1, "list": 1, "method": 2}.get(self.kind, 0)
        for part in reversed(self.parts) if self.kind == "tuple" else ():
            mask = mask << part.words | part.references
        return mask


INT, BOOL, FLOAT, SINGLE, WIDE, NONE, OBJECT = map(Type, ("int", "bool", "float", "single", "wide", "none", "object"))


class Layout(NamedTuple):
    """A record's."""

    number: int
    last: int  # its subclasses have the numbers after its own, up to this
    words: int
    references: int
    fields: dict[str, tuple[int, Type]]  # each with its first word


def type_of(annotation: Any, bound: Mapping[Any, Type] | None = None) -> Type:
    """What the subset does not know is opaque."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return Type(parts[1])
    if origin in (Union, UnionType):
        first, *others = (type_of(part, bound) for part in parts if part is not NoneType)
        if others or first.kind not in ("record", "list", "object"):
            raise Unsupported("a union must be of None and one record, list or opaque type")
        return first
    if origin is Callable:
        return Type("method", tuple(type_of(part, bound) for part in (parts[1], *parts[0])))
    if origin in (list, tuple, View) and ... not in parts:
        return Type(origin.__name__.lower(), tuple(type_of(part, bound) for part in parts))
    if isinstance(annotation, TypeVar):
        return (bound or {})[annotation]
    if annotation in (None, NoneType, int, bool, float):
        return NONE if annotation in (None, NoneType) else Type(annotation.__name__)
    if isinstance(annotation, type) and issubclass(annotation, IntEnum):
        return Type("int", cls=annotation)
    if isinstance(annotation, type) and (issubclass(annotation, Record) or is_dataclass(annotation)):
        return Type("record", cls=annotation)
    return OBJECT


def bind_variables(annotation: Any, actual: Type, bound: dict[Any, Type]) -> None:
    """Notes what the type variables of a parameter stand for in one call."""
    if isinstance(annotation, TypeVar):
        bound.setdefault(annotation, actual)
    elif get_origin(annotation) in (list, View) and actual.parts:
        bind_variables(get_args(annotation)[0], actual.parts[0], bound)
