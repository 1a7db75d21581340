"""The machine's parameters, from `mtia-2i.toml` and the files laid over it. Times are in cycles, sizes in bytes."""

import re
import reprlib
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any

from mtiac.target.builtin import DEFAULT, FILES, built_in
from mtiac.target.errors import CompileError, MtiacError, SourcePosition, did_you_mean
from mtiac.target.files import decode, parse_toml, remember
from mtiac.target.registers import AMOUNT, MAX_CONTEXTS

DEFAULT_FILE = FILES[DEFAULT]
# All that the passes and code generation may read. The grid of PEs reaches a kernel in its launch block.
COMPILER_KEYS = (
    *("local.bytes", "local.circular_buffers", "local.granule", "vector.register_bytes"),
    *("dpe.tile", "re.banks", "se.max_rows", "commands.contexts", "commands.auto_increment"),
    *("fabric.alignment", "fabric.indexed_dma", "fabric.prefetch"),
)


@dataclass(frozen=True)
class Chip:
    clock_ghz: float
    rows: int
    columns: int
    launch_cycles: int

    @property
    def pes(self) -> int:
        return self.rows * self.columns


@dataclass(frozen=True)
class Core:
    instruction_cycles: int
    taken_branch_cycles: int
    local_access_cycles: int
    divide_cycles: int


@dataclass(frozen=True)
class Vector:
    register_bytes: int
    bytes_per_cycle: float
    gather_elements_per_cycle: float
    divide_slowdown: int


@dataclass(frozen=True)
class Local:
    bytes: int
    bytes_per_cycle: float
    circular_buffers: int
    granule: int


@dataclass(frozen=True)
class Commands:
    queue_depth: int
    contexts: int
    auto_increment: int = field(repr=False)
    min_cycles: int
    result_latency: int


@dataclass(frozen=True)
class Dpe:
    tile: int
    fp16_macs_per_cycle: float
    int8_macs_per_cycle: float


@dataclass(frozen=True)
class Re:
    banks: int
    local_bytes_per_cycle: float
    link_bytes_per_cycle: float
    hop_cycles: int


@dataclass(frozen=True)
class Se:
    elements_per_cycle: float
    int8_speedup: float = field(repr=False)
    max_rows: int


@dataclass(frozen=True)
class Mlu:
    bytes_per_cycle: float


@dataclass(frozen=True)
class Fabric:
    bytes_per_cycle: float
    beat: int
    in_flight: int
    alignment: int = field(repr=False)
    indexed_dma: int = field(repr=False)
    prefetch: int = field(repr=False)


@dataclass(frozen=True)
class Sram:
    bytes: int
    bytes_per_cycle: float
    latency: int
    line: int
    scratch_step: int = field(repr=False)
    atomic_cycles: int


@dataclass(frozen=True)
class Dram:
    bytes: int
    bytes_per_cycle: float
    latency: int
    gigabytes_per_second: float = field(default=0, repr=False)  # if it is given, `bytes_per_cycle` follows from it


@dataclass(frozen=True)
class Machine:
    """One field for each table of the machine file."""

    chip: Chip
    core: Core
    vector: Vector
    local: Local
    commands: Commands
    dpe: Dpe
    re: Re
    se: Se
    mlu: Mlu
    fabric: Fabric
    sram: Sram
    dram: Dram

    def __repr__(self) -> str:
        """Stored sweeps hold digests of it. So a key added since shows only where it is not the default."""
        shown = [f"{name}={table!r}" for name, table in vars(self).items()]
        shown += [f"{key}={self[key]}" for key in _ADDED_KEYS if self[key] != default_machine()[key]]
        return f"Machine({', '.join(shown)})"

    def __getitem__(self, key: str) -> float:
        value: float = attrgetter(key)(self)
        return value


KEYS = tuple(f"{table.name}.{key}" for table in fields(Machine) for key in table.type.__annotations__)
_ADDED_KEYS = [
    f"{name}.{each.name}" for name, table in Machine.__annotations__.items() for each in fields(table) if not each.repr
]


@cache
def default_machine() -> Machine:
    tables = tomllib.loads(DEFAULT_FILE.read_text(encoding="utf-8"))
    sections: dict[str, Any] = {each.name: each.type for each in fields(Machine)}
    return Machine(**{name: section(**tables[name]) for name, section in sections.items()})


_FIELD_BITS = dict(AMOUNT.fields)
# What the register map can hold, and what the simulator can build.
_LARGEST = {
    ("local", "bytes"): 2 ** _FIELD_BITS["bytes"] - 1,
    ("local", "circular_buffers"): 2 ** _FIELD_BITS["cb"],
    ("commands", "contexts"): MAX_CONTEXTS,
    ("chip", "rows"): 64,
    ("chip", "columns"): 64,
    ("dpe", "tile"): 256,
    ("fabric", "alignment"): 16,  # addresses are the host's, which vary in their higher bits from run to run
    ("re", "banks"): 256,
    ("vector", "register_bytes"): 8192,
}
_LARGEST_OF_ALL = 2**48
_SMALLEST = {("vector", "register_bytes"): 16, ("fabric", "beat"): 8, ("local", "granule"): 8, ("sram", "line"): 8}
_POWERS_OF_TWO = {*_SMALLEST, ("dpe", "tile"), ("fabric", "alignment")}
_MAY_BE_ZERO = {"launch_cycles", "result_latency", "latency", "hop_cycles", "atomic_cycles"}
_SWITCHES = {"auto_increment", "indexed_dma", "prefetch"}


def load_machine(path: str | Path) -> Machine:
    """A built-in machine by its name, or the keys that a TOML file sets, laid over its `base`."""
    base, tables = _read(path)
    return _overridden(default_machine() if base == DEFAULT else load_machine(base), tables)


