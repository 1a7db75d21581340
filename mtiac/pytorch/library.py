"""The kernel library as PyTorch operators, `torch.ops.mtiac`, which graphs call in place of ATen's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mtiac import ops
from mtiac.ops import convolve_gradient, many, scatter, special
from mtiac.ops.embedding_gradient import embedding_gradient as _embedding_gradient
from mtiac.ops.windows import output_size
from mtiac.pytorch.accounts import count_flops, launch_keywords
from mtiac.pytorch.flops import flops_of
from mtiac.pytorch.kernels import function_in

_LIBRARY = torch.library.Library("mtiac", "DEF")


def _operator(
    schema: str, allocate: Callable[..., Any], results: str = "Tensor"
) -> Callable[[Callable[..., None]], Any]:
    """Makes an operator of a function that takes the result, and then the operator's arguments."""

    def define(fill: Callable[..., None]) -> Any:
        def run(*arguments: Any) -> Any:
            out = allocate(*arguments)
            count_flops(flops_of(f"mtiac.{fill.__name__}", arguments, {}, out))
            fill(out, *arguments)
            return out

        _LIBRARY.define(f"{fill.__name__}({schema}) -> {results}", tags=[torch.Tag.flexible_layout])
        _LIBRARY.impl(fill.__name__, run, "CPU")
        torch.library.register_fake(f"mtiac::{fill.__name__}", allocate, lib=_LIBRARY)
        return getattr(torch.ops.mtiac, fill.__name__).default

    return define


# What an operator that can take in the elementwise operators after it ends with. `templates.py` fills them in.
_EPILOGUE = "ScalarType dtype, str? activation, Tensor[] operands"


def _with_activation(file: str | None) -> dict[str, Any]:
    """The keywords of a launch that applies the activation in that file."""
    if file is None:
        return {**launch_keywords()}
    function, own_keywords = function_in(file, "template")
    return {**launch_keywords(), **own_keywords, "activation": function}


@_operator(
    f"Tensor a, Tensor b, Tensor? bias, {_EPILOGUE}",
    lambda a, b, bias, dtype, *_: a.new_empty((*a.shape[:-1], b.shape[-1]), dtype=dtype),
)
def matmul(out: Tensor, a: Tensor, b: Tensor, bias: Any, dtype: Any, activation: Any, operands: Any) -> None:
    ops.matmul(a, b, bias, operands=operands, out=out, **_with_activation(activation))


@_operator("Tensor a, Tensor b, Tensor ends", lambda a, b, _: a.new_empty(a.shape[0], b.shape[-1]))
def grouped_matmul(out: Tensor, a: Tensor, b: Tensor, ends: Tensor) -> None:
    ops.grouped_matmul(a, b, ends, out=out, **launch_keywords())


@_operator(
    f"Tensor x, Tensor? weight, Tensor? bias, float eps, {_EPILOGUE}",
    lambda x, weight, bias, eps, dtype, *_: x.new_empty(x.shape, dtype=dtype),
)
def layer_norm(out: Tensor, x: Tensor, weight: Any, bias: Any, eps: float, dtype: Any, activation: Any, _: Any) -> None:
    ops.layer_norm(x, weight, bias, eps=eps, out=out, **_with_activation(activation))


def has_few_channels(x: Any, groups: int) -> bool:
    """Whether a pixel is less than the DPE multiplies at once, as an image's colours are."""
    return groups == 1 and bool(x.shape[1] < 16)


def _convolved(x: Tensor, weight: Tensor, _: Any, *rest: Any) -> Tensor:
    stride, padding, dilation, transposed, extra, groups, channels_last, dtype, *_ = rest
    axes = zip(x.shape[2:], weight.shape[2:], stride, padding, dilation, extra, strict=True)
    channels = weight.shape[1] * groups if transposed else weight.shape[0]
    shape = (x.shape[0], channels, *(output_size(size, window, more, transposed) for size, *window, more in axes))
    order = (0, *range(2, x.dim()), 1) if channels_last else tuple(range(x.dim()))
    return torch.empty_permuted(shape, order, dtype=dtype, device=x.device)


