"""What an operator of PyTorch's is called, whether it computes, and where the user called it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

SOFTMAXES = ("aten._softmax", "aten._safe_softmax", "aten._log_softmax")
_WITHOUT_ARITHMETIC = re.compile(
    r"(new_)?empty.*|sym_.*|is_.*|_?assert.*|.*_view|_local_scalar_dense|set_|lift_fresh.*"
)


def computes(operator: Any) -> bool:
    """Whether it does more than make a view, allocate or look at sizes."""
    if not isinstance(operator, torch._ops.OpOverload):
        return isinstance(operator, torch._ops.OperatorBase)
    is_view = operator.is_view or torch.Tag.inplace_view in operator.tags
    is_free = operator.namespace == "aten" and _WITHOUT_ARITHMETIC.fullmatch(operator.overloadpacket.__name__)
    return not (is_view or is_free or operator.namespace in ("profiler", "prim"))


def name_of(operator: Any) -> str:
    return str(getattr(operator, "overloadpacket", operator))


def place_in(stack_trace: str) -> tuple[str, int]:
    return users_place((file, int(line)) for file, line in re.findall(r'File "(.*)", line (\d+)', stack_trace))


def users_place(places: Iterable[tuple[str, int]]) -> tuple[str, int]:
    """The last that is neither PyTorch's nor ours."""
    libraries = (f"{Path(torch.__file__).parent}/", f"{Path(__file__).parents[2]}/", "<")
    return next((each for each in reversed(list(places)) if not each[0].startswith(libraries)), ("", 0))
