"""Mistakes that are caught before anything runs, so the commands are called in this process."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from mtiac.cli import main

FUNCTION = "func.func @f(%a: i32) {{\n  {}\n  return\n}}\n"
FILES = {
    "empty": "",
    "k.py": "",
    "k.ipynb": "{}",
    "fine.mlir": FUNCTION.format(""),
    "theirs.mlir": FUNCTION.format("%0 = arith.mull %a, %a : i32"),
    "ours.mlir": FUNCTION.format('%0 = "tt.laod"(%a) : (i32) -> i32'),
    "invalid.mlir": FUNCTION.format('%0 = "tt.load"(%a, %a, %a) : (i32, i32, i32) -> i32'),
    "m.toml": "[sram]\nlatncy = 1",
}
SIM = "sim k.elf --grid 1"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    shutil.copy(Path(__file__).parents[1] / "stored" / "0.1.0" / "kernel.elf", "k.elf")
    Path("short.elf").write_bytes(Path("k.elf").read_bytes()[:999])
    np.save("x.npy", np.zeros(4, np.float16))
    Path("bad.npy").write_bytes(Path("x.npy").read_bytes().replace(b"(4,)", b"(4, "))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compile k.py --sig x", "'--signature'?"),
        ("opt fine.mlir --machine m.toml", "m.toml:2: error: [sram] has no key 'latncy'; did you mean 'latency'?"),
        ("compile k.elf", "hint: use `mtiac sim k.elf"),
        ("run fine.mlir", "hint: use `mtiac opt fine.mlir`"),
        ("run k.ipynb", "nbconvert"),
        ("opt k.py", "`mtiac compile k.py`"),
        ("opt x.npy", "x.npy is not text"),
        ("opt theirs.mlir", "hint: did you mean arith.mulf or arith.muli?"),
        ("opt ours.mlir", "hint: did you mean tt.load?"),
        ("opt invalid.mlir", "invalid.mlir:2:8: error: 'tt.load' needs pointers"),
        ("opt fine.mlir -p canonicalise", "error: cannot run the pass canonicalise"),
        ("sim k.py --grid 1", "`mtiac compile k.py` for an ELF"),
        ("sim empty --grid 1", "some other kind of file"),
        ("sim short.elf --grid 1", "short.elf: cannot load the ELF: it is damaged or cut short; compile it again"),
        ("sim k.elf --grid 1,1,1,1", "expected X[,Y[,Z]]"),
        (f"{SIM} --chek", "'--check'?"),
        (f"{SIM} BLOCK=8", "`BLOCK` is no parameter; they are left, right"),
        (f"{SIM} x.npy bad.npy x.npy x.npy 1 1", "`right` must be a .npy file"),
        (f"{SIM} x.npy x.npy x.npy x.npy fp33 1", "`rows` must be a number"),
    ],
)
def test_a_mistake_is_told_in_words(command, message):
    result = CliRunner().invoke(main, shlex.split(command))
    assert isinstance(result.exception, SystemExit) and result.exit_code in (1, 2)
    assert message in result.output


def test_a_pass_that_trips_over_its_input_is_named(monkeypatch):
    monkeypatch.setattr("mtiac.passes.buffers.split_cores.SplitCores.run_on_module", lambda self, module: [][0])
    result = CliRunner().invoke(main, ["opt", "fine.mlir", "-p", "cse,split-cores"])
    assert result.exit_code == 1 and "error: split-cores fails on this input, with IndexError" in result.output


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_mlir_as_a_windows_shell_saves_it(encoding):
    Path("saved.mlir").write_text(FILES["fine.mlir"], encoding, newline="\r\n")
    assert "func.func @f" in CliRunner().invoke(main, ["opt", "saved.mlir"]).output
