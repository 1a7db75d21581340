import math

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac import Config
from mtiac.runtime.autotune import Autotuner, Heuristics
from mtiac.sim import launch as simulator

N = 64 * 1024


@mtiac.jit
def accumulate(x, total, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK >= 32)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(total + i, tl.load(total + i, mask=i < n) + tl.load(x + i, mask=i < n), mask=i < n)


def tuned(blocks, **options):
    configs = [each if isinstance(each, Config) else Config({"BLOCK": each}) for each in blocks]
    return mtiac.autotune(configs, key=["n"], **options)(accumulate)


def launch(kernel, n=N):
    """Adds ones to tens, and gives the distinct values that result."""
    total = np.full(n, 10, np.float32)
    kernel[lambda meta: (mtiac.cdiv(n, meta["BLOCK"]),)](np.ones(n, np.float32), total, n)
    return set(total.tolist())


@pytest.fixture
def simulated(monkeypatch):
    """The grid's size in each simulation."""
    sizes, simulate = [], simulator.simulate
    monkeypatch.setattr(simulator, "simulate", lambda *args: sizes.append(args[1][0]) or simulate(*args))
    return sizes


def test_the_fastest_wins_and_trials_leave_no_mark():
    kernel = tuned([16384, 1024, 32])  # too few programs for the PEs; one each; too many
    assert launch(kernel) == {11}
    assert kernel.best_config.kwargs == {"BLOCK": 1024}


def test_it_tunes_once_for_each_key_and_runs_alike_configurations_once(simulated):
    kernel = tuned([1024, Config({"BLOCK": 1024}, num_warps=8), 16384])
    launch(kernel), launch(kernel)
    assert simulated == [64, 4, 64, 64]
    launch(kernel, 2 * N)
    assert simulated[4:] == [128, 8, 128]


def test_reset_to_zero_and_restore_value():
    assert launch(tuned([1024, 2048], reset_to_zero=["total"])) == {1}
    assert launch(tuned([1024, 2048], restore_value=["total"])) == {11}
    with pytest.raises(mtiac.LaunchError, match="`totl`"):
        tuned([1024], restore_value=["totl"])


def test_hooks():
    calls = []
    configs = [Config({"BLOCK": size}, pre_hook=lambda args: calls.append(args["BLOCK"])) for size in (1024, 16384)]
    before = lambda args, reset_only=False: calls.append("reset" if reset_only else "pre")  # noqa: E731
    launch(tuned(configs, pre_hook=before, post_hook=lambda args, exception: calls.append(exception)))
    assert calls == [1024, "pre", None, 16384, "pre", None, "reset", 1024]


def test_pruning(simulated):
    pruning = {
        "early_config_prune": lambda configs, named, **_: [
            each for each in configs if each.kwargs["BLOCK"] < named["n"]
        ],
        "perf_model": lambda BLOCK, **_: -BLOCK,
        "top_k": 2,
    }
    launch(tuned([1024, 2048, 4096, N], prune_configs_by=pruning))
    assert simulated[:-1] == [16, 32]


def test_a_configuration_that_does_not_compile_is_passed_over_unless_all_fail():
    kernel = tuned([16, 1024])
    assert launch(kernel) == {11} and kernel.configs_timings[Config({"BLOCK": 16})] == math.inf
    with pytest.raises(mtiac.CompileError, match="static_assert"):
        launch(tuned([8, 16]))


def test_heuristics_see_the_arguments(simulated):
    assert launch(mtiac.heuristics({"BLOCK": lambda args: args["n"] // 32})(accumulate)) == {11}
    assert simulated == [32]


def test_decorators_in_the_wrong_order_are_refused():
    with pytest.raises(mtiac.LaunchError, match="above jit"):
        mtiac.heuristics({})(accumulate.fn)
    with pytest.raises(mtiac.LaunchError, match="below autotune"):
        mtiac.jit(tuned([1024]))


def test_the_classes_take_tritons_order_of_arguments_or_none_for_the_names():
    configs, names, rules = [Config({"BLOCK": 1024}), Config({"BLOCK": 2048})], accumulate.arg_names, {"BLOCK": len}
    tritons = Autotuner(accumulate, names, configs, ["n"], ["total"], None)
    for kernel in tritons, Autotuner(accumulate, configs, ["n"], None, ["total"]):
        assert (kernel.configs, kernel.keys, kernel.reset_to_zero) == (configs, ["n"], ["total"])
    assert Autotuner(accumulate, configs=configs, key="size").keys == ["size"]
    assert Heuristics(accumulate, names, rules).values == Heuristics(accumulate, rules).values == rules


def test_a_subclass_may_prune_and_time_and_its_trials_leave_no_mark():
    class Slowest(Autotuner):
        def prune_configs(self, kwargs):
            return [each for each in super().prune_configs(kwargs) if each.kwargs["BLOCK"] < self.nargs["n"]]

        def _bench(self, *args, config, **meta):
            return [-each for each in super()._bench(*args, config=config, **meta)]

    configs = [Config({"BLOCK": size}) for size in (1024, 16384, N)]
    kernel = Slowest(accumulate, accumulate.arg_names, configs, ["n"], None, None)
    assert launch(kernel) == {11} and kernel.cache == {(N, "float32", "float32"): configs[1]}


def test_a_given_do_bench_decides_and_sees_the_simulated_time():
    plain, contrary = tuned([16, 1024, 16384]), tuned([1024, 16384], do_bench=lambda fn, **_: -mtiac.do_bench(fn))
    assert mtiac.do_bench(lambda: launch(plain)) == plain.configs_timings[plain.best_config][0]
    assert mtiac.do_bench(lambda: launch(contrary)) == -contrary.configs_timings[Config({"BLOCK": 16384})]


def test_a_choice_that_a_library_puts_in_the_cache_is_used(simulated):
    kernel = tuned([1024, 2048])
    kernel.cache[N, "float32", "float32"] = Config({"BLOCK": 16384})
    assert launch(kernel) == {11} and simulated == [4]
