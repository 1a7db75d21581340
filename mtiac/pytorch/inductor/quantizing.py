"""Keeps `(x / scale).round().clamp(-127, 127).to(torch.int8)` on the SE, with eager PyTorch's results.

These look at the neighbours of the operation for which Inductor is writing a line, among those of its loop's body.
"""

from typing import Any

import torch
from torch._inductor.virtualized import V
from torch.fx import Node

from mtiac.pytorch.replacements import FLOATS

_BYTES = {torch.int8: (-128, 127), torch.uint8: (0, 255)}
_ON_THE_WAY_TO_INTEGERS = ("round", "minimum", "maximum", "add", "to_dtype")


def _current(name: str, operand: Any) -> Node | None:
    """The node being written, unless this call is only a part of another's formula."""
    node = getattr(V.interpreter, "current_node", None)
    return node if node is not None and node.target == name and V.interpreter.env.get(node.args[1]) is operand else None


def _converts_to(node: Node, dtypes: Any) -> bool:
    return node.target == "to_dtype" and node.args[2] in dtypes


def _ends_in_bytes(node: Node) -> bool:
    return _converts_to(node, _BYTES) or (
        node.target in _ON_THE_WAY_TO_INTEGERS and all(map(_ends_in_bytes, node.users))
    )


def is_quantizing(dividend: Any) -> bool:
    """Whether a quotient is only rounded to bytes, so that no zero's sign or tiny value's last place shows."""
    node = _current("truediv", dividend)
    return node is not None and all(map(_ends_in_bytes, node.users))


def _whole_number(node: Any) -> float | None:
    while isinstance(node, Node) and _converts_to(node, FLOATS):
        node = node.args[1]
    is_whole = isinstance(node, Node) and node.target == "constant" and node.args[1] in range(-128, 256)
    return float(node.args[1]) if is_whole else None


def clamped_bytes(value: Any, dtype: torch.dtype) -> str | None:
    """The conversion of a clamped value, with the clamps made last and by plain minima and maxima.

    Clamping to whole numbers commutes with rounding, to whole numbers or to a narrower float.
    """
    if dtype not in _BYTES or (node := _current("to_dtype", value)) is None:
        return None
    bounds: dict[str, Any] = {}
    formula, node = "{}", node.args[1]
    while True:
        if (
            node.target in ("minimum", "maximum")
            and node.target not in bounds
            and _whole_number(node.args[2]) is not None
        ):
            bounds[node.target] = _whole_number(node.args[2])
        elif node.target == "round" and "rounds" not in bounds:
            bounds["rounds"], formula = True, "{}"  # what was narrowed after it is a whole number that fits
        elif _converts_to(node, FLOATS) and V.interpreter.env[node.args[1]].dtype in FLOATS:
            formula = formula.format(f"{{}}.to({str(node.args[2]).replace('torch', 'tl')})")
        else:
            break
        node = node.args[1]
    (least, most), source = _BYTES[dtype], V.interpreter.env[node]
    if len(bounds) < 3 or not least <= bounds["maximum"] <= bounds["minimum"] <= most or source.dtype not in FLOATS:
        return None
    type_ = str(dtype).replace("torch", "tl")
    return f"triton_helpers.to_bytes({formula.format(source)}, {bounds['maximum']}, {bounds['minimum']}, {type_})"


def is_size(value: Any) -> bool:
    """Whether the operand of the reduction being written is never negative."""
    node = getattr(V.interpreter, "current_node", None)
    node = node.args[-1] if node is not None and V.interpreter.env.get(node.args[-1]) is value else None
    while node is not None and _converts_to(node, FLOATS):
        node = node.args[1]
    return node is not None and node.target == "abs"
