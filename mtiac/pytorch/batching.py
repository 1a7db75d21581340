"""Makes one launch of what would take one for each array: a `cat`'s copies, and laying weights out."""

import itertools
import math
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node

from mtiac.pytorch import library
from mtiac.pytorch.replacements import FLOATS
from mtiac.pytorch.rewriting import (
    Tracer,
    behind_views,
    ends_of,
    insert_call,
    is_same,
    is_stored,
    replace_call,
    replace_value,
    shape_of,
)

aten = torch.ops.aten
FEWEST_PARTS = 3  # of a `cat`. Inductor writes those that it computes straight into the result.


def batch_copies(graph: Graph, trace: Tracer) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.cat.default):
        parts, value = node.args[0], node.meta["val"]
        # A convolution's result may lie otherwise than its node says.
        stored = [each for each in parts if is_stored(each) and behind_views(each).target is not library.convolution]
        if not value.is_contiguous():
            continue
        if _is_joined_already(node):
            replace_value(node, _shaped_as_joined, (behind_views(parts[0]), parts[0], _dim_of(node)), trace)
        elif len(stored) >= FEWEST_PARTS and value.dtype in (*FLOATS, torch.int32, torch.int64):
            replace_call(node, _concatenate, trace)


def _dim_of(cat: Node) -> int:
    return int(cat.args[1] if len(cat.args) > 1 else 0) % len(shape_of(cat))


def _is_joined_already(cat: Node) -> bool:
    """Whether its parts are the columns of one launch's lookups, in order, and nothing else uses those."""
    whole, dim, value = behind_views(cat.args[0][0]), _dim_of(cat), cat.meta["val"]
    if whole.target is not library.embedding_bags or ends_of(whole) != {cat}:
        return False
    column, size = 0, [math.prod(value.shape[:dim]), math.prod(value.shape[dim:])]
    for node in cat.args[0]:
        part = node.meta["val"]
        steps = ([x.stride(axis) for axis, n in enumerate(part.shape) if str(n) != "1"] for x in (part, value))
        if behind_views(node) is not whole or not is_same([part.storage_offset()], [column]) or not is_same(*steps):
            return False
        column += math.prod(part.shape[dim:])
    return is_same(size, shape_of(whole))


def _shaped_as_joined(whole: Tensor, part: Tensor, dim: int) -> Tensor:
    return whole.reshape(*part.shape[:dim], -1, *part.shape[dim + 1 :])


def _concatenate(parts: list[Tensor], dim: int = 0) -> Any:
    """Each part must be a matrix without being copied. They stand side by side, or else one above the other."""
    (first, *_), dim = parts, dim % parts[0].dim()
    if not all(each.dtype == first.dtype and each.numel() > 0 for each in parts):
        return NotImplemented
    for axis, rows in ((1, dim), (0, dim + 1))[: 1 if dim else 2]:  # `rows` counts the dimensions that number the rows
        if all(_is_matrix(each, rows) for each in parts):
            joined = library.concatenate([each.reshape(math.prod(each.shape[:rows]), -1) for each in parts], axis)
            return _shaped_as_joined(joined, first, dim)
    return NotImplemented


def _is_matrix(array: Tensor, dim: int) -> bool:
    moving = [(axis, size, array.stride(axis)) for axis, size in enumerate(array.shape) if size != 1]
    pairs = itertools.pairwise(moving)
    return all(outer < dim <= inner or step == size * stride for (outer, _, step), (inner, size, stride) in pairs)


def batch_weights(graph: Graph, most_bytes: int, trace: Tracer) -> None:
    """Lays out the weights of neighbouring convolutions, as `inductor/layouts.py` would each one by itself."""
    groups: dict[Any, list[Node]] = {}
    total = 0
    for node in graph.find_nodes(op="call_function", target=library.convolution):
        x, weight = (each.meta["val"] for each in node.args[:2])
        is_plain = node.args[1].op == "placeholder" and all(isinstance(size, int) for size in weight.shape)
        needs_copy = is_plain and weight.is_contiguous() and weight.stride(1) > 1
        if needs_copy and not library.has_few_channels(x, node.args[8]):
            total += weight.nbytes
            groups.setdefault((weight.dtype, total // most_bytes), []).append(node)
    for nodes in (each for each in groups.values() if len(each) > 1):
        weights = insert_call(nodes[0], _outer_channels_last, [each.args[1] for each in nodes], trace)
        for node, weight in zip(nodes, weights or (), strict=True):
            node.update_arg(1, weight)


def _outer_channels_last(*weights: Tensor) -> list[Tensor]:
    laid_out = library.transpose([each.flatten(1) for each in weights])
    ends = itertools.accumulate(each.numel() for each in weights)
    return [
        laid_out[end - x.numel() : end].view(*x.shape[1:], -1).movedim(-1, 0)
        for x, end in zip(weights, ends, strict=True)
    ]
