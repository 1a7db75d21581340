"""Gathers the launches of this process and its children, and reports them when it exits."""

import atexit
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from mtiac.cli.files import check_distinct, check_writable, flush_output, show_error, write_output
from mtiac.cli.summary import model_summary, summary
from mtiac.profile.kernels import Launch, kernel_profiles
from mtiac.profile.model import ModelProfile
from mtiac.profile.modules import annotated
from mtiac.profile.text import profile_text
from mtiac.runtime.settings import Settings
from mtiac.target.errors import MtiacError
from mtiac.target.writing import writing

REPORT_FORMAT = 1


def start_reporting(
    settings: Settings, report: Path | None, page: Path | None = None, inputs: Sequence[str] = ()
) -> None:
    """Put the settings in force for every launch from now on. `page` is for the profile as HTML.

    Nothing may be written over the `inputs`.
    """
    settings.validate()
    check_distinct(
        [*inputs, settings.machine_file], {"--report": report, "--html": page, "--trace": settings.trace_file}
    )
    if report:
        check_writable(report)
    settings = replace(settings, first_process=os.getpid())
    if settings.trace_file:
        _start_trace(settings)
    descriptor, log_file = tempfile.mkstemp(prefix="mtiac-launches-")
    os.close(descriptor)
    replace(settings, log_file=log_file).activate()
    # At exit, the program's threads and its own exit functions have finished launching.
    atexit.register(_sum_up, settings, Path(log_file), report and report.absolute(), page and page.absolute())


def _start_trace(settings: Settings) -> None:
    from mtiac.runtime.launching.watching import tracing

    with tracing(settings):
        pass


def _sum_up(settings: Settings, log_file: Path, report: Path | None, page: Path | None) -> None:
    if os.getpid() != settings.first_process:  # a fork of the program
        return
    try:
        *lines, _unfinished = log_file.read_text(encoding="utf-8").split("\n")
        log_file.unlink()
        entries, machine = list(map(json.loads, lines)), settings.machine()
        launches, model = (
            annotated([each for each in entries if "kernel" in each], machine),
            ModelProfile(entries, machine),
        )
        if report:
            whole = {"format": REPORT_FORMAT, "launches": launches} | ({} if model.is_empty() else model.as_json())
            write_output(json.dumps(whole, indent=1) + "\n", report)
        if settings.profile:
            _show_profile(launches, model, settings, page)
    except (MtiacError, OSError) as error:
        show_error(MtiacError(str(error)))
        os._exit(1)  # the only way to change the status this late
    with suppress(OSError, ValueError):  # the program may have closed it
        sys.stdout.flush()
    for line in (*summary(launches, settings), *model_summary(model, with_modules=not settings.profile)):
        click.echo(line, err=True)


def _show_profile(launches: list[Launch], model: ModelProfile, settings: Settings, page: Path | None) -> None:
    from mtiac.profile.page import profile_page

    kernels = kernel_profiles(launches, settings.machine())
    with writing("standard output"):
        try:
            click.echo(profile_text(kernels), nl=False)
            if not model.is_empty():
                click.echo(f"\nThe model: {model}")
        except (BrokenPipeError, ValueError):  # its reader has gone, or the program has closed it
            flush_output()
    if page:
        write_output(profile_page(kernels, model), page)
        click.echo(f"wrote {page}", err=True)
