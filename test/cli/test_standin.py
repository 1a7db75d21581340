"""The stand-in's knobs, peak rates and profiler."""

import os

import numpy as np
import pytest

import mtiac.language as tl
from mtiac.runtime import hooks
from mtiac.standin import testing
from mtiac.standin.knobs import GROUPS
from mtiac.target.errors import MtiacError


def test_a_script_that_uses_proton_runs_and_is_told_once_that_nothing_is_recorded(mtiac, write, tmp_path):
    script = """
    import triton.profiler as proton
    from triton.profiler import viewer

    session = proton.start("scale", hook="triton")
    proton.deactivate(session)
    proton.activate(session)
    with proton.scope("first", {"bytes": 8000}):
        launch()
    proton.profile(name="again")(proton.scope("second")(launch))()
    proton.finalize()
    viewer.print_tree(*viewer.parse(["time/ms"], "scale.hatchet"))

    triton.knobs.autotuning.print = True
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64)], key=[])(scale)
    import numpy as np
    tuned[(1,)](np.ones(8, np.float32), np.ones(8, np.float32), 8)
    """
    done = mtiac("run", write("k.py", script, kernel=True))
    assert done.stderr.count("`mtiac profile`") == 1 and "3 launches" in done.stderr
    assert done.stdout.startswith("scale: the best of 2")
    assert not list(tmp_path.glob("*.hatchet"))


def test_a_knob_is_its_environment_variable_and_a_scope_undoes_it(monkeypatch):
    monkeypatch.setenv("TRITON_DEBUG", "true")
    monkeypatch.delenv("TRITON_F32_DEFAULT", raising=False)
    runtime, language, before = GROUPS["runtime"], GROUPS["language"], hooks.runtime.launch_exit_hook
    assert runtime.debug is True and language.fp32_default is None
    with runtime.scope(), language.scope():
        runtime.debug, runtime.override_arch, runtime.launch_exit_hook = False, "sm90", print
        language.fp32_default = "ieee"
        assert (os.environ["TRITON_DEBUG"], os.environ["TRITON_F32_DEFAULT"]) == ("0", "ieee")
        assert hooks.runtime.launch_exit_hook is print
    assert os.environ["TRITON_DEBUG"] == "true" and "TRITON_F32_DEFAULT" not in os.environ
    assert runtime.override_arch is None and hooks.runtime.launch_exit_hook is before


@pytest.mark.parametrize("group", ["runtime", "compilation", "autotuning"])
def test_a_group_has_each_of_tritons_knobs(group):
    theirs = type(getattr(pytest.importorskip("triton").knobs, group))
    assert [name for name in theirs.__annotations__ if not hasattr(GROUPS[group], name)] == []


def test_peak_rates_are_the_machines(use_settings):
    peak = testing.get_max_tensorcore_tflops
    kilohertz = testing.nvsmi(["clocks.max.sm"])[0] * 1e3
    assert [round(peak(each, kilohertz)) for each in (tl.bfloat16, np.int8, np.float32)] == [177, 354, 59]
    assert testing.get_max_simd_tflops(tl.float32, kilohertz / 2) == pytest.approx(1.3824)
    use_settings(machine="[chip]\nrows = 2\n")
    assert round(peak(tl.float16)) == 44
    with pytest.raises(MtiacError, match="no rate for fp64"):
        peak(tl.float64)
