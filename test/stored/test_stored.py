"""What a release wrote still opens, whole, and runs."""

import csv
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest

import mtiac
from mtiac.codegen.c.clang import CKernel, find_clang
from mtiac.passes.manager import Instruments
from mtiac.passes.options import Options
from mtiac.runtime.compiling.edited import EditedIr
from mtiac.runtime.launching.executable import Executable
from mtiac.target.machine import default_machine, load_machine

pytestmark = pytest.mark.parametrize("release", [each.parent for each in Path(__file__).parent.glob("*/kernel.elf")])


def check(executable, arguments):
    left, right, out, count, rows, scale = arguments
    report = executable[(3,)](*arguments, check=True)
    product, row = left.astype(np.float64) @ right * scale, np.arange(rows)
    expected = np.exp(product - product.max(1, keepdims=True)) + right.T[row % 32] + (row[:, None] ^ np.arange(32))
    np.testing.assert_allclose(out, expected, atol=1e-5)
    assert count[0] == 3 and report.printed == ("pid (0, 0, 0) idx () rows: 70",)
    return report


def test_an_elf(release, new_arguments):
    check(mtiac.load(release / "kernel.elf"), new_arguments())


def test_a_c_file(release, new_arguments):
    try:
        find_clang()
    except mtiac.CompileError as error:
        pytest.skip(error.message)
    kernel = CKernel(str(release / "kernel.c"), default_machine())
    assert kernel.metadata.parameters == mtiac.load(release / "kernel.elf").metadata.parameters
    check(Executable(kernel.elf, kernel.metadata), new_arguments())


def test_a_machine_file(release, new_arguments, use_settings):
    file = release / "machine.toml"
    machine = load_machine(file)
    for name, table in tomllib.loads(file.read_text()).items():
        assert {key: getattr(getattr(machine, name), key) for key in table} == table
    use_settings(machine_file=str(file))
    assert len(check(mtiac.load(release / "kernel.elf"), new_arguments()).pe_cycles) == 16


def fields_of(value, path=()):
    """The path and type of each value in the JSON. The members of a list share a path."""
    if isinstance(value, dict):  # a key of `stalls` is there only if that stall happened
        members = [("*" if path[-1:] == ("stalls",) else key, each) for key, each in value.items()]
    elif isinstance(value, list):
        members = [("*", each) for each in value]
    else:
        return {(path, type(value))}
    return {field for key, each in members for field in fields_of(each, (*path, key))}


def test_a_report_still_has_all_that_its_readers_found(release, new_arguments, tmp_path):
    """Cycles may change with the model, but not keys, types or what is only counted."""
    np.savez(tmp_path / "arrays", *new_arguments()[:4])
    (tmp_path / "launch.py").write_text(
        f"import mtiac, numpy\nkernel = mtiac.load({str(release / 'kernel.elf')!r})\n"
        "kernel[(3,)](*numpy.load('arrays.npz').values(), 70, 0.25, tile_height=1, tile_width=1)"
    )
    command = ["mtiac", "profile", "--report", "report.json", "--dram", "left", "launch.py"]
    subprocess.run([sys.executable, "-m", *command], cwd=tmp_path, check=True)
    old, new = (json.loads((folder / "report.json").read_text()) for folder in (release, tmp_path))
    assert new["format"] == old["format"] and fields_of(old) <= fields_of(new)
    for key in ("kernel", "grid", "instructions", "commands", "bytes", "pes", "held_in_dram", "work"):
        assert new["launches"][0][key] == old["launches"][0][key]


def test_a_sweep_is_kept_whole_and_measured_again_with_its_notes(release, tmp_path):
    header, first, second = (release / "swept.csv").read_text().splitlines()
    (tmp_path / "swept.csv").write_text(saved := f"{header},note\n{first},best\n{second}\n")
    command = [sys.executable, "-m", "mtiac", "sweep", release / "swept.py", "-D", "BLOCK=64,128", "-j", "1"]
    said = [subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr for _ in range(2)]
    assert "kept as swept.1.csv" in said[0] and "2 of them already" in said[1]
    assert (tmp_path / "swept.1.csv").read_text() == saved and not (tmp_path / "swept.2.csv").exists()
    old, new = (list(csv.DictReader(each.splitlines())) for each in (saved, (tmp_path / "swept.csv").read_text()))
    assert list(new[0]) == list(old[0]) and [each["note"] for each in new] == ["best", ""]
    assert all(each["setup"].startswith(old[0]["setup"] + "-") for each in new)


def compiled(file):
    return EditedIr(file.read_text(), str(file), Options(), default_machine(), Instruments())


@pytest.mark.parametrize("level", ["tt", "mtia"])
def test_a_dump(release, new_arguments, level):
    check(compiled(release / f"{level}.mlir").executable, new_arguments())


def test_a_dump_keeps_its_core_hints(release):
    text = compiled(release / "hinted.mlir")["mtia"]
    assert "mtia.dma_in" in text and "scalar_core" not in text and "%core1" not in text
