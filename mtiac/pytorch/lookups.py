"""Makes one launch of the lookups in many embedding tables."""

import itertools
import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Graph, Node

from mtiac.pytorch import library
from mtiac.pytorch.replacements import FLOATS
from mtiac.pytorch.rewriting import RESHAPES, Tracer, behind_views, ends_of, insert_call, is_same, shape_of, take_over

aten = torch.ops.aten
POOLINGS = {aten.sum.dim_IntList: "sum", aten.mean.dim: "mean"}


class _Lookup(NamedTuple):
    result: Node
    table: Node
    indices: Node
    offsets: Node | None = None  # or else every bag has `length` indices, or if that is None a row of them
    weights: Node | None = None
    length: Any = None
    mode: str = "sum"
    wraps: bool = False  # whether a negative index counts from the end

    def kind(self) -> tuple[Any, ...]:
        """What the lookups of one launch share."""
        arrays, bags = (self.table, self.indices, self.offsets, self.weights), math.prod(shape_of(self.result)[:-1])
        return self.mode, self.wraps, str(bags), *(each and each.meta["val"].dtype for each in arrays)


def batch_lookups(graph: Graph, trace: Tracer) -> None:
    """Lookups with as many others before them need none of each other. The graph is left to be put in order."""
    depths: dict[Node, int] = {}
    groups: dict[Any, list[_Lookup]] = {}
    for node in graph.nodes:
        depths[node] = max((depths[each] for each in node.all_input_nodes), default=0)
        if lookup := _bags_in(node) if node.target is library.embedding_bag else _rows_in(node):
            groups.setdefault((depths[node], *lookup.kind()), []).append(lookup)
            depths[node] += 1
    # The deepest first, so that each group's arguments are still the nodes that were noted.
    for _, lookups in sorted(groups.items(), key=lambda each: -each[0][0]):
        if len(lookups) > 1:
            _launch_together(lookups, trace)


def _bags_in(node: Node) -> _Lookup:
    """Bags that are the rows of a matrix come flattened, with a range for offsets."""
    table, indices, offsets, mode, weights = node.args
    if offsets.target is torch.ops.prims.iota.default and offsets.kwargs["start"] == 0:
        length = offsets.kwargs["step"]
        size = length.meta["val"] if isinstance(length, Node) else length
        if shape_of(indices)[0] == shape_of(offsets)[0] * size > 0:
            return _Lookup(node, table, _unflattened(indices), None, weights and _unflattened(weights), length, mode)
    return _Lookup(node, table, indices, offsets, weights, None, mode)


def _unflattened(node: Node) -> Node:
    while node.target in (*RESHAPES, aten.clone.default):
        node = node.args[0]
    return node


def _rows_in(node: Node) -> _Lookup | None:
    """Rows of a table, pooled over their last indices or not, on their way into a `cat`. Inductor fuses any other."""
    if node.target is aten.embedding.default:
        lookup = _Lookup(node, node.args[0], node.args[1], length=1)
    elif node.target is aten.index.Tensor and len(node.args[1]) == 1:
        lookup = _Lookup(node, node.args[0], node.args[1][0], length=1, wraps=True)
    else:
        return None
    table, user, rows = lookup.table.meta["val"], next(iter(node.users), node), node.meta["val"]
    if table.dim() != 2 or table.dtype not in FLOATS or rows.numel() == 0:
        return None
    if lookup.indices.meta["val"].dtype not in (torch.int32, torch.int64):
        return None
    if len(node.users) == 1 and user.target in POOLINGS and not user.kwargs and rows.dim() > 1:
        is_by_bag = user.args[1] in ([rows.dim() - 2], [-2])
        lookup = lookup._replace(result=user, length=None, mode=POOLINGS[user.target]) if is_by_bag else lookup
    return lookup if any(each.target is aten.cat.default for each in ends_of(lookup.result)) else None


def _launch_together(lookups: list[_Lookup], trace: Tracer) -> None:
    def look_up(tables: Any, indices: Any, offsets: Any, weights: Any, lengths: Any) -> list[Tensor]:
        def in_rows(arrays: list[Tensor]) -> list[Tensor]:
            pairs = zip(arrays, lengths, strict=False)
            return arrays if offsets else [x.reshape(-1, x.shape[-1] if n is None else n) for x, n in pairs]

        first, edges = lookups[0], itertools.accumulate((x.shape[1] for x in tables), initial=0)
        pooled = library.embedding_bags(tables, in_rows(indices), offsets, in_rows(weights), first.mode, first.wraps)
        parts = (pooled[:, start:stop] for start, stop in itertools.pairwise(edges))
        return list(map(_shaped, parts, indices, lookups))

    fields = zip(*((each.table, each.indices, each.offsets, each.weights) for each in lookups), strict=True)
    arguments = [*([each for each in field if each] for field in fields), [each.length for each in lookups]]
    results = insert_call(lookups[0].result, look_up, arguments, trace)
    assert results
    behind_views(results[0]).meta["fused"] = [each.result.meta for each in lookups]
    for lookup, result in zip(lookups, results, strict=True):
        take_over(lookup.result, result)
        lookup.result.graph.erase_node(lookup.result)


def _shaped(bags: Tensor, indices: Tensor, lookup: _Lookup) -> Tensor:
    """A result that is no matrix has its indices' dimensions, of which a pooling may leave the last at one."""
    if is_same(bags.shape, shape := shape_of(lookup.result)):
        return bags
    sizes = [1 if str(size) == "1" else own for size, own in zip(shape[:-1], indices.shape, strict=False)]
    return bags.reshape(*sizes, bags.shape[1])
