"""Kernels on which the compiler is not tuned. They show whether its gains are general."""

import torch
import torch.nn.functional as F
from attention import DIM, PAGE, Cache, decode_lengths
from common import Work, blank, check, f16, f32, i32, nbytes, normal, pin


def extend_attention() -> Work:
    """SGLang's prefill after a cached prefix, whose table has an entry for each token."""
    from sglang.srt.layers.attention.triton_ops.extend_attention import extend_attention_fwd

    batch, new, old = 2, 256, 256
    cache, q = Cache([old + new] * batch, 4), normal(batch * new, 16, DIM)
    tokens = (cache.table[..., None] * PAGE + torch.arange(PAGE)).flatten(1)
    k, v, out = cache.k.flatten(0, 1), cache.v.flatten(0, 1), blank(*q.shape)
    prefix, fresh, starts = tokens[:, :old].flatten(), tokens[:, old:].flatten(), torch.arange(batch + 1, dtype=i32)
    tables = starts * new, starts * old, prefix
    extend_attention_fwd(q, k[fresh], v[fresh], out, k, v, *tables, None, True, None, new, 1.0, 1.0)
    check("out", out, cache.attend(q), 0.02)
    return Work("_fwd_kernel", cache.live_bytes + nbytes(q, out, prefix), cache.macs(q))


def split_decode() -> Work:
    """Conch's paged attention. The first of two launches is scored; the second only merges its splits."""
    from conch.kernels.attention.paged_attention import paged_attention_launcher

    batch, heads, splits = 8, 32, 4
    cache, q = Cache(decode_lengths(batch), 8), normal(batch, heads, DIM)
    q, cache.k, cache.v = q.half(), cache.k.half(), cache.v.half()  # BF16 is too coarse for the splits' weights
    out, partial = blank(*q.shape, dtype=f16), blank(batch, splits, heads, DIM, dtype=f16)
    weights = blank(batch, splits, heads, dtype=f16)
    paged_attention_launcher(out, q, cache.k, cache.v, partial, weights, cache.table, cache.lengths)
    check("out", out, cache.attend(q), 0.015)
    return Work("_paged_attention_compute_splits_kernel", cache.live_bytes + nbytes(q, partial), cache.macs(q))


