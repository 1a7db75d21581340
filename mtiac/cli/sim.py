"""`mtiac sim`: launches a saved ELF on arrays in .npy files."""

import os
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mtiac.cli.files import check_kind, check_writable
from mtiac.cli.flags import launch_flags
from mtiac.cli.reporting import start_reporting
from mtiac.runtime.settings import Settings
from mtiac.target.errors import ArgumentError, MtiacError
from mtiac.target.metadata import Parameter
from mtiac.target.writing import staged

if TYPE_CHECKING:
    from mtiac.cli.npy import NpyFile


def _sizes(context: click.Context, parameter: click.Parameter, text: str) -> list[int]:
    with suppress(ValueError):
        if text.count(",") < 3:
            return [int(size) for size in text.split(",")]
    raise click.BadParameter(f"expected {parameter.metavar}, not '{text}'")


# Unknown options are let through for the sake of negative numbers.
@click.command(short_help="Launch a compiled ELF on .npy files.", context_settings={"ignore_unknown_options": True})
@click.argument("elf", type=click.Path(exists=True, dir_okay=False))
@click.argument("arguments", nargs=-1, metavar="[[NAME=]VALUE]...")
@click.option("--grid", required=True, callback=_sizes, metavar="X[,Y[,Z]]", help="How many programs to run.")
@click.option(
    "-o",
    "--output-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Save the arrays that the kernel writes here, as NAME.npy, and leave the given files as they are.",
)
@click.option("--profile", is_flag=True, help="Show what `mtiac profile` would.")
@click.option("--debug", "debugger", is_flag=True, help="Take the commands of `mtiac debug`.")
@click.option("--tile-height", type=click.IntRange(min=1), help="Launch on this many rows of PEs.")
@click.option("--tile-width", type=click.IntRange(min=1), help="Launch on this many columns of PEs.")
@click.option("--base-pe", type=click.IntRange(min=0), help="The PE in the tile's north-west corner.")
@launch_flags
def sim(
    elf: str, arguments: tuple[str, ...], grid: list[int], output_dir: Path | None, report: Path | None, **flags: Any
) -> None:
    """Launch an ELF that `mtiac compile` wrote, with a .npy file for each pointer and a number for each scalar.

    The files of the arrays that the kernel writes are updated in place.
    """
    from mtiac.cli.npy import NpyFile
    from mtiac.runtime.launching.executable import load

    check_kind(elf, ".elf")
    executable = load(elf)
    parameters = executable.metadata.parameters
    texts = executable.bind(*_split_arguments(arguments, [each.name for each in parameters]))
    arrays: dict[str, NpyFile] = {}  # a file that is named twice is one array
    values = [_value(each, texts[each.name], arrays) for each in parameters]
    results = {
        output_dir / f"{each.name}.npy" if output_dir else Path(texts[each.name]): value
        for each, value in zip(parameters, values, strict=True)
        if each.written and isinstance(value, NpyFile)
    }
    for path in results:
        if output_dir and path.parent != output_dir:
            raise MtiacError(f"{elf} has a parameter whose name is not a file's: {path}")
        check_writable(path)
    start_reporting(Settings(**flags), report, inputs=[elf, *arrays, *map(str, results)])
    if not executable[grid](*(each.array if isinstance(each, NpyFile) else each for each in values)).computed:
        return
    with ExitStack() as files:  # if the disk fills, none of them changes
        for path, file in results.items():
            files.enter_context(staged(path, file.content()))
    for path in results:
        click.echo(f"wrote {path}", err=True)


def _split_arguments(arguments: Sequence[str], names: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Those given in order, and those given as NAME=VALUE."""
    unnamed, named = [], {}
    for text in arguments:
        name, equals, value = text.partition("=")
        if equals and name in names:
            named[name] = value
        elif Path(text).exists() or not (equals or re.match(r"--|-[a-zA-Z]$", text)):
            unnamed.append(text)
        elif text.startswith("-"):
            flags = [flag for each in click.get_current_context().command.params for flag in each.opts]
            raise click.NoSuchOption(name, possibilities=get_close_matches(name, flags, n=1))
        else:
            raise ArgumentError(name, f"is no parameter; they are {', '.join(names)}, and constants are compiled in")
    return unnamed, named


def _value(parameter: Parameter, text: str, arrays: dict[str, "NpyFile"]) -> Any:
    from mtiac.cli.npy import NpyFile
    from mtiac.runtime.arguments.signature import parse_constant

    if parameter.type.startswith("*"):
        path = os.path.realpath(text)
        return arrays[path] if path in arrays else arrays.setdefault(path, NpyFile(text, parameter))
    try:
        return number if isinstance(number := parse_constant(text), int) else float(text)
    except (ValueError, MtiacError):
        raise ArgumentError(parameter.name, f"must be a number ({parameter.type}), not {text!r}") from None
