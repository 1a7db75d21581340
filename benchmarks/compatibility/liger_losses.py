"""Cases for liger-kernel's loss functions."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from cases import Case, data, label, variable
from liger_kernel import ops
from torch import Tensor, bfloat16, float32

IGNORED = -100


def cases() -> Iterator[Case]:
    for dtype, rows, classes in (float32, 7, 333), (bfloat16, 8, 4096):
        yield from cross_entropies(dtype, rows, classes)
        yield from divergences(dtype, rows, classes)
        yield from with_projection(dtype, rows, min(classes, 512))
        yield from policy_losses(dtype, rows, classes)
    yield from cross_entropies(float32, 2, 50257)  # a row is several blocks


def _targets(rows: int, classes: int) -> Tensor:
    return torch.randint(classes, (rows,)).index_fill(0, torch.tensor(1), IGNORED)


def cross_entropies(dtype: torch.dtype, rows: int, classes: int) -> Iterator[Case]:
    def with_options(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return ops.LigerCrossEntropyFunction.apply(logits, targets, weights, IGNORED, 0.0, 0.1, "none", 5.0)[0]

    def capped_and_smoothed(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        return F.cross_entropy(5 * (logits / 5).tanh(), targets, weights, reduction="none", label_smoothing=0.1)

    def one_shard(logits: Tensor, targets: Tensor) -> Tensor:
        function = ops.LigerVocabParallelCEFunction.apply
        return function(logits[None], targets[None], None, IGNORED, 0.0, "pytorch", "global")[0]

    def with_distance(student: Tensor, teacher: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        distance = (student.softmax(1) - teacher.softmax(1)).abs().sum(1) / 2
        return per_row(student, targets), distance * (targets != IGNORED)

    per_row = partial(F.cross_entropy, reduction="none")
    name, logits, targets = label(dtype, rows, classes), variable(rows, classes, dtype=dtype), _targets(rows, classes)
    yield Case(
        "liger/cross_entropy", name, ops.LigerCrossEntropyFunction.apply, F.cross_entropy, (logits, targets, None)
    )
    arguments = logits, targets, torch.rand(classes).to(dtype)
    yield Case(
        "liger/cross_entropy", f"{name} weighted, capped, smoothed", with_options, capped_and_smoothed, arguments
    )
    yield Case("liger/vocab_parallel_cross_entropy", name, one_shard, per_row, (logits, targets))
    arguments = logits, data(rows, classes, dtype=dtype), targets
    yield Case("liger/fused_ce_tvd", name, ops.LigerFusedCETVDFunction.apply, with_distance, arguments)


def divergences(dtype: torch.dtype, rows: int, classes: int) -> Iterator[Case]:
    def total_variation(p: Tensor, q: Tensor) -> Tensor:
        return (p - q).abs().sum() / (2 * len(p))

    name = label(dtype, rows, classes)
    log_p, log_q = (data(rows, classes).log_softmax(1).to(dtype) for _ in "pq")
    p, q = log_p.exp().requires_grad_(), log_q.exp()
    log_p.requires_grad_()
    yield Case("liger/kl_div", name, ops.LigerKLDivLossFunction.apply, _kl_divergence, (log_p, q))
    yield Case("liger/jsd", name, ops.LigerJSDFunction.apply, _js_divergence, (log_p, log_q))
    yield Case("liger/tvd", name, ops.LigerTVDLossFunction.apply, total_variation, (p, q))


def _kl_divergence(log_p: Tensor, q: Tensor) -> Tensor:
    return F.kl_div(log_p, q, reduction="batchmean")


def _js_divergence(log_p: Tensor, log_q: Tensor) -> Tensor:
    log_mean = ((log_p.exp() + log_q.exp()) / 2).log()
    return (_kl_divergence(log_mean, log_p.exp()) + _kl_divergence(log_mean, log_q.exp())) / 2


def with_projection(dtype: torch.dtype, rows: int, classes: int) -> Iterator[Case]:
    """Liger leaves these operators' matrix products to PyTorch, so its kernels get logits already rounded."""

    def rounded(logits: Tensor) -> Tensor:
        return logits + (logits.to(dtype) - logits).detach()

    def log_probabilities(x: Tensor, weight: Tensor) -> Tensor:
        return rounded(x @ weight.T).log_softmax(1)

    def cross_entropy(x: Tensor, weight: Tensor, targets: Tensor, bias: Tensor) -> Tensor:
        return F.cross_entropy(rounded(rounded(x @ weight.T) + bias), targets)

    def kl(x: Tensor, weight: Tensor, q: Tensor) -> Tensor:
        return _kl_divergence(log_probabilities(x, weight), q)

    def js(x: Tensor, weight: Tensor, teacher_x: Tensor, teacher_weight: Tensor) -> Tensor:
        # On a GPU, this one keeps its logits in FP32.
        return _js_divergence((x @ weight.T).log_softmax(1), (teacher_x @ teacher_weight.T).log_softmax(1))

    # So wide that the rows make one chunk. Over several, PyTorch would sum the weight's gradient in BF16.
    name, hidden = label(dtype, rows, classes), classes
    x, weight = variable(rows, hidden, dtype=dtype), variable(classes, hidden, dtype=dtype, scale=hidden**-0.5)
    arguments = x, weight, _targets(rows, classes), variable(classes, dtype=dtype)
    yield Case(
        "liger/fused_linear_cross_entropy",
        name,
        ops.LigerFusedLinearCrossEntropyFunction.apply,
        cross_entropy,
        arguments,
    )
    arguments = x, weight, data(rows, classes).softmax(1).to(dtype)
    yield Case("liger/fused_linear_kl_div", name, ops.LigerFusedLinearKLDivFunction.apply, kl, arguments)
    arguments = x, weight, data(rows, hidden, dtype=dtype), data(classes, hidden, dtype=dtype, scale=hidden**-0.5)
    yield Case("liger/fused_linear_jsd", name, ops.LigerFusedLinearJSDFunction.apply, js, arguments)


