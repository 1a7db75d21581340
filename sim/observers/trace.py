"""A timeline in the Trace Event format, which Perfetto opens. It is written as the launches run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePath
from typing import TextIO

from mtiac.sim.chip.system import System
from mtiac.sim.observers.relay import Listener
from mtiac.sim.processor.circular import Advance, Pointer
from mtiac.sim.processor.command import Command, Stall, Window
from mtiac.target.commands import Unit
from mtiac.target.registers import CORE_NAMES
from mtiac.target.writing import WriteError, writing

_TRACKS = (*CORE_NAMES, *(unit.name.lower() for unit in Unit))  # of each PE, numbered from 1


class Trace:
    """Lays launches one after another in a file. Call `finish` after the last, even if it failed."""

    def __init__(self, file: TextIO) -> None:
        self.end = 0  # of all that is written, in nanoseconds
        self._file = file
        self._named_pes = 0
        self._launch: tuple[str, int] | None = None  # the kernel and the start of one whose slice is yet to be written
        self._file.write('{"displayTimeUnit":"ns","traceEvents":[\n')
        self._file.write('{"ph":"M","pid":0,"name":"process_name","args":{"name":"Launches"}}')

    def write(self, fields: str) -> None:
        self._file.write(f",\n{{{fields}}}")

    def follow(self, system: System) -> Listener:
        self._end_launch()
        self._launch = system.image.metadata.kernel, self.end
        for pe in range(self._named_pes, system.machine.chip.pes):
            self.write(f'"ph":"M","pid":{pe + 1},"name":"process_name","args":{{"name":"PE {pe:02}"}}')
            for track, name in enumerate(_TRACKS, 1):
                self.write(f'"ph":"M",{_track(pe, track)},"name":"thread_name","args":{{"name":"{name}"}}')
            self._named_pes += 1
        return _Tracer(self, system)

    def write_slice(self, track: str, name: str, first: int, last: int, arguments: str) -> None:
        if last > first:
            times = f'"ts":{first / 1000:.3f},"dur":{(last - first) / 1000:.3f}'
            self.write(f'"ph":"X",{track},"name":{name},{times},"args":{arguments}')

    def _end_launch(self) -> None:
        if self._launch:
            (kernel, start), self._launch = self._launch, None
            self.write_slice('"pid":0,"tid":0', json.dumps(kernel), start, self.end, "{}")

    def finish(self) -> None:
        self._end_launch()
        self._file.write("\n]}\n")


class TraceFile(Trace):
    """A trace whose file is complete after every launch, since a process may end without warning, or else is gone."""

    def __init__(self, path: Path) -> None:
        with writing(path):
            super().__init__(path.open("w", encoding="utf-8"))
        self._path, self._failure = path, ""

    def write(self, fields: str) -> None:
        try:
            super().write(fields)
        except OSError as error:
            raise self._discarded(error) from None

    @contextmanager
    def launch(self) -> Iterator[Trace]:
        if self._failure:
            raise WriteError(self._path, self._failure)
        try:
            yield self
        finally:
            if not self._failure:
                self._complete()

    def _complete(self) -> None:
        self._end_launch()
        try:
            end = self._file.tell()
            self.finish()
            self._file.seek(end)  # which flushes; the next launch writes over the closing brackets
        except OSError as error:
            raise self._discarded(error) from None

    def _discarded(self, error: OSError) -> WriteError:
        self._failure = error.strerror or str(error)
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            if self._path.is_file():
                self._path.unlink()
        return WriteError(self._path, self._failure)


def _track(pe: int, track: int) -> str:
    return f'"pid":{pe + 1},"tid":{(pe + 1) * 100 + track}'


class _Tracer(Listener):
    def __init__(self, trace: Trace, system: System) -> None:
        self._trace, self._clock, self._image = trace, system.clock, system.image
        self._origin, self._cycles_a_nanosecond = trace.end, system.machine.chip.clock_ghz
        self._held: dict[tuple[int, Unit], float] = {}  # since when, for each PE's units
        self._source = cache(self._describe)
        self._nanoseconds(system.clock.now)  # so that even a launch which fails at once has a slice

    def _describe(self, pc: int) -> str:
        position = self._image.position(pc)
        if not position:
            return "{}"
        text = "".join(position.excerpt()[:1]).strip()
        return json.dumps({"line": f"{PurePath(position.file).name}:{position.line}", "source": text})

    def _nanoseconds(self, time: float) -> int:
        """Perfetto keeps whole nanoseconds. Rounding both ends alike keeps neighbouring slices from overlapping."""
        nanoseconds = self._origin + round(time / self._cycles_a_nanosecond)
        self._trace.end = max(self._trace.end, nanoseconds)
        return nanoseconds

    def _slice(self, track: str, name: str, start: float, stop: float, arguments: str) -> None:
        self._trace.write_slice(track, name, self._nanoseconds(start), self._nanoseconds(stop), arguments)

    def ended(self, cycles: int) -> None:
        self._nanoseconds(cycles)

    def started(self, command: Command) -> None:
        self._held[command.pe, command.plan.unit] = self._clock.now

    def released(self, command: Command) -> None:
        start = self._held.pop((command.pe, command.plan.unit))
        track = _track(command.pe, len(CORE_NAMES) + command.plan.unit + 1)
        self._slice(track, f'"{command.plan.name}"', start, self._clock.now, self._source(command.pc))

    def finished(self, command: Command) -> None:
        self._nanoseconds(self._clock.now)  # so that the next launch comes after it

    def advanced(self, pointer: Pointer, advance: Advance) -> None:
        level, time = abs(pointer.position - pointer.other.position), self._nanoseconds(self._clock.now) / 1000
        counter = f'"pid":{advance.pe + 1},"name":"CB {pointer.cb}"'
        self._trace.write(f'"ph":"C",{counter},"ts":{time:.3f},"args":{{"bytes":{level}}}')

    def ran(self, window: Window, start: float, stop: float, pc: int) -> None:
        self._slice(_track(window.pe, window.core + 1), '"run"', start, stop, self._source(pc))

    def stalled(self, window: Window, start: float, stop: float, pc: int, stall: Stall) -> None:
        self._slice(_track(window.pe, window.core + 1), f'"wait: {stall.name.lower()}"', start, stop, self._source(pc))
