"""What the debugger shows of programs whose state is known exactly."""

from contextlib import suppress

import numpy as np
import pytest
from tiny import T0, ZERO, Code, X, back, front, launch, scratch

from mtiac.sim.debugger.session import Debugger
from mtiac.sim.errors import SimulationError
from mtiac.sim.interface import Settings
from mtiac.target.registers import CODE_BASE, Control


@pytest.fixture
def debug(converse):
    def session(codes, *commands):
        def program():
            with suppress(SimulationError):
                launch(codes, np.arange(64, dtype=np.float32), settings=Settings(debugger=Debugger()))

        return [answer.splitlines() for answer in converse(commands, program)[1:-1]]

    return session


def test_registers_of_each_file(debug):
    code = Code()
    code.li(T0, 0xBFC00000)
    code.op("fmv.w.x", fd=10, rs1=T0)
    code.li(T0, -7)
    code.op("fcvt.d.l", fd=1, rs1=T0)
    code.op("vsetivli", uimm=3, ivtype=0b010_001)
    code.op("vid.v", vd=8, vm=1)
    code.op("vfadd.vf", vd=10, vs2=10, fs1=10, vm=1)
    names = ["x5", "fa0", "f1", "v8", "v10 fp32", "x", "f", "v"]
    _, x, single, double, counted, floats, *files = debug(
        (None, code), f"step {len(code.words)}", *(f"registers {name}" for name in names)
    )
    assert x == ["x5  t0   0xfffffffffffffff9 -7"]
    assert single == ["f10 fa0  0xffffffffbfc00000 -1.5 (fp32)"]
    assert double == ["f1  ft1  0xc01c000000000000 -7.0 (fp64)"]
    assert counted[0] == "vl 3, 32-bit elements, LMUL 2"
    assert counted[1].split() == ["v8", "00000000", "00000001", "00000002", *["00000000"] * 5]
    assert floats[1].split()[:5] == ["v10", "-1.5", "-1.5", "-1.5", "0.0"]
    assert [len(file) for file in files] == [32, 32, 1 + 2 * 32]


def starved():
    """It loads 64 bytes into a CB, and then wants 96."""
    code = Code()
    code.define(2, 0x100, 256)
    code.load(back(2), X + 16, 64)
    code.push(2, 64)
    code.prepare(1, [24], out=scratch(0x800), a=front(2))
    code.issue("se.neg", 1)
    code.issue("se.abs", 1)
    code.pop(2, 96)
    code.wait_scratch(Control.SCRATCH_READ, 0x800, 4)
    return code


def test_a_deadlock_shows_who_waits_for_what(debug):
    stop, queues, buffers, data, context = debug(starved(), "continue", "queues", "cb", "memory cb2 fp32 3", "cp")
    assert stop[0].startswith("the launch has failed: deadlock")
    assert stop[1].endswith("PE 0, core 0 waits at SCRATCH_READ for earlier commands")
    assert stop[3].endswith("# SCRATCH_READ") and "ld a2,-192(zero)" in stop[3]
    first, second = (line for line in queues if line.startswith("  "))
    assert first.startswith("  core 0 se.neg (out 1x24 at 0x800, a 1x24 at 0x100) from ")
    assert first.endswith(": waits for 32 more bytes of data in CB 2") and second.endswith(": queued")
    assert buffers[1].split() == ["2", "0x100", "256", "0x100", "0x140", "64", "0", "1"]
    assert data == ["0x00100  4.0 5.0 6.0"]
    assert "context 0 ADDRESS      0x10000010" in context
    assert "context 1 A_FORM       FRONT of CB 2, FP32, pitch 0" in context


def test_a_stop_shows_one_instant(debug):
    """The DMA has been issued, and its data is not there yet. The other core has come exactly as far."""
    code, idler = starved(), Code()
    idler.until(200)
    commands = f"step {len(code.words) - 1}", "queues", "memory cb2 u32 1", "core 1"
    _, queues, data, other = debug((code, idler), *commands)
    assert "dma.in (out 16 at 0x100, x+16)" in queues[1] and queues[1].endswith(": running")
    assert data == ["0x00100  ffffffff"]
    done = (int(other[2].split()[1], 16) - CODE_BASE % 2**64) // 4 - len(code.words) - 1
    assert other[0].startswith(f"cycle {len(code.words) - 1}: ") and done - (len(code.words) - 1) in (0, 1)


def test_a_core_that_has_returned_says_so(debug):
    code = Code()
    code.li(T0, 1)
    returned, refusal, listing = debug(code, "step 100", "step", "disassemble")
    assert returned == ["cycle 3: PE 0, core 0 has returned"]
    assert refusal[0].startswith("error: PE 0, core 0 has returned")
    assert [line.split()[1] for line in listing[1:]] == ["addi", "jalr"]


def test_a_long_loop_ends_and_an_endless_one_is_stopped(debug):
    code = Code()
    with code.repeat(4000):
        code.op("div", rd=T0, rs1=T0, rs2=T0)
    code.branch("beq", ZERO, ZERO, len(code.words))
    ((reason, where, _, instruction),) = debug(code, "continue")
    assert "this loop can never end" in reason and "beq" in instruction
    assert int(where.split()[1].strip(":").replace(",", "")) > 4000 * 23
