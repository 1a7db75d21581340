"""The roofline's work, the bottleneck, and what `mtiac profile` prints."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mtiac
import mtiac.language as tl
from mtiac.passes import remarks
from mtiac.profile import cures
from mtiac.profile.bottleneck import bottleneck_of
from mtiac.profile.kernels import kernel_profiles
from mtiac.profile.page import profile_page
from mtiac.profile.text import profile_text
from mtiac.sim import engine
from mtiac.sim.native.bridge import Heap
from mtiac.sim.observers.timeline import TRACKS, new_recorder
from mtiac.target.machine import default_machine


@pytest.fixture
def profiled(tmp_path, use_settings):
    """Gives the profile of the one kernel that the test has launched."""
    log = tmp_path / "log"
    use_settings(profile=True, log_file=str(log))

    def read():
        (kernel,) = kernel_profiles([json.loads(line) for line in log.read_text().splitlines()], default_machine())
        return kernel

    return read


@mtiac.jit
def add_row(x, row, out, stride, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(out + i, tl.load(x + i * stride) + tl.load(row + tl.arange(0, N)))


@mtiac.jit
def pick(table, picks, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(table + tl.load(picks + i)))
    tl.atomic_add(out + N, 1.0)


@mtiac.jit
def product(a, b, out, K: tl.constexpr):
    i, k = tl.arange(0, 16), tl.arange(0, K)
    result = tl.dot(tl.load(a + i[:, None] * K + k), tl.load(b + k[:, None] * 16 + i))
    tl.store(out + tl.program_id(0) * 256 + i[:, None] * 16 + i, result)


@mtiac.jit
def waves(x, ROUNDS: tl.constexpr, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    value = tl.load(x + i)
    for _ in tl.static_range(ROUNDS):
        value = tl.sin(value)
    tl.store(x + i, value)


@mtiac.jit
def centre(x, N: tl.constexpr):
    value = tl.load(x + tl.arange(0, N))
    tl.store(x + tl.arange(0, N), value - tl.max(value))


@mtiac.jit
def chase(links, hops):
    at = 0
    for _ in range(hops * (tl.program_id(0) % 8 < 7) + 1):
        at = tl.load(links + at)
    tl.store(links + 1 + tl.program_id(0), at)


def floats(count):
    return np.zeros(count, np.float32)


@pytest.mark.parametrize("stride", [1, 16])
def test_a_byte_counts_once_however_much_traffic_it_causes(profiled, stride):
    add_row[(64,)](floats(64 * 128 * stride), floats(128), floats(10**6), stride, 128)
    kernel = profiled()
    assert kernel.compulsory == {"sram": 4 * (2 * 64 * 128 + 128), "dram": 0}
    assert kernel.traffic["sram"] >= 4 * 3 * 64 * 128
    assert kernel.roofline == kernel.compulsory["sram"] / 2000


def test_aliased_arguments_count_once_for_reading_and_once_for_writing(profiled):
    x = floats(1024)
    add_row[(1,)](x, x[64:], x, 1, 128)
    assert profiled().compulsory["sram"] == 4 * (192 + 128)


def test_the_cores_own_accesses_count(profiled):
    pick[(3,)](floats(1000), np.arange(64, dtype=np.int32) % 5 * 100, floats(65), 64, dram=["table"])
    assert profiled().compulsory == {"sram": 4 * (64 + 64 + 2), "dram": 4 * 5}


def test_writes_to_dram_that_fit_in_the_cache_need_no_dram_bandwidth(profiled):
    add_row[(4,)](floats(512), floats(128), floats(512), 1, 128, dram=["x", "out"])
    assert profiled().compulsory == {"sram": 4 * (128 + 512), "dram": 4 * 512}


@pytest.mark.parametrize(("dtype", "result", "rate"), [(np.float16, np.float32, 1024), (np.int8, np.int32, 2048)])
def test_products_count_without_the_padding_to_tiles(profiled, dtype, result, rate):
    factor = np.ones(16 * 64, dtype)
    product[(2,)](factor, factor.copy(), np.zeros(512, result), 64)
    kernel = profiled()
    assert kernel.macs == 2 * 16 * 16 * 64
    assert kernel.least["dpe"] == kernel.macs / (64 * rate)


def test_spills_are_traffic_and_not_work(profiled):
    run = centre[(1,)](floats(2**17), 2**17, stream_blocks=False)
    assert run.executable.metadata.spill_bytes
    assert profiled().compulsory["sram"] == 2 * 2**19 < profiled().traffic["sram"]


def test_a_tile_has_only_its_own_dpes(profiled):
    factor = np.ones(16 * 64, np.float16)
    product[(2,)](factor, factor.copy(), floats(512), 64, tile_height=1, tile_width=2, base_pe=9)
    assert profiled().least["dpe"] == 16 * 16 * 64 / 1024


def test_the_roofline_is_the_same_under_any_options(profiled):
    options = [{}, {"pipeline": 0, "use_dual_core": 0, "pid_mapping": "zigzag"}]
    reports = [add_row[(200,)](floats(12800), floats(64), floats(12800), 1, 64, **each).report for each in options]
    assert reports[0].work == reports[1].work and reports[0].cycles != reports[1].cycles
    assert profiled().roofline == pytest.approx(2 * reports[0].work.bytes["sram"] / 2000)


LINE = r"test_profile\.py:\d+"
BOTTLENECKS = {
    r"The fixed cost of launching is the limit": lambda: waves[(1,)](floats(64), 1, 64),
    r"SRAM bandwidth is the limit: \d+% of it is in use\.": lambda: waves[(256,)](floats(2**20), 1, 4096),
    r"SRAM .* times the compulsory": lambda: add_row[(64,)](floats(2**20), floats(2048), floats(2**17), 8, 2048),
    r"DRAM bandwidth is the limit": lambda: waves[(64,)](floats(2**18), 1, 4096, dram="x"),
    rf"The SE is the real limit.* busy for [789]\d% .* at {LINE}": lambda: waves[(64,)](floats(2**18), 64, 4096),
    r"Idle PEs are the limit.* only 2 of the 64": lambda: waves[(2,)](floats(8192), 64, 4096),
    rf"Waiting is the limit.* waits for memory .* at {LINE}": lambda: chase[(64,)](np.zeros(65, np.int32), 50),
}


@pytest.mark.parametrize("sentence", BOTTLENECKS)
def test_the_bottleneck_is_named(profiled, sentence):
    report = BOTTLENECKS[sentence]().report
    kernel = profiled()
    assert re.match(sentence, bottleneck_of(kernel).cause)
    assert 0 < kernel.roofline_share < 1
    for unit, cycles in kernel.longest["timeline"]["busy_by_pe"].items():
        assert sum(cycles) == pytest.approx(report.busy.get(unit, kernel.units[unit]["busy"]), abs=64)


@mtiac.jit
def add_tiles(out, ROUNDS: tl.constexpr):
    places = tl.arange(0, 32)[:, None] * 4096 + tl.arange(0, 32)
    for _ in range(ROUNDS):
        tl.atomic_add(out + places, 1.0)


@mtiac.jit
def scatter(out, picks):
    tl.atomic_add(out + tl.load(picks + tl.arange(0, 64)) + tl.program_id(0), 1.0)


@mtiac.jit
def uneven(x, per_program, least):
    i, value = tl.arange(0, 1024), tl.zeros([1024], tl.float32)
    for _ in range(tl.where(tl.program_id(0) < least, 0, tl.program_id(0) * per_program)):
        value = tl.sin(value + 1)
    tl.store(x + tl.program_id(0) * 1024 + i, value)


ATOMICS = rf"The atomics are the limit.* at {LINE}"
ONE_ROW = {"tile_height": 1, "tile_width": 8}
# A launch, its cause and its cure.
CURES = [
    (lambda: add_tiles[(64,)](floats(2**17), 2), ATOMICS, "Update each element fewer times"),
    (lambda: scatter[(64,)](floats(2**17), np.arange(64) * 999, merge_programs=False), ATOMICS, "Update whole rows"),
    (lambda: waves[(256,)](floats(2**20), 1, 4096), "SRAM", "Only narrower types"),
    (lambda: waves[(2,)](floats(8192), 64, 4096), "Idle", "Use more and smaller programs"),
    (lambda: uneven[(16,)](floats(2**14), 9, 11, pid_mapping="round_robin", **ONE_ROW), "Idle", "Try -O pid_mapping"),
    (lambda: uneven[(16,)](floats(2**14), 9, 11, pid_mapping="zigzag", **ONE_ROW), "Idle", "Cut the longest"),
    (lambda: uneven[(8,)](floats(2**14), 9, 3, pid_mapping="round_robin", **ONE_ROW), "Idle", "Cut the longest"),
    (lambda: chase[(64,)](np.zeros(65, np.int32), 50), "Waiting", "Load the scalars"),
]


@pytest.mark.parametrize(("launch", "cause", "cure"), CURES)
def test_the_cure_follows_from_the_cause(profiled, launch, cause, cure):
    launch()
    found = bottleneck_of(profiled())
    assert re.match(cause, found.cause) and re.match(cure, found.cure)


def test_the_cures_go_by_words_that_the_compiler_says():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(remarks.__file__).parent.rglob("*.py"))
    phrases = {phrase for table in (cures._ATOMICS, *cures._BY_UNIT.values()) for phrase in table}
    assert [each for each in phrases if each not in source.replace("{what}", "load")] == []


@pytest.mark.parametrize("is_cached", [False, True])
def test_a_costly_line_has_its_remark_in_the_text_the_page_and_the_report(profiled, is_cached):
    if is_cached:
        mtiac.jit(add_tiles.fn).warmup(floats(2**17), 1, grid=(64,))
    mtiac.jit(add_tiles.fn)[(64,)](floats(2**17), 1)
    kernel, remark = profiled(), "DMA under a lock for each 32 x 32 elements"
    assert re.search(rf"tl\.atomic_add.*(\n {{10}}.*)*\n +\^ atomic: .*{remark}\n", profile_text([kernel]))
    assert re.search(rf'1\.0\)</code><div class="remark">atomic: [^<]*{remark}</div>', profile_page([kernel]))
    costliest = max(kernel.longest["profile"], key=lambda each: each["stalls"].get("atomic", 0))
    assert [remark in each for each in costliest["remarks"]] == [True]


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(1, 10**5)), min_size=1, max_size=10))
def test_the_timeline_puts_each_cycle_in_its_bin(spans):
    recorder, busy = Heap(engine.library()).call(new_recorder, 1), np.zeros(2**21, int)
    for start, length in spans:
        recorder.add(0, TRACKS.index("se"), True, start, start + length)
        busy[start : start + length] += 1
    timeline = recorder.finish(max(map(sum, spans)))
    bins = timeline.busy["se"]
    assert len(bins) <= 256 and sum(bins) == busy.sum()
    assert bins == busy.reshape(-1, timeline.bin_cycles).sum(1)[: len(bins)].tolist()


SCRIPT = """
import numpy as np, triton, triton.language as tl

