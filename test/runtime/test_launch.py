"""Grids, keywords, the cache, memory reached by address, and what a failed launch leaves behind."""

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.sim import launch as simulator

SCALE = tl.constexpr(2)


@mtiac.jit
def double(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, mask=i < n) * SCALE, mask=i < n)


@mtiac.jit
def fill_through(table, value):
    target = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(target + tl.arange(0, 16), value)


@pytest.fixture
def x():
    return np.arange(1000, dtype=np.float32)


def test_a_launch_gives_its_report_and_every_stage(x):
    out = np.zeros_like(x)
    run = double[lambda meta: (mtiac.cdiv(meta["n"], meta["BLOCK"]),)](x, out, n=1000, BLOCK=128, num_warps=8)
    np.testing.assert_array_equal(out, 2 * x)
    assert (run.report.kernel, run.report.grid) == ("double", (8, 1, 1))
    assert run.report.cycles > run.machine.chip.launch_cycles
    marks = {"tt": "tt.load", "mtia": "mtia.", "c": "mtia_issue(", "llvm": "store volatile", "asm": "\tsd\t"}
    assert {stage: marks[stage] in text for stage, text in run.asm.items()} == dict.fromkeys(marks, True)


@pytest.mark.parametrize("grid", [(0,), (3, 0), [1, 1, 0]])
def test_an_empty_grid_runs_nothing(x, grid):
    out = np.zeros_like(x)
    assert double[grid](x, out, 1000, 128).report.cycles == 0
    assert not out.any()


@pytest.mark.parametrize("grid", [8, (), (1, 1, 1, 1), (2.0,), (-1,), (2**31,), None])
def test_a_bad_grid_is_refused(x, grid):
    with pytest.raises(mtiac.LaunchError, match="grid"):
        double[grid](x, x, 1000, 128)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "missing a required argument: 'BLOCK'"),
        ({"BLOCK": 8, "warmup": 3}, "`warmup` cannot be a launch's keyword"),
        ({"BLOK": 8}, "did you mean `BLOCK`"),
        ({"BLOCK": 8, "pid_mapping": "spiral"}, "pid_mapping must be one of"),
        ({"BLOCK": 8, "dram": ["n"]}, "dram names `n`"),
        ({"BLOCK": 8, "dram": True}, "dram takes the names"),
        ({"BLOCK": np.zeros(2)}, "`BLOCK` is an array"),
    ],
)
def test_bad_keywords_are_refused(x, keywords, message):
    with pytest.raises(mtiac.MtiacError, match=message):
        double[(1,)](x, x, 1000, **keywords)


def test_arguments_go_to_dram_on_request(x):
    near, far = (double[(8,)](x, x.copy(), 1000, 128, dram=names).report for names in ([], ["x"]))
    assert near.bytes["dram"] == 0 and far.bytes["dram"] >= x.nbytes and far.cycles > near.cycles


def test_code_is_shared_only_by_launches_that_it_suits(x):
    def code(source=x, n=1000, **keywords):
        return double.warmup(source, out, n, 128, grid=(8,), **keywords).asm

    out = np.zeros_like(x)
    assert code() is code(x.copy(), 999, num_warps=2, num_stages=7)
    others = [code(n=992), code(n=1), code(n=2**40 + 1), code(x[1:]), code(out), code(x.astype("f2")), code(pipeline=0)]
    assert len({id(each) for each in [code(), *others]}) == 8


def test_do_not_specialize(x):
    general = mtiac.jit(double.fn, do_not_specialize=["n"], do_not_specialize_on_alignment=[0])
    out = np.zeros_like(x)
    assert len({id(general.warmup(x[n % 2 :], out, n, 128, grid=(8,)).asm) for n in (1, 16, 17)}) == 1


def test_constants_that_python_calls_equal_are_kept_apart():
    @mtiac.jit
    def put(out, VALUE: tl.constexpr):
        tl.store(out, VALUE + 16777217)

    out = np.zeros(1)
    put[(1,)](out, 0)
    assert out[0] == 16777217
    assert put.warmup(out, 0, grid=(1,)).asm is not put.warmup(out, 0.0, grid=(1,)).asm


def test_a_changed_global_gives_new_code(x, monkeypatch):
    out = np.zeros_like(x)
    double[(8,)](x, out, 1000, 128)
    monkeypatch.setitem(globals(), "SCALE", tl.constexpr(5))
    double[(8,)](x, out, 1000, 128)
    np.testing.assert_array_equal(out, 5 * x)


def test_a_warmed_up_kernel_launches_with_or_without_its_constants(x):
    out = np.zeros_like(x)
    kernel = double.warmup(x, out, 992, BLOCK=128, grid=(1,))
    assert kernel.report is None and not out.any() and 0 < kernel.metadata.shared <= kernel.machine.local.bytes
    kernel[(8, 1, 1)](x, out, 992, 128)
    kernel[(8, 1, 1)](out, out, 1000)  # neither distinct arrays nor a multiple of 16
    np.testing.assert_array_equal(out, 4 * x * (x < 992))


