"""The kernel library as PyTorch operators, `torch.ops.mtiac`, which graphs call in place of ATen's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mtiac import ops
from mtiac.pytorch.accounts import count_flops, launch_keywords
from mtiac.pytorch.flops import flops_of
from mtiac.pytorch.kernels import function_in

_LIBRARY = torch.library.Library("mtiac", "DEF")


def _operator(schema: str, allocate: Callable[..., Tensor]) -> Callable[[Callable[..., None]], Any]:
    """Makes an operator of a function that takes the result, and then the operator's arguments."""

    def define(fill: Callable[..., None]) -> Any:
        def run(*arguments: Any) -> Tensor:
            out = allocate(*arguments)
            count_flops(flops_of(f"mtiac.{fill.__name__}", arguments, {}, out))
            fill(out, *arguments)
            return out

        _LIBRARY.define(f"{fill.__name__}({schema}) -> Tensor", tags=[torch.Tag.flexible_layout])
        _LIBRARY.impl(fill.__name__, run, "CPU")
        torch.library.register_fake(f"mtiac::{fill.__name__}", allocate, lib=_LIBRARY)
        return getattr(torch.ops.mtiac, fill.__name__).default

    return define


def _activation(file: str | None) -> Any:
    return file and function_in(file, "activation")


@_operator(
    "Tensor a, Tensor b, Tensor? bias, ScalarType dtype, str? activation",
    lambda a, b, bias, dtype, activation: a.new_empty((*a.shape[:-1], b.shape[-1]), dtype=dtype),
)
def matmul(out: Tensor, a: Tensor, b: Tensor, bias: Tensor | None, dtype: Any, activation: str | None) -> None:
    ops.matmul(a, b, bias, activation=_activation(activation), out=out, **launch_keywords())


@_operator(
    "Tensor x, Tensor? weight, Tensor? bias, float eps, ScalarType dtype, str? activation",
    lambda x, weight, bias, eps, dtype, activation: x.new_empty(x.shape, dtype=dtype),
)
def layer_norm(
    out: Tensor, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float, dtype: Any, activation: str | None
) -> None:
    ops.layer_norm(x, weight, bias, eps=eps, activation=_activation(activation), out=out, **launch_keywords())


@_operator("Tensor q, Tensor k, Tensor v, Tensor? bias, bool causal, float? scale", lambda q, *_: torch.empty_like(q))
def attention(out: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, causal: bool, scale: Any) -> None:
    """Arrays are [batch, heads, positions, features]. Several heads of `q` may share one of `k` and `v`."""

    def grouped(array: Tensor) -> Tensor:
        return array.unflatten(1, (k.shape[1], -1))

    if out.numel():
        bias = None if bias is None else grouped(bias.expand(*q.shape[:3], k.shape[2]))
        arrays = grouped(q), k[:, :, None], v[:, :, None]
        ops.attention(*arrays, causal=causal, scale=scale, bias=bias, out=grouped(out), **launch_keywords())


@_operator(
    "Tensor table, Tensor indices, Tensor offsets, str mode, Tensor? weights",
    lambda table, indices, offsets, *_: table.new_empty(offsets.shape[0], table.shape[1]),
)
def embedding_bag(out: Tensor, table: Tensor, indices: Tensor, offsets: Tensor, mode: str, weights: Any) -> None:
    ops.embedding_bag(table, indices, offsets, mode=mode, weights=weights, out=out, **launch_keywords())
