"""`mtiac opt`: runs passes by name on a file of MLIR."""

import inspect
import re
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import click

from mtiac.cli.files import check_kind, show_error, write_output
from mtiac.cli.flags import dump_flags, machine_flag, output_flag
from mtiac.runtime.settings import Settings
from mtiac.target.errors import CompileError, MtiacError
from mtiac.target.files import decode, remember

SEPARATOR = "// -----"


class _ListsPasses(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from mtiac.passes.base import known_passes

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
    from mtiac.dialects import mlir_context
    from mtiac.ir.text import parse, text_of
    from mtiac.passes.manager import parse_pipeline, run_passes
    from mtiac.runtime.compiling.edited import failures_in_words

    settings, name = Settings(**flags), getattr(file, "name", "<stdin>")
    settings.validate()
    check_kind(name, ".mlir")
    text = ir_text(file.read(), name)
    parts = _split(text) if split_input_file else [text]
    results = []
    with mlir_context():
        passes = parse_pipeline(pass_pipeline, settings.machine()) if pass_pipeline else []
        for part in parts:
            try:
                module = parse(part, name)
                with nullcontext() if shows_traceback else failures_in_words():
                    run_passes(module, passes, settings.instruments(verify=True))
                results.append(text_of(module, print_locations))
            except CompileError as error:
                show_error(error)
    failed = len(results) < len(parts)
    if not (failed and output):
        write_output(f"{SEPARATOR}\n".join(results), output)
    if failed:
        raise click.exceptions.Exit(1)


def ir_text(data: bytes, name: str) -> str:
    if "\0" in (text := decode(data)):
        raise MtiacError(f"{name} is not text; mtiac reads MLIR as `mtiac compile --emit tt` prints it")
    remember(name, text)
    return text


def _split(text: str) -> list[str]:
    """The parts of the text, each after enough blank lines to keep its line numbers."""
    parts, lines_before = [], 0
    for part in re.split(rf"^{SEPARATOR}[ \t]*$", text, flags=re.MULTILINE):
        parts.append("\n" * lines_before + part)
        lines_before += part.count("\n")
    return parts
