"""Cases for flash-linear-attention's operators and layers."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from cases import TF32_TOLERANCE, Case, data, label, variable
from fla import modules, ops
from fla.modules.activations import swiglu
from fla.modules.norm.l2norm import l2norm
from fla.modules.norm.layernorm import layer_norm, rms_norm
from torch import Tensor, float32

SHAPE = 1, 80, 2, 32  # batch, time, heads, width; the second chunk of 64 steps is ragged


def cases() -> Iterator[Case]:
    yield from recurrences()
    yield from layers()


def _recurrence(q: Tensor, k: Tensor, v: Tensor, g: Tensor | None = None, beta: Tensor | None = None) -> Tensor:
    """Linear attention, with a logarithmic decay `g` for each head or key, and the delta rule's rate `beta`."""
    state, outputs = q.new_zeros(q.shape[0], *k.shape[2:], v.shape[-1]), []
    for t in range(q.shape[1]):
        key, value = k[:, t, :, :, None], v[:, t, :, None]
        if g is not None:
            state = state * g[:, t].exp().reshape(*state.shape[:2], -1, 1)
        if beta is not None:
            value = beta[:, t, :, None, None] * (value - (key * state).sum(2, keepdim=True))
        state = state + key * value
        outputs.append((q[:, t, :, :, None] * state).sum(2) * q.shape[-1] ** -0.5)
    return torch.stack(outputs, 1)


def recurrences() -> Iterator[Case]:
    def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return F.scaled_dot_product_attention(*(each.transpose(1, 2) for each in (q, k, v)), is_causal=True).transpose(
            1, 2
        )

    def case(name: str, *arguments: Tensor, reference: object = _recurrence, tolerance: float | None = None) -> Case:
        return Case(f"fla/{name}", label(float32, *SHAPE), getattr(ops, name), reference, arguments, tolerance)

    q, k, v = variable(*SHAPE), F.normalize(data(*SHAPE), dim=-1).requires_grad_(), variable(*SHAPE)
    by_head, by_key = (F.logsigmoid(data(*shape) + 3).requires_grad_() for shape in (SHAPE[:3], SHAPE))
    beta, chunked = data(*SHAPE[:3]).sigmoid().requires_grad_(), partial(case, tolerance=TF32_TOLERANCE)
    yield case("fused_recurrent_simple_gla", q, k, v, by_head)
    yield case("fused_recurrent_gla", q, k, v, by_key)
    yield chunked("chunk_simple_gla", q, k, v, by_head)
    yield chunked("chunk_gla", q, k, v, by_key)
    yield chunked("chunk_gated_delta_rule", q, k, v, by_head, beta)
    yield chunked("parallel_attn", q, k, v, reference=attention)


def layers() -> Iterator[Case]:
    rows, width = 7, 333
    name, x, weight, bias = label(float32, rows, width), variable(rows, width), variable(width), variable(width)
    yield Case("fla/rms_norm", name, rms_norm, lambda x, w, _: F.rms_norm(x, [width], w, 1e-5), (x, weight, None))
    yield Case("fla/layer_norm", name, layer_norm, lambda x, *rest: F.layer_norm(x, [width], *rest), (x, weight, bias))
    yield Case("fla/l2norm", name, l2norm, partial(F.normalize, dim=-1), [x])
    yield Case("fla/swiglu", name, swiglu, lambda a, b: F.silu(a) * b, (x, variable(rows, width)))
    arguments = x, torch.randint(width, (rows,))
    yield Case("fla/cross_entropy", name, modules.FusedCrossEntropyLoss(), F.cross_entropy, arguments)
