"""The generated tables of docs/reference/commands.md and parameters.md. `make docs` writes them."""

from collections.abc import Callable, Iterable
from functools import partial

from mtiac.target import registers
from mtiac.target.builtin import DEFAULT, sourced_values
from mtiac.target.commands import COMMANDS
from mtiac.target.metadata import LaunchSlot
from mtiac.target.registers import WORDS, Control, Element, Register, Space


def markdown_table(heading: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    heading = list(heading)
    lines = [" | ".join(str(cell).replace("*", r"\*") for cell in row) for row in (heading, *rows)]
    lines.insert(1, " | ".join(["---"] * len(heading)))
    return "".join(f"| {line} |\n" for line in lines)


def _address_map() -> str:
    areas = {
        0: "Global memory, at the host's addresses",
        registers.CODE_BASE: "Instructions and constants, read-only",
        registers.LAUNCH_BASE: "The launch block, read-only",
        registers.LOCAL_BASE: "The PE's local memory",
        registers.REGISTER_BASE: f"{registers.MAX_CONTEXTS} contexts, each of {registers.CONTEXT_SLOTS} register slots",
        registers.control_address(Control(0)): "The control registers",
    }
    return markdown_table(["From", "Holds"], [(f"`{start % 2**64:#018x}`", what) for start, what in areas.items()])


def _launch_block() -> str:
    return markdown_table(["Byte", "Slot"], [(8 * slot, slot.name) for slot in LaunchSlot])


def _context_registers() -> str:
    rows = [(registers.register_address(0, each), each.name, each.doc) for each in Register]
    return markdown_table(["Address in context 0", "Register", "Meaning"], rows)


def _control_registers() -> str:
    rows = [(registers.control_address(each), each.name, each.doc) for each in Control]
    return markdown_table(["Address", "Register", "Meaning"], rows)


def _words() -> str:
    rows = [(word.name, ", ".join(f"{name} ({bits})" for name, bits in word.fields)) for word in WORDS]
    return markdown_table(["Word", "Fields and their bits, lowest first"], rows)


def _spaces() -> str:
    return markdown_table(
        ["Number", "Space", "An offset counts from"], [(each.value, each.name, each.doc) for each in Space]
    )


def _elements() -> str:
    return markdown_table(["Number", "Element", "Bytes"], [(each.value, each.name, each.bytes) for each in Element])


def _commands() -> str:
    rows = [
        (each.opcode, f"`{name}`", ", ".join(each.operands), ", ".join(one.name for one in each.registers), each.effect)
        for name, each in COMMANDS.items()
    ]
    return markdown_table(["Opcode", "Command", "Operands", "Other registers", "Effect"], rows)


def _parameters(machine: str) -> str:
    rows = [(f"`{key}`", *cells) for key, cells in sourced_values(machine).items()]
    return markdown_table(["Key", "Value", "Source"], rows)


TABLES: dict[str, Callable[[], str]] = {
    "address map": _address_map,
    "launch block": _launch_block,
    "context registers": _context_registers,
    "control registers": _control_registers,
    "words": _words,
    "spaces": _spaces,
    "elements": _elements,
    "commands": _commands,
    "parameters": partial(_parameters, DEFAULT),
    "parameters of v1": partial(_parameters, "mtia-v1"),
}
