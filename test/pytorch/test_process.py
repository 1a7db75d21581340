"""The backend in a process of its own: found by name, under `mtiac run`, and beside other backends."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mtiac

torch = pytest.importorskip("torch")

ROOT = Path(__file__).parents[2]
MODEL = """\
import torch
import torch.nn.functional as F
import triton
import triton.language as tl

@triton.heuristics({"BLOCK": lambda arguments: triton.next_power_of_2(arguments["n"])})
@triton.jit
def double(x, n, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, 2 * tl.load(x + at, at < n), at < n)

@torch.library.triton_op("example::doubled", mutates_args=())
def doubled(x: torch.Tensor) -> torch.Tensor:
    torch.library.wrap_triton(double.fn)[(1,)](x := x.clone(), x.numel(), 128)
    return x

@torch.compile(backend="mtiac")
def model(x):
    x = F.gelu(x @ x).softmax(1).cumsum(0)
    double[(1,)](x, x.numel())
    return doubled(x).argmax(1), torch.linalg.det(x + 1)

torch.manual_seed(0)
import mtiac.pytorch
with mtiac.pytorch.profile() as profile:
    print([each.tolist() for each in model(torch.randn(9, 9))])
print(profile)
"""


def python(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_python_and_mtiac_run_give_the_same_results_and_cycles(tmp_path):
    (script := tmp_path / "model.py").write_text(MODEL)
    plain, ours = python(script), python("-m", "mtiac", "run", "--report", tmp_path / "report.json", script)
    assert plain.stdout == ours.stdout and "aten._linalg_det at" in ours.stderr

    report = json.loads((tmp_path / "report.json").read_text())
    assert f"{sum(launch['cycles'] for launch in report['launches']):,} simulated cycles" in plain.stdout
    assert report["launches"][0]["operators"] == ["aten.mm", "aten.gelu"]
    assert [launch["kernel"] for launch in report["launches"]].count("double") == 2
    assert report["operators"]["host"] == 1
    assert [each["operator"] for each in report["fallbacks"]] == ["aten._linalg_det"]


@pytest.mark.skipif(not shutil.which("g++"), reason="Inductor needs a C++ compiler")
@pytest.mark.slow
def test_inductor_itself_is_unaffected():
    from torch._inductor.utils import run_and_get_code

    import mtiac.pytorch

    def function(x):
        return (x @ x).relu()

    x = torch.randn(4, 4)
    for backend in ("mtiac", "inductor", "mtiac"):
        with mtiac.pytorch.profile() as profile, torch._inductor.config.patch({"cpp.vec_isa_ok": False}):
            result, sources = run_and_get_code(torch.compile(function, backend=backend), x)
        torch.testing.assert_close(result, function(x))
        assert ("cpp_fused_relu" in sources[0]) == ("mtiac" not in sources[0]) == (backend == "inductor")
        assert profile.operators == {"chip": 2 * (backend == "mtiac"), "host": 0}


def test_another_pytorch_is_refused(monkeypatch):
    from mtiac.pytorch import backend

    monkeypatch.setattr(torch, "__version__", "2.12.1")
    monkeypatch.delitem(sys.modules, backend.__name__)
    with pytest.raises(mtiac.MtiacError, match=r"needs PyTorch 2\.13, and this is 2\.12\.1"):
        __import__(backend.__name__)


def test_only_the_backend_and_as_cuda_use_pytorchs_internals():
    def is_internal(node):
        return isinstance(node, ast.Import | ast.ImportFrom | ast.Attribute) and re.search(
            r"\btorch(\.utils)?(\.| import )_[a-zA-Z]", ast.unparse(node)
        )

    files = [each for each in (ROOT / "mtiac").rglob("*.py") if "torch" in each.read_text()]
    users = [each for each in files if any(map(is_internal, ast.walk(ast.parse(each.read_text()))))]
    assert {each.parent.name for each in users if each.name != "internals.py"} == {"inductor", "cuda"}
