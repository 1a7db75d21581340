"""`mtiac run`: runs a program whose kernels launch on the simulator."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from mtiac.cli import scripts
from mtiac.cli.common import ListsOptions, dump_flags, options_flag, show_error
from mtiac.cli.reporting import launch_flags, start_reporting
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


@click.command(
    cls=_StopsAtModule,
    short_help="Run a program whose kernels launch on the simulator.",
    context_settings={"allow_interspersed_args": False},
)
@click.argument("program", nargs=-1, type=click.UNPROCESSED, metavar="SCRIPT|-m MODULE [ARG]...")
@click.option("-m", "module", metavar="MODULE", help="Run a module, as `python -m` does.")
@launch_flags
@click.option("--benchmarks", is_flag=True, help="Run triton.testing.perf_report sweeps, which are otherwise skipped.")
@options_flag
@dump_flags
def run(program: tuple[str, ...], module: str | None, report: Path | None, **flags: Any) -> None:
    """Run a program as `python` would, with `import triton` giving ours.

    Its launches are summed up on standard error.
    """
    if not module and not program:
        raise click.UsageError("name a script, or a module with -m")
    if not module and not os.path.exists(program[0]):
        raise click.UsageError(f"there is no script {program[0]}")
    start_reporting(Settings(**flags), report)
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
