import numpy as np
import pytest

import mtiac
from mtiac import ops


def ones(*shape, dtype=np.float16):
    return np.ones(shape, dtype)


X, Q, ROWS = ones(4, 4), ones(4, 2, 8), np.zeros(2, np.int32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.matmul([[1]], X), "`a` is a list"),
        (lambda: ops.matmul(X.astype(float), X), "`a` holds float64"),
        (lambda: ops.matmul(X, X.astype(np.float32)), "`b` holds float32, and must hold float16"),
        (lambda: ops.matmul(X[0], X), "`a` has 1 dimensions"),
        (lambda: ops.matmul(X, X[:3]), "`b` has 3 rows"),
        (lambda: ops.matmul(ones(2, 4, 4), ones(3, 4, 4)), "`b` has a batch"),
        (lambda: ops.matmul(X, X, ones(3)), "`bias` has shape"),
        (lambda: ops.matmul(X, X, activation="rleu"), "`activation` must be one of"),
        (lambda: ops.matmul(X, X, out=ones(4, 5)), "`out` has shape"),
        (lambda: ops.matmul(X, X, out=ones(4, 4, dtype=np.int32)), "`out` holds int32"),
        (lambda: ops.matmul(X, ones(4, 4), out=X), "`out` overlaps `a`"),
        (lambda: ops.matmul(X, X, out=np.broadcast_to(ones(4), (4, 4))), "`out` is read-only"),
        (lambda: ops.matmul(X, X, out=np.lib.stride_tricks.as_strided(ones(9), (4, 4), (2, 2))), "`out` has strides"),
        (lambda: ops.matmul(X, X, drma="b"), "`drma` is neither.*did you mean `dram`"),
        (lambda: ops.matmul(X, X, BLOCKS=1), "`BLOCKS` is neither"),
        (lambda: ops.matmul(X, X, dram="c"), "dram names `c`"),
        (lambda: ops.matmul(X, X, dram=1), "`dram` must be"),
        (lambda: ops.matmul(X, X, tile_width=9), "`tile_width` must be"),
        (lambda: ops.matmul(X, X, operands=[X]), "`operands` must be .* only with a jit function"),
        (lambda: ops.grouped_matmul(X, ones(3, 4, 4), ROWS), "`b` has shape"),
        (lambda: ops.convolution(Q, ones(4, 3, 2)), "`weight` has shape .* 2 channels"),
        (lambda: ops.convolution(Q, ones(4, 2, 9)), "`x` has shape .* too small"),
        (lambda: ops.convolution(Q, Q, stride=0), "`stride` must be"),
        (lambda: ops.convolution(Q, Q, output_padding=1), "`output_padding` goes only"),
        (lambda: ops.topk(X, 5), "`k` must be"),
        (lambda: ops.sort(X, 2), "`axis` must be"),
        (lambda: ops.softmax(X, 2), "`axis` must be"),
        (lambda: ops.softmax(X, out=X.T), "`out` overlaps `x`"),
        (lambda: ops.layer_norm(X, eps=-1), "`eps` is -1"),
        (lambda: ops.rms_norm(X, ones(4, 4)), "`weight` has shape"),
        (lambda: ops.quantize_rows(X, out_scale=ones(4)), "`out_scale` holds float16"),
        (lambda: ops.attention(Q, ones(4, 2, 7), Q), "`k` has 7 features"),
        (lambda: ops.attention(Q, Q, ones(4, 3, 8)), "`v` has 3 positions"),
        (lambda: ops.attention(Q, Q, Q, scale="1"), "`scale` must be"),
        (lambda: ops.attention(Q, Q, Q, causal="no"), "`causal` must be"),
        (lambda: ops.jagged_attention(Q, Q, Q, ROWS[:0]), "`offsets` is empty"),
        (lambda: ops.jagged_attention(Q, Q[:3], Q[:3], ROWS), "`k` has 3 tokens"),
        (lambda: ops.embedding_bag(X, X[0], ROWS), "`indices` holds float16"),
        (lambda: ops.embedding_bag(X, ROWS, ROWS, mode="min"), "`mode` must be"),
        (lambda: ops.embedding_bag(X, ROWS, ROWS, mode="max", weights=ones(2)), "`weights` goes only"),
    ],
)
def test_bad_arguments_are_refused_by_name(call, message):
    with ops.reports() as reports, pytest.raises(mtiac.LaunchError, match=message):
        call()
    assert not reports


def test_launch_keywords_pass_through():
    a, b = ones(64, 64), ones(64, 128)
    with ops.reports() as reports:
        results = [ops.matmul(a, b), ops.matmul(a, b, dram="b"), ops.matmul(a, b, tile_height=1, base_pe=2)]
    assert all((each == 64).all() for each in results)
    assert [each.bytes["dram"] for each in reports] == [0, b.nbytes, 0]
    assert [bool(each) for each in reports[2].pe_cycles] == [False, False, True, True]


def test_torch_tensors_give_torch_tensors():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    x, layer = torch.randn(3, 20, 40).bfloat16()[:, 2:, 5:], torch.nn.Linear(35, 9, dtype=torch.bfloat16)
    wanted = (x.float() @ layer.weight.T.float() + layer.bias).bfloat16()
    torch.testing.assert_close(ops.matmul(x, layer.weight.T, layer.bias), wanted)
    values, scale = ops.quantize_rows(x[:0])
    assert (values.dtype, values.shape, scale.shape) == (torch.int8, (0, 18, 35), (0, 18))
    with pytest.raises(mtiac.LaunchError, match="`out` overlaps `x`"):
        ops.softmax(x[1:], out=x[:2])