@triton.jit
def double(x):
    i, live = tl.program_id(0) * 1000 + tl.arange(0, 1024), tl.arange(0, 1024) < 1000
    tl.store(x + i, tl.load(x + i, live) * 2, live)

if __name__ == "__main__":
    for _ in range(2):
        double[(64,)](np.ones(64000, np.float32))
    raise SystemExit(3)
"""


def command(folder, *arguments):
    return subprocess.run([sys.executable, "-m", "mtiac", *arguments], cwd=folder, capture_output=True, text=True)


def test_the_command_profiles_a_program_that_then_fails(tmp_path):
    (tmp_path / "k.py").write_text(
        SCRIPT.replace("store(x + i, ", "store(x + i,\n        ").replace("* 2,", "* 2,#\x1b[2J\n")
    )
    done = command(tmp_path, "profile", "--report", "report.json", "k.py")
    cycles = sum(launch["cycles"] for launch in json.loads((tmp_path / "report.json").read_text())["launches"])
    assert done.returncode == 3
    assert done.stdout.splitlines()[:2] == [
        f"double: 2 launches, {cycles:,} cycles",
        f"  {512 / cycles:.1%} of the roofline, which is 512 cycles for 1,024,000 compulsory bytes of SRAM.",
    ]
    assert re.search(r"^  dma_in +125 ", done.stdout, re.MULTILINE)  # 2 x 4000 bytes, at 64 a cycle
    assert re.search(r"^  k\.py:8 +dma_in +125 .* tl\.load", done.stdout, re.MULTILINE)
    assert "* 2,#?[2J" in done.stdout  # and not the escape code


def test_a_saved_elf_is_profiled_without_its_source(tmp_path):
    (tmp_path / "k.py").write_text(SCRIPT)
    np.save(tmp_path / "x.npy", np.ones(2000, np.float32))
    command(tmp_path, "compile", "k.py", "--signature", "*fp32")
    (tmp_path / "k.py").unlink()
    done = command(tmp_path, "sim", "k.elf", "--grid", "2", "--profile", "x.npy")
    assert "16,000 compulsory bytes" in done.stdout and "k.py:7" in done.stdout
    assert (np.load(tmp_path / "x.npy") == 2).all()


@pytest.mark.parametrize(("page", "problem"), [("none/page.html", "there is no folder"), ("k.py", "program to run")])
def test_a_page_that_must_not_be_written_is_refused_before_the_run(tmp_path, page, problem):
    (tmp_path / "k.py").write_text("print('ran')")
    done = command(tmp_path, "profile", "--html", page, "k.py")
    assert (done.returncode, done.stdout) == (1, "") and problem in done.stderr


def test_a_program_without_launches(tmp_path):
    (tmp_path / "k.py").write_text("")
    assert "nothing to profile" in command(tmp_path, "profile", "--html", "page.html", "k.py").stdout
    assert "nothing to profile" in (tmp_path / "page.html").read_text()
