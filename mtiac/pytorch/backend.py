"""What the `torch_dynamo_backends` entry point names. Loading it refuses a PyTorch whose internals may differ."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import torch

from mtiac.pytorch.options import BackendOptions
from mtiac.target.errors import MtiacError

SUPPORTED = "2.13"
INSTALL = "in mtiac's folder, run: pip install '.[torch]'"


def check_installation() -> None:
    if torch.__version__.split(".")[:2] != SUPPORTED.split("."):
        raise MtiacError(f'the backend "mtiac" needs PyTorch {SUPPORTED}, and this is {torch.__version__}; {INSTALL}')
    if not find_spec("triton"):
        raise MtiacError(f"Inductor imports Triton, which is missing; start the program with `mtiac run`, or {INSTALL}")


def compile_graph(
    graph: torch.fx.GraphModule, inputs: Sequence[Any], options: Mapping[str, Any] | None = None, mode: str = ""
) -> Any:
    """The modes of `torch.compile` tune for GPUs, so each is accepted and changes nothing."""
    return compiling.compile_graph(graph, inputs, BackendOptions.parse(options))


check_installation()

from mtiac.pytorch.inductor import compiling, watching  # noqa: E402

watching.watch_calls_of(compile_graph)
