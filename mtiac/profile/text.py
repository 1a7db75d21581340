"""A profile for the terminal."""

from collections.abc import Iterator, Sequence

from mtiac.profile.bottleneck import bottleneck_sentence, roofline_sentence
from mtiac.profile.kernels import MEMORIES, KernelProfile, Uses
from mtiac.profile.wording import count, printable, table

SOURCE_WIDTH = 50
MEMORY_HEADS = ("memory", "compulsory bytes", "moved bytes", "of its bandwidth")
NOTHING = "No launch ran to its end, so there is nothing to profile."
LEGEND = "Cycles are the model's, not silicon's. The tables give those of the average PE: busy, then stalled by cause."


def profile_text(kernels: Sequence[KernelProfile]) -> str:
    lines = [line for kernel in kernels for line in (*_kernel(kernel), "")]
    # Source and file names must not send the terminal escape codes.
    return "".join(printable(line) + "\n" for line in [*lines, LEGEND if kernels else NOTHING])


def headline(kernel: KernelProfile) -> str:
    return f"{count(len(kernel.launches), 'launch', 'launches')}, {kernel.cycles:,} cycles"


def use_heads(kernel: KernelProfile) -> list[str]:
    return ["busy", "share", *kernel.stalls]


def cells(kernel: KernelProfile, uses: Uses) -> list[str]:
    """The busy cycles, their share, and the cycles of each stall."""
    busy, *stalls = (_cycles(kernel.share(uses[use]) * kernel.cycles) for use in ("busy", *kernel.stalls))
    return [busy, f"{kernel.share(uses['busy']):.1%}", *stalls]


def _cycles(cycles: float) -> str:
    return f"{cycles:,.0f}" if cycles >= 1 else "<1" if cycles else "-"


def memory_rows(kernel: KernelProfile) -> list[list[str]]:
    return [
        [memory, f"{kernel.compulsory[memory]:,}", f"{kernel.traffic[memory]:,}", f"{kernel.memory_share(memory):.1%}"]
        for memory in MEMORIES
        if kernel.traffic[memory]
    ]


def _kernel(kernel: KernelProfile) -> Iterator[str]:
    numbers = ">" * len(use_heads(kernel))
    yield f"{kernel.name}: {headline(kernel)}"
    yield f"  {roofline_sentence(kernel)}"
    yield f"  {bottleneck_sentence(kernel)}"
    if rows := memory_rows(kernel):
        yield ""
        yield from table(MEMORY_HEADS, rows, "<>>>")
    yield ""
    rows = [[unit, *cells(kernel, uses)] for unit, uses in kernel.units.items()]
    yield from table(["unit", *use_heads(kernel)], rows, f"<{numbers}")
    yield ""
    rows, previous = [], None
    for (line, unit), uses in kernel.notable_lines().items():
        place, source = ("", "") if line == previous else (str(line), line.text.strip()[:SOURCE_WIDTH])
        rows.append([place, unit, *cells(kernel, uses), source])
        previous = line
    yield from table(["line", "unit", *use_heads(kernel), "source"], rows, f"<<{numbers}<")
