"""`mtiac profile`: runs a program, and says where its kernels' cycles went."""

from pathlib import Path
from typing import Any

import click

from mtiac.cli.files import check_writable
from mtiac.cli.run import program_command, run_program


@program_command("Run a program, and show what limits each kernel.")
@click.option("--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write the profile as one page.")
def profile(html: Path | None, **flags: Any) -> None:
    """Run a program as `mtiac run` does, and then profile each kernel on standard output.

    It shows the share of the roofline, the bottleneck, and busy and stall cycles by unit and by source line.
    """
    if html:
        check_writable(html)
    run_program(page=html, profile=True, **flags)
