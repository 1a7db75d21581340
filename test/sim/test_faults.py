"""Every way in which a launch stops."""

import numpy as np
import pytest
from tiny import (
    A0,
    A3,
    ABSENT,
    T0,
    T1,
    ZERO,
    Code,
    X,
    Y,
    back,
    banks,
    buffer,
    build,
    front,
    launch,
    machine,
    number,
    operand,
    scratch,
    zeros,
)

from mtiac.codegen.backend import build_elf
from mtiac.sim.errors import SimulationError
from mtiac.sim.interface import Settings
from mtiac.sim.launch import simulate
from mtiac.target.errors import MtiacError
from mtiac.target.metadata import Entry, LaunchSlot, Message, Metadata, Parameter
from mtiac.target.registers import LOCAL_BASE, Control, Element, control_address

FP16, INT32 = Element.FP16, Element.INT32
MATMUL = {"out": banks(), "a": scratch(0, FP16), "b": scratch(0, FP16), "c": ABSENT}


def failure(codes, *arrays, **options):
    with pytest.raises(SimulationError) as caught:
        launch(codes, *arrays, **options)
    return caught.value


@pytest.mark.parametrize(
    ("name", "sizes", "values", "message"),
    [
        ("se.neg", [8], {"out": scratch(393_200), "a": number(1)}, "out is at bytes 393200 to 393232, outside"),
        ("se.neg", [8], {"out": scratch(0), "a": scratch(-4)}, "a is at bytes -4 to 28, outside"),
        ("se.neg", [8], {"out": scratch(0), "a": banks(32_760)}, "outside the 32768 of the RE's banks"),
        ("se.neg", [-1], {"out": scratch(0), "a": number(1)}, "SIZE0 is -1"),
        ("se.neg", [8, 2**40], {"out": scratch(0), "a": number(1)}, "make more than"),
        ("se.neg", [8], {"out": scratch(0), "a": ABSENT}, "the space of a is NONE"),
        ("se.neg", [8], {"out": banks(), "a": number(1)}, "the space of out is BANKS"),
        ("se.neg", [8], {"out": operand(7), "a": number(1)}, "the space of out is 7"),
        ("se.neg", [8], {"out": scratch(0, INT32), "a": number(1)}, "the element type of out is INT32"),
        ("se.neg", [8], {"out": scratch(0, flag=True), "a": number(1)}, "the flag of out is set"),
        ("se.fill", [8], {"out": scratch(0, FP16), "a": number(1)}, "one element type"),
        ("se.neg", [8], {"out": back(1), "a": number(1)}, "CB 1 has not been defined"),
        ("se.neg", [17], {"out": back(0), "a": number(1)}, "do not fit the 64 of CB 0"),
        ("se.neg", [16], {"out": back(0), "a": number(1)}, "bytes 32 to 96 cross the end of CB 0"),
        ("se.sum_rows", [8, 129], {"out": scratch(0), "a": scratch(0), "b": number(0)}, "at most 128"),
        ("mlu.copy", [8], {"out": scratch(0), "a": scratch(0, FP16)}, "one size"),
        ("mlu.copy", [8], {"out": scratch(0), "a": number(1)}, "the space of a is IMMEDIATE"),
        ("dpe.matmul", [96, 96, 8], MATMUL, "needs banks 0 to 8, and the RE has 8"),
        ("dpe.matmul", [32, 64, 8], MATMUL | {"bank": 7}, "needs banks 7 to 8"),
        ("dpe.matmul", [8, 8, 8], MATMUL | {"a": scratch(0)}, "the element type of a is FP32"),
        ("dpe.matmul", [8, 8, 8], MATMUL | {"b": scratch(0, Element.BF16)}, "b is BF16, and must be FP16"),
        ("dpe.matmul", [8, 8, 8], MATMUL | {"out": scratch(0, FP16)}, "out is FP16, and must be FP32"),
        ("dma.in", [8], {"out": scratch(0), "address": X + 2, "strides": [4]}, "not a multiple of its element's 4"),
        ("dma.in", [8], {"out": scratch(0), "address": X, "strides": [6]}, "strides are not all multiples"),
        ("dma.in", [8], {"out": scratch(0), "address": X, "strides": [2**62]}, "beyond the address space"),
        ("dma.in", [1, 1, 2], {"out": scratch(64), "address": X, "pitch2": -4}, "a pitch cannot be negative"),
        (
            "dma.in",
            [17],
            {"out": scratch(0), "address": X, "strides": [4]},
            "byte offset 64 of 'x', which has 64 bytes",
        ),
        (
            "dma.out",
            [2],
            {"a": scratch(0), "address": Y, "strides": [-4]},
            "a write of 4 bytes .* byte offset -4 of 'y'",
        ),
        ("dma.in_row", [4], {"out": scratch(0), "address": X, "strides": [4, 16], "index": -1}, "offset -16 of 'x'"),
        ("dma.in", [1], {"out": scratch(0), "address": LOCAL_BASE}, "outside the launch's buffers"),
        ("dma.prefetch", [65], {"address": X, "strides": [1]}, "offset 64 of 'x'"),
    ],
)
def test_bad_commands(name, sizes, values, message):
    code = Code()
    code.define(0, 0, 64)
    code.push(0, 32)
    code.command(name, *sizes, **values)
    with pytest.raises(SimulationError, match=f"PE 0, core 0: bad {name} command: .*{message}"):
        launch(code, zeros(64), zeros(64))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda code: code.control(Control.ISSUE, 0), "names no command"),
        (lambda code: code.control(Control.ISSUE, 1 << 11 | 16 << 4), "names no command"),
        (lambda code: code.issue("se.add", context=4), "no context 4"),
        (lambda code: code.define(15, 0, 32), "no CB 15"),
        (lambda code: code.define(0, 16, 32), "granules"),
        (lambda code: code.define(0, 0, 0), "granules"),
        (lambda code: code.define(0, 393_216, 32), "ends at byte 393248"),
        (lambda code: code.pop(2, 32), "CB 2 has not been defined"),
        (lambda code: (code.define(0, 0, 32), code.push(0, 64)), "64 bytes are more than the 32"),
        (lambda code: (code.define(0, 0, 32), code.wait_cb(Control.CB_BACK, 0, 64)), "do not fit"),
        (lambda code: code.wait_scratch(Control.SCRATCH_READ, 393_216, 1), "outside"),
        (lambda code: code.control(Control.DRAIN, 64), "a unit that does not exist"),
        (lambda code: code.control(Control.CB_FRONT, 0), "CB_FRONT cannot be written"),
        (lambda code: code.read(Control.ISSUE), "ISSUE cannot be read"),
        (lambda code: code.control(Control.PRINT, 0), "no message 0"),
        (lambda code: code.words.append(0), "not an instruction"),
        (lambda code: code.copy_word(X + 64, X), "a read of 4 bytes .* offset 64 of 'x'"),
        (lambda code: code.copy_word(X, X - 4), "a write of 4 bytes .* offset -4 of 'x'"),
        (lambda code: code.copy_word(0, X), "at 0x0 is outside"),
    ],
)
def test_bad_instructions_and_registers(act, message):
    code = Code()
    code.return_unless_pe(2)
    act(code)
    with pytest.raises(SimulationError, match=f"PE 2, core 1: .*{message}"):
        launch((None, code), zeros(64), on=machine(4, commands={"contexts": 4}))


