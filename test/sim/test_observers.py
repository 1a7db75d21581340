"""Check mode, the profile, the trace and progress."""

import io
import json
from itertools import pairwise

import numpy as np
import pytest
from test_ordering import COPIES, START, floats, pipeline
from tiny import (
    A3,
    ABSENT,
    T0,
    T1,
    T2,
    ZERO,
    Code,
    X,
    Y,
    back,
    banks,
    buffer,
    front,
    launch,
    machine,
    number,
    scratch,
    zeros,
)

from mtiac.sim.errors import SimulationError
from mtiac.sim.interface import Settings
from mtiac.sim.observers.trace import Trace
from mtiac.target.commands import Unit
from mtiac.target.registers import LOCAL_BASE, Control, Element

CHECK = Settings(check=True)


@pytest.mark.parametrize("program", COPIES)
def test_check_mode_stops_at_each_missing_wait_and_at_nothing_else(program):
    launch(program(True), floats(7), floats(0), floats(0), settings=CHECK)
    with pytest.raises(SimulationError, match=r"race|nothing has written"):
        launch(program(False), floats(7), floats(0), floats(0), settings=CHECK)


def test_a_race_is_found_though_the_timing_hides_it():
    first, second, y = Code(), Code(), floats(0)
    first.command("se.fill", 8, out=scratch(64), a=number(7))
    second.store(X, scratch(64), 4, at=3000)
    launch((first, second), y)
    assert y[0] == 7
    with pytest.raises(SimulationError) as caught:
        launch((first, second), y, settings=CHECK)
    assert str(caught.value).splitlines() == [
        "error: PE 0, core 1: race: nothing orders a dma.out command and another access to the same bytes of local "
        "memory, from byte 64",
        "note: the other is a se.fill command on PE 0, core 0",
    ]


def test_data_read_after_its_pop_races_with_the_next_producer():
    producer, consumer = Code(), Code()
    for code in (producer, consumer):
        code.define(0, 0, 32)
    for at in (None, 1000):
        producer.command("se.fill", 8, out=back(0), a=number(1), at=at)
        producer.push(0, 32)
    consumer.wait_cb(Control.CB_FRONT, 0, 32)
    consumer.pop(0, 32)
    consumer.copy_word(None, X)
    with pytest.raises(SimulationError, match=r"race(.|\n)*the other is a load on PE 0, core 1"):
        launch((producer, consumer), zeros(4), settings=CHECK)


def test_the_cores_may_share_banks_only_for_products_that_drain_at_once():
    def product(at, out):
        code, factor = Code(), scratch(at, Element.FP16)
        code.command("se.convert", 8, out=factor, a=number(1))
        code.command("dpe.matmul", 8, 1, 8, out=out, a=factor, b=factor, c=ABSENT)
        return code

    launch((product(0, scratch(64)), product(128, scratch(192))), settings=CHECK)
    with pytest.raises(SimulationError, match=r"race.*the RE's banks"):
        launch((product(0, scratch(64)), product(128, banks())), settings=CHECK)


def test_only_the_bytes_a_command_reads_need_be_initialised():
    code = Code()
    code.command("se.fill", 4, 4, out=scratch(0, pitch=64), a=number(1))
    code.command("se.neg", 4, 4, out=scratch(1024, pitch=16), a=scratch(0, pitch=64))
    launch(code, settings=CHECK)
    code.command("se.neg", 5, 4, out=scratch(1024, pitch=20), a=scratch(0, pitch=64))
    with pytest.raises(SimulationError, match=r"se\.neg command reads bytes that nothing has written"):
        launch(code, settings=CHECK)


@pytest.mark.parametrize(("per_pe", "stride", "races"), [(64, 4, False), (60, 4, True), (4, 8, False), (8, 8, True)])
def test_pes_race_if_they_write_the_same_bytes(per_pe, stride, races):
    code = Code()
    code.command("se.fill", 16, out=scratch(0), a=number(1))
    code.command("dma.out", 16, a=scratch(0), address=X, strides=[stride], per_pe=per_pe)
    if races:
        with pytest.raises(SimulationError, match=r"PE 1, core 0: race.*'x'(.|\n)*on PE 0"):
            launch(code, zeros(256), on=machine(2), settings=CHECK)
    else:
        launch(code, zeros(256), on=machine(2), settings=CHECK)


