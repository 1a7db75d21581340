"""The profile of a PyTorch model: its modules, its kernels with the operators in each, and what ran on the host."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mtiac.profile.kernels import Launch
from mtiac.profile.modules import (
    HOST,
    Module,
    annotated,
    array_bytes,
    bounds_of,
    folded,
    microseconds,
    module_of,
    name_of,
)
from mtiac.profile.wording import count, printable, rounded, table
from mtiac.runtime.settings import active_settings
from mtiac.target.machine import Machine

MODULE_HEADS = ("module", "shapes", "us", "share", "FLOPs", "SRAM bytes", "DRAM bytes", "bound")
MODULES_SHOWN, KERNELS_SHOWN = 36, 3  # so that it all fits a screen
_BOUNDS = {"launch": "launching", "vector": "the vector cores", "dma_in": "DMA in", "dma_out": "DMA out"}
_BOUNDS |= {"sram": "SRAM", "dram": "DRAM"} | {unit: f"the {unit.upper()}s" for unit in ("dpe", "se", "mlu", "re")}


class ModelKernel(NamedTuple):
    name: str
    operators: tuple[str, ...]
    launches: int
    cycles: int

    @property
    def depth(self) -> int:
        return len(self.operators)


class HostOperator(NamedTuple):
    operator: str
    reason: str
    position: str | None
    calls: int

    def __str__(self) -> str:
        where = f" at {self.position}" if self.position else ""
        return f"{self.operator}{where} ran on the host ({count(self.calls, 'call', 'calls')}): {self.reason}"


@dataclass(frozen=True, repr=False)
class ModelProfile:
    _entries: Sequence[Mapping[str, Any]]  # of the history's log, which may still be growing
    machine: Machine = field(default_factory=lambda: active_settings().machine())

    @property
    def kernels(self) -> list[ModelKernel]:
        """The costliest first."""
        cycles: dict[tuple[str, tuple[str, ...]], list[int]] = {}
        for entry in self._entries:
            if "operators" in entry:
                cycles.setdefault((entry["kernel"], tuple(entry["operators"])), []).append(entry["cycles"])
        kernels = [ModelKernel(*key, len(each), sum(each)) for key, each in cycles.items()]
        return sorted(kernels, key=lambda kernel: -kernel.cycles)

    @property
    def fallbacks(self) -> list[HostOperator]:
        calls = Counter(HostOperator(**entry["fallback"], calls=0) for entry in self._entries if "fallback" in entry)
        return [each._replace(calls=number) for each, number in calls.items()]

    @property
    def cycles(self) -> int:
        return sum(kernel.cycles for kernel in self.kernels)

    @property
    def calls(self) -> list[int]:
        """The cycles of each call that launched anything, with any backward pass that followed it."""
        cycles = [0]
        for entry in self._entries:
            cycles += [0] * ("call" in entry)
            cycles[-1] += entry["cycles"] if "operators" in entry else 0
        return list(filter(None, cycles))

    @property
    def operators(self) -> dict[str, int]:
        """How many calls of operators ran on the chip, and how many on the host."""
        graphs = [entry["graph"] for entry in self._entries if "graph" in entry]
        return {place: sum(graph[place] for graph in graphs) for place in ("chip", "host")}

    @property
    def chip_share(self) -> float:
        operators = self.operators
        return operators["chip"] / max(sum(operators.values()), 1)

    @property
    def fusion_depth(self) -> float:
        """The operators in the average launch."""
        kernels = self.kernels
        return sum(each.depth * each.launches for each in kernels) / max(sum(each.launches for each in kernels), 1)

    @property
    def microseconds(self) -> float:
        return microseconds(self.cycles, self.machine)

    @property
    def launches(self) -> list[Launch]:
        """In order, as in the JSON report."""
        return annotated((entry for entry in self._entries if "operators" in entry), self.machine)

    @property
    def modules(self) -> list[Module]:
        """In the order in which they first ran."""
        names = (name_of(entry) for entry in self._entries if "module" in entry)
        calls: dict[str, tuple[list[Launch], list[Launch]]] = {name: ([], []) for name in names}
        for entry in (*self.launches, *self._on_host()):
            calls[name_of(entry)]["host" in entry].append(entry)
        return [module_of(name, *both, self.machine) for name, both in calls.items()]

    @property
    def bounds(self) -> dict[str, int]:
        """The cycles of the launches under each bound, the most first."""
        return bounds_of(self.launches)

    @property
    def host_share(self) -> dict[str, float]:
        """Of all `flops`, and of all `bytes`. A launch's bytes are its arrays', or its traffic if that is less."""
        launches, on_host = self.launches, self._on_host()
        moved = sum(min(array_bytes(each), each["bytes"]["sram"]) for each in launches)
        chip = {"flops": sum(each["flops"] for each in launches), "bytes": moved}
        host = {"flops": sum(each["flops"] for each in on_host), "bytes": sum(map(array_bytes, on_host))}
        return {key: host[key] / max(host[key] + chip[key], 1) for key in host}

    def _on_host(self) -> list[Launch]:
        return [dict(entry) for entry in self._entries if "host" in entry]

    def as_json(self) -> dict[str, Any]:
        """Its keys of the report."""
        work: dict[HostOperator, Counter[str]] = {each._replace(calls=0): Counter() for each in self.fallbacks}
        for entry in self._on_host():
            work[HostOperator(**entry["host"], calls=0)].update(flops=entry["flops"], bytes=array_bytes(entry))
        fallbacks = [each._asdict() | work[each._replace(calls=0)] for each in self.fallbacks]
        sums = {name: getattr(self, name) for name in ("cycles", "microseconds", "calls", "bounds", "host_share")}
        modules = [each._asdict() for each in self.modules]
        return {"operators": self.operators, "fallbacks": fallbacks, "model": sums | {"modules": modules}}

    def is_empty(self) -> bool:
        return not any("graph" in entry for entry in self._entries)

    def verdict(self) -> str:
        """How long it took, and what bounds it."""
        launches, cycles = self.launches, self.cycles
        text = f"{self.microseconds:,.1f} us: {count(len(launches), 'launch', 'launches')}, {cycles:,} simulated cycles"
        notable = [(name, own / cycles) for name, own in self.bounds.items() if own >= 0.02 * cycles]
        shares = [f"{_BOUNDS.get(name, name)} for {share:.0%}" for name, share in notable]
        text += f"; bound by {', '.join(shares[:3])}" if shares else ""
        if len(calls := self.calls) > 1:
            text += f"; the last of {len(calls):,} calls took {microseconds(calls[-1], self.machine):,.1f} us"
        return text + "; timing only, with no results" * any(not each["computed"] for each in launches)

    def headline(self) -> str:
        """What ran where."""
        operators, host = self.operators, self.host_share
        if self.is_empty():
            return "no compiled graph ran; of a compiled module only the call is compiled, not methods such as generate"
        total = count(sum(operators.values()), "operator", "operators")
        share = _percent(self.chip_share, is_all=not operators["host"])
        text = f"{operators['chip']:,} of {total} ran on the chip ({share})"
        if operators["host"]:
            flops, size = (_percent(host[key], is_all=not self.cycles) for key in ("flops", "bytes"))
            text = f"{flops} of the FLOPs and {size} of the bytes were on the host, whose time is left out; {text}"
        return f"{text}, with a mean fusion depth of {self.fusion_depth:.1f}"

    def cells(self, modules: Sequence[Module]) -> list[list[str]]:
        """Under `MODULE_HEADS`."""
        cycles, rows = max(self.cycles, 1), []
        for each in modules:
            time = [f"{each.microseconds:,.1f}", f"{each.cycles / cycles:.1%}"] if each.launches else ["-", "-"]
            work = (each.flops + each.host_flops, each.sram_bytes, each.dram_bytes)
            bound = each.bound + ", host" * bool(each.host_flops and each.bound != HOST)
            rows.append([each.name, each.shapes, *time, *(rounded(one) if one else "-" for one in work), bound])
        return rows

    def module_lines(self) -> Iterator[str]:
        modules = folded(self.modules, MODULES_SHOWN)
        shown = set(sorted(modules, key=lambda each: (each.bound != HOST, -each.cycles))[:MODULES_SHOWN])
        if modules:
            yield from table(MODULE_HEADS, self.cells([each for each in modules if each in shown]), "<<>>>>><")
        if rest := [each for each in modules if each not in shown]:
            yield f"  and {len(rest):,} more, which took {sum(each.microseconds for each in rest):,.1f} us"

    def __str__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        yield self.verdict()
        yield self.headline()
        yield from (modules := list(self.module_lines()))
        kernels, cycles, most = self.kernels, self.cycles, max(MODULES_SHOWN // 2 - len(modules), KERNELS_SHOWN)
        rows = [
            [name, str(launches), f"{own:,}", f"{own / cycles:.1%}", str(len(operators)), _listed(operators)]
            for name, operators, launches, own in kernels[:most]
        ]
        if rows:
            yield from table(["kernel", "launches", "cycles", "share", "depth", "operators"], rows, "<>>>><")
        if len(kernels) > most:
            yield f"  and {len(kernels) - most:,} more"
        yield from map(str, self.fallbacks)


def _percent(share: float, is_all: bool) -> str:
    """100.0% means all, and 0.0% none."""
    return "under 0.1%" if 0 < share < 0.001 else f"{share if is_all else min(share, 0.999):.1%}"


def _listed(operators: Sequence[str]) -> str:
    calls = Counter(name.removeprefix("aten.") for name in operators)
    return ", ".join(name if number == 1 else f"{name} x{number}" for name, number in calls.items())
