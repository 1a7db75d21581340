"""`mtiac run`: runs a program whose kernels launch on the simulator."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mtiac.cli import scripts
from mtiac.cli.files import check_kind, show_error
from mtiac.cli.flags import (
    ListsOptions,
    cuda_flags,
    device_flag,
    dump_flags,
    launch_flags,
    options_flag,
    together,
    worker_flags,
)
from mtiac.cli.reporting import start_reporting
from mtiac.runtime.settings import Settings
from mtiac.target.errors import MtiacError


class _StopsAtModule(ListsOptions):
    """As with `python`, whatever follows `-m MODULE` is the module's, flags included."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_value = {name for each in self.params if not getattr(each, "is_flag", True) for name in each.opts}
        index = 0
        while index < len(args) and args[index].startswith("-") and args[index] != "--":
            if args[index].startswith("-m"):
                end = index + (2 if args[index] == "-m" else 1)
                return super().parse_args(ctx, [*args[:end], "--", *args[end:]] if args[end:] else args)
            index += 2 if args[index] in takes_value else 1
        return super().parse_args(ctx, args)


def program_command(short_help: str) -> Callable[[Callable[..., None]], click.Command]:
    """Makes a command that takes a program and the flags of `mtiac run`, to hand on to `run_program`."""

    def decorate(function: Callable[..., None]) -> click.Command:
        parameters = together(
            click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="SCRIPT|-m MODULE [ARG]..."),
            click.option("-m", "module", metavar="MODULE", help="Run a module, as `python -m` does."),
            launch_flags,
            device_flag,
            worker_flags,
            cuda_flags,
            click.option("--benchmarks", is_flag=True, help="Run triton.testing.perf_report sweeps; else skip them."),
            options_flag,
            dump_flags,
        )
        settings = {"allow_interspersed_args": False}
        return click.command(cls=_StopsAtModule, short_help=short_help, context_settings=settings)(parameters(function))

    return decorate


@program_command("Run a program whose kernels launch on the simulator.")
def run(**flags: Any) -> None:
    """Run a program as `python` would, with `import triton` giving ours.

    Its launches are summed up on standard error.
    """
    run_program(**flags)


def run_program(
    program: tuple[str, ...], module: str | None, report: Path | None, page: Path | None = None, **flags: Any
) -> None:
    if not module and not program:
        raise click.UsageError("name a script, or a module with -m")
    if not module and not os.path.exists(program[0]):
        raise click.UsageError(f"there is no script {program[0]}")
    if not module:
        check_kind(program[0], ".py")
    start_reporting(Settings(**flags), report, page, inputs=() if module else program[:1])
    try:
        if module:
            scripts.prepare(None, program)
            scripts.run_module(module)
        else:
            scripts.prepare(program[0], program[1:])
            scripts.run_script(program[0])
    except MtiacError as error:
        show_error(error, scripts.users_last_line(error))
        sys.exit(1)
    except Exception as error:
        entry = scripts.users_traceback(error)
        if entry is None and isinstance(error, ImportError):  # Python found nothing to run
            raise MtiacError(str(error)) from None
        sys.excepthook(type(error), error.with_traceback(entry), entry)
        sys.exit(1)
