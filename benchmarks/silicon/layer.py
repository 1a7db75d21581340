"""One layer of a Llama, in BF16 with weights that are never filled, and its cycles on a cold device."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

import mtiac
import mtiac.pytorch


class Shape(NamedTuple):
    width: int
    hidden: int
    heads: int
    key_heads: int


LLAMA_2_7B, LLAMA_3_1B = Shape(4096, 11008, 32, 32), Shape(2048, 8192, 32, 8)


def timer(shape: Shape, tokens: int, context: int) -> Callable[[], int]:
    """The last `tokens` of `context` pass the layer. In a whole model, the other layers have emptied the cache."""
    torch.compiler.reset()
    width, hidden, heads, key_heads = shape
    depth = width // heads

    def empty(*sizes: int) -> Tensor:
        return torch.empty(sizes, dtype=torch.bfloat16)

    projections = [empty(count * depth, width) for count in (heads, key_heads, key_heads)]
    output, gate, up, down = empty(width, width), empty(hidden, width), empty(hidden, width), empty(width, hidden)
    gains, cos, sin = empty(2, width), empty(tokens, depth), empty(tokens, depth)
    keys, values = empty(1, key_heads, context, depth), empty(1, key_heads, context, depth)

    def rotated(x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat([-second, first], -1) * sin

    @torch.compile(backend="mtiac", dynamic=False, fullgraph=True, options={"strict": True, "timing_only": True})
    def layer(x: Tensor) -> Tensor:
        normal = functional.rms_norm(x, [width], gains[0])
        q, k, v = (functional.linear(normal, each).view(1, tokens, -1, depth).transpose(1, 2) for each in projections)
        keys[:, :, -tokens:], values[:, :, -tokens:] = rotated(k), v
        mixed = functional.scaled_dot_product_attention(rotated(q), keys, values, is_causal=tokens > 1, enable_gqa=True)
        x = x + functional.linear(mixed.transpose(1, 2).reshape(tokens, width), output)
        normal = functional.rms_norm(x, [width], gains[1])
        return x + functional.linear(
            functional.silu(functional.linear(normal, gate)) * functional.linear(normal, up), down
        )

    def cycles() -> int:
        with torch.no_grad(), mtiac.Device() as device:
            layer(device.place(empty(tokens, width), "sram"))
        return device.cycles

    return cycles
