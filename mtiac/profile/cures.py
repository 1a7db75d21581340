"""What to change in a kernel. Each cure follows from a cause that the profile or the compiler's remarks show."""

from math import prod
from statistics import correlation

from mtiac.profile.kernels import KernelProfile, Line, pes_used

WASTEFUL = 1.2  # times the compulsory work
SHORT_COMMAND = 64  # cycles, which a core needs to set one up and wait for its result
TREND = 0.8  # a correlation

# A phrase of a remark, and its cure. The first that fits is given.
_ATOMICS = {
    "a `while` loop or a volatile load reads": "Keep locks and flags in arrays of their own.",
    "atomics of another width": "Keep elements of different widths in arrays of their own.",
    "its pointers are not into one known array": "Pass the array as an argument of its own, or use larger blocks.",
    "neighbouring lanes have one address": "Reduce the block first, and update each address once.",
    "lane by lane": "Update whole rows, or reduce within the program first.",
    "gathered row": "Use fewer and longer rows, or sum those that go to one place within the program first.",
    "DMA under a lock": "Update each element fewer times: split the work less, or store partial results and add them.",
    "": "Make fewer of them: gather the updates within a program, or give each program more work.",
}
_SPILLS = {"is spilled to SRAM": "Use smaller blocks, in a loop."}
_TRAFFIC = {
    **_SPILLS,
    "are computed lane by lane": "Gather whole rows: let a loaded index choose the row, and `tl.arange` the column.",
    "strided runs are too short": "Load a contiguous block, then reshape, split or broadcast it.",
    "with gaps between its elements": "Make the rows contiguous, or load the whole run once and `tl.split` it.",
}
_WAITS = {
    "waits for earlier stores to finish": "Store to another array than the loop loads from.",
    "piece by piece": "Make each row or run longer: a core issues a DMA for each.",
    "core: load of a scalar": "Load the scalars as a block, or before the loop, unless each depends on the last.",
}
_BY_UNIT = {
    "dma_in": _TRAFFIC | _WAITS,
    "dma_out": _TRAFFIC | _WAITS,
    "mlu": {"MLU: transpose": "Transpose a smaller block, or leave it to `tl.dot`, which does so for nothing."},
    "se": {"SE: ": "Do less to each element: scale the smaller operand, and divide once for a row."},
    "scalar_core": _WAITS,
    "vector_core": _TRAFFIC | {"a loop over": "Use FP32 or 16-bit floats, and builtins that the SE has."} | _WAITS,
}


def _by_remark(remarks: list[str], cures: dict[str, str]) -> str:
    return next((cure for phrase, cure in cures.items() if any(phrase in each for each in remarks)), "")


def for_atomics(kernel: KernelProfile, line: Line) -> str:
    if not kernel.lines[line, "vector_core"]["atomic"]:  # they all went to the PEs' own copies
        return ""
    return _by_remark([each for each in kernel.remarks[line] if each.startswith("atomic")], _ATOMICS)


def for_memory(kernel: KernelProfile, times_compulsory: float) -> str:
    if times_compulsory < WASTEFUL:
        return "Only narrower types, or fusing it with a neighbouring kernel, can move fewer bytes."
    remarks = [each for line in kernel.costly_lines() for each in kernel.remarks[line]]
    reloads = "Use larger tiles, so that each factor is loaded fewer times." if kernel.macs else ""
    return _by_remark(remarks, _TRAFFIC) or reloads


def for_unit(kernel: KernelProfile, unit: str, line: Line) -> str:
    if unit == "dpe":
        is_padded = kernel.share(kernel.units[unit]["busy"]) * kernel.cycles >= WASTEFUL * kernel.least[unit]
        return f"Make each size of its tiles a multiple of {kernel.machine.dpe.tile}." * is_padded
    cure = _by_remark(kernel.remarks[line], _BY_UNIT.get(unit, {}))
    return cure or (_for_short_commands(kernel) if unit.endswith("core") else "")


def for_waiting(kernel: KernelProfile, unit: str, line: Line) -> str:
    """`unit` is the core that loses most time, which it does at `line`."""
    return _by_remark(kernel.remarks[line], _BY_UNIT[unit]) or _for_short_commands(kernel)


def _for_short_commands(kernel: KernelProfile) -> str:
    """Larger blocks mean fewer programs, which is no use if that leaves PEs idle."""
    commands = sum(launch["commands"] for launch in kernel.launches)
    busy = sum(uses["busy"] for unit, uses in kernel.units.items() if not unit.endswith("core"))
    has_programs_to_spare = prod(kernel.longest["grid"]) >= 2 * pes_used(kernel.longest)
    return "Use larger blocks: its commands are short." * (has_programs_to_spare and busy < commands * SHORT_COMMAND)


def for_idle_pes(kernel: KernelProfile) -> str:
    launch = kernel.longest
    programs, finishes = prod(launch["grid"]), [each for each in launch["pe_cycles"] if each]
    if programs < len(finishes):
        return "Use more and smaller programs."
    # Zigzag evens out work that rises or falls with the program's number, once a PE has two.
    has_trend = len(set(finishes)) > 1 and abs(correlation(range(len(finishes)), finishes)) >= TREND
    is_dealt_in_order = any(each.endswith(("by round_robin", "by linear")) for each in launch.get("remarks", ()))
    if has_trend and is_dealt_in_order and programs >= 2 * len(finishes):
        return "Try -O pid_mapping=zigzag."
    return "Cut the longest programs into smaller ones."
