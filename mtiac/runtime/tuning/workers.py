"""The executors that simulate for the autotuner and for sweeps: local processes, or a Dask cluster."""

import logging
import multiprocessing
import os
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import contextmanager, suppress
from typing import Any, Protocol, TypeVar

from mtiac.runtime.tuning.shipping import Simulation, Snapshot, own_version, run_shipped
from mtiac.sim.interface import Report
from mtiac.target.errors import MtiacError

Job = Future[Report | Exception]
T = TypeVar("T")

CONNECT_SECONDS = 10
_WORKER_BYTES = 200 * 2**20
_DASK_LOG = logging.getLogger("distributed.client")


class WorkerLost(MtiacError):
    """A worker died, or could not be started."""


class ClusterError(MtiacError):
    """The cluster cannot be used. It is no fault of one launch."""


class Workers(Protocol):
    def room(self, job_bytes: int) -> int:
        """How many jobs that each need so much memory may be under way at once."""

    def submit(self, simulation: Simulation, memory: Snapshot) -> Job: ...

    def call(self, function: Callable[..., T], *arguments: Any) -> Future[T]: ...

    def outcome(self, job: Future[T]) -> T:
        """Of a job that is done. Raises `WorkerLost` if it should be tried again."""

    def close(self) -> None:
        """Stop at once, whatever is under way."""


def processors() -> int:
    """How many this process may use, heeding its affinity and its container's quota."""
    import loky

    return int(loky.cpu_count())


class LocalWorkers:
    """Fresh interpreters, started as they are needed. They are not forks, and do not run the user's `__main__`.

    Each has an executor to itself, because one that loses a process fails the jobs of all its others too.
    """

    def __init__(self, jobs: int) -> None:
        import psutil

        self._jobs, self._free_bytes = jobs, int(psutil.virtual_memory().available)
        self._started: list[Any] = []
        self._idle: list[Any] = []
        self._busy: dict[Future[Any], Any] = {}
        warnings.filterwarnings("ignore", "A worker was restarted", module="loky")  # it takes large arrays for a leak

    def room(self, job_bytes: int) -> int:
        return max(1, min(self._jobs, self._free_bytes // (job_bytes + _WORKER_BYTES)))

    def submit(self, simulation: Simulation, memory: Snapshot) -> Job:
        return self.call(run_shipped, simulation, memory, own_version())

    def call(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        job, executor = Future[T](), self._idle.pop() if self._idle else None
        try:
            if not executor:
                self._started.append(executor := _one_process())
            with _deaf_children():
                job = executor.submit(function, *arguments)
        except (BrokenExecutor, OSError, NotImplementedError) as error:
            job.set_exception(error)
        self._busy[job] = executor
        return job

    def outcome(self, job: Future[T]) -> T:
        executor = self._busy.pop(job)
        if error := job.exception():
            raise WorkerLost(str(error).partition(". ")[0])
        self._idle.append(executor)
        return job.result()

    def close(self) -> None:
        for executor in self._started:
            executor.shutdown(kill_workers=True)


def _one_process() -> Any:
    import loky

    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    return loky.ProcessPoolExecutor(1, initializer=_follow_parent, initargs=(os.getpid(),), env=one_thread)


def may_start_processes() -> bool:
    return not multiprocessing.current_process().daemon


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Ctrl-C does not reach a process started in the block, even while it starts. Stopping it is our job."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    from multiprocessing import resource_tracker

    from loky.backend import resource_tracker as lokys_tracker

    for tracker in (resource_tracker, lokys_tracker):  # starting one clears the mask
        tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow_parent(parent: int) -> None:
    """Make this worker and its children end when its parent does, even one that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        import psutil

        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def check_address(address: str) -> None:
    # Dask would start a cluster of its own for some other spellings.
    if not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):[0-9]{1,5}", address):
        raise ClusterError(f"'{address}' is no scheduler's address; give it as tcp://HOST:PORT, as Dask prints it")


class DaskWorkers:
    """A cluster that is already running. Its scheduler gives the jobs of a lost worker to the others."""

    def __init__(self, address: str) -> None:
        check_address(address)
        try:
            from distributed import Client
        except ImportError:
            raise ClusterError("a scheduler's address needs Dask; run: pip install 'mtiac[dask]'") from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False, direct_to_workers=False)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            advice = "check the address, and that `dask scheduler` runs there"
            raise ClusterError(f"cannot reach a Dask scheduler at {address}: {error}; {advice}") from None
        self._address, self._executor = address, self._client.get_executor(pure=False)
        self._shared: tuple[Snapshot | None, Any] = None, None
        self._has_warned = False
        _DASK_LOG.addFilter(self._is_no_error)

    def room(self, job_bytes: int) -> int:
        with self._faults():
            threads = sum(self._client.nthreads().values())
        if not (threads or self._has_warned):
            self._has_warned = True
            print(f"the Dask cluster at {self._address} has no workers; waiting for one", file=sys.stderr)
        return 2 * max(1, threads)  # a backlog lets an adaptive cluster grow

    def submit(self, simulation: Simulation, memory: Snapshot) -> Job:
        with self._faults(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if self._shared[0] is not memory:
                # Sent once, and as a task: scattered data would be lost with the worker that held it.
                self._shared = memory, self._client.submit(_same, memory, pure=False)
        return self.call(run_shipped, simulation, self._shared[1], own_version())

    def call(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        with self._faults():
            job: Future[T] = self._executor.submit(function, *arguments)
            return job

    def outcome(self, job: Future[T]) -> T:
        from distributed import KilledWorker

        if not job.cancelled() and isinstance(job.exception(), KilledWorker):
            raise WorkerLost("A Dask worker died")
        with self._faults():
            return job.result()

    def close(self) -> None:
        self._client.close()
        _DASK_LOG.removeFilter(self._is_no_error)

    def _is_no_error(self, record: logging.LogRecord) -> bool:
        """Dask logs tracebacks when it loses the scheduler, which `_faults` says in a line."""
        return record.levelno < logging.ERROR

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if isinstance(error, CancelledError | OSError) or self._client.status != "running":
                advice = "start it again, or give no scheduler to simulate on this computer"
                raise ClusterError(f"lost the Dask scheduler at {self._address}; {advice}") from None
            reason = " ".join(str(error).split())
            advice = f"its scheduler and its workers each need mtiac {own_version()}: pip install 'mtiac[dask]'"
            raise ClusterError(f"the Dask cluster at {self._address} failed: {reason}; {advice}") from None


def _same(memory: Snapshot) -> Snapshot:
    return memory