def test_a_failed_launch_leaves_the_arrays_as_they_were():
    x, out = np.ones(64 * 1024, np.float32), np.full(64 * 1024 - 1, 7, np.float32)
    with pytest.raises(mtiac.SimulationError, match=r"test_launch.py:\d+.*out"):
        double[(512,)](x, out, x.size, 128)
    assert (out == 7).all()


def test_also_an_input_that_it_strayed_into(define):
    out, x = np.ones((2, 16), np.float32)
    with pytest.raises(mtiac.SimulationError, match="out of bounds"):
        define("for i in range(n):\n    tl.store(out + i, tl.load(x) + 1)", "x", "out", "n")[(1,)](x, out, 99)
    assert (x == 1).all() and (out == 1).all()


def test_so_does_an_interrupted_one(x, monkeypatch):
    def interrupted(*args):
        simulate(*args)
        assert out.any()
        raise KeyboardInterrupt

    out, simulate = np.zeros_like(x), simulator.simulate
    monkeypatch.setattr(simulator, "simulate", interrupted)
    with pytest.raises(KeyboardInterrupt):
        double[(8,)](x, out, 1000, 128)
    assert not out.any()


def test_a_registered_array_is_reached_by_its_address():
    known, unknown = np.zeros(16, np.float32), np.zeros(16, np.float32)
    table = np.array([mtiac.register(known), unknown.ctypes.data], np.int64)
    fill_through[(1,)](table, 3.0)
    assert known.tolist() == [3] * 16
    with pytest.raises(mtiac.SimulationError):
        fill_through[(2,)](table, 4.0)
    assert known.tolist() == [3] * 16 and not unknown.any()


def test_live_torch_tensors_are_found_by_address():
    torch = pytest.importorskip("torch", reason="needs PyTorch")
    targets = [torch.zeros(16), torch.zeros(32)[16:]]
    lazy = torch.nn.UninitializedParameter()  # which has no storage to look at
    fill_through[(2,)](torch.tensor([each.data_ptr() for each in targets]), 3.0)
    del lazy
    assert [each.tolist() for each in targets] == [[3] * 16] * 2


def test_a_saved_elf_runs_without_its_source_and_checks_what_it_assumes(x, tmp_path):
    out = np.zeros_like(x)
    (tmp_path / "double.elf").write_bytes(double.warmup(x, out, 992, 128, grid=(8,)).elf)
    launch = mtiac.load(tmp_path / "double.elf")[(8,)]
    assert launch(x, out, n=512).cycles > 0
    np.testing.assert_array_equal(out, 2 * x * (x < 512))
    for arguments, message in [
        ((x, out, 100), "`n` is 100, not a multiple of 16"),
        ((x[1:], out, 16), "`x` starts at an address that is not a multiple of 16"),
        ((x, x[4:], 16), "`out` overlaps `x`"),
        ((x.astype("f2"), out, 16), r"`x` holds fp16, and the kernel was compiled for \*fp32"),
        ((x, 64, 16), "`out` is of type int"),
        ((x, out, x), "`n` is an array"),
        ((x, out), r"double takes \(x: \*fp32, out: \*fp32, n: i32\)"),
    ]:
        with pytest.raises(mtiac.LaunchError, match=message):
            launch(*arguments)


def test_a_kernel_may_walk_from_one_view_of_an_array_into_another(define):
    body = """
        i = tl.arange(0, 64)
        for row in range(rows):
            tl.store(second + row * 64 + i, tl.load(first + row * 64 + i) + 1)
    """
    table = np.zeros((6, 64), np.float32)
    define(body, "first", "second", "rows")[(1,)](table[0], table[1:], 5)
    np.testing.assert_array_equal(table[:, 0], range(6))


def test_a_kernel_of_real_tritons_is_accepted(x):
    triton = pytest.importorskip("triton", reason="needs Triton")
    out = np.zeros_like(x)
    mtiac.jit(triton.jit(double.fn))[(8,)](x, out, 1000, 128)
    np.testing.assert_array_equal(out, 2 * x)


def test_do_bench_gives_the_simulated_time_of_one_call(x, capsys):
    reports = []
    time = mtiac.do_bench(lambda: reports.extend(double[(8,)](x, x, 1000, 128).report for _ in range(2)))
    assert len(reports) == 2 and time == pytest.approx(2 * reports[0].cycles / 1.35e6)
    assert np.isnan(mtiac.do_bench(lambda: None, quantiles=[0.5, 0.2, 0.8])).tolist() == [True] * 3
    assert "launched no kernel" in capsys.readouterr().err


def test_host_arithmetic():
    assert [mtiac.next_power_of_2(n) for n in (0, 1, 2, 3, 1024, 1025)] == [0, 1, 2, 4, 1024, 2048]
    assert [mtiac.cdiv(n, 4) for n in (0, 1, 4, 5)] == [0, 1, 1, 2]


def test_a_launch_may_set_the_simulators_own_options(x):
    def launch(**keywords):
        return double[(8,)](x, x.copy(), 1000, 128, **keywords).report

    assert launch(jitter=1).cycles != launch().cycles == launch(check=True).cycles
    assert launch(profile=True).profile and not launch().profile
    with pytest.raises(mtiac.SimulationError, match="limit"):
        double[(2**20,)](x, x, 1000, 128, cycle_limit=5000)
