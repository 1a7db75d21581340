"""`mtiac opt`: runs passes by name on a file of MLIR."""

import inspect
import re
import string
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from mtiac.cli.files import check_kind, show_error, write_output
from mtiac.cli.flags import dump_flags, machine_flag, output_flag
from mtiac.runtime.settings import Settings
from mtiac.target.errors import CompileError, MtiacError
from mtiac.target.files import decode, remember

if TYPE_CHECKING:
    from mtiac.dialects.mlir import ir

SEPARATOR = "// -----"
UNNAMED = "-"  # the file that MLIR names for text parsed from a string


class _ListsPasses(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from mtiac.passes.manager import known_passes

        summaries = {name: (inspect.getdoc(each) or "").split("\n\n")[0] for name, each in known_passes().items()}
        with formatter.section("Passes"):
            formatter.write_dl(sorted(summaries.items()))


@click.command(cls=_ListsPasses)
@click.argument("file", type=click.File("rb"))
@click.option("-p", "--pass-pipeline", default="", metavar="PASSES", help="Passes to run, separated by commas.")
@click.option("--split-input-file", is_flag=True, help=f"Treat the parts between `{SEPARATOR}` lines as files.")
@click.option("--print-locations", is_flag=True, help="Print each operation's source location.")
@click.option("--traceback", "shows_traceback", is_flag=True, help="Show Python's traceback if a pass fails.")
@output_flag
@machine_flag
@dump_flags
def opt(
    file: IO[bytes],
    pass_pipeline: str,
    split_input_file: bool,
    print_locations: bool,
    shows_traceback: bool,
    output: Path | None,
    **flags: Any,
) -> None:
    """Run passes on a file of MLIR, verifying after each. FILE may be - for standard input."""
    from mtiac.dialects.context import mlir_context
    from mtiac.passes.manager import parse_pipeline, run_passes

    settings, name = Settings(**flags), getattr(file, "name", "<stdin>")
    settings.validate()
    text = _read(file, name)
    parts = _split(text) if split_input_file else [text]
    results = []
    with mlir_context():
        passes = parse_pipeline(pass_pipeline, settings.machine()) if pass_pipeline else []
        for part in parts:
            try:
                module = _parse(part)
                with nullcontext() if shows_traceback else _failures_in_words():
                    run_passes(module, passes, settings.instruments(verify=True))
                results.append(module.operation.get_asm(enable_debug_info=print_locations))
            except CompileError as error:
                positions = [replace(at, file=name) if at.file == UNNAMED else at for at in error.positions]
                show_error(CompileError(error.message, positions, error.hint))
    failed = len(results) < len(parts)
    if not (failed and output):
        write_output(f"{SEPARATOR}\n".join(results), output)
    if failed:
        raise click.exceptions.Exit(1)


def _read(file: IO[bytes], name: str) -> str:
    check_kind(name, ".mlir")
    if "\0" in (text := decode(file.read())):
        raise MtiacError(f"{name} is not text; mtiac opt reads MLIR as `mtiac compile --emit tt` prints it")
    remember(name, text)
    return text


def _split(text: str) -> list[str]:
    """The parts of the text, each after enough blank lines to keep its line numbers."""
    parts, lines_before = [], 0
    for part in re.split(rf"^{SEPARATOR}[ \t]*$", text, flags=re.MULTILINE):
        parts.append("\n" * lines_before + part)
        lines_before += part.count("\n")
    return parts


def _parse(text: str) -> "ir.Module":
    from mtiac.dialects.diagnostics import from_mlir_error
    from mtiac.dialects.mlir import ir

    try:
        return ir.Module.parse(text)
    except ir.MLIRError as error:
        mistake = from_mlir_error(error)
    unknown = re.match(r"(?:custom op|unregistered operation) '([\w.]+)' (?:is unknown|found)", mistake.message)
    raise CompileError(mistake.message, mistake.positions, _advice_on(unknown[1]) if unknown else "")


def _advice_on(operation: str) -> str:
    from mtiac.dialects.mlir import ir

    # MLIR cannot list its operations, so it is asked about each name that is one slip away.
    cuts = [(operation[:index], operation[index:]) for index in range(len(operation) + 1)]
    letters = ["", *string.ascii_lowercase, "_", "."]
    near = [head + letter + tail[skip:] for head, tail in cuts for letter in letters for skip in (0, 1)]
    near += [head + tail[1::-1] + tail[2:] for head, tail in cuts]
    if known := [name for name in dict.fromkeys(near) if ir.Context.current.is_registered_operation(name)]:
        return f"did you mean {' or '.join(known)}?"
    return "mtiac opt reads MLIR as `mtiac compile --emit tt` prints it"


@contextmanager
def _failures_in_words() -> Iterator[None]:
    """A pass that is given another stage's IR may trip over it. Here that is as likely a mistake as a fault."""
    from mtiac.passes.base import Pass

    try:
        yield
    except (MtiacError, OSError):
        raise
    except Exception as error:
        selves = (frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__))
        name = next((each.pass_name() for each in selves if isinstance(each, Pass)), "a pass")
        hint = "it expects what the passes before it leave, as `mtiac compile --dump-dir` shows; --traceback says where"
        raise CompileError(f"{name} fails on this input, with {type(error).__name__}: {error}", hint=hint) from None
