"""What a release wrote still opens, whole, and runs."""

import tomllib
from pathlib import Path

import numpy as np
import pytest

import mtiac
from mtiac.codegen.c.clang import CKernel, find_clang
from mtiac.runtime.executable import Executable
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
