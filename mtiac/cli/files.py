"""How the subcommands check the files that they are given, and write their results and errors."""

import os
import re
import shlex
import sys
from pathlib import Path

import click

from mtiac.target.errors import CompileError, MtiacError, SourcePosition

_KINDS = {
    ".py": ("Python", "use `mtiac run {0}`, or `mtiac compile {0}` for an ELF or MLIR"),
    ".c": ("C", "use `mtiac compile {}`"),
    ".mlir": ("MLIR", "use `mtiac opt {}`"),
    ".elf": ("an ELF", "use `mtiac sim {} --grid ...`"),
    ".ipynb": ("a notebook", "make a script of it: `jupyter nbconvert --to script {}`"),
}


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
