"""The tables of docs/reference/instructions.md. `make docs` writes them."""

from itertools import groupby

from mtiac.sim.riscv.instruction import Cost, Instruction
from mtiac.sim.riscv.isa import SECTIONS

_COSTS = {Cost.PLAIN: "", Cost.DIVIDE: "divide", Cost.BY_ELEMENT: "by element"}
_MOST_NAMES = 6


def _code(text: str) -> str:
    return f"`{text}`".replace("|", "\\|") if text else ""


def _row(family: list[Instruction]) -> str:
    """Neighbours with one effect share a row, which shows the operands and types of the first."""
    first, names = family[0], [_code(instruction.name) for instruction in family]
    shown = " ".join(names) if len(names) <= _MOST_NAMES else f"{names[0]} to {names[-1]}"
    kind = first.kind.name.lower().replace("_", " ")
    cells = (shown, _code(first.operands), kind, _code(first.types), _code(first.effect), _COSTS[first.cost])
    return f"| {' | '.join(cells)} |"


def _family(instruction: Instruction) -> tuple[object, ...]:
    """The forms of one operation differ in their suffix, and vector accesses in their digits."""
    stem = "".join(letter for letter in instruction.name.partition(".")[0] if not letter.isdigit())
    return stem, instruction.effect, instruction.cost


def reference() -> str:
    lines = []
    for title, instructions in SECTIONS.items():
        lines += [f"### {title}", "", "| Instructions | Operands | Kind | Types | Effect | Cost |", "|---" * 6 + "|"]
        lines += [*(_row(list(family)) for _, family in groupby(instructions, _family)), ""]
    return "\n".join(lines)
