"""Launches made only to be timed. They change no array and are not reported, and those that are alike run once.

The caller's Python, with its hooks and compiles, runs here and in order. Only simulations go to workers.
"""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from mtiac.runtime import elapsed
from mtiac.runtime.arguments.memory import BufferFinder, registered_buffers
from mtiac.runtime.arguments.undo import Undo
from mtiac.runtime.tuning.shipping import NotShipped, Simulation, Snapshot
from mtiac.runtime.tuning.workers import (
    ClusterError,
    DaskWorkers,
    Job,
    LocalWorkers,
    WorkerLost,
    Workers,
    may_start_processes,
    processors,
)
from mtiac.sim.interface import Buffer, FindBuffer, Report

WORTH_WORKERS = 3.0  # seconds of simulation still to come; starting a worker takes about half of one
TRIES = 3  # on workers that die, before a trial is taken to be what kills them
_COPIES = 4  # of a snapshot, for each local worker: ours, the pickle, the worker's, and the one it runs on

Outcome = list[Report] | Exception  # of an attempt: the report of each of its launches, or why it failed
T = TypeVar("T")


@dataclass(eq=False)
class Trial:
    simulation: Simulation
    buffers: Sequence[Buffer]
    run_here: Callable[[FindBuffer], Report]  # on the buffers themselves, and undoes its stores
    report: Future[Report] = field(default_factory=Future)


@dataclass
class _Shipment:
    trial: Trial
    memory: Snapshot
    others: Sequence[Buffer]  # those in `memory` besides the trial's own
    tries: int = 1


@dataclass
class _Attempt:
    reports: list[Future[Report]] = field(default_factory=list)
    error: Exception | None = None
    result: object = None  # it may own memory that a launch reaches by address

    def outcome(self) -> Outcome:
        failures = [error for each in self.reports if isinstance(error := each.exception(), Exception)]
        return next(iter(failures), self.error) or [each.result() for each in self.reports]


_current: ContextVar["Trials | None"] = ContextVar("trials", default=None)
_may_ship = ContextVar("may_ship", default=False)


def current_trials() -> "Trials | None":
    return _current.get()


