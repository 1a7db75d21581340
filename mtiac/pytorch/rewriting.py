"""Edits an FX graph of ATen operators: replaces a call by the operators of a Python function."""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from torch.fx import Graph, GraphModule, Node, map_arg

# Traces a function of the given values, which are fake tensors and symbolic sizes, to operators that Inductor lowers.
Tracer = Callable[[Callable[..., Any], list[Any]], GraphModule]
# What a node that takes over another's work does not inherit.
_OF_ITS_VALUE = ("val", "tensor_meta", "example_value", "unbacked_bindings", "eager_input_vals")


def replace_calls(graph: Graph, table: Mapping[Any, Callable[..., Any]], trace: Tracer) -> None:
    """Last to first, so that a result is unused by the time that its own call comes, if its users have gone."""
    for node in reversed(list(graph.nodes)):
        if node.op == "call_function" and node.target in table:
            replace_call(node, table[node.target], trace)


def used_results(node: Node) -> dict[int, list[Node]]:
    """The nodes that take each result of a call that has several."""
    results: dict[int, list[Node]] = {}
    for user in node.users:
        if user.target is operator.getitem and user.users:
            results.setdefault(user.args[1], []).append(user)
    return results


def replace_call(node: Node, function: Callable[..., Any], trace: Tracer) -> None:
    """Leaves the call if the function gives `NotImplemented`, or `None` for a result that is used."""
    graph, module = node.graph, node.graph.owning_module
    attributes = {each: getattr(module, each.target, None) for each in node.all_input_nodes if each.op == "get_attr"}
    subgraphs = {each: value for each, value in attributes.items() if isinstance(value, GraphModule)}
    inputs = [each for each in node.all_input_nodes if each not in subgraphs]
    is_tuple = isinstance(node.meta["val"], tuple | list)
    uses = used_results(node) if is_tuple else {0: [node]}

    def needed(*values: Any) -> list[Any]:
        known = subgraphs | dict(zip(inputs, values, strict=True))
        args, kwargs = map_arg((node.args, node.kwargs), known.__getitem__)
        results = function(*args, **kwargs)
        if results is NotImplemented:
            return [None]
        return [results[index] for index in uses] if is_tuple else [results]

    traced = trace(needed, [each.meta["val"] for each in inputs]).graph
    if any(each is None for each in traced.output_node().args[0]):
        return
    inherited = {key: value for key, value in node.meta.items() if key not in _OF_ITS_VALUE}
    for each in traced.nodes:
        each.meta.update(inherited)
        if each.op == "get_attr":  # a constant
            constant, each.target = getattr(traced.owning_module, each.target), f"{node.name}{each.target}"
            module.register_buffer(each.target, constant)
    with graph.inserting_before(node):
        results = graph.graph_copy(traced, dict(zip(traced.find_nodes(op="placeholder"), inputs, strict=True)))
    for olds, new in zip(uses.values(), results, strict=True):
        for old in olds:
            old.replace_all_uses_with(new)
    for each in [*node.users, node]:
        graph.erase_node(each)
    for each in subgraphs:
        if not each.users:
            graph.erase_node(each)
