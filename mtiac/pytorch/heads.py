"""Lets attention and products read keys and values from before their heads are repeated."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Graph, Node

from mtiac.pytorch import library
from mtiac.pytorch.rewriting import CONVERT, RESHAPES, Tracer, is_same, replace_value, shape_of

aten = torch.ops.aten
FEW_QUERIES = 64  # fewer do not fill attention's blocks, so heads that share keys are worth a copy that joins them
_REPEATS = (aten.expand.default, aten.repeat.default)
_REGROUPINGS = (*RESHAPES, aten.unsqueeze.default)


class _Unrepeated(NamedTuple):
    """A tensor with one of each run of equal entries along a dimension."""

    source: Any
    # The operators that lead to it, each with its second argument and the place of that dimension in its result.
    steps: list[tuple[Any, Any, int]]
    times: int

    def make(self) -> Tensor:
        x: Tensor = self.source
        for operator, argument, dim in self.steps:
            x = self._reshaped(x, argument, dim) if operator in RESHAPES else operator(x, argument)
        return x

    def _reshaped(self, x: Tensor, sizes: list[Any], dim: int) -> Tensor:
        """`sizes` are for the repeated tensor, and may have a -1 of their own."""
        sizes = [x.numel() * self.times // -math.prod(sizes) if str(size) == "-1" else size for size in sizes]
        return x.reshape(*sizes[:dim], -1, *sizes[dim + 1 :])


def _unrepeated(node: Node, dim: int) -> _Unrepeated | None:
    """Follows a dimension back to where it had one entry. Where a reshape joined several, it follows the innermost."""
    if node.target not in (*_REGROUPINGS, *_REPEATS, aten.permute.default, aten.clone.default, CONVERT):
        return None
    source, shape = node.args[0], shape_of(node)
    before, inner = shape_of(source), dim
    if node.target in _REPEATS and not is_same(before, shape):
        is_plain = is_same(before, [*shape[:dim], 1, *shape[dim + 1 :]]) and isinstance(shape[dim], int)
        return _Unrepeated(source, [], shape[dim]) if is_plain and shape[dim] > 0 else None
    if node.target is aten.permute.default:
        inner = node.args[1][dim] % len(shape)
    elif node.target in _REGROUPINGS:
        after = [math.prod(shape[dim + 1 :])]
        inner = next((each for each in range(len(before)) if is_same([math.prod(before[each + 1 :])], after)), -1)
    found = _unrepeated(source, inner) if inner >= 0 and node.meta["val"].numel() > 0 else None
    if found is None or shape[dim] % found.times != 0:
        return None
    changes = node.target not in (*_REPEATS, aten.clone.default)
    return found._replace(steps=[*found.steps, (node.target, node.args[1], dim)]) if changes else found


def share_heads(graph: Graph, trace: Tracer) -> None:
    for node in graph.find_nodes(op="call_function", target=library.attention):
        q, k, v, *rest = node.args
        keys, values = _unrepeated(k, 1), _unrepeated(v, 1)
        if not (keys and values and keys.times == values.times):
            keys, values = (_Unrepeated(each, [], 1) for each in (k, v))
        if keys.times > 1 or shape_of(q)[1] != shape_of(k)[1]:
            replace_value(node, _attend, (q, keys, values, *rest), trace)
    for node in graph.find_nodes(op="call_function", target=library.matmul):
        a, b, bias, *rest = node.args
        if bias is None and len(shape_of(b)) == 3 and (factor := _unrepeated(b, 0)):
            replace_value(node, _multiply, (a, factor, bias, *rest), trace)


def _attend(q: Tensor, keys: _Unrepeated, values: _Unrepeated, bias: Any, causal: bool, scale: Any) -> Any:
    k, v, (batch, heads, queries, depth) = keys.make(), values.make(), q.shape
    if causal or heads == k.shape[1] or not isinstance(queries, int) or not 1 < queries < FEW_QUERIES:
        return library.attention(q, k, v, bias, causal, scale)
    if bias is not None:
        bias = bias[(None,) * (4 - bias.dim())]
        groups = 1 if bias.shape[1] == 1 else k.shape[1]
        bias = bias.expand(-1, groups * heads // k.shape[1], queries, -1).unflatten(1, (groups, -1)).flatten(2, 3)
    return library.attention(q.reshape(batch, k.shape[1], -1, depth), k, v, bias, False, scale).reshape(q.shape)


def _multiply(a: Tensor, factor: _Unrepeated, *rest: Any) -> Any:
    b = factor.make()
    tall = a.reshape(b.shape[0], factor.times * a.shape[1], a.shape[2])
    return library.matmul(tall, b, *rest).reshape(*a.shape[:2], b.shape[2])
