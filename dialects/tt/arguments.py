"""What a kernel's function says of each of its arguments."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from mtiac.ir.attributes import Note, attribute
from mtiac.ir.mlir import func, ir

_ATTRIBUTES: Note[Sequence[dict[str, Any]]] = Note("arg_attrs", ())


@dataclass(frozen=True)
class Argument:
    name: str | None = None
    type: str | None = None  # as in a signature
    divisibility: int | None = None
    equals: int | None = None
    alias_group: int | None = None
    written: bool | None = None  # the kernel may store through it; `lower-pointers` finds out


_KEYS = {each.name: f"{'mtia' if each.name == 'written' else 'tt'}.{each.name}" for each in fields(Argument)}


def arguments_of(function: func.FuncOp) -> list[Argument]:
    stored = _ATTRIBUTES.of(function) or [{} for _ in function.arguments]
    return [Argument(**{name: each.get(key) for name, key in _KEYS.items()}) for each in stored]


def describe_arguments(function: func.FuncOp, arguments: Sequence[Argument]) -> None:
    """With none, the function says nothing of them."""
    known = [{_KEYS[name]: fact for name, fact in asdict(each).items() if fact is not None} for each in arguments]
    function.attributes[_ATTRIBUTES.name] = ir.ArrayAttr.get([attribute(each) for each in known])
    if not arguments:
        del function.attributes[_ATTRIBUTES.name]
