"""Elementwise operators for which Inductor's formula is slower, or other than PyTorch's."""

from typing import Any

import torch
from torch import Tensor

from mtiac.pytorch.replacements.tables import DECOMPOSITIONS, aten, replaces


@replaces(DECOMPOSITIONS, aten.silu.default)
def silu(x: Tensor) -> Tensor:
    """Inductor divides, which takes the SE nine commands."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return (wide * wide.sigmoid()).to(x.dtype)


@replaces(DECOMPOSITIONS, aten.floor_divide.default, aten.floor_divide.Scalar)
def floor_divide(a: Tensor, b: Any) -> Tensor:
    """Inductor's rounds 16-bit types elsewhere than PyTorch does."""
    return torch.div(a, b, rounding_mode="floor")


@replaces(DECOMPOSITIONS, aten.round.decimals)
def round_to_decimals(x: Tensor, *, decimals: int = 0) -> Tensor:
    """Inductor multiplies by a reciprocal where PyTorch divides."""
    wide, scale = x.to(torch.promote_types(x.dtype, torch.float32)), 10.0 ** abs(decimals)
    return ((wide / scale).round() * scale if decimals < 0 else (wide * scale).round() / scale).to(x.dtype)


@replaces(DECOMPOSITIONS, aten._native_batch_norm_legit_no_training.default)
def frozen_batch_norm(x: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, _: float, eps: float) -> Any:
    """One multiply-add for each element, as in eager PyTorch, where Inductor takes three commands."""
    wide, shape = torch.promote_types(x.dtype, torch.float32), [-1, *[1] * (x.dim() - 2)]
    scale = (variance.to(wide) + eps).rsqrt()
    scale = scale if weight is None else scale * weight.to(wide)
    shift = -mean.to(wide) * scale
    shift = shift if bias is None else shift + bias.to(wide)
    return (x * scale.view(shape) + shift.view(shape)).to(x.dtype), x.new_zeros(0), x.new_zeros(0)
