import subprocess

import numpy as np
import pytest

from mtiac.sim.riscv.isa import INSTRUCTIONS, decode, disassemble

from .cases import Maker
from .harness import encode, needs

ARCHITECTURE = "rv64imafdv_zicsr_zfh"
EXACT_CONVERSIONS = ("fcvt.d.s", "fcvt.d.h", "fcvt.s.h", "fcvt.d.w", "fcvt.d.wu")  # objdump shows no rounding mode


def test_no_word_is_two_instructions():
    masks, matches = (np.array([getattr(each, part) for each in INSTRUCTIONS]) for part in ("mask", "match"))
    assert not (matches & ~masks).any()
    assert ((matches[:, None] ^ matches) & masks[:, None] & masks == 0).sum() == len(INSTRUCTIONS)
    assert len({each.name for each in INSTRUCTIONS}) == len(INSTRUCTIONS)


def objdump(words, folder):
    (folder / "code.s").write_text("".join(f".insn 4, {word:#x}\n" for word in words))
    subprocess.run(["riscv64-linux-gnu-as", f"-march={ARCHITECTURE}", "code.s", "-o", "code.o"], cwd=folder, check=True)
    command = ["riscv64-linux-gnu-objdump", "-dz", "-M", "no-aliases", "--no-show-raw-insn", "code.o"]
    listing = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    texts = [" ".join(line.split(" #")[0].split()[1:]) for line in listing.splitlines() if ":\t" in line]
    # It shows a target as `1c <symbol+0x1c>`.
    return [",0x".join(text.split(" <")[0].rsplit(",", 1)) if " <" in text else text for text in texts]


@needs("riscv64-linux-gnu-objdump")
def test_disassembly_is_that_of_objdump(tmp_path):
    maker, words = Maker(0), []
    for instruction in INSTRUCTIONS * 4:
        fields = maker.fields(instruction) | {"csr": maker.pick([1, 2, 3, 8, 9, 10, 15, 0xC20, 0xC21, 0xC22])}
        fields |= dict.fromkeys(("vtype", "ivtype"), int(maker.random.integers(256)) & 0xDF)
        words.append(encode(instruction.name, **fields | ({"rm": 0} if instruction.name in EXACT_CONVERSIONS else {})))
    texts = [disassemble(word, 4 * place) for place, word in enumerate(words)]
    texts = [text.removesuffix(",rne") if text.split()[0] in EXACT_CONVERSIONS else text for text in texts]
    assert texts == objdump(words, tmp_path)


@needs("riscv64-linux-gnu-objdump")
@pytest.mark.slow
def test_the_table_lacks_only_what_the_manual_says(tmp_path):
    """Tries every major opcode, funct3 and funct7, with the values of rs1 and rs2 that select an instruction."""
    opcodes = {each.match & 0x7F for each in INSTRUCTIONS} - {0x73}  # the rest of SYSTEM is privileged
    selectors = [(0, rs2) for rs2 in (0, 1, 2, 3, 8, 11, 16)] + [(rs1, 0) for rs1 in range(1, 32)]
    words = [
        funct7 << 25 | rs2 << 20 | rs1 << 15 | funct3 << 12 | opcode
        for opcode in opcodes
        for funct3 in range(8)
        for funct7 in range(128)
        for rs1, rs2 in (selectors if opcode == 0x57 else selectors[:7])
    ]
    unknown = [word for word in words if not decode(word)]
    missing = {text.split()[0] for text in objdump(unknown, tmp_path)} - {".4byte", ".insn"}
    assert {name for name in missing if not name.endswith("ff.v")} == {"fence.i", "vfrec7.v", "vfrsqrt7.v"}
