"""`mtiac sweep --whole`."""

import json
from dataclasses import replace

import mtiac
from mtiac.sweep.script import Script
from mtiac.sweep.whole import run_point
from mtiac.target.machine import default_machine

TWICE = "for _ in range(2): scale[grid](x, out, 512, 2, 0, BLOCK=128)"
RATES = "sweep scale.py --whole --set dram.gigabytes_per_second=1,2"


def test_it_sums_all_launches_on_a_device_and_resumes(project):
    project.end_script_with(TWICE)
    project.run(RATES)
    slow, fast = project.rows()
    assert slow["bytes.dram"] == fast["bytes.dram"] == "2048"  # x is read once
    assert abs(int(slow["cycles"]) - int(fast["cycles"]) - 2048 * 1.35 / 2) < 100

    (project.folder / "slow.toml").write_text("dram.gigabytes_per_second = 1")
    project.run("run --device --machine slow.toml --report report.json scale.py")
    first, second = json.loads((project.folder / "report.json").read_text())["launches"]
    assert int(slow["cycles"]) == first["cycles"] + second["cycles"]

    assert "2 of them already" in project.run(RATES).stderr and project.rows() == [slow, fast]
    project.end_script_with("assert not x.any(), 'no good'")
    assert "another version" in project.run(RATES, status=1).stderr
    assert "AssertionError: no good" in project.run(f"{RATES[:-2]} --restart", status=1).stdout
    assert "for one launch" in project.run(f"{RATES} -D turns=2", status=2).stderr


def test_without_it_the_kernel_is_named(project):
    assert "only the script's first launch, of scale, was swept" in project.run("sweep scale.py -D turns=2").stderr


def test_a_worker_that_lacks_the_script_gets_it_with_its_modules(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "helper.py").write_text("import numpy\nif not numpy: import data\nWORD = 'shipped'")
    (tmp_path / "unused.py").touch()
    (tmp_path / "main.py").write_text("import sys, helper\nraise ValueError(helper.WORD + sys.argv[1])")
    script = replace(Script.read(str(tmp_path / "main.py"), ["!"]), path=str(tmp_path / "elsewhere" / "main.py"))
    assert list(script.sources) == ["helper.py", "main.py"]
    assert run_point(script, default_machine(), [], mtiac.__version__) == {"error": "ValueError: shipped!"}


def test_modules_are_found_however_they_are_imported(tmp_path):
    files = {
        "main.py": "from loose.deep import a\nimport package.b\ndef never():\n    from ..... import c\n    import old",
        "loose/deep/a.py": "from .. import d\nfrom .e import name",
        **dict.fromkeys(["loose/d.py", "loose/deep/e.py", "package/__init__.py", "package/b.py"], "import main"),
        "old.py": "print 1",
    }
    Script("elsewhere/main.py", "", (), {name: text.encode() for name, text in files.items()}).found_or_written(
        tmp_path
    )
    (tmp_path / "loose" / "unused.py").touch()
    assert Script.read(str(tmp_path / "main.py"), []).sources.keys() == files.keys()


def test_rows_are_not_kept_once_a_file_that_the_script_reads_has_changed(project):
    project.end_script_with("scale[grid](x, out, 512, int(open('turns').read()), 0, BLOCK=128)")
    (project.folder / "turns").write_text("2")
    project.run(words := "sweep scale.py --whole -j1 --set fabric.prefetch=true")
    (project.folder / "turns").write_text("20")
    assert "which now takes" in project.run(words, status=1).stderr


def test_a_scripts_last_words_are_its_reason(tmp_path):
    (tmp_path / "main.py").write_text("raise SystemExit('3 rows differ')")
    row = run_point(Script.read(str(tmp_path / "main.py"), []), default_machine(), [], mtiac.__version__)
    assert row == {"error": "the script ended with status 1: 3 rows differ"}
