"""Fuses a matrix product, a convolution or a layer norm with the elementwise operators after it.

They become a jit function, which the library's kernel applies to each block before storing it. It may read other
tensors, its *operands*: a residual, scales, or a batch norm's statistics, whose own arithmetic comes along.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node

from mtiac.pytorch import library
from mtiac.pytorch.kernels import HEADER
from mtiac.pytorch.replacements import FLOATS
from mtiac.pytorch.rewriting import CONVERT, RESHAPES, behind_views, is_same, is_stored, shape_of, used_results

aten = torch.ops.aten
MOST_OPERANDS = 7  # each takes a circular buffer
_REGROUPINGS = (*RESHAPES, aten.unsqueeze.default, aten.squeeze.dim, aten.squeeze.dims)
FORMULAS = {
    **{getattr(aten, name): f"libdevice.{name}({{0}})" for name in ("exp", "expm1", "log", "log1p", "erf", "tanh")},
    **{getattr(aten, name): f"tl.{name}({{0}})" for name in ("abs", "sigmoid", "sqrt", "rsqrt", "sin", "cos")},
    **{aten.add: "{0} + {1}", aten.sub: "{0} - {1}", aten.mul: "{0} * {1}", aten.div: "{0} / {1}", aten.neg: "-{0}"},
    **{aten.lt: "{0} < {1}", aten.le: "{0} <= {1}", aten.gt: "{0} > {1}", aten.ge: "{0} >= {1}"},
    torch.ops.prims.convert_element_type: "{0}",  # like Inductor, keep FP32 from load to store
    aten.reciprocal: "1.0 / {0}",
    aten.where: "tl.where({0}, {1}, {2})",
    aten.relu: "tl.where({0} < 0, 0.0, {0})",  # unlike a maximum, these keep NaNs
    aten.clamp_min: "tl.where({0} < {1}, {1}, {0})",
    aten.clamp_max: "tl.where({0} > {1}, {1}, {0})",
}
EXACT_FORMULAS = FORMULAS | {aten.div: "tl.div_rn({0}, {1})", aten.reciprocal: "tl.div_rn(1.0, {0})"}

Shape = Sequence[Any]


def fuse_activations(graph: Graph, save: Callable[[str], str], is_exact: Callable[[Sequence[Node]], bool]) -> None:
    """`save` writes source code to a file, and gives its path. What `is_exact` is rounded as PyTorch does."""
    for node in [each for each in graph.nodes if each.target in (library.matmul, library.convolution)]:
        if activation := _activation_of(node, is_exact, MOST_OPERANDS):
            _absorb(node, activation, save)
    for node in graph.find_nodes(op="call_function", target=aten.native_layer_norm.default):
        (x, shape, weight, bias, eps), results = node.args, used_results(node)
        is_plain = len(shape) == 1 and x.meta["val"].dtype in FLOATS and isinstance(eps, float) and eps >= 0
        is_plain = is_plain and list(results) == [0] and len(results[0]) == 1
        if is_plain and (activation := _activation_of(fused := results[0][0], is_exact, 0)):
            fused.target, fused.args = library.layer_norm, (x, weight, bias, eps, None, None, [])
            fused.meta = node.meta | {"val": fused.meta["val"]}
            _absorb(fused, activation, save)
            for each in [*node.users, node]:
                graph.erase_node(each)


class _Activation:
    """Values are named by their place, so that layers with the same activation share one compiled kernel."""

    def __init__(self, result: Node, start: Node, is_exact: Callable[[Sequence[Node]], bool]) -> None:
        """`start` is the result, or a reshape of it."""
        self.result, self.chain, self.is_exact = result, [start], is_exact
        self.lines: list[str] = []
        self.operands: list[tuple[Node, Shape]] = []  # each with the shape in which it broadcasts to the result
        self.inlined: dict[tuple[Node, str], str | None] = {}
        self.names = {start: self._define(start, "x")}

    def extend(self, node: Node) -> bool:
        """Takes in one more operator, or says that it cannot, and is then of no more use."""
        value, start = node.meta.get("val"), self.chain[0].meta["val"]
        if not isinstance(value, torch.Tensor) or not _is_laid_out_alike(value, start):
            return False
        if name := self._apply(node, lambda each: self.names.get(each) or self._operand(each)):
            self.names[node] = name
            self.chain.append(node)
        return bool(name)

    def source(self) -> str:
        parameters = ", ".join(["x", *(f"y{place}" for place in range(len(self.operands)))])
        body = [f"    {line}" for line in (*self.lines, f"return {self.names[self.chain[-1]]}")]
        keywords = {"enable_fp_fusion": False} if self.is_exact(self.chain[1:]) else {}
        function = "\n".join(["@triton.jit", f"def activation({parameters}):", *body])
        return f"{HEADER}\n\n{function}\n\n\ntemplate = activation, {keywords}\n"

    def _define(self, node: Node, formula: str) -> str:
        if self.is_exact([node]) and (dtype := node.meta["val"].dtype) in FLOATS[:2]:
            formula = f"({formula}).to({str(dtype).replace('torch', 'tl')}).to(tl.float32)"
        self.lines.append(f"x{len(self.lines)} = {formula}")
        return f"x{len(self.lines) - 1}"

    def _apply(self, node: Node, name_of: Callable[[Node], str | None]) -> str | None:
        if not (formula := _formula(node, self.is_exact([node]), self.chain[0])):
            return None
        texts = [name_of(each) if isinstance(each, Node) else repr(float(each)) for each in _arguments(node)]
        return self._define(node, formula.format(*texts)) if all(texts) else None

    def _operand(self, node: Node) -> str | None:
        """A tensor from outside the chain. One as large as the result must need no launch to be made."""
        value, start = node.meta["val"], self.chain[0].meta["val"]
        if node.target is aten.full.default and _is_number(node.args[1]) and value.dtype in FLOATS:
            return self._define(node, f"tl.full([1], {float(node.args[1])!r}, tl.float32)")
        shape = _fitted(value.shape, start.shape, shape_of(self.result)) if value.dtype in FLOATS else None
        if shape is None:
            return None
        if not is_same(value.shape, start.shape):
            return self._small(node, shape)
        if is_stored(node) or len(behind_views(node).users) > 1:
            return self._read(node, shape)
        # Such as the product of a scale for each row and one for each column.
        if _formula(node, False, None) and not any(_is_like(each.meta["val"], value) for each in node.all_input_nodes):
            self.inlined[node, ""] = self._apply(node, self._operand)
        return self.inlined.get((node, ""))

    def _small(self, node: Node, shape: Shape) -> str | None:
        """Computes a broadcast operand from its own sources, unless another kernel reads it too."""
        if node.target in _REGROUPINGS and _can_reshape_to(shape):
            return self._small(node.args[0], shape)
        value, sources = node.meta["val"], [each.meta["val"] for each in node.all_input_nodes]
        readers = [
            each for each in node.users if each.target not in _REGROUPINGS and not _is_like(each.meta.get("val"), value)
        ]
        if len(readers) > 1 or not _formula(node, False, None) or not all(_is_like(each, value) for each in sources):
            return self._read(node, shape)
        if (key := (node, str(shape))) not in self.inlined:
            self.inlined[key] = self._apply(node, lambda each: self._small(each, shape))
        return self.inlined[key]

    def _read(self, node: Node, shape: Shape) -> str | None:
        if not is_same(node.meta["val"].shape, shape) and not _can_reshape_to(shape):
            return None
        known = [place for place, each in enumerate(self.operands) if each[0] is node and is_same(each[1], shape)]
        self.operands += [] if known else [(node, shape)]
        return f"y{known[0] if known else len(self.operands) - 1}"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _is_like(value: Any, floats: torch.Tensor) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in FLOATS and is_same(value.shape, floats.shape)


def _is_laid_out_alike(first: torch.Tensor, second: torch.Tensor) -> bool:
    strides = (
        [stride for size, stride in zip(x.shape, x.stride(), strict=True) if str(size) != "1"] for x in (first, second)
    )
    return is_same(first.shape, second.shape) and is_same(*strides)


def _can_reshape_to(shape: Shape) -> bool:
    """A symbolic size is spelled -1."""
    return sum(not isinstance(size, int) for size in shape) <= 1


def _fitted(shape: Shape, start: Shape, result: Shape) -> Shape | None:
    """For an operand that broadcasts to a reshape of the result: its shape for the result itself, if it has one."""
    if is_same(start, result):
        return tuple(shape)
    if not is_same(start[-1:], result[-1:]):
        return None
    if all(str(size) == "1" for size in shape[:-1]):
        return tuple(shape[-1:])
    return (*result[:-1], shape[-1]) if is_same(shape[:-1], start[:-1]) else None


def _arguments(node: Node) -> Sequence[Any]:
    return node.args[:1] if node.target is CONVERT else node.args


def _formula(node: Node, exact: bool, start: Node | None) -> str | None:
    """If the operator takes only floats, or the integers that a product of INT8 gives as `start`."""
    packet, arguments = getattr(node.target, "overloadpacket", None), _arguments(node)
    formula = (EXACT_FORMULAS if exact else FORMULAS).get(packet, "")
    if packet is aten.pow and arguments[1] in (2, 3):
        formula = " * ".join(["{0}"] * int(arguments[1]))
    elif f"{{{len(arguments) - 1}}}" not in formula:  # it must use every argument
        return None
    if packet in (aten.clamp_min, aten.clamp_max) and isinstance(arguments[1], Node):  # which may hold NaNs
        return None
    if node.kwargs or not all(isinstance(each, Node) or _is_number(each) for each in arguments):
        return None
    dtype, numbers = getattr(node.meta["val"], "dtype", None), arguments[1:] if packet is aten.where else arguments
    others = [each for each in numbers if isinstance(each, Node) and (each is not start or dtype not in FLOATS)]
    is_float = dtype in FLOATS or (dtype == torch.bool and formula != "{0}")
    return formula if is_float and all(getattr(each.meta["val"], "dtype", None) in FLOATS for each in others) else None


def _only_widens(node: Node) -> bool:
    """Inductor's kernels do that as they load, from an array of half the size."""
    is_wider = node.target is CONVERT and node.meta["val"].itemsize > node.args[0].meta["val"].itemsize
    return is_wider and not all(each.op == "output" or is_stored(each) for each in node.users)


