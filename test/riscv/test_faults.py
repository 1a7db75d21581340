import pytest

from mtiac.sim.riscv.instruction import Csr
from mtiac.target.registers import CODE_BASE, LAUNCH_BASE, LOCAL_BASE, REGISTER_BASE, Control, control_address

from .harness import A0, A1, GLOBAL_BASE, RETURN, SP, Fault, System, encode, vtype

LOCAL_END = LOCAL_BASE + 4096
SIXTEEN_WORDS = encode("vsetivli", 0, 16, vtype(32, 2))
NOTHING = encode("addi", 0, 0, 0)


@pytest.mark.parametrize(
    ("words", "a0", "message"),
    [
        ([0], 0, "not an instruction"),
        ([0x4501_4501], 0, "not an instruction"),  # compressed
        ([encode("fadd.s", 1, 1, 1, rm=5)], 0, "not an instruction"),
        ([encode("ebreak")], 0, "`ebreak`: it is a trap"),
        ([encode("csrrw", 0, 0xC00, 0)], 0, "it is a trap"),
        ([encode("csrrs", A1, 0x300, 0)], 0, "absent or read-only"),
        ([encode("csrrw", 0, Csr.VL, A0)], 0, "absent or read-only"),
        ([encode("csrrwi", 0, Csr.FRM, 6)], 0, "no rounding mode 6"),
        ([encode("csrrwi", 0, Csr.VSTART, 1)], 0, "vstart"),
        ([encode("jalr", 0, 0, A0)], LOCAL_BASE, "no instruction"),
        ([encode("jalr", 0, 0, A0)], CODE_BASE + 2, "no instruction"),
        ([encode("jal", 0, 4000)], 0, "no instruction"),
        ([encode("beq", 0, 0, -400)], 0, "no instruction"),
        ([encode("ld", A1, -7, A0)], LOCAL_END, "load of 8 bytes at 0xfffffffff0000ff9 is outside"),
        ([encode("sb", A1, -1, A0)], LOCAL_BASE, "store of 1 bytes at 0xffffffffefffffff is outside"),
        ([encode("lb", A1, 8, A0)], LAUNCH_BASE, "outside"),
        ([encode("sw", A1, 0, A0)], CODE_BASE, "read-only"),
        ([encode("sw", A1, 0, A0)], LAUNCH_BASE, "read-only"),
        ([encode("amoor.w", A1, A1, A0)], LAUNCH_BASE, "read-only"),
        ([encode("amoadd.d", A1, A1, A0)], GLOBAL_BASE + 4, "misaligned"),
        ([encode("ld", A1, REGISTER_BASE, 0)], 0, "register"),
        ([encode("sw", A1, REGISTER_BASE, 0)], 0, "register"),
        ([encode("sd", A1, REGISTER_BASE + 4, 0)], 0, "register"),
        ([encode("sd", A1, control_address(max(Control)) + 8, 0)], 0, "register"),
        ([encode("addi", SP, SP, -256), encode("addi", SP, SP, -16)], 0, "16 bytes below"),
        ([encode("addi", SP, SP, 16)], 0, "16 bytes above"),
        ([encode("ld", SP, 0, A0)], LOCAL_BASE, "stack"),
        ([encode("vadd.vv", 2, 4, 6)], 0, "vtype"),
        ([encode("vsetivli", 0, 1, vtype(64, 1 / 2)), encode("vadd.vv", 2, 4, 6)], 0, "vtype"),
        ([SIXTEEN_WORDS, encode("vadd.vv", 2, 4, 7)], 0, "v7 cannot start a group of 2"),
        ([SIXTEEN_WORDS, encode("vlseg3e32.v", 28, A0)], LOCAL_BASE, "v28 cannot start a group of 6"),
        ([SIXTEEN_WORDS, encode("vadd.vv", 0, 4, 6, vm=0)], 0, "its destination is its mask"),
        ([encode("vsetivli", 0, 1, vtype(8, 1)), encode("vfadd.vv", 1, 2, 3)], 0, "elements of 8 bits"),
        ([encode("vsetivli", 0, 1, vtype(64, 1)), encode("vwadd.vv", 2, 4, 6)], 0, "elements of 64 bits"),
        ([SIXTEEN_WORDS, encode("vle32.v", 2, A0)], LOCAL_END - 60, "outside"),
        ([SIXTEEN_WORDS, encode("addi", A1, 0, -4), encode("vsse32.v", 2, A0, A1)], LOCAL_BASE + 56, "outside"),
        ([SIXTEEN_WORDS, encode("vluxei32.v", 2, A0, 4)], LOCAL_END - 3, "outside"),
        ([SIXTEEN_WORDS, encode("vse8.v", 2, A0)], CODE_BASE, "read-only"),
    ],
)
def test_the_last_word_faults(words, a0, message):
    with pytest.raises(Fault, match=message) as caught:
        System([NOTHING, *words, NOTHING, RETURN], a0).run()
    assert caught.value.pc == CODE_BASE + 4 * len(words)


@pytest.mark.parametrize("word", [SIXTEEN_WORDS, encode("vl1re8.v", 1, A0), encode("csrrs", A1, Csr.VLENB, 0)])
def test_only_the_vector_core_has_vectors(word):
    both = System([NOTHING, word, RETURN], LOCAL_BASE)
    both.run()
    with pytest.raises(Fault, match="no vector unit") as caught:
        System(b"", LOCAL_BASE, beside=both, vector=False).run()
    assert caught.value.pc == CODE_BASE + 4


def test_running_off_the_end():
    with pytest.raises(Fault, match="no instruction") as caught:
        System([NOTHING, NOTHING]).run()
    assert caught.value.pc == CODE_BASE + 4


def test_a_bad_word_that_never_runs_is_harmless():
    assert System([encode("beq", A0, 0, 8), 0, RETURN], 0).run().instructions == 2


def test_registers_are_those_before_the_fault():
    system = System([encode("addi", A1, 0, 7), encode("sw", A1, 0, A0), encode("addi", A1, 0, 8)], CODE_BASE)
    with pytest.raises(Fault):
        system.run()
    assert system.core.registers[A1] == 7


def test_a_fault_is_no_earlier_than_what_the_system_has_seen():
    system = System([NOTHING, encode("sd", 0, control_address(Control.PRINT), 0), encode("lb", A1, -1, A0)], CODE_BASE)
    with pytest.raises(Fault):
        system.run()
    assert system.core.time == system.writes[0][2] == 2
