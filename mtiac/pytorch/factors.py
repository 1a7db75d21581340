"""Lets products and attention read a factor where it lies: before its heads are repeated, or its INT8 is widened."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Graph, Node, map_arg

from mtiac.pytorch import library
from mtiac.pytorch.replacements import FLOATS
from mtiac.pytorch.rewriting import Tracer, replace_value
from mtiac.pytorch.templates import RESHAPES

aten = torch.ops.aten
CONVERT = torch.ops.prims.convert_element_type.default
PRODUCTS = (aten.mm.default, aten.bmm.default, aten.addmm.default)
FEW_QUERIES = 64  # fewer do not fill attention's blocks, so heads that share keys are worth a copy that joins them


# A view or a conversion: an operator and its second argument, in which a symbolic size is a node until it is traced.
Step = tuple[Any, Any]


class _Unrepeated(NamedTuple):
    """A tensor with one of each run of equal entries along a dimension."""

    source: Any
    steps: list[tuple[Any, Any, int]]  # that lead to it, each with the place of that dimension in its result
    times: int

    def make(self) -> Tensor:
        x: Tensor = self.source
        for operator, argument, dim in self.steps:
            if operator in RESHAPES:
                x = x.reshape(
                    [-1 if each == dim else size for each, size in enumerate(_sizes(argument, x, self.times))]
                )
            else:
                x = operator(x, argument)
        return x


def _sizes(sizes: list[Any], x: Tensor, times: int) -> list[Any]:
    """Those of a reshape of the repeated `x`, with any -1 worked out."""
    return [x.numel() * times // -math.prod(sizes) if isinstance(size, int) and size == -1 else size for size in sizes]


def _shape(node: Node) -> list[Any]:
    return list(node.meta["val"].shape)


def _unrepeated(node: Node, dim: int) -> _Unrepeated | None:
    """Follows a dimension back to an `expand`. Where a reshape has joined dimensions, it follows the innermost."""
    if node.target not in (*RESHAPES, aten.expand.default, aten.permute.default, aten.clone.default, CONVERT):
        return None
    source, shape = node.args[0], _shape(node)
    before = _shape(source)
    if node.target is aten.expand.default and len(before) != len(shape):
        return None
    if node.target is aten.expand.default and list(map(str, before)) != list(map(str, shape)):
        others = [each for each in range(len(shape)) if str(before[each]) != str(shape[each])]
        return _Unrepeated(source, [], shape[dim]) if others == [dim] and isinstance(shape[dim], int) else None
    if node.target is aten.permute.default:
        inner = node.args[1][dim] % len(shape)
    elif node.target in RESHAPES:
        after = str(math.prod(shape[dim + 1 :]))
        fitting = [each for each in range(len(before)) if str(math.prod(before[each + 1 :])) == after]
        inner = fitting[0] if fitting else -1
    else:
        inner = dim
    found = _unrepeated(source, inner) if inner >= 0 and node.meta["val"].numel() > 0 else None
    if found is None or shape[dim] % found.times != 0:
        return None
    changes = node.target not in (aten.expand.default, aten.clone.default)
    return found._replace(steps=[*found.steps, (node.target, node.args[1], dim)]) if changes else found


def share_heads(graph: Graph, trace: Tracer) -> None:
    """Grouped-query attention, however its keys and values are repeated."""
    for node in graph.find_nodes(op="call_function", target=library.attention):
        _share_in_attention(node, trace)
    for node in graph.find_nodes(op="call_function", target=library.matmul):
        if node.args[2] is None and len(_shape(node.args[1])) == 3 and (factor := _unrepeated(node.args[1], 0)):
            _share_in_product(node, factor, trace)


def _share_in_attention(node: Node, trace: Tracer) -> None:
    q, k, v, *rest = node.args
    keys, values = _unrepeated(k, 1), _unrepeated(v, 1)
    if not (keys and values and keys.times == values.times):
        keys, values = (_Unrepeated(each, [], 1) for each in (k, v))

    def attend(q: Tensor, keys: _Unrepeated, values: _Unrepeated, bias: Any, causal: bool, scale: Any) -> Any:
        k, v, (batch, heads, queries, depth) = keys.make(), values.make(), q.shape
        if causal or heads == k.shape[1] or not isinstance(queries, int) or not 1 < queries < FEW_QUERIES:
            return library.attention(q, k, v, bias, causal, scale)
        if bias is not None:
            bias = bias[(None,) * (4 - bias.dim())]
            groups = 1 if bias.shape[1] == 1 else k.shape[1]
            bias = bias.expand(-1, groups * heads // k.shape[1], queries, -1).unflatten(1, (groups, -1)).flatten(2, 3)
        return library.attention(q.reshape(batch, k.shape[1], -1, depth), k, v, bias, False, scale).reshape(q.shape)

    if keys.times > 1 or _shape(q)[1] != _shape(k)[1]:
        replace_value(node, attend, (q, keys, values, *rest), trace)


def _share_in_product(node: Node, factor: _Unrepeated, trace: Tracer) -> None:
    def multiply(a: Tensor, factor: _Unrepeated, *rest: Any) -> Any:
        b = factor.make()
        tall = a.reshape(b.shape[0], factor.times * a.shape[1], a.shape[2])
        return library.matmul(tall, b, *rest).reshape(*a.shape[:2], b.shape[2])

    replace_value(node, multiply, (node.args[0], factor, *node.args[2:]), trace)


def keep_int8_weights(graph: Graph, trace: Tracer) -> None:
    """The product's kernel widens them. A scale for each column is applied to the sums instead."""
    for node in [each for each in graph.nodes if each.target in PRODUCTS and not each.kwargs]:
        a, b = node.args[-2:]
        views, weight = _behind_conversions(b)
        factors = weight.args if weight.target is aten.mul.Tensor else (weight,)
        sources = [_behind_conversions(each, through_views=False)[1] for each in factors if isinstance(each, Node)]
        narrow = [each for each in sources if each.meta["val"].dtype == torch.int8 and _shape(each) == _shape(weight)]
        if a.meta["val"].dtype in FLOATS and len(narrow) == 1:
            scales = [
                each
                for each in factors
                if not isinstance(each, Node) or _behind_conversions(each, False)[1] not in narrow
            ]
            _multiply_narrow(node, views, narrow[0], scales, trace)


