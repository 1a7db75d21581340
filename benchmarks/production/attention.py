"""vLLM's attention over a paged KV cache, and the kernels that prepare its inputs."""

import torch
from common import Work, bf16, blank, check, f32, i32, nbytes, normal
from torch import Tensor

DIM = 128  # of a head
PAGE = 16  # tokens


class Cache:
    """The keys and values of a batch of sequences, in shuffled pages."""

    def __init__(self, lengths: list[int], heads: int) -> None:
        pages = -(-max(lengths) // 64) * 64 // PAGE  # whole tiles of 64 tokens
        self.lengths = torch.tensor(lengths, dtype=i32)
        self.table = torch.randperm(len(lengths) * pages, dtype=i32).view(-1, pages)
        self.k, self.v = (normal(self.table.numel(), PAGE, heads, DIM) for _ in "kv")
        self.live_bytes = 2 * sum(lengths) * nbytes(self.k[0, 0])

    def sequence(self, index: int) -> tuple[Tensor, Tensor]:
        pages, length = self.table[index], self.lengths[index]
        return self.k[pages].flatten(0, 1)[:length], self.v[pages].flatten(0, 1)[:length]

    def attend(self, q: Tensor) -> Tensor:
        """Causal attention, where `q` has the same number of tokens from the end of each sequence."""
        out = []
        for index, queries in enumerate(q.chunk(len(self.lengths))):
            k, v = (t.float().repeat_interleave(q.shape[1] // t.shape[1], 1) for t in self.sequence(index))
            score = torch.einsum("qhd,khd->hqk", queries.float(), k) * DIM**-0.5
            seen = torch.ones(len(queries), len(k), dtype=torch.bool).tril(len(k) - len(queries))
            out.append(torch.einsum("hqk,khd->qhd", score.where(seen, -torch.inf).softmax(-1), v))
        return torch.cat(out)

    def macs(self, q: Tensor) -> float:
        new = len(q) // len(self.lengths)
        pairs = sum(new * (length - (new - 1) / 2) for length in self.lengths.tolist())
        return 2 * pairs * q.shape[1] * DIM


def decode_lengths(batch: int) -> list[int]:
    return torch.randint(512, 1024, (batch,)).tolist()


def paged_decode(kernel: str, batch: int, heads: int, kv_heads: int, tolerance: float) -> Work:
    """The first of two launches is scored; the second only merges its splits."""
    from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

    splits = 4
    cache, q = Cache(decode_lengths(batch), kv_heads), normal(batch, heads, DIM)
    out, logsumexp = blank(*q.shape), blank(batch, heads, dtype=f32)
    partial = blank(batch, heads, splits, DIM + 1, dtype=f32)
    tables = cache.table, cache.lengths
    decode_attention_fwd(q, cache.k, cache.v, out, logsumexp, *tables, partial, splits, DIM**-0.5, PAGE)
    check("out", out, cache.attend(q), tolerance)
    return Work(kernel, cache.live_bytes + nbytes(q, partial), cache.macs(q))


def paged_decode_gqa() -> Work:
    return paged_decode("_fwd_grouped_kernel_stage1", 8, 32, 8, 0.015)


def paged_decode_mha() -> Work:
    return paged_decode("_fwd_kernel_stage1", 4, 16, 16, 0.03)  # this kernel rounds its products to BF16


def unified(lengths: list[int], new: int, tolerance: float) -> Work:
    from vllm.v1.attention.ops.triton_unified_attention import unified_attention

    cache, q = Cache(lengths, 8), normal(len(lengths) * new, 32, DIM)
    out, starts = blank(*q.shape), torch.arange(len(lengths) + 1, dtype=i32) * new
    unified_attention(
        q, cache.k, cache.v, out, starts, new, cache.lengths, max(lengths), DIM**-0.5, causal=True,
        window_size=(-1, -1), block_table=cache.table, softcap=0, q_descale=None, k_descale=None, v_descale=None,
    )  # fmt: skip
    check("out", out, cache.attend(q), tolerance)
    return Work("kernel_unified_attention", cache.live_bytes + nbytes(q, out), cache.macs(q))


def unified_decode() -> Work:
    return unified(decode_lengths(8), 1, 0.015)


def unified_prefill() -> Work:
    return unified([256], 256, 0.03)


def prefix_prefill() -> Work:
    from vllm.v1.attention.ops.prefix_prefill import context_attention_fwd

    batch, old, new = 2, 256, 128
    cache, q = Cache([old + new] * batch, 8), normal(batch * new, 32, DIM)
    k, v = (torch.cat([cache.sequence(index)[which][old:] for index in range(batch)]) for which in (0, 1))
    k_pages = cache.k.unflatten(-1, (-1, 8)).permute(0, 2, 3, 1, 4).contiguous()  # [page, head, DIM / 8, token, 8]
    v_pages = cache.v.permute(0, 2, 3, 1).contiguous()  # [page, head, DIM, token]
    out, starts, one = blank(*q.shape), torch.arange(batch + 1, dtype=i32) * new, torch.ones(1)
    context_attention_fwd(
        q, k, v, out, "auto", k_pages, v_pages, cache.table, starts, cache.lengths, old + new, new, one, one
    )
    check("out", out, cache.attend(q), 0.015)
    return Work("_fwd_kernel", cache.live_bytes + nbytes(q, out), cache.macs(q))


def cache_write() -> Work:
    from vllm.v1.attention.ops.triton_reshape_and_cache_flash import triton_reshape_and_cache_flash

    tokens, pages, heads = 4096, 512, 8
    k, v, slots = normal(tokens, heads, DIM), normal(tokens, heads, DIM), torch.randperm(pages * PAGE)[:tokens]
    k_pages, v_pages = (torch.zeros(pages, PAGE, heads, DIM, dtype=bf16) for _ in "kv")
    triton_reshape_and_cache_flash(k, v, k_pages, v_pages, slots, "auto", torch.ones(1), torch.ones(1))
    for name, rows, got in ("k", k, k_pages.flatten(0, 1)), ("v", v, v_pages.flatten(0, 1)):
        check(name, got, torch.zeros_like(got).index_copy(0, slots, rows), 0)
    return Work("reshape_and_cache_kernel_flash", 2 * nbytes(k, v) + nbytes(slots))


def rotary(tokens: int, *, interleaved: bool) -> Work:
    from vllm.vllm_flash_attn.ops.triton.rotary import apply_rotary

    x, angle = normal(1, tokens, 32, DIM), torch.rand(tokens, DIM // 2) * 2 * torch.pi
    cos, sin = angle.cos().to(bf16), angle.sin().to(bf16)
    out = apply_rotary(x, cos, sin, interleaved=interleaved)
    shape, axis = ((-1, 2), -1) if interleaved else ((2, -1), -2)
    pairs = torch.complex(*x.float().unflatten(-1, shape).unbind(axis))
    turned = pairs * torch.complex(cos.float(), sin.float())[:, None]
    check("out", out, torch.stack([turned.real, turned.imag], axis).flatten(-2), 0.008)
    return Work("rotary_kernel", nbytes(x, cos, sin, out))


def rotary_halves() -> Work:
    return rotary(1536, interleaved=False)


def rotary_interleaved() -> Work:
    return rotary(512, interleaved=True)
