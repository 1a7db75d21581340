"""Each kernel's launches, summed up and held against the roofline."""

import linecache
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from mtiac.target.commands import Unit
from mtiac.target.machine import Machine
from mtiac.target.registers import CORE_NAMES

Launch = dict[str, Any]  # as in the JSON report
Uses = Counter[str]  # cycles summed over PEs: "busy", and each of STALLS

UNITS = (*(unit.name.lower() for unit in Unit), *CORE_NAMES)
STALLS = ("data", "room", "dependency", "memory", "atomic", "issue", "peers")
MEMORIES = ("sram", "dram")
NEGLIGIBLE = 0.005  # a share of a kernel's cycles
COSTLY = 0.1  # a share of the busiest unit's own cycles


@dataclass(frozen=True, order=True)
class Line:
    file: str = ""  # empty for code of no line
    number: int = 0

    def __str__(self) -> str:
        return f"{PurePath(self.file).name}:{self.number}" if self.file else "(no line)"

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.number).rstrip().expandtabs(4)


def own(uses: Uses) -> float:
    """The cycles that a line itself costs a unit, without its waits for other work."""
    return uses["busy"] + uses["memory"] + uses["atomic"]


def pes_used(launch: Launch) -> int:
    return sum(map(bool, launch["pe_cycles"]))


def bandwidth(machine: Machine, memory: str) -> float:
    return machine.sram.bytes_per_cycle if memory == "sram" else machine.dram.bytes_per_cycle


def least_cycles(launch: Launch, machine: Machine) -> dict[str, float]:
    """How long the DPEs, the SRAM and the DRAM would each take over the launch's compulsory work."""
    macs, dpe = launch["work"]["macs"], machine.dpe
    on_one_dpe = macs["fp16"] / dpe.fp16_macs_per_cycle + macs["int8"] / dpe.int8_macs_per_cycle
    moving = {memory: launch["work"]["bytes"][memory] / bandwidth(machine, memory) for memory in MEMORIES}
    return {"dpe": on_one_dpe / pes_used(launch), **moving}


class KernelProfile:
    def __init__(self, launches: Sequence[Launch], machine: Machine) -> None:
        self.name: str = launches[0]["kernel"]
        self.launches, self.machine = launches, machine
        self.longest = max(launches, key=lambda launch: launch["cycles"])
        self.cycles: int = sum(launch["cycles"] for launch in launches)
        self.pe_cycles: int = sum(launch["cycles"] * pes_used(launch) for launch in launches)

        bounds = [least_cycles(launch, machine) for launch in launches]
        self.least = {resource: sum(each[resource] for each in bounds) for resource in bounds[0]}
        self.roofline = sum(max(each.values()) for each in bounds)  # cycles that no schedule can beat
        self.macs: int = sum(sum(launch["work"]["macs"].values()) for launch in launches)
        self.compulsory = {memory: sum(each["work"]["bytes"][memory] for each in launches) for memory in MEMORIES}
        self.traffic = {memory: sum(each["bytes"][memory] for each in launches) for memory in MEMORIES}

        by_line: defaultdict[tuple[Line, str], Uses] = defaultdict(Counter)
        by_unit: defaultdict[str, Uses] = defaultdict(Counter)
        self.remarks: defaultdict[Line, list[str]] = defaultdict(list)
        for entry in (entry for launch in launches for entry in launch["profile"]):
            line = Line(entry["position"]["file"], entry["position"]["line"]) if entry["position"] else Line()
            self.remarks[line] += [each for each in entry.get("remarks", ()) if each not in self.remarks[line]]
            for uses in (by_line[line, entry["unit"]], by_unit[entry["unit"]]):
                uses.update(busy=entry["busy"], **entry["stalls"])
        self.units = {unit: by_unit[unit] for unit in UNITS if unit in by_unit}
        self.stalls = [stall for stall in STALLS if any(uses[stall] for uses in by_unit.values())]  # those that occur
        ordered = sorted(by_line, key=lambda key: (key[0], UNITS.index(key[1])))
        self.lines = {key: by_line[key] for key in ordered}

    @property
    def roofline_share(self) -> float:
        return self.roofline / self.cycles

    def share(self, cycles: float) -> float:
        """Of the kernel's cycles on the average PE, for cycles that are summed over PEs."""
        return cycles / self.pe_cycles

    def memory_share(self, memory: str) -> float:
        """How much of a memory's bandwidth the traffic took."""
        return self.traffic[memory] / bandwidth(self.machine, memory) / self.cycles

    def notable_lines(self) -> dict[tuple[Line, str], Uses]:
        """Short launches are mostly the cost of launching, which should not hide their lines."""
        longest = max((uses.total() for uses in self.units.values()), default=0)
        return {key: uses for key, uses in self.lines.items() if uses.total() >= NEGLIGIBLE * longest}

    def costly_lines(self) -> list[Line]:
        most = max(map(own, self.units.values()), default=0)
        return list(dict.fromkeys(line for (line, _), uses in self.lines.items() if own(uses) >= COSTLY * most))


def kernel_profiles(launches: Sequence[Launch], machine: Machine) -> list[KernelProfile]:
    """The kernel that took longest comes first."""
    by_name: defaultdict[str, list[Launch]] = defaultdict(list)
    for launch in launches:
        if "work" in launch:  # a launch may have said profile=False
            by_name[launch["kernel"]].append(launch)
    return sorted((KernelProfile(own, machine) for own in by_name.values()), key=lambda kernel: -kernel.cycles)