def _behind_conversions(node: Node, through_views: bool = True) -> tuple[list[Step], Node]:
    """The views on the way, from the source on, and the source."""
    views: list[Step] = []
    while (node.target is CONVERT and node.meta["val"].dtype in FLOATS) or (
        through_views and node.target in (aten.permute.default, aten.expand.default, *RESHAPES)
    ):
        views, node = [(node.target, node.args[1])] * (node.target is not CONVERT) + views, node.args[0]
    return views, node


def _viewed(x: Tensor, views: list[Step]) -> Tensor:
    for operator, argument in views:
        x = x.reshape(argument) if operator in RESHAPES else operator(x, argument)
    return x


def _multiply_narrow(node: Node, views: list[Step], weight: Node, scales: list[Any], trace: Tracer) -> None:
    def multiply(a: Tensor, weight: Tensor, views: list[Step], bias: Any, *scales: Any) -> Any:
        if not scales:
            return library.matmul(a, _viewed(weight, views), bias, a.dtype, None, [])
        scale = (
            _viewed(scales[0].expand(weight.shape), views)[..., :1, :] if isinstance(scales[0], Tensor) else scales[0]
        )
        scaled = library.matmul(a, _viewed(weight, views), None, torch.float32, None, []) * scale
        return (scaled if bias is None else scaled + bias).to(a.dtype)

    values, known_views = map_arg(([each for each in scales if isinstance(each, Node)], views), lambda x: x.meta["val"])
    if all(isinstance(x, Tensor) and _viewed(x.expand(_shape(weight)), known_views).stride(-2) == 0 for x in values):
        bias = node.args[0] if node.target is aten.addmm.default else None
        replace_value(node, multiply, (node.args[-2], weight, views, bias, *scales), trace)
