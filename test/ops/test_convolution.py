import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac import ops

torch = pytest.importorskip("torch")


def wanted(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1, transposed=False, output_padding=0):
    arrays = [each if each is None else torch.from_numpy(each.astype(float)) for each in (x, weight, bias)]
    stride, padding, dilation, extra = (
        np.broadcast_to(each, x.ndim - 2).tolist() for each in (stride, padding, dilation, output_padding)
    )
    return torch.convolution(*arrays, stride, padding, dilation, transposed, extra, groups).numpy()


def channels_last(array):
    return np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)


CASES = {
    "1-D": ((3, 20, 37), (9, 20, 4), {"stride": 2, "padding": 5, "dilation": 3}),
    "grouped": ((3, 36, 9, 11), (10, 18, 3, 2), {"stride": (2, 1), "padding": (1, 2), "groups": 2}),
    "colours": ((2, 3, 17, 19), (40, 3, 5, 4), {"stride": (1, 3), "padding": (2, 0)}),
    "depthwise": ((2, 19, 8, 9), (38, 1, 3, 3), {"padding": 1, "groups": 19}),
    "transposed": ((2, 6, 5, 4), (6, 5, 3, 4), {"stride": (3, 4), "padding": (1, 3), "dilation": 2, "groups": 2}),
    "3-D": ((1, 5, 4, 5, 6), (7, 5, 2, 3, 2), {"stride": 2, "padding": 1}),
}
CASES["transposed"][2].update(transposed=True, output_padding=(2, 1))


@pytest.mark.parametrize("name", CASES)
def test_convolutions_of_every_kind(normal, close, name):
    shape, weight_shape, window = CASES[name]
    x, weight = channels_last(normal(*shape)), channels_last(normal(*weight_shape))
    bias = normal(wanted(x, weight, **window).shape[1])
    found = ops.convolution(x, weight, bias, **window)
    close(found, wanted(x, weight, bias, **window))
    assert found.strides[1] == found.itemsize


@mtiac.jit
def scaled_sum(x, scale, residual):
    return tl.maximum(x * scale + residual, 0.0)


def test_an_activation_reads_operands_and_channels_may_come_first(normal, close):
    x, weight = normal(2, 5, 6, 7, dtype=np.float32), normal(4, 5, 3, 3, dtype=np.float32)
    scale, residual = normal(4, 1, 1), normal(2, 4, 6, 7)
    found = ops.convolution(x, weight, padding=1, activation=scaled_sum, operands=[scale, residual])
    close(found, np.maximum(wanted(x, weight, padding=1) * scale + residual, 0))
    assert found.flags.c_contiguous


def test_a_large_convolution_keeps_the_dpes_busy(normal, close):
    x, weight = channels_last(normal(2, 128, 16, 16)), channels_last(normal(128, 128, 3, 3))
    with ops.reports() as reports:
        close(ops.convolution(x, weight, padding=1), wanted(x, weight, padding=1))
    assert x.size * weight[0].size / (4 * 1024) / reports[0].cycles > 0.75


def test_pes_share_pixels_where_there_are_many_channels(normal, close, use_settings):
    use_settings("[chip]\nrows = 2\ncolumns = 2\n[sram]\nbytes_per_cycle = 60\n")
    x, weight = channels_last(normal(1, 64, 7, 7)), channels_last(normal(70, 64, 3, 3))
    with ops.reports() as reports:
        close(ops.convolution(x, weight, padding=1), wanted(x, weight, padding=1))
    assert reports[0].bytes["sram"] < 1.2 * (weight.nbytes + 9 * x.nbytes)  # each is read once for a tap


def test_channels_that_are_no_power_of_two_are_not_padded_to_one(normal, close):
    x, weight = channels_last(normal(1, 144, 16, 16)), channels_last(normal(160, 144, 3, 3))
    with ops.reports() as reports:
        close(ops.convolution(x, weight, padding=1), wanted(x, weight, padding=1))
    assert 16 * 16 * weight.size / (4 * 1024) / reports[0].cycles > 0.7
