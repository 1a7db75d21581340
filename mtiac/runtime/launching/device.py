"""`mtiac.Device`: launches that share one chip's memories and clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, Self, TypeVar

from mtiac.runtime.arguments.arrays import as_array
from mtiac.runtime.launching.residents import Residents
from mtiac.runtime.settings import active_settings
from mtiac.target.errors import LaunchError
from mtiac.target.machine import Machine

T = TypeVar("T")

_entered: ContextVar[tuple["Device", ...]] = ContextVar("entered", default=())


class Device:
    """The launches in its `with` blocks share its SRAM, its cache of DRAM and its clock."""

    def __init__(self) -> None:
        self._residents = Residents(active_settings().machine())

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *_: Any) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        return f"<mtiac.Device, {self.cycles:,} simulated cycles>"

    @property
    def cycles(self) -> int:
        """The sum over its launches."""
        return self._residents.cycles

    def place(self, array: T, memory: str) -> T:
        """Keeps an array in "sram", where nothing evicts it, or in "dram", as any other is. Gives the array."""
        if not isinstance(memory, str) or memory.lower() not in ("sram", "dram"):
            raise LaunchError(f'an array is placed in "sram" or in "dram", not in {memory!r}')
        if (seen := as_array("array", array)) is None or seen.memory is None:
            raise LaunchError(f"place takes a NumPy array or a torch tensor, not a {type(array).__name__}")
        if seen.memory.data.size:
            self._residents.place(seen.memory, memory.lower() == "sram")
        return array


@contextmanager
def on_a_device() -> Iterator[Residents]:
    """Keeps the block on the enclosing device, or else puts it on the process's own."""
    with _lasting_device() as device:
        yield device._residents


def current_residents() -> Residents | None:
    """Of the device that a launch now runs on, if any."""
    return _lasting_device()._residents if _entered.get() or active_settings().device else None


def is_in_devices_dram(array: Any, is_written: bool) -> bool:
    """Whether a launch now would be on a device, and would find some of this array in its DRAM."""
    seen = as_array("array", array) if (residents := current_residents()) else None
    return bool(residents and seen and seen.memory and residents.is_in_dram(seen.memory, is_written))


def _lasting_device() -> Device:
    return entered[-1] if (entered := _entered.get()) else _process_device(active_settings().machine())


@lru_cache(maxsize=1)
def _process_device(machine: Machine) -> Device:
    return Device()
