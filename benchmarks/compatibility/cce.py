"""Cases for cut-cross-entropy, a loss that never stores its logits."""

from collections.abc import Iterator
from functools import partial

import torch
import torch.nn.functional as F
from cases import Case, label, variable
from cut_cross_entropy import linear_cross_entropy
from torch import Tensor, bfloat16, float16


def cases() -> Iterator[Case]:
    def reference(x: Tensor, classes: Tensor, targets: Tensor, softcap: float | None, reduction: str) -> Tensor:
        logits = x @ classes.T
        return F.cross_entropy(softcap * (logits / softcap).tanh() if softcap else logits, targets, reduction=reduction)

    rows, classes, width = 40, 300, 64
    for dtype, softcap, reduction in (float16, None, "none"), (bfloat16, 5.0, "mean"):
        targets = torch.randint(classes, (rows,)).index_fill(0, torch.tensor(1), -100)
        arguments = variable(rows, width, dtype=dtype), variable(classes, width, dtype=dtype, scale=0.1), targets
        options = {"softcap": softcap, "reduction": reduction}
        functions = partial(linear_cross_entropy, **options), partial(reference, **options)
        yield Case(
            "cce/linear_cross_entropy", f"{label(dtype, rows, classes, width)} {reduction}", *functions, arguments
        )
