import ml_dtypes
import numpy as np
import pytest

import mtiac
from mtiac import ops


def exact(q, k, v, causal=False, scale=None, bias=0, silu=False):
    q, k, v = (each.astype(float) for each in (q, k, v))
    score = q @ k.swapaxes(-1, -2) * (q.shape[-1] ** -0.5 if scale is None else scale) + bias
    weight = score / (1 + np.exp(-score)) if silu else np.exp(score - score.max(-1, keepdims=True, initial=-1e300))
    weight = np.tril(weight) if causal else weight
    return (weight if silu else weight / np.maximum(weight.sum(-1, keepdims=True), 1e-300)) @ v


@pytest.mark.parametrize(
    ("queries", "keys", "causal", "dtype"),
    [
        (150, 150, True, np.float16),
        (150, 70, True, np.float16),
        (35, 150, True, np.float32),
        (70, 150, False, ml_dtypes.bfloat16),
        (1, 1, True, np.float16),
        (3, 0, False, np.float16),
        (0, 3, False, np.float16),
    ],
)
def test_ragged_lengths_and_features(normal, close, queries, keys, causal, dtype):
    q, k, v = normal(2, queries, 24, dtype=dtype), normal(2, keys, 24, dtype=dtype), normal(2, keys, 40, dtype=dtype)
    close(ops.attention(q, k, v, causal=causal, check=True), exact(q, k, v, causal))


def test_query_heads_share_keys_in_a_transposed_layout(normal, close):
    q = normal(40, 2, 3, 16).transpose(1, 2, 0, 3)
    k, v = (normal(50, 2, 1, 16).transpose(1, 2, 0, 3) for _ in range(2))
    close(ops.attention(q, k, v, scale=-0.3), exact(q, k, v, scale=-0.3))


def test_a_bias_can_hide_leading_keys_and_whole_rows(normal, close):
    q, k, v, bias = normal(2, 20, 16), normal(2, 300, 16), normal(2, 300, 16), normal(20, 300, dtype=np.float32)
    bias[3], bias[5, :290] = -np.inf, -np.inf
    found = ops.attention(q, k, v, bias=bias)
    close(found, exact(q, k, v, bias=bias))
    assert not found[:, 3].any()


def test_large_scores_do_not_overflow(normal, close):
    q, k, v = normal(33, 16) * 30, normal(200, 16) * 30, normal(200, 16)
    close(ops.attention(q, k, v, scale=2), exact(q, k, v, scale=2))


@pytest.mark.parametrize(("causal", "activation"), [(True, None), (False, None), (True, "silu")])
def test_jagged_sequences_see_only_themselves(normal, close, causal, activation):
    offsets = np.array([0, 0, 1, 8, 190, 190, 200, 203])
    q, k, v = normal(203, 2, 16), normal(203, 2, 16), normal(203, 1, 24)
    found = ops.jagged_attention(q, k, v, offsets, causal=causal, activation=activation)
    parts = zip(*(np.split(each.swapaxes(0, 1), offsets[1:], axis=1) for each in (q, k, v)), strict=True)
    wanted = np.concatenate([exact(*part, causal, silu=bool(activation)) for part in parts], axis=1)
    close(found, wanted.swapaxes(0, 1), 2e-2 if activation else None)


@pytest.mark.parametrize("offsets", [[1, 4, 8], [0, 6, 4], [0, 4, 11], [0, -1, 4]])
def test_bad_offsets_stop_the_launch(normal, offsets):
    q = normal(10, 1, 16)
    with pytest.raises(mtiac.SimulationError, match="`offsets` must"):
        ops.jagged_attention(q, q, q, np.array(offsets, np.int32))
