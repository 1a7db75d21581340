"""Has a graph that updates its inputs compiled again when they come to overlap in another way.

Dynamo looks only for one tensor that is passed twice, so a graph for two arrays would also get two views of one.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch._dynamo.guards import _get_closure_vars, install_guard
from torch._guards import TracingContext


def guard_overlaps(graph: torch.fx.GraphModule, inputs: Sequence[Any]) -> None:
    """Call it once the graph is compiled."""
    if not (context := TracingContext.try_get()) or not context.fw_metadata:
        return
    if not any(each.mutates_data for each in context.fw_metadata.input_info):
        return
    nodes = graph.graph.find_nodes(op="placeholder")
    found = {getattr(node, "_dynamo_source", None): each for node, each in zip(nodes, inputs, strict=True)}
    arrays = {source: each for source, each in found.items() if source and _is_array(each)}
    if len(arrays) > 1:
        install_guard(next(iter(arrays)).make_guard(partial(_guard, list(arrays), overlaps(*arrays.values()))))


def _is_array(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided


def _guard(sources: Sequence[Any], expected: Any, builder: Any, guard: Any) -> None:
    code = f"overlaps({', '.join(map(builder.arg_ref, (each.name for each in sources)))}) == {expected}"
    builder.add_python_lambda_leaf_guard_to_root([code], [code], {**_get_closure_vars(), "overlaps": overlaps})


def overlaps(*arrays: torch.Tensor) -> list[tuple[int, int, int]]:
    """For each array that starts within an earlier one in memory: the numbers of both, and the bytes between them."""
    found, reach, first = [], 0, 0
    for start, number in sorted((each.data_ptr(), number) for number, each in enumerate(arrays) if each.numel()):
        if start < reach:
            found.append((first, number, start - arrays[first].data_ptr()))
        array = arrays[number]
        last = sum((size - 1) * stride for size, stride in zip(array.shape, array.stride(), strict=True))
        if (end := start + (last + 1) * array.itemsize) > reach:
            reach, first = end, number
    return sorted(found)
