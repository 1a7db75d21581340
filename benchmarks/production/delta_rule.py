"""fla's gated delta rule: the four stages of the chunked prefill, and the decode step.

Each stage takes its inputs from PyTorch's version of the stages before it, so that it is checked alone.
"""

import math

import torch
import torch.nn.functional as F
from common import Work, bf16, blank, check, f32, nbytes, normal, pin
from torch import Tensor

BATCH, TOKENS, HEADS, DIM, CHUNK = 2, 512, 32, 128, 64
HALF, CHUNKS = CHUNK // 2, TOKENS // CHUNK
ROWS = BATCH * TOKENS * HEADS
SIZES = dict(cu_seqlens=None, chunk_indices=None, B=BATCH, T=TOKENS, H=HEADS, HV=HEADS, K=DIM, BT=CHUNK)


def inputs(batch: int, tokens: int) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """q, k, v, the logarithm of each token's decay, and the strength of its update."""
    shape = batch, tokens, HEADS
    q, k = (F.normalize(torch.randn(*shape, DIM), dim=-1).to(bf16) for _ in "qk")
    return q, k, normal(*shape, DIM), F.logsigmoid(torch.randn(shape) + 3), torch.rand(shape).to(bf16)


def chunked(x: Tensor) -> Tensor:
    """[batch, token, head, width] as [batch, chunk, head, token, width]. Without a width, it is 1."""
    return x.float().view(BATCH, CHUNKS, CHUNK, HEADS, -1).transpose(2, 3)


def unchunked(x: Tensor, dtype: torch.dtype = bf16) -> Tensor:
    return x.transpose(2, 3).flatten(1, 2).to(dtype).contiguous()


