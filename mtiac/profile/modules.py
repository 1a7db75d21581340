"""A model's launches in order, each with its work and its bound, and their sums for each module."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from mtiac.profile.kernels import MEMORIES, Launch, bandwidth
from mtiac.target.machine import Machine

HOST = "host"
BUSY_ENOUGH = 0.5  # of the cycles that are left after the cost of launching, to be what bounds a launch
SHAPES_SHOWN = 3  # of a kernel's inputs


class Module(NamedTuple):
    name: str
    shapes: str  # of its costliest call
    launches: int
    cycles: int
    microseconds: float
    flops: int  # on the chip
    sram_bytes: int
    dram_bytes: int
    bound: str
    host_flops: int
    host_bytes: int


def microseconds(cycles: float, machine: Machine) -> float:
    return cycles / (machine.chip.clock_ghz * 1e3)


def annotated(launches: Iterable[Mapping[str, Any]], machine: Machine) -> list[Launch]:
    """Each launch with its `start`, `microseconds`, `flops` and `bound`. A step's FLOPs go to its main launch."""
    result, start = [], 0
    for _, group in groupby(launches, key=lambda launch: launch.get("step")):
        step = list(group)
        main = max(step, key=lambda launch: (launch["busy"]["dpe"], launch["cycles"]))
        for launch in step:
            flops = _unit_flops(launch, machine) if launch.get("flops") is None else launch["flops"] * (launch is main)
            times = {"start": start, "microseconds": microseconds(launch["cycles"], machine)}
            result.append({**launch, **times, "flops": flops, "bound": _bound_of(launch, machine)})
            start += launch["cycles"]
    return result


def _unit_flops(launch: Mapping[str, Any], machine: Machine) -> int:
    """Of a kernel that PyTorch knows nothing about, by how long the units worked."""
    busy = launch["busy"]
    return int(2 * busy["dpe"] * machine.dpe.fp16_macs_per_cycle + busy["se"] * machine.se.elements_per_cycle)


def _bound_of(launch: Mapping[str, Any], machine: Machine) -> str:
    cycles, fixed = launch["cycles"], machine.chip.launch_cycles
    if cycles <= 2 * fixed:
        return "launch"
    needed = {memory: launch["bytes"][memory] / bandwidth(machine, memory) for memory in MEMORIES}
    needed |= {unit: busy / launch["pes"] for unit, busy in launch["busy"].items()}
    busiest = max(needed, key=needed.__getitem__)
    if needed[busiest] >= BUSY_ENOUGH * (cycles - fixed):
        return busiest
    return "idle PEs" if launch["pe_utilisation"] * cycles - fixed < BUSY_ENOUGH * (cycles - fixed) else "waiting"


def bounds_of(launches: Iterable[Launch]) -> dict[str, int]:
    """The cycles under each bound, the most first."""
    cycles = Counter[str]()
    for launch in launches:
        cycles[launch["bound"]] += launch["cycles"]
    return dict(cycles.most_common())


def array_bytes(entry: Mapping[str, Any]) -> int:
    return sum(each["bytes"] for each in entry["arrays"])


def name_of(entry: Mapping[str, Any]) -> str:
    """What is in no module goes by its first operators."""
    operators = [entry["host"]["operator"]] if "host" in entry else entry["operators"] or [entry["kernel"]]
    names = list(dict.fromkeys(each.removeprefix("aten.") for each in operators))
    return entry["module"] or f"({', '.join(names[:3])}{', ...' * (len(names) > 3)})"


def module_of(name: str, launches: Sequence[Launch], on_host: Sequence[Launch], machine: Machine) -> Module:
    cycles = sum(each["cycles"] for each in launches)
    flops, host_flops = (sum(each["flops"] for each in calls) for calls in (launches, on_host))
    is_hosts = host_flops > flops or not launches
    main = max(on_host, key=lambda each: each["flops"]) if is_hosts else max(launches, key=lambda each: each["cycles"])
    sram, dram = (sum(each["bytes"][memory] for each in launches) for memory in MEMORIES)
    bound = HOST if is_hosts else next(iter(bounds_of(launches)))
    time, host_bytes = microseconds(cycles, machine), sum(map(array_bytes, on_host))
    return Module(name, shapes_of(main), len(launches), cycles, time, flops, sram, dram, bound, host_flops, host_bytes)


def shapes_of(entry: Mapping[str, Any]) -> str:
    """Its largest inputs, in their order, and its largest result."""

    def largest(written: bool, most: int) -> str:
        arrays = [each for each in entry["arrays"] if each["written"] == written and each["shape"]]
        kept = sorted(sorted(range(len(arrays)), key=lambda place: -arrays[place]["bytes"])[:most])
        return ", ".join("x".join(map(str, arrays[place]["shape"])) for place in kept)

    return " -> ".join(filter(None, [largest(False, SHAPES_SHOWN), largest(True, 1)]))


def folded(modules: Sequence[Module], most: int) -> list[Module]:
    """If there are too many, sums up those with results of one shape whose names differ only in their first index, as
    a model's layers do; or failing that, in any index.
    """
    if len(modules) <= most:
        return list(modules)
    for indices in (1, 0):
        alike: dict[tuple[str, str], list[Module]] = {}
        for each in modules:
            key = re.sub(r"\b\d+\b", "", each.name, count=indices), each.shapes.rpartition(" ")[2]
            alike.setdefault(key, []).append(each)
        if len(alike) <= most:
            break
    return [_summed(members) for members in alike.values()]


def _summed(members: Sequence[Module]) -> Module:
    costliest = max(members, key=lambda each: (each.cycles, each.host_flops))
    counts = [name for name in Module._fields if not isinstance(getattr(costliest, name), str)]
    name = members[0].name + f" +{len(members) - 1}" * (len(members) > 1)
    sums: dict[str, Any] = {key: sum(getattr(each, key) for each in members) for key in counts}
    return costliest._replace(name=name, **sums)
