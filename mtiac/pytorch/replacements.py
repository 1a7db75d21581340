"""ATen operators that Inductor leaves to PyTorch, written with the kernel library and with operators that it lowers.

Each function takes the operator's arguments. It gives `NotImplemented` if it cannot do the call, and `None` for a
result that it does not compute; the operator then stays, unless nothing uses that result.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mtiac.pytorch import library

aten = torch.ops.aten
FLOATS = (torch.float16, torch.bfloat16, torch.float32)
BAG_MODES = ("sum", "mean", "max")

DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {}  # in place of Inductor's own
# Those whose forward and backward operators go together are replaced before the graph is cut in two. Products wait
# until after, so that Inductor's patterns still find them and fold sums into them.
EARLY: dict[Any, Callable[..., Any]] = {}
LATE: dict[Any, Callable[..., Any]] = {}


def _replaces(table: dict[Any, Callable[..., Any]], *operators: Any) -> Callable[[Callable[..., Any]], Any]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        table.update(dict.fromkeys(operators, function))
        return function

    return register


@_replaces(DECOMPOSITIONS, aten.silu.default)
def silu(x: Tensor) -> Tensor:
    """Inductor divides, which takes the SE nine commands."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * wide.sigmoid()).to(x.dtype)


@_replaces(DECOMPOSITIONS, aten.floor_divide.default, aten.floor_divide.Scalar)
def floor_divide(a: Tensor, b: Any) -> Tensor:
    """Inductor's rounds 16-bit types elsewhere than PyTorch does."""
    return torch.div(a, b, rounding_mode="floor")


@_replaces(DECOMPOSITIONS, aten.round.decimals)
def round_to_decimals(x: Tensor, *, decimals: int = 0) -> Tensor:
    """Inductor multiplies by a reciprocal where PyTorch divides."""
    wide, scale = x.to(torch.promote_types(x.dtype, torch.float32)), 10.0 ** abs(decimals)
    return ((wide / scale).round() * scale if decimals < 0 else (wide * scale).round() / scale).to(x.dtype)


@_replaces(LATE, aten.mm.default, aten.bmm.default)
def product(a: Tensor, b: Tensor) -> Any:
    if a.dtype in FLOATS:
        return library.matmul(a, b, None, a.dtype, None)
    # The DPE has no other type, so the vector core does it.
    return NotImplemented if a.is_complex() else (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2, dtype=a.dtype)


@_replaces(LATE, aten._int_mm.default)
def int8_product(a: Tensor, b: Tensor) -> Any:
    return library.matmul(a, b, None, torch.int32, None) if a.dtype == b.dtype == torch.int8 else NotImplemented


