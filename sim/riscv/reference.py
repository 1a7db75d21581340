"""The tables of docs/reference/instructions.md. `make docs` writes them."""

from collections.abc import Iterable
from itertools import groupby

from mtiac.sim.riscv.instruction import Cost, Instruction
from mtiac.sim.riscv.isa import SECTIONS

_COSTS = {Cost.PLAIN: "", Cost.DIVIDE: " (divide)", Cost.BY_ELEMENT: " (by element)"}
_MOST_NAMES = 6
_HEADING = ("Instructions", "Operands", "Kind", "Types", "Effect")


def _code(text: str) -> str:
    return f"`{text}`".replace("|", "\\|") if text else ""


def _row(family: list[Instruction]) -> tuple[str, ...]:
    """Neighbours with one effect share a row, which shows the operands and types of the first."""
    first, names = family[0], [_code(instruction.name) for instruction in family]
    shown = " ".join(names) if len(names) <= _MOST_NAMES else f"{names[0]} to {names[-1]}"
    kind = first.kind.name.lower().replace("_", " ")
    return shown, _code(first.operands), kind, _code(first.types), _code(first.effect) + _COSTS[first.cost]


def _family(instruction: Instruction) -> tuple[object, ...]:
    """The forms of one operation differ in their suffix, and vector accesses in their digits."""
    stem = "".join(letter for letter in instruction.name.partition(".")[0] if not letter.isdigit())
    return stem, instruction.effect, instruction.cost


def _table(instructions: Iterable[Instruction]) -> list[str]:
    """Without the columns that are empty."""
    rows = [_row(list(family)) for _, family in groupby(instructions, _family)]
    columns = [column for column in zip(_HEADING, *rows, strict=True) if any(column[1:])]
    heading, *lines = (f"| {' | '.join(cells)} |" for cells in zip(*columns, strict=True))
    return [heading, "|---" * len(columns) + "|", *lines]


def reference() -> str:
    return "\n".join(line for title, each in SECTIONS.items() for line in (f"### {title}", "", *_table(each), ""))
