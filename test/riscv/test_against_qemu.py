"""The cores and QEMU must leave the same registers and memory. Set MTIAC_FUZZ_SEED to try other cases."""

import os

import numpy as np
import pytest

from mtiac.sim.riscv.instruction import Kind
from mtiac.sim.riscv.isa import INSTRUCTIONS, SECTIONS, decode, disassemble

from .cases import RECORD, Maker, program
from .harness import needs, run_on_cores, run_on_qemu

SEED = int(os.environ.get("MTIAC_FUZZ_SEED", "0"))
MEMORY_KINDS = (Kind.LOAD, Kind.STORE, Kind.VECTOR_MEMORY)


def cases_for(section, seed, count=12):
    maker = Maker([SEED, seed])
    instructions = [instruction for instruction in SECTIONS[section] if instruction.kind is not Kind.TRAP]
    return [maker.case(each) for each in instructions for _ in range(3 if "seg" in each.name else count)]


def compare(cases, folder, read_flags=False, places=("local",)):
    for case in cases:
        case.record["x"][0] = 1  # so that a case that never ran shows
    code, data = program(cases, read_flags), b"".join(case.record.tobytes() for case in cases)
    expected = np.frombuffer(run_on_qemu(code, data, folder), RECORD)
    assert not expected["x"][:, 0].any()
    for place in places:
        actual = np.frombuffer(run_on_cores(code, data, place), RECORD)
        wrong = [describe(cases[each], expected[each], actual[each]) for each in np.flatnonzero(expected != actual)]
        assert not wrong, f"{len(wrong)} cases differ with {place} memory:\n" + "\n".join(wrong[:20])


def describe(case, expected, actual):
    part = next(name for name in RECORD.names if (expected[name] != actual[name]).any())
    before, wanted, got = (record[part].ravel().view("<u8") for record in (case.record, expected, actual))
    place = np.flatnonzero(wanted != got)[0]
    text = "; ".join(disassemble(word, 0) for word in case.words[:5])
    csrs = [hex(value) for value in case.record["csrs"]]
    return f"{text} {csrs}: word {place} of {part} was {before[place]:#x}, is {got[place]:#x}, not {wanted[place]:#x}"


def test_cases_cover_every_instruction_but_the_traps():
    cases = [case for section in SECTIONS for case in cases_for(section, 0, count=1)]
    covered = {decode(word).instruction for case in cases for word in case.words}
    assert {each.name for each in INSTRUCTIONS if each not in covered} == {"ecall", "ebreak"}


@needs("qemu-riscv64")
@pytest.mark.parametrize("section", SECTIONS)
@pytest.mark.slow
def test_each_instruction(section, tmp_path):
    accesses = section == "A" or any(each.kind in MEMORY_KINDS for each in SECTIONS[section])
    compare(cases_for(section, 0), tmp_path, places=("local", "global", "checked") if accesses else ("local",))


@needs("qemu-riscv64")
@pytest.mark.parametrize("section", ["RV64I and Zicsr", "F", "D", "Zfh", *list(SECTIONS)[-2:]])
def test_each_instruction_with_exception_flags(section, tmp_path):
    compare(cases_for(section, 1), tmp_path, read_flags=True)


@needs("qemu-riscv64")
def test_tangled_control_flow(tmp_path):
    maker = Maker([SEED, 2])
    compare([maker.tangle() for _ in range(60)], tmp_path)
