"""Cases for liger-kernel's activations, normalisations, position embeddings and larger layers."""

import os
from collections.abc import Iterator
from functools import partial

os.environ.setdefault("LIGER_FUSED_MOE_AUTOTUNE", "0")  # read on import; its hundreds of configurations take long

import torch
import torch.nn.functional as F
from cases import TF32_TOLERANCE, Case, data, label, variable
from liger_kernel import ops
from liger_kernel.ops.experimental import mm_int8int2
from torch import Tensor, bfloat16, float16, float32

EPSILON = 1e-6


def cases() -> Iterator[Case]:
    for dtype, rows, width in (float32, 7, 333), (bfloat16, 16, 2048):
        yield from activations(dtype, rows, width)
        yield from normalisations(dtype, rows, width)
    for dtype, head in (float32, 40), (bfloat16, 64):
        yield from rotations(dtype, head)
        yield from attentions(dtype, head)
        yield from hyper_connections(dtype, head)
        yield from feed_forward(dtype, head)
    yield from special_paths()


def activations(dtype: torch.dtype, rows: int, width: int) -> Iterator[Case]:
    name, new = label(dtype, rows, width), partial(variable, dtype=dtype)
    x, y = new(rows, width), new(rows, width)
    yield Case("liger/swiglu", name, ops.LigerSiLUMulFunction.apply, lambda a, b: F.silu(a) * b, (x, y))
    yield Case(
        "liger/fused_gate_up_swiglu", name, ops.LigerFusedGateUpSiLUMulFunction.apply, _gated, [new(rows, 2 * width)]
    )
    yield Case(
        "liger/geglu", name, ops.LigerGELUMulFunction.apply, lambda a, b: F.gelu(a, approximate="tanh") * b, (x, y)
    )
    yield Case("liger/relu_squared", name, ops.LigerReLUSquaredFunction.apply, lambda a: a.relu().square(), [x])
    yield Case("liger/softmax", name, ops.LigerSoftmaxFunction.apply, partial(torch.softmax, dim=-1), [x])
    yield Case("liger/sparsemax", name, ops.LigerSparsemaxFunction.apply, _sparsemax, (x, -1))
    arguments = new(9, width), torch.randint(9, (2, rows))
    yield Case("liger/embedding", name, ops.LigerEmbeddingFunction.apply, _look_up, arguments)


def _look_up(table: Tensor, rows: Tensor) -> Tensor:
    return table[rows]


def _gated(both: Tensor) -> Tensor:
    gate, up = both.chunk(2, -1)
    return F.silu(gate) * up


def _sparsemax(x: Tensor, dim: int) -> Tensor:
    means = (x.sort(dim, descending=True).values.cumsum(dim) - 1) / torch.arange(1, x.shape[dim] + 1)
    return (x - means.max(dim, keepdim=True).values).relu()