@pytest.mark.parametrize(
    "write", [lambda code: code.store(X + 8, scratch(0), 4), lambda code: code.copy_word(X, X + 8)]
)
def test_a_read_only_buffer_is_written_only_through_a_writable_alias(write):
    code, array = Code(), np.ones(4, np.int32)
    array[0] = -1
    write(code)
    read_only = buffer("weights", X, array, writable=False)
    assert "byte offset 8 of 'weights', which is read-only" in str(failure(code, buffers=[read_only]))
    assert array[2] == 1
    launch(code, buffers=[read_only, buffer("alias", X + 8, array[2:])])
    assert array[2] == -1


def test_an_unknown_address_is_offered_to_the_host():
    code, x, y = Code(), np.array([5], np.int32), np.zeros(1, np.int32)
    code.load(scratch(0), X, 4)
    code.drain()
    code.copy_word(LOCAL_BASE, Y)
    known = {X: buffer("x", X, x), Y: buffer("y", Y, y)}
    launch(code, find_buffer=known.get)
    assert y[0] == 5
    del known[Y]
    assert "outside the launch's buffers" in str(failure(code, find_buffer=known.get))


def test_empty_commands_check_nothing_and_wait_for_nothing():
    code = Code()
    code.command("dma.in", 8, 0, out=back(9, -1), address=1, strides=[3, 3])
    code.command("se.add", 0, 8, out=scratch(10**9), a=front(9), b=number(0))
    code.command("mlu.copy", 0, out=scratch(10**9), a=front(9))
    code.command("dpe.matmul", 0, 8, 8, **MATMUL | {"a": front(9, element=FP16), "bank": 99})
    report = launch(code)
    assert (report.commands, report.bytes["sram"]) == (4, 0)


