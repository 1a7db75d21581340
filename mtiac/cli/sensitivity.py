"""`mtiac sensitivity`: the range of a script's cycles over the parameters that the machine only assumes."""

from pathlib import Path
from typing import Any

import click

from mtiac.cli.files import check_distinct, check_kind, write_output
from mtiac.cli.flags import (
    cuda_flags,
    device_flag,
    dram_flag,
    machine_flag,
    options_flag,
    timing_only_flag,
    worker_flags,
)
from mtiac.cli.sweep import SplitsAtDashes, check_outputs, measure_all, warn_of_fallbacks
from mtiac.runtime.settings import Settings
from mtiac.target.machine import base_of


@click.command(cls=SplitsAtDashes, short_help="Find how much a script's cycles rest on assumed parameters.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@device_flag
@timing_only_flag
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV to write or resume; by default, NAME-sensitivity.csv.",
)
@click.option("--restart", is_flag=True, help="Discard the CSV's rows, and measure every point again.")
@options_flag
@worker_flags
@cuda_flags
@dram_flag
@click.option("--cycle-limit", type=click.IntRange(min=1), help="Fail a point that takes more cycles.")
@machine_flag
def sensitivity(file: str, script_arguments: list[str], output: Path | None, restart: bool, **flags: Any) -> None:
    """Run a script with each assumed parameter of the machine halved and doubled, and then with all at once.

    It prints the range of the cycles of all its launches, and the parameters that cause it. Each run becomes a row of
    a sweep's CSV, and the same command resumes.
    """
    from mtiac.sweep.script import Script
    from mtiac.sweep.sensitivity import AS_IT_IS, OneAtATime, Sensitivity
    from mtiac.sweep.whole import WholeSweep

    check_kind(file, ".py")
    settings, output = Settings(**flags), output or Path(f"{Path(file).stem}-sensitivity.csv")
    settings.validate()
    check_outputs(file, output, None)
    check_distinct([settings.machine_file], {"-o": output})
    axes = OneAtATime.of(settings.machine(), base_of(settings.machine_file), settings.options)
    names = {tuple(point.values()): " ".join(change).strip() for change, point in axes.by_change.items()}
    plan = WholeSweep(Script.read(file, script_arguments), axes, settings)
    measured = measure_all(plan, output, restart, lambda point: names[tuple(point.values())], axes.by_change[AS_IT_IS])
    rows = {change: row for change, (_, row) in zip(axes.by_change, measured, strict=True)}
    found = Sensitivity({change: int(row["cycles"]) for change, row in rows.items() if not row["error"]})
    failed = [f"failed: {' '.join(change).strip()}: {row['error']}" for change, row in rows.items() if row["error"]]
    write_output("\n".join([*found.lines(settings.machine()), *failed, ""]), None)
    warn_of_fallbacks(rows.values())
    click.echo(f"wrote {output}", err=True)
