"""vLLM's kernels that choose the next token."""

import torch
from common import Work, blank, check, f32, i32, nbytes, normal
from torch import Tensor

WORD = 2**32 - 1


def murmur3(*words: Tensor) -> Tensor:
    """The 32-bit MurmurHash3 of these words with a seed of zero, computed in int64."""

    def rotate(x: Tensor, bits: int) -> Tensor:
        return (x << bits | x >> 32 - bits) & WORD

    state = torch.tensor(0)
    for word in words:
        mixed = rotate(word * 0xCC9E2D51 & WORD, 15) * 0x1B873593 & WORD
        state = rotate(state ^ mixed, 13) * 5 + 0xE6546B64 & WORD
    state ^= 4 * len(words)
    for bits, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1):
        state = (state ^ state >> bits) * factor & WORD
    return state


def gumbel_sample() -> Work:
    """The first of two launches is scored; the second only picks among the winners of its blocks."""
    from vllm.v1.worker.gpu.sample import gumbel

    batch, vocabulary, temperature = 32, 128256, 0.8
    logits = normal(batch, vocabulary, dtype=f32, scale=3)
    seed, position = torch.randint(2**31, (batch,)), torch.arange(batch)
    request, temperatures = torch.arange(batch, dtype=i32), torch.full((batch,), temperature)
    tokens = gumbel.gumbel_sample(logits, request, temperatures, seed, position, True, False)
    bits = murmur3(seed[:, None] & WORD, seed[:, None] >> 32, position[:, None], torch.arange(vocabulary))
    noise = -(-torch.log1p(-(bits.double() + 0.5) / 2**32)).log()
    check("tokens", tokens, (logits / temperature + noise).argmax(1), 0)
    return Work("_gumbel_sample_kernel", nbytes(logits))


def top_k() -> Work:
    """Launched directly, with a program for each row, as on a GPU with that many multiprocessors."""
    from vllm.v1.sample.ops import topk_topp_triton as source

    batch, vocabulary, k = 64, 32000, 50
    logits = normal(batch, vocabulary, dtype=f32, scale=3)
    out, scratch = logits.clone(), blank(batch, vocabulary, dtype=f32)
    tables = torch.tensor(source._PERCENTILE_TO_STD_TABLE), torch.tensor(source._NORMAL_CDF_TO_SIGMA_TABLE)
    source._topk_topp_kernel[(batch,)](
        out, vocabulary, scratch, *tables, torch.full((batch,), k, dtype=i32), out, batch, VOCAB_SIZE=vocabulary,
        MASK_VALUE=-torch.inf, TOPK_ENABLED=True, TOPP_ENABLED=False, SPLIT_COVERS_PONLY=False,
    )  # fmt: skip
    check("logits", out, logits.where(logits >= logits.topk(k).values[:, -1:], -torch.inf), 0, floor=1)
    return Work("_topk_topp_kernel", nbytes(logits, out))
