"""`mtiac profile`: runs a program, and says where its kernels' cycles went."""

import os
from pathlib import Path
from typing import Any

import click

from mtiac.cli.files import check_writable
from mtiac.cli.run import program_command, run_program
from mtiac.target.errors import MtiacError


@program_command("Run a program, and show what limits each kernel.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write the profile as one page.")
def profile(html: Path | None, **flags: Any) -> None:
    """Run a program as `mtiac run` does, and then profile each kernel on standard output.

    It shows the share of the roofline, the bottleneck, and busy and stall cycles by unit and by source line.
    """
    if html:
        check_writable(html)
        if any(os.path.exists(each) and html.exists() and html.samefile(each) for each in flags["program"][:1]):
            raise MtiacError(f"--html names {html}, the program to run")
    run_program(page=html, profile=True, **flags)
