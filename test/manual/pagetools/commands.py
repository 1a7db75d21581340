"""The tables of docs/reference/flags.md, from the definitions that `--help` reads."""

import re
from functools import partial

import click

from mtiac.cli import main
from mtiac.target.reference import markdown_table


def _link(name):
    return f"[`mtiac {name}`](#mtiac-{name})"


def _commands():
    rows = [(_link(name), each.get_short_help_str(limit=120)) for name, each in main.commands.items()]
    return markdown_table(["Command", "Does"], rows)


def _flags(name):
    """The command's flags, under keys that are equal where two commands mean the same by one."""
    return {(*each.opts, each.help): each for each in main.commands[name].params if isinstance(each, click.Option)}


def _value(flag):
    if flag.is_flag or flag.metavar:
        return flag.metavar or ""
    if isinstance(flag.type, click.Choice):
        return r"\|".join(flag.type.choices)
    if isinstance(flag.type, click.Path):
        return "FILE" if flag.type.file_okay else "DIR"
    return "N" if isinstance(flag.type, click.types.IntParamType) else "TEXT"


def _row(flag):
    spellings = [*flag.opts[:-1], f"{flag.opts[-1]} {_value(flag)}".strip()]
    meaning = re.sub(r"(?<= )--\w[-\w]*", r"`\g<0>`", flag.help)
    meaning += " Required." * flag.required + " It may be repeated." * flag.multiple
    if isinstance(flag.default, str) and flag.default:
        meaning += f" The default is `{flag.default}`."
    return ", ".join(f"`{each}`" for each in spellings), meaning


def _reference(name):
    """A flag is described under the first command that has it, and named under the others."""
    names, command, rest = list(main.commands), main.commands[name], _flags(name)
    borrowed = []
    for other in sorted(names[: names.index(name)], key=lambda other: not _flags(other).keys() <= rest.keys()):
        shared = [key for key in rest if key in _flags(other)]
        listed = ", ".join(f"`{rest.pop(key).opts[0]}`" for key in shared)
        if shared:
            borrowed.append(("Every flag" if len(shared) == len(_flags(other)) else listed, f"As for {_link(other)}."))
    usage = " ".join(["mtiac", name, *command.collect_usage_pieces(click.Context(command))])
    return f"`{usage}`\n\n" + markdown_table(["Flag", "Meaning"], [*map(_row, rest.values()), *borrowed])


SECTIONS = {"command list": _commands, **{f"mtiac {name}": partial(_reference, name) for name in main.commands}}