def normalisations(dtype: torch.dtype, rows: int, width: int) -> Iterator[Case]:
    def rms_norm(x: Tensor, weight: Tensor, epsilon: float, offset: float = 0, casting: str = "llama") -> Tensor:
        return _normalised(x) * (offset + weight)

    def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
        return _normalised(x + residual) * weight, x + residual

    def modulated(x: Tensor, weight: Tensor, scale: Tensor, shift: Tensor, epsilon: float) -> Tensor:
        return _normalised(x) * weight * (1 + scale) + shift

    def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
        return F.layer_norm(x, weight.shape, weight, bias, epsilon)

    def group_norm(x: Tensor, weight: Tensor, bias: Tensor, channels: int, groups: int, epsilon: float) -> Tensor:
        return F.group_norm(x, groups, weight, bias, epsilon)

    def poly_norm(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        return sum(weight * _normalised(x**power) for weight, power in zip(weights, (3, 2, 1), strict=True)) + bias

    def dynamic_tanh(x: Tensor, slope: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return (slope * x).tanh() * weight + bias

    name, new = label(dtype, rows, width), partial(variable, dtype=dtype)
    x, y, weight, bias = new(rows, width), new(rows, width), new(width), new(width)
    yield Case("liger/rms_norm", name, ops.LigerRMSNormFunction.apply, rms_norm, (x, weight, EPSILON))
    yield Case(
        "liger/rms_norm", f"{name} gemma", ops.LigerRMSNormFunction.apply, rms_norm, (x, weight, EPSILON, 1.0, "gemma")
    )
    yield Case(
        "liger/fused_add_rms_norm", name, ops.LigerFusedAddRMSNormFunction.apply, add_rms_norm, (x, y, weight, EPSILON)
    )
    arguments = x, weight, y, new(rows, width), EPSILON
    yield Case("liger/modulated_rms_norm", name, ops.LigerModulatedRMSNormFunction.apply, modulated, arguments)
    yield Case("liger/layer_norm", name, ops.LigerLayerNormFunction.apply, layer_norm, (x, weight, bias, EPSILON))
    arguments = new(2, 6, width), new(6), new(6), 6, 3, EPSILON
    yield Case("liger/group_norm", label(dtype, 2, 6, width), ops.LigerGroupNormFunction.apply, group_norm, arguments)
    yield Case("liger/poly_norm", name, ops.LigerPolyNormFunction.apply, poly_norm, (x, new(3), new()))
    yield Case("liger/dyt", name, ops.LigerDyTFunction.apply, dynamic_tanh, (x, new(1), weight, bias))


def _normalised(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=EPSILON)


def rotations(dtype: torch.dtype, head: int) -> Iterator[Case]:
    def rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
        return [_rotated(each, cos[:, None], sin[:, None]) for each in (q, k)]

    def partial_rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, size: int, token_axis: int) -> list[Tensor]:
        return [torch.cat([_rotated(x[..., :size], cos[:, None], sin[:, None]), x[..., size:]], -1) for x in (q, k)]

    def multimodal(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, sections: list[int]) -> list[Tensor]:
        source = torch.arange(3).repeat_interleave(torch.tensor(sections)).repeat(2).expand(1, *cos.shape[1:])
        return rope(q, k, cos.gather(0, source)[0], sin.gather(0, source)[0])

    def interleaved(q: Tensor, k: Tensor, turns: Tensor) -> list[Tensor]:
        pairs = [torch.view_as_complex(each.unflatten(-1, (-1, 2))) for each in (q, k)]
        return [torch.view_as_real(each * turns[:, None]).flatten(-2) for each in pairs]

    name, new = label(dtype, 2, 6, 5, head), partial(variable, dtype=dtype)
    angles = data(3, 2, 5, head // 2).repeat(1, 1, 1, 2)
    cos, sin = angles.cos().to(dtype), angles.sin().to(dtype)
    q, k = new(2, 6, 5, head), new(2, 3, 5, head)
    yield Case("liger/rope", name, ops.LigerRopeFunction.apply, rope, (q, k, cos[0], sin[0]))
    arguments = q, k, cos, sin, [4, 7, head // 2 - 11]
    yield Case("liger/qwen2vl_mrope", name, ops.LigerQwen2VLMRopeFunction.apply, multimodal, arguments)

    q, k = new(2, 5, 6, head), new(2, 5, 3, head)
    arguments = q, k, cos[0, 0, :, :12].repeat(1, 2), sin[0, 0, :, :12].repeat(1, 2), 24, 1
    yield Case("liger/strided_rope", name, ops.LigerStridedRopeFunction.apply, partial_rope, arguments)
    arguments = q, k, (1j * data(5, head // 2)).exp()
    yield Case("liger/llama4_rope", name, ops.LigerLlama4RopeFunction.apply, interleaved, arguments)


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def attentions(dtype: torch.dtype, head: int) -> Iterator[Case]:
    def neighbourhood(q: Tensor, k: Tensor, v: Tensor, size: int, dilation: int) -> Tensor:
        distance = (torch.arange(q.shape[2])[:, None] - torch.arange(q.shape[2])).abs()
        return F.scaled_dot_product_attention(q, k, v, (distance <= size // 2 * dilation) & (distance % dilation == 0))

    def multi_token(scores: Tensor, weight: Tensor, bias: Tensor, stride: int, padding: int) -> Tensor:
        weights = (scores + torch.full_like(scores, -torch.inf).triu(1)).softmax(-1)
        return F.conv2d(F.pad(weights, (padding, padding, 2 * padding, 0)), weight, bias).tril()

    def over_depth(layers: Tensor, query: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        return (((_normalised(layers) * weight) @ query).softmax(0)[..., None] * layers).sum(0)

    new = partial(variable, dtype=dtype)
    arguments = *(new(1, 2, 37, head) for _ in "qkv"), 5, 2
    function, name = ops.LigerFusedNeighborhoodAttentionFunction.apply, label(dtype, 1, 2, 37, head)
    yield Case("liger/neighborhood_attention", name, function, neighbourhood, arguments, _dot_tolerance(dtype))
    arguments = new(1, 2, head, head), new(2, 2, 3, 3), new(2), 1, 1
    function, name = ops.LigerMultiTokenAttentionFunction.apply, label(dtype, 1, 2, head, head)
    yield Case("liger/multi_token_attention", name, function, multi_token, arguments)
    arguments = new(3, 2, 5, head), new(head, scale=0.1), new(head), EPSILON
    yield Case("liger/attn_res", label(dtype, 3, 2, 5, head), ops.LigerAttnResFunction.apply, over_depth, arguments)


def hyper_connections(dtype: torch.dtype, width: int) -> Iterator[Case]:
    streams, rounds = 4, 3

    def coefficients(x: Tensor, projection: Tensor, bias: Tensor, *gains: Tensor) -> tuple[Tensor, ...]:
        sizes = streams, streams, streams**2
        parts = (_normalised(x.flatten(-2)) @ projection).split(sizes, -1)
        pre, post, mix = map(torch.addcmul, bias.split(sizes), gains, parts)
        mix = mix.unflatten(-1, (streams, streams)).exp()
        for axis in (-1, -2) * rounds:
            mix = mix / mix.sum(axis, keepdim=True)
        return pre.sigmoid(), 2 * post.sigmoid(), mix

    def their_coefficients(*tensors: Tensor) -> tuple[Tensor, ...]:
        return ops.LigerMHCCoeffsFunction.apply(*tensors, True, rounds, EPSILON, 0.0, 0.0, 2.0)

    def merged(x: Tensor, pre: Tensor) -> Tensor:
        return (pre[..., None] * x).sum(-2)

    def spread(x: Tensor, output: Tensor, post: Tensor, mix: Tensor) -> Tensor:
        return mix @ x + post[..., None] * output[..., None, :]

    name, x = label(dtype, 2, 5, streams, width), variable(2, 5, streams, width, dtype=dtype)
    count = streams * (streams + 2)
    arguments = (
        x,
        variable(streams * width, count, dtype=dtype, scale=0.1),
        variable(count),
        *(variable() for _ in "abc"),
    )
    yield Case("liger/mhc_coeffs", name, their_coefficients, coefficients, arguments, _dot_tolerance(dtype))
    yield Case("liger/mhc_pre", name, ops.LigerMHCPreFunction.apply, merged, (x, variable(2, 5, streams)))
    arguments = x, variable(2, 5, width, dtype=dtype), variable(2, 5, streams), variable(2, 5, streams, streams)
    yield Case("liger/mhc_post_res", name, ops.LigerMHCPostResFunction.apply, spread, arguments)


def feed_forward(dtype: torch.dtype, width: int) -> Iterator[Case]:
    def mlp(x: Tensor, gate: Tensor, up: Tensor, down: Tensor) -> Tensor:
        return _gated(x @ torch.cat([gate, up]).T) @ down.T

    def experts(x: Tensor, gate_up: Tensor, down: Tensor, chosen: Tensor, weights: Tensor) -> Tensor:
        hidden = _gated(torch.einsum("th,tkih->tki", x, gate_up[chosen]))
        return torch.einsum("tki,tkhi,tk->th", hidden, down[chosen], weights)

    name, tolerance = label(dtype, 21, width, 48), _dot_tolerance(dtype)
    new = partial(variable, dtype=dtype, scale=0.3)
    arguments = new(1, 21, width), new(48, width), new(48, width), new(width, 48)
    yield Case("liger/mlp", name, ops.LigerMLPFunction.apply, mlp, arguments, tolerance)
    chosen = data(21, 3).topk(2).indices.int()
    arguments = new(21, width), new(3, 96, width), new(3, width, 48), chosen, new(21, 2)
    yield Case("liger/fused_moe", name, ops.LigerFusedMoEFunction.apply, experts, arguments, tolerance)


def _dot_tolerance(dtype: torch.dtype) -> float | None:
    return TF32_TOLERANCE if dtype == float32 else None


def special_paths() -> Iterator[Case]:
    """Kernels that only certain types or sizes reach."""

    def two_bit_product(a: Tensor, packed: Tensor) -> Tensor:
        return a.int() @ (torch.cat([packed >> shift & 3 for shift in (0, 2, 4, 6)]).int() - 1)

    arguments = torch.randint(-128, 128, (21, 512), dtype=torch.int8), torch.randint(256, (128, 50), dtype=torch.uint8)
    yield Case("liger/mm_int8int2", "int8 21x50x512", mm_int8int2.matmul, two_bit_product, arguments)
    softmax = partial(torch.softmax, dim=-1)
    yield Case("liger/softmax", "float32 2x40000", ops.LigerSoftmaxFunction.apply, softmax, [variable(2, 40000)])
    # The gradient's last element is added to atomically, and has half of a word to itself.
    arguments = variable(3, 33, dtype=float16), torch.tensor([2, 0, 2])
    yield Case("liger/embedding", "float16 3x33", ops.LigerEmbeddingFunction.apply, _look_up, arguments)
    # Many short rows go several to a program.
    arguments = variable(32771, 8), variable(8), EPSILON
    yield Case(
        "liger/rms_norm",
        "float32 32771x8",
        ops.LigerRMSNormFunction.apply,
        lambda x, w, _: _normalised(x) * w,
        arguments,
    )
