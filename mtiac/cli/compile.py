"""`mtiac compile`: compiles one kernel of a file."""

import atexit
import gc
from functools import partial
from pathlib import Path
from typing import Any

import click

from mtiac.cli.common import (
    ListsOptions,
    assignments,
    dump_flags,
    machine_flag,
    options_flag,
    output_flag,
    write_output,
)
from mtiac.runtime.settings import Settings
from mtiac.target.errors import MtiacError


@click.command("compile", cls=ListsOptions, short_help="Compile a kernel to an ELF, or print a stage on the way.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("-k", "--kernel", metavar="NAME", help="Which kernel, if the file has several.")
@click.option("--signature", metavar="TYPES", help="The parameters that are not constexpr, as in '*fp32,*fp32,i32'.")
@click.option("-D", "defines", multiple=True, callback=assignments, metavar="NAME=VALUE", help="Set a constexpr.")
@click.option(
    "--emit", type=click.Choice(["tt", "mtia", "llvm", "asm", "elf"]), default="elf", help="The stage to stop at."
)
@click.option("--print-locations", is_flag=True, help="Print source locations with --emit tt and mtia.")
@click.option("--remarks", is_flag=True, help="Say, by source line, which unit does what and how memory is spent.")
@output_flag
@options_flag
@machine_flag
@dump_flags
def compile_(
    file: str,
    kernel: str | None,
    signature: str | None,
    defines: dict[str, str],
    emit: str,
    print_locations: bool,
    remarks: bool,
    output: Path | None,
    **flags: Any,
) -> None:
    """Compile a kernel: to an ELF named after the file, in the current folder, or to text on standard output.

    Its types and constants come from the flags, else from its annotations and defaults, else from its first launch.
    Only in that last case is the file's host code run, and only as far as that launch.
    """
    if remarks and emit == "tt":
        raise click.UsageError("--remarks tells of the passes, and --emit tt stops before them")
    _collect_garbage_seldom()
    from mtiac.cli.discovery import discover
    from mtiac.runtime.compiler import Compilation

    settings = Settings(**flags)
    settings.validate()
    if output and output.exists() and output.samefile(file):
        raise MtiacError(f"-o names {file}, the file to compile")
    Settings(machine_file=settings.machine_file).activate()  # for the file's own code, should it be run
    request = discover(file, kernel, signature, defines)
    function = request.function
    options = settings.compiler_options({**request.keywords, **settings.options})  # here -O has the last word
    debug = function.wants_debug(request.keywords)
    on_remark = partial(click.echo, err=True) if remarks else None
    machine, instruments = settings.machine(), settings.instruments()
    compilation = Compilation(
        function, request.arguments, options, machine, instruments, debug, print_locations, on_remark
    )
    if emit != "elf":
        write_output(compilation[emit], output)
        return
    path = output or Path(f"{Path(file).stem}.elf")
    write_output(compilation.executable.elf, path)
    if not output:
        click.echo(f"wrote {path}", err=True)


def _collect_garbage_seldom() -> None:
    """Most of a compile is importing, which makes many objects and little garbage. This saves a quarter of the time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
