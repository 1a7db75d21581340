"""The stand-in's `triton.tools`."""

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac.standin import ragged

torch = pytest.importorskip("torch", reason="needs PyTorch")
theirs = pytest.importorskip("triton.tools.mxfp", reason="it compares with real Triton")
ours = pytest.importorskip("mtiac.standin.mxfp")


@pytest.mark.parametrize("name", ["MXFP4Tensor", "MXScaleTensor"])
def test_every_bf16_value_gets_tritons_code(name):
    values = torch.arange(2**16).short().view(torch.bfloat16).float()
    # Triton means to saturate, but gives FP4's zero from about 2**27 on.
    within_reach = values.clamp(-(2**20), 2**20) if name == "MXFP4Tensor" else values
    mine, expected = getattr(ours, name)(data=values), getattr(theirs, name)(data=within_reach)
    assert mine.data.dtype == torch.uint8 and mine.data.equal(expected.data)
    torch.testing.assert_close(mine.to(torch.float32), expected.to(torch.float32), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_random_codes_are_drawn_and_packed_as_by_triton(dim):
    def drawn(module):
        torch.manual_seed(0)
        return module.MXFP4Tensor(size=(3, 4, 5)).random(), module.MXScaleTensor(size=64).random(0.3, 9)

    (codes, scales), (their_codes, their_scales) = drawn(ours), drawn(theirs)
    packed = codes.to_packed_tensor(dim)
    assert packed.equal(their_codes.to_packed_tensor(dim)) and scales.data.equal(their_scales.data)
    assert codes.unpack_packed_tensor(packed, dim, (3, 4, 5)).equal(codes.data)


@mtiac.jit
def move_run(source, target, seen, first, count):
    block = ragged.load_ragged(source, first, count, [1, 0])
    tl.store(seen + tl.arange(0, 64).reshape(4, 16), block)
    ragged.store_ragged(target, first, count, [0, 0], block + 1)


def test_a_ragged_descriptor_keeps_to_its_run_of_rows():
    source, target = np.arange(128, dtype=np.float32).reshape(8, 16), np.zeros((8, 16), np.float32)
    seen, expected = np.ones((4, 16), np.float32), np.zeros((8, 16))
    move_run[(1,)](*(ragged.create_ragged_descriptor(each, [4, 16]) for each in (source, target)), seen, 2, 3)
    expected[2:4], expected[4] = source[3:5] + 1, 1
    assert (seen[:2] == source[3:5]).all() and not seen[2:].any() and (target == expected).all()
