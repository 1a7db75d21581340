"""Launches an ELF: checks the arguments against what its code assumes, and hands them to the simulator."""

import itertools
import math
import operator
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mtiac.language import dtypes
from mtiac.runtime.arguments.arrays import Array, as_array, numpy_type_of
from mtiac.runtime.arguments.memory import BufferFinder, overlap_groups
from mtiac.runtime.arguments.specialize import plain
from mtiac.runtime.arguments.uncomputed import mark, with_marks
from mtiac.runtime.attempts import Attempts
from mtiac.runtime.launching import history
from mtiac.runtime.launching.device import current_residents
from mtiac.runtime.launching.watching import bare_settings, watching
from mtiac.runtime.settings import SIMULATION_KEYWORDS, TILE_KEYWORDS, Settings, active_settings
from mtiac.runtime.tuning.shipping import Simulation
from mtiac.runtime.tuning.trials import Trial, current_trials
from mtiac.sim.errors import SimulationError
from mtiac.sim.interface import Buffer, FindBuffer, Report
from mtiac.sim.memory.lasting import DeviceMemory
from mtiac.target.assumptions import check_layouts, differences, doubt
from mtiac.target.commands import Unit
from mtiac.target.errors import ArgumentError, LaunchError, MtiacError
from mtiac.target.garbage import uncollected
from mtiac.target.machine import Machine
from mtiac.target.metadata import Metadata, Parameter

Grid = tuple[int, int, int]
MAX_GRID = 2**31 - 1  # program ids are 32-bit integers


@dataclass(frozen=True, eq=False)
class Executable:
    """A compiled kernel that needs no source. `executable[grid](...)` takes the parameters that are not constexpr."""

    elf: bytes = field(repr=False)
    metadata: Metadata
    file: str = ""  # that it was loaded from

    def __getitem__(self, grid: Any) -> Callable[..., Report]:
        def launch(*args: Any, **kwargs: Any) -> Report:
            names = [parameter.name for parameter in self.metadata.parameters]
            keywords = {name: kwargs.pop(name) for name in SIMULATION_KEYWORDS if name in kwargs and name not in names}
            values = [as_array(name, value) or plain(value) for name, value in self.bind(args, kwargs).items()]
            return self.launch(normal_grid(grid), values, keywords)

        return launch

    def launch(
        self,
        grid: Grid,
        values: Sequence[Any],
        keywords: Mapping[str, Any],
        remarks: history.Remarks = tuple,
        unmerged: Callable[[], bytes | None] = lambda: None,
    ) -> Report:
        """Run with a number or an Array for each parameter. If it fails, the arrays are left as they were.

        `unmerged` gives the ELF of the same kernel with its programs apart, if this one merges them.
        """
        pairs = list(zip(self.metadata.parameters, values, strict=True))
        slots = tuple(_slot(parameter, value) for parameter, value in pairs)
        arrays = [(parameter, value.memory) for parameter, value in pairs if isinstance(value, Array)]
        _check_overlaps(arrays)
        settings = self._settings(keywords)
        if 0 in grid:
            return _empty_report(self.metadata.kernel, grid)
        buffers = [replace(memory, in_dram=_is_among(each.name, settings.dram)) for each, memory in arrays if memory]
        buffers, machine = list(map(with_marks, buffers)), settings.machine()
        simulation = Simulation(self.elf, grid, slots, machine, bare_settings(settings))

        def run(find: FindBuffer, is_trial: bool, device: DeviceMemory | None = None) -> Report:
            try:
                with Attempts(simulation.run, buffers, find) as attempts:
                    with watching(self.metadata.kernel, settings, is_trial) as how:
                        report = attempts.run(replace(how, device=device))
                    self._check_results(machine, report)
                    if not (report.computed or how.timing_only):
                        problem = f"reads values of {attempts.marked_arrays()} that a timing-only launch skipped"
                        warnings.warn(f"{report.kernel} {problem}, so its results mean nothing", stacklevel=5)
                    for buffer, runs in () if is_trial else attempts.keep():
                        mark(buffer, runs)
                return report
            except SimulationError as error:
                if difference := differences(self.metadata, machine):
                    error.add_note(f"note: {difference}")
                raise

        if (trials := current_trials()) is not None:
            report = trials.run(Trial(simulation, buffers, partial(run, is_trial=True)))
            return report or _empty_report(self.metadata.kernel, grid)
        pes = (settings.tile_height or machine.chip.rows) * (settings.tile_width or machine.chip.columns)
        if settings.check and math.prod(grid) > pes and (apart := unmerged()):  # merged programs cannot race
            with Attempts(replace(simulation, elf=apart).run, buffers, BufferFinder()) as rehearsal:
                rehearsal.run(replace(bare_settings(settings), check=True, timing_only=bool(settings.timing_only)))
        written = [each.written for each, memory in arrays if memory]
        if residents := current_residents():
            report = residents.launch(partial(run, is_trial=False), buffers, written, machine)
        else:
            report = run(BufferFinder(), is_trial=False)
        in_dram = [each.name for each in buffers if each.in_dram or (residents and residents.is_in_dram(each))]
        return history.record(report, in_dram, list(zip(buffers, written, strict=True)), remarks)

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Each parameter's argument, in order."""
        names = [parameter.name for parameter in self.metadata.parameters]
        if len(args) > len(names) or set(kwargs) != set(names[len(args) :]):
            takes = ", ".join(f"{each.name}: {each.type}" for each in self.metadata.parameters)
            raise LaunchError(f"{self.metadata.kernel} takes ({takes}): give each one argument")
        given = dict(zip(names, args, strict=False)) | kwargs
        return {name: given[name] for name in names}

    def _check_results(self, machine: Machine, report: Report) -> None:
        check_layouts(self.metadata, machine, report.busy)
        if self.file and (reason := doubt(self.metadata, machine, report.busy)):
            warnings.warn(f"{self.file} {reason}", stacklevel=5)

    def _settings(self, keywords: Mapping[str, Any]) -> Settings:
        """The command line's settings, with this launch's own keywords laid over them."""
        settings, own = active_settings(), {name: keywords[name] for name in SIMULATION_KEYWORDS if name in keywords}
        own = {name: plain(value) for name, value in own.items()}
        for name in ("jitter", "cycle_limit", *TILE_KEYWORDS):
            if not (own.get(name) is None or (isinstance(own[name], int) and own[name] >= 0)):
                raise LaunchError(f"{name} must be a whole number, not {own[name]!r}")
        dram = own.pop("dram", None)
        dram = list(dram) if isinstance(dram, Iterable) and not isinstance(dram, str) else [dram] if dram else []
        pointers = [each.name for each in self.metadata.parameters if each.type.startswith("*")]
        for name in dram:
            if not isinstance(name, str):
                raise LaunchError(f"dram takes the names of array parameters, not a {type(name).__name__}")
            if not any(_is_among(pointer, [name]) for pointer in pointers):
                raise LaunchError(f"dram names `{name}`, and {self.metadata.kernel}'s arrays are {', '.join(pointers)}")
        return replace(settings, dram=settings.dram + dram, **own)


