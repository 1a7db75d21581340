"""Flags that several subcommands share, and how they all write results and errors."""

import os
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click

from mtiac.passes.options import Options
from mtiac.target.errors import CompileError, MtiacError, SourcePosition

Command = TypeVar("Command", bound=Callable[..., Any])
_KINDS = {
    ".py": ("Python", "use `mtiac run {0}`, or `mtiac compile {0}` for an ELF or MLIR"),
    ".c": ("C", "use `mtiac compile {}`"),
    ".mlir": ("MLIR", "use `mtiac opt {}`"),
    ".elf": ("an ELF", "use `mtiac sim {} --grid ...`"),
    ".ipynb": ("a notebook", "make a script of it: `jupyter nbconvert --to script {}`"),
}


class ListsOptions(click.Command):
    """A command whose help ends with what -O can set."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = []
        for option in fields(Options):
            default = int(option.default) if isinstance(option.default, bool) else option.default
            choices = f" One of {', '.join(option.metadata['choices'])}." if option.metadata["choices"] else ""
            rows.append((f"{option.name}={default}", option.metadata["doc"] + choices))
        with formatter.section("Compiler options, with their defaults"):
            formatter.write_dl(rows)


def assignments(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """The callback of a flag that is repeated with NAME=VALUE."""
    pairs = [value.partition("=") for value in values]
    for name, equals, _ in pairs:
        if not (name.strip() and equals):
            raise click.BadParameter(f"expected {parameter.metavar}, not '{name}{equals}'")
    return {name.strip(): value.strip() for name, _, value in pairs}


def names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """The callback of a flag that takes names, repeated or separated by commas."""
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


machine_flag = click.option(
    "--machine",
    "machine_file",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="A TOML file that overrides any of the machine's parameters.",
)
options_flag = click.option(
    "-O", "options", multiple=True, callback=assignments, metavar="KEY=VALUE", help="Set a compiler option."
)
output_flag = click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Where to write; - is standard output."
)


def dump_flags(command: Command) -> Command:
    for flag in (
        click.option("--time-passes", is_flag=True, help="Print how long each pass took."),
        click.option(
            "--dump-dir",
            type=click.Path(file_okay=False, writable=True, resolve_path=True),
            help="Write the IR after each pass to files in this folder.",
        ),
        click.option(
            "--print-ir-after",
            "print_after",
            multiple=True,
            callback=names,
            metavar="PASS",
            help="Print the IR after this pass, on standard error.",
        ),
        click.option("--print-ir-after-all", "print_after_all", is_flag=True, help="Print the IR after every pass."),
    ):
        command = flag(command)
    return command


def show_error(error: MtiacError, raised_at: SourcePosition | None = None) -> None:
    """Print an error, with the line of the user's program that led to it if that is known."""
    sys.stdout.flush()
    text = str(error)
    if not re.match(r"((\w:)?[^:\n]*(:\d+)*: )?(fatal )?error: ", text):
        text = str(CompileError(text, [raised_at] if raised_at else []))
    elif raised_at:
        text += f"\n{raised_at}: note: the program had reached this line"
    click.echo("\n".join([text, *getattr(error, "__notes__", ())]), err=True)


def check_kind(file: str, *suffixes: str) -> None:
    """Refuse a file that is plainly for another command. `suffixes` are those that this one takes."""
    suffix = Path(file).suffix.lower()
    if suffix in _KINDS and suffix not in suffixes:
        kind, advice = _KINDS[suffix]
        raise CompileError(f"{file} is {kind}, which this command does not take", hint=advice.format(shlex.quote(file)))


def check_writable(path: Path) -> None:
    """Refuse now, before a long run, a file that could not be written after it."""
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        reason = "permission denied" if path.parent.is_dir() else f"there is no folder {path.parent}"
        raise MtiacError(f"cannot write {path}: {reason}")


def worker_flags(command: Command) -> Command:
    for flag in (
        click.option("--scheduler", metavar="ADDRESS", help="Simulate trials on the Dask cluster at tcp://HOST:PORT."),
        click.option(
            "-j", "--jobs", type=click.IntRange(min=1), help="The most processes for trials; by default, one a core."
        ),
    ):
        command = flag(command)
    return command


def write_output(content: str | bytes, path: Path | None) -> None:
    """Write to standard output, or to a file that appears whole or not at all."""
    data = content.encode() if isinstance(content, str) else content
    if path is None or str(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        if path.exists() and not path.is_file():  # a device or a pipe, which must not be replaced
            path.write_bytes(data)
        else:
            _replace(path.resolve(), data)
    except OSError as error:
        raise MtiacError(f"cannot write {path}: {error.strerror}") from None


def _replace(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
