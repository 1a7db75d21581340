"""How much work a call of an operator is, wherever it runs."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import Tensor
from torch.utils.flop_counter import flop_registry

from mtiac.pytorch.internals import OpOverload, tree_leaves


def _attention(out: Tensor, q: Tensor, k: Tensor, *_: Any) -> int:
    return 4 * out.numel() * k.shape[-2]


def _product(out: Tensor, a: Tensor, *_: Any) -> int:
    return 2 * out.numel() * a.shape[-1]


def _convolution(out: Tensor, x: Tensor, weight: Tensor, *rest: Any) -> int:
    transposed = rest[4]
    return 2 * (x if transposed else out).numel() * math.prod(weight.shape[1:])


def _lookups(out: Tensor, tables: Sequence[Tensor], indices: Sequence[Tensor], *_: Any) -> int:
    return sum(names.numel() * table.shape[1] for table, names in zip(tables, indices, strict=True))


# For those that PyTorch has no formula for. Each takes the first result, and then the arguments.
FORMULAS: dict[str, Callable[..., int]] = {
    "mtiac.matmul": _product,
    "mtiac.grouped_matmul": _product,
    "mtiac.convolution": _convolution,
    "mtiac.weight_gradient": lambda out, x, gradient, *_: 2 * gradient.numel() * math.prod(out.shape[2:]),
    "mtiac.embedding_bags": _lookups,
    "mtiac.attention": _attention,
    "mtiac.embedding_bag": lambda out, table, indices, *_: indices.numel() * table.shape[1],
    "aten._int_mm": _product,
    "aten._scaled_dot_product_flash_attention_for_cpu": _attention,
}


def tensors_in(values: Any) -> list[Tensor]:
    return [each for each in tree_leaves(values) if isinstance(each, Tensor) and not each.is_nested]


def flops_of(operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any], result: Any) -> int:
    """A multiply-add counts as two. An operator without a formula counts one for each element of its largest array."""
    packet = getattr(operator, "overloadpacket", operator)
    if formula := FORMULAS.get(str(packet)):
        return formula(tensors_in(result)[0], *args)
    if packet in flop_registry and isinstance(operator, OpOverload):
        return int(flop_registry[packet](*args, **kwargs, out_val=result))
    return max((each.numel() for each in tensors_in((args, kwargs, result))), default=0)
