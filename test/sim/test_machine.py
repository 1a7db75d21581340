"""Machine files."""

import re
from dataclasses import replace

import pytest

from mtiac.target.errors import MtiacError
from mtiac.target.machine import DEFAULT_FILE, KEYS, default_machine, load_machine, machine_text, with_keys
from mtiac.target.reference import TABLES


def test_every_parameter_says_where_it_comes_from():
    rows = TABLES["parameters"]().splitlines()[2:]
    assert len(rows) == len(set(KEYS) - {"dram.gigabytes_per_second"})  # another way to give its rate
    assert [row for row in rows if not re.search("published|derived|assumed|account", row)] == []


def test_a_file_overrides_only_its_keys(tmp_path):
    (path := tmp_path / "small.toml").write_text("sram.latency = 0\n[chip]\nrows = 2\nclock_ghz = 1\n")
    base = default_machine()
    chip, sram = replace(base.chip, rows=2, clock_ghz=1), replace(base.sram, latency=0)
    assert load_machine(path) == replace(base, chip=chip, sram=sram)
    assert load_machine(DEFAULT_FILE) == base


def test_a_rate_in_gigabytes_a_second_holds_at_any_clock(tmp_path):
    machine = with_keys(default_machine(), {"dram.gigabytes_per_second": 300})
    (file := tmp_path / "machine.toml").write_text(machine_text(machine))
    assert load_machine(file) == machine
    assert [with_keys(machine, {"chip.clock_ghz": each}).dram.bytes_per_cycle for each in (1, 2)] == [300, 150]
    by_cycle = with_keys(machine, {"dram.bytes_per_cycle": 100})
    assert with_keys(by_cycle, {"chip.clock_ghz": 2}).dram.bytes_per_cycle == 100


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("[dram]\nbytes_per_cycle = 1\ngigabytes_per_second = 1", 3, "not both"),
        ("# sarm\n[sarm]\nbytes = 1", 2, "no table [sarm]; did you mean 'sram'?"),
        ("[sram]\nlatency = 1\n[dram]\nlatncy = 1", 4, "[dram] has no key 'latncy'; did you mean 'latency'?"),
        ("[mlu]\nspeed = 1", 2, "it has bytes_per_cycle"),
        ('Base = "mtia-v1"', 1, "did you mean 'base'?"),
        ('[chip]\nrows = 4\nbase = "mtia-v1"', 3, "base belongs above the first table"),
        ("rows = 4", 1, "rows is outside every table; put it under [chip]"),
        ("chip = 4", 1, "chip must be a table"),
        ("[sram]\nlatency = 1\n[dram]\nlatency = -1", 4, "dram.latency must be at least 0, not -1"),
        ("[chip]\nrows = 0", 2, "at least 1"),
        ("[chip]\nrows = 2.5", 2, "a whole number"),
        ("[chip]\nrows = true", 2, "a whole number"),
        ("[mlu]\nbytes_per_cycle = 'fast'", 2, "a number"),
        ("[mlu]\nbytes_per_cycle = 0.0", 2, "at least 0.001"),
        ("[mlu]\nbytes_per_cycle = nan", 2, "at least 0.001"),
        ("[mlu]\nbytes_per_cycle = inf", 2, "at most"),
        ("[fabric]\nbeat = 48", 2, "a power of two"),
        ("[local]\ncircular_buffers = 17", 2, "at most 16"),
        ("[commands]\ncontexts = 9", 2, "at most 8"),
        ("[local]\nbytes = 268435456", 2, "at most 268435455"),
    ],
)
def test_a_mistake_is_shown_at_its_line(tmp_path, text, line, message):
    (path := tmp_path / "machine.toml").write_text(text)
    with pytest.raises(MtiacError) as caught:
        load_machine(path)
    first, excerpt, _ = str(caught.value).splitlines()
    assert first.startswith(f"{path}:{line}: error: ") and message in first
    assert excerpt.strip() == text.splitlines()[line - 1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_file_as_editors_save_it(tmp_path, encoding, newline):
    (path := tmp_path / "m.toml").write_text("[chip] # größe\n\trows = 2\n", encoding, newline=newline)
    assert load_machine(path).chip.rows == 2


def test_an_invisible_character_is_named(tmp_path):
    (path := tmp_path / "m.toml").write_text("[chip]\nrows =\xa02", "utf-8")
    with pytest.raises(MtiacError, match=r"(?s)m.toml:2:7: error: .*U\+00A0"):
        load_machine(path)


def test_a_file_that_cannot_be_read(tmp_path):
    with pytest.raises(MtiacError, match="cannot read the machine file"):
        load_machine(tmp_path / "absent.toml")
    (path := tmp_path / "broken.toml").write_text("[chip]\nrows 8")
    with pytest.raises(MtiacError, match=r"broken.toml:2:6: error: this is not TOML"):
        load_machine(path)
