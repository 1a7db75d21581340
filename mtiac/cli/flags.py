"""Flags that several subcommands share."""

import os
from collections.abc import Callable
from dataclasses import fields
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from mtiac.passes.options import Options
from mtiac.runtime.settings import Settings
from mtiac.target.builtin import FILES, built_in

Command = TypeVar("Command", bound=Callable[..., Any])


class ListsOptions(click.Command):
    """A command whose help ends with what -O can set."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = []
        for option in fields(Options):
            default = int(option.default) if isinstance(option.default, bool) else option.default
            choices = f" One of {', '.join(option.metadata['choices'])}." if option.metadata["choices"] else ""
            rows.append((f"{option.name}={default}", option.metadata["doc"] + choices))
        with formatter.section("Compiler options, with their defaults"):
            formatter.write_dl(rows)


def assignments(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """The callback of a flag that is repeated with NAME=VALUE."""
    pairs = [value.partition("=") for value in values]
    for name, equals, _ in pairs:
        if not (name.strip() and equals):
            raise click.BadParameter(f"expected {parameter.metavar}, not '{name}{equals}'")
    return {name.strip(): value.strip() for name, _, value in pairs}


def names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> list[str]:
    """The callback of a flag that takes names, repeated or separated by commas."""
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def together(*flags: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """One decorator for several flags, which the help lists in this order."""
    return lambda command: reduce(lambda decorated, flag: flag(decorated), reversed(flags), command)


class _MachineName(click.Path):
    """The name of a built-in machine, or else a file."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not (built_in(value) or os.path.exists(value)):
            self.fail(
                f"File '{value}' does not exist, and the built-in machines are {' and '.join(FILES)}.", param, ctx
            )
        return built_in(value) or super().convert(value, param, ctx)


machine_flag = click.option(
    "--machine",
    "machine_file",
    type=_MachineName(dir_okay=False, resolve_path=True),
    metavar="NAME|FILE",
    help="mtia-2i, which is the default; mtia-v1; or a TOML file that overrides any of their parameters.",
)
dram_flag = click.option("--dram", multiple=True, callback=names, metavar="ARG,...", help="Parameters to hold in DRAM.")
options_flag = click.option(
    "-O", "options", multiple=True, callback=assignments, metavar="KEY=VALUE", help="Set a compiler option."
)
device_flag = click.option("--device", is_flag=True, help="Run all launches on one device, which keeps its cache.")
timing_only_flag = click.option(
    "--timing-only", is_flag=True, help="Skip floating-point data: the same cycles, and no results."
)
output_flag = click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Where to write; - is standard output."
)


dump_flags = together(
    click.option("--print-ir-after-all", "print_after_all", is_flag=True, help="Print the IR after every pass."),
    click.option(
        "--print-ir-after",
        "print_after",
        multiple=True,
        callback=names,
        metavar="PASS",
        help="Print the IR after this pass, on standard error.",
    ),
    click.option(
        "--dump-dir",
        type=click.Path(file_okay=False, writable=True, resolve_path=True),
        help="Write the IR after each pass to files in this folder.",
    ),
    click.option("--time-passes", is_flag=True, help="Print how long each pass took."),
)


worker_flags = together(
    click.option(
        "-j", "--jobs", type=click.IntRange(min=1), help="The most processes for trials; by default, one a core."
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Simulate trials on the Dask cluster at tcp://HOST:PORT."),
)


cuda_flags = together(
    click.option("--as-cuda", is_flag=True, help="Let PyTorch and Triton answer as if the chip were a CUDA device."),
    click.option(
        "--cuda-capability",
        default=Settings.cuda_capability,
        metavar="X.Y",
        show_default=True,
        help="What it then claims.",
    ),
)


launch_flags = together(
    click.option("--report", type=click.Path(dir_okay=False, path_type=Path), help="Write the launches as JSON."),
    dram_flag,
    click.option(
        "--trace",
        "trace_file",
        type=click.Path(dir_okay=False, resolve_path=True),
        help="Write a timeline that Perfetto opens.",
    ),
    click.option("--check", is_flag=True, help="Stop at a race, or where an uninitialised value is used."),
    timing_only_flag,
    click.option("--jitter", type=click.IntRange(min=0), metavar="SEED", help="Add random delays, to shake out races."),
    click.option("--cycle-limit", type=click.IntRange(min=1), help="Stop a launch that takes more cycles."),
    machine_flag,
)
