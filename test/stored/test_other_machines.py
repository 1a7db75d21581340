"""An ELF, or a C file, on a machine that it was not made for."""

import warnings
from pathlib import Path

import numpy as np
import pytest

import mtiac
from mtiac.runtime.settings import Settings
from mtiac.target.machine import COMPILER_KEYS

ONE_PE = {"tile_height": 1, "tile_width": 1}
BODIES = {
    "vector": "i = tl.arange(0, 1024); tl.store(out + i, (tl.load(x + i).to(tl.int32) * 3).to(tl.float32))",
    "se": "i = tl.arange(0, 1024); tl.store(out + i, tl.load(x + i).to(tl.float32) * 3)",
    "dpe": "i = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32); v = tl.load(x + i); tl.store(out + i, tl.dot(v, v))",
}
X = (np.arange(1024) % 7).astype(np.float16)


@pytest.fixture(scope="module")
def elfs(define, tmp_path_factory):
    """For each unit, an ELF for the default machine whose work is on it."""
    folder = tmp_path_factory.mktemp("elfs")
    for unit, body in BODIES.items():
        (folder / unit).write_bytes(define(body, "x", "out").warmup(X, np.zeros(1024, "f4"), grid=(1,)).elf)
    return {unit: mtiac.load(folder / unit) for unit in BODIES}


def test_an_elf_records_all_that_the_compiler_read(elfs):
    recorded = {each.key: each.value for each in elfs["se"].metadata.machine}
    assert set(recorded) == set(COMPILER_KEYS) and recorded["vector.register_bytes"] == 64


@pytest.mark.parametrize(
    ("unit", "key", "value", "message"),
    [
        ("vector", "vector.register_bytes", 128, "vector.register_bytes = 64, and this machine has 128"),
        ("vector", "vector.register_bytes", 32, "vector.register_bytes = 64, and this machine has 32"),
        ("dpe", "dpe.tile", 64, "dpe.tile = 32, and this machine has 64"),
        ("se", "commands.contexts", 1, "commands.contexts = 8, and this machine has 1"),
    ],
)
def test_an_assumption_that_does_not_hold_is_named(elfs, use_settings, unit, key, value, message):
    use_settings(machine_keys={key: value})
    with pytest.raises(mtiac.MtiacError, match=message):
        elfs[unit][(1,)](X, out := np.zeros(1024, "f4"), **ONE_PE)
    assert not out.any()


def test_what_the_code_does_not_use_may_differ(elfs, use_settings):
    use_settings(machine_keys={"vector.register_bytes": 128, "dpe.tile": 64, "re.banks": 1, "local.bytes": 2**20})
    elfs["se"][(1,)](X, out := np.zeros(1024, "f4"), **ONE_PE)
    np.testing.assert_array_equal(out, X * 3)


def test_a_released_elf_gets_a_warning_only_on_another_layout(new_arguments, use_settings):
    kernel = mtiac.load(Path(__file__).with_name("0.1.0") / "kernel.elf")
    with warnings.catch_warnings(action="error"):
        kernel[(3,)](*new_arguments(), **ONE_PE)
    Settings(machine_keys={"vector.register_bytes": 128}).activate()
    with pytest.warns(match="kernel.elf does not record .* vector.register_bytes"):
        kernel[(3,)](*new_arguments(), **ONE_PE)