@contextmanager
def unwatched() -> Iterator[None]:
    """Says that nobody reads the reports of the block's trials or catches their errors, so they may end later."""
    with _setting(_may_ship, True):
        yield


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class Trials:
    """`jobs` is the most local workers, by default one for each processor; `scheduler` is a Dask cluster's address.

    Local workers start only once they would save time, unless `eager`. Leaving the `with` block stops them.
    """

    def __init__(self, jobs: int | None = None, scheduler: str | None = None, eager: bool = False) -> None:
        self._jobs, self._eager = jobs, eager or bool(scheduler)
        self._workers: Workers | None = DaskWorkers(scheduler) if scheduler else None
        self._reports: dict[Hashable, Future[Report]] = {}
        self._shipments: dict[Job, _Shipment] = {}
        self._memory: Snapshot | None = None  # the last one shipped
        self._found: dict[tuple[int, int], Buffer] = {}  # what kernels have reached by address
        self._attempt = _Attempt()
        self._attempts_left = 0
        self._seconds: list[float] = []  # of each simulation in this process

    def __enter__(self) -> "Trials":
        return self

    def __exit__(self, *_: Any) -> None:
        if self._workers:
            self._workers.close()

    @property
    def uses_workers(self) -> bool:
        return self._workers is not None

    def measure(self, attempts: Sequence[Callable[[], object]]) -> Iterator[tuple[int, Outcome]]:
        """Call each in turn, making trials of its launches. Gives each one's index and outcome as that is known."""
        waiting: dict[int, _Attempt] = {}
        upcoming = enumerate(attempts)
        for _ in attempts:
            while not (done := [n for n, each in waiting.items() if all(one.done() for one in each.reports)]):
                if following := next(upcoming, None):
                    index, attempt = following
                    self._attempts_left = len(attempts) - index
                    waiting[index] = self._make(attempt)
                self._collect(block=not following)
            yield done[0], waiting.pop(done[0]).outcome()

    def run(self, trial: Trial) -> Report | None:
        """What a launch does in an attempt. Gives its report, unless it is `unwatched`."""
        identity = trial.simulation, *(buffer.in_dram for buffer in trial.buffers)
        if identity not in self._reports:
            self._reports[identity] = trial.report
            if _may_ship.get() and (workers := self._useful_workers()):
                self._ship(trial, workers)
            else:
                self._run_here(trial)
        self._attempt.reports.append(report := self._reports[identity])
        while not (report.done() or _may_ship.get()):
            self._collect(block=True)
        if not report.done():
            return None
        elapsed.count(report.result())
        return report.result()

    def _make(self, attempt: Callable[[], object]) -> _Attempt:
        made = self._attempt = _Attempt()
        try:
            with _setting(_current, self), _setting(_may_ship, False), elapsed.hidden():
                made.result = attempt()
        except ClusterError:
            raise
        except Exception as error:
            made.error = error
        return made

    def _useful_workers(self) -> Workers | None:
        expected = self._attempts_left * sum(self._seconds) / max(len(self._seconds), 1)
        if not self._workers and (self._eager or (self._attempts_left > 1 and expected > WORTH_WORKERS)):
            jobs = self._jobs or processors()
            if (self._eager or jobs > 1) and may_start_processes():
                self._workers = LocalWorkers(jobs)
        return self._workers

    def _run_here(self, trial: Trial) -> None:
        finder, start = BufferFinder(), time.thread_time()

        def find(address: int) -> Buffer | None:
            if buffer := finder(address):
                self._found[buffer.address, buffer.data.size] = buffer
            return buffer

        try:
            trial.report.set_result(trial.run_here(find))
        except Exception as error:
            trial.report.set_exception(error)
        self._seconds.append(time.thread_time() - start)

    def _ship(self, trial: Trial, workers: Workers) -> None:
        if self._memory and self._memory.addresses() != [buffer.address for buffer in trial.buffers]:
            self._found.clear()  # these are other arrays, which lead elsewhere
        # In the order in which a BufferFinder prefers them.
        registered = sorted(registered_buffers(), key=lambda buffer: -buffer.data.size) if self._found else []
        others = [*registered, *self._found.values()]
        if not (self._memory and self._memory.holds(trial.buffers, others)):
            self._memory = Snapshot.of(trial.buffers, others)
        shipment = _Shipment(trial, self._memory, others)
        while len(self._shipments) >= workers.room(_COPIES * shipment.memory.nbytes):
            self._collect(block=True)
        self._shipments[workers.submit(trial.simulation, shipment.memory)] = shipment

    def _collect(self, block: bool) -> None:
        if not self._workers:
            return
        for job in wait(self._shipments, None if block else 0, FIRST_COMPLETED).done:
            shipment = self._shipments.pop(job)
            try:
                outcome = self._workers.outcome(job)
            except WorkerLost as error:
                if shipment.tries < TRIES:
                    shipment.tries += 1
                    self._shipments[self._workers.submit(shipment.trial.simulation, shipment.memory)] = shipment
                    continue
                outcome = WorkerLost(f"{error}, in each of {TRIES} tries; it may have run out of memory")
            if isinstance(outcome, NotShipped) or (isinstance(outcome, WorkerLost) and not self._eager):
                self._replay(shipment)
            elif isinstance(outcome, Exception):
                shipment.trial.report.set_exception(outcome)
            else:
                shipment.trial.report.set_result(outcome)

    def _replay(self, shipment: _Shipment) -> None:
        """Run it here after all, on memory as it was when it was shipped: hooks may have changed it since."""
        undo = Undo()
        try:
            for buffer in (*shipment.trial.buffers, *shipment.others):
                if buffer.writable:
                    undo.save(buffer)
                    buffer.data[:] = shipment.memory.bytes_of(buffer)
            self._run_here(shipment.trial)
        finally:
            undo.restore()
