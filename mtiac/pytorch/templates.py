"""Fuses a matrix product or a layer norm with the activation after it.

An activation is any run of elementwise operators on that one tensor. It becomes a jit function, which the library's
kernel applies to each block before storing it.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch.fx import Graph, Node

from mtiac.pytorch import library
from mtiac.pytorch.kernels import HEADER
from mtiac.pytorch.replacements import FLOATS
from mtiac.pytorch.rewriting import used_results

aten = torch.ops.aten
RESHAPES = (aten.view.default, aten.reshape.default, aten._unsafe_view.default)
CONVERT = torch.ops.prims.convert_element_type
FORMULAS = {
    **{getattr(aten, name): f"libdevice.{name}({{0}})" for name in ("exp", "expm1", "log", "log1p", "erf", "tanh")},
    **{getattr(aten, name): f"tl.{name}({{0}})" for name in ("abs", "sigmoid", "sqrt", "rsqrt", "sin", "cos")},
    **{aten.add: "{0} + {1}", aten.sub: "{0} - {1}", aten.mul: "{0} * {1}", aten.div: "{0} / {1}", aten.neg: "-{0}"},
    **{aten.lt: "{0} < {1}", aten.le: "{0} <= {1}", aten.gt: "{0} > {1}", aten.ge: "{0} >= {1}"},
    aten.where: "tl.where({0}, {1}, {2})",
    aten.relu: "tl.where({0} < 0, 0.0, {0})",  # unlike a maximum, these keep NaNs
    aten.clamp_min: "tl.where({0} < {1}, {1}, {0})",
    aten.clamp_max: "tl.where({0} > {1}, {1}, {0})",
}


def fuse_activations(graph: Graph, save: Callable[[str], str], may_fuse: Callable[[Node], bool]) -> None:
    """`save` writes source code to a file, and gives its path."""
    for node in graph.find_nodes(op="call_function", target=library.matmul):
        if node.args[0].meta["val"].dtype in FLOATS and (chain := _activation_of(node, may_fuse)):
            node.args = (*node.args[:3], chain[-1].meta["val"].dtype, save(_source(chain)))
            _absorb(node, node, chain)
    for node in graph.find_nodes(op="call_function", target=aten.native_layer_norm.default):
        (x, shape, weight, bias, eps), results = node.args, used_results(node)
        is_plain = len(shape) == 1 and x.meta["val"].dtype in FLOATS and isinstance(eps, float) and eps >= 0
        is_plain = is_plain and list(results) == [0] and len(results[0]) == 1
        if is_plain and (chain := _activation_of(results[0][0], may_fuse)):
            arguments = x, weight, bias, eps, chain[-1].meta["val"].dtype, save(_source(chain))
            with graph.inserting_before(node):
                fused = graph.call_function(library.layer_norm, arguments)
            fused.meta = node.meta | {"val": results[0][0].meta["val"]}
            _absorb(fused, results[0][0], chain)
            for each in [*node.users, node]:
                graph.erase_node(each)


def _activation_of(result: Node, may_fuse: Callable[[Node], bool]) -> list[Node]:
    """The node that the activation reads, then its own nodes: the most that leave only the last one's value in use."""
    while len(result.users) == 1 and next(iter(result.users)).target in RESHAPES:
        result = next(iter(result.users))
    chain, best, waiting = [result], [], set(result.users)
    while waiting and may_fuse(node := min(waiting)) and _formula(node, chain):
        chain.append(node)
        waiting.remove(node)
        if not waiting and node.meta["val"].dtype in FLOATS:
            best = list(chain)
        waiting.update(node.users)
    return best


def _formula(node: Node, chain: Sequence[Node]) -> str | None:
    """A node's value in terms of the chain's, or None if it needs more than that."""
    packet, arguments = getattr(node.target, "overloadpacket", None), node.args
    if node.kwargs or not set(node.all_input_nodes) <= set(chain):
        return None
    if packet is CONVERT:  # like Inductor, keep FP32 from load to store
        is_float = all(each.meta["val"].dtype in FLOATS for each in (node, arguments[0]))
        return f"x{chain.index(arguments[0])}" if is_float else None
    numbers = arguments[1:] if packet is aten.where else arguments
    if any(isinstance(each, Node) and each.meta["val"].dtype not in FLOATS for each in numbers):
        return None
    if not all(isinstance(each, Node) or (isinstance(each, int | float) and math.isfinite(each)) for each in arguments):
        return None
    texts = [f"x{chain.index(each)}" if isinstance(each, Node) else repr(float(each)) for each in arguments]
    if packet is aten.pow and texts[1] in ("2.0", "3.0"):
        return " * ".join([texts[0]] * int(arguments[1]))
    formula = FORMULAS.get(packet, "")
    return formula.format(*texts) if f"{{{len(texts) - 1}}}" in formula else None  # if it uses every argument


def _source(chain: Sequence[Node]) -> str:
    """Values are named by their place, so that layers with the same activation share one compiled kernel."""
    lines = [f"    x{place} = {_formula(node, chain)}" for place, node in enumerate(chain) if place]
    return "\n".join([HEADER, "", "@triton.jit", "def activation(x0):", *lines, f"    return x{len(lines)}", ""])


def _absorb(fused: Node, result: Node, chain: Sequence[Node]) -> None:
    """Lets `fused` give the chain's value. `result` is where the reshapes before the chain start."""
    fused.meta["fused"], dtype = [node.meta for node in chain[1:]], chain[-1].meta["val"].dtype
    if result is not fused:
        result.replace_all_uses_with(fused)
    last = fused if chain[0] is result else chain[0]
    chain[-1].replace_all_uses_with(last)
    for node in reversed(chain[1:]):
        node.graph.erase_node(node)
    while last is not fused:
        last.meta["val"], last = last.meta["val"].to(dtype), last.args[0]
    fused.meta["val"] = fused.meta["val"].to(dtype)
