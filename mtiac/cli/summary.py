"""The lines with which `mtiac run` sums up a program's launches."""

import linecache
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mtiac.runtime.settings import Settings
from mtiac.target.machine import Machine

Launch = dict[str, Any]  # as in the JSON report
LONG_LAUNCH = 10  # times the cost of launching at all
IDLE_BELOW = 0.5
NEGLIGIBLE = 0.005  # a share of a launch that the profile leaves out
SOURCE_WIDTH = 60


def summary(launches: Sequence[Launch], settings: Settings) -> Iterator[str]:
    if not launches:
        return
    machine = settings.machine()
    cycles = sum(launch["cycles"] for launch in launches)
    time = f"{cycles / (machine.chip.clock_ghz * 1e3):,.1f} us at {machine.chip.clock_ghz:g} GHz"
    yield f"mtiac: {_count(len(launches), 'launch', 'launches')}, {cycles:,} simulated cycles ({time})"
    kernels: dict[str, list[Launch]] = {}
    for launch in launches:
        kernels.setdefault(launch["kernel"], []).append(launch)
    rows = [_row(name, own, machine) for name, own in kernels.items()]
    yield from _table(["kernel", "launches", "cycles", "busiest"], rows, "<>><")
    for name, own in kernels.items():
        yield from _profile(name, own, machine)
    for own in kernels.values():
        yield from _idle_warning(own, machine)
    held = {part for launch in launches for name in launch["held_in_dram"] for part in (name, name.partition(".")[0])}
    for name in settings.dram:
        if name not in held:
            yield f"warning: --dram names `{name}`, and no launch had an array parameter of that name"


def _row(name: str, launches: Sequence[Launch], machine: Machine) -> list[str]:
    cycles = sum(launch["cycles"] for launch in launches)
    needed = {unit: sum(each["busy"][unit] for each in launches) / machine.chip.pes for unit in launches[0]["busy"]}
    for memory, rate in (("sram", machine.sram.bytes_per_cycle), ("dram", machine.dram.bytes_per_cycle)):
        needed[memory] = sum(launch["bytes"][memory] for launch in launches) / rate
    busiest = max(needed, key=needed.__getitem__)
    share = f"{busiest} {needed[busiest] / cycles:.0%}" if needed[busiest] else "-"
    return [name, str(len(launches)), f"{cycles:,}", share]


def _profile(name: str, launches: Sequence[Launch], machine: Machine) -> Iterator[str]:
    """The source lines that kept a unit busy or waiting for longest."""
    spent: dict[tuple[str, int, str], Counter[str]] = defaultdict(Counter)
    for line in (line for launch in launches for line in launch.get("profile", ())):
        position = line["position"] or {"file": "", "line": 0}
        spent[position["file"], position["line"], line["unit"]].update(busy=line["busy"], **line["stalls"])
    whole = sum(launch["cycles"] for launch in launches) * machine.chip.pes
    rows = []
    for (file, number, unit), cycles in sorted(spent.items(), key=lambda item: (-item[1]["busy"], -item[1].total())):
        if cycles.total() >= NEGLIGIBLE * whole:
            stalls = [(cause, count / whole) for cause, count in cycles.most_common() if cause != "busy"]
            waits = ", ".join(f"{cause} {share:.0%}" for cause, share in stalls if share >= NEGLIGIBLE)
            place = f"{Path(file).name}:{number}" if file else "-"
            source = linecache.getline(file, number).strip()[:SOURCE_WIDTH]
            rows.append([place, unit, f"{cycles['busy'] / whole:.1%}", waits or "-", source])
    if rows:
        yield f"profile of {name}, in shares of its cycles on the average PE:"
        yield from _table(["line", "unit", "busy", "waiting for", "source"], rows, "<<><<")


def _table(heads: list[str], rows: list[list[str]], alignments: str) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
    for row in (heads, *rows):
        cells = [f"{cell:{side}{width}}" for cell, side, width in zip(row, alignments, widths, strict=True)]
        yield "  ".join(["", *cells]).rstrip()


def _idle_warning(launches: Sequence[Launch], machine: Machine) -> Iterator[str]:
    threshold = LONG_LAUNCH * machine.chip.launch_cycles
    idle = [each for each in launches if each["cycles"] > threshold and each["pe_utilisation"] < IDLE_BELOW]
    if idle:
        worst = max(idle, key=lambda launch: launch["cycles"])
        x, y, z = worst["grid"]
        few = f"its grid has {_count(x * y * z, 'program', 'programs')}; use more and smaller ones"
        advice = few if x * y * z < machine.chip.pes else "its programs' work is uneven; try -O pid_mapping=zigzag"
        share = f"{1 - worst['pe_utilisation']:.0%} of {worst['cycles']:,} cycles"
        yield f"warning: {worst['kernel']} left the {machine.chip.pes} PEs idle for {share}: {advice}"


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"
