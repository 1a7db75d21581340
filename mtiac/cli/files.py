"""How the subcommands check the files that they are given, and write their results and errors."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import click

from mtiac.target.errors import CompileError, MtiacError, SourcePosition
from mtiac.target.writing import WriteError, write_whole

_KINDS = {
    ".py": ("Python", "use `mtiac run {0}`, or `mtiac compile {0}` for an ELF or MLIR"),
    ".c": ("C", "use `mtiac compile {}`"),
    ".mlir": ("MLIR", "use `mtiac opt {0}`, or `mtiac compile {0}`"),
    ".elf": ("an ELF", "use `mtiac sim {} --grid ...`"),
    ".ipynb": ("a notebook", "make a script of it: `jupyter nbconvert --to script {}`"),
}


def show_error(error: MtiacError, raised_at: SourcePosition | None = None) -> None:
    """Print an error, with the line of the user's program that led to it if that is known."""
    flush_output()
    text, raised_at = str(error), None if isinstance(error, WriteError) else raised_at  # no line is to blame for a disk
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
    is_device = os.path.exists(path) and not os.path.isfile(path)
    folder = os.path.dirname(os.path.realpath(path))  # in which the new file is made
    if not (is_device or os.path.isdir(folder)):
        raise WriteError(path, f"there is no folder {folder if path.is_symlink() else path.parent}")
    if (os.path.exists(path) and not os.access(path, os.W_OK)) or not (is_device or os.access(folder, os.W_OK)):
        raise WriteError(path, "permission denied")


def check_distinct(inputs: Iterable[str | Path | None], outputs: Mapping[str, str | Path | None]) -> None:
    """Refuse an output that would be written over an input or another output. `outputs` are by their flags."""
    taken = {os.path.realpath(each): "the program to run or one of its inputs" for each in inputs if each}
    for flag, path in outputs.items():
        if path and (os.path.isfile(path) or not os.path.exists(path)):
            if (real := os.path.realpath(path)) in taken:
                raise MtiacError(f"{flag} names {path}, {taken[real]}")
            taken[real] = f"and so does {flag}"


def write_output(content: str | bytes, path: Path | None) -> None:
    """Write to standard output, or to a file that appears whole or not at all."""
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    if path is not None and str(path) != "-":
        write_whole(path, data)
        return
    try:
        sys.stdout.flush()
        rest = memoryview(data)
        while rest:  # under `python -u`, a write may take only a part
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # the reader has all that it wants
        raise
    except OSError as error:
        raise WriteError("standard output", error.strerror or str(error)) from None


def flush_output() -> None:
    """What standard output will not take is dropped, or Python would complain of it again as it exits."""
    with suppress(ValueError):  # the program may have closed it
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
