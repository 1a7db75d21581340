"""Cases for SageAttention, which quantises queries and keys to INT8."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import torch
import torch.nn.functional as F
from cases import Case, data, label
from sageattention import sageattn, sageattn_varlen
from torch import Tensor, float16

TOLERANCE = 7e-2  # for its own quantisation, as for a result in FP8


def cases() -> Iterator[Case]:
    def ragged(q: Tensor, k: Tensor, v: Tensor, starts: Tensor, *_: object) -> Tensor:
        runs = [[each[start:end].transpose(0, 1) for each in (q, k, v)] for start, end in pairwise(starts.tolist())]
        return torch.cat([F.scaled_dot_product_attention(*run).transpose(0, 1) for run in runs])

    # Its kernels do not mask the keys beyond a sequence's end, so lengths are whole blocks.
    for causal, shape in (False, (1, 2, 192, 64)), (True, (1, 1, 256, 128)), (False, (1, 1, 64, 96)):
        functions = (partial(each, is_causal=causal) for each in (sageattn, F.scaled_dot_product_attention))
        arguments = [data(*shape, dtype=float16, scale=0.5) for _ in "qkv"]
        yield Case("sage/sageattn", label(float16, *shape) + " causal" * causal, *functions, arguments, TOLERANCE)
    starts = torch.tensor([0, 64, 192], dtype=torch.int32)
    arguments = *(data(192, 2, 64, dtype=float16, scale=0.5) for _ in "qkv"), starts, starts, 128, 128
    yield Case("sage/sageattn_varlen", label(float16, 192, 2, 64), sageattn_varlen, ragged, arguments, TOLERANCE)
