"""Fuzzes the readers of ELFs, C files' comments and machine files: each is used, or refused with an error of ours.

MTIAC_FUZZ_EXAMPLES=5000 makes a longer run.
"""

import io
import json
import os
import re
import struct
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import mtiac
from mtiac.codegen.c.manifest import Manifest, c_type, write_manifest
from mtiac.target.machine import default_machine, load_machine, machine_text

RELEASE = Path(__file__).with_name("0.1.0")
ELF = (RELEASE / "kernel.elf").read_bytes()
COMMENT = re.search(r"(?s)/\* mtiac.*?\*/", (RELEASE / "kernel.c").read_text())[0]
MACHINE = (RELEASE / "machine.toml").read_text()

fuzzed = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("MTIAC_FUZZ_EXAMPLES", 100)),
    suppress_health_check=list(HealthCheck),
)
NUMBERS = st.sampled_from([0, 1, 2, -1, 7, 4096, 2**40, 2**63, 2**64, 0.5, float("nan"), float("inf")])
WORDS = st.sampled_from(
    ["", "*", "*" * 2000 + "i8", "i32", "i0", "*fp32", "fp8e4b15", "rows", "{", "{9}", "{:>999999999999}"]
)
VALUES = st.recursive(
    NUMBERS | WORDS | st.booleans() | st.none() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=1),
    max_leaves=3,
)
ODDITIES = st.sampled_from(
    [*"[]{}\"'=,.#\\\n\0\x0c\xa0\u2028", "", "[" * 5000, "9" * 5000, "1979-05-27", "nan", "\\ud800"]
)
TOKEN = re.compile(r'("[^"\n]*"|[\w.]+|\S)')


@st.composite
def edited(draw, text):
    """The text with a few tokens replaced."""
    parts = TOKEN.split(text)
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.sampled_from(range(1, len(parts), 2)))
        parts[place] = draw(VALUES.map(json.dumps) | ODDITIES | st.sampled_from(TOKEN.findall(text)))
    return "".join(parts)


def places_in(value):
    """Each container in the JSON, with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


def with_metadata(text):
    file, elf = ELFFile(io.BytesIO(ELF)), bytearray(ELF)
    header = file["e_shoff"] + file.get_section_index(".mtiac") * file["e_shentsize"]
    struct.pack_into("<QQ", elf, header + 24, len(ELF), len(text))  # its offset and size
    return elf + text.encode()


@pytest.fixture
def launch(tmp_path, new_arguments, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)  # or a stray address is looked for in other tests' tensors

    def run(elf):
        (tmp_path / "k.elf").write_bytes(elf)
        return mtiac.load(tmp_path / "k.elf")[(1,)](*new_arguments(), tile_height=1, tile_width=1, cycle_limit=10_000)

    return run


def metadata():
    return json.loads(ELFFile(io.BytesIO(ELF)).get_section_by_name(".mtiac").data().rstrip(b"\0"))


def test_undamaged_files_get_through(launch):
    assert launch(with_metadata(json.dumps(metadata()))).printed
    assert Manifest("k.c", COMMENT, default_machine()).metadata.kernel == "stored"


@fuzzed
@given(st.data())
def test_an_elfs_metadata(launch, data):
    document = metadata()
    container, key = data.draw(st.sampled_from(list(places_in(document))))
    if data.draw(st.integers(0, 9)):
        container[key] = data.draw(NUMBERS | WORDS | VALUES)
    else:
        del container[key]
    with suppress(mtiac.MtiacError):
        launch(with_metadata(json.dumps(document)))


@fuzzed
@given(st.randoms(use_true_random=True))
def test_an_elfs_bytes(launch, random):
    elf = bytearray(ELF)
    for _ in range(random.choice([1, 2, 8])):
        elf[random.randrange(len(elf))] = random.choice([0, 0xFF, random.randrange(256)])
    with suppress(mtiac.MtiacError):
        launch(elf if random.randrange(20) else elf[: random.randrange(len(elf))])


@fuzzed
@given(st.randoms(use_true_random=True))
def test_an_elfs_instructions(launch, random):
    elf, text = bytearray(ELF), ELFFile(io.BytesIO(ELF)).get_section_by_name(".text")
    for _ in range(random.choice([1, 2, 4])):
        at = text["sh_offset"] + 4 * random.randrange(text["sh_size"] // 4)
        flipped = struct.unpack_from("<I", elf, at)[0] ^ 1 << random.randrange(32)
        vector = random.getrandbits(25) << 7 | random.choice([0x57, 0x07, 0x27])
        struct.pack_into("<I", elf, at, random.choice([flipped, flipped, vector]))
    with suppress(mtiac.SimulationError):
        launch(elf)


@fuzzed
@given(st.randoms(use_true_random=True))
def test_a_damaged_line_table_does_not_hide_a_fault(launch, random):
    elf, file = bytearray(with_metadata(json.dumps(metadata() | {"messages": []}))), ELFFile(io.BytesIO(ELF))
    section = random.choice([each for each in file.iter_sections() if each.name.startswith(".debug")])
    elf[section["sh_offset"] + random.randrange(section["sh_size"])] = random.randrange(256)
    with pytest.raises(mtiac.SimulationError, match="there is no message 0"):
        launch(elf)


@fuzzed
@given(edited(COMMENT))
def test_a_c_files_comment(text):
    try:
        read = Manifest("k.c", text, default_machine()).metadata
    except mtiac.CompileError as error:
        assert str(error).startswith("k.c:")
    else:
        assert all(map(c_type, read.parameters))
        assert Manifest("k.c", write_manifest(read), default_machine()).metadata == read


@fuzzed
@given(edited(MACHINE))
def test_a_machine_file(tmp_path, text):
    (file := tmp_path / "m.toml").write_text(text, encoding="utf-8")
    try:
        machine = load_machine(file)
    except mtiac.MtiacError as error:
        assert re.match(r".*m\.toml:\d+(:\d+)?: error: ", str(error))
    else:
        file.write_text(machine_text(machine))
        assert load_machine(file) == machine
