"""What the annotations in an operation's class mean. See `definition.py`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAlias, get_args, get_origin

from mtiac.ir.attributes import attribute, plain
from mtiac.ir.mlir import ir

_MOST_LISTED = 12
_NAMES = {int: "an integer", bool: "true or false", str: "a string"}


@dataclass(frozen=True)
class Role:
    """What an operand or a result is, and what its operation does to it."""

    what: str = "a value"
    admits: Callable[[ir.Type], bool] = lambda _: True
    is_result: bool = False
    is_read: bool = False
    is_written: bool = False
    is_mixed: bool = False  # a list whose values may differ in type


def _is_i64(type_: ir.Type) -> bool:
    return isinstance(type_, ir.IntegerType) and type_.width == 64


def _is_buffer(type_: ir.Type) -> bool:
    return isinstance(type_, ir.MemRefType) and type_.has_static_shape


def _is_source(type_: ir.Type) -> bool:
    return _is_buffer(type_) or isinstance(type_, ir.IntegerType | ir.FloatType)


Operand: TypeAlias = Annotated[ir.Value, Role()]
Integer: TypeAlias = Annotated[ir.Value, Role("an i64", _is_i64)]
Buffer: TypeAlias = Annotated[ir.Value, Role("a buffer", _is_buffer)]
Read: TypeAlias = Annotated[ir.Value, Role("a buffer", _is_buffer, is_read=True)]
Written: TypeAlias = Annotated[ir.Value, Role("a buffer", _is_buffer, is_written=True)]
ReadOrScalar: TypeAlias = Annotated[ir.Value, Role("a buffer or a scalar", _is_source, is_read=True)]
AnyOperand: TypeAlias = Annotated[ir.Value, Role(is_mixed=True)]
Result: TypeAlias = Annotated[ir.Value, Role(is_result=True)]
IntegerResult: TypeAlias = Annotated[ir.Value, Role("an i64", _is_i64, is_result=True)]
BufferResult: TypeAlias = Annotated[ir.Value, Role("a buffer", _is_buffer, is_result=True)]
AnyResult: TypeAlias = Annotated[ir.Value, Role(is_result=True, is_mixed=True)]


@dataclass
class ValueField:
    """An operand or a result, or a list of them. Lists come last, and share the remaining values equally."""

    name: str
    role: Role
    is_list: bool
    start: int = 0  # its position, or that of the first list
    share: tuple[int, int] = 0, 1  # which of how many lists

    def __get__(self, op: ir.OpView | None, _: type | None = None) -> Any:
        if op is None:
            return self
        values = op.results if self.role.is_result else op.operands
        if not self.is_list:
            return values[self.start]
        size = (len(values) - self.start) // self.share[1]
        first = self.start + self.share[0] * size
        return [values[each] for each in range(first, first + size)]

    def __set__(self, op: ir.OpView, value: ir.Value) -> None:
        if self.is_list or self.role.is_result:
            raise AttributeError(f"`{self.name}` cannot be set; build another operation with `like`")
        op.operands[self.start] = value


class AttributeField:
    """An attribute, as a Python value. One that has a default is left out of the IR while it has that value."""

    def __init__(self, name: str, annotation: Any, default: Any = MISSING) -> None:
        self.name, self.default = name, default
        if isinstance(annotation, UnionType):
            (annotation,) = set(get_args(annotation)) - {NoneType}
        self.choices: Mapping[Any, Any] | None = None  # of a closed set: each member, by how it is stored
        if get_origin(annotation) is Annotated:
            annotation, self.choices = get_args(annotation)
        elif get_origin(annotation) is None and issubclass(annotation, Enum):
            self.choices = {each.value: each for each in annotation}
        self.type = annotation
        self._spellings = {member: stored for stored, member in (self.choices or {}).items()}

    def __get__(self, op: ir.OpView | None, _: type | None = None) -> Any:
        if op is None:
            return self
        stored = op.attributes.get(self.name)
        if stored is None:
            return self.default
        value = plain(stored)
        return bool(value) if self.type is bool else value if self.choices is None else self.choices[value]

    def __set__(self, op: ir.OpView, value: Any) -> None:
        if value != self.default:
            op.attributes[self.name] = self.stored(value)
        elif self.name in op.attributes:
            del op.attributes[self.name]

    def stored(self, value: Any) -> ir.Attribute:
        if self.type == tuple[str, ...]:
            return ir.ArrayAttr.get([attribute(each) for each in value])
        return attribute(value if self.choices is None else self._spellings[value])

    def admits(self, stored: ir.Attribute) -> bool:
        value = plain(stored)
        if self.choices is not None:
            return type(value) in (int, str) and value in self.choices
        if get_origin(self.type) is tuple:
            return isinstance(value, tuple) and all(type(each) is get_args(self.type)[0] for each in value)
        return type(value) is self.type or (self.type is bool and type(value) is int)

    @property
    def what(self) -> str:
        if self.choices is not None:
            return _one_of(list(self.choices))
        return _NAMES.get(self.type) or f"a list of {'strings' if self.type == tuple[str, ...] else 'integers'}"


def _one_of(choices: list[Any]) -> str:
    if len(choices) <= _MOST_LISTED:
        return f"one of {', '.join(map(str, choices))}"
    return f"from {choices[0]} to {choices[-1]}" if isinstance(choices[0], int) else "one in the machine's reference"


@dataclass
class Region:
    """Declares a region, and gives its one block."""

    def __get__(self, op: ir.OpView | None, _: type | None = None) -> Any:
        return self if op is None else op.regions[0].blocks[0]


def below(limit: int) -> dict[int, int]:
    """The closed set of the numbers from zero."""
    return {each: each for each in range(limit)}


def field_of(name: str, annotation: Any, default: Any) -> ValueField | AttributeField:
    is_list = get_origin(annotation) is Sequence
    inner = get_args(annotation)[0] if is_list else annotation
    if get_origin(inner) is Annotated and isinstance(role := get_args(inner)[1], Role):
        return ValueField(name, role, is_list)
    return AttributeField(name, annotation, default)
