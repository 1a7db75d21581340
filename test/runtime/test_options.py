"""An option that is accepted takes effect, however it is spelled."""

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.codegen import backend
from mtiac.standin.knobs import GROUPS


@mtiac.jit
def square_plus(x, BLOCK: tl.constexpr = 16):
    at = x + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) * tl.load(at) + tl.load(at + BLOCK))


def is_fused(**keywords):
    """Only a fused product keeps its last bit."""
    x = np.repeat(np.float32([1 + 2**-13, -1 - 2**-12]), 16)
    square_plus[(1,)](x, **keywords)
    return bool(x[0])


@pytest.mark.parametrize("asked", [False, 0, np.False_, np.int64(0), tl.constexpr(False), True, 1, np.True_, None])
def test_fusion_goes_by_truth(asked):
    assert is_fused(enable_fp_fusion=asked) == (asked is None or bool(asked))


def test_fusion_goes_by_the_command_line_and_by_knobs(use_settings):
    with (knobs := GROUPS["language"]).scope():
        knobs.default_fp_fusion = np.False_
        assert not is_fused() and is_fused(enable_fp_fusion=True)
        knobs.force_disable_fp_fusion = 2
        assert not is_fused(enable_fp_fusion=True)
    use_settings(options={"enable_fp_fusion": "0"})
    assert not is_fused() and is_fused(enable_fp_fusion=True)


@pytest.mark.parametrize("names", ["count", ["count"], (1,), iter([1])])
def test_a_parameter_that_is_not_to_be_specialised_is_not(define, names):
    kernel = mtiac.jit(define("tl.store(x, count)", "x", "count").fn, do_not_specialize=names)
    assert len({kernel.warmup(np.zeros(1), count, grid=(1,)).hash for count in (1, 3, 16)}) == 1
    assert [each.do_not_specialize for each in kernel.params] == [False, True]


def test_repr_names_the_compiled_kernel():
    kernel = mtiac.jit(square_plus.fn, repr=lambda it: f"k_{it.signature['x']}_{it.constants['BLOCK']}")
    assert kernel.warmup(np.zeros(32, np.float16), grid=(1,)).metadata._asdict()["name"] == "k_*fp16_16"


def test_hooks_hear_of_each_compile_and_may_cancel_it():
    kernel, heard, x = mtiac.jit(square_plus.fn), [], np.full(32, 3, np.float32)
    with (knobs := GROUPS["runtime"]).scope():
        knobs.jit_cache_hook = lambda compile, **_: compile["constants"] == {(1,): 8}
        knobs.jit_post_compile_hook = lambda fn, compile, **_: heard.append((fn.name, compile["num_warps"]))
        assert kernel[(1,)](x, 8) is None and x[0] == 3
        kernel[(1,)](x, num_warps=2), kernel[(1,)](x)
    assert heard == [("square_plus", 2)] and len(kernel.device_caches[0][0]) == 1


def test_the_autotuners_listener_hears_of_each_tuning():
    kernel, heard = mtiac.autotune([mtiac.Config({"BLOCK": size}) for size in (8, 16)], [])(square_plus), []
    with (knobs := GROUPS["autotuning"]).scope():
        knobs.listener = lambda fn, best_config, cache_hit, **_: heard.append((fn, best_config, cache_hit))
        kernel[(1,)](np.zeros(32)), kernel[(1,)](np.zeros(32))
    assert heard == [(square_plus, kernel.best_config, False)]


def test_always_compile_passes_over_the_disk(monkeypatch):
    builds, build = [], backend.build_elf
    monkeypatch.setattr(backend, "build_elf", lambda *arguments: builds.append(1) or build(*arguments))
    for always in "001":
        monkeypatch.setenv("TRITON_ALWAYS_COMPILE", always)
        mtiac.jit(square_plus.fn).warmup(np.zeros(32), grid=(1,))
    assert len(builds) == 2


def test_the_bare_launcher_runs_a_compiled_kernel():
    x = np.full(32, 3, np.float32)
    kernel = square_plus.warmup(x, grid=(1,))
    kernel.run(1, 1, 1, 0, kernel.function, kernel.packed_metadata, None, None, None, x, 16)
    assert x[0] == 12
