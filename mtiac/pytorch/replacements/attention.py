"""Attention, and its gradients."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from mtiac.pytorch import library
from mtiac.pytorch.replacements.tables import EARLY, FLOATS, aten, replaces


def fit_attention(graph: torch.fx.Graph) -> None:
    """Works on Dynamo's graph, before PyTorch chooses between fused attention and products in FP32."""
    for node in graph.find_nodes(op="call_function", target=scaled_dot_product_attention):
        node.target = fitted_attention
    graph.owning_module.recompile()


def fitted_attention(query: Any, key: Any, value: Any, attn_mask: Any = None, *args: Any, **kwargs: Any) -> Any:
    """For a CPU it fuses only arrays of four dimensions, with as many features in the values as in the keys."""
    rank, width = query.dim(), value.shape[-1]
    if (
        not rank == key.dim() == value.dim() <= 4
        or query.is_nested
        or (attn_mask is not None and attn_mask.dim() > rank)
    ):
        return scaled_dot_product_attention(query, key, value, attn_mask, *args, **kwargs)
    if width < key.shape[-1]:
        value = pad(value, (0, key.shape[-1] - width))
    arrays = (x if x is None or x.dim() == 4 else x[(None,) * (4 - x.dim())] for x in (query, key, value, attn_mask))
    mixed = scaled_dot_product_attention(*arrays, *args, **kwargs)
    return mixed if rank == 4 and width == mixed.shape[-1] else mixed[(*[0] * (4 - rank), ..., slice(width))].clone()


@replaces(EARLY, aten._scaled_dot_product_flash_attention_for_cpu.default)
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


@replaces(EARLY, aten._scaled_dot_product_flash_attention_for_cpu_backward.default)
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
        return library.matmul(a.to(q.dtype), b.to(q.dtype), None, torch.float32, None, [])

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
