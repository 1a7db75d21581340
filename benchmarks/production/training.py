"""Training kernels: unsloth's loss and activation, and Liger's norms and embedding."""

from types import SimpleNamespace

import torch
import torch.nn.functional as F
import triton.language as tl
from common import Work, blank, check, f32, nbytes, normal
from hosts import MULTIPROCESSORS
from torch import Tensor

ROWS, WIDTH, EPSILON = 1024, 4096, 1e-5  # of the norms
# Liger's backward wrappers start one program for each multiprocessor, but only one in all for tensors on a CPU.
# So their kernels are launched directly, with the H100's count.
ROWS_PER_PROGRAM = -(-ROWS // MULTIPROCESSORS)


def leaves(*tensors: Tensor) -> list[Tensor]:
    """FP32 copies that collect gradients."""
    return [tensor.to(f32, copy=True).requires_grad_() for tensor in tensors]


def logits_and_labels() -> tuple[Tensor, Tensor]:
    logits, labels = normal(320, 32000, scale=2), torch.randint(32000, (320,))
    labels[::17] = -100  # ignored
    return logits, labels


def cross_entropy_forward() -> Work:
    from unsloth.kernels.cross_entropy_loss import Fast_CrossEntropyLoss

    logits, labels = logits_and_labels()
    loss = Fast_CrossEntropyLoss.apply(logits.requires_grad_(), labels)
    logsumexp = loss.grad_fn.saved_tensors[1]
    check("loss", loss, F.cross_entropy(logits.float(), labels, reduction="none"), 1e-5)
    check("logsumexp", logsumexp, logits.float().logsumexp(1), 1e-5)
    return Work("_cross_entropy_forward", nbytes(logits, labels, loss, logsumexp))


def cross_entropy_backward() -> Work:
    from unsloth.kernels.cross_entropy_loss import Fast_CrossEntropyLoss

    logits, labels = logits_and_labels()
    (leaf,), upstream = leaves(logits), torch.rand(len(labels)) + 0.5
    loss = F.cross_entropy(leaf, labels, reduction="none")
    loss.backward(upstream)
    saved = logits, leaf.detach().logsumexp(1), loss.detach(), labels
    context = SimpleNamespace(
        saved_tensors=saved, DO_SOFTCAPPING=False, logit_softcapping=0, DO_LOGIT_SCALING=False, logit_scaling=0
    )
    gradient, *_ = Fast_CrossEntropyLoss.backward(context, upstream)
    check("gradient", gradient, leaf.grad, 0.008, floor=0)  # most elements are far below the RMS
    return Work("_cross_entropy_backward", nbytes(*saved, upstream, gradient))


def swiglu_backward() -> Work:
    """Overwrites its three inputs: with the product, and with the gradients of the up and gate projections."""
    from unsloth.kernels.swiglu import swiglu_DWf_DW_dfg_kernel

    upstream, gate, up = (normal(256, 14336) for _ in range(3))
    gate_leaf, up_leaf = leaves(gate, up)
    product = F.silu(gate_leaf) * up_leaf
    product.backward(upstream.float())
    swiglu_DWf_DW_dfg_kernel(upstream, gate, up)
    check("product", upstream, product, 0.015)
    check("up's gradient", gate, up_leaf.grad, 0.015)
    check("gate's gradient", up, gate_leaf.grad, 0.015)
    return Work("_DWf_DW_dfg_kernel", 2 * nbytes(upstream, gate, up))


def norm_inputs() -> tuple[Tensor, Tensor, Tensor]:
    """x, a gain and an upstream gradient. Rows differ in mean and spread, and every term of the gradient counts."""
    x = normal(ROWS, WIDTH) * (normal(ROWS, 1).abs() + 0.5) + normal(ROWS, 1)
    return x, normal(WIDTH, scale=0.3) + 1, normal(ROWS, WIDTH) + x * normal(ROWS, 1, scale=0.3)


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's mean, and the reciprocal of its standard deviation."""
    variance, mean = torch.var_mean(x.float(), 1, correction=0)
    return mean, (variance + EPSILON).rsqrt()


def layer_norm_forward() -> Work:
    from liger_kernel.ops import layer_norm

    (x, gain, _), shift = norm_inputs(), normal(WIDTH)
    out, _, mean, rstd, *_ = layer_norm.layer_norm_forward(x, gain, shift, EPSILON)
    check("out", out, F.layer_norm(x.float(), (WIDTH,), gain.float(), shift.float(), EPSILON), 0.008)
    check("moments", torch.stack([mean, rstd]), torch.stack(moments(x)), 1e-5)
    return Work("_layer_norm_forward_kernel", nbytes(x, gain, shift, out, mean, rstd))


def layer_norm_backward() -> Work:
    from liger_kernel.ops.layer_norm import _layer_norm_backward_kernel

    x, gain, upstream = norm_inputs()
    mean, rstd = moments(x)
    dx, dgain, dshift = blank(ROWS, WIDTH), *(blank(MULTIPROCESSORS, WIDTH, dtype=f32) for _ in range(2))
    _layer_norm_backward_kernel[(MULTIPROCESSORS,)](
        x, WIDTH, gain, mean, 1, rstd, 1, dx, WIDTH, dgain, WIDTH, dshift, WIDTH, upstream, WIDTH, ROWS, WIDTH,
        rows_per_program=ROWS_PER_PROGRAM, BLOCK_SIZE=WIDTH, num_warps=8,
    )  # fmt: skip
    x_leaf, gain_leaf, shift_leaf = leaves(x, gain, torch.zeros(WIDTH))
    F.layer_norm(x_leaf, (WIDTH,), gain_leaf, shift_leaf, EPSILON).backward(upstream.float())
    check("x's gradient", dx, x_leaf.grad, 0.008)
    check("gain's gradient", dgain.sum(0), gain_leaf.grad, 1e-4)
    check("shift's gradient", dshift.sum(0), shift_leaf.grad, 1e-4)
    return Work("_layer_norm_backward_kernel", nbytes(x, gain, mean, rstd, upstream, dx, dgain, dshift))


def rms_norm_backward() -> Work:
    """As in Liger's Llama layers, where x's gradient overwrites the upstream one."""
    from liger_kernel.ops.rms_norm import _CASTING_MODE_LLAMA, _rms_norm_backward_kernel

    x, gain, upstream = norm_inputs()
    rstd = (x.float().square().mean(1) + EPSILON).rsqrt()
    dx, dgain = upstream.clone(), blank(MULTIPROCESSORS, WIDTH, dtype=f32)
    _rms_norm_backward_kernel[(MULTIPROCESSORS,)](
        dx, WIDTH, dx, WIDTH, x, WIDTH, tl.bfloat16, gain, 1, rstd, 1, dgain, WIDTH, ROWS, WIDTH, 0.0,
        ROWS_PER_PROGRAM, _CASTING_MODE_LLAMA.value, elementwise_affine=True, BLOCK_SIZE=WIDTH, num_warps=8,
    )  # fmt: skip
    x_leaf, gain_leaf = leaves(x, gain)
    F.rms_norm(x_leaf, (WIDTH,), gain_leaf, EPSILON).backward(upstream.float())
    check("x's gradient", dx, x_leaf.grad, 0.008)
    check("gain's gradient", dgain.sum(0), gain_leaf.grad, 0.03)  # the kernel rounds each term to BF16
    return Work("_rms_norm_backward_kernel", nbytes(x, gain, rstd, upstream, dx, dgain))


def embedding_backward() -> Work:
    from liger_kernel.ops.experimental.embedding import LigerEmbeddingFunction

    tokens, vocabulary, width = 2048, 8192, 32
    table, indices = torch.zeros(vocabulary, width), torch.randint(vocabulary, (tokens,))
    upstream = normal(tokens, width, dtype=f32)
    gradient, _ = LigerEmbeddingFunction.backward(SimpleNamespace(saved_tensors=(indices, table)), upstream)
    check("gradient", gradient, table.index_add(0, indices, upstream), 1e-5)
    return Work("embedding_backward_kernel", nbytes(indices, upstream) + 2 * nbytes(table[indices.unique()]))
