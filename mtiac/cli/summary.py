"""The lines with which `mtiac run` sums up a program's launches."""

from collections.abc import Iterator, Sequence

from mtiac.profile.kernels import MEMORIES, Launch, bandwidth
from mtiac.profile.model import ModelProfile
from mtiac.profile.wording import count, printable, table
from mtiac.runtime.settings import Settings
from mtiac.target.machine import Machine

LONG_LAUNCH = 10  # times the cost of launching at all
IDLE_BELOW = 0.5


def summary(launches: Sequence[Launch], settings: Settings) -> Iterator[str]:
    if not launches:
        return
    machine = settings.machine()
    cycles = sum(launch["cycles"] for launch in launches)
    time = f"{cycles / (machine.chip.clock_ghz * 1e3):,.1f} us at {machine.chip.clock_ghz:g} GHz"
    yield f"mtiac: {count(len(launches), 'launch', 'launches')}, {cycles:,} simulated cycles ({time})"
    if skipped := sum(not launch["computed"] for launch in launches):
        yield f"timing only: the results of {count(skipped, 'launch', 'launches')} were not computed"
    kernels: dict[str, list[Launch]] = {}
    for launch in launches:
        kernels.setdefault(launch["kernel"], []).append(launch)
    rows = [_row(name, own, machine) for name, own in kernels.items()]
    yield from table(["kernel", "launches", "cycles", "busiest"], rows, "<>><")
    for own in kernels.values():
        yield from _idle_warning(own, machine)
    held = {part for launch in launches for name in launch["held_in_dram"] for part in (name, name.partition(".")[0])}
    for name in settings.dram:
        if name not in held:
            yield f"warning: --dram names `{name}`, and no launch had an array parameter of that name"


def model_summary(model: ModelProfile, with_modules: bool) -> Iterator[str]:
    if not model.is_empty():
        yield f"mtiac: the model took {model.verdict()}"
        yield f"mtiac: {model.headline()}"
        yield from map(printable, model.module_lines() if with_modules else ())
    yield from (f"warning: {each}" for each in model.fallbacks)


def _row(name: str, launches: Sequence[Launch], machine: Machine) -> list[str]:
    cycles = sum(launch["cycles"] for launch in launches)
    needed = {unit: sum(each["busy"][unit] / each["pes"] for each in launches) for unit in launches[0]["busy"]}
    for memory in MEMORIES:
        needed[memory] = sum(launch["bytes"][memory] for launch in launches) / bandwidth(machine, memory)
    busiest = max(needed, key=needed.__getitem__)
    share = f"{busiest} {needed[busiest] / cycles:.0%}" if needed[busiest] else "-"
    return [name, str(len(launches)), f"{cycles:,}", share]


def _idle_warning(launches: Sequence[Launch], machine: Machine) -> Iterator[str]:
    threshold = LONG_LAUNCH * machine.chip.launch_cycles
    idle = [each for each in launches if each["cycles"] > threshold and each["pe_utilisation"] < IDLE_BELOW]
    if idle:
        worst = max(idle, key=lambda launch: launch["cycles"])
        x, y, z = worst["grid"]
        few = f"its grid has {count(x * y * z, 'program', 'programs')}; use more and smaller ones"
        advice = few if x * y * z < worst["pes"] else "their work is uneven; `mtiac profile` says what may help"
        share = f"{1 - worst['pe_utilisation']:.0%} of {worst['cycles']:,} cycles"
        yield f"warning: {worst['kernel']} left the {worst['pes']} PEs idle for {share}: {advice}"
