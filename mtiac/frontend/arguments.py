"""What a kernel is compiled for: a description of each argument, and the globals it read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from mtiac.language.dtypes import dtype


@dataclass(frozen=True)
class RuntimeValue:
    """A scalar or pointer given at launch, and what is known of it."""

    type: dtype
    divisibility: int | None = None  # of the integer, or of the address in bytes
    equals: int | None = None
    alias_group: int | None = None  # pointers in different groups reach no common byte


@dataclass(frozen=True)
class HostDescriptor:
    """A tensor descriptor made on the host. Sizes and strides are `RuntimeValue`s, or plain integers to fix them."""

    base: RuntimeValue
    shape: tuple[RuntimeValue | int, ...]
    strides: tuple[RuntimeValue | int, ...]
    block_shape: tuple[int, ...]
    padding: str = "zero"
    round_f32_to_tf32: bool = False


@dataclass
class GlobalsRead:
    """The globals, closure variables and module attributes that went into a kernel."""

    _seen: dict[tuple[int, str], tuple[Callable[[str], Any], Any]] = field(default_factory=dict)

    def read(self, owner: object, lookup: Callable[[str], Any], name: str) -> Any:
        value = lookup(name)
        self._seen[id(owner), name] = lookup, value
        return value

    def changed(self) -> list[str]:
        """The names that have since been bound to something else. The kernel is stale if there are any."""
        return [name for (_, name), (lookup, value) in self._seen.items() if not _still(lookup, name, value)]


def _still(lookup: Callable[[str], Any], name: str, value: Any) -> bool:
    try:
        return lookup(name) is value
    except (KeyError, AttributeError):
        return False
