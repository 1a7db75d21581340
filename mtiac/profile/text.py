"""A profile for the terminal."""

from collections.abc import Iterator, Sequence

from mtiac.profile.bottleneck import bottleneck_of, roofline_sentence
from mtiac.profile.kernels import MEMORIES, KernelProfile, Line, Uses
from mtiac.profile.wording import count, printable, table

SOURCE_WIDTH = 50
_AHEAD = ", issued ahead by the scalar core"
MEMORY_HEADS = ("memory", "compulsory bytes", "moved bytes", "of its bandwidth")
NOTHING = "No launch ran to its end, so there is nothing to profile."
LEGEND = "Cycles are the model's, not silicon's. The tables give those of the average PE: busy, then stalled by cause."


def profile_text(kernels: Sequence[KernelProfile]) -> str:
    lines = [line for kernel in kernels for line in (*_kernel(kernel), "")]
    # Source and file names must not send the terminal escape codes.
    return "".join(printable(line) + "\n" for line in [*lines, LEGEND if kernels else NOTHING])


def headline(kernel: KernelProfile) -> str:
    return f"{count(len(kernel.launches), 'launch', 'launches')}, {kernel.cycles:,} cycles"


def verdict(kernel: KernelProfile) -> list[str]:
    return [roofline_sentence(kernel), *filter(None, bottleneck_of(kernel))]


def costly_remarks(kernel: KernelProfile) -> dict[Line, list[str]]:
    """The compiler's on each costly line, with the SE's functions in one."""
    found = {}
    for line in kernel.costly_lines():
        remarks = dict.fromkeys(each.removesuffix(_AHEAD) for each in kernel.remarks[line])
        functions = [each.removeprefix("SE: ") for each in remarks if each.startswith("SE: ")]
        found[line] = [each for each in remarks if not each.startswith("SE: ")]
        found[line] += [f"SE: {', '.join(functions)}"] * bool(functions)
    return found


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
    yield from (f"  {each}" for each in verdict(kernel))
    if rows := memory_rows(kernel):
        yield ""
        yield from table(MEMORY_HEADS, rows, "<>>>")
    yield ""
    rows = [[unit, *cells(kernel, uses)] for unit, uses in kernel.units.items()]
    yield from table(["unit", *use_heads(kernel)], rows, f"<{numbers}")
    yield ""
    yield from _lines(kernel)


def _lines(kernel: KernelProfile) -> Iterator[str]:
    notable, remarks = kernel.notable_lines(), costly_remarks(kernel)
    lines, rows = [line for line, _ in notable], []
    for previous, ((line, unit), uses) in zip([None, *lines], notable.items(), strict=False):
        place, source = ("", "") if line == previous else (str(line), line.text.strip()[:SOURCE_WIDTH])
        rows.append([place, unit, *cells(kernel, uses), source])
    heads, *written = table(["line", "unit", *use_heads(kernel), "source"], rows, f"<<{'>' * len(use_heads(kernel))}<")
    yield heads
    for row, line, following in zip(written, lines, [*lines[1:], None], strict=False):
        yield row
        if line != following:
            yield from (f"{'':{heads.index('unit')}}^ {each}" for each in remarks.get(line, ()))
