"""docs/measurements.md, of which each benchmark script writes its own sections."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "measurements.md"
_NUMBER = re.compile(r"[-+]?[\d,.]+%?|")


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Integers get commas and floats two decimals, and columns of numbers are set to the right."""
    cells = [[_cell(each) for each in row] for row in rows]
    rule = ["--:" if all(_NUMBER.fullmatch(row[at]) for row in cells) else "---" for at in range(len(heading))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *cells))


def _cell(value: object) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.2f}" if isinstance(value, float) else str(value)


def publish(title: str, command: str, *parts: str, whole: bool = True) -> None:
    """Prints a section, and puts it on the page in place of the one of its title, or else at the end.

    The parts are paragraphs and tables: the finding, the method, and the figures. A run that was not `whole`, since it
    took only some cases or got a wrong answer, leaves the page alone.
    """
    section = "\n\n".join([f"## {title}", f"`{command}`", *(textwrap.dedent(each).strip() for each in parts)])
    print(section, end="\n\n", flush=True)
    if whole:
        old = re.split(r"\n+(?=## )", PAGE.read_text(encoding="utf-8").strip())
        sections = {each.partition("\n")[0]: each for each in (*old, section)}
        PAGE.write_text("\n\n".join(sections.values()) + "\n", encoding="utf-8")
