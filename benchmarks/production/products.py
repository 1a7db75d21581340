"""vLLM's matrix products: quantised, mixtures of experts, and LoRA."""

import torch
import triton.language as tl
from common import INT8_MACS, Work, bf16, blank, check, f16, f32, i32, nbytes, normal
from torch import Tensor


def int8_quantise() -> Work:
    from vllm.model_executor.layers.quantization.utils.int8_utils import per_token_quant_int8

    x = normal(2048, 4096)
    q, scale = per_token_quant_int8(x)
    step = x.float().abs().amax(1, keepdim=True) / 127
    check("scale", scale, step, 1e-6)
    distance = q - x / step
    check("rounding", distance, torch.zeros_like(distance), 0.5001, floor=1)  # a tie may go either way
    return Work("_per_token_quant_int8", nbytes(x, q, scale))


def int8_matmul() -> Work:
    from vllm.model_executor.layers.quantization.compressed_tensors.triton_scaled_mm import triton_scaled_mm

    m, n, k = 1024, 2048, 1024
    a, b = (torch.randint(-127, 128, (rows, k), dtype=torch.int8) for rows in (m, n))
    a_scale, b_scale, bias = torch.rand(m, 1) / 100, torch.rand(n, 1) / 100, normal(n)
    out = triton_scaled_mm(a, b.T, a_scale, b_scale, bf16, bias)
    check("out", out, a.float() @ b.float().T * a_scale * b_scale.T + bias, 0.01)
    return Work("scaled_mm_kernel", nbytes(a, b, a_scale, b_scale, bias, out), m * n * k, INT8_MACS)


def awq_matmul() -> Work:
    from vllm.model_executor.layers.quantization.awq_triton import awq_gemm_triton

    def pack(nibbles: Tensor) -> Tensor:
        """Eight columns to a word: the even ones in its low half, the odd ones in its high half."""
        column = torch.arange(8)
        return (nibbles.unflatten(1, (-1, 8)) << (column // 2 * 4 + column % 2 * 16)).sum(-1).to(i32)

    m, n, k, group = 128, 2048, 2048, 128
    a, scale = normal(m, k, dtype=f16), (torch.rand(k // group, n) / 50).to(f16)
    weight, zero = torch.randint(16, (k, n)), torch.randint(16, (k // group, n))
    packed_weight, packed_zero = pack(weight), pack(zero)
    out = awq_gemm_triton(a, packed_weight, scale, packed_zero, split_k_iters=1)
    b = (weight.view(-1, group, n) - zero[:, None]) * scale[:, None].float()
    check("out", out, a.float() @ b.view(k, n), 0.015)
    return Work("awq_gemm_kernel", nbytes(a, packed_weight, scale, packed_zero, out), m * n * k)


def route(choice: Tensor, experts: int, block: int) -> tuple[Tensor, Tensor, Tensor]:
    """Sort the (token, choice) pairs by expert into padded blocks: the pairs, each block's expert, the rows in use."""
    padding = choice.numel()
    rows, owners = [], []
    for expert in range(experts):
        own = (choice.flatten() == expert).nonzero().flatten().tolist()
        own += [padding] * (-len(own) % block)
        rows += own
        owners += [expert] * (len(own) // block)
    used, most = len(rows), padding + experts * (block - 1)
    rows += [padding] * (most - used)
    owners += [-1] * (-(-most // block) - len(owners))
    return torch.tensor(rows, dtype=i32), torch.tensor(owners, dtype=i32), torch.tensor([used], dtype=i32)


def moe(tokens: int, experts: int, top: int, *, fp8: bool = False) -> Work:
    from vllm.model_executor.layers.fused_moe.fused_moe import get_default_config, invoke_fused_moe_triton_kernel

    n, k, group = 1024, 1024, 128
    dtype, kind, block_shape = (torch.float8_e4m3fn, "fp8_w8a8", [group, group]) if fp8 else (bf16, None, None)
    a, b, out = normal(tokens, k, dtype=dtype), normal(experts, n, k, dtype=dtype), blank(tokens, top, n)
    a_scale = torch.rand(tokens, k // group) + 0.5 if fp8 else None
    b_scale = torch.rand(experts, n // group, k // group) + 0.5 if fp8 else None
    gate, choice = torch.randn(tokens, experts).softmax(-1).topk(top)
    config = get_default_config(tokens, experts, n, k, top, kind, block_shape)
    invoke_fused_moe_triton_kernel(
        a, b, out, a_scale, b_scale, gate, *route(choice, experts, config["BLOCK_SIZE_M"]), True, top, config,
        tl.bfloat16, use_fp8_w8a8=fp8, use_int8_w8a8=False, use_int8_w8a16=False, use_int4_w4a16=False,
        per_channel_quant=False, block_shape=block_shape,
    )  # fmt: skip

    lhs, rhs, want = a.float(), b.float(), torch.zeros(out.shape)
    if fp8:
        lhs *= a_scale.repeat_interleave(group, 1)
        rhs *= b_scale.repeat_interleave(group, 1).repeat_interleave(group, 2)
    for expert in range(experts):
        token, slot = (choice == expert).nonzero().T
        want[token, slot] = lhs[token] @ rhs[expert].T * gate[token, slot, None]
    check("out", out, want, 0.008)
    chosen = choice.unique()
    scales = nbytes(a_scale, b_scale[chosen]) if fp8 else 0
    return Work("fused_moe_kernel", nbytes(a, gate, out) + len(chosen) * nbytes(b[0]) + scales, tokens * top * n * k)


def moe_decode() -> Work:
    return moe(32, 16, 4)


def moe_prefill() -> Work:
    return moe(1024, 8, 2)


def moe_fp8() -> Work:
    return moe(512, 8, 2, fp8=True)


def lora_shrink() -> Work:
    """Launched directly, with vLLM's default blocks and split for a batch of 128 tokens or more."""
    from vllm.lora.ops.triton_ops.lora_shrink_op import _lora_shrink_kernel

    m, k, rank, adapters, scale = 2048, 4096, 16, 4, 0.5
    x, weight, out = normal(m, k), normal(adapters, rank, k, scale=k**-0.5), torch.zeros(1, m, rank, dtype=f32)
    adapter = torch.arange(m) // 128 % adapters
    order, counts = adapter.argsort(stable=True).to(i32), adapter.bincount().to(i32)
    starts = torch.arange(adapters + 1, dtype=i32) * (m // adapters)
    _lora_shrink_kernel[8 * m // 32, 1, adapters](
        x, weight, out, m, rank, k, order, counts, starts, torch.arange(adapters, dtype=i32), scale,
        *x.stride(), *weight.stride(), *out.stride(), BLOCK_M=32, BLOCK_N=16, BLOCK_K=32, EVEN_K=True, SPLIT_K=8,
        GROUP_SIZE_M=8, SLICE_NUM=1, USE_GDC=False, launch_pdl=False, num_warps=4, num_stages=2,
    )  # fmt: skip
    every = torch.einsum("mk,ark->mar", x.float(), weight.float())
    check("out", out[0], every[torch.arange(m), adapter] * scale, 1e-5)
    return Work("_lora_shrink_kernel", nbytes(x, weight, order) + 2 * nbytes(out), m * k * rank)  # it adds to `out`