def test_what_is_printed_before_a_trap_is_not_lost():
    code, lines = Code(), []
    for bits in (-3, -3, 1, int(np.float32(0.1).view(np.uint32)), 0x3FC0, X):
        code.control(Control.MESSAGE_VALUE, bits)
    code.control(Control.PRINT, 0)
    messages = (
        Message("{} {} {} {} {:.2f} {:#x}", ("i32", "u8", "i1", "fp32", "bf16", "*fp32")),
        Message("no {}", ("i64",)),
    )
    assert launch(code, messages=messages).printed == ("-3 253 1 0.1 1.50 0x10000000",)
    code.control(Control.MESSAGE_VALUE, 9)
    code.control(Control.TRAP, 1)
    assert failure(code, messages=messages, settings=Settings(on_print=lines.append)).cause == "no 9"
    assert len(lines) == 1


def test_a_deadlock_lists_who_waits_on_which_cb():
    first, second = Code(), Code()
    for code in (first, second):
        code.define(0, 0, 64)
        code.define(1, 64, 64)
    first.wait_cb(Control.CB_FRONT, 0, 32)
    second.command("se.neg", 4, out=back(0), a=front(1))
    second.push(0, 32)
    second.pop(1, 64)
    assert str(failure((first, second), on=machine(3))).splitlines() == [
        "error: PE 0, core 0: deadlock: it waits for 32 more bytes of data in CB 0",
        "note: core 1 has a se.neg command that waits for 16 more bytes of data in CB 1",
        "note: core 1 has a pop that waits for 64 more bytes of data in CB 1",
        "note: 2 more PE(s) are deadlocked too",
    ]


def test_a_command_that_never_starts_is_a_deadlock_though_its_core_returned():
    code = Code()
    code.define(0, 0, 32)
    code.push(0, 32)
    code.load(back(0), X, 32)
    assert "waits for 32 more bytes of room in CB 0" in str(failure(code, zeros(32)))


def spin(poll):
    """Loops until `poll` leaves something other than zero in A3."""
    code = Code()
    code.li(T1, X)
    top = len(code.words)
    poll(code)
    code.branch("beq", A3, ZERO, top)
    return code


def poll_by_dma(code):
    code.load(scratch(0), X, 4)
    code.wait_scratch(Control.SCRATCH_READ, 0, 4)
    code.copy_word(LOCAL_BASE, LOCAL_BASE + 8)


POLLS = [
    lambda code: code.op("lw", rd=A3, rs1=T1),
    lambda code: code.op("amoadd.w", rd=A3, rs1=T1, rs2=ZERO),
    poll_by_dma,
]