def policy_losses(dtype: torch.dtype, length: int, classes: int) -> Iterator[Case]:
    penalty, clip = 0.1, 0.2

    def their_grpo(*tensors: Tensor) -> Tensor:
        return ops.GrpoLossFunction.apply(*tensors, 1.0, penalty, clip, clip, False, "grpo", None, False)[0]

    def grpo(logits: Tensor, old: Tensor, anchor: Tensor, tokens: Tensor, advantage: Tensor, mask: Tensor) -> Tensor:
        log_p = logits[:, :-1].log_softmax(-1).gather(-1, tokens[..., None])[..., 0]
        ratio, drift = (log_p - old).exp(), anchor - log_p
        gain = torch.minimum(ratio * advantage[:, None], ratio.clamp(1 - clip, 1 + clip) * advantage[:, None])
        return (penalty * (drift.exp() - drift - 1) - gain) * mask

    def centred(
        x: Tensor,
        weight: Tensor,
        tokens: Tensor,
        mask: Tensor,
        advantage: Tensor,
        _: Tensor,
        top: Tensor,
        top_log_q: Tensor,
    ) -> Tensor:
        """The score less its mean under the sampler, whose tail is taken to be in proportion to the model's."""
        log_p = (x @ weight.T).log_softmax(-1)
        p, top_q = log_p.exp().detach(), top_log_q.exp()
        tail = (1 - top_q.sum(-1, keepdim=True)) / (1 - p.gather(-1, top).sum(-1, keepdim=True))
        score = log_p.gather(-1, tokens[..., None])[..., 0] - ((tail * p).scatter(-1, top, top_q) * log_p).sum(-1)
        return -(advantage[:, None] * score)[mask.bool()].mean()

    name, shape = label(dtype, 2, length, classes), (2, length)
    tokens, advantage, mask = torch.randint(classes, shape), data(2), (torch.rand(shape) < 0.8).int()
    old, anchor = (data(*shape, classes).log_softmax(-1)[..., 0] for _ in "ab")
    arguments = variable(2, length + 1, classes, dtype=dtype), old, anchor, tokens, advantage, mask
    yield Case("liger/grpo_loss", name, their_grpo, grpo, arguments)
    top_log_q, top = data(*shape, classes).log_softmax(-1).topk(5)
    x, weight = variable(*shape, 32, dtype=dtype), variable(classes, 32, dtype=dtype, scale=0.1)
    arguments = x, weight, tokens, mask, advantage, old, top, top_log_q
    yield Case(
        "liger/fused_linear_score_centering", name, ops.LigerFusedLinearScoreCenteringFunction.apply, centred, arguments
    )
