"""`mtiac sensitivity`."""

import pytest
from click.testing import CliRunner

from mtiac.cli import main
from mtiac.sweep import sensitivity
from mtiac.sweep.sensitivity import ALL_BETTER, ALL_WORSE, AS_IT_IS, Sensitivity, changes_of
from mtiac.target.builtin import FILES, assumed_keys
from mtiac.target.machine import default_machine, load_machine, with_keys


@pytest.mark.parametrize("name", FILES)
def test_every_assumed_key_is_changed_and_no_other(name):
    changes = changes_of(load_machine(name), name)
    assert {key for key, _ in changes if key} == set(assumed_keys(name))
    assert "sram.bytes_per_cycle" not in assumed_keys(name) and "fabric.in_flight" in assumed_keys(name)
    assert ("re.banks" in assumed_keys(name)) == (name == "mtia-2i")


def test_a_change_keeps_to_its_keys_range():
    changes = changes_of(with_keys(default_machine(), {"re.banks": 5, "sram.latency": 0}), "mtia-2i")
    assert changes["re.banks", "halved"] == {"re.banks": 2}
    assert changes["vector.gather_elements_per_cycle", "halved"] == {"vector.gather_elements_per_cycle": 0.5}
    impossible = ("core.instruction_cycles", "halved"), ("commands.contexts", "doubled"), ("sram.latency", "halved")
    assert not changes.keys() & {*impossible}
    assert changes[ALL_WORSE].items() >= {"dram.latency": 800, "mlu.bytes_per_cycle": 64, "fabric.beat": 64}.items()
    assert changes[ALL_BETTER].items() >= {"dram.latency": 200, "mlu.bytes_per_cycle": 256, "re.banks": 10}.items()


def test_a_change_that_failed_is_in_no_range():
    found = Sensitivity({AS_IT_IS: 1000, ALL_WORSE: 3000, ("re.banks", "halved"): 1500})
    _, alone, _, row = found.lines(default_machine())
    assert alone.startswith("1,000 to 1,500 (+0.0% to +50.0%)") and row.split() == ["re.banks", "8", "+50.0%", "-"]


def test_the_command_gives_a_range_with_its_causes_and_resumes(project, monkeypatch):
    monkeypatch.setattr(sensitivity, "assumed_keys", lambda _: ["dram.latency", "chip.launch_cycles"])
    monkeypatch.chdir(project.folder)
    words = ["sensitivity", "scale.py", "--machine", "mtia-v1", "--timing-only", "-j1", "-O", "pipeline=0"]
    result = CliRunner().invoke(main, words)
    own, alone, together, _, row, rest = result.stdout.splitlines()
    cycles = int(project.rows("scale-sensitivity.csv")[0]["cycles"])
    assert own.startswith(f"{cycles:,} cycles") and 4000 < cycles < 6000
    assert all(line.startswith(f"{cycles - 2000:,} to {cycles + 4000:,}") for line in (alone, together))
    assert row.split() == ["chip.launch_cycles", "4,000", f"{-2000 / cycles:.1%}", f"{4000 / cycles:+.1%}"]
    assert "and 1 that" in rest  # off a device, its arrays are in SRAM

    again = CliRunner().invoke(main, words)
    assert again.stdout == result.stdout and "7 of them already" in again.stderr


def test_a_script_that_fails_is_not_run_at_every_point(project):
    project.end_script_with("assert not x.any(), 'no good'")
    errors = project.run("sensitivity scale.py -j1", status=1).stderr
    assert "scale.py fails as it is: AssertionError: no good" in errors and "halved" not in errors
