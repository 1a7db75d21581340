"""A short run of the fuzzer, the cases that it has found, and proof that it can fail."""

import math
import os
import runpy
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
from fuzzer import blocks, library, tensors
from fuzzer.case import Array, Case
from fuzzer.families import FAMILIES
from fuzzer.generator import FEATURES, SWITCHES, feature_of, generate, switched
from fuzzer.meetings import Meetings
from fuzzer.memory import Region
from fuzzer.reference import evaluate
from fuzzer.script import check, standalone
from fuzzer.shrink import shrink
from fuzzer.strided import Strided
from fuzzer.tensors import UNKNOWN, Undefined
from fuzzer.worker import Worker

import mtiac
from mtiac.ir import build
from mtiac.ir.attributes import attribute
from mtiac.ir.mlir import arith
from mtiac.ir.query import predicate_of, walk
from mtiac.ir.types import is_tensor
from mtiac.passes.buffers.order_accesses import OrderAccesses
from mtiac.passes.tensors.bound_masks import BoundMasks

REGRESSIONS = sorted(Path(__file__).with_name("regressions").glob("*.toml"))


@pytest.mark.parametrize("seed", range(len(FEATURES)))
def test_seed(seed):
    failure = check(*generate(seed))
    assert failure is None, f"{failure.details}\nTo shrink it: python test/fuzz/fuzz.py {seed}"


@pytest.mark.parametrize(("seed", "name"), list(enumerate(SWITCHES, 30)))
def test_a_switch_alone(seed, name):
    case, outcomes = generate(seed)
    failure = check(switched(case, [name])[1], outcomes)
    assert failure is None, f"{failure.details}\nTo shrink it: python test/fuzz/fuzz.py {seed} --switch {name}"


@pytest.mark.parametrize("path", REGRESSIONS, ids=lambda path: path.stem)
def test_regression(path):
    case = Case.from_toml(path.read_text())
    failure = check(case, evaluate(case))
    assert failure is None, failure.details


# For each family, a mistake in the reference: whose function to replace, which, and with what.
MISTAKES = {
    "fp8": (tensors, "_saturated", lambda x, dtype: tensors.Tensor(x.data * 0, dtype)),
    "block_pointers": (Strided, "advance", lambda self, steps: self),
    "descriptors": (
        Strided,
        "load",
        lambda self, offsets, rows=None, load=Strided.load: load(self, [0] * len(offsets), rows),
    ),
    "other_atomics": (Region, "swap", lambda self, offsets, expected, values: values),
    "libdevice": (library, "ON_FLOATS", {name: (1, lambda x, *rest: x) for name in library.ON_FLOATS}),
    "hints_and_slices": (blocks, "extract_slice", lambda x, offsets, sizes: x[tuple(map(slice, sizes))]),
    "meetings": (Meetings, "attend", lambda self, kind, direction, hand_on: hand_on(None)),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_decides_the_results_of_an_early_seed(monkeypatch, family):
    def is_decided(case, right):
        # A mistake may leave a kernel undefined, which says nothing of its results.
        with monkeypatch.context() as broken, np.errstate(all="ignore"), suppress(Undefined):
            broken.setattr(*MISTAKES[family])
            pairs = zip(evaluate(case).values(), right.values(), strict=True)
            return any(
                a.after.shape != b.after.shape or (abs(a.after.astype(float) - b.after.astype(float)) > b.error).any()
                for a, b in pairs
            )

    cases = (generate(seed) for seed in range(40 * len(FEATURES)) if feature_of(seed) == family)
    decided = next((each for each in cases if is_decided(*each)), None)
    assert decided is not None
    assert check(*decided) is None


def test_every_part_of_each_family_is_drawn():
    wanted = ["float8e4nv", "float8e5", "make_block_ptr", "tl.advance", "padding_option", ").gather(", ").scatter("]
    wanted += [
        "atomic_cas",
        "atomic_load",
        "atomic_store",
        "libdevice.",
        "unit=",
        "tl.copy",
        "extract_slice",
        "on_core",
    ]
    wanted += ["re_reduce", "direction=", "tl.consume", "pe_runtime_barrier", "get_pe_id", "base_pe", "backwards"]
    # Each new feature deals the seeds anew, so the bound is on the turns that a family gets, and is generous.
    for seed in range(100 * len(FEATURES)):
        if wanted and feature_of(seed) in FAMILIES:
            text = generate(seed)[0].to_toml()
            wanted = [each for each in wanted if each not in text]
    assert wanted == []


def first_failure():
    cases = (generate(seed) for seed in range(150))
    return next((case, failure) for case, outcomes in cases if (failure := check(case, outcomes)))


def test_catches_a_missing_wait(monkeypatch):
    monkeypatch.setattr(OrderAccesses, "run", lambda self, function: None)
    case, _ = first_failure()
    monkeypatch.undo()
    assert check(case, evaluate(case)) is None


@pytest.mark.slow
def test_catches_and_shrinks_a_mask_that_is_one_lane_too_long(monkeypatch, tmp_path):
    def run(self, function, run=BoundMasks.run):
        for op in walk(function, arith.CmpIOp):
            if is_tensor(op.result) and predicate_of(op) == "slt":
                op.attributes["predicate"] = attribute(build.INTEGER_PREDICATES.index("sle"))
        run(self, function)

    monkeypatch.setenv("MTIAC_SETTINGS", "{}")  # the script sets it
    monkeypatch.setenv("MTIAC_CACHE", "off")  # it cannot see a patched pass
    with monkeypatch.context() as broken:
        broken.setattr(BoundMasks, "run", run)
        case, failure = first_failure()
        small, _ = shrink(case, failure, check, most_launches=30)
        assert len(small.body) < len(case.body) / 2
        assert Case.from_toml(small.to_toml()).body == small.body
        script = tmp_path / "small.py"
        script.write_text(standalone(small, evaluate(small)))
        with pytest.raises((AssertionError, mtiac.SimulationError)):
            runpy.run_path(str(script), run_name="__main__")
    runpy.run_path(str(script), run_name="__main__")


class Crash:
    def __reduce__(self):
        return os._exit, (1,)


def test_worker_outlives_a_crash():
    with closing(Worker()) as worker:
        assert "crashed" in worker.check(Crash(), None).kind
        assert worker.check(*generate(0)) is None


def stored(value, dtype="float32"):
    body = f"i = tl.arange(0, 4)\nx = i.to(tl.float32)\ntl.store(out + i, {value})"
    outcome = evaluate(Case(body, arrays={"out": Array(dtype, "small", private=True)}))["out"]
    return outcome.after[0].tolist(), outcome.error[0].tolist()


def test_reference_is_exact_unless_an_operation_rounds_or_is_left_open():
    assert stored("tl.cumsum(x * 0.5, 0)") == ([0, 0.5, 1.5, 3], [0] * 4)
    assert stored("(i - 2) * 7 // 2", "int32") == ([-7, -3, 0, 3], [0] * 4)
    assert stored("6 // i", "int32")[1] == [UNKNOWN, 0, 0, 0]
    assert all(0 < error < 1e-6 for error in stored("(x + 1.0) / 3.0")[1])


def test_reference_multiplies_zero_by_a_broadcast_infinity():
    dot = "tl.dot(tl.broadcast_to(x[None, :], (4, 4)), tl.full((4, 4), float('inf'), tl.float32))"
    assert all(map(math.isnan, stored(f"tl.max({dot}, 0)")[0]))


def test_reference_refuses_a_race():
    with pytest.raises(Undefined, match="race"):
        evaluate(Case("tl.store(out, tl.program_id(0))", (2,), arrays={"out": Array("int32", "small")}))
