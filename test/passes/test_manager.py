"""Running passes leaves the user's process as it was."""

import sys

from mtiac.dialects import mlir_context
from mtiac.ir.mlir import ir
from mtiac.passes.manager import run_passes
from mtiac.passes.tensors.simplify_tensors import SimplifyTensors


def test_passes_may_recurse_deeply_and_the_limit_is_put_back(monkeypatch):
    def descend(depth):
        return depth and 1 + descend(depth - 1)

    limit, reached = sys.getrecursionlimit(), []
    monkeypatch.setattr(SimplifyTensors, "run", lambda self, function: reached.append(descend(5000)))
    sys.setrecursionlimit(1000)
    try:
        with mlir_context():
            run_passes(ir.Module.parse("func.func @k() { return }"), [SimplifyTensors()])
        assert (reached, sys.getrecursionlimit()) == ([5000], 1000)
    finally:
        sys.setrecursionlimit(limit)
