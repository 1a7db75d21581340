"""Kernels of seven more projects, which the compiler is tuned on too."""

import torch
import torch.nn.functional as F
from attention import DIM, Cache, decode_lengths
from common import FP16_MACS, INT8_MACS, Work, blank, check, f16, f32, i32, nbytes, normal, pin
from torch import Tensor


def token_decode() -> Work:
    """LightLLM's table has an entry for each token. The reference merges the splits, as its second launch would."""
    from lightllm.models.llama.triton_kernel.gqa_flash_decoding_stage1 import flash_decode_stage1

    batch, heads, split = 8, 32, 256
    cache, q = Cache(decode_lengths(batch), 8), normal(batch, heads, DIM)
    page = cache.k.shape[1]
    tokens = (cache.table[..., None] * page + torch.arange(page, dtype=i32)).flatten(1)
    splits = [(index, start) for index, length in enumerate(cache.lengths) for start in range(0, length, split)]
    owners, starts = torch.tensor(splits, dtype=i32).T.contiguous()
    partial, weights = torch.zeros(batch, heads, 4, DIM), torch.full((batch, heads, 4), -torch.inf)
    k, v, requests = cache.k.flatten(0, 1), cache.v.flatten(0, 1), torch.arange(batch, dtype=i32)
    flash_decode_stage1(owners, starts, q, k, v, tokens, requests, cache.lengths, partial, weights, split)
    check("out", (partial * weights.softmax(-1)[..., None]).sum(2), cache.attend(q), 0.015)
    moved = cache.live_bytes + nbytes(q) + len(splits) * nbytes(partial[0, :, 0]) + 4 * cache.lengths.sum().item()
    return Work("_fwd_kernel_flash_decode_stage1", moved, cache.macs(q))


