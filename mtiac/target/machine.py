"""The machine's parameters, read from `mtia-2i.toml`. Times are in cycles, sizes in bytes."""

import tomllib
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

DEFAULT_FILE = Path(__file__).with_name("mtia-2i.toml")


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
    max_rows: int


@dataclass(frozen=True)
class Mlu:
    bytes_per_cycle: float


@dataclass(frozen=True)
class Fabric:
    bytes_per_cycle: float
    beat: int
    in_flight: int


@dataclass(frozen=True)
class Sram:
    bytes: int
    bytes_per_cycle: float
    latency: int
    line: int
    atomic_cycles: int


@dataclass(frozen=True)
class Dram:
    bytes: int
    bytes_per_cycle: float
    latency: int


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


@cache
def default_machine() -> Machine:
    tables = tomllib.loads(DEFAULT_FILE.read_text(encoding="utf-8"))
    sections: dict[str, Any] = {field.name: field.type for field in fields(Machine)}
    return Machine(**{name: section(**tables[name]) for name, section in sections.items()})
