"""Cycle counts worked out from the machine file. The closing `ret` takes 2 and is left out of them."""

from dataclasses import replace

import pytest

from mtiac.sim.riscv.instruction import Csr
from mtiac.target.machine import default_machine
from mtiac.target.registers import (
    CODE_BASE,
    LAUNCH_BASE,
    LOCAL_BASE,
    Control,
    Register,
    control_address,
    register_address,
)

from .harness import A0, A1, A2, A3, GLOBAL_BASE, LATENCY, RETURN, System, encode, vtype

CONTEXT = register_address(1, Register.SIZE0)


@pytest.mark.parametrize(
    ("word", "address", "cycles"),
    [
        (encode("add", A1, A1, A1), 0, 1),
        (encode("mul", A1, A1, A1), 0, 1),
        (encode("remu", A1, A1, A0), 3, 20),
        (encode("div", A1, 0, 0), 0, 20),  # folded, and still paid for
        (encode("fmadd.s", 1, 1, 1, 1), 0, 1),
        (encode("fdiv.h", 1, 1, 1), 0, 20),
        (encode("fsqrt.d", 1, 1), 0, 20),
        (encode("beq", A0, 0, 4), 0, 2),
        (encode("beq", A0, 0, 4), 1, 1),
        (encode("jal", 0, 4), 0, 2),
        (encode("lw", A1, 0, A0), LOCAL_BASE, 2),
        (encode("lw", A1, 0, A0), CODE_BASE, 2),
        (encode("lw", A1, 0, A0), LAUNCH_BASE, 2),
        (encode("fsd", 1, 0, A0), LOCAL_BASE, 2),
        (encode("amoadd.w", A1, A1, A0), LOCAL_BASE, 2),
        (encode("lw", A1, 0, A0), GLOBAL_BASE, 1 + LATENCY),
        (encode("sb", A1, 0, A0), GLOBAL_BASE, 1 + LATENCY),
        (encode("amoadd.w", A1, A1, A0), GLOBAL_BASE, 1 + LATENCY),
        (encode("sd", A1, CONTEXT, 0), 0, 1),
        (encode("sd", A1, 0, A0), CONTEXT, 1),
        (encode("sd", A1, control_address(Control.ISSUE), 0), 0, 1),
        (encode("sd", A1, 0, A0), control_address(Control.ISSUE), 1),
        (encode("ld", A1, control_address(Control.CB_FRONT), 0), 0, 1 + LATENCY),
        (encode("ld", A1, 0, A0), control_address(Control.CB_FRONT), 1 + LATENCY),
    ],
)
@pytest.mark.parametrize("checked", [False, True])
def test_scalar_instruction(word, address, cycles, checked):
    core = System([word, RETURN], address, memory=bytes(8), checked=checked).run()
    assert (core.time - 2, core.instructions, core.vector_cycles) == (cycles, 2, 0)


def test_loop():
    loop = [encode("ld", A2, 0, A0), encode("addi", A1, A1, -1), encode("bne", A1, 0, -8), RETURN]
    core = System(loop, LOCAL_BASE, 10).run()
    assert (core.time - 2, core.instructions) == (10 * (2 + 1) + 9 * 2 + 1, 31)


@pytest.mark.parametrize(
    ("word", "bits", "group", "vl", "cycles"),
    [
        (encode("vfadd.vv", 8, 16, 24), 32, 8, 128, 16),
        (encode("vfadd.vv", 8, 16, 24), 32, 8, 9, 2),
        (encode("vfadd.vv", 8, 16, 24, vm=0), 32, 1, 16, 2),
        (encode("vadd.vv", 8, 16, 24), 8, 1, 0, 1),
        (encode("vwadd.vv", 8, 16, 24), 16, 4, 128, 16),
        (encode("vfncvt.f.f.w", 8, 16), 16, 4, 128, 16),
        (encode("vsext.vf4", 8, 16), 32, 8, 128, 16),
        (encode("vmslt.vx", 0, 16, A2), 64, 8, 64, 16),
        (encode("vmand.mm", 0, 1, 2), 8, 8, 512, 2),
        (encode("vfredusum.vs", 1, 8, 2), 32, 8, 128, 16),
        (encode("vfdiv.vv", 8, 16, 24), 32, 8, 128, 64),
        (encode("vfsqrt.v", 8, 16), 32, 1, 16, 8),
        (encode("vrem.vv", 8, 16, 24), 32, 1, 16, 8),
        (encode("vrgather.vv", 8, 16, 24), 32, 8, 128, 128),
        (encode("vslidedown.vi", 8, 16, 1), 32, 1, 16, 16),
        (encode("vmv.x.s", A3, 8), 32, 8, 128, 1),
        (encode("vmv4r.v", 8, 16), 32, 1, 1, 8),
        (encode("vle16.v", 8, A0), 32, 8, 128, 8),
        (encode("vse32.v", 8, A0), 32, 8, 100, 13),
        (encode("vs8r.v", 8, A0), 32, 1, 1, 16),
        (encode("vlse32.v", 8, A0, A2), 32, 8, 100, 100),
        (encode("vluxei32.v", 8, A0, 16), 32, 8, 100, 100),
        (encode("vlseg2e32.v", 8, A0), 32, 1, 16, 32),
    ],
)
def test_vector_instruction(word, bits, group, vl, cycles):
    core = System([encode("vsetvli", 0, A1, vtype(bits, group)), word, RETURN], LOCAL_BASE, vl).run()
    assert (core.time - 2, core.vector_cycles) == (1 + cycles, cycles)


def test_a_global_vector_load_waits_once():
    code = [encode("vsetvli", A1, 0, vtype(32, 8)), encode("vle32.v", 8, A0), RETURN]
    assert System(code, GLOBAL_BASE, memory=bytes(512)).run().time - 2 == 1 + 16 + LATENCY


def test_the_machine_sets_the_numbers():
    machine = default_machine()
    core = replace(machine.core, instruction_cycles=3, taken_branch_cycles=7, local_access_cycles=11)
    vector = replace(machine.vector, register_bytes=128, bytes_per_cycle=16)
    code = [encode("csrrs", A2, Csr.VLENB, 0), encode("vsetvli", A1, 0, vtype(8, 2)), encode("vid.v", 2)]
    system = System([*code, encode("lb", 0, 0, A0), RETURN], LOCAL_BASE, on=replace(machine, core=core, vector=vector))
    ran = system.run()
    assert (ran.time, *ran.registers[A1 : A2 + 1], system.v[256:512]) == (
        3 + 3 + 16 + 11 + 7,
        256,
        128,
        bytes(range(256)),
    )
