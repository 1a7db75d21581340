"""Runs a function eagerly and on the chip, and compares the two."""

import copy
import importlib.util
import runpy
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks" / "pytorch"
MISSING = [name for name in ("torch", "triton", "expecttest") if not importlib.util.find_spec(name)]


@pytest.fixture(scope="session")
def _inductor_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("inductor")


@pytest.fixture(autouse=True)
def _fresh_torch(_inductor_folder, monkeypatch):
    if MISSING:
        pytest.skip(f"needs {', '.join(MISSING)}")
    import torch

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(_inductor_folder))
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def agree():
    """`agree(function, *inputs)` compares results, changed inputs and any gradients, and gives the profile."""
    import torch
    from torch.utils._pytree import tree_leaves

    import mtiac.pytorch

    def run(function, inputs):
        inputs = copy.deepcopy(inputs)  # keeps strides, and views of one storage
        results = function(*inputs)
        if leaves := [each for each in tree_leaves(inputs) if getattr(each, "requires_grad", False)]:
            first = tree_leaves(results)[0]
            weights = torch.linspace(-1, 1, first.numel()).reshape(first.shape).to(first.dtype)
            return results, torch.autograd.grad(first, leaves, weights)
        return results, inputs

    def check(function, *inputs, tolerance=2e-5, **options):
        with mtiac.pytorch.profile() as profile:
            actual = run(torch.compile(function, backend="mtiac", options={"strict": True} | options), inputs)
        torch.testing.assert_close(actual, run(function, inputs), rtol=tolerance, atol=tolerance, equal_nan=True)
        return profile

    return check


@pytest.fixture(scope="session")
def benchmark_script():
    return lambda name: runpy.run_path(str(BENCHMARKS / f"{name}.py"))
