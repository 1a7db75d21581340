"""Embedding bags, and the gradients of embeddings."""

from typing import Any

import torch
from torch import Tensor

from mtiac.pytorch import library
from mtiac.pytorch.internals import embedding_dense_backward
from mtiac.pytorch.replacements.tables import DECOMPOSITIONS, EARLY, FLOATS, LATE, aten, replaces

BAG_MODES = ("sum", "mean", "max")
MOST_COMPARED = 4096  # indices of narrow rows. With more, comparing all pairs costs more than atomics that seldom meet.


def _gradient_of_table(rows: Tensor, indices: Tensor, height: Any, padding: Any, by_frequency: bool, dtype: Any) -> Any:
    if dtype in FLOATS and 0 < indices.shape[0] <= max(MOST_COMPARED, 8 * rows.shape[1]):
        return library.embedding_gradient(rows, indices, padding, "mean" if by_frequency else "sum", height, dtype)
    return embedding_dense_backward(rows, indices, height, padding, by_frequency).to(dtype)


@replaces(DECOMPOSITIONS, aten.embedding_dense_backward.default)
def embedding_backward(gradient: Tensor, indices: Tensor, height: Any, padding: Any, by_frequency: bool) -> Any:
    rows = gradient.reshape(indices.numel(), gradient.shape[-1])
    return _gradient_of_table(rows, indices.reshape(-1), height, padding, by_frequency, gradient.dtype)


@replaces(LATE, aten.embedding.default)
def sparse_embedding(table: Tensor, indices: Tensor, _: Any = -1, __: bool = False, sparse: bool = False) -> Any:
    """Only its gradient is sparse."""
    return aten.embedding(table, indices) if sparse else NotImplemented


@replaces(LATE, aten.embedding_renorm.default)
def limit_norms(table: Tensor, indices: Tensor, most: float, order: float) -> Tensor:
    rows = table[indices.reshape(-1)]
    norms = torch.linalg.vector_norm(rows, order, -1, keepdim=True)
    return table.index_put([indices.reshape(-1)], rows.where(norms <= most, rows * (most / (norms + 1e-7))))


def _bags(indices: Tensor, offsets: Tensor) -> Tensor:
    """The bag of each index."""
    return torch.searchsorted(offsets, torch.arange(indices.shape[0], dtype=offsets.dtype), right=True) - 1


def _bag_sizes(indices: Tensor, offsets: Tensor, padding: int) -> Tensor:
    """How many rows each bag pools, or 1 if none."""
    if padding < 0:
        return torch.cat([offsets[1:], offsets.new_full((1,), indices.shape[0])]).sub(offsets).clamp_min(1)
    counted = (indices != padding).float()[:, None]
    return library.embedding_bag(counted, torch.arange(indices.shape[0]), offsets, "sum", None)[:, 0].clamp_min(1)


@replaces(EARLY, aten._embedding_bag.default, aten._embedding_bag_forward_only.default)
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


@replaces(EARLY, aten._embedding_bag_backward.default)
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
    rows = _gradient_of_rows(gradient, bags)
    if BAG_MODES[mode] == "mean":
        rows = rows / _bag_sizes(indices, offsets, padding)[bags, None]
    if weights is not None:
        rows = rows * weights[:, None]
    return _gradient_of_table(rows, indices, height, padding, False, gradient.dtype)


@replaces(EARLY, aten._embedding_bag_per_sample_weights_backward.default)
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