def int8_attention() -> Work:
    """SageAttention: the scores are products of INT8, with a scale for each block."""
    from sageattention.attn_qk_int8_per_block import forward

    heads, length = 16, 512
    q, k = (torch.randint(-127, 128, (1, heads, length, DIM), dtype=torch.int8) for _ in "qk")
    v = normal(1, heads, length, DIM, dtype=f16)
    q_scale, k_scale = ((torch.rand(1, heads, length // block, 1) + 1) / 300 for block in (128, 64))
    out = forward(q, k, v, q_scale, k_scale)
    scores = (q * q_scale.repeat_interleave(128, 2)) @ (k * k_scale.repeat_interleave(64, 2)).mT
    check("out", out, (scores * torch.tensor(2.0).log()).softmax(-1) @ v.float(), 0.015)
    macs = heads * length * length * DIM  # of each product
    return Work("_attn_fwd", nbytes(q, k, v, q_scale, k_scale, out), macs + macs * FP16_MACS / INT8_MACS)


def rotary_pairs() -> Work:
    """LightLLM's for ChatGLM turns neighbouring pairs in the first half of each head, in place."""
    from lightllm.models.chatglm2.triton_kernel.rotary_emb import rotary_emb_fwd

    tokens = 1024
    q, k = normal(tokens, 32, DIM, dtype=f16), normal(tokens, 2, DIM, dtype=f16)
    angle = torch.rand(tokens, DIM // 4) * 2 * torch.pi
    cos, sin, want = angle.cos().to(f16), angle.sin().to(f16), torch.cat([q, k], 1).float()
    torch.view_as_complex(want.unflatten(-1, (-1, 2)))[..., : DIM // 4] *= torch.complex(cos.float(), sin.float())[
        :, None
    ]
    rotary_emb_fwd(q, k, cos, sin)
    check("out", torch.cat([q, k], 1), want, 0.002)
    return Work("_rotary_kernel", nbytes(q, k, cos, sin))  # half of each, read and written


def cache_quantise() -> Work:
    from lightllm.common.basemodel.triton_kernel.destindex_copy_kv import destindex_copy_quantize_kv

    tokens, heads = 4096, 8
    k, slots = normal(tokens, heads, DIM, dtype=f16), torch.randperm(2 * tokens, dtype=i32)[:tokens]
    cache, scales = torch.zeros(2 * tokens, heads, DIM, dtype=torch.int8), blank(2 * tokens, heads, 1, dtype=f16)
    destindex_copy_quantize_kv(k, slots, cache, scales)
    check("scale", scales[slots], k.float().abs().amax(-1, keepdim=True) / 127, 0.001)
    distance = cache[slots] - k.float() / scales[slots]
    check("rounding", distance, torch.zeros_like(distance), 1.0001, floor=1)  # it truncates
    return Work("_fwd_kernel_destindex_copy_quantize_kv", nbytes(k, slots, cache[slots], scales[slots]))


def gptq_split_k() -> Work:
    """LightLLM's product with weights of four bits, whose two halves of K meet in FP16 atomics."""
    from lightllm.common.basemodel.triton_kernel import dequantize_gemm_int4 as module

    def pack(nibbles: Tensor) -> Tensor:
        return (nibbles.unflatten(1, (-1, 8)) << 4 * torch.arange(8)).sum(-1).to(i32)

    m, n, k, group = 64, 2048, 1024, 128
    a, scale = normal(m, k, dtype=f16), (torch.rand(k // group, n) / 50).to(f16)
    weight, zero = torch.randint(16, (k, n)), torch.randint(16, (k // group, n))
    packed_weight, packed_zero = pack(weight.T).T.contiguous(), pack(zero)
    pin(module.matmul_kernel, SPLIT_K=2, BLOCK_SIZE_M=64, BLOCK_SIZE_N=64, BLOCK_SIZE_K=64, GROUP_SIZE_M=8)
    out = module.matmul_dequantize_int4_s2(a, packed_weight, scale, packed_zero, group)
    b = (weight.view(-1, group, n) - zero[:, None]) * scale[:, None].float()
    check("out", out, a.float() @ b.view(k, n), 0.005)
    return Work("matmul_kernel", nbytes(a, packed_weight, scale, packed_zero, out, out), m * n * k)


def looped_rms_norm() -> Work:
    from lightllm.models.llama.triton_kernel.rmsnorm import rmsnorm_forward

    x, gain = normal(1024, 5120, dtype=f16), normal(5120, dtype=f16, scale=0.3) + 1
    out = rmsnorm_forward(x, gain, 1e-5)
    check("out", out, F.rms_norm(x.float(), gain.shape, gain.float(), 1e-5), 0.002)
    return Work("_rms_norm_fwd_fused", nbytes(x, gain, out))


def table_dequantise() -> Work:
    """bitsandbytes looks each four bits up in a table of 16 values."""
    from bitsandbytes.backends.triton.kernels_4bit import dequantize_4bit_impl_passing_code

    count, block = 2**22, 64
    packed, table = torch.randint(256, (count // 2,), dtype=torch.uint8), torch.randn(16).sort().values
    scale, out = torch.rand(count // block) + 0.5, blank(count)
    dequantize_4bit_impl_passing_code(packed, scale, block, table, out.dtype, out)
    codes = torch.stack([packed >> 4, packed & 15], -1).long()
    check("out", out, (table[codes].view(-1, block) * scale[:, None]).flatten(), 0.004, floor=0)
    return Work("dequant_4bit_kernel", nbytes(packed, table, scale, out))


def linear_recurrence() -> Work:
    """accelerated-scan's h = gate * h + x."""
    from accelerated_scan.scalar import scan

    gate, x = torch.rand(1, 256, 4096) / 10 + 0.9, normal(1, 256, 4096, dtype=f32)
    out, want = scan(gate, x), x.double()
    for step in range(1, x.shape[-1]):
        want[..., step] += gate[..., step] * want[..., step - 1]
    check("out", out, want, 1e-5)
    return Work("forward_scan", nbytes(gate, x, out))


def running_sum() -> Work:
    from flag_gems.ops.cumsum import reduce_then_scan_row

    x, out = normal(512, 4000, dtype=f32), blank(512, 4000, dtype=f32)
    reduce_then_scan_row(x, out, *x.shape, f32)
    check("out", out, x.double().cumsum(1), 1e-5)
    return Work("reduce_then_scan_root_scan_kernel_row", nbytes(x, out))


def convolution() -> Work:
    from flag_gems.ops.conv2d import Conv2d

    x, weight, bias = normal(8, 64, 32, 32, dtype=f16), normal(64, 64, 3, 3, dtype=f16), normal(64, dtype=f16)
    out = Conv2d.apply(x, weight, bias, 1, 1, 1, 1)
    check("out", out, F.conv2d(x.float(), weight.float(), bias.float(), padding=1), 0.002)
    return Work("conv2d_forward_kernel", nbytes(x, weight, bias, out), out.numel() * weight[0].numel())


def causal_convolution() -> Work:
    """SGLang's for Mamba: four taps along each channel, which go on from a sequence's saved inputs."""
    from sglang.srt.layers.attention.mamba.causal_conv1d_triton import causal_conv1d_fn

    batch, length, channels, taps = 4, 256, 2048, 4
    x, weight, bias = normal(batch * length, channels).T, normal(channels, taps), normal(channels)
    states, slots = normal(2 * batch, taps - 1, channels).mT, torch.randperm(2 * batch, dtype=i32)[:batch]
    whole = torch.cat([states[slots], x.unflatten(1, (batch, length)).transpose(0, 1)], -1).float()
    want = F.silu(F.conv1d(whole, weight.float()[:, None], bias.float(), groups=channels))
    starts, goes_on = torch.arange(batch + 1, dtype=i32) * length, torch.ones(batch, dtype=torch.bool)
    out = causal_conv1d_fn(x, weight, bias, states, starts, [length] * batch, slots, goes_on)
    check("out", out, want.transpose(0, 1).flatten(1), 0.03)
    check("states", states[slots], whole[..., 1 - taps :], 0)
    return Work("_causal_conv1d_fwd_kernel", nbytes(x, weight, bias, out) + 2 * nbytes(states[slots]))


def row_argmax() -> Work:
    """Launched directly, with the tile that FlagGems takes for rows of over 32,768."""
    from flag_gems.ops.argmax import argmax_kernel_inner

    logits, out = normal(64, 50257, dtype=f32), torch.full((64,), -1)
    argmax_kernel_inner[(len(logits),)](logits, out, *logits.shape, TILE_N=4096, ONE_TILE_PER_CTA=False)
    check("out", out, logits.argmax(1), 0)
    return Work("argmax_kernel_inner", nbytes(logits, out))


def embedding_rows() -> Work:
    """FlagGems' gradient of an embedding, with a program for each 128 columns of a token. Launched directly."""
    from flag_gems.ops.embedding_dense_backward import _embedding_dense_backward_kernel

    tokens, vocabulary, width = 1024, 4096, 256
    upstream, indices = normal(tokens, width), torch.randint(vocabulary, (tokens,))
    gradient = torch.zeros(vocabulary, width)
    _embedding_dense_backward_kernel[tokens, width // 128](upstream, indices, gradient, vocabulary, -1, 128, width)
    check("gradient", gradient, torch.zeros_like(gradient).index_add(0, indices, upstream.float()), 1e-5)
    return Work("_embedding_dense_backward_kernel", nbytes(indices, upstream) + 2 * nbytes(gradient[indices.unique()]))


def nf4_dequantise() -> Work:
    """Conch's has NF4's 16 values in its code, and a program for each block of 64."""
    from conch.kernels.quantization.bitsandbytes.dequantize_blockwise import dequantize_blockwise_launcher

    count, block, normal_law = 2**20, 64, torch.distributions.Normal(0.0, 1.0)
    below, above = (normal_law.icdf(torch.linspace(0.9677083, 0.5, steps)) for steps in (8, 9))
    table = torch.cat([-below[:-1], above.flip(0)]) / above[0]  # NF4 is these quantiles
    packed, scale = torch.randint(256, (count // 2,), dtype=torch.uint8), torch.rand(count // block) + 0.5
    out = dequantize_blockwise_launcher(packed, scale, blank(count), None, block, count, "nf4")
    codes = torch.stack([packed >> 4, packed & 15], -1).long()
    check("out", out, (table[codes].view(-1, block) * scale[:, None]).flatten(), 0.004, floor=0)
    return Work("_dequantize_blockwise_kernel", nbytes(packed, scale, out))
