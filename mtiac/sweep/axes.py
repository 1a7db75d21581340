"""What a sweep varies. A point is the text of each axis's value, as its flag and the CSV spell it."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mtiac.passes.options import Options
from mtiac.runtime.arguments.signature import format_entry, parse_constant, split_entries
from mtiac.runtime.arguments.specialize import plain
from mtiac.target.errors import MtiacError
from mtiac.target.machine import Machine, with_keys

Point = dict[str, str]
Values = Mapping[str, Sequence[str]]

MAX_POINTS = 100_000


@dataclass(frozen=True)
class Axes:
    constants: Values
    options: Values
    machine: Values

    @staticmethod
    def parse(
        constants: Mapping[str, str], options: Mapping[str, str], keys: Mapping[str, str], machine: Machine
    ) -> "Axes":
        """From the text after NAME= in -D, -O and --set."""
        for name in constants.keys() & options.keys():
            raise MtiacError(f"both -D and -O name {name}")
        axes = Axes(
            {name: _values(f"-D {name}", text, parse_constant) for name, text in constants.items()},
            {name: _values(f"-O {name}", text, _option_reader(name)) for name, text in options.items()},
            {name: _values(f"--set {name}", text, _number) for name, text in keys.items()},
        )
        axes._check_machines(machine)
        return axes

    def points(self, configs: Sequence[Point]) -> list[Point]:
        """Every combination, with those of one machine together."""
        count = len(configs)
        for values in (*self.machine.values(), *self.constants.values(), *self.options.values()):
            count *= len(values)
        if count > MAX_POINTS:
            raise MtiacError(f"that makes {count:,} points, and a sweep takes up to {MAX_POINTS:,}; give fewer values")
        parts = _combinations(self.machine), configs, _combinations(self.constants), _combinations(self.options)
        return [config | constants | options | keys for keys, config, constants, options in itertools.product(*parts)]

    def constants_at(self, point: Point) -> dict[str, Any]:
        return {name: parse_constant(point[name]) for name in self.constants}

    def options_at(self, point: Point) -> dict[str, str]:
        return {name: point[name] for name in self.options}

    def machine_at(self, point: Point) -> dict[str, float]:
        return {name: _number(point[name]) for name in self.machine}

    def _check_machines(self, base: Machine) -> None:
        """Refuse a value that is in no possible machine. One that only clashes with some others gives failed rows."""
        untried = {(name, value) for name, values in self.machine.items() for value in values}
        errors: dict[tuple[str, str], MtiacError] = {}
        for point in itertools.islice(_combinations(self.machine), MAX_POINTS):
            try:
                with_keys(base, self.machine_at(point))
                untried -= point.items()
            except MtiacError as error:
                errors = dict.fromkeys(point.items(), error) | errors
        for pair in errors:
            if pair in untried:
                raise MtiacError(f"--set: {errors[pair]}")


def label(point: Point) -> str:
    return " ".join(f"{name}={value}" for name, value in point.items() if value)


def spelled(value: Any) -> str:
    """A constant as text that is the same in every process."""
    if isinstance(value := plain(value), str):
        return value
    return str(getattr(value, "__name__", None) or format_entry(value))


def _values(flag: str, text: str, read: Callable[[str], Any]) -> list[str]:
    try:
        entries = split_entries(text)
    except MtiacError:
        entries = []
    if not entries or not all(entries):
        raise MtiacError(f"{flag} needs values with commas between them, not '{text}'")
    return list(dict.fromkeys(spelled(read(entry)) for entry in entries))


def _option_reader(name: str) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        value = getattr(Options.parse({name: text}), name)
        return int(value) if isinstance(value, bool) else value

    return read


def _number(text: str) -> float:
    if text.lower() in ("true", "false"):  # which only a switch of the machine takes
        return text.lower() == "true"
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    raise MtiacError(f"--set takes plain numbers, not '{text}'; sizes are in bytes, as in local.bytes=196608,393216")


def _combinations(axes: Values) -> Iterator[Point]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
