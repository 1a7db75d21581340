"""The replacements, by when they are made."""

from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten
FLOATS = (torch.float16, torch.bfloat16, torch.float32)

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {}  # in place of Inductor's own
# Those whose forward and backward operators go together are replaced before the graph is cut in two. Products wait
# until after, so that Inductor's patterns still find them and fold sums into them.
EARLY: dict[Any, Callable[..., Any]] = {}
LATE: dict[Any, Callable[..., Any]] = {}


def replaces(table: dict[Any, Callable[..., Any]], *operators: Any) -> Callable[[Callable[..., Any]], Any]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        table.update(dict.fromkeys(operators, function))
        return function

    return register