@pytest.mark.parametrize("poll", [*POLLS, lambda code: None])
def test_a_spin_that_nothing_can_end_is_reported_soon(poll):
    error = failure(spin(poll), zeros(4), on=machine(64), settings=Settings(cycle_limit=100_000))
    assert "can never end" in error.cause and "64 PE(s)" in error.cause


@pytest.mark.parametrize("poll", POLLS)
@pytest.mark.parametrize("pe", [0, 1])
@pytest.mark.parametrize("delay", ["registers", "memory", "a command"])
def test_a_spin_that_something_slow_will_end_is_left_alone(poll, pe, delay):
    slow = Code()
    slow.return_unless_pe(pe)
    if delay == "registers":
        with slow.repeat(20_000):
            pass
    elif delay == "memory":  # the registers are the same on every turn
        slow.li(T0, LOCAL_BASE + 64)
        top = len(slow.words)
        slow.op("lw", rd=T1, rs1=T0)
        slow.op("addi", rd=T1, rs1=T1, imm=1)
        slow.op("sw", rs1=T0, rs2=T1)
        slow.op("srli", rd=T1, rs1=T1, shamt=13)
        slow.branch("beq", T1, ZERO, top)
    else:
        slow.command("se.fill", 1024, 2000, out=scratch(4096), a=number(0))
        slow.drain()
    slow.copy_word(LOCAL_BASE + 128, X)
    assert launch((spin(poll), slow), zeros(4), on=machine(2)).cycles > 60_000


@pytest.mark.parametrize("poll", POLLS)
def test_a_spin_that_the_cores_own_slow_command_will_end_is_left_alone(poll):
    code = Code()
    code.command("se.fill", 1024, 2000, out=scratch(4096), a=number(1))
    code.store(X, scratch(4096), 4)
    code.words += spin(poll).words
    assert launch(code, zeros(4)).cycles > 64_000


def test_other_endless_loops_meet_the_cycle_limit():
    code = spin(lambda code: code.op("addi", rd=T0, rs1=T0, imm=1))
    assert "still running after 50,000 cycles" in failure(code, settings=Settings(cycle_limit=50_000)).cause


def test_a_short_launch_meets_the_cycle_limit_too():
    code = Code()
    code.load(scratch(0), X, 4096)
    assert "still running after 10 cycles" in failure(code, zeros(4096), settings=Settings(cycle_limit=10)).cause


def test_a_fault_shows_the_kernels_line(tmp_path):
    source = tmp_path / "kernel.py"
    source.write_text("def kernel():\n    fine()\n    x = broken()\n")
    text = f"""
    define void @main() !dbg !2 {{
      store volatile i64 0, ptr inttoptr (i64 {control_address(Control.CB_SELECT)} to ptr), !dbg !4
      store volatile i64 0, ptr inttoptr (i64 {control_address(Control.TRAP)} to ptr), !dbg !5
      ret void, !dbg !4
    }}
    !llvm.dbg.cu = !{{!0}}
    !llvm.module.flags = !{{!6}}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: LineTablesOnly)
    !1 = !DIFile(filename: "{source.name}", directory: "{source.parent.as_posix()}")
    !2 = distinct !DISubprogram(name: "main", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
    !3 = !DISubroutineType(types: !{{}})
    !4 = !DILocation(line: 2, column: 5, scope: !2)
    !5 = !DILocation(line: 3, column: 9, scope: !2)
    !6 = !{{i32 2, !"Debug Info Version", i32 3}}
    """.replace("\n    ", "\n")
    metadata = Metadata("kernel", (), (Entry(0, "main", 0, 1024),), 1024, messages=(Message("it broke"),))
    with pytest.raises(SimulationError) as caught:
        simulate(build_elf(text, metadata, machine()), (1, 1, 1), [], [])
    assert str(caught.value) == f"{source}:3:9: error: PE 0, core 0: it broke\n        x = broken()\n            ^"


