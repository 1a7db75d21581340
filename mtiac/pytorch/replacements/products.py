"""Matrix products."""

from typing import Any

import torch
from torch import Tensor

from mtiac.pytorch import library
from mtiac.pytorch.replacements.tables import DECOMPOSITIONS, FLOATS, LATE, aten, replaces


@replaces(LATE, aten.mm.default, aten.bmm.default)
def product(a: Tensor, b: Tensor) -> Any:
    if a.dtype in FLOATS:
        return library.matmul(a, b, None, a.dtype, None, [])
    # The DPE has no other type, so the vector core does it.
    return NotImplemented if a.is_complex() else (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2, dtype=a.dtype)


@replaces(LATE, aten._int_mm.default)
def int8_product(a: Tensor, b: Tensor) -> Any:
    return library.matmul(a, b, None, torch.int32, None, []) if a.dtype == b.dtype == torch.int8 else NotImplemented


@replaces(LATE, aten.addmm.default, aten.baddbmm.default)
def biased_product(bias: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Any:
    if a.is_complex():
        return NotImplemented
    if a.dtype in FLOATS and beta == alpha == 1:
        return library.matmul(a, b, bias, a.dtype, None, [])
    scaled = alpha * (library.matmul(a, b, None, torch.float32, None, []) if a.dtype in FLOATS else product(a, b))
    total = scaled if beta == 0 else scaled + beta * bias  # with beta of zero, NaNs in the bias are ignored
    return total.to(a.dtype)


@replaces(LATE, aten.addbmm.default)
def summed_products(bias: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Any:
    return biased_product(bias, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors)


@replaces(LATE, aten._weight_int8pack_mm.default)
def product_with_int8_weights(x: Tensor, weight: Tensor, scales: Tensor) -> Tensor:
    return (library.matmul(x, weight.T, None, torch.float32, None, []) * scales).to(x.dtype)


@replaces(LATE, aten._grouped_mm.default, "transformers.grouped_mm_fallback.default")
def grouped_product(a: Tensor, b: Tensor, offs: Any = None, bias: Any = None, out_dtype: Any = None) -> Any:
    """`offs` cuts the rows of `a` if `b` is a batch, and else the dimension that is summed over."""
    if a.dtype not in FLOATS or bias is not None or a.dim() > b.dim() or out_dtype not in (None, a.dtype):
        return NotImplemented
    if offs is None:
        return product(a, b)
    if b.dim() == 3:
        return library.grouped_matmul(a, b, offs)
    groups = torch.searchsorted(offs, torch.arange(a.shape[1], dtype=offs.dtype), right=True)
    own = groups == torch.arange(offs.shape[0])[:, None]
    return product(a.where(own[:, None], 0), b.where(own[..., None], 0))


@replaces(LATE, "transformers.grouped_mm_fallback_backward.default")
def grouped_product_backward(a: Tensor, b: Tensor, ends: Tensor, gradient: Tensor) -> Any:
    if a.dtype not in FLOATS:
        return NotImplemented
    return grouped_product(gradient, b.mT, ends), grouped_product(a.T, gradient, ends)


@replaces(DECOMPOSITIONS, aten._trilinear.default)
def triple_product(a: Tensor, b: Tensor, c: Tensor, *lists: Any) -> Tensor:
    """`lists` has the dimensions that each factor lacks, then those to sum over. Two at a time, they are products."""
    rank = a.dim() + len(lists[0])
    first, second, third = ([each for each in range(rank) if each not in lacking] for lacking in lists[:3])
    kept = [each for each in range(rank) if each not in lists[3]]
    between = sorted({*first, *second} & {*third, *kept})
    return torch.einsum(torch.einsum(a, first, b, second, between), between, c, third, kept)


@replaces(LATE, aten._cdist_forward.default)
def distances(a: Tensor, b: Tensor, p: float, _mode: Any) -> Any:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1) if a.shape[-1] else NotImplemented


@replaces(LATE, aten._pdist_forward.default)
def distances_within(x: Tensor, p: float = 2) -> Any:
    first, second = torch.triu_indices(x.shape[0], x.shape[0], 1)
    return torch.linalg.vector_norm(x[first] - x[second], p, -1) if x.shape[-1] else NotImplemented
