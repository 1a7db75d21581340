"""Turns a script's launch and some axes into points, and measures them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from mtiac.passes.options import OPTION_NAMES
from mtiac.runtime.compiling.source_key import source_key
from mtiac.runtime.launching.executable import normal_grid
from mtiac.runtime.settings import GPU_OPTIONS, Settings
from mtiac.runtime.tuning.trials import Trials, unwatched
from mtiac.sweep.axes import Axes, Point
from mtiac.sweep.grids import likely_flag, parse_grid
from mtiac.sweep.launch import Launch
from mtiac.sweep.table import Origin, Row, Table, digest, recheck, results_of, setup_of
from mtiac.target.errors import CompileError, MtiacError
from mtiac.target.machine import KEYS


class Sweep:
    """`catch` runs the script as far as the launch, on the machine of the settings in force."""

    def __init__(self, catch: Callable[[], Launch], axes: Axes, grid: str | None, settings: Settings) -> None:
        self._catch, self._axes, self._settings = catch, axes, settings
        settings.activate()
        launch = self._launch = catch()
        self._launch_keys: dict[str, float] = {}  # of the machine on which `_launch` was caught
        self.kernel = launch.function.name
        self._swept = [*axes.constants, *axes.options]
        self._check_names()
        self._grid = None if grid is None else parse_grid(grid, launch.function.arg_names)
        if not self._grid:
            self._check_grid()
        self.points = axes.points([point for point, _ in launch.configs(self._swept)])
        if not self.points[0]:
            hint = "give values, as in -D BLOCK=256,1024 or -O pipeline=0,1 or --set chip.rows=4,8"
            raise CompileError(f"there is nothing to sweep: {self.kernel} has no configurations of its own", hint=hint)
        sizes = grid or ("" if callable(launch.grid) else normal_grid(launch.grid))
        claims = [settings.cuda_capability] if settings.as_cuda else []  # a script may launch otherwise on each
        self.origin = Origin(
            source=digest(source_key(launch.function)),
            arguments=digest(launch.described(self._swept), "".join(str(sizes).split())),
            setup=setup_of(settings.machine(), sorted(settings.dram), *claims),
        )

    def table(self, saved: bytes) -> Table:
        """With the rows that a CSV already has."""
        table = Table(self.points, self.origin, [*self._launch.function.arg_names, *GPU_OPTIONS, *OPTION_NAMES, *KEYS])
        table.resume(saved)
        table.retime(lambda point: self._settings_at(point).machine())
        return table

    @contextmanager
    def measuring(self, table: Table) -> Iterator[Callable[[Sequence[Point]], Iterator[tuple[Point, Row]]]]:
        """Gives a function that measures points, once the table's rows are known to hold still."""
        configs = [point for point, _ in self._launch.configs(self._swept)]
        done = [pair for pair in table.measured() if any(config.items() <= pair[0].items() for config in configs)]
        with Trials(*self._settings.workers(), eager=True) as trials:
            measure = partial(self.measure, trials)
            recheck(table.measured_here() or done, measure, "the arrays' contents, the grid's function or mtiac")
            yield measure

    def measure(self, trials: Trials, points: Sequence[Point]) -> Iterator[tuple[Point, Row]]:
        """In the order in which they finish."""
        for index, outcome in trials.measure([partial(self._attempt, point) for point in points]):
            machine = None if isinstance(outcome, Exception) else self._settings_at(points[index]).machine()
            yield points[index], results_of(outcome, machine)

    def _settings_at(self, point: Point) -> Settings:
        return replace(self._settings, machine_keys=self._axes.machine_at(point))

    def _attempt(self, point: Point) -> Launch:
        settings = self._settings_at(point)
        settings.machine()
        settings.activate()
        if self._launch.read_machine and settings.machine_keys != self._launch_keys:
            self._launch, self._launch_keys = replace(self._catch(), read_machine=True), settings.machine_keys
        launch = self._launch
        configs = [config for cells, config in launch.configs(self._swept) if cells.items() <= point.items()]
        if not configs:
            raise MtiacError(f"on this machine, {self.kernel} has no such configuration")
        changes = {**self._axes.constants_at(point), **self._axes.options_at(point)}
        with unwatched():
            launch.again(configs[0], changes, self._grid or launch.grid)
        return launch

    def _check_names(self) -> None:
        function, arguments = self._launch.function, self._launch.arguments
        own = [function.arg_names[number] for number in function.constexprs]
        function.check_defines(self._axes.constants)
        for name in self._axes.constants:
            if hasattr(arguments.get(name), "shape") and arguments[name].shape:
                raise CompileError(f"-D names {name}, which is an array", hint=f"its constants: {', '.join(own)}")
        for name in self._settings.dram:
            if name.partition(".")[0] not in function.arg_names:
                hint = f"its parameters are {', '.join(function.arg_names)}"
                raise CompileError(f"--dram names {name}, which is no parameter of {self.kernel}", hint=hint)
        for name in self._axes.options.keys() & function.arg_names:
            raise CompileError(f"-O names {name}, which {self.kernel} has as a parameter", hint="sweep it with -D")

    def _check_grid(self) -> None:
        """A grid worked out for one block size would leave part of the work undone with another, and seem fast."""
        launch = self._launch
        function = launch.function
        changed = [name for name in self._axes.constants if name in function.arg_names]
        if changed and not callable(launch.grid):
            grid = normal_grid(launch.grid)[: len(launch.grid)]
            flag = likely_flag(grid, launch.arguments, [function.arg_names[each] for each in function.constexprs])
            raise CompileError(
                f"{self.kernel} is launched on the fixed grid {grid}, which would not follow {', '.join(changed)}",
                hint=f"make the grid a function in the file, or give it in terms of the parameters, perhaps as {flag}",
            )