def test_the_launch_block_and_the_spill_area():
    code, x = Code(), np.zeros(9, np.int64)
    code.op("ld", rd=T1, rs1=A0, imm=8 * LaunchSlot.SPILL)
    code.li(T0, X)
    for slot in range(9):
        code.op("ld", rd=A3, rs1=A0, imm=8 * slot)
        code.op("sd", rs1=T1, rs2=A3, offset=120)  # the spill area's last bytes
        code.op("ld", rd=A3, rs1=T1, imm=120)
        code.op("sd", rs1=T0, rs2=A3, offset=8 * slot)
    simulate(build(code, parameters=1, spill_bytes=64), (5, 6, 7), [-9], [buffer("x", X, x)], machine(2))
    assert (*x[:5], x[8]) == (5, 6, 7, 1, 2, -9)


@pytest.mark.parametrize(
    ("image", "on", "message"),
    [
        (b"not an ELF", machine(), "cannot load the ELF"),
        (build(Code())[:200], machine(), "cannot load the ELF"),
        (build(Code()).replace(b".mtiac", b".other"), machine(), "no .mtiac section"),
        (build(Code()).replace(b'"format": 1', b'"format": 9'), machine(), "upgrade mtiac"),
        (build(Code()).replace(b'"kernel"', b'"kerne1"'), machine(), "damaged"),
        (build(Code()).replace(b'"core0"', b'"gone0"'), machine(), "entry symbol 'gone0'"),
        (build(Code(), parameters=2), machine(), "takes 2 arguments, not 0"),
        (build(Code()), machine(local={"bytes": 1024}), "compile it for this machine"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_elf_that_cannot_be_launched(image, on, message):
    with pytest.raises(MtiacError, match=message):
        simulate(image, (1, 1, 1), [], [], on)


def test_a_counter_hides_no_spin():
    code = spin(lambda code: code.op("addi", rd=T0, rs1=T0, imm=1))
    assert "can never end" in failure(code, settings=Settings(cycle_limit=200_000)).cause


def test_an_outer_loops_count_is_no_mere_counter_though_the_inner_loop_ignores_it():
    code = Code()
    with code.repeat(2000):
        code.li(T1, 2)
        top = len(code.words)
        code.li(T0, X)
        code.op("lw", rd=T0, rs1=T0)
        code.op("addi", rd=T1, rs1=T1, imm=-1)
        code.branch("bne", T1, ZERO, top)
    assert launch(code, zeros(4)).cycles > 400_000


def test_two_producers_at_once_are_refused():
    first, second = Code(), Code()
    for code, times in ((first, (100, 300)), (second, (200,))):
        code.define(0, 0, 128)
        for time in times:
            code.push(0, 32, at=time)
    assert "both cores act as the producer of CB 0" in failure((first, second)).cause


@pytest.mark.parametrize("hands_over", [True, False])
def test_check_mode_wants_a_hand_over_between_producers(hands_over):
    first, second = Code(), Code()
    for code in (first, second):
        code.define(0, 0, 128)
        code.define(1, 128, 32)
    first.push(0, 32)
    first.push(1, 32)
    if hands_over:
        second.wait_cb(Control.CB_FRONT, 1, 32)
    second.push(0, 32, at=500)
    launch((first, second))
    if hands_over:
        launch((first, second), settings=Settings(check=True))
    else:
        assert "producer of CB 0" in failure((first, second), settings=Settings(check=True)).cause


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"divisor": 1', '"divisor": 0'),
        ('"type": "i64"', '"type": 0'),
        ('"stack_bytes": 8', '"stack_bytes": ""'),
        ('"spill_bytes": 0', '"spill_bytes": -1'),
        ('["i32"]', "[null]"),
    ],
)
def test_damaged_metadata_is_refused(old, new):
    metadata = Metadata("k", (Parameter("n", "i64"),), (Entry(0, "main", 0, 8),), 8, messages=(Message("", ("i32",)),))
    assert Metadata.from_json(metadata.to_json()) == metadata
    with pytest.raises(ValueError, match="damaged"):
        Metadata.from_json(metadata.to_json().replace(old, new))
