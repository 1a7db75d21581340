"""A timing-only launch has a full one's cycles, and what it skipped is never taken for a value."""

import gc
import json
import mmap
import warnings

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.runtime.arguments.uncomputed import any_marked
from mtiac.sim import launch

N = 64


@mtiac.jit
def double(x, out):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(out + at, tl.load(x + at) * 2)


@mtiac.jit
def argmax(x, out):
    tl.store(out + tl.program_id(0), tl.argmax(tl.load(x + tl.arange(0, 64)), 0))


@mtiac.jit
def gather(table, index, out):
    tl.store(out + tl.arange(0, 64), tl.load(table + tl.load(index) + tl.arange(0, 64)))


@mtiac.jit
def halve(x, out):
    tl.device_print("before", 1)
    value = tl.load(x)
    while value > 1:
        value *= 0.5
    tl.store(out, value)


def floats(size=N):
    return np.linspace(100, 1, size, dtype=np.float32)


def steered_at(kernel, line):
    return pytest.raises(mtiac.SimulationError, match=f"{__file__}:{kernel.line + line}:.*was not computed")


@pytest.fixture(autouse=True)
def _no_marks_outlive_their_arrays():
    yield
    gc.collect()
    assert not any_marked()


def test_floats_are_neither_read_nor_written():
    unreadable = np.frombuffer(mmap.mmap(-1, 4 * 100 * N, prot=0), np.float32)
    out = np.zeros(100 * N, np.float32)
    timed = double[(100,)](unreadable, out, timing_only=True).report
    assert not out.any() and not timed.computed
    full = double[(100,)](floats(100 * N), out).report
    assert timed == full and full.computed and (out == 2 * floats(100 * N)).all()


@pytest.mark.parametrize("type_", [np.float32, np.float16])
def test_the_compiler_adds_no_branch_on_data_to_a_softmax(workload_kernels, type_):
    x = floats().astype(type_)
    timed, full = (
        workload_kernels.softmax[(1,)](x, x.copy(), N, N - 1, N, timing_only=each).report for each in (True, False)
    )
    assert timed == full and not timed.computed


def test_integers_are_computed():
    out = np.zeros(N, np.int32)
    assert double[(1,)](np.arange(N, dtype=np.int32), out, timing_only=True).report.computed
    assert (out == 2 * np.arange(N)).all()


@pytest.mark.parametrize("traced", [False, True])
def test_a_launch_that_floats_steer_runs_in_full_and_is_seen_once(capsys, use_settings, tmp_path, traced):
    out = np.zeros(1, np.float32)
    full = halve[(1,)](floats(), out.copy()).report
    printed = capsys.readouterr().out
    use_settings(trace_file=str(tmp_path / "trace.json") if traced else None)
    timed = halve[(1,)](floats(), out, timing_only=True).report
    assert timed == full and timed.computed and out[0] == 100 / 128
    assert capsys.readouterr().out == printed
    if traced:
        (trace,) = tmp_path.glob("trace*.json")
        assert [each["name"] for each in json.loads(trace.read_text())["traceEvents"]].count("halve") == 1


def test_a_skipped_float_may_not_steer_a_later_launch():
    x, out = floats(), np.zeros(1, np.float32)
    double[(1,)](floats(), x, timing_only=True)
    with steered_at(halve, 3) as error:
        halve[(1,)](x[5:], out, timing_only=True)
    assert "`x`" in error.value.__notes__[0] and not out.any()
    del error


@pytest.mark.parametrize("timing_only", [False, True])
def test_a_skipped_integer_stays_marked_until_it_is_computed(timing_only):
    index, copy, out = np.zeros(N, np.int32), np.zeros(N, np.int32), np.zeros(N, np.float32)
    argmax[(1,)](floats(), index, timing_only=True)
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        assert not double[(1,)](index, copy, timing_only=timing_only).report.computed
    assert ["`x`" in str(each.message) for each in heard] == [True] * (not timing_only)
    for marked in (index, copy):
        with steered_at(gather, 1):
            gather[(1,)](floats(2 * N), marked, out, timing_only=timing_only)
    gather[(1,)](floats(2 * N), index[4:], out, timing_only=timing_only)
    argmax[(1,)](floats(), index)
    assert gather[(1,)](floats(2 * N), index, out).report.computed and (out == floats(2 * N)[:N]).all()


def test_an_array_reached_by_address_is_skipped_and_marked(define):
    kernel = define("tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 3.0)", "table")
    far = np.zeros(1, np.float32)
    kernel[(1,)](np.array([mtiac.register(far)]), timing_only=True)
    with steered_at(halve, 3):
        halve[(1,)](far, floats())
    assert far[0] == 0


def test_trials_are_timing_only_and_mark_nothing(monkeypatch):
    def simulate(*arguments, real=launch.simulate):
        modes.append(arguments[5].timing_only)
        return real(*arguments)

    modes, out = [], np.zeros(N, np.float32)
    monkeypatch.setattr(launch, "simulate", simulate)
    configs = [mtiac.Config({"tile_width": width}) for width in (1, 2)]
    mtiac.autotune(configs, [])(double)[(1,)](floats(), out)
    assert modes == [True, True, False] and not any_marked() and (out == 2 * floats()).all()
