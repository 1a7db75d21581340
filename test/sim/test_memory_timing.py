"""Contention, the cache and the cores' own accesses, against figures worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from tiny import A1, A3, T0, T1, ZERO, Code, X, buffer, launch, machine, scratch, zeros

from mtiac.target.commands import Unit

START = 500
ROUND_DRAM = {"bytes_per_cycle": 32}  # slower than one link, and easy to divide by


def test_pes_share_sram_equally():
    code = Code()
    code.load(scratch(0), X, 16_000, at=START)
    assert launch(code, zeros(16_000), on=machine(31)).pe_cycles == (START + 250 + 100,) * 31  # 31 * 64 < 2000
    report = launch(code, zeros(16_000), on=machine(64))
    assert report.pe_cycles == (START + 64 * 16_000 // 2000 + 100,) * 64
    assert report.bytes["sram"] == 64 * 16_000


def test_a_short_dma_does_not_queue_behind_a_long_one():
    long, short = Code(), Code()
    long.return_unless_pe(0)
    long.load(scratch(0), X, 64_000, at=START)
    short.return_unless_pe(1)
    short.load(scratch(0), X, 640, at=START + 100)
    report = launch((long, short), zeros(64_000), on=machine(2, sram={"bytes_per_cycle": 64}))
    assert report.pe_cycles == (START + (64_000 + 640) // 64 + 100, START + 100 + 640 // 32 + 100)


def test_a_miss_pays_for_whole_lines_and_a_hit_for_none():
    code = Code()
    code.command("dma.in", 1, 16, out=scratch(0, pitch=4), address=X, strides=[4, 1024], at=START)
    report = launch(code, zeros(1 << 16), dram="x", on=machine(dram=ROUND_DRAM))
    assert report.cycles == START + 16 * 256 // 32 + 400
    assert report.bytes == {"sram": 16 * 32, "dram": 16 * 256}

    code.issue("dma.in", at=2000)
    report = launch(code, zeros(1 << 16), dram="x", on=machine(dram=ROUND_DRAM))
    assert report.cycles == 2000 + 16 * 32 // 64 + 100
    assert report.bytes["dram"] == 16 * 256


def test_simultaneous_misses_are_one_read_that_all_wait_for():
    code = Code()
    code.load(scratch(0), X, 4096, at=START)
    report = launch(code, zeros(4096), dram="x", on=machine(8, dram=ROUND_DRAM))
    assert report.bytes["dram"] == 4096
    assert report.pe_cycles == (START + 4096 // 32 + 400,) * 8


def test_pes_share_dram_equally():
    code = Code()
    code.load(scratch(0), X, 4096, per_pe=4096, at=START)
    report = launch(code, zeros(8 * 4096), dram="x", on=machine(8))
    assert report.pe_cycles == (START + 217 + 400,) * 8  # 8 * 4096 / 151.7 = 216.005


def test_a_bandwidth_too_great_for_the_clock_to_tell_does_not_stop_it():
    code, on = Code(), machine(dram={"bytes_per_cycle": 2**48})
    code.load(scratch(0), X, 4)
    late = replace(on, chip=replace(on.chip, launch_cycles=10**8))
    assert launch(code, zeros(4), dram="x", on=late).cycles == 10**8 + launch(code, zeros(4), dram="x", on=on).cycles


def test_a_prefetch_hides_the_miss_and_blocks_nothing():
    code = Code()
    code.command("dma.prefetch", 4096, address=X, strides=[1], at=START)
    assert launch(code, zeros(4096), dram="x").cycles == START + 4
    code.load(scratch(0), X, 4096, at=2000)
    report = launch(code, zeros(4096), dram="x")
    assert report.cycles == 2000 + 64 + 100
    assert report.bytes == {"sram": 4096, "dram": 4096}


def test_a_dma_waits_for_the_prefetches_ahead_of_its_own():
    code = Code()
    code.prepare(1, [4096], [1], address=X, address_step=4096)
    code.prepare(2, [1024], [4], address=X + 4096, out=scratch(0))
    code.issue("dma.prefetch", 1, at=START, step=True)
    code.issue("dma.prefetch", 1)
    code.issue("dma.in", 2)
    assert launch(code, zeros(8192), dram="x", on=machine(dram=ROUND_DRAM)).cycles == START + 8192 // 32 + 400


@pytest.mark.parametrize(("lines", "misses"), [([0, 1, 0, 1], 2), ([0, 1, 2, 0], 4), ([0, 1, 0, 2, 0], 3)])
def test_the_cache_is_the_sram_left_over_and_drops_the_least_recently_used(lines, misses):
    code = Code()
    for line in lines:
        code.load(scratch(0), X + 256 * line, 256)
    report = launch(code, zeros(4096), zeros(512), dram="x", on=machine(sram={"bytes": 1024}))
    assert report.bytes["dram"] == 256 * misses


@pytest.mark.parametrize(
    ("offset", "size", "sram_bytes", "lines"),
    [(0, 1024, 4096, 0), (4, 1024, 4096, 2), (0, 1024, 256, 3)],
    ids=["whole lines need no fill", "the two partial lines are filled", "all but the last are written back"],
)
def test_what_a_write_costs_in_dram(offset, size, sram_bytes, lines):
    code = Code()
    code.store(X + offset, scratch(0), size)
    assert launch(code, zeros(4096), dram="x", on=machine(sram={"bytes": sram_bytes})).bytes["dram"] == 256 * lines


def test_a_buffer_that_does_not_fit_in_sram_lies_in_dram():
    code = Code()
    code.load(scratch(0), X, 1024)
    assert launch(code, zeros(1024), on=machine(sram={"bytes": 1024})).bytes["dram"] == 0
    assert launch(code, zeros(1025), on=machine(sram={"bytes": 1024})).bytes["dram"] == 1024


@pytest.mark.parametrize("allocation", [X, X + 16, X + 200])
@pytest.mark.parametrize(("offset", "traffic"), [(0, {"sram": 256, "dram": 256}), (4, {"sram": 288, "dram": 512})])
def test_beats_and_lines_count_from_the_allocation(allocation, offset, traffic):
    code = Code()
    code.load(scratch(0), allocation + offset, 256)
    view = buffer("view", allocation + offset, zeros(256), in_dram=True, allocation=allocation)
    assert launch(code, buffers=[view]).bytes == traffic


def test_aliases_share_their_lines():
    code, array = Code(), zeros(1024)
    code.load(scratch(0), X, 512)
    code.load(scratch(0), X + 256, 768)
    aliases = [buffer("low", X, array[:512]), buffer("high", X + 256, array[256:], in_dram=True)]
    assert launch(code, buffers=aliases).bytes["dram"] == 1024


def access(name, **fields):
    code = Code()
    code.li(T0, X)
    code.li(T1, 1)
    code.until(START)
    code.op(name, rs1=T0, **fields)
    return code


def test_a_core_waits_out_a_load_but_not_a_store():
    # A beat takes half a cycle on the link, and the return two.
    assert launch(access("lw", rd=A3), zeros(4)).cycles == START + 1 + 100 + 2
    assert launch(access("lw", rd=A3), zeros(4), dram="x").cycles == START + 2 + 400 + 2  # 256 / 151.7 = 1.7
    assert launch(access("sw", rs2=A1), zeros(4)).cycles == START + 1 + 2


def test_atomics_on_one_beat_take_turns():
    counter = np.zeros(1, np.int32)
    report = launch(access("amoadd.w", rd=A3, rs2=T1), counter, on=machine(8))
    assert counter[0] == 8
    assert report.pe_cycles == tuple(START + 1 + 4 * turn + 100 + 2 for turn in range(1, 9))


@pytest.mark.parametrize(("stride", "beats"), [(4, 2), (64, 16), (0, 1)])
def test_a_vector_gather_pays_for_distinct_beats(stride, beats):
    code, x, y = Code(), np.arange(256, dtype=np.int32), np.zeros(256, np.int32)
    code.op("vsetivli", rd=ZERO, uimm=16, ivtype=0b11010000)  # e32, m1
    code.li(T0, X)
    code.li(T1, stride)
    code.op("vlse32.v", vd=1, rs1=T0, rs2=T1, vm=1)
    code.li(T0, 2 * X)
    code.op("vsse32.v", vs3=1, rs1=T0, rs2=T1, vm=1)
    report = launch((None, code), x, y)
    assert report.bytes["sram"] == 2 * 32 * beats
    assert report.busy["vector"] == 2 * 16
    touched = np.arange(16) * stride // 4
    assert np.array_equal(np.flatnonzero(y), touched[touched > 0]) and np.array_equal(y[touched], x[touched])


def test_drain_waits_only_for_the_units_it_names():
    def cycles(unit):
        code = Code()
        code.load(scratch(0), X, 4096, at=START)
        code.drain(unit)
        code.until(START + 2 + 1000)
        return launch(code, zeros(4096)).cycles

    assert cycles(Unit.DMA_IN) == START + 164 + 16 + 999 + 2
    assert cycles(Unit.DMA_OUT) == START + 2 + 999 + 2
