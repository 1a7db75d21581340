"""Tuning on local workers and on a Dask cluster, and sweeping on one. The cluster is the tests' own, on loopback."""

import logging
import os
import signal
import sys
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

import mtiac
import mtiac.language as tl
from mtiac.runtime.tuning import trials, workers
from mtiac.sim import launch as simulator

TURNS = "sweep scale.py -D turns=2,3,4,5,6"


@mtiac.jit(do_not_specialize=["more", "shift"])
def accumulate(turns, total, count, more, shift):
    """Its time depends on what `turns` and `count` hold, so a worker that sees other memory gives other timings."""
    i = shift + tl.arange(0, 64)
    for _ in range(tl.load(turns) + tl.load(count) + more):
        tl.store(total + i, tl.load(total + i) + 1)
    tl.store(count, tl.load(count) + 1)


@mtiac.jit
def follow(table, out, more):
    turns = tl.load(tl.load(table).to(tl.pointer_type(tl.int32)))
    for turn in range(turns + more):
        tl.store(out + tl.arange(0, 64), turn)


def tuning(post_hook=False, shift=0, **options):
    """All that a script can see of one: the choice, the timings, the hooks' calls and the arrays."""
    calls = []

    def config(more, turns):
        def hook(named):
            calls.append(more)
            named["turns"][0] = turns

        return mtiac.Config({"more": more}, pre_hook=hook)

    if post_hook:
        options["post_hook"] = lambda named, exception: calls.append(exception)
    configs = [config(0, 30), config(1, 20), config(2, 3), config(3, 10), config(4, 40)]
    kernel = mtiac.autotune(configs, key=[], **options)(accumulate)
    turns, total, count = np.zeros(1, np.int32), np.full(64, 100, np.float32), np.full(1, 7, np.int32)
    kernel[(1,)](turns, total, count, shift=shift)
    return kernel.best_config.kwargs, list(kernel.configs_timings.values()), calls, set(total), count.item()


@pytest.fixture
def simulated_here(monkeypatch):
    launches, simulate = [], simulator.simulate
    monkeypatch.setattr(simulator, "simulate", lambda *args: launches.append(args) or simulate(*args))
    return launches


@pytest.fixture
def use_workers(use_settings, monkeypatch, simulated_here):
    """From its call on, local workers start however short the trials are."""

    def use(**settings):
        use_settings(**settings)
        monkeypatch.setattr(trials, "WORTH_WORKERS", -1)
        simulated_here.clear()

    use_settings(jobs=1)
    return use


@pytest.mark.parametrize(
    ("options", "total", "count", "launches_here"),
    [
        ({"restore_value": ["total"]}, 112, 8, 1),
        ({"reset_to_zero": ["count", "total"]}, 5, 1, 1),
        ({"post_hook": True}, 112, 8, 6),  # it is owed each trial's exception before the next begins
    ],
)
def test_tuning_on_workers_is_as_in_this_process(options, total, count, launches_here, use_workers, simulated_here):
    expected = tuning(**options)
    assert (expected[0], *expected[3:]) == ({"more": 2}, {total}, count) and len(set(expected[1])) == 5
    use_workers(jobs=2)
    assert tuning(**options) == expected and len(simulated_here) == launches_here


def test_short_trials_start_no_worker(use_settings, monkeypatch, simulated_here):
    use_settings(jobs=2)
    monkeypatch.setattr(trials, "WORTH_WORKERS", 1e6)
    tuning()
    assert len(simulated_here) == 6


def test_a_trial_that_fails_on_a_worker_raises_as_it_would_here(use_workers):
    use_workers(jobs=2)
    with pytest.raises(mtiac.SimulationError, match=r"test_workers.py:\d+.*out of bounds"):
        tuning(shift=2**50)


