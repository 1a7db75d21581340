import ml_dtypes
import numpy as np
import pytest

from mtiac import ops

SHAPES = [(1,), (70, 33), (3, 20000), (4, 0), (0, 4)]


def softmax(x, axis=-1):
    e = np.exp(x.astype(float) - x.max(axis, keepdims=True, initial=-np.inf))
    return e / e.sum(axis, keepdims=True)


def rms_norm(x, eps):
    return x / np.sqrt((x * x).sum(-1, keepdims=True) / max(x.shape[-1], 1) + eps)


@pytest.mark.parametrize("shape", SHAPES)
def test_softmax(normal, shape):
    x = normal(*shape, dtype=np.float32) * 5 - 200
    np.testing.assert_allclose(ops.softmax(x), softmax(x), rtol=1e-5)


@pytest.mark.parametrize("axis", [0, np.int64(1)])
def test_softmax_along_an_outer_axis_in_place(normal, close, axis):
    x = normal(5, 300, 37)
    wanted = softmax(x, axis)
    assert ops.softmax(x, axis, out=x, check=True) is x
    close(x, wanted)


@pytest.mark.parametrize("shape", SHAPES)
def test_layer_norm_of_rows_far_from_zero(normal, close, shape):
    x, weight, bias = normal(*shape, dtype=np.float32) + 100, normal(shape[-1]), normal(shape[-1], dtype=np.float32)
    centred = x - x.sum(-1, keepdims=True, dtype=float) / max(shape[-1], 1)
    wanted = np.maximum(rms_norm(centred, 1e-5) * weight + bias, 0)
    close(ops.layer_norm(x, weight, bias, activation="relu"), wanted, 2e-4)


def test_rms_norm_of_a_strided_batch(normal, close):
    x = normal(3, 9, 5, 100, dtype=ml_dtypes.bfloat16)[::2, :7, ::-1, ::3]
    close(ops.rms_norm(x, eps=0.5), rms_norm(x.astype(float), 0.5))


def test_wide_rows_in_place(normal, close):
    x = normal(5, 9000, dtype=np.float32)
    wanted = rms_norm(x.astype(float), 1e-6)
    close(ops.rms_norm(x, out=x, check=True), wanted)


@pytest.mark.parametrize("shape", SHAPES)
def test_quantisation_rounds_to_nearest(normal, shape):
    x = normal(*shape)
    values, scale = ops.quantize_rows(x)
    assert (values.dtype, values.shape, scale.dtype, scale.shape) == (np.int8, shape, np.float32, shape[:-1])
    np.testing.assert_allclose(scale, abs(x.astype(float)).max(-1, initial=0) / 127, rtol=1e-6)
    np.testing.assert_allclose(values, x / scale[..., None].astype(float), rtol=0, atol=0.5001)


def test_quantisation_of_zero_tiny_and_huge_rows():
    x = np.array([0, 1e-40, 3e38], np.float32)[:, None] * np.array([1, -1, 0.25], np.float32)
    values, scale = ops.quantize_rows(x)
    assert values.tolist() == [[0, 0, 0], [127, -127, 32], [127, -127, 32]]
    assert scale[0] == 0
