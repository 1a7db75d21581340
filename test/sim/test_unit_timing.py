"""Each unit's timing, against figures worked out by hand. The first command is issued at cycle 500."""

import pytest
from tiny import ABSENT, Code, X, banks, launch, machine, number, scratch, zeros

from mtiac.target.machine import default_machine
from mtiac.target.registers import Control, Element

START = 500
FP16, INT8, INT32 = Element.FP16, Element.INT8, Element.INT32


def run(*commands, on=None):
    """Issues (name, sizes, registers) commands two cycles apart. Gives the cycles from the first, and the report."""
    code = Code()
    for context, (_, sizes, values) in enumerate(commands):
        code.prepare(context, sizes, **values)
    for context, (name, _, _) in enumerate(commands):
        code.issue(name, context, at=START + 2 * context)
    report = launch(code, zeros(1 << 20), on=on)
    return report.cycles - START, report


def add(elements, out=0, a=None):
    return "se.add", [elements], {"out": scratch(out), "a": a or number(1), "b": number(2)}


def test_a_launch_costs_its_launch_cycles_and_its_instructions():
    report = launch(Code(), on=default_machine())
    assert report.cycles == 1000 + 2  # the return is a taken branch
    assert report.pe_cycles == (1002,) * 64
    assert report.instructions == 64


@pytest.mark.parametrize(("elements", "cycles"), [(3200, 100), (3201, 101), (32, 4), (0, 4)])
def test_the_se_does_32_elements_a_cycle_and_takes_at_least_4(elements, cycles):
    took, report = run(add(elements))
    assert took == report.busy["se"] == cycles


@pytest.mark.parametrize(("source", "cycles"), [(INT8, 50), (FP16, 100)])
def test_the_se_may_be_quicker_where_every_operand_is_int8(source, cycles):
    command = "se.neg", [3200], {"out": scratch(0, INT8), "a": scratch(4096, source)}
    assert run(command, on=machine(se={"int8_speedup": 2}))[0] == cycles


def test_se_rows_are_not_padded():
    assert run(("se.neg", [10, 64], {"out": scratch(0, pitch=40), "a": number(1)}))[0] == 640 // 32


def test_a_reduction_pays_for_its_source():
    values = {"out": scratch(0, pitch=4), "a": scratch(1024, pitch=256), "b": number(0)}
    assert run(("se.sum_rows", [64, 128], values))[0] == 64 * 128 // 32


def test_a_dependent_command_waits_out_the_result_latency():
    assert run(add(3200), add(3200, out=20_000, a=scratch(0)))[0] == 100 + 16 + 100


def test_an_independent_command_hides_the_result_latency():
    assert run(add(3200), add(3200, out=40_000), add(3200, out=20_000, a=scratch(0)))[0] == 300


def copy(elements, out, a):
    return "mlu.copy", [elements], {"out": scratch(out), "a": scratch(a)}


def test_the_mlu_moves_128_bytes_a_cycle():
    took, report = run(("mlu.transpose", [64, 64], {"out": scratch(0, FP16, 128), "a": scratch(8192, FP16, 128)}))
    assert took == report.busy["mlu"] == 64 * 64 * 2 // 128


@pytest.mark.parametrize(
    ("out", "a", "cycles"),
    [
        (40_000, 60_000, 2 + 100),  # independent: the units overlap
        (40_000, 12_796, 100 + 16 + 100),  # reads the last element that the SE writes
        (40_000, 12_800, 2 + 100),  # reads from just after it
        (20_000, 60_000, 100 + 100),  # writes what the SE reads: no latency
        (0, 60_000, 100 + 100),  # writes what the SE writes
        (40_000, 20_000, 2 + 100),  # both read the same bytes
    ],
)
def test_units_overlap_as_far_as_their_bytes_allow(out, a, cycles):
    assert run(add(3200, out=0, a=scratch(20_000)), copy(3200, out, a))[0] == cycles


def test_units_share_local_bandwidth():
    # The SE's multiply-add uses 32 * 4 * 4 = 512 of 740 bytes a cycle for 100 cycles, and leaves the MLU 228 of the 256
    # it wants. From cycle 2 to 100 the MLU moves 98 * 228 = 22344 of its 2 * 25600; the other 28856 take 112.7 cycles.
    fma = "se.fma", [3200], {"out": scratch(0), "a": scratch(0), "b": scratch(0), "c": scratch(0)}
    assert run(fma, copy(6400, 40_000, 80_000))[0] == 213


def test_local_bandwidth_bounds_a_single_unit():
    assert run(add(3200, a=scratch(0)), on=machine(local={"bytes_per_cycle": 64}))[0] == 2 * 12_800 // 64


def matmul(m, n, k, out=None, c=ABSENT, element=FP16, bank=0):
    out = out or banks(element=INT32 if element is INT8 else Element.FP32)
    factors = {"a": scratch(300_000, element, 256), "b": scratch(340_000, element, 256)}
    return "dpe.matmul", [n, m, k], dict(out=out, c=c, bank=bank, **factors)


@pytest.mark.parametrize(
    ("m", "n", "k", "element", "cycles"),
    [
        (64, 128, 64, FP16, 8 * 64),  # 32 * 32 * 64 / 1024 for each tile
        (33, 1, 17, FP16, 2 * 32),  # two tiles, with K padded to 32 elements
        (64, 128, 64, INT8, 8 * 32),
        (32, 32, 33, INT8, 32),  # K padded to 64 bytes, at 2048 a cycle
    ],
)
def test_the_dpe_pays_for_padded_tiles(m, n, k, element, cycles):
    took, report = run(matmul(m, n, k, element=element))
    assert took == report.busy["dpe"] == cycles


