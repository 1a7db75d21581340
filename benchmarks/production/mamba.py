"""vLLM's Mamba-2: two stages of the chunked prefill, and the decode step."""

import torch
import torch.nn.functional as F
from common import Work, blank, check, f32, i32, nbytes, normal, pin
from torch import Tensor

TOKENS, CHUNK, HEADS, DIM, STATE = 2048, 256, 32, 64, 128
CHUNKS = TOKENS // CHUNK


def prefill_inputs() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """x, the time steps, the logarithm of the decay since each chunk began, and the chunks' bounds."""
    step = torch.rand(HEADS, CHUNKS, CHUNK) * 0.1
    decay = (-step * torch.rand(HEADS, 1, 1)).cumsum(-1)
    return normal(TOKENS, HEADS, DIM), step, decay, torch.arange(CHUNKS + 1, dtype=i32) * CHUNK


def chunked(x: Tensor) -> Tensor:
    """[token, head, width] as [head, chunk, token, width]."""
    return x.float().unflatten(0, (CHUNKS, CHUNK)).permute(2, 0, 1, 3)


def mamba_chunk_state() -> Work:
    from vllm.model_executor.layers.mamba.ops.ssd_chunk_state import _chunk_state_fwd, _chunk_state_fwd_kernel

    pin(_chunk_state_fwd_kernel, BLOCK_SIZE_M=64, BLOCK_SIZE_N=128, BLOCK_SIZE_K=64)
    x, step, decay, bounds = prefill_inputs()
    b, states = normal(TOKENS, 1, STATE), blank(CHUNKS, HEADS, DIM, STATE, dtype=f32)
    _chunk_state_fwd(b, x, step, decay, bounds, states)
    weight = (decay[..., -1:] - decay).exp() * step
    check("states", states.transpose(0, 1), (chunked(x) * weight[..., None]).mT @ chunked(b), 0.03)
    return Work("_chunk_state_fwd_kernel", nbytes(x, b, step, decay, states), x.numel() * STATE)


def mamba_chunk_scan() -> Work:
    """One sequence, so each chunk but the first starts from the state of the one before."""
    from vllm.model_executor.layers.mamba.ops.ssd_chunk_scan import _chunk_scan_fwd, _chunk_scan_fwd_kernel

    pin(_chunk_scan_fwd_kernel, BLOCK_SIZE_M=64, BLOCK_SIZE_N=64, BLOCK_SIZE_K=64)
    x, step, decay, bounds = prefill_inputs()
    c, cb = normal(TOKENS, 1, STATE), normal(CHUNKS, 1, CHUNK, CHUNK, dtype=f32, scale=STATE**0.5)
    states, skip, out = normal(CHUNKS, HEADS, DIM, STATE, scale=0.3), normal(HEADS, dtype=f32), blank(*x.shape)
    _chunk_scan_fwd(cb, x, step, decay, c, states, bounds, out, torch.zeros(CHUNKS, dtype=i32), skip)

    before = torch.cat([torch.zeros_like(states[:1]), states[:-1]]).float().transpose(0, 1)
    mixing = (cb[:, 0] * (decay[..., None] - decay[..., None, :]).clamp(max=0).exp() * step[..., None, :]).tril()
    carried = chunked(c) @ before.mT * decay.exp()[..., None]
    check("out", chunked(out), mixing @ chunked(x) + carried + chunked(x * skip[:, None]), 0.03)
    traffic = nbytes(x, step, decay, c[CHUNK:], states[:-1], out) + nbytes(cb) / 2
    return Work("_chunk_scan_fwd_kernel", traffic, x[CHUNK:].numel() * STATE + x.numel() * (CHUNK + 1) / 2)


def mamba_state_update() -> Work:
    """vLLM's default block, of 4 rows, is also what its table for the H100 gives at this size."""
    from vllm.model_executor.layers.mamba.ops.mamba_ssm import selective_state_update

    batch = 8
    before, x = normal(batch, HEADS, DIM, STATE, dtype=f32), normal(batch, HEADS, DIM)
    b, c = normal(batch, 1, STATE), normal(batch, 1, STATE)
    dt, rate = normal(batch, HEADS, 1).expand_as(x), (-torch.rand(HEADS, 1, 1)).expand_as(before[0])
    skip, bias = (normal(HEADS, 1, dtype=f32).expand_as(x[0]) for _ in range(2))
    state, out = before.clone(), blank(*x.shape)
    selective_state_update(state, x, dt, rate, b, c, skip, bias, dt_softplus=True, out=out)
    step = F.softplus(dt + bias)[..., None]
    after = before * (rate * step).exp() + step * b[:, :, None] * x[..., None]
    check("state", state, after, 1e-5)
    check("out", out, (after * c[:, :, None]).sum(-1) + x * skip, 0.008)
    return Work("_selective_scan_update_kernel", nbytes(before, x, b, c, state, out))
