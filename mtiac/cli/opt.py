"""`mtiac opt`: runs passes by name on a file of MLIR."""

import inspect
import linecache
import re
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from mtiac.cli.common import dump_flags, machine_flag, output_flag, show_error, write_output
from mtiac.runtime.settings import Settings
from mtiac.target.errors import CompileError, MtiacError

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
@output_flag
@machine_flag
@dump_flags
def opt(
    file: IO[bytes],
    pass_pipeline: str,
    split_input_file: bool,
    print_locations: bool,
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
    try:
        text = file.read().decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        raise MtiacError(
            f"{name} is not UTF-8 text; mtiac opt reads MLIR as `mtiac compile --emit tt` prints it"
        ) from None
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)  # a pipe cannot be read again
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
        raise from_mlir_error(error) from None
