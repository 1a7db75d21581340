import csv
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from mtiac.runtime.compiling import cache

# It has no `__main__` guard. With AT and DO in the environment, it does something just before its AT-th launch.
SCRIPT = """\
import itertools, os, signal
import numpy as np, psutil, triton, triton.language as tl

@triton.jit(do_not_specialize=["turns", "shift"])
def scale(x, out, n, turns, shift, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    for turn in range(turns):
        tl.store(out + shift + i, tl.load(x + i, mask=i < n) * turn, mask=i < n)

def grid(meta, launches=itertools.count(1)):
    if str(next(launches)) == os.environ.get("AT"):
        exec(compile(os.environ["DO"], "DO", "exec"))
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)

def workers():
    return [each for each in psutil.Process().children() if "resource_tracker" not in str(each.cmdline())]

print("the script began")
x, out = np.ones((2, 512), np.float32)
"""


class Project:
    """A folder with that script, in which to run the command."""

    def __init__(self, folder, compiled):
        self.folder, self._environment = folder, {cache.VARIABLE: str(compiled)}
        self.end_script_with("scale[grid](x, out, 512, 2, 0, BLOCK=128)")

    def end_script_with(self, text):
        (self.folder / "scale.py").write_text(f"{SCRIPT}{text}\n", encoding="utf-8")

    def run(self, words, status=0, at=0, do=""):
        """The command must end with `status`, with no traceback, and must leave no process behind."""
        with subprocess.Popen(
            [sys.executable, "-m", "mtiac", *words.split()],
            cwd=self.folder,
            env=os.environ | self._environment | {"AT": str(at), "DO": do},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                out, err = process.communicate(timeout=120)
                deadline = time.monotonic() + 30
                while (left := _in_group(process.pid)) and time.monotonic() < deadline:
                    time.sleep(0.05)
            finally:
                if _in_group(process.pid):
                    os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == status and "Traceback" not in err and not left, err
        return subprocess.CompletedProcess(process.args, status, out, err)

    def rows(self, name="scale.csv"):
        with open(self.folder / name, newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))


def _in_group(leader):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if os.getpgid(process.pid) == leader and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.pid)
    return found


@pytest.fixture(scope="session")
def _shared_project(tmp_path_factory):
    """A kernel's path is in its cache key, so tests that share a folder compile it once."""
    return tmp_path_factory.mktemp("project"), tmp_path_factory.mktemp("compiled")


@pytest.fixture
def project(_shared_project):
    for path in _shared_project[0].iterdir():
        path.unlink()
    return Project(*_shared_project)


@pytest.fixture(scope="session")
def turn_rows(_shared_project):
    """The rows of an undisturbed sweep of `-D turns=2,3,4,5,6`, on one worker."""
    project = Project(*_shared_project)
    project.run("sweep scale.py -D turns=2,3,4,5,6 -j 1 -o turns.csv")
    return project.rows("turns.csv")


@pytest.fixture(autouse=True)
def _no_workers_from_the_environment(monkeypatch):
    monkeypatch.delenv("MTIAC_JOBS", raising=False)
    monkeypatch.delenv("MTIAC_SCHEDULER", raising=False)
