"""Says in words what bounds a kernel in principle, and what limits it as it is."""

from collections import Counter
from math import ceil, prod
from typing import NamedTuple

from mtiac.profile import cures
from mtiac.profile.kernels import MEMORIES, NEGLIGIBLE, STALLS, KernelProfile, Line, own, pes_used
from mtiac.profile.wording import count
from mtiac.target.registers import CORE_NAMES

SATURATED = 0.75  # of the cycles that are left after the cost of launching
MOSTLY_BUSY = 0.5  # likewise
CLOSE = 0.9  # as busy as the busiest, to be named beside it
MOSTLY_IDLE = 0.6  # the share of the launch for which the average PE has work
MOSTLY_ATOMIC = 0.4  # of that

_NAMES = {
    "dma_in": "DMA in",
    "dma_out": "DMA out",
    "scalar_core": "the scalar core",
    "vector_core": "the vector core",
    "sram": "SRAM bandwidth",
    "dram": "DRAM bandwidth",
}
_WAITS = {
    "data": "for data in a CB",
    "room": "for room in a CB",
    "dependency": "for earlier commands",
    "memory": "for memory",
    "atomic": "for atomics",
    "issue": "to issue commands",
    "peers": "for other PEs",
}


def roofline_sentence(kernel: KernelProfile) -> str:
    if not kernel.roofline:
        return "It touched no global memory and multiplied no matrices, so no roofline bounds it."
    resource = max(kernel.least, key=kernel.least.__getitem__)
    if resource in MEMORIES:
        work = f"{kernel.compulsory[resource]:,} compulsory bytes of {resource.upper()}"
    else:
        work = f"{kernel.macs:,} multiply-accumulates"
    cycles = count(ceil(kernel.roofline), "cycle", "cycles")
    return f"{kernel.roofline_share:.1%} of the roofline, which is {cycles} for {work}."


class Bottleneck(NamedTuple):
    cause: str
    cure: str = ""  # none, unless the figures show that it can help


def bottleneck_of(kernel: KernelProfile) -> Bottleneck:
    launching = len(kernel.launches) * kernel.machine.chip.launch_cycles / kernel.cycles
    if launching >= 0.5:
        cause = f"The fixed cost of launching is the limit, at {launching:.0%} of the cycles."
        return Bottleneck(cause, "Give a launch more work, or fuse it with the next.")
    shares = {unit: kernel.share(uses["busy"]) for unit, uses in kernel.units.items()}
    shares |= {memory: kernel.memory_share(memory) for memory in MEMORIES}
    first, second = sorted(shares, key=lambda resource: -shares[resource])[:2]
    working = kernel.share(sum(sum(launch["pe_cycles"]) for launch in kernel.launches))
    is_idle = (working - launching) / (1 - launching) < MOSTLY_IDLE
    atomics = _atomic_cycles(kernel)
    share, rival = kernel.share(atomics.total()), shares[second if first == "vector_core" else first]
    if share > max(MOSTLY_ATOMIC * (working - launching), rival) and not (is_idle and _has_few_programs(kernel)):
        ((line, _),) = atomics.most_common(1)
        cause = f"The atomics are the limit: they take the vector core {share:.0%} of the cycles, chiefly at {line}."
        return Bottleneck(cause, cures.for_atomics(kernel, line))
    if shares[first] >= SATURATED * (1 - launching):
        close = f"; {_name(second)} is close, at {shares[second]:.0%}" if shares[second] > CLOSE * shares[first] else ""
        return _limit(kernel, first, shares[first], close)
    busiest = f"the busiest is {_name(first)}, at {shares[first]:.0%}"
    if is_idle:
        cause = f"Idle PEs are the limit, at {1 - working:.0%} of the cycles, as {_why_idle(kernel)}; {busiest}."
        return Bottleneck(cause, cures.for_idle_pes(kernel))
    unit = max(kernel.units, key=shares.__getitem__)
    if shares[unit] >= MOSTLY_BUSY * (1 - launching):
        return _limit(kernel, unit, shares[unit], f"; it {_longest_wait(kernel, unit)}")
    waits = f"{'it' if unit == first else _name(unit)} {_longest_wait(kernel, unit)}"
    line, core = max((key for key in kernel.lines if key[1] in CORE_NAMES), key=lambda key: own(kernel.lines[key]))
    cure = cures.for_waiting(kernel, core, line)
    return Bottleneck(f"Waiting is the limit: {busiest}, and {waits}.", cure and f"{cure} See {line}.")


def _atomic_cycles(kernel: KernelProfile) -> Counter[Line]:
    """The vector core's, on each line that has an atomic."""
    cycles: Counter[Line] = Counter()
    for (line, unit), uses in kernel.lines.items():
        if unit == "vector_core" and (uses["atomic"] or any(x.startswith("atomic") for x in kernel.remarks[line])):
            # It waits both for the values to be computed, which is no cost of the atomic, and for its own DMA.
            moving = kernel.lines.get((line, "dma_out"), Counter()).total()
            cycles[line] = round(own(uses) + min(uses["dependency"], moving))
    return cycles


def _limit(kernel: KernelProfile, resource: str, share: float, more: str) -> Bottleneck:
    name = _capitalised(_name(resource))
    if resource in MEMORIES:
        compulsory = sum(kernel.compulsory.values()) if resource == "sram" else kernel.compulsory[resource]
        times = kernel.traffic[resource] / max(compulsory, 1)
        waste = f", for {times:,.1f} times the compulsory bytes" if times >= cures.WASTEFUL else ""
        cause = f"{name} is the limit: {share:.0%} of it is in use{waste}{more}."
        return Bottleneck(cause, cures.for_memory(kernel, times))
    verdict = "is the limit" if resource == "dpe" else "is the real limit, which the roofline does not count"
    line = _costliest_line(kernel, resource, "busy")
    cause = f"{name} {verdict}: it is busy for {share:.0%} of the cycles, chiefly at {line}{more}."
    return Bottleneck(cause, cures.for_unit(kernel, resource, line))


def _has_few_programs(kernel: KernelProfile) -> bool:
    return bool(prod(kernel.longest["grid"]) < pes_used(kernel.longest))


def _why_idle(kernel: KernelProfile) -> str:
    programs, pes = prod(kernel.longest["grid"]), pes_used(kernel.longest)
    return f"the grid has work for only {programs} of the {pes}" if programs < pes else "their work is uneven"


def _longest_wait(kernel: KernelProfile, unit: str) -> str:
    stall = max(STALLS, key=kernel.units[unit].__getitem__)
    if (share := kernel.share(kernel.units[unit][stall])) < NEGLIGIBLE:
        return "has nothing to do for the rest"
    return f"waits {_WAITS[stall]} for {share:.0%}, chiefly at {_costliest_line(kernel, unit, stall)}"


def _costliest_line(kernel: KernelProfile, unit: str, use: str) -> Line:
    return max((key for key in kernel.lines if key[1] == unit), key=lambda key: kernel.lines[key][use])[0]


def _name(resource: str) -> str:
    return _NAMES.get(resource, f"the {resource.upper()}")


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
