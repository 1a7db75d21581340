"""Properties of the clock, over seeded random pipelines on random machines."""

import io
from dataclasses import replace
from math import ceil

import numpy as np
import parts
from hypothesis import given, settings
from hypothesis import strategies as st
from test_ordering import floats
from tiny import ABSENT, Code, X, Y, back, banks, front, launch, machine, number, scratch

from mtiac.sim.basics.clock import INSTANT
from mtiac.sim.interface import Settings
from mtiac.sim.observers.trace import Trace
from mtiac.target.registers import Control, Element

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
SIDE = 32
BLOCK = SIDE * SIDE * 4
HALVES, ONES = 200_000, 230_000  # scratch, for the DPE's operands


def emit_stage(code, kind, source, target):
    """One block from CB `source` to CB `target`. Gives what it does to the block."""
    out, a = back(target, pitch=4 * SIDE), front(source, pitch=4 * SIDE)
    if kind == "se":
        code.command("se.add", SIDE, SIDE, out=out, a=a, b=number(1))
        return lambda block: block + 1
    if kind == "mlu":
        code.command("mlu.transpose", SIDE, SIDE, out=out, a=a)
        return np.transpose
    halves, ones = (scratch(at + 4096 * source, Element.FP16, 2 * SIDE) for at in (HALVES, ONES))
    code.command("se.convert", SIDE, SIDE, out=halves, a=a)
    code.command("se.convert", SIDE, SIDE, out=ones, a=number(1 / SIDE))
    code.command("dpe.matmul", SIDE, SIDE, SIDE, out=banks(), a=halves, b=ones, c=ABSENT, bank=source)
    code.command("se.max", SIDE, SIDE, out=out, a=a, b=banks(source * BLOCK, pitch=4 * SIDE))
    return lambda block: np.maximum(block, block.astype(np.float16).mean(1, keepdims=True, dtype=np.float32))


@st.composite
def pipelines(draw):
    """Each PE streams its blocks of x through some stages, each on either core, to y."""
    pes, blocks = draw(st.integers(1, 5)), draw(st.integers(1, 5))
    kinds = draw(st.lists(st.sampled_from(["se", "mlu", "dpe"]), max_size=3))
    codes = (Code(), Code())
    first, *middle, last = (codes[draw(st.integers(0, 1))] for _ in range(len(kinds) + 2))
    for cb in range(len(kinds) + 1):
        depth = draw(st.integers(1, 4))
        for code in codes:
            code.define(cb, 4 * BLOCK * cb, depth * BLOCK)

    x = np.random.default_rng(0).integers(-4, 4, (pes, blocks, SIDE, SIDE)).astype(np.float32)
    expected = x.copy()
    for block in range(blocks):
        first.load(back(0), X + block * BLOCK, BLOCK, per_pe=blocks * BLOCK)
        first.push(0, BLOCK)
        for cb, (kind, code) in enumerate(zip(kinds, middle, strict=True)):
            if draw(st.booleans()):
                code.wait_cb(Control.CB_FRONT, cb, BLOCK)
            effect = emit_stage(code, kind, cb, cb + 1)
            code.pop(cb, BLOCK)
            code.push(cb + 1, BLOCK)
            expected[:, block] = [effect(each) for each in expected[:, block]]
        last.store(Y + block * BLOCK, front(len(kinds)), BLOCK, per_pe=blocks * BLOCK)
        last.pop(len(kinds), BLOCK)

    on = machine(
        pes,
        commands={"queue_depth": draw(st.sampled_from([1, 3, 32]))},
        fabric={"in_flight": draw(st.sampled_from([1, 32]))},
        local={"bytes_per_cycle": draw(st.sampled_from([20, 150.5, 740]))},
        sram={"bytes_per_cycle": draw(st.sampled_from([7.3, 100, 2000]))},
        dram={"bytes_per_cycle": draw(st.sampled_from([3.1, 151.7]))},
    )
    dram = draw(st.sampled_from(["", "x", "xy"]))

    def run(settings=None):
        y = np.zeros_like(x)
        report = launch(codes, x, y, on=on, dram=dram, settings=settings)
        assert np.array_equal(y, expected)
        return report

    return run, on, x.nbytes, bool(dram)


@quick
@given(pipelines())
def test_no_launch_beats_its_roofline_and_bytes_are_conserved(pipeline):
    run, on, size, in_dram = pipeline
    report = run()
    assert report.bytes == {"sram": 2 * size, "dram": size * in_dram}
    assert report.cycles >= report.bytes["sram"] / on.sram.bytes_per_cycle
    assert report.cycles >= report.bytes["dram"] / on.dram.bytes_per_cycle
    assert report.cycles >= 2 * size / on.chip.pes / on.local.bytes_per_cycle
    assert report.busy["dma_in"] == report.busy["dma_out"] == size / on.fabric.bytes_per_cycle
    assert max(report.busy.values()) <= sum(report.pe_cycles)


@quick
@given(pipelines(), st.integers(0, 2**32))
def test_a_race_free_program_is_right_under_any_jitter(pipeline, seed):
    run = pipeline[0]
    assert run(Settings(jitter=seed)) == run(Settings(jitter=seed, check=True))


@quick
@given(pipelines())
def test_observing_a_launch_changes_nothing(pipeline):
    run = pipeline[0]
    observed = run(Settings(check=True, profile=True, trace=Trace(io.StringIO())))
    assert replace(observed, profile=()) == run()
    for line in observed.profile:
        assert line.unit not in observed.busy or ceil(line.busy - INSTANT) == observed.busy[line.unit]
        assert line.busy + sum(line.stalls.values()) <= sum(observed.pe_cycles)


def test_jitter_shows_a_race():
    first, second = Code(), Code()
    first.command("se.fill", 1, out=scratch(0), a=number(1), at=100)
    second.command("mlu.copy", 1, out=scratch(64), a=scratch(0), at=110)
    second.store(X, scratch(64), 4)

    def is_right(seed):
        launch((first, second), y := floats(0), settings=Settings(jitter=seed))
        return y[0] == 1

    assert is_right(None)
    assert {is_right(seed) for seed in range(20)} == {True, False}


STREAMS = st.lists(st.tuples(st.integers(0, 50), st.integers(1, 2000), st.integers(1, 40)), min_size=1, max_size=8)


@quick
@given(STREAMS)
def test_a_channel_agrees_with_sharing_in_small_steps(native, streams):
    ends = native(parts.share_a_channel, 100, 40, [(start, size) for start, size, _ in streams])

    left = {index: size for index, (_, size, _) in enumerate(streams)}
    for step in range(20_000):
        moving = [index for index in left if streams[index][0] * 50 <= step]
        for index in moving:
            left[index] -= min(40, 100 / len(moving)) / 50
            if left[index] <= 0:
                assert abs(ends[index] - step / 50) < 0.2
                del left[index]
    assert not left


@quick
@given(STREAMS)
def test_local_bandwidth_is_never_exceeded(native, streams):
    ends = native(parts.share_leftovers, 100, sorted(streams))
    runs = [(start, end, size, cycles) for (start, size, cycles), end in zip(sorted(streams), ends, strict=True)]
    for start, end, _, cycles in runs:
        assert end >= start + cycles - 1e-9
        for _, later_end, _, _ in runs:
            inside = sum(size for begun, ended, size, _ in runs if start <= begun and ended <= later_end)
            assert inside <= max(later_end - start, 0) * 100 + 1e-6
