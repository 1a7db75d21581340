"""`mtiac compile`: compiles one kernel of a file."""

import atexit
import gc
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import click

from mtiac.cli.files import check_kind, check_writable, write_output
from mtiac.cli.flags import ListsOptions, assignments, dump_flags, machine_flag, options_flag, output_flag
from mtiac.cli.opt import ir_text
from mtiac.runtime.settings import Settings
from mtiac.target.errors import MtiacError

IR_SUFFIXES = (".mlir", ".ttir", ".ttgir")


def _print_header(context: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        from mtiac.codegen.c.header import header

        write_output(header(), None)
        context.exit()


@click.command("compile", cls=ListsOptions, short_help="Compile a kernel to an ELF, or print a stage on the way.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("-k", "--kernel", metavar="NAME", help="Which kernel, if the file has several.")
@click.option("--signature", metavar="TYPES", help="The parameters that are not constexpr, as in '*fp32,*fp32,i32'.")
@click.option(
    "-D", "defines", multiple=True, callback=assignments, metavar="NAME=VALUE", help="Set a constexpr, or a C macro."
)
@click.option(
    "--emit", type=click.Choice(["tt", "mtia", "c", "llvm", "asm", "elf"]), default="elf", help="The stage to stop at."
)
@click.option("--print-locations", is_flag=True, help="Print source locations with --emit tt and mtia.")
@click.option("--remarks", is_flag=True, help="Say, by source line, which unit does what and how memory is spent.")
@click.option(
    "--print-header",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_header,
    help="Print mtia.h, which C kernels include, and exit.",
)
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

    A file whose name ends in .c is a kernel in C, such as --emit c writes. It needs clang. One that ends in
    .mlir is what --emit tt or --emit mtia printed, edited or not.
    """
    if remarks and emit == "tt":
        raise click.UsageError("--remarks tells of the passes, and --emit tt stops before them")
    check_kind(file, ".py", ".c", ".mlir")
    _collect_garbage_seldom()
    settings = Settings(**flags)
    settings.validate()
    if output and output.exists() and output.samefile(file):
        raise MtiacError(f"-o names {file}, the file to compile")
    if output and str(output) != "-":
        check_writable(output)
    if file.lower().endswith(".c"):
        if emit not in ("llvm", "asm", "elf"):
            raise click.UsageError(f"a C file compiles to llvm, asm or elf, not to {emit}")
        _refuse_flags("C", but=("file", "defines", "emit", "output", "machine_file"))
        product = _compile_c(file, defines, emit, settings)
    elif file.lower().endswith(IR_SUFFIXES):
        _refuse_flags("MLIR", but=click.get_current_context().params.keys() - {"kernel", "signature", "defines"})
        product = _compile_ir(file, emit, print_locations, remarks, settings)
    else:
        product = _compile_python(file, kernel, signature, defines, emit, print_locations, remarks, settings)
    if emit != "elf":
        write_output(product, output)
        return
    path = output or Path(f"{Path(file).stem}.elf")
    write_output(product, path)
    if not output:
        click.echo(f"wrote {path}", err=True)


def _compile_python(
    file: str,
    kernel: str | None,
    signature: str | None,
    defines: dict[str, str],
    emit: str,
    print_locations: bool,
    remarks: bool,
    settings: Settings,
) -> str | bytes:
    from mtiac.cli.discovery import discover
    from mtiac.runtime.compiling.compiler import Compilation
    from mtiac.runtime.jit import own_mapping

    Settings(machine_file=settings.machine_file).activate()  # for the file's own code, should it be run
    request = discover(file, kernel, signature, defines)
    function = request.function
    keywords = {**request.keywords, **settings.options}  # here -O has the last word
    options, debug = settings.compiler_options(keywords), function.wants_debug(request.keywords)
    mapping = own_mapping(keywords)
    on_remark = partial(click.echo, err=True) if remarks else None
    machine, instruments = settings.machine(), settings.instruments()
    compilation = Compilation(
        function, request.arguments, options, machine, instruments, debug, print_locations, on_remark, mapping
    )
    return compilation.executable.elf if emit == "elf" else compilation[emit]


def _compile_ir(file: str, emit: str, print_locations: bool, remarks: bool, settings: Settings) -> str | bytes:
    from mtiac.runtime.compiling.edited import EditedIr

    on_remark = partial(click.echo, err=True) if remarks else None
    text, options = ir_text(Path(file).read_bytes(), file), settings.compiler_options({})
    stages = EditedIr(text, file, options, settings.machine(), settings.instruments(), print_locations, on_remark)
    return stages.executable.elf if emit == "elf" else stages[emit]


def _refuse_flags(language: str, but: Collection[str]) -> None:
    context = click.get_current_context()
    for flag in context.command.params:
        if flag.name not in but and context.params.get(flag.name or ""):
            raise click.UsageError(f"{flag.opts[-1]} is for Python kernels, not for {language}")


def _compile_c(file: str, defines: dict[str, str], emit: str, settings: Settings) -> str | bytes:
    from mtiac.codegen.c.clang import CKernel

    kernel = CKernel(file, settings.machine(), defines)
    if kernel.warnings:
        click.echo(kernel.warnings, err=True)
    return kernel.elf if emit == "elf" else str(getattr(kernel, emit))


def _collect_garbage_seldom() -> None:
    """Most of a compile is importing, which makes many objects and little garbage. This saves a quarter of the time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
