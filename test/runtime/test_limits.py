"""Each limit of docs/limits.md is the code's, and is refused at once when it is passed."""

from pathlib import Path

import numpy as np
import pytest

import mtiac
from mtiac.frontend import emitter, expressions, kernel
from mtiac.runtime.launching.executable import MAX_GRID
from mtiac.sim import interface

PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
OUT = np.zeros(1, np.float32)


def test_the_page_has_the_codes_numbers():
    in_kernels = emitter.MAX_OPERATIONS, expressions.MAX_MEMBERS, kernel.MAX_CALL_DEPTH, kernel.MAX_RECURSIVE_CALLS
    for limit in (*in_kernels, MAX_GRID, interface.Settings.cycle_limit):
        assert f"| {limit:,}" in PAGE


def test_the_largest_block_runs_and_the_next_is_refused(define):
    double = define("i = tl.arange(0, N)\ntl.store(x + i, tl.load(x + i) * 2)", "x", "N: tl.constexpr")
    x = np.arange(2**20, dtype=np.float32)
    double[(1,)](x, 2**20, tile_height=1, tile_width=1)
    np.testing.assert_array_equal(x, 2 * np.arange(2**20))
    with pytest.raises(mtiac.CompileError, match="more than 1048576 elements"):
        double[(1,)](x, 2**21)


def test_endless_unrolling(define):
    with pytest.raises(mtiac.CompileError, match=r"(?s)more than 200000 operations.*hint: use `range`"):
        define("for i in tl.static_range(10**12):\n    tl.store(out, i)", "out")[(1,)](OUT)


def test_a_loop_far_over_the_limit_is_refused_long_before_it_gets_there(define, monkeypatch, capsys):
    monkeypatch.setattr(emitter, "MAX_OPERATIONS", 2000)
    body = "for i in tl.static_range(500):\n    for j in tl.static_range(5):\n        tl.static_print(out + i + j)"
    with pytest.raises(mtiac.CompileError, match="more than 2000 operations"):
        define(body, "out")[(1,)](OUT)
    assert len(capsys.readouterr().out.splitlines()) == 16 * 5


@pytest.mark.parametrize(
    ("inner", "stores"), [("22 - i", 253), ("200 if i == 0 else 0", 200)], ids=["a triangle", "one long iteration"]
)
def test_a_loop_that_only_starts_dear_is_not(define, monkeypatch, inner, stores):
    monkeypatch.setattr(emitter, "MAX_OPERATIONS", 1100)
    body = f"for i in tl.static_range(22):\n    for j in tl.static_range({inner}):\n        n += 3\ntl.store(out, n)"
    out = np.zeros(1, np.int32)
    define(body, "out", "n")[(1,)](out, 0)
    assert out[0] == 3 * stores


@pytest.mark.parametrize("doubled", ["(t, t)", "t + t", "[t for _ in (0, 1)]", "Pair(t, t)"])
def test_a_tuple_that_doubles(define, monkeypatch, doubled):
    monkeypatch.setattr(expressions, "MAX_MEMBERS", 2000)
    helpers = "import collections\nPair = collections.namedtuple('Pair', 'a b')"
    kernel = define(f"t = (out,)\nfor _ in tl.static_range(60):\n    t = {doubled}", "out", helpers=helpers)
    with pytest.raises(mtiac.CompileError, match="may hold 2000 values"):
        kernel[(1,)](OUT)


def test_a_recursion_that_branches(define, monkeypatch):
    monkeypatch.setattr(kernel, "MAX_RECURSIVE_CALLS", 30)
    tree = define("if N:\n    kernel(out, N - 1)\n    kernel(out, N - 1)", "out", "N: tl.constexpr")
    tree[(1,)](OUT, 4)
    with pytest.raises(mtiac.CompileError, match="more than 30 recursive calls"):
        tree[(1,)](OUT, 40)


def test_endless_recursion(define):
    with pytest.raises(mtiac.CompileError, match="nested more than 100 deep"):
        define("kernel(out + 1)", "out")[(1,)](OUT)


def test_a_mistake_at_the_end_of_many_calls_is_still_short(define):
    deep = define("if N:\n    kernel(out, N - 1)\nelse:\n    absent()", "out", "N: tl.constexpr")
    with pytest.raises(mtiac.CompileError, match="and through 92 more calls") as caught:
        deep[(1,)](OUT, 99)
    assert len(str(caught.value).splitlines()) < 30


@pytest.fixture(scope="module")
def put(define):
    return define("tl.store(out, 1)", "out")


@pytest.mark.parametrize(
    ("grid", "cycle_limit"), [((MAX_GRID,), None), ((2**15, 2**15), 5000), ((2**30, 2**30, 16), 2**70)]
)
def test_too_many_programs(put, grid, cycle_limit):
    with pytest.raises(mtiac.LaunchError, match="programs, and a launch may have"):
        put[grid](OUT, cycle_limit=cycle_limit)


def test_an_array_beyond_dram(put):
    with pytest.raises(mtiac.LaunchError, match=r"'out' spans 274,877,906,944 bytes.*DRAM"):
        put[(1,)](np.lib.stride_tricks.as_strided(OUT, (2**36,), (4,)))


def test_a_machine_beyond_the_host(put, use_settings, monkeypatch):
    monkeypatch.setattr("mtiac.sim.launch._host_bytes", lambda: 2**30)
    use_settings(machine="chip.rows = 64\nchip.columns = 64")
    with pytest.raises(mtiac.LaunchError, match=r"4,096 PEs take 1\.6 GiB"):
        put[(1,)](OUT)