def rotary_loop() -> Work:
    """Conch's turns the halves of each head in place, with a program for each token and a loop over its heads."""
    from conch.kernels.embedding.rotary_embedding import rotary_embedding_launcher

    tokens = 1024
    q, k, positions = normal(tokens, 32 * DIM), normal(tokens, 8 * DIM), torch.randperm(2 * tokens)[:tokens]
    angle = torch.rand(2 * tokens, DIM // 2) * 2 * torch.pi
    table = torch.cat([angle.cos(), angle.sin()], 1).to(q.dtype)
    cos, sin = table[positions, None].float().chunk(2, -1)
    first, second = torch.cat([q, k], 1).float().view(tokens, -1, DIM).chunk(2, -1)
    want = torch.cat([first * cos - second * sin, second * cos + first * sin], -1).flatten(1)
    rotary_embedding_launcher(positions, q, k, DIM, table)
    check("out", torch.cat([q, k], 1), want, 0.02)
    return Work("_rotary_embedding_kernel", 2 * nbytes(q, k) + nbytes(positions, table[positions]))


def group_quantise() -> Work:
    """SGLang's, with a program for each 128 values."""
    from sglang.srt.layers.quantization.int8_kernel import per_token_group_quant_int8

    x = normal(1024, 4096)
    quantised, scales = per_token_group_quant_int8(x, 128)
    groups = x.float().unflatten(1, (-1, 128))
    check("scale", scales, groups.abs().amax(-1) / 127, 1e-5)
    distance = quantised.view(groups.shape) - groups / scales[..., None]
    check("rounding", distance, torch.zeros_like(distance), 1.0001, floor=1)  # it truncates
    return Work("_per_token_group_quant_int8", nbytes(x, quantised, scales))


def hqq_matmul() -> Work:
    """torchao's product with weights of four bits, two to a byte."""
    from torchao.prototype.hqq import kernels, mixed_mm

    m, n, k, group = 256, 2048, 1024, 64  # it misreads the scales unless a group is one block of K
    a, weight = normal(m, k), torch.randint(16, (k, n), dtype=torch.uint8)
    scale, zero = (torch.rand(k // group, n) / 50).to(a.dtype), torch.randint(16, (k // group, n)).to(a.dtype)
    packed = mixed_mm.pack_2xint4(weight)
    pin(kernels.mixed_mm_kernel_compute_bound, BLOCK_M=128, BLOCK_N=64, BLOCK_K=64, SPLIT_K=1)
    out = mixed_mm.triton_mixed_mm(a, packed, scale, zero, group)
    b = (weight.view(-1, group, n) - zero[:, None]) * scale[:, None]
    check("out", out, a.float() @ b.float().view(k, n), 0.01)
    return Work("_mixed_mm_kernel", nbytes(a, packed, scale, zero, out), m * n * k)


def gated_norm() -> Work:
    """SGLang's norm of each head, times a gate."""
    from sglang.srt.layers.attention.fla.layernorm_gated import _layer_norm_fwd

    x, gate, gain = normal(32768, DIM), normal(32768, DIM), normal(DIM, scale=0.3) + 1
    out, _, inverse = _layer_norm_fwd(x, gain, None, 1e-5, gate, is_rms_norm=True)
    check("out", out, F.rms_norm(x.float(), gain.shape, gain.float(), 1e-5) * F.silu(gate.float()), 0.008)
    return Work("_layer_norm_fwd_1pass_kernel", nbytes(x, gate, gain, out, inverse))


def expert_router() -> Work:
    """SGLang's product, soft cap, softmax and two largest, with the blocks that its wrapper's caller takes."""
    from sglang.srt.layers.moe.router import fused_moe_router_tensorcore

    x, weight, cap = normal(2048, 2048), normal(16, 2048, scale=0.02), 30.0
    shares, experts = fused_moe_router_tensorcore(x, weight, 2, cap, 32, 16, 256)
    want = ((x.float() @ weight.float().T / cap).tanh() * cap).softmax(1)
    check("shares", shares, want.topk(2).values, 0.002)
    check("experts", want.gather(1, experts.long()), want.topk(2).values, 0.002)
    return Work("fused_moe_router_tensorcore_kernel", nbytes(x, weight, shares, experts), len(x) * weight.numel())


def codebook_dequantise() -> Work:
    """vLLM's TurboQuant cache, in pages: a key's four bits choose a centroid, and a value's are scaled and shifted."""
    from vllm.v1.attention.ops.triton_turboquant_decode import _tq_full_dequant_kv

    tokens, heads, half = 2048, 8, DIM // 2
    table, centroids = torch.randperm(tokens // PAGE, dtype=i32)[None], torch.randn(16).sort().values
    codes = torch.randint(16, (2, tokens, heads, DIM), dtype=torch.uint8)
    keys, values = codes[..., ::2] | codes[..., 1::2] << 4
    norm, scale, zero = (torch.rand(3, tokens, heads, 1) + 0.5).half()
    slots = torch.cat([each.view(torch.uint8) for each in (keys, norm, values, scale, zero)], -1)
    cache = slots.unflatten(0, (-1, PAGE))[table[0].argsort()]
    k, v = blank(1, heads, tokens, DIM, dtype=f16), blank(1, heads, tokens, DIM, dtype=f16)
    strides = *k.stride()[:3], *v.stride()[:3], *cache.stride()[:3], table.stride(0)
    sizes = dict(HEAD_DIM=DIM, BLOCK_D=DIM, BLOCK_SIZE=PAGE, NUM_KV_HEADS=heads)
    packing = dict(MSE_BITS=4, MSE_BYTES=half, KPS=half + 2, VQB=4, VAL_DATA_BYTES=half, KEY_FP8=0, NORM_CORRECTION=1)
    _tq_full_dequant_kv[(tokens, heads)](cache, table, centroids, k, v, *strides, **sizes, **packing)
    check("k", k[0].transpose(0, 1), F.normalize(centroids[codes[0].long()], dim=-1) * norm, 0.002)
    check("v", v[0].transpose(0, 1), codes[1].float() * scale + zero, 0.002)
    return Work("_tq_full_dequant_kv", nbytes(cache, table, centroids, k, v))


def convolution_step() -> Work:
    """SGLang's for Mamba's decoding: four taps along each channel, three of them on a sequence's saved inputs."""
    from sglang.srt.layers.attention.mamba.causal_conv1d_triton import causal_conv1d_update

    batch, channels, taps = 256, 4096, 4
    x, weight, bias = normal(batch, channels), normal(channels, taps), normal(channels)
    states, slots = normal(2 * batch, taps - 1, channels).mT, torch.randperm(2 * batch, dtype=i32)[:batch]
    whole = torch.cat([states[slots], x[..., None]], -1).float()
    out = causal_conv1d_update(x, states, weight, bias, "silu", conv_state_indices=slots)
    check("out", out, F.silu((whole * weight).sum(-1) + bias), 0.03)
    check("states", states[slots], whole[..., 1:], 0)
    return Work("_causal_conv1d_update_kernel", nbytes(x, weight, bias, out) + 2 * nbytes(states[slots]))


def chunk_cumsum() -> Work:
    """SGLang's for Mamba: the running sum of each head's steps within a chunk."""
    from sglang.srt.layers.attention.mamba.ops.ssd_chunk_state import _chunk_cumsum_fwd

    heads, chunk = 128, 256
    dt, decay, bias = normal(1, 8192, heads), -torch.rand(heads), normal(heads, dtype=f32)
    sums, steps = _chunk_cumsum_fwd(dt, decay, chunk, bias, True)
    want = F.softplus(dt.float() + bias).mT.unflatten(-1, (-1, chunk))
    check("steps", steps, want, 1e-5)
    check("sums", sums, (want.double() * decay[:, None, None]).cumsum(-1), 1e-5)
    return Work("_chunk_cumsum_fwd_kernel", nbytes(dt, decay, bias, sums, steps))