def accumulate(at, m=64, n=128, k=64):
    return matmul(m, n, k, out=scratch(at, pitch=512), c=scratch(at, pitch=512))


def test_only_the_first_preload_and_the_last_drain_show():
    # A bank's 4096 bytes take 16 cycles on the RE's port.
    assert run(accumulate(0))[0] == 16 + 512 + 16
    assert run(accumulate(0), accumulate(40_000), accumulate(80_000))[0] == 16 + 3 * 512 + 16


def test_a_dependent_product_waits_for_the_last_drain():
    assert run(accumulate(0), accumulate(0))[0] == (16 + 512 + 16) + 16 + (16 + 512 + 16)


def test_a_bank_is_drained_before_it_is_preloaded_again():
    assert run(accumulate(0, 32, 32), accumulate(40_000, 32, 32))[0] == 2 * (16 + 64 + 16)


def test_accumulating_in_the_banks_waits_only_for_the_result_latency():
    assert run(matmul(32, 32, 64), matmul(32, 32, 64, c=banks()), matmul(32, 32, 64, c=banks()))[0] == 3 * 64 + 2 * 16


def test_the_port_bounds_a_shallow_product():
    # Multiplying takes 8 * 16 cycles, but the port needs 16 + 16 for each bank.
    assert run(accumulate(0, k=16))[0] == 8 * 32


def test_local_bandwidth_bounds_the_dpe():
    # Each of 8 tile products reads 2 * 32 * 64 * 2 bytes.
    assert run(matmul(64, 128, 64), on=machine(local={"bytes_per_cycle": 64}))[0] == 8 * 8192 // 64


def test_the_se_reads_one_bank_while_the_dpe_fills_another():
    read = "se.convert", [32, 32], {"out": scratch(0, FP16, 64), "a": banks(pitch=128)}
    assert run(matmul(32, 32, 64), read, matmul(32, 32, 64, bank=1))[0] == 64 + 64
    assert run(matmul(32, 32, 64), read, matmul(32, 32, 64, bank=0))[0] == 64 + 16 + 32 + 64


def dma(name, sizes, strides, offset=0, pitch=0):
    local = {"out" if name.startswith("dma.in") else "a": scratch(0, pitch=pitch)}
    return name, sizes, dict(address=X + offset, strides=strides, **local)


@pytest.mark.parametrize("name", ["dma.in", "dma.out"])
@pytest.mark.parametrize(
    ("sizes", "strides", "offset", "beats"),
    [
        ([1024], [4], 0, 128),
        ([1024], [4], 4, 129),  # misaligned
        ([1024], [-4], 4092, 128),
        ([2, 64], [4, 4096], 0, 64),  # short rows
        ([2, 64], [4, 4096], 28, 128),  # short rows that straddle beats
        ([2, 64], [4, 8], 0, 64),  # each row pays, though four share a beat
        ([128], [16], 0, 64),  # two elements in a beat
        ([128], [400], 0, 128),  # one in each
        ([16, 16], [0, 32], 0, 16),  # one element repeated
        ([8, 2, 3, 4], [4, 64, 1024, 8192], 0, 24),
    ],
)
def test_a_dma_pays_for_beats_and_then_the_latency(name, sizes, strides, offset, beats):
    took, report = run(dma(name, sizes, strides, offset))
    assert report.bytes == {"sram": 32 * beats, "dram": 0}
    assert took == -(-32 * beats // 64) + 100
    assert report.busy[name.replace(".", "_")] == took - 100


def test_dmas_overlap_their_latency():
    assert run(*[dma("dma.in", [1024], [4])] * 5)[0] == 5 * 64 + 100


def test_only_so_many_dmas_are_in_flight():
    # The third starts when the first completes at 164, and the fifth when the third does.
    assert run(*[dma("dma.in", [1024], [4])] * 5, on=machine(fabric={"in_flight": 2}))[0] == 3 * 164


def test_the_two_directions_have_a_link_each():
    out = "dma.out", [1024], {"address": X + 8192, "strides": [4], "a": scratch(8192)}
    assert run(dma("dma.in", [1024], [4]), out)[0] == 2 + 64 + 100


def test_a_dma_hands_over_after_the_result_latency():
    cycles = run(dma("dma.in", [1024], [4]), add(1024, a=scratch(0)), dma("dma.out", [1024], [4]))[0]
    assert cycles == 164 + 16 + 32 + 16 + 164


def test_a_full_window_blocks_the_core():
    code = Code()
    code.prepare(0, [3200], out=scratch(0), a=number(1))
    for index in range(4):
        code.issue("se.fill", at=START + 2 * index)
    code.until(START + 6 + 1000)
    # The fourth issue waits for the second command to finish; then come 999 idle cycles and the return.
    assert launch(code, on=machine(commands={"queue_depth": 2})).cycles == START + 200 + 999 + 2
    assert launch(code).cycles == START + 6 + 999 + 2


def test_a_core_that_one_command_wakes_may_fill_its_window_again():
    code = Code()
    code.prepare(1, [3200], out=scratch(8192), a=number(1))
    code.store(X, scratch(0), 4096, at=START)
    code.wait_scratch(Control.SCRATCH_WRITE, 0, 4)
    for _ in range(3):
        code.issue("se.fill", 1)
    code.until(len(code.words) + 1000)
    # The first issue takes 2 cycles, and the third waits for the second command to start.
    on = machine(commands={"queue_depth": 1})
    assert launch(code, zeros(4096), on=on).cycles == START + 164 + 2 + 200 + 999 + 2