@_replaces(LATE, aten.addmm.default, aten.baddbmm.default)
def biased_product(bias: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Any:
    if a.is_complex():
        return NotImplemented
    if a.dtype in FLOATS and beta == alpha == 1:
        return library.matmul(a, b, bias, a.dtype, None)
    scaled = alpha * (library.matmul(a, b, None, torch.float32, None) if a.dtype in FLOATS else product(a, b))
    return (scaled if beta == 0 else scaled + beta * bias).to(
        a.dtype
    )  # with beta of zero, NaNs in the bias are ignored


@_replaces(LATE, aten.addbmm.default)
def summed_products(bias: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Any:
    return biased_product(bias, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors)


@_replaces(EARLY, aten._scaled_dot_product_flash_attention_for_cpu.default)
def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    *,
    attn_mask: Any = None,
    scale: Any = None,
) -> Any:
    if dropout or q.dtype not in FLOATS:
        return NotImplemented
    return library.attention(q, k, v, attn_mask, causal, scale), None


@_replaces(EARLY, aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
def attention_backward(
    gradient: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    dropout: float,
    causal: bool,
    *,
    attn_mask: Any = None,
    scale: Any = None,
) -> Any:
    """Computes the weights again, so the forward pass need keep nothing of them."""
    if dropout or q.dtype not in FLOATS:
        return NotImplemented
    scale, heads = 1 / math.sqrt(q.shape[-1]) if scale is None else scale, k.shape[1]

    def multiply(a: Tensor, b: Tensor) -> Tensor:
        return library.matmul(a.to(q.dtype), b.to(q.dtype), None, torch.float32, None)

    def grouped(array: Tensor) -> Tensor:
        return array.unflatten(1, (heads, -1))

    queries, keys, values, gradient = grouped(q), k[:, :, None], v[:, :, None], grouped(gradient)
    scores = multiply(queries, keys.mT) * scale
    if attn_mask is not None:
        scores = scores + grouped(attn_mask.expand(*q.shape[:3], k.shape[2]))
    if causal:
        scores = scores.masked_fill(torch.arange(q.shape[2])[:, None] < torch.arange(k.shape[2]), -math.inf)
    peak = scores.amax(-1, keepdim=True)
    weights = (scores - peak.masked_fill(peak == -math.inf, 0)).exp()
    total = weights.sum(-1, keepdim=True)
    weights = weights / total.masked_fill(total == 0, 1)  # a query that sees no key has no gradient
    by_weights = multiply(gradient, values.mT)
    by_scores = weights * (by_weights - (weights * by_weights).sum(-1, keepdim=True)) * scale
    by_q, by_k, by_v = multiply(by_scores, keys), multiply(by_scores.mT, queries), multiply(weights.mT, gradient)
    return by_q.flatten(1, 2).to(q.dtype), by_k.sum(2).to(q.dtype), by_v.sum(2).to(q.dtype)


def _bags(indices: Tensor, offsets: Tensor) -> Tensor:
    """The bag of each index."""
    return torch.searchsorted(offsets, torch.arange(indices.shape[0], dtype=offsets.dtype), right=True) - 1


def _bag_sizes(indices: Tensor, offsets: Tensor, padding: int) -> Tensor:
    """How many rows each bag pools, or 1 if none."""
    if padding < 0:
        return torch.cat([offsets[1:], offsets.new_full((1,), indices.shape[0])]).sub(offsets).clamp_min(1)
    counted = (indices != padding).float()[:, None]
    return library.embedding_bag(counted, torch.arange(indices.shape[0]), offsets, "sum", None)[:, 0].clamp_min(1)


@_replaces(EARLY, aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
def embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    by_frequency: bool = False,
    mode: int = 0,
    sparse: bool = False,
    weights: Tensor | None = None,
    closed: bool = False,
    padding: int = -1,
) -> Any:
    """If `closed`, the last offset ends the last bag."""
    if table.dtype not in FLOATS or (padding >= 0 and BAG_MODES[mode] == "max"):
        return NotImplemented
    if padding < 0:
        pooled = library.embedding_bag(table, indices, offsets, BAG_MODES[mode], weights)
    else:
        rows = aten.embedding(table, indices).masked_fill((indices == padding)[:, None], 0)
        pooled = library.embedding_bag(rows, torch.arange(indices.shape[0]), offsets, "sum", weights)
        if BAG_MODES[mode] == "mean":
            pooled = (pooled / _bag_sizes(indices, offsets, padding)[:, None]).to(table.dtype)
    return pooled[:-1] if closed else pooled, None, None, None


def _gradient_of_rows(gradient: Tensor, bags: Tensor) -> Tensor:
    """An index beyond a closing offset is in no bag."""
    return gradient[bags.clamp_max(gradient.shape[0] - 1)].float().masked_fill((bags >= gradient.shape[0])[:, None], 0)


@_replaces(EARLY, aten._embedding_bag_backward.default)
def embedding_bag_backward(
    gradient: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _offset_to_bag: Tensor,
    _sizes: Tensor,
    _largest: Tensor,
    height: int,
    by_frequency: bool,
    mode: int,
    sparse: bool,
    weights: Tensor | None,
    padding: int = -1,
) -> Any:
    if gradient.dtype not in FLOATS or by_frequency or sparse or BAG_MODES[mode] == "max":
        return NotImplemented
    bags = _bags(indices, offsets)
    rows = _gradient_of_rows(gradient, bags).masked_fill((indices == padding)[:, None], 0)
    if BAG_MODES[mode] == "mean":
        rows = rows / _bag_sizes(indices, offsets, padding)[bags, None]
    if weights is not None:
        rows = rows * weights[:, None]
    return rows.new_zeros(height, rows.shape[1]).index_put((indices,), rows, accumulate=True).to(gradient.dtype)


@_replaces(EARLY, aten._embedding_bag_per_sample_weights_backward.default)
def embedding_bag_weights_backward(
    gradient: Tensor,
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _offset_to_bag: Tensor,
    mode: int,
    padding: int = -1,
) -> Any:
    if gradient.dtype not in FLOATS:
        return NotImplemented
    products = _gradient_of_rows(gradient, _bags(indices, offsets)) * aten.embedding(table, indices)
    return products.sum(1).masked_fill(indices == padding, 0).to(gradient.dtype)
