"""`mtiac sweep`: measures one launch, or a whole script, over kernel configurations and machine parameters."""

import itertools
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, chdir, redirect_stdout
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mtiac.cli import scripts
from mtiac.cli.files import check_distinct, check_kind, check_writable, write_output
from mtiac.cli.flags import ListsOptions, cuda_flags, dram_flag, machine_flag, worker_flags
from mtiac.profile.wording import count, table
from mtiac.runtime.settings import Settings
from mtiac.target.errors import CompileError, MtiacError, did_you_mean
from mtiac.target.writing import append_whole

if TYPE_CHECKING:
    from mtiac.sweep.axes import Point
    from mtiac.sweep.launch import Launch
    from mtiac.sweep.sweep import Sweep
    from mtiac.sweep.table import Row
    from mtiac.sweep.whole import WholeSweep

ROWS_SHOWN, FAILURES_SHOWN = 20, 5


def _lists(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """The callback of a flag that takes NAME=VALUE,... The lists of a name that is repeated are joined."""
    lists: dict[str, str] = {}
    for name, equals, text in (value.partition("=") for value in values):
        if not ((name := name.strip()) and equals):
            raise click.BadParameter(f"expected {parameter.metavar}, not '{name}{equals}{text}'")
        lists[name] = f"{lists[name]},{text}" if name in lists else text
    return lists


_axis = partial(click.option, multiple=True, callback=_lists)
_output = click.Path(dir_okay=False, path_type=Path)


class SplitsAtDashes(ListsOptions):
    """Only what follows `--` goes to the script, so that a stray word is refused."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["script_arguments"] = args[end + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARG...]"]


@click.command(cls=SplitsAtDashes, short_help="Measure a kernel over configurations and machines.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("-k", "--kernel", metavar="NAME", help="Which kernel; by default, the first that the file launches.")
@click.option("--whole", is_flag=True, help="Run the whole script on a device at each point, and sum its launches.")
@click.option("--timing-only", is_flag=True, help="With --whole, skip floating-point data, as `mtiac run` can.")
@_axis("-D", "constants", metavar="NAME=VALUE,...", help="Sweep a constexpr or a scalar parameter.")
@_axis("-O", "options", metavar="KEY=VALUE,...", help="Sweep a compiler option.")
@_axis("--set", "keys", metavar="TABLE.KEY=VALUE,...", help="Sweep a key of the machine file.")
@click.option("--grid", metavar="SIZES", help="The grid in terms of the parameters, as in 'cdiv(n, BLOCK)'.")
@click.option("-o", "--output", type=_output, help="The CSV to write or resume; by default, named after the file.")
@click.option("--plot", "picture", type=_output, help="Draw the results in a .png, .svg or .pdf file.")
@click.option("--restart", is_flag=True, help="Discard the CSV's rows, and measure every point again.")
@worker_flags
@cuda_flags
@dram_flag
@click.option("--cycle-limit", type=click.IntRange(min=1), help="Fail a point that takes more cycles.")
@machine_flag
def sweep(
    file: str,
    script_arguments: list[str],
    kernel: str | None,
    whole: bool,
    constants: dict[str, str],
    options: dict[str, str],
    keys: dict[str, str],
    grid: str | None,
    output: Path | None,
    picture: Path | None,
    restart: bool,
    **flags: Any,
) -> None:
    """Measure a launch at every combination of the given values, and of an autotuned kernel's configurations.

    The file is run as far as the launch, which gives the arguments and the grid. Each point becomes a row of a CSV as
    it finishes, and the same command resumes a sweep that was stopped.
    """
    from mtiac.sweep.axes import Axes, label
    from mtiac.sweep.plot import check_plot, plot
    from mtiac.sweep.script import Script
    from mtiac.sweep.sweep import Sweep
    from mtiac.sweep.whole import WholeSweep

    check_kind(file, ".py")
    if whole and (kernel or constants or grid):
        raise click.UsageError("-k, -D and --grid are for one launch; --whole takes --set and -O")
    settings, output = Settings(**flags, device=whole), output or Path(f"{Path(file).stem}.csv")
    settings.validate()
    axes = Axes.parse(constants, options, keys, settings.machine())
    check_outputs(file, output, picture)
    check_distinct([settings.machine_file], {"-o": output, "--plot": picture})
    if picture:
        check_plot(picture)
    plan: Sweep | WholeSweep
    if whole:
        plan = WholeSweep(Script.read(file, script_arguments), axes, settings)
    else:
        plan = Sweep(partial(_catch, file, script_arguments, kernel, os.getcwd()), axes, grid, settings)
    rows = measure_all(plan, output, restart, label)
    write_output("\n".join([*_results(rows), ""]), None)
    if not (whole or kernel):
        advice = "-k names another kernel, and --whole sums all its launches"
        click.echo(f"note: only the script's first launch, of {plan.kernel}, was swept; {advice}", err=True)
    warn_of_fallbacks(row for _, row in rows)
    if all(row["error"] for _, row in rows):
        raise MtiacError(f"every point failed; {output} has the reasons")
    if picture:
        write_output(plot(plan.kernel, rows, list(axes.machine), picture.suffix), picture)
    click.echo(f"wrote {output}" + (f" and {picture}" if picture else ""), err=True)


def warn_of_fallbacks(rows: Iterable["Row"]) -> None:
    if any(row.get("fallbacks", "0") != "0" for row in rows):
        click.echo(
            "warning: some operators ran on the host, and are not in the cycles; `mtiac run` lists them", err=True
        )


def check_outputs(file: str, output: Path, picture: Path | None) -> None:
    if str(output) == "-" or (output.exists() and not output.is_file()):
        raise click.UsageError("-o must name an ordinary file, which a sweep reads again to resume")
    paths = [Path(file), output, *filter(None, [picture])]
    if len({path.resolve() for path in paths}) < len(paths):
        raise click.UsageError("the script, -o and --plot must be different files")
    for path in paths[1:]:
        check_writable(path)


def _catch(file: str, arguments: Sequence[str], kernel: str | None, home: str) -> "Launch":
    from mtiac.sweep.launch import catch_launch

    wanted, passed, loaded = kernel or "a kernel", list[str](), set(sys.modules)
    scripts.prepare(file, arguments)
    try:
        with chdir(home), redirect_stdout(sys.stderr):  # standard output is for the results
            launch = catch_launch(partial(scripts.run_script, file), kernel, passed)
    except SystemExit:
        launch = None
    except CompileError:
        raise
    except Exception as error:
        kind, position = (
            "" if isinstance(error, MtiacError) else f"{type(error).__name__}: ",
            scripts.users_last_line(error),
        )
        message = f"{file} fails before it launches {wanted}: {kind}{error}"
        raise CompileError(message, [position] if position else []) from None
    if not launch:
        others = f"it launches {', '.join(dict.fromkeys(passed))}" if passed else "a sweep takes its arguments from one"
        raise CompileError(f"{file} does not launch {wanted}", hint=did_you_mean(kernel or "", passed) or others)
    if launch.read_machine:
        _forget_modules(set(sys.modules) - loaded, Path(file).resolve().parent)
    return launch


def _forget_modules(new: set[str], folder: Path) -> None:
    """The script may be run again for another machine, and its own modules may hold figures of this one."""
    for name in new:
        package = name.partition(".")[0]
        path = Path(getattr(sys.modules[name], "__dict__", {}).get("__file__") or "")
        is_beside = path == folder / f"{package}.py" or path.is_relative_to(folder / package)
        if is_beside and package != "mtiac":
            del sys.modules[name]


def measure_all(
    plan: "Sweep | WholeSweep",
    output: Path,
    restart: bool,
    label: Callable[["Point"], str],
    essential: "Point | None" = None,
) -> list[tuple["Point", "Row"]]:
    """If the `essential` point fails, the rest are not worth waiting for."""
    from mtiac.runtime.progress import on_terminal, progress
    from mtiac.sweep.table import CannotResume

    total, done = len(plan.points), 0
    try:
        rows = plan.table(output.read_bytes() if output.exists() and not restart else b"")
        if rows.is_outdated:
            _keep_a_copy(output)
        left = [point for point in plan.points if not rows.results(point)]
        done = total - len(left)
        resumed = f", {done:,} of them already in {output}" if done else ""
        click.echo(f"{plan.kernel}: {count(total, 'point', 'points')}{resumed}", err=True)
        with ExitStack() as stack:
            (show := stack.enter_context(progress(total, "points")))(plan.kernel, done)
            measure = stack.enter_context(plan.measuring(rows))
            write_output(rows.text(), output)
            for point, row in measure(left):
                if point == essential and row["error"]:
                    raise MtiacError(f"{plan.kernel} fails {label(point)}: {row['error']}")
                rows.add(point, row)
                append_whole(output, rows.line(point, row).encode(errors="surrogateescape"))
                show(plan.kernel, done := done + 1)
                if not on_terminal():
                    result = f"failed: {row['error']}" if row["error"] else f"{int(row['cycles']):,} cycles"
                    click.echo(f"[{done}/{total}] {label(point)}: {result}", err=True)
    except CannotResume as error:
        raise CompileError(f"{output} {error}", hint="give another -o, or --restart to write over it") from None
    except (KeyboardInterrupt, MtiacError):
        if done:
            advice = "the same command, without --restart, resumes" if restart else "the same command resumes"
            click.echo(f"{done:,} of {total:,} points are in {output}, and {advice}", err=True)
        raise
    write_output(rows.text(), output)  # now in the order of the points
    return rows.measured_here()


def _keep_a_copy(output: Path) -> None:
    names = (output.with_stem(f"{output.stem}.{number}") for number in itertools.count(1))
    write_output(output.read_bytes(), copy := next(each for each in names if not each.exists()))
    click.echo(f"{output} is from another version of the compiler; it is kept as {copy}, and measured again", err=True)


def _results(rows: Sequence[tuple["Point", "Row"]]) -> list[str]:
    """The fastest points, and why others failed."""
    from mtiac.sweep.axes import label

    good = [(point, row) for point, row in rows if not row["error"]]
    good.sort(key=lambda pair: (float(pair[1]["microseconds"]), int(pair[1]["cycles"])))
    cells = [[*point.values(), f"{int(row['cycles']):,}", row["microseconds"]] for point, row in good[:ROWS_SHOWN]]
    heads = [*rows[0][0], "cycles", "us"]
    lines = list(table(heads, cells, ">" * len(heads))) if good else []
    if len(good) > ROWS_SHOWN:
        lines.append(f"  and {len(good) - ROWS_SHOWN:,} slower")
    failed = [f"failed: {label(point)}: {row['error']}" for point, row in rows if row["error"]]
    more = [f"and {len(failed) - FAILURES_SHOWN:,} more failed"] * (len(failed) > FAILURES_SHOWN)
    return [*lines, *failed[:FAILURES_SHOWN], *more]