def base_of(path: str | Path | None) -> str:
    """The name of the built-in machine that `path` names or starts from."""
    return built_in(path) or (_read(path)[0] if path else DEFAULT)


def _read(path: str | Path) -> tuple[str, dict[str, Any]]:
    path = FILES.get(built_in(path) or "", path)
    try:
        text = decode(Path(path).read_bytes())
        remember(str(path), text)
        tables = parse_toml(text, str(path))
    except OSError as error:
        raise MtiacError(f"{path}: error: cannot read the machine file: {error.strerror}") from None
    except CompileError as error:
        raise MtiacError(str(error)) from None
    base = built_in(tables.pop("base", DEFAULT))
    problems = _problems(tables) if base else [("base", "", f"base must be {' or '.join(map(repr, FILES))}")]
    for table, key, problem in problems:
        position = SourcePosition(str(path), _line_of(text, table, key))
        raise MtiacError("\n".join([f"{position}: error: {problem}", *position.excerpt()]))
    return str(base), tables


def with_keys(machine: Machine, keys: Mapping[str, object]) -> Machine:
    """The machine with keys such as `local.bytes` set, and checked as those of a file are."""
    tables: dict[str, Any] = {}
    for dotted, value in keys.items():
        table, dot, key = dotted.partition(".")
        if not dot:
            homes = [f"{name}.{dotted}" for name, section in asdict(machine).items() if dotted in section]
            raise MtiacError(f"a key is written with its table, as in {' or '.join(homes) or 'chip.rows'}")
        tables.setdefault(table, {})[key] = value
    for _, _, problem in _problems(tables):
        raise MtiacError(problem)
    return _overridden(machine, tables)


def as_compiler_sees(machine: Machine) -> Machine:
    """The default machine with this one's `COMPILER_KEYS`. Machines that agree in them share their ELFs."""
    return with_keys(default_machine(), {key: machine[key] for key in COMPILER_KEYS})


def machine_text(machine: Machine) -> str:
    """A machine file that sets every key."""
    tables = asdict(machine)
    del tables["dram"]["bytes_per_cycle" if machine.dram.gigabytes_per_second else "gigabytes_per_second"]
    return "".join(f"{name}.{key} = {value}\n" for name, table in tables.items() for key, value in table.items())


def _overridden(machine: Machine, tables: dict[str, Any]) -> Machine:
    tables = {name: {key: +value for key, value in table.items()} for name, table in tables.items()}  # true is 1
    machine = replace(machine, **{name: replace(getattr(machine, name), **table) for name, table in tables.items()})
    if "bytes_per_cycle" in tables.get("dram", ()):
        return replace(machine, dram=replace(machine.dram, gigabytes_per_second=0))
    if rate := machine.dram.gigabytes_per_second:
        return replace(machine, dram=replace(machine.dram, bytes_per_cycle=rate / machine.chip.clock_ghz))
    return machine


def _problems(tables: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    """The table, the key and a sentence for each mistake."""
    sections: dict[str, Any] = {each.name: each.type for each in fields(Machine)}
    for name, table in tables.items():
        if name.lower() == "base":
            yield name, "", f"the machine has no key '{name}'; did you mean 'base'?"
        elif name not in sections and not isinstance(table, dict):
            homes = [f"[{each}]" for each, section in sections.items() if name in section.__annotations__]
            yield name, "", f"{name} is outside every table; put it under {' or '.join(homes) or 'one, such as [chip]'}"
        elif name not in sections:
            yield name, "", f"the machine has no table [{name}]; {_suggest(name, sections)}"
        elif not isinstance(table, dict):
            yield name, "", f"{name} must be a table, as in [{name}]"
        else:
            kinds = {each.name: each.type for each in fields(sections[name])}
            if name == "dram" and {"bytes_per_cycle", "gigabytes_per_second"} <= table.keys():
                yield name, "gigabytes_per_second", "give DRAM's bytes_per_cycle or its gigabytes_per_second, not both"
            for key, value in table.items():
                if key == "base":
                    yield name, key, "base belongs above the first table"
                elif key not in kinds:
                    yield name, key, f"[{name}] has no key '{key}'; {_suggest(key, kinds)}"
                elif demand := _unmet_demand(name, key, value, whole=kinds[key] is int):
                    yield name, key, f"{name}.{key} must be {demand}, not {reprlib.repr(value)}"


def _unmet_demand(table: str, key: str, value: object, *, whole: bool) -> str | None:
    if key in _SWITCHES:
        return None if isinstance(value, int) and value in (0, 1) else "0 or 1"
    if isinstance(value, bool) or not isinstance(value, int | float) or (whole and isinstance(value, float)):
        return "a whole number" if whole else "a number"
    smallest = _SMALLEST.get((table, key), 0 if key in _MAY_BE_ZERO else 1 if whole else 0.001)
    largest = _LARGEST.get((table, key), _LARGEST_OF_ALL)
    if not smallest <= value <= largest:
        return f"at most {largest}" if value > largest else f"at least {smallest}"
    if (table, key) in _POWERS_OF_TWO and int(value).bit_count() != 1:
        return "a power of two"
    return None


def _suggest(name: str, known: Iterable[str]) -> str:
    return did_you_mean(name, known, "'") or f"it has {', '.join(known)}"


def _line_of(text: str, table: str, key: str) -> int:
    """The first line to name the key, from the first to name its table."""
    lines = [line.partition("#")[0] for line in text.split("\n")]
    index = 0
    for name in filter(None, (table, key)):
        word = re.compile(rf"\b{re.escape(name)}\b")
        index = next((later for later in range(index, len(lines)) if word.search(lines[later])), index)
    return index + 1