def load(file: str | os.PathLike[str]) -> Executable:
    """Read an ELF that `mtiac compile` wrote."""
    from mtiac.sim.image import Image

    elf = Path(file).read_bytes()
    try:
        return Executable(elf, Image(elf).metadata, str(file))
    except MtiacError as error:
        raise MtiacError(f"{file}: {error}") from None


def warm_simulator() -> None:
    """Loads its engine, or builds that, so that the first launch need not."""
    with uncollected():
        from mtiac.sim import launch

    launch.engine.library()


def normal_grid(grid: Any) -> Grid:
    try:
        x, y, z = [operator.index(size) for size in grid] + [1] * (3 - (len(grid) or 3))
    except (TypeError, ValueError):
        raise LaunchError(f"a grid is a tuple of one to three integers, as in kernel[(8,)], not {grid!r}") from None
    if not all(0 <= size <= MAX_GRID for size in (x, y, z)):
        raise LaunchError(f"a grid's sizes must be from 0 to {MAX_GRID}, not {tuple(grid)}")
    return x, y, z


def _empty_report(kernel: str, grid: Grid) -> Report:
    busy = dict.fromkeys([*(unit.name.lower() for unit in Unit), "vector"], 0)
    return Report(kernel, grid, 0, 0, 0, busy, bytes={"sram": 0, "dram": 0}, pe_cycles=(), printed=())


def _is_among(name: str, names: Collection[str]) -> bool:
    """A member of a tuple, such as `x.0`, also goes by its parameter's name."""
    return name in names or name.partition(".")[0] in names


def _slot(parameter: Parameter, value: Any) -> int:
    """The bits of an argument's slot in the launch block."""
    name, type_ = parameter.name, dtypes.parse_type(parameter.type)
    if type_.is_floating() and isinstance(value, int | float):
        return _float_bits(name, value, type_)
    if type_.is_ptr() and isinstance(value, Array):
        if value.memory is None:
            raise ArgumentError(name, "only stands for an array; it can be given to warmup() and not to a launch")
        if value.element != type_.element_ty:
            raise ArgumentError(
                name, f"holds {value.element.signature}, and the kernel was compiled for {parameter.type}"
            )
        number = value.address
    elif isinstance(value, int) and not (type_.is_ptr() and parameter.alias_group is not None):
        number, limits = int(value), dtypes.uint64 if type_.is_ptr() else type_
        if not limits.get_int_min_value() <= number <= limits.get_int_max_value():
            raise ArgumentError(name, f"is {number}, which does not fit its type, {parameter.type}")
    else:
        given = "an array" if isinstance(value, Array) else f"of type {type(value).__name__}"
        raise ArgumentError(name, f"is {given}, and the kernel was compiled for {parameter.type}")
    if parameter.equals not in (None, number):
        raise ArgumentError(name, f"is {number}, and the kernel was compiled for {parameter.equals} only")
    if number % parameter.divisor:
        what = "starts at an address that is not" if type_.is_ptr() else f"is {number}, not"
        raise ArgumentError(name, f"{what} a multiple of {parameter.divisor} as the kernel was compiled to assume")
    return number % 2**64


def _float_bits(name: str, value: float, type_: dtypes.dtype) -> int:
    if (numpy_type := numpy_type_of(type_)) is None:
        raise ArgumentError(
            name, f"cannot be passed as {type_.signature}; pass it as fp32 and convert it in the kernel"
        )
    with np.errstate(over="ignore"):
        return int.from_bytes(np.array(float(value)).astype(numpy_type).tobytes(), "little")


def _check_overlaps(arrays: Sequence[tuple[Parameter, Buffer | None]]) -> None:
    groups = overlap_groups([memory for _, memory in arrays])
    known = [(each, group) for (each, _), group in zip(arrays, groups, strict=True) if each.alias_group is not None]
    for (first, one), (second, other) in itertools.combinations(known, 2):
        if one == other and first.alias_group != second.alias_group and (first.written or second.written):
            problem = f"overlaps `{first.name}`, and the kernel was compiled for arrays that share no memory"
            raise ArgumentError(second.name, problem)
