"""Launches on a device share its memories. The machine's SRAM is 1 MiB here, in steps of an eighth."""

import gc
import weakref

import numpy as np
import pytest

import mtiac
import mtiac.language as tl

KIB = 1024
SMALL = f"sram.bytes = {1024 * KIB}\nsram.scratch_step = {128 * KIB}\nchip.rows = 2\nchip.columns = 2\n"


@mtiac.jit
def walk(x, sink, WRITES: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    if WRITES:
        tl.store(x + at, 1.0)
    else:
        tl.store(sink + tl.program_id(0) % 2, tl.sum(tl.load(x + at)))


@pytest.fixture(autouse=True)
def _small(use_settings):
    use_settings(SMALL)


def floats(kib):
    return np.ones(kib * KIB // 4, np.float32)


def run(x, writes=False, **keywords):
    return walk[(len(x) // 1024,)](x, SINK, writes, **keywords).report


def dram(x, writes=False, **keywords):
    """In KiB, which leaves out the sink's line."""
    return run(x, writes, **keywords).bytes["dram"] // KIB


SINK = np.zeros(2, np.float32)


def test_a_second_launch_finds_its_array_in_the_cache_and_the_clock_adds_up():
    x = floats(256)
    with mtiac.Device() as device:
        cold, warm = run(x), run(x[: len(x) // 2])
    assert (cold.bytes["dram"] // KIB, warm.bytes["dram"]) == (256, 0)
    assert device.cycles == cold.cycles + warm.cycles
    assert dram(x) == 0 and dram(x, dram="x") == dram(x, dram="x") == 256  # a bare launch is as it was
    with mtiac.Device():
        assert dram(x) == 256
    with device:
        assert dram(x) == 0


def test_nothing_evicts_scratch_and_it_takes_whole_steps_from_the_cache():
    kept, other = floats(516), floats(500)
    with mtiac.Device() as device:
        assert device.place(kept, "sram") is kept
        assert dram(kept) == 0 and dram(other) == 500
        assert dram(other) > 500 - 384 and dram(kept) == 0  # 384 KiB of cache are left
        device.place(kept, "dram")
        assert dram(kept) == 516


def test_a_view_places_only_its_own_bytes():
    x = floats(256)
    with mtiac.Device() as device:
        device.place(x[len(x) // 4 : len(x) // 2], "sram")
        assert dram(x) == 192


@pytest.mark.parametrize(("kib", "least", "most"), [(1020, 0, 0), (1040, 16, 130), (1120, 96, 450), (1600, 1590, 1600)])
def test_a_loop_over_more_than_fits_misses_by_degrees(kib, least, most):
    x = floats(kib)
    with mtiac.Device():
        run(x), run(x)
        assert least <= dram(x) <= most


@pytest.mark.parametrize(("freed", "written_back"), [(False, 512), (True, 0)])
def test_dirty_lines_are_written_back_unless_their_array_is_freed(freed, written_back):
    written, read = floats(512), floats(2048)
    gc.disable()  # a launch must leave nothing that keeps the array alive
    try:
        with mtiac.Device():
            assert dram(written, writes=True) == 0
            if freed:
                alive, written = weakref.ref(written), None
                assert not alive()
            assert dram(read) == 2048 + written_back
    finally:
        gc.enable()


def test_dirty_lines_make_way_for_scratch_at_a_cost():
    written, kept = floats(768), floats(1024)
    with mtiac.Device() as device:
        run(written, writes=True)
        device.place(kept, "sram")
        report = run(kept[:1024])
    assert report.bytes["dram"] // KIB == 768 and report.cycles > 768 * KIB / 151.7


def test_a_new_array_at_a_freed_ones_address_is_cold():
    memory = bytearray(64 * KIB)
    with mtiac.Device():
        assert [dram(np.frombuffer(memory, np.float32)) for _ in range(2)] == [64, 64]


def test_what_the_host_writes_leaves_the_cache():
    x = pytest.importorskip("torch").ones(16 * KIB)
    with mtiac.Device():
        assert [dram(x), dram(x.view(-1)), dram(x.numpy())] == [64, 0, 0]
        x[5] = 2
        assert [dram(x), dram(x)] == [64, 0]


def test_failures_and_trials_leave_it_as_it_was():
    x = floats(64)
    tuned = mtiac.autotune([mtiac.Config({"WRITES": False}), mtiac.Config({"WRITES": True})], [])(walk)
    with mtiac.Device() as device:
        with pytest.raises(mtiac.SimulationError):
            walk[(17,)](x, SINK, False)
        assert device.cycles == 0 and dram(x) == 64
        before, report = device.cycles, tuned[(16,)](floats(64), SINK).report
        assert device.cycles == before + report.cycles


def test_timing_only_and_the_profile_change_nothing():
    def reports(**keywords):
        with mtiac.Device():
            return [walk[(280,)](x, sink, False, **keywords).report for _ in range(2)]

    x, sink = floats(1120), SINK.copy()
    plain, profiled = reports(), reports(profile=True)
    assert [each.cycles for each in plain] == [each.cycles for each in profiled]
    assert profiled[1].work.bytes["dram"] <= plain[1].bytes["dram"]  # or it would beat its roofline
    assert reports(timing_only=True) == plain


def test_the_flag_puts_every_launch_on_one(use_settings):
    use_settings(SMALL, device=True)
    x = floats(64)
    assert [dram(x), dram(x)] == [64, 0]


def test_mistakes(use_settings):
    device = mtiac.Device()
    with pytest.raises(mtiac.LaunchError, match='"sram" or in "dram", not in \'cache\''):
        device.place(SINK, "cache")
    with pytest.raises(mtiac.LaunchError, match="not a list"):
        device.place([1], "sram")
    with pytest.raises(mtiac.LaunchError, match="only 1,048,576 of the device's SRAM are free"):
        device.place(floats(1028), "sram")
    use_settings(f"{SMALL}dram.bytes = {100 * KIB}")
    with device, pytest.raises(mtiac.LaunchError, match="another machine"):
        run(floats(4))
    first, second = floats(64), floats(64)
    with mtiac.Device(), pytest.raises(mtiac.LaunchError, match=r"'x' is in an array of 65,536 bytes.*DRAM"):
        run(first), run(second)


@mtiac.jit
def follow(table, sink):
    x = tl.load(table).to(tl.pointer_type(tl.float32))
    tl.store(sink, tl.sum(tl.load(x + tl.arange(0, 16384))))


def test_an_array_that_is_reached_by_its_address_is_cached_too():
    x = floats(64)
    table = np.array([mtiac.register(x)])
    with mtiac.Device():
        assert follow[(1,)](table, SINK).report.bytes["dram"] // KIB == 64 and dram(x) == 0


@mtiac.jit
def reverse(x):
    at = tl.arange(0, 65536)
    tl.store(x + 65535 - at, tl.load(x + at) * tl.max(tl.load(x + at)))


@pytest.mark.parametrize("placed", [256, 1024])
def test_spilled_blocks_take_scratch_while_there_is_room(use_settings, placed):
    use_settings(f"{SMALL}local.bytes = {128 * KIB}")
    x = np.arange(placed * KIB // 4, dtype=np.float32) % 2
    with mtiac.Device() as device:
        run = reverse[(1,)](device.place(x, "sram"), tile_height=1, tile_width=1)
    assert run.executable.metadata.spill_bytes and bool(run.report.bytes["dram"]) == (placed == 1024)
    assert x[:2].tolist() == [1, 0]
