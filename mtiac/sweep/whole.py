"""A sweep of a whole script, which runs at each point in a process of its own."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

from mtiac.passes.options import OPTION_NAMES
from mtiac.runtime.settings import Settings
from mtiac.runtime.tuning.shipping import check_version, own_version
from mtiac.runtime.tuning.trials import TRIES
from mtiac.runtime.tuning.workers import DaskWorkers, LocalWorkers, WorkerLost, Workers, processors
from mtiac.sweep.axes import Axes, Point
from mtiac.sweep.script import Script
from mtiac.sweep.table import Origin, Row, Table, digest, recheck, results_of, setup_of, totals_of
from mtiac.target.errors import CompileError, MtiacError
from mtiac.target.machine import KEYS, Machine, machine_text

SCRIPT_BYTES = 4 * 2**30  # of RAM that a run is taken to need, unless --jobs is given


class WholeSweep:
    def __init__(self, script: Script, axes: Axes, settings: Settings) -> None:
        self._script, self._axes, self._settings = script, axes, settings
        self.kernel, self.points = Path(script.path).name, axes.points([{}])
        if not self.points[0]:
            hint = "give values, as in --set dram.gigabytes_per_second=204.8,409.6 or -O pipeline=0,1"
            raise CompileError("there is nothing to sweep", hint=hint)
        self._flags = [f"--dram={name}" for name in sorted(settings.dram)]
        self._flags += ["--as-cuda", f"--cuda-capability={settings.cuda_capability}"] * settings.as_cuda
        self._flags += ["--device"] * settings.device
        setup = setup_of(machine_text(settings.machine()), self._flags)
        self.origin = Origin(digest(script.sources), digest("whole", script.arguments), setup)
        self._flags += [f"--cycle-limit={settings.cycle_limit}"] * bool(settings.cycle_limit)
        self._flags += ["--timing-only"] * settings.timing_only

    def table(self, saved: bytes) -> Table:
        """With the rows that a CSV already has."""
        table = Table(self.points, self.origin, [*OPTION_NAMES, *KEYS])
        table.resume(saved)
        table.retime(self._machine_at)
        return table

    @contextmanager
    def measuring(self, table: Table) -> Iterator[Callable[[Sequence[Point]], Iterator[tuple[Point, Row]]]]:
        jobs, scheduler = self._settings.workers()
        with closing(DaskWorkers(scheduler) if scheduler else LocalWorkers(jobs or processors())) as workers:
            measure = partial(self._measure, workers, 0 if jobs else SCRIPT_BYTES)
            recheck(table.measured_here(), measure, "the script's data, its packages or mtiac")
            yield measure

    def _measure(self, workers: Workers, job_bytes: int, points: Sequence[Point]) -> Iterator[tuple[Point, Row]]:
        waiting, running = [(point, 1) for point in reversed(points)], dict[Future[Any], tuple[Point, int]]()
        while waiting or running:
            while waiting and len(running) < workers.room(job_bytes):
                point, tries = waiting.pop()
                flags = [*self._flags, *(f"-O{name}={value}" for name, value in self._axes.options_at(point).items())]
                try:
                    machine = self._machine_at(point)
                except MtiacError as error:
                    yield point, results_of(error, None)
                else:
                    running[workers.call(run_point, self._script, machine, flags, own_version())] = point, tries
            for job in wait(running, return_when=FIRST_COMPLETED).done:
                point, tries = running.pop(job)
                try:
                    yield point, workers.outcome(job)
                except WorkerLost as error:
                    if tries < TRIES:
                        waiting.append((point, tries + 1))
                    else:
                        yield point, results_of(error, None)

    def _machine_at(self, point: Point) -> Machine:
        return replace(self._settings, machine_keys=self._axes.machine_at(point)).machine()


def run_point(script: Script, machine: Machine, flags: Sequence[str], version: str) -> Row:
    """What a worker runs."""
    check_version(version)
    with tempfile.TemporaryDirectory(prefix="mtiac-sweep-") as spare:
        path, folder = script.found_or_written(Path(spare, "script"))
        (machine_file := Path(spare, "machine.toml")).write_text(machine_text(machine), encoding="utf-8")
        own = ["--jobs=1", f"--machine={machine_file}", f"--report={(report := Path(spare, 'report'))}"]
        command = [sys.executable, "-m", "mtiac", "run", *own, *flags, str(path), *script.arguments]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        done = subprocess.run(command, cwd=folder, text=True, errors="replace", **streams)  # type: ignore[call-overload]
        if done.returncode or not report.exists():
            return {"error": _reason(done.stderr, done.returncode)}
        whole = json.loads(report.read_bytes())
    if not whole["launches"]:
        return {"error": "the script launched no kernel"}
    return totals_of(whole["launches"], machine) | {"fallbacks": str(len(whole.get("fallbacks", ())))}


def _reason(output: str, status: int) -> str:
    """The last line that names an error, before the summary of the launches. `sys.exit` gives one that does not."""
    lines = list(takewhile(lambda line: not re.match(r"mtiac: [\d,]+ launch", line), output.splitlines()))
    errors = [line for line in lines if re.match(r"(\S.*: )?error: |[\w.]*(Error|Exception)\b", line)]
    ending = ": ".join([f"the script ended with status {status}", *lines[-1:]])
    return " ".join((errors[-1].replace("error: ", "", 1) if errors else ending).split())
