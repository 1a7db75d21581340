"""What the system sees of a core."""

import struct

import numpy as np
import pytest

from mtiac.sim.riscv.port import Stop
from mtiac.target.registers import (
    CODE_BASE,
    CONTEXT_SLOTS,
    LOCAL_BASE,
    Control,
    Register,
    control_address,
    register_address,
)

from .harness import A0, A1, A2, A3, GLOBAL_BASE, LATENCY, RETURN, System, encode, image, vtype

FOUR_WORDS = encode("vsetivli", 0, 4, vtype(32, 1))


def store(register, address, known):
    """A store to a constant address, or one whose address is in a0."""
    return encode("sd", register, address, 0) if known else encode("sd", register, address, A0)


@pytest.mark.parametrize("known", [True, False])
def test_register_writes(known):
    code = [store(A1, register_address(2, Register.STRIDE1), known), store(A1, control_address(Control.CB_POP), known)]
    system = System([*code, encode("addi", A1, 0, 5), RETURN], 0, -9)
    system.blocks, core = True, system.core
    assert system.advance() is Stop.BLOCKED
    assert {n: value for n, value in enumerate(core.contexts) if value} == {2 * CONTEXT_SLOTS + Register.STRIDE1: -9}
    assert system.writes == [(Control.CB_POP, -9, 2, CODE_BASE + 4)]
    assert (core.time, core.pc, core.registers[A1]) == (2, CODE_BASE + 4, -9)
    core.resume(0, 49.5)
    assert (system.advance(), core.time, core.registers[A1]) == (Stop.FINISHED, 53, 5)


def test_requests_carry_their_time_and_pc():
    code = [encode("ld", A2, control_address(Control.CB_BACK), 0), encode("lh", A3, 2, A0), encode("sb", A3, 0, A0)]
    system = System([*code, RETURN], GLOBAL_BASE, memory=b"\0\0\xfe\xff")
    core = system.run()
    assert system.requests == [
        (Stop.READ_CONTROL, 1, CODE_BASE, Control.CB_BACK),
        (Stop.LOAD, 2 + LATENCY, CODE_BASE + 4, [GLOBAL_BASE + 2], 2),
        (Stop.STORE, 3 + 2 * LATENCY, CODE_BASE + 8, [GLOBAL_BASE], 1),
    ]
    assert system.memory == b"\xfe\0\xfe\xff"
    assert (core.registers[A2], core.registers[A3]) == (LOCAL_BASE + Control.CB_BACK, -2)


@pytest.mark.parametrize(
    "loop",
    [[encode("addi", A1, A1, 1), encode("jal", 0, -4)], [encode("addi", A1, A1, 1), encode("jalr", 0, 0, A0)]],
)
def test_an_endless_loop_pauses(loop):
    core = System(loop, CODE_BASE).core
    assert (core.run(100), core.time, core.pc, core.registers[A1], core.instructions) == (
        Stop.PAUSED,
        102,
        CODE_BASE,
        34,
        68,
    )
    assert (core.run(200), core.time) == (Stop.PAUSED, 201)


def test_single_steps():
    code = image([encode("addi", A0, A0, -1), encode("bne", A0, 0, -4), RETURN])
    core = System(code, 2, single_step=True).core
    steps = []
    while core.run(core.time) is Stop.PAUSED:
        steps.append((core.pc - CODE_BASE, core.time, core.registers[A0]))
    assert steps == [(4, 1, 1), (0, 3, 1), (4, 4, 0), (8, 5, 0)]


def test_deeply_nested_loops():
    depth, counter = 25, encode("addi", A1, A1, 1)
    closers = [[encode("addi", A0, A0, -1), encode("blt", 0, A0, -4 * (3 * level + 2))] for level in range(depth)]
    core = System([counter] * depth + [word for closer in closers for word in closer] + [RETURN], 5).run()
    assert (core.registers[A0], core.registers[A1]) == (1 - depth, depth + 4)


def test_cores_that_share_a_program_keep_their_own_vector_registers():
    code = [FOUR_WORDS, encode("vmv.v.x", 1, A1), encode("vle32.v", 2, A0), encode("vadd.vv", 3, 1, 2), RETURN]
    first = System(code, GLOBAL_BASE, 10)
    systems = [first, System(b"", GLOBAL_BASE, 20, beside=first)]
    assert [each.advance() for each in systems] == [Stop.LOAD] * 2
    for number, each in enumerate(systems):
        each.core.request.data[:] = struct.pack("<4i", *[number + 1] * 4)
        each.run()
    assert [struct.unpack_from("<4i", each.v, 3 * 64) for each in systems] == [(11,) * 4, (22,) * 4]


def masked(mask, *accesses):
    return [FOUR_WORDS, encode("vmv.v.i", 0, mask), *accesses, RETURN]


def test_masked_off_lanes_touch_no_memory():
    accesses = encode("vle32.v", 1, A0, vm=0), encode("vsse32.v", 1, A0, A1, vm=0)
    system = System(masked(0b0101, *accesses), GLOBAL_BASE, 4, memory=bytes(12))
    system.run()
    assert [each[3] for each in system.requests] == [[GLOBAL_BASE, GLOBAL_BASE + 8]] * 2

    nowhere = System(masked(0, *accesses), -(2**40), 4)
    assert (nowhere.run().instructions, nowhere.requests) == (5, [])
    at_the_edge = System(masked(0b0011, *accesses), LOCAL_BASE, 4, local=b"12345678")
    assert bytes(at_the_edge.run().vector.registers[64:80]) == b"12345678" + bytes(8)


def test_one_gather_may_reach_every_kind_of_memory():
    table = np.array([GLOBAL_BASE + 1, LOCAL_BASE + 32, CODE_BASE, GLOBAL_BASE], np.int64).tobytes()
    code = [encode("vsetivli", 0, 4, vtype(8, 1)), encode("vle64.v", 8, A0), encode("vluxei64.v", 1, 0, 8), RETURN]
    assert System(code, LOCAL_BASE, local=table + b"L", memory=b"gG").run().vector.registers[64:68] == b"GL\x57g"


def test_a_checked_core_reports_the_local_bytes_that_it_touches():
    accesses = encode("sh", A1, 6, A0), encode("vle32.v", 1, A0), encode("vse32.v", 1, A0, vm=0)
    system = System(masked(0b1001, *accesses), LOCAL_BASE, checked=True)
    system.run()
    assert system.accesses == [
        (6, 2, True, 4, CODE_BASE + 8),
        (0, 16, False, 5, CODE_BASE + 12),
        (0, 4, True, 6, CODE_BASE + 16),
        (12, 4, True, 6, CODE_BASE + 16),
    ]
