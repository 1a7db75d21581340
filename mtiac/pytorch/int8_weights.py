"""Lets a product read INT8 weights from before they are widened. A scale for each column goes to the sums."""

from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node, map_arg

from mtiac.pytorch import library
from mtiac.pytorch.replacements import FLOATS
from mtiac.pytorch.rewriting import CONVERT, RESHAPES, Tracer, is_same, replace_value, shape_of

aten = torch.ops.aten
PRODUCTS = (aten.mm.default, aten.bmm.default, aten.addmm.default)
_VIEWS = (aten.permute.default, aten.expand.default, *RESHAPES)

View = tuple[Any, Any]  # an operator and its second argument, in which a symbolic size is a node until it is traced


def keep_int8_weights(graph: Graph, trace: Tracer) -> None:
    for node in [each for each in graph.nodes if each.target in PRODUCTS and not each.kwargs]:
        *bias, a, b = node.args
        views, weight = _behind_views(b)
        is_scaled = weight.target is aten.mul.Tensor and weight.meta["val"].dtype in FLOATS
        orders = (weight.args, weight.args[::-1]) if is_scaled else [(weight, None)]
        for factor, scale in orders if a.meta["val"].dtype in FLOATS else ():
            narrow = _unwidened(factor, shape_of(weight))
            if narrow and _is_by_column(scale, weight, views):
                replace_value(node, _multiply, (a, narrow, views, scale, *bias), trace)
                break


def _is_widening(node: Node) -> bool:
    return node.target is CONVERT and node.meta["val"].dtype in FLOATS


def _behind_views(node: Node) -> tuple[list[View], Node]:
    """The views on the way, from the source on, and the source. Conversions to floats are passed over."""
    views: list[View] = []
    while node.target in _VIEWS or _is_widening(node):
        views, node = [(node.target, node.args[1])] * (node.target in _VIEWS) + views, node.args[0]
    return views, node


def _unwidened(factor: Any, shape: list[Any]) -> Node | None:
    if not isinstance(factor, Node) or not isinstance(value := factor.meta["val"], Tensor):
        return None
    if _is_widening(factor):
        return _unwidened(factor.args[0], shape)
    return factor if value.dtype == torch.int8 and is_same(value.shape, shape) else None


def _is_by_column(scale: Any, weight: Node, views: list[View]) -> bool:
    if not isinstance(scale, Node):
        return True
    value, known_views = map_arg((scale, views), lambda each: each.meta["val"])
    return isinstance(value, Tensor) and _viewed(value.expand(shape_of(weight)), known_views).stride(-2) == 0


def _viewed(x: Tensor, views: list[View]) -> Tensor:
    for operator, argument in views:
        x = x.reshape(argument) if operator in RESHAPES else operator(x, argument)
    return x


def _multiply(a: Tensor, weight: Tensor, views: list[View], scale: Any, bias: Any = None) -> Any:
    if scale is None:
        return library.matmul(a, _viewed(weight, views), bias, a.dtype, None, [])
    if isinstance(scale, Tensor):
        scale = _viewed(scale.expand(weight.shape), views)[..., :1, :]
    scaled = library.matmul(a, _viewed(weight, views), None, torch.float32, None, []) * scale
    return (scaled if bias is None else scaled + bias).to(a.dtype)
