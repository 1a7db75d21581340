"""Broadcasts, the reduction network, barriers and tiles. Timings are worked out by hand."""

import numpy as np
import pytest
from tiny import A0, A1, A3, ABSENT, T0, T1, Code, X, Y, Z, banks, front, launch, machine, scratch, zeros

from mtiac.sim.errors import SimulationError
from mtiac.sim.interface import Settings
from mtiac.sim.observers.relay import Listener
from mtiac.target.commands import Unit
from mtiac.target.errors import MtiacError
from mtiac.target.metadata import LaunchSlot
from mtiac.target.registers import Control, Element

START = 500
BLOCK = 4096
CHECK = Settings(check=True)


def grid(rows, columns):
    return machine(chip={"rows": rows, "columns": columns, "launch_cycles": 0})


def broadcast(code, direction="right", at=None, out=0, size=BLOCK, **values):
    code.command(f"dma.in_{direction}", size // 4, out=scratch(out), address=X, strides=[4], at=at, **values)


def skip_on(code, pe, write):
    """Has one PE jump over what `write` adds to a code."""
    inner = Code()
    write(inner)
    code.li(T0, pe)
    code.branch("beq", A1, T0, len(code.words) + len(inner.words) + 1)
    code.words += inner.words


def delay_all_but(code, pe, cycles):
    """Takes 3 cycles on that PE, and 2 + `cycles` on the others."""
    skip_on(code, pe, lambda inner: inner.until(cycles + 1))


@pytest.mark.parametrize(("direction", "reads"), [("right", 2), ("down", 3)])
def test_a_broadcast_is_one_read_over_every_link(direction, reads):
    code = Code()
    broadcast(code, direction, at=START)
    report = launch(code, zeros(BLOCK), on=grid(2, 3))
    assert report.pe_cycles == (START + 64 + 100,) * 6
    assert report.bytes == {"sram": reads * BLOCK, "dram": 0}
    assert report.busy["dma_in"] == 6 * 64


def test_broadcasts_escape_the_srams_limit():
    def cycles(name):
        code = Code()
        code.command(name, 8000, out=scratch(0), address=X, strides=[4], at=START)
        return launch(code, zeros(32_000), on=grid(8, 8)).cycles - START - 100

    assert cycles("dma.in") == 64 * 32_000 // 2000
    assert cycles("dma.in_right") == 32_000 // 64


def test_a_broadcast_from_dram_is_one_fill():
    code = Code()
    broadcast(code, at=START)
    report = launch(code, zeros(BLOCK), on=grid(1, 8), dram="x")
    assert report.bytes == {"sram": BLOCK, "dram": BLOCK}
    assert report.cycles == START + 28 + 400  # 4096 / 151.7 is just over 27


def test_a_broadcast_starts_when_the_last_pe_is_ready():
    code = Code()
    delay_all_but(code, 0, 300)
    broadcast(code, at=START)
    assert launch(code, zeros(BLOCK), on=grid(1, 2)).pe_cycles == (START + 64 + 100,) * 2


def test_a_waiting_broadcast_lets_the_other_core_use_the_link():
    first, second = Code(), Code()
    delay_all_but(first, 0, 400)
    broadcast(first, at=START)
    second.return_unless_pe(0)
    second.load(scratch(BLOCK), X, BLOCK, at=200)
    assert launch((first, second), zeros(BLOCK), on=grid(1, 2)).cycles == START + 64 + 100


@pytest.mark.parametrize("jitter", [None, *range(8)])
def test_rows_and_columns_on_different_cores_deliver_their_data(jitter):
    codes = Code(), Code()
    for code, direction, out, target in zip(codes, ("right", "down"), (0, BLOCK), (Y, Z), strict=True):
        with code.repeat(6):
            broadcast(code, direction, out=out)
        code.store(target, scratch(out), BLOCK, per_pe=BLOCK)
    x = np.arange(1024, dtype=np.float32)
    y, z = np.zeros((2, 9, 1024), np.float32)
    launch(codes, x, y, z, on=grid(3, 3), settings=Settings(check=True, jitter=jitter))
    assert (y == x).all() and (z == x).all()


def test_an_empty_broadcast_counts_and_moves_nothing():
    code = Code()
    broadcast(code, size=0, at=START)
    report = launch(code, on=grid(1, 2))
    assert (report.cycles, report.bytes["sram"]) == (START + 4, 0)


def test_pes_that_disagree_on_a_broadcast_are_named():
    code = Code()
    broadcast(code, per_pe=64)
    cause = r"PE 1, core 0: .* disagree on the broadcast .* 1 of PEs 0 to 1: .* byte 64 of 'x'.* PE 0 has .* byte 0 "
    with pytest.raises(SimulationError, match=cause):
        launch(code, zeros(2 * BLOCK), on=grid(1, 2))


def reduce(code, direction="right", element=Element.FP32, **values):
    block = scratch(0, element, pitch=128)
    code.command(f"re.reduce_{direction}", 32, 32, **({"out": block, "a": block} | values))


def barrier(code):
    code.control(Control.BARRIER, 0)


@pytest.mark.parametrize(
    ("meet", "name"),
    [
        (lambda code: broadcast(code, "down"), "the broadcast dma.in_down number 2 of PEs 1, 4"),
        (reduce, "the reduction re.reduce_right number 2 of PEs 3 to 5"),
        (barrier, "barrier number 2 of PEs 0 to 5"),
    ],
)
def test_a_pe_that_skips_a_meeting_is_named(meet, name):
    code = Code()
    meet(code)
    skip_on(code, 4, meet)
    with pytest.raises(SimulationError, match=f"deadlock: it waits for PE 4 at {name}\nnote: PE 4 finished without"):
        launch(code, zeros(BLOCK), on=grid(2, 3))


def test_pes_at_different_meetings_are_both_named():
    code = Code()
    skip_on(code, 0, barrier)
    broadcast(code)
    with pytest.raises(SimulationError, match=r"(?s)PE 0, .* PE 1 at the broadcast .*PE 1, .* PE 0 at barrier"):
        launch(code, zeros(BLOCK), on=grid(1, 2))


def test_a_pe_stuck_on_its_way_to_a_meeting_takes_the_blame():
    code = Code()
    code.define(0, 0, 64)
    skip_on(code, 0, lambda inner: inner.store(X, front(0), 64))
    code.drain()
    barrier(code)
    with pytest.raises(SimulationError, match=r"(?s)PE 1, core 0: deadlock.*64 more bytes of data in CB 0"):
        launch(code, zeros(BLOCK), on=grid(1, 2))


@pytest.mark.parametrize(("direction", "axis"), [("right", 1), ("down", 0)])
@pytest.mark.parametrize(("element", "dtype"), [(Element.FP32, np.float32), (Element.INT32, np.int32)])
@pytest.mark.parametrize("jitter", [None, 1])
def test_a_reduction_leaves_running_sums(direction, axis, element, dtype, jitter):
    x = np.random.default_rng(0).uniform(-(2**31), 2**31, (3, 4, 1024)).astype(dtype)
    y = np.zeros_like(x)
    code = Code()
    code.load(scratch(0), X, BLOCK, per_pe=BLOCK)
    reduce(code, direction, element)
    code.store(Y, scratch(0), BLOCK, per_pe=BLOCK)
    launch(code, x, y, on=grid(3, 4), settings=Settings(check=True, jitter=jitter))
    assert (y == x.cumsum(axis, dtype)).all()


def test_a_reduction_takes_the_dpes_banks():
    x, y = np.ones((32, 32), np.float16), np.zeros((4, 1024), np.float32)
    code, factor = Code(), scratch(BLOCK, Element.FP16, pitch=64)
    code.load(scratch(BLOCK), X, 2048)
    code.command("dpe.matmul", 32, 32, 32, out=banks(), a=factor, b=factor, c=ABSENT)
    reduce(code, a=banks(pitch=128))
    code.store(Y, scratch(0), BLOCK, per_pe=BLOCK)
    launch(code, x, y, on=grid(1, 4), settings=CHECK)
    assert (y.T == [32, 64, 96, 128]).all()


@pytest.mark.parametrize("count", [1, 3])
def test_reductions_stream_at_the_links_rate_and_lag_a_hop_a_pe(count):
    code = Code()
    code.prepare(0, [32, 32], out=scratch(BLOCK, pitch=128), a=scratch(0, pitch=128))
    for index in range(count):
        code.issue("re.reduce_right", at=START + 2 * index)
    report = launch(code, on=grid(1, 8))
    assert report.pe_cycles == tuple(START + count * 64 + 4 * pe for pe in range(8))
    assert report.busy["re"] == 8 * count * 64


@pytest.mark.parametrize(("a", "cycles"), [(scratch(0, pitch=128), 256), (banks(pitch=128), 128)])
def test_a_reductions_local_operands_pass_through_the_res_port(a, cycles):
    code = Code()
    reduce(code, a=a, at=START)
    assert launch(code, on=machine(2, re={"local_bytes_per_cycle": 32})).cycles == START + cycles + 4


def test_pes_that_disagree_on_a_reduction_are_named():
    code = Code()
    skip_on(code, 0, lambda inner: reduce(inner, element=Element.INT32))
    reduce(code)
    with pytest.raises(SimulationError, match=r"disagree on the reduction .*INT32, and PE 0 has 32 x 32 .* FP32"):
        launch(code, on=grid(1, 2))


def test_a_barrier_costs_an_atomic_from_each_pe_and_a_latency():
    code = Code()
    code.control(Control.BARRIER, 0, at=START)
    assert launch(code, on=grid(8, 8)).pe_cycles == (START + 64 * 4 + 100 + 2,) * 64


def test_a_barrier_waits_for_the_last_pe():
    code = Code()
    delay_all_but(code, 0, 300)
    code.control(Control.BARRIER, 0, at=START)
    assert launch(code, on=grid(1, 2)).pe_cycles == (START + 4 + 100 + 2,) * 2


@pytest.mark.parametrize("drains", [True, False])
def test_a_barrier_orders_only_what_was_drained(drains):
    x, y, z = np.arange(32, dtype=np.float32), np.zeros(32, np.float32), np.zeros((2, 32), np.float32)
    code = Code()
    code.load(scratch(0), X, 64, per_pe=64)
    code.store(Y, scratch(0), 64, per_pe=64)
    if drains:
        code.drain(Unit.DMA_OUT)
    barrier(code)
    code.load(scratch(BLOCK), Y, 128)
    code.store(Z, scratch(BLOCK), 128, per_pe=128)
    if drains:
        launch(code, x, y, z, on=grid(1, 2), settings=CHECK)
        assert (z == x).all()
    else:
        with pytest.raises(SimulationError, match="race"):
            launch(code, x, y, z, on=grid(1, 2), settings=CHECK)


def test_a_tile_counts_within_itself():
    code = Code()
    broadcast(code, "down")
    barrier(code)
    code.li(T0, Y)
    code.op("slli", rd=T1, rs1=A1, shamt=1)
    code.op("add", rd=T0, rs1=T0, rs2=T1)
    for offset, slot in enumerate((LaunchSlot.PE_ROWS, LaunchSlot.PE_COLUMNS)):
        code.op("ld", rd=A3, rs1=A0, imm=8 * slot)
        code.op("sb", rs1=T0, rs2=A3, offset=offset)
    y = zeros(12)
    report = launch(code, zeros(BLOCK), y, on=grid(4, 4), settings=Settings(tile_height=2, tile_width=3, base_pe=5))
    assert y.tolist() == [2, 3] * 6
    assert np.flatnonzero(report.pe_cycles).tolist() == [5, 6, 7, 9, 10, 11]
    assert report.bytes["sram"] == 3 * BLOCK + 12 * 32


@pytest.mark.parametrize("tile", [{"base_pe": 16}, {"base_pe": 6, "tile_width": 3}, {"tile_height": 0}])
def test_a_tile_must_fit_the_chip(tile):
    with pytest.raises(MtiacError, match=f"{list(tile)[-1]} is"):
        launch(Code(), on=grid(4, 4), settings=Settings(**tile))


def test_a_long_launch_holds_on_to_no_finished_meetings():
    code, used = Code(), []
    with code.repeat(5000):
        broadcast(code)
        reduce(code)
        code.drain()
        barrier(code)

    class Weigher(Listener):
        def follow(self, system):
            return self

        def started(self, command):
            used.append(command.native_heap.used_bytes)

    launch(code, zeros(BLOCK), on=grid(1, 2), settings=Settings(trace=Weigher()))
    assert len(used) == 20_000 and max(used) < 1.1 * max(used[:5000])
