"""Completes `mtia.h` from the machine's tables."""

import textwrap
from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from pathlib import Path

from mtiac.target import registers
from mtiac.target.commands import COMMANDS, OPERAND_REGISTERS, Command, Unit
from mtiac.target.metadata import LaunchSlot
from mtiac.target.registers import STEPS, Control, Element, Register, Space, Word, control_address

HEADER_NAME = "mtia.h"
WIDTH = 120
_ENUMERATIONS: tuple[type[IntEnum], ...] = (LaunchSlot, Register, Control, Space, Element)


@cache
def header() -> str:
    parts = [
        _addresses(),
        *map(_enumeration, _ENUMERATIONS),
        _enumeration(Unit, "UNIT_"),
        "// Words, from their fields.\n" + "\n".join(map(_word, registers.WORDS)),
        "// Commands, and a bit for each register that one reads.",
        "enum {\n" + "\n".join(map(_command, COMMANDS.values())) + "\n};",
        _register_file(),
    ]
    template = Path(__file__).with_name(HEADER_NAME).read_text(encoding="utf-8")
    return template.replace("// @generated@", "\n".join(parts))


def command_name(name: str) -> str:
    """`SE_ADD` for `se.add`."""
    return name.replace(".", "_").upper()


def _addresses() -> str:
    numbers = {
        "LOCAL": registers.LOCAL_BASE,
        "LAUNCH": registers.LAUNCH_BASE,
        "REGISTERS": registers.REGISTER_BASE,
        "CONTROLS": control_address(Control(0)),
        "CONTEXT_SLOTS": registers.CONTEXT_SLOTS,
    }
    return "".join(f"#define MTIA_{name} ({number}L)\n" for name, number in numbers.items())


def _listed(items: Iterable[str]) -> str:
    """Indented lines that break only between items."""
    text = " ".join(item.replace(" ", "\0") for item in items)
    return textwrap.fill(text, WIDTH, initial_indent="  ", subsequent_indent="  ").replace("\0", " ")


def _enumeration(members: type[IntEnum], prefix: str = "") -> str:
    constants = _listed(f"MTIA_{prefix}{each.name} = {each.value}," for each in members)
    return f"enum {{ // {members.__name__}\n{constants}\n}};\n"


def _word(word: Word) -> str:
    terms, shift = [], 0
    for name, bits in word.fields:
        terms.append(f"((i64)({name}) << {shift})")
        shift += bits
    fields = ", ".join(name for name, _ in word.fields)
    return f"#define MTIA_{word.name.upper()}_WORD({fields}) \\\n  ({' + '.join(terms)})"


def _command(command: Command) -> str:
    read = [*command.registers, *(each for operand in command.operands for each in OPERAND_REGISTERS[operand])]
    name, mask = f"MTIA_{command_name(command.name)}", sum(1 << each for each in read)
    return f"  {name} = {command.opcode}, {name}_READS = {mask:#x}, // {command.effect}"


def _register_file() -> str:
    """The steps are left out: no command reads them, so only `mtia_set` changes them."""
    names = [each.name for each in Register if each not in STEPS.values()]
    fields = [f"const void *{name.lower()};" if name == "ADDRESS" else f"i64 {name.lower()};" for name in names]
    writes = "".join(
        f"  if (which >> MTIA_{name} & 1) mtia_set(context, {name}, all.{name.lower()});\n" for name in names
    )
    return (
        f"\ntypedef struct {{\n{_listed(fields)}\n}} mtia_registers;\n"
        f"MTIA_INLINE void mtia_set_all(int context, int which, mtia_registers all) {{\n{writes}}}"
    )