@_operator(
    "Tensor x, Tensor weight, Tensor? bias, int[] stride, int[] padding, int[] dilation, bool transposed, "
    f"int[] output_padding, int groups, bool channels_last, {_EPILOGUE}",
    _convolved,
)
def convolution(out: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, *rest: Any) -> None:
    window = dict(zip(("stride", "padding", "dilation", "transposed", "output_padding", "groups"), rest, strict=False))
    ops.convolution(x, weight, bias, **window, operands=rest[-1], out=out, **_with_activation(rest[-2]))


@_operator(
    "Tensor x, Tensor gradient, int[] shape, int[] stride, int[] padding, int[] dilation, int groups",
    lambda x, _, shape, *__: torch.empty_permuted(
        shape, (0, *range(2, len(shape)), 1), dtype=torch.float32, device=x.device
    ),
)
def weight_gradient(out: Tensor, x: Tensor, gradient: Tensor, _: Any, *window: Any) -> None:
    convolve_gradient.weight_gradient(x, gradient, window[:3], window[3], out, **launch_keywords())


def _first_of(x: Tensor, k: Any, dim: int, _: bool) -> tuple[Tensor, Tensor]:
    shape = list(x.shape)
    shape[dim] = k
    return x.new_empty(shape), x.new_empty(shape, dtype=torch.int64)


@_operator("Tensor x, SymInt k, int dim, bool largest", _first_of, results="(Tensor, Tensor)")
def topk(out: Any, x: Tensor, k: int, dim: int, largest: bool) -> None:
    ops.topk(x, k, dim, largest=largest, out=out[0], out_indices=out[1], **launch_keywords())


@_operator("Tensor start, Tensor places, Tensor values, str kind", lambda start, *_: start.new_empty(start.shape))
def combine_into(out: Tensor, *arguments: Any) -> None:
    scatter.combine_into(out, *arguments, **launch_keywords())


@_operator("str name, Tensor x, Tensor y", lambda _, x, y: x.new_empty(x.shape))
def elementwise(out: Tensor, *arguments: Any) -> None:
    special.elementwise(out, *arguments, **launch_keywords())


def _joined(parts: list[Tensor], axis: int) -> Tensor:
    total = sum(each.shape[axis] for each in parts)
    return parts[0].new_empty((parts[0].shape[0], total) if axis else (total, parts[0].shape[1]))


@_operator("Tensor[] parts, int axis", _joined)
def concatenate(out: Tensor, parts: list[Tensor], axis: int) -> None:
    many.concatenate(parts, axis, out, **launch_keywords())


@_operator("Tensor[] parts", lambda parts: parts[0].new_empty(sum(each.numel() for each in parts)))
def transpose(out: Tensor, parts: list[Tensor]) -> None:
    many.transpose(parts, out, **launch_keywords())


@_operator(
    "Tensor[] tables, Tensor[] indices, Tensor[] offsets, Tensor[] weights, str mode, bool wraps",
    lambda tables, indices, offsets, *_: tables[0].new_empty(
        (offsets or indices)[0].shape[0], sum(each.shape[1] for each in tables)
    ),
)
def embedding_bags(out: Tensor, *arguments: Any) -> None:
    many.embedding_bags(out, *arguments, **launch_keywords())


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


@_operator(
    "Tensor gradient, Tensor indices, SymInt padding, str mode, SymInt height, ScalarType dtype",
    lambda gradient, indices, padding, mode, height, dtype: gradient.new_empty(height, gradient.shape[1], dtype=dtype),
)
def embedding_gradient(out: Tensor, gradient: Tensor, indices: Tensor, padding: int, mode: str, *_: Any) -> None:
    _embedding_gradient(gradient, indices, padding, mode, out, **launch_keywords())
