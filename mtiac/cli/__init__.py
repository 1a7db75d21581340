"""The `mtiac` command. Each subcommand imports the compiler only once it runs, so that `--help` answers at once."""

import os
import sys
from typing import Any

import click

from mtiac.cli.compile import compile_
from mtiac.cli.debug import debug
from mtiac.cli.files import show_error
from mtiac.cli.opt import opt
from mtiac.cli.profile import profile
from mtiac.cli.run import run
from mtiac.cli.sensitivity import sensitivity
from mtiac.cli.sim import sim
from mtiac.cli.sweep import sweep
from mtiac.target.errors import MtiacError


class _Group(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 (None if it was closed at the start)
        try:
            return super().main(*args, **kwargs)  # which ends quietly on a closed pipe
        except MtiacError as error:
            show_error(error)
        except OSError as error:
            show_error(MtiacError(f"{error.filename}: {error.strerror}" if error.filename else str(error)))
        sys.exit(1)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(130)


@click.group(
    cls=_Group,
    commands=[compile_, run, profile, debug, sweep, sensitivity, sim, opt],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="mtiac")
def main() -> None:
    """Compile Triton kernels for a model of the MTIA-2i accelerator, and run them on its simulator."""
