"""Has whatever is later rounded to an integer computed as eager PyTorch computes it.

There the last place matters: 41 / 41 by a reciprocal falls short of 1, and truncates to 0. So a marked operator divides
exactly, rounds a product before adding to it, and rounds to FP16 or BF16 where Inductor would stay in FP32.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, GraphModule, Node
from torch.utils._python_dispatch import _disable_current_modes

from mtiac.pytorch.inductor.operators import SOFTMAXES, name_of
from mtiac.pytorch.rewriting import Tracer, replace_call

aten = torch.ops.aten
HALVES = (torch.float16, torch.bfloat16)
_MARK = "low_precision_pointwise_barrier"  # Inductor rounds the 16-bit operands and result of a node that has it
_ROUNDING = re.compile(r"floor|ceil|trunc|round|frac\b|remainder|fmod|quantize|hist")
_ROUND_THEIR_NUMBERS = (aten.add, aten.sub, aten.rsub, aten.remainder, aten.fmod, aten.full, aten.scalar_tensor)
_KNOWN = ("aten", "prims", "mtiac", "profiler")
# Their last places differ from eager's whatever goes in, so they and their operands stay quick.
_INEXACT = (*SOFTMAXES, "aten.native_layer_norm")


def is_exact(nodes: Iterable[Node]) -> bool:
    return any(each.meta.get(_MARK) for each in nodes)


def mark_exact(graph: Graph, results_too: bool = False) -> None:
    """`results_too` says that more of the model follows, and may round them."""
    for node in reversed(graph.nodes):
        if node.op == "output":
            node.meta[_MARK] = results_too
        elif name_of(node.meta.get("original_aten")) in _INEXACT:
            continue
        elif _may_round(node) or is_exact(node.users):
            node.meta[_MARK] = True
            if node.op == "get_attr" and isinstance(inner := getattr(graph.owning_module, node.target), GraphModule):
                mark_exact(inner.graph, results_too=True)


def _may_round(node: Node) -> bool:
    if not isinstance(node.target, torch._ops.OperatorBase):
        return False
    inputs = [each.meta.get("val") for each in node.all_input_nodes]
    tensors = [each for each in inputs if isinstance(each, Tensor)]
    if node.target.namespace not in _KNOWN:  # a branch, a loop, a custom operator or a user's kernel
        return True
    if not any(each.is_floating_point() for each in tensors):
        return False
    if _ROUNDING.search(name := name_of(node.target)) or node.kwargs.get("rounding_mode"):
        return True
    result = node.meta.get("val")
    if not isinstance(result, Tensor) or result.dtype == torch.bool or name in ("aten.argmax", "aten.argmin"):
        return False
    return bool(result.itemsize == 1 or not (result.is_floating_point() or result.is_complex()))  # FP8 counts too


def follow_eager(graph: Graph, trace: Tracer) -> None:
    """Rewrites the marked operators for which Inductor has another formula than PyTorch."""
    for node in [each for each in graph.nodes if is_exact([each]) and isinstance(each.meta.get("val"), Tensor)]:
        packet, dtype = getattr(node.target, "overloadpacket", None), node.meta["val"].dtype
        if packet in _ROUND_THEIR_NUMBERS and dtype in HALVES:
            node.args = tuple(_rounded(each, dtype) if isinstance(each, int | float) else each for each in node.args)
            if "alpha" in node.kwargs:  # PyTorch does not round the product
                replace_call(node, _in_type(packet, torch.float32, dtype), trace)
        elif packet in (aten.mul, aten.div) and dtype.is_floating_point:
            # PyTorch works these two in FP32 if the second operand is a single number.
            inner = torch.float32 if dtype in HALVES and _is_single(node.args[1]) else dtype
            if inner != dtype or node.kwargs.get("rounding_mode") == "floor":
                replace_call(node, _in_type(packet, inner, dtype), trace)


def _rounded(number: float, dtype: torch.dtype) -> float:
    with _disable_current_modes():
        return float(torch.tensor(number, dtype=dtype))


def _is_single(operand: Any) -> bool:
    value = operand.meta["val"] if isinstance(operand, Node) else operand
    return all(isinstance(size, int) and size == 1 for size in getattr(value, "shape", ()))


def _in_type(operator: Any, inner: torch.dtype, outer: torch.dtype) -> Callable[..., Tensor]:
    def compute(a: Any, b: Any, **mode: Any) -> Tensor:
        a, b = (each if isinstance(each, Tensor) else torch.scalar_tensor(each, dtype=inner) for each in (a, b))
        a, b = a.to(outer).to(inner), b.to(inner)
        return (_floor_quotient(a, b) if mode.get("rounding_mode") == "floor" else operator(a, b, **mode)).to(outer)

    return compute


def _floor_quotient(a: Tensor, b: Tensor) -> Tensor:
    """By the remainder, as in Python, where 1 // 0.1 is 9. Inductor floors the rounded quotient, which gives 10."""
    rest, plain = a.fmod(b), a / b
    nearly = (a - rest) / b - ((rest != 0) & ((rest < 0) != (b < 0))).to(a.dtype)
    whole = nearly.floor() + (nearly - nearly.floor() > 0.5).to(a.dtype)
    return torch.where(b == 0, plain, whole.copysign(plain))