def test_memory_that_is_reached_by_address_is_shipped_once_it_is_known(use_workers, simulated_here):
    def timings():
        kernel = mtiac.autotune([mtiac.Config({"more": more}) for more in range(2, 9)], key=[])(follow)
        kernel[(1,)](np.array([mtiac.register(turns)]), np.zeros(64, np.int32))
        return list(kernel.configs_timings.values())

    turns = np.array([20], np.int32)
    expected = timings()
    use_workers(jobs=2)
    assert timings() == expected and 1 < len(simulated_here) < 8


def test_bad_settings_are_refused(use_settings, monkeypatch):
    monkeypatch.setenv("MTIAC_JOBS", "many")
    with pytest.raises(mtiac.MtiacError, match="MTIAC_JOBS must be a number"):
        tuning()


@contextmanager
def cluster_of(size):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=size,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp://",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # with no dashboard, it still serves its health there
        silence_logs=logging.CRITICAL,
    ) as cluster:
        listening = {each.laddr.ip for each in psutil.Process().net_connections() if each.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
        yield cluster


@pytest.fixture(scope="module")
def cluster():
    with cluster_of(2) as made:
        yield made


@pytest.fixture
def lose_a_worker(cluster, tmp_path):
    """The first worker to reach its second simulation is killed in it. Gives a function that says whether one was."""
    marker = tmp_path / "lost"

    def arm():
        from mtiac.sim import launch

        simulate, calls = getattr(launch.simulate, "original", launch.simulate), []

        def dying(*args):
            calls.append(None)
            if len(calls) == 2 and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return simulate(*args)

        launch.simulate, dying.original = dying, simulate

    with cluster.get_client() as client:
        client.wait_for_workers(2, timeout=120)
        client.run(arm)
    return marker.exists


def test_tuning_on_a_cluster_survives_a_lost_worker(cluster, lose_a_worker, use_workers, simulated_here, monkeypatch):
    expected = tuning(reset_to_zero=["count"])
    use_workers()
    monkeypatch.setenv("MTIAC_SCHEDULER", cluster.scheduler_address)
    assert tuning(reset_to_zero=["count"]) == expected and len(simulated_here) == 1 and lose_a_worker()


def test_a_sweep_on_a_cluster_survives_a_lost_worker(cluster, lose_a_worker, turn_rows, project):
    project.run(f"{TURNS} --scheduler {cluster.scheduler_address}")
    assert project.rows() == turn_rows and lose_a_worker()


def test_a_whole_script_on_a_cluster_takes_the_cycles_that_it_does_here(cluster, project):
    project.run(f"sweep scale.py --whole --set chip.rows=1,2 --scheduler {cluster.scheduler_address}")
    project.run("sweep scale.py --whole --set chip.rows=2 -o here.csv")
    assert project.rows()[1:] == project.rows("here.csv")


def test_a_worker_with_another_version_is_named(cluster, use_settings, monkeypatch):
    use_settings(scheduler=cluster.scheduler_address)
    monkeypatch.setattr(workers, "own_version", lambda: "99.0")
    with pytest.raises(mtiac.MtiacError, match=r"a worker has mtiac .*, and this is 99\.0"):
        tuning()


def test_without_dask_the_error_names_the_extra(cluster, use_settings, monkeypatch):
    use_settings(scheduler=cluster.scheduler_address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(mtiac.MtiacError, match=r"pip install 'mtiac\[dask\]'"):
        tuning()


def test_a_scheduler_with_no_workers_or_that_has_gone_is_reported(use_settings, monkeypatch, capsys):
    with cluster_of(0) as cluster:
        address, submit = cluster.scheduler_address, workers.DaskWorkers.submit
        use_settings(scheduler=address)

        def submit_and_lose_it(*args):
            job = submit(*args)
            cluster.close()
            return job

        monkeypatch.setattr(workers, "CONNECT_SECONDS", 3)
        monkeypatch.setattr(workers.DaskWorkers, "submit", submit_and_lose_it)
        with pytest.raises(mtiac.MtiacError, match=f"lost the Dask scheduler at {address}"):
            tuning()
    assert "has no workers; waiting for one" in capsys.readouterr().err
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    with pytest.raises(mtiac.MtiacError, match=f"cannot reach a Dask scheduler at {address}"):
        tuning()