class Prefill:
    """The inputs of a prefill, and its stages in PyTorch. Results are chunked."""

    def __init__(self) -> None:
        self.q, self.k, self.v, decay, self.beta = inputs(BATCH, TOKENS)
        self.g = unchunked(chunked(decay).cumsum(-2) / math.log(2), f32)[..., 0]  # to base 2, since the chunk began

    def decay(self) -> Tensor:
        """From each token of a chunk to each later one."""
        g = chunked(self.g)
        return (g - g.mT).exp2().tril()

    def inverse(self) -> Tensor:
        k = chunked(self.k)
        system = k @ k.mT * self.decay() * chunked(self.beta)
        return torch.linalg.solve_triangular(system, torch.eye(CHUNK), upper=False, unitriangular=True)

    def updates(self) -> tuple[Tensor, Tensor]:
        """w and u: a chunk that starts from the state h writes the values u - w @ h."""
        weight = self.inverse() * chunked(self.beta).mT
        return weight @ (chunked(self.k) * chunked(self.g).exp2()), weight @ chunked(self.v)

    def states(self, w: Tensor, u: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The state before each chunk, the values written, and the last state."""
        state, states, values = torch.zeros(BATCH, HEADS, DIM, DIM), [], []
        for k, g, w_chunk, u_chunk in zip(
            *(t.unbind(1) for t in (chunked(self.k), chunked(self.g), w, u)), strict=True
        ):
            states.append(state)
            values.append(u_chunk - w_chunk @ state)
            state = state * g[:, :, -1:].exp2() + k.mT @ (values[-1] * (g[:, :, -1:] - g).exp2())
        return torch.stack(states, 1), torch.stack(values, 1), state

    def output(self, states: Tensor, values: Tensor) -> Tensor:
        q = chunked(self.q) * DIM**-0.5
        return q @ states * chunked(self.g).exp2() + (q @ chunked(self.k).mT * self.decay()) @ values


def diagonal_blocks(x: Tensor) -> Tensor:
    return torch.cat([x[..., :HALF, :HALF], x[..., HALF:, HALF:]], -2)


def delta_invert() -> Work:
    """Inverts the two diagonal blocks of each chunk's system. Launched directly: its wrapper also runs the next."""
    from fla.ops.gated_delta_rule.chunk_fwd_intra import chunk_gated_delta_rule_fwd_kernel_intra_sub_chunk as kernel

    pin(kernel, BK=64)
    p = Prefill()
    inverse, blocks = blank(BATCH, TOKENS, HEADS, CHUNK), blank(BATCH, TOKENS, HEADS, HALF, dtype=f32)
    kernel[(ROWS // HALF,)](k=p.k, g=p.g, beta=p.beta, A=inverse, Ai=blocks, BC=16, **SIZES)
    want = p.inverse()
    check("blocks", chunked(blocks), diagonal_blocks(want), 1e-3, floor=0.01)
    check("upper half", chunked(inverse)[..., :HALF, :], want[..., :HALF, :], 0.008, floor=0.01)
    check("last quarter", chunked(inverse)[..., HALF:, HALF:], want[..., HALF:, HALF:], 0.008, floor=0.01)
    traffic = nbytes(p.k, p.g, p.beta, blocks) + nbytes(inverse) * 3 / 4
    return Work("chunk_gated_delta_rule_fwd_kernel_intra_sub_chunk", traffic, ROWS * HALF / 2 * DIM)


def delta_solve() -> Work:
    """Completes the inverse, and applies it. Launched directly, like the stage before."""
    from fla.ops.gated_delta_rule.chunk_fwd_intra import chunk_gated_delta_rule_fwd_kernel_inter_solve as kernel

    pin(kernel, BK=128, BV=64)
    p = Prefill()
    want, (want_w, want_u) = p.inverse(), p.updates()
    blocks = unchunked(diagonal_blocks(want), f32)
    inverse, w, u = blank(BATCH, TOKENS, HEADS, CHUNK), blank(*p.k.shape), blank(*p.v.shape)
    kernel[(ROWS // CHUNK,)](k=p.k, v=p.v, g=p.g, beta=p.beta, A=inverse, Ai=blocks, w=w, u=u, V=DIM, **SIZES)
    check("third quarter", chunked(inverse)[..., HALF:, :HALF], want[..., HALF:, :HALF], 0.008)
    check("w", chunked(w), want_w, 0.02)
    check("u", chunked(u), want_u, 0.02)
    traffic = nbytes(p.k, p.v, p.g, p.beta, blocks, w, u) + nbytes(inverse) / 4
    return Work("chunk_gated_delta_rule_fwd_kernel_inter_solve", traffic, ROWS * (HALF / 2 + CHUNK + 1) * DIM)


def delta_states() -> Work:
    from fla.ops.common import chunk_delta_h as source

    pin(source.chunk_gated_delta_rule_fwd_kernel_h_blockdim64, BV=64)
    p = Prefill()
    w, u = map(unchunked, p.updates())
    states, values, last = source.chunk_gated_delta_rule_fwd_h(p.k, w, u, p.g, output_final_state=True)
    want_states, want_values, want_last = p.states(chunked(w), chunked(u))
    check("states", states, want_states, 0.03)
    check("values", chunked(values), want_values, 0.01)
    check("last state", last, want_last, 0.03)
    traffic = nbytes(p.k, p.g, w, u, states, values, last)
    return Work("chunk_gated_delta_rule_fwd_kernel_h_blockdim64", traffic, 2 * ROWS * DIM * DIM)


def delta_output() -> Work:
    from fla.ops.common.chunk_o import chunk_fwd_kernel_o, chunk_fwd_o

    pin(chunk_fwd_kernel_o, BK=128, BV=128)
    p = Prefill()
    states, values, _ = p.states(*p.updates())
    states, values = states.to(bf16), unchunked(values)
    out = chunk_fwd_o(p.q, p.k, values, states, p.g)
    check("out", chunked(out), p.output(states.float(), chunked(values)), 0.03)
    return Work("chunk_fwd_kernel_o", nbytes(p.q, p.k, p.g, values, states, out), ROWS * (DIM + CHUNK + 1) * DIM)


def delta_decode() -> Work:
    from fla.ops.gated_delta_rule.fused_recurrent import fused_recurrent_gated_delta_rule_fwd

    batch = 6
    (q, k, v, g, beta), before = inputs(batch, 1), normal(batch, HEADS, DIM, DIM, dtype=f32)
    out, state = fused_recurrent_gated_delta_rule_fwd(
        q, k, v, g, beta=beta, scale=DIM**-0.5, initial_state=before, output_final_state=True
    )
    query, key, value = (t.float().transpose(1, 2) for t in (q, k, v))  # one row for each head
    decayed = before * g.exp().view(batch, HEADS, 1, 1)
    after = decayed + key.mT @ (value - key @ decayed) * beta.view(batch, HEADS, 1, 1)
    check("state", state, after, 1e-5)
    check("out", out.transpose(1, 2), query @ after * DIM**-0.5, 0.008)
    return Work("fused_recurrent_gated_delta_rule_fwd_kernel", nbytes(q, k, v, g, beta, before, state, out))
