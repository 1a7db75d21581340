"""Edits an FX graph of ATen operators: replaces a call by the operators of a Python function."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node, map_arg
from torch.fx.experimental.symbolic_shapes import guard_or_true

aten = torch.ops.aten
# Traces a function of the given values, which are fake tensors and symbolic sizes, to operators that Inductor lowers.
Tracer = Callable[[Callable[..., Any], list[Any]], GraphModule]
# What a node that takes over another's work does not inherit.
_OF_ITS_VALUE = ("val", "tensor_meta", "example_value", "unbacked_bindings", "eager_input_vals", "fused")
RESHAPES = (aten.view.default, aten.reshape.default, aten._unsafe_view.default)
CONVERT = torch.ops.prims.convert_element_type.default


def shape_of(node: Node) -> list[Any]:
    return list(node.meta["val"].shape)


def is_same(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Whatever values symbolic sizes take."""
    return list(map(str, first)) == list(map(str, second))


def take_over(old: Node, new: Node) -> None:
    """Nothing later would notice a value of another shape."""
    if isinstance(value := old.meta.get("val"), torch.Tensor) and "val" in new.meta:
        sizes = zip(value.shape, shape_of(new), strict=True)
        assert all(guard_or_true(size == own) for size, own in sizes), f"{new} has another shape than {old}"
    old.replace_all_uses_with(new)


def replace_calls(graph: Graph, table: Mapping[Any, Callable[..., Any]], trace: Tracer) -> None:
    """Last to first, so that a result is unused by the time that its own call comes, if its users have gone."""
    for node in reversed(list(graph.nodes)):
        # Another package's operator goes by its name, since it exists only once that package is imported.
        if node.op == "call_function" and (function := table.get(node.target) or table.get(str(node.target))):
            replace_call(node, function, trace)


def used_results(node: Node) -> dict[int, list[Node]]:
    """The nodes that take each result of a call that has several."""
    results: dict[int, list[Node]] = {}
    for user in node.users:
        if user.target is operator.getitem and user.users:
            results.setdefault(user.args[1], []).append(user)
    return results


def behind_views(node: Node) -> Node:
    while getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default:
        node = node.args[0]
    return node


def ends_of(node: Node) -> set[Node]:
    """What uses it, or any view of it."""
    return {end for each in node.users for end in ([each] if behind_views(each) is each else ends_of(each))}


def is_stored(node: Node) -> bool:
    """Whether a tensor is in memory in any case: an input, a constant or a result of the kernel library."""
    source = behind_views(node)
    source = source.args[0] if source.target is operator.getitem else source
    return source.op != "call_function" or getattr(source.target, "namespace", None) == "mtiac"


def replace_call(node: Node, function: Callable[..., Any], trace: Tracer) -> None:
    """Leaves the call if the function gives `NotImplemented`, or `None` for a result that is used."""
    is_tuple = isinstance(node.meta["val"], tuple | list)
    uses = used_results(node) if is_tuple else {0: [node]}

    def needed(args: Any, kwargs: Any) -> list[Any]:
        results = function(*args, **kwargs)
        if results is NotImplemented:
            return [None]
        return [results[index] for index in uses] if is_tuple else [results]

    if (results := insert_call(node, needed, (node.args, node.kwargs), trace)) is None:
        return
    for olds, new in zip(uses.values(), results, strict=True):
        for old in olds:
            take_over(old, new)
    for each in list(node.users):
        node.graph.erase_node(each)
    attributes = [each for each in node.all_input_nodes if each.op == "get_attr" and len(each.users) == 1]
    for each in [node, *attributes]:
        node.graph.erase_node(each)


def replace_value(node: Node, function: Callable[..., Any], arguments: Any, trace: Tracer) -> None:
    """Has a function of other nodes give the value of this one."""
    results = insert_call(node, lambda *values: [function(*values)], arguments, trace)
    assert results
    take_over(node, results[0])
    node.graph.erase_node(node)


def insert_call(node: Node, function: Callable[..., list[Any]], arguments: Any, trace: Tracer) -> list[Node] | None:
    """Puts a function's operators before `node`, to count as its work. Gives their results, unless one is `None`."""
    graph, module, given = node.graph, node.graph.owning_module, dict[Node, None]()
    map_arg(arguments, given.setdefault)
    attributes = {each: getattr(module, each.target, None) for each in given if each.op == "get_attr"}
    subgraphs = {each: value for each, value in attributes.items() if isinstance(value, GraphModule)}
    inputs = [each for each in given if each not in subgraphs]

    def call(*values: Any) -> list[Any]:
        return function(*map_arg(arguments, (subgraphs | dict(zip(inputs, values, strict=True))).__getitem__))

    traced = trace(call, [each.meta["val"] for each in inputs]).graph
    if any(each is None for each in traced.output_node().args[0]):
        return None
    inherited = {key: value for key, value in node.meta.items() if key not in _OF_ITS_VALUE}
    for each in traced.nodes:
        each.meta.update(inherited)
        if each.op == "get_attr":  # a constant
            constant, each.target = getattr(traced.owning_module, each.target), f"{node.name}{each.target}"
            module.register_buffer(each.target, constant)
    with graph.inserting_before(node):
        return list(graph.graph_copy(traced, dict(zip(traced.find_nodes(op="placeholder"), inputs, strict=True))))
