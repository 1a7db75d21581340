"""Which points a launch and some flags make, and what is launched for each."""

from functools import partial

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.runtime.settings import Settings, active_settings
from mtiac.runtime.tuning.trials import Trials
from mtiac.sweep.axes import Axes
from mtiac.sweep.launch import catch_launch
from mtiac.sweep.sweep import Sweep
from mtiac.sweep.table import CannotResume, Table


@mtiac.jit
def fill(out, turns, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    for _ in range(tl.load(turns)):
        tl.store(out + i, 1.0, mask=i < n)


def follows(meta):
    return (mtiac.cdiv(meta["n"], meta["BLOCK"]),)


def launch(kernel=fill, grid=follows, turns=1, **constants):
    kernel[grid](np.zeros(512, np.float32), np.array([turns], np.int32), 512, **constants)


@pytest.fixture
def sweep_of(use_settings):
    def make(script, constants=(), options=(), keys=(), grid=None, **settings):
        settings = Settings(**settings)
        axes = Axes.parse(dict(constants), dict(options), dict(keys), settings.machine())
        return Sweep(partial(catch_launch, script, None, []), axes, grid, settings)

    return make


def column(sweep, name):
    with Trials(jobs=1) as trials:
        return {tuple(point.values()): row[name] for point, row in sweep.measure(trials, sweep.points)}


def test_an_autotuned_kernel_gives_what_pruning_leaves_of_its_configurations_less_gpu_options(sweep_of):
    configs = [mtiac.Config({"BLOCK": block}, num_warps=warps) for block in (128, 256, 1024) for warps in (4, 8)]
    pruning = {"early_config_prune": lambda configs, named: [c for c in configs if c.kwargs["BLOCK"] <= named["n"]]}
    script = partial(launch, mtiac.autotune(configs, key=[], prune_configs_by=pruning)(fill))
    assert column(sweep_of(script), "grid") == {("128",): "4x1x1", ("256",): "2x1x1"}
    assert column(sweep_of(script, {"BLOCK": "256"}), "grid") == {("256",): "2x1x1"}


def test_heuristics_follow_a_swept_scalar_unless_they_are_swept(sweep_of):
    script = partial(launch, mtiac.heuristics({"BLOCK": lambda args: args["n"] // 2})(fill))
    assert column(sweep_of(script, {"n": "256,512"}), "grid") == {("256",): "2x1x1", ("512",): "2x1x1"}
    assert column(sweep_of(script, {"BLOCK": "128"}), "grid") == {("128",): "4x1x1"}


def test_an_option_reaches_the_compiler(sweep_of):
    counts = column(sweep_of(partial(launch, BLOCK=128), options={"pid_mapping": "linear,zigzag"}), "instructions")
    arguments = np.zeros(512, np.float32), np.ones(1, np.int32), 512, 128
    for name in ("linear", "zigzag"):
        assert int(counts[name,]) == fill[(4,)](*arguments, pid_mapping=name).report.instructions
    assert counts["linear",] != counts["zigzag",]


def test_a_fixed_grid_must_be_given_again(sweep_of):
    script = partial(launch, grid=(4,), BLOCK=128)
    with pytest.raises(mtiac.CompileError, match=r"--grid 'cdiv\(n, BLOCK\)'"):
        sweep_of(script, {"BLOCK": "256"})
    assert column(sweep_of(script, {"BLOCK": "256"}, grid="cdiv(n, BLOCK)"), "grid") == {("256",): "2x1x1"}


def test_a_script_that_asks_about_the_machine_is_run_for_each(sweep_of):
    sweep = sweep_of(
        lambda: launch(grid=(active_settings().machine().chip.rows,), BLOCK=128), keys={"chip.rows": "2,3"}
    )
    assert column(sweep, "grid") == {("2",): "2x1x1", ("3",): "3x1x1"}


def test_resuming_notices_arrays_that_now_take_longer(sweep_of):
    first, second = (sweep_of(partial(launch, turns=turns, BLOCK=128), {"n": "512"}) for turns in (1, 9))
    table = Table(first.points, first.origin)
    for _ in range(2):
        with first.measuring(table) as measure:
            table.add(*next(measure(first.points)))
    with pytest.raises(CannotResume, match="which now takes"), second.measuring(table):
        pass


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({}, "nothing to sweep"),
        ({"constants": {"BLOK": "1"}}, "did you mean BLOCK?"),
        ({"constants": {"out": "1"}}, "out, which is an array"),
        ({"constants": {"n": "1"}, "dram": ["x"]}, "--dram names x"),
        ({"constants": {"n": "1"}, "grid": "cdiv(n, BLOK)"}, "did you mean BLOCK?"),
        ({"constants": {"n": "1"}, "grid": "cdiv(n"}, "sizes in Python"),
        ({"constants": dict.fromkeys(["n", "BLOCK"], ",".join(map(str, range(400))))}, "160,000 points"),
    ],
)
def test_flags_that_do_not_suit_the_kernel_are_refused(flags, message, sweep_of):
    with pytest.raises(mtiac.MtiacError, match=message):
        sweep_of(partial(launch, BLOCK=128), **flags)
