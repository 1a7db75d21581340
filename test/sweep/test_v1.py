"""MTIA v1: its name, what it lacks, and how the compiler does without."""

import re

import numpy as np
import pytest
from click.testing import CliRunner

import mtiac
from mtiac.cli import main
from mtiac.runtime.launching.executable import Executable
from mtiac.target.builtin import FILES, assumed_keys, sourced_values
from mtiac.target.errors import MtiacError
from mtiac.target.machine import default_machine, load_machine, with_keys

V1 = load_machine("mtia-v1")
COPY = """
i, j = tl.arange(0, 8)[:, None], tl.arange(0, 32)[None, :]
live = (i < rows) & (j < columns)
tl.store(out + start + i * pitch + j * step, tl.load(x + start + i * pitch + j * step, live), live)
"""


def test_every_value_says_where_it_comes_from():
    values = sourced_values("mtia-v1")
    assert list(values) == list(sourced_values("mtia-2i"))
    assert all(re.match("published|derived|assumed", source) for _, source in values.values())


def test_an_assumed_value_is_2is_own_or_cites_a_paper():
    for key in assumed_keys("mtia-v1"):
        assert V1[key] == default_machine()[key] or "ISCA" in sourced_values("mtia-v1")[key][1], key


def test_a_name_a_file_and_a_base_give_one_machine(tmp_path):
    assert load_machine(" MTIA_V1") == load_machine(FILES["mtia-v1"]) == V1 != load_machine("mtia-2i")
    (path := tmp_path / "m.toml").write_text('base = "mtia-v1"\nfabric.prefetch = true')
    assert repr(load_machine(path)) == repr(with_keys(V1, {"fabric.prefetch": 1})) != repr(V1)


@pytest.mark.parametrize(
    ("text", "message"),
    [('base = "v2"', "base must be 'mtia-2i' or 'mtia-v1'"), ("fabric.prefetch = 2", "must be 0 or 1, not 2")],
)
def test_a_mistake_is_shown_at_its_line(tmp_path, text, message):
    (path := tmp_path / "m.toml").write_text(f"\n{text}")
    with pytest.raises(MtiacError, match=f"m.toml:2: error: .*{message}"):
        load_machine(path)


def test_the_flag_lists_the_names():
    result = CliRunner().invoke(main, ["sim", "--machine", "mtia-v2", __file__])
    assert result.exit_code == 2 and "the built-in machines are mtia-2i and mtia-v1" in result.output


@pytest.mark.parametrize("dtype", ["int8", "float16", "float64"])
def test_any_block_is_moved_without_unaligned_dma(define, use_settings, dtype):
    use_settings(machine_file="mtia-v1", check=True)
    kernel = define(COPY, "x", "out", "start", "rows", "columns", "pitch", "step")
    x = (np.arange(1024) % 127 + 1).astype(dtype)
    for start, rows, columns, pitch in (5, 7, 31, 67), (3, 2, 3, 69), (900, 5, 29, -71):
        for step in 1, 2:
            at, expected = start + np.arange(rows)[:, None] * pitch + np.arange(columns) * step, np.zeros_like(x)
            expected[at] = x[at]
            kernel[(1,)](x, out := np.zeros_like(x), start, rows, columns, pitch, step)
            np.testing.assert_array_equal(out, expected)


LOOP = "j = tl.arange(0, 32)\nfor i in range(n):\n    "


@pytest.mark.parametrize(
    ("key", "body", "message"),
    [
        ("fabric.indexed_dma", LOOP + "tl.store(out + i * 32 + j, tl.load(x + i * 32 + j))", "has no dma.(in|out)_row"),
        ("fabric.prefetch", LOOP + "tl.store(x + 32 + j, tl.load(x + i * 32 + j))", "has no dma.prefetch"),
        ("commands.auto_increment", "i = tl.arange(0, 16)[:, None] * 32; j = tl.arange(0, 32)\n"
         "tl.store(out + i + j, tl.load(x + tl.load(out + i).to(tl.int32) + j))", "cannot step registers"),
        ("fabric.alignment", "j = tl.arange(0, 32); tl.store(out + j, tl.load(x + 1 + j))", "its address, .* is not"),
        ("fabric.alignment", "j = tl.arange(0, 32); tl.store(out + j, tl.load(x + 3 * j))", "strides are not all"),
    ],
)  # fmt: skip
def test_what_it_lacks_is_refused_and_the_compiler_does_without(define, use_settings, key, body, message):
    kernel, results = define(body, "x", "out", "n"), []

    def launch(code):
        x, out = np.arange(1024, dtype="f4"), np.zeros(1024, "f4")
        results.append((x, out))
        return code[(1,)](x, out, 9, **{} if isinstance(code, Executable) else {"compare_ranges": False})

    for_2i = launch(kernel)
    use_settings(machine_keys={key: V1[key]})
    launch(kernel)
    np.testing.assert_array_equal(*results)
    with pytest.raises(mtiac.SimulationError, match=message) as caught:
        launch(Executable(for_2i.elf, mtiac.sim.image.Image(for_2i.elf).metadata))
    assert f"compiled for {key} = {default_machine()[key]}, and this machine has" in caught.value.__notes__[0]


@pytest.mark.parametrize(("m", "tera_ops_per_watt"), [(128, 0.465), (512, 0.993)])
def test_the_smallest_int8_layers_are_within_a_tenth_of_silicon(use_settings, m, tera_ops_per_watt):
    use_settings(machine_file="mtia-v1", timing_only=True)
    a, b, out = np.zeros((m, 1024), "i1"), np.zeros((1024, 1024), "i1").T, np.empty((m, 1024), "f2")
    with mtiac.ops.reports() as reports:
        mtiac.ops.matmul(a, b, column_scale=np.ones(1024, "f4"), out=out)
    metas = 2 * m * 1024**2 / (tera_ops_per_watt * 65e12) * 0.8e9
    assert 0.9 < reports[0].cycles / metas < 1.1