def test_a_race_through_aliased_arguments():
    reader, writer, array = Code(), Code(), zeros(64)
    reader.load(scratch(0), X, 64)
    writer.li(T0, X + 32)
    writer.op("sw", rs1=T0, rs2=ZERO)
    aliases = [buffer("all", X, array, writable=False), buffer("half", X + 32, array[32:])]
    with pytest.raises(SimulationError, match="race"):
        launch((reader, writer), buffers=aliases, settings=CHECK)


def locked_increment(drain):
    """Adds 1 to y[0] by DMA, under the lock x[0]."""
    code = Code()
    code.li(T1, 1)
    code.li(T2, X)
    code.op("amoswap.w", rd=A3, rs1=T2, rs2=T1)
    code.branch("bne", A3, ZERO, len(code.words) - 1)
    code.load(scratch(0), Y, 4)
    code.command("se.add", 1, out=scratch(0), a=scratch(0), b=number(1))
    code.store(Y, scratch(0), 4)
    code.drain(Unit.DMA_OUT if drain else Unit.DMA_IN)
    code.op("amoswap.w", rd=ZERO, rs1=T2, rs2=ZERO)
    return code


def test_a_lock_orders_what_has_finished_when_it_is_released():
    y = floats(0)
    launch(locked_increment(drain=True), zeros(4), y, on=machine(8), settings=CHECK)
    assert y[0] == 8
    with pytest.raises(SimulationError, match=r"race.*'y'"):
        launch(locked_increment(drain=False), zeros(4), y, on=machine(8), settings=CHECK)


def profile_of(code, *arrays, **options):
    report = launch(code, *arrays, settings=Settings(profile=True), **options)
    return {line.unit: (line.busy, line.stalls) for line in report.profile}


def test_the_profile_says_what_each_unit_waited_for():
    code = Code()
    code.define(0, 0, 4096)
    code.prepare(1, [1024], out=scratch(8192), a=front(0))
    code.prepare(2, [1024], out=scratch(16_384), a=scratch(8192))
    code.load(back(0), X, 4096, at=START)
    code.push(0, 4096, at=START + 10)
    code.issue("se.neg", 1, at=START + 20)
    code.issue("mlu.copy", 2, at=START + 30)
    code.control(Control.DRAIN, 31, at=START + 40)
    # The DMA streams for 128 cycles at half its link's rate, and is ready at 244. The SE's result is ready at 292.
    assert profile_of(code, zeros(4096), on=machine(sram={"bytes_per_cycle": 32})) == {
        "dma_in": (64, {"memory": 64}),
        "se": (32, {"data": 244 - 20}),
        "mlu": (32, {"dependency": 292 - 30}),
        "scalar_core": (START + 40 + 2, {"dependency": 292 + 32 + 16 - 40}),
    }


def test_the_trace_lays_launches_one_after_another():
    file, x = io.StringIO(), np.zeros(8192, np.float32)
    trace = Trace(file)
    reports = [launch(pipeline(2, True), x, x.copy(), on=machine(2), settings=Settings(trace=trace)) for _ in range(2)]
    trace.finish()
    events = json.loads(file.getvalue())["traceEvents"]

    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    slices = {tid: [event for event in events if event["ph"] == "X" and event["tid"] == tid] for tid in tracks}
    assert len(tracks) == 2 * 8
    assert [len(slices[tid]) for tid, name in tracks.items() if name in ("se", "dma_in", "dpe")] == [16, 0, 16] * 2
    for track in slices.values():
        assert all(one["ts"] + one["dur"] <= other["ts"] + 1e-9 for one, other in pairwise(track))
    assert {event["args"]["bytes"] for event in events if event["name"] == "CB 0"} == {0, 4096}
    assert max(event.get("ts", 0) for event in events) == pytest.approx(2 * reports[0].cycles / 1350, abs=0.002)
    first, second = (event for event in events if event["ph"] == "X" and not event["tid"])
    assert [first["dur"], second["ts"], second["dur"]] == pytest.approx([reports[0].cycles / 1350] * 3, abs=0.002)


def test_progress_is_told_now_and_then():
    code, heard = Code(), []
    code.return_unless_pe(1)
    with code.repeat(5000):
        code.copy_word(LOCAL_BASE, LOCAL_BASE)
    report = launch(code, on=machine(3), settings=Settings(on_progress=lambda *both: heard.append(both)))
    assert len(heard) > 5 and heard == sorted(heard)
    assert heard[-1][0] < report.cycles and {done for _, done in heard} == {2}
