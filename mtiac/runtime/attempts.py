"""Simulates a launch with as little data as it asks for, and again with more if its cycles turn out to need that."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from mtiac.runtime.arguments.undo import Undo
from mtiac.sim.errors import NotComputed, SimulationError
from mtiac.sim.interface import Buffer, FindBuffer, Report, Runs, Settings

Simulate = Callable[[Sequence[Buffer], Settings, FindBuffer], Report]


class Attempts:
    """Of one launch. Leaving the `with` block undoes their stores, unless `keep` was called."""

    def __init__(self, simulate: Simulate, buffers: Sequence[Buffer], find: FindBuffer) -> None:
        self._simulate, self._buffers, self._find = simulate, buffers, find
        self._undo = Undo()
        self._seen: list[Buffer] = []  # by the latest attempt
        self._marks: list[tuple[Buffer, Runs]] = []  # that it would leave
        self._lines_printed = 0

    def __enter__(self) -> "Attempts":
        return self

    def __exit__(self, *_: Any) -> None:
        self._undo.restore()

    def keep(self) -> list[tuple[Buffer, Runs]]:
        """Gives the new marks of the buffers that were stored to."""
        self._undo = Undo()
        return self._marks

    def marked_arrays(self) -> str:
        """The names of those that came with values that were not computed."""
        return ", ".join(dict.fromkeys(f"`{each.name}`" for each in self._seen if each.uncomputed is not None))

    def run(self, settings: Settings) -> Report:
        if settings.debugger:  # which shows values
            settings = replace(settings, timing_only=False)
        if not (settings.timing_only or settings.heeds_marks):
            return self._attempt(settings)
        is_watched = bool(settings.trace or settings.debugger)  # by what must see only the attempt that counts
        probe = replace(settings, trace=None, debugger=None, on_print=None) if is_watched else settings
        try:
            try:
                report = self._attempt(probe)
            except NotComputed:
                if not probe.timing_only:
                    raise
                report = self._attempt(probe := replace(probe, timing_only=False))
        except SimulationError as error:
            if isinstance(error, NotComputed):
                error.add_note(
                    f"note: a timing-only launch skipped values of {self.marked_arrays()}; "
                    "give the launches that they come from timing_only=False, or pass a new array"
                )
            elif is_watched:
                self._attempt(replace(settings, timing_only=probe.timing_only))
            raise
        if settings.timing_only:
            return self._attempt(replace(settings, timing_only=probe.timing_only)) if is_watched else report
        if report.computed and not is_watched:
            return report
        # The cycles do not depend on the marked bytes, so compute with whatever they hold, and mark what comes of them.
        marks, whole = self._marks, self._attempt(replace(settings, heeds_marks=False))
        self._marks = marks
        return replace(whole, computed=report.computed)

    def _attempt(self, settings: Settings) -> Report:
        self._undo.restore()
        self._undo, self._seen, self._marks = Undo(), [], []
        numbers = itertools.count(1)

        def guarded(buffer: Buffer) -> Buffer:
            self._seen.append(buffer)
            save = partial(self._undo.save, buffer)  # any buffer, even an input, may get a stray store
            return replace(buffer, before_write=save, on_written=lambda runs: self._marks.append((buffer, runs)))

        def find(address: int) -> Buffer | None:
            return (found := self._find(address)) and guarded(found)

        def print_once(line: str) -> None:  # an attempt prints what the one before it did, and then perhaps more
            if settings.on_print and next(numbers) > self._lines_printed:
                self._lines_printed += 1
                settings.on_print(line)

        return self._simulate([*map(guarded, self._buffers)], replace(settings, on_print=print_once), find)
