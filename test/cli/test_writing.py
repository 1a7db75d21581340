"""Files are written whole or not at all. A limit on their size stands for a full disk."""

import os
import re
import resource
import stat
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest

from mtiac.sim.observers.trace import TraceFile
from mtiac.target.writing import WriteError, append_whole, write_whole


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_permissions_and_its_links(mode, tmp_path):
    (file := tmp_path / ("long" * 60)).write_text("old")
    file.chmod(mode)
    (link := tmp_path / "link").symlink_to(file)
    write_whole(link, b"new")
    assert link.is_symlink() and file.read_text() == "new" and stat.S_IMODE(file.stat().st_mode) == mode


@pytest.mark.parametrize("write", [write_whole, append_whole])
def test_a_full_disk_leaves_the_old_file(write, tmp_path):
    (file := tmp_path / "file").write_text("old")
    with pytest.raises(WriteError, match=r"^cannot write \S+/file: "), room_for(10):
        write(file, bytes(20))
    assert os.listdir(tmp_path) == ["file"] and file.read_text() == "old"


@pytest.mark.parametrize("events", [100, 10_000])  # so that it fails at the launch's end, and within it
def test_a_trace_that_does_not_fit_is_removed(events, tmp_path):
    trace = TraceFile(tmp_path / "t.json")
    for _ in range(2):
        with pytest.raises(WriteError, match=r"t\.json: File too large"), room_for(500), trace.launch():
            for _ in range(events):
                trace.write('"ph":"X"')
        assert not os.listdir(tmp_path)


def test_standard_output_that_is_full_or_has_no_reader():
    reader, unread = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "mtiac", "compile", "--print-header"]
    with open("/dev/full", "w") as full, open(unread, "w") as pipe:
        said = [subprocess.run(command, stdout=each, stderr=subprocess.PIPE, text=True).stderr for each in (full, pipe)]
    assert said == ["error: cannot write standard output: No space left on device\n", ""]


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("run --trace t.json k.py", "t.json"),
        ("run --report r.json k.py", "r.json"),
        ("compile k.py -o k.elf", "k.elf"),
        ("sweep k.py -D n=1,2,3,4,5,6 -j 1 --grid 1", "k.csv"),
    ],
)
def test_a_command_on_a_full_disk(command, file, mtiac, write, tmp_path):
    write("k.py", "launch(n=4)", kernel=True)
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (600, 600))
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    said = mtiac(*command.split(), status=1, preexec_fn=limit, env=variables).stderr
    assert re.fullmatch(rf"error: cannot write \S*{file}: .*", said.splitlines()[-1]) and "Traceback" not in said
    if file == "k.csv":  # which keeps its whole rows
        assert (tmp_path / file).read_text().endswith(",1\n")
    else:
        assert os.listdir(tmp_path) == ["k.py"]


def test_no_output_is_written_over_the_program(mtiac, write):
    said = mtiac("run", "--report", write("k.py", "pass"), "k.py", status=1).stderr
    assert said == "error: --report names k.py, the program to run or one of its inputs\n"
