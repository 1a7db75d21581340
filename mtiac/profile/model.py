"""The profile of a PyTorch model: its kernels with the operators fused into each, and what ran on the host."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from mtiac.profile.wording import count, printable, table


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

    def is_empty(self) -> bool:
        return not any("graph" in entry for entry in self._entries)

    def headline(self) -> str:
        operators = self.operators
        if self.is_empty():
            return "no compiled graph ran; of a compiled module only the call is compiled, not methods such as generate"
        total = count(sum(operators.values()), "operator", "operators")
        rounded = min(self.chip_share, 0.999) if operators["host"] else self.chip_share  # 100.0% means all
        share = f"{operators['chip']:,} of {total} ran on the chip ({rounded:.1%})"
        return f"{share}, with a mean fusion depth of {self.fusion_depth:.1f}"

    def __str__(self) -> str:
        return "\n".join(map(printable, self._lines()))

    def _lines(self) -> Iterator[str]:
        kernels, cycles = self.kernels, self.cycles
        launches = count(sum(each.launches for each in kernels), "launch", "launches")
        yield f"{launches}, {cycles:,} simulated cycles; {self.headline()}"
        rows = [
            [name, str(launches), f"{own:,}", f"{own / cycles:.1%}", str(len(operators)), _listed(operators)]
            for name, operators, launches, own in kernels
        ]
        if rows:
            yield from table(["kernel", "launches", "cycles", "share", "depth", "operators"], rows, "<>>>><")
        yield from map(str, self.fallbacks)


def _listed(operators: Sequence[str]) -> str:
    calls = Counter(name.removeprefix("aten.") for name in operators)
    return ", ".join(name if number == 1 else f"{name} x{number}" for name, number in calls.items())
