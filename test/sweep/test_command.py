"""`mtiac sweep` as a user runs it, on local workers."""

import csv
import json
import signal
import sys
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from mtiac.cli import main

TURNS = "sweep scale.py -D turns=2,3,4,5,6"
ENDLESS = 50_000_000  # turns, which no test waits for
CTRL_C = "os.killpg(0, signal.SIGINT)"  # as a terminal sends it, to the workers too


def test_rows_hold_what_a_launch_reports_and_are_drawn(project):
    done = project.run("sweep scale.py -D BLOCK=128,256 --set chip.rows=1 --set chip.columns=1,4 -j 1 --plot scale.svg")
    rows = project.rows()
    assert [(row["chip.columns"], row["BLOCK"], row["grid"]) for row in rows] == [
        (columns, block, grid) for columns in "14" for block, grid in (("128", "4x1x1"), ("256", "2x1x1"))
    ]
    (project.folder / "chip.toml").write_text("chip = {rows = 1, columns = 4}")
    project.run("run --machine chip.toml --report report.json scale.py")
    [launch] = json.loads((project.folder / "report.json").read_text())["launches"]
    wanted = {key: launch[key] for key in ("cycles", "instructions", "commands")}
    wanted |= {f"{kind}.{key}": value for kind in ("busy", "bytes") for key, value in launch[kind].items()}
    assert {key: int(rows[2][key]) for key in wanted} == wanted
    assert int(rows[0]["cycles"]) > int(rows[2]["cycles"])

    shown = [line.split()[-2].replace(",", "") for line in done.stdout.splitlines()[1:]]
    assert shown == sorted((row["cycles"] for row in rows), key=int)
    assert "[4/4]" in done.stderr and done.stderr.count("the script began") == 1
    assert ElementTree.parse(project.folder / "scale.svg").getroot().tag.endswith("svg")


def test_two_workers_give_the_rows_of_one_though_they_are_killed(turn_rows, project):
    kill = "print('killed', len([p.kill() for p in workers()]))"
    assert "killed 2" in project.run(f"{TURNS} -j 2", at=3, do=kill).stdout
    assert project.rows() == turn_rows


def test_a_point_that_fails_gets_its_reason_and_stops_no_other(project):
    done = project.run(
        f"sweep scale.py -D BLOCK=100,128 -D shift=0,{2**30} -D turns=2,{ENDLESS} --cycle-limit 3000 -j1"
    )
    errors = {(row["BLOCK"], row["shift"], row["turns"]): row["error"] for row in project.rows()}
    assert len(errors) == 8 and [point for point in errors if not errors[point]] == [("128", "0", "2")]
    assert "scale.py:6:36: a block's sizes must be powers of two" in errors["100", "0", "2"]
    assert "out of bounds" in errors["128", str(2**30), "2"]
    assert "still running after 3,000 cycles" in errors["128", "0", str(ENDLESS)]
    assert "and 2 more failed" in done.stdout


@pytest.mark.parametrize(("stop", "status"), [(CTRL_C, 130), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)])
def test_a_stopped_sweep_leaves_no_worker_and_resumes(stop, status, turn_rows, project):
    done = project.run(f"sweep scale.py -D turns=2,3,{ENDLESS},4 -j 1", status, at=4, do=stop)
    assert ("2 of 4 points are in scale.csv" in done.stderr) == (stop == CTRL_C)
    assert project.rows() == turn_rows[:2]
    with open(project.folder / "scale.csv", "a") as file:
        file.write("4,13")  # as a power cut leaves it
    done = project.run(f"{TURNS} -j 1")
    assert "2 of them already in scale.csv" in done.stderr and "turns=3:" not in done.stderr
    assert project.rows() == turn_rows


def test_rows_of_another_kernel_are_kept_until_restart(turn_rows, project):
    with open(project.folder / "scale.csv", "w", newline="") as file:
        csv.writer(file).writerows([turn_rows[0].keys(), turn_rows[0].values()])
    before, script = project.rows(), project.folder / "scale.py"
    script.write_text(script.read_text().replace("* turn", "+ turn"))
    assert "another version of the kernel's source" in project.run("sweep scale.py -D turns=2", status=1).stderr
    assert project.rows() == before
    assert "every point failed" in project.run("sweep scale.py -D BLOCK=3 --restart", status=1).stderr
    assert [row["BLOCK"] for row in project.rows()] == ["3"]


def test_a_script_written_for_cuda(project):
    project.end_script_with(
        "target = triton.runtime.driver.active.get_current_target()\n"
        "assert (target.backend, target.arch) == ('cuda', 90)\nscale[grid](x, out, 512, 2, 0, BLOCK=128)"
    )
    project.run("sweep scale.py -D turns=2 -j 1 --as-cuda --cuda-capability 9.0")
    assert [row["error"] for row in project.rows()] == [""]


def test_a_script_that_does_not_reach_the_kernel_is_refused(project):
    project.end_script_with("1 / 0")
    message = project.run(TURNS, status=1).stderr
    assert "scale.py:20: error: scale.py fails before it launches a kernel: ZeroDivisionError" in message
    project.end_script_with("scale[grid](x, out, 512, 2, 0, BLOCK=128)")
    assert "did you mean scale?" in project.run(f"{TURNS} -k scales", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("-D BLOCK", 2, "expected NAME=VALUE,..."),
        ("-D BLOCK=1,,2", 1, "needs values with commas between them"),
        ("-D BLOCK=1 512", 2, "unexpected extra argument (512)"),
        ("-D pipeline=1 -O pipeline=1", 1, "both -D and -O name pipeline"),
        ("-O pipelin=0,1", 1, "did you mean pipeline?"),
        ("-O pid_mapping=linear,spiral", 1, "spiral"),
        ("--set local.byte=1", 1, "did you mean 'bytes'?"),
        ("--set rows=1", 1, "as in chip.rows"),
        ("--set local.bytes=64k", 1, "plain numbers, not '64k'"),
        ("--set chip.rows=4,0", 1, "chip.rows must be at least 1"),
        ("-j 0", 2, "--jobs"),
        ("--scheduler cluster", 1, "give it as tcp://HOST:PORT"),
        ("-o scale.py", 2, "must be different files"),
        ("-o -", 2, "an ordinary file"),
        ("-o nowhere/scale.csv", 1, "there is no folder nowhere"),
        ("--plot scale.gif", 1, ".png, .svg, .pdf"),
        ("--plot scale.png", 1, "pip install 'mtiac[plot]'"),
    ],
)
def test_a_bad_flag_is_refused_before_the_script_runs(flags, status, message, project, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    done = CliRunner().invoke(main, ["sweep", "scale.py", *flags.split()])
    assert done.exit_code == status and message in done.output and "the script began" not in done.output
    assert [path.name for path in project.folder.iterdir()] == ["scale.py"]


def test_ctrl_c_while_tuning_leaves_no_worker(project):
    project.end_script_with(
        "from mtiac.runtime.tuning import trials\ntrials.WORTH_WORKERS = -1\n"
        f"configs = [triton.Config({{'turns': {ENDLESS} + more}}) for more in range(3)]\n"
        "triton.autotune(configs, key=[])(scale)[grid](x, out, 512, shift=0, BLOCK=128)"
    )
    done = project.run("run -j 2 scale.py", 130, at=3, do=f"print(len(workers()), 'workers'); {CTRL_C}")
    assert done.stdout == "the script began\n2 workers\n"