def _activation_of(result: Node, is_exact: Callable[[Sequence[Node]], bool], operands: int) -> _Activation | None:
    """The most operators after `result` that leave only the last one's value in use."""
    start = result
    while len(start.users) == 1 and next(iter(start.users)).target in RESHAPES:
        start = next(iter(start.users))
    trial, length, waiting = _Activation(result, start, is_exact), 0, set(start.users)
    while waiting and trial.extend(node := min(waiting)) and len(trial.operands) <= operands:
        waiting.remove(node)
        if not waiting and node.meta["val"].dtype in FLOATS and not _only_widens(node):
            length = len(trial.chain)
        waiting.update(node.users)
    activation = _Activation(result, start, is_exact)
    return activation if length and all(map(activation.extend, trial.chain[1:length])) else None


def _absorb(fused: Node, activation: _Activation, save: Callable[[str], str]) -> None:
    """Lets `fused` give the chain's value. It moves to the chain's end, by when its operands are there."""
    graph, (start, *chain), dtype = fused.graph, activation.chain, activation.chain[-1].meta["val"].dtype
    with graph.inserting_before(chain[-1]):
        operands = [_reshaped(*each) for each in activation.operands]
    fused.args = (*fused.args[:-3], dtype, save(activation.source()), operands)
    fused.meta["fused"] = [node.meta for node in (*chain, *(each for each, _ in activation.inlined))]
    path = [start]
    while path[0] is not fused:
        path.insert(0, path[0].args[0])
    for node in path:
        chain[-1].prepend(node)
        node.meta["val"] = node.meta["val"].to(dtype)
    chain[-1].replace_all_uses_with(start)
    for node in reversed(chain):
        graph.erase_node(node)


def _reshaped(node: Node, shape: Shape) -> Node:
    if is_same(node.meta["val"].shape, shape):
        return node
    sizes = [size if isinstance(size, int) else -1 for size in shape]
    reshaped = node.graph.call_function(aten.reshape.default, (node, sizes))
    reshaped.meta["val"] = node.meta["val"].reshape(sizes)
    return reshaped
