"""Makes one launch of what would take one for each array: lookups, a `cat`'s copies, and laying weights out."""

import itertools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Graph, Node

from mtiac.pytorch import library
from mtiac.pytorch.replacements import FLOATS
from mtiac.pytorch.rewriting import Tracer, behind_views, insert_call, is_stored, replace_call
from mtiac.pytorch.templates import RESHAPES

aten = torch.ops.aten
POOLINGS = {aten.sum.dim_IntList: "sum", aten.mean.dim: "mean"}
FEWEST_PARTS = 3  # of a `cat`. Inductor writes those that it computes straight into the result.


class _Lookup(NamedTuple):
    result: Node
    table: Node
    indices: Node
    offsets: Node | None  # or else every bag has `length` indices, or if that is None a row of them
    weights: Node | None
    mode: str
    length: Any = None

    def kind(self) -> tuple[Any, ...]:
        """What the lookups of one launch share."""
        arrays = self.table, self.indices, self.offsets, self.weights
        bags = math.prod(self.result.meta["val"].shape[:-1])
        return self.mode, str(bags), *(each and each.meta["val"].dtype for each in arrays)


def _bags_in(node: Node) -> _Lookup:
    """Bags that are the rows of a matrix come flattened, with a range for offsets."""
    table, indices, offsets, mode, weights = node.args
    if offsets.target is torch.ops.prims.iota.default and offsets.kwargs["start"] == 0 and mode != "max":
        length = offsets.kwargs["step"]
        size = length.meta["val"] if isinstance(length, Node) else length
        if indices.meta["val"].shape[0] == offsets.meta["val"].shape[0] * size > 0:
            indices, weights = (each and _unflattened(each) for each in (indices, weights))
            return _Lookup(node, table, indices, None, weights, mode, length)
    return _Lookup(node, table, indices, offsets, weights, mode)


def _unflattened(node: Node) -> Node:
    while node.target in (*RESHAPES, aten.clone.default):
        node = node.args[0]
    return node


def _rows_in(node: Node) -> _Lookup | None:
    """An embedding, pooled over its last indices or not, on its way into a `cat`. Inductor fuses any other."""
    (table, indices, *_), result, mode = node.args, node, "sum"
    user, rank = next(iter(node.users), node), node.meta["val"].dim()
    if len(node.users) == 1 and user.target in POOLINGS and not user.kwargs and user.args[1] in ([rank - 2], [-2]):
        result, mode = user, POOLINGS[user.target]
    end, length = result, 1 if result is node else None
    while len(end.users) == 1 and (end is result or behind_views(end) is result):
        end = next(iter(end.users))
    is_plain = table.meta["val"].dtype in FLOATS and node.meta["val"].numel() > 0
    return (
        _Lookup(result, table, indices, None, None, mode, length)
        if is_plain and end.target is aten.cat.default
        else None
    )


def batch_lookups(graph: Graph, trace: Tracer) -> None:
    """Lookups with as many others before them need none of each other. The graph is left to be put in order."""
    depths: dict[Node, int] = {}
    groups: dict[Any, list[_Lookup]] = {}
    for node in graph.nodes:
        depths[node] = max((depths[each] for each in node.all_input_nodes), default=0)
        find = {library.embedding_bag: _bags_in, aten.embedding.default: _rows_in}.get(node.target)
        if lookup := find and find(node):
            groups.setdefault((depths[node], *lookup.kind()), []).append(lookup)
            depths[node] += 1
    # The deepest first, so that each group's arguments are still the nodes that were noted.
    for _, lookups in sorted(groups.items(), key=lambda each: -each[0][0]):
        if len(lookups) > 1:
            _launch_together(lookups, trace)


def _launch_together(lookups: list[_Lookup], trace: Tracer) -> None:
    ranks = [each.result.meta["val"].dim() for each in lookups]

    def look_up(tables: Any, indices: Any, offsets: Any, weights: Any, lengths: Any) -> list[Tensor]:
        def in_rows(arrays: list[Tensor]) -> list[Tensor]:
            return [
                x if offsets else x.reshape(-1, x.shape[-1] if n is None else n)
                for x, n in zip(arrays, lengths, strict=False)
            ]

        pooled = library.embedding_bags(tables, in_rows(indices), offsets, in_rows(weights), lookups[0].mode)
        parts = [
            pooled[:, start:stop]
            for start, stop in itertools.pairwise([0, *itertools.accumulate(x.shape[1] for x in tables)])
        ]
        return [
            x if rank == 2 else x.reshape(*names.shape[: rank - 1], -1)
            for x, names, rank in zip(parts, indices, ranks, strict=True)
        ]

    fields = zip(*((each.table, each.indices, each.offsets, each.weights) for each in lookups), strict=True)
    arguments = [*([each for each in field if each] for field in fields), [each.length for each in lookups]]
    results = insert_call(lookups[0].result, look_up, arguments, trace)
    assert results
    behind_views(results[0]).meta["fused"] = [each.result.meta for each in lookups]
    for lookup, result in zip(lookups, results, strict=True):
        lookup.result.replace_all_uses_with(result)
        lookup.result.graph.erase_node(lookup.result)


def batch_copies(graph: Graph, trace: Tracer) -> None:
    for node in graph.find_nodes(op="call_function", target=aten.cat.default):
        parts, value = node.args[0], node.meta["val"]
        # A convolution's result may lie otherwise than its node says.
        stored = [each for each in parts if is_stored(each) and behind_views(each).target is not library.convolution]
        if len(stored) >= FEWEST_PARTS and value.dtype in (*FLOATS, torch.int32, torch.int64) and value.is_contiguous():
            replace_call(node, _concatenate, trace)


def _concatenate(parts: list[Tensor], dim: int = 0) -> Any:
    """Each part must be a matrix without being copied, with the dimensions before `dim` for rows."""
    dim %= parts[0].dim()
    if not all(each.dtype == parts[0].dtype and each.numel() > 0 and _is_matrix(each, dim) for each in parts):
        return NotImplemented
    joined = library.concatenate([each.reshape(math.prod(each.shape[:dim]), -1) for each in parts])
    return joined.reshape(*parts[0].shape[:dim], -1, *parts[0].shape[dim + 1 :])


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
        if (
            is_plain
            and weight.is_contiguous()
            and weight.stride(1) > 1
            and not library.has_few_channels(x, node.args[8])
        ):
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
