"""Random operands hardly ever show a second rounding, so these are made to."""

import numpy as np
import pytest

from mtiac.sim.riscv.fpu import FORMATS, NEAREST_EVEN, Fpu
from mtiac.sim.riscv.vector_floats import fma


def scalar_fma(*sources, keeps_flags):
    size = sources[0].itemsize
    lanes = zip(*(source.view(f"u{size}").tolist() for source in sources), strict=True)
    return [Fpu(keeps_flags).fma(FORMATS[size], NEAREST_EVEN, *lane) for lane in lanes]


@pytest.mark.parametrize(("dtype", "subnormal"), [(np.float32, False), (np.float32, True), (np.float64, False)])
def test_a_product_just_under_half_an_ulp_is_rounded_once(dtype, subnormal):
    random, info = np.random.default_rng(0), np.finfo(dtype)
    c = (random.uniform(0.5, 1, 200) * random.choice([-1, 1], 200) * (info.tiny if subnormal else 1)).astype(dtype)
    nudge = random.integers(1, 4, 200).astype(dtype) * info.eps
    scale = dtype(2**60)
    a, b = (1 + nudge) * random.choice([-1, 1], 200).astype(dtype) / scale, (1 - nudge) * (np.spacing(c) * scale / 2)
    with np.errstate(all="ignore"):
        assert (fma(a, b, c) == c).all()
        assert scalar_fma(a, b, c, keeps_flags=False) == c.view(f"u{c.itemsize}").tolist()
        assert ((a.astype(float) * b + c).astype(dtype) != c).any()


@pytest.mark.parametrize("size", [2, 4, 8])
def test_short_significands_agree_with_the_exact_unit(size):
    """Few set bits make for many ties and cancellations."""
    random, form = np.random.default_rng(size), FORMATS[size]
    spread = form.fraction_bits + 1
    terms = random.choice([-1, 1], (3, 3, 3000)) * 2.0 ** -random.integers(0, spread, (3, 3, 3000))
    a, b, c = (terms.sum(axis=0) * 2.0 ** -random.integers(0, spread, (3, 3000))).astype(f"f{size}")
    exact = scalar_fma(a, b, c, keeps_flags=True)
    assert fma(a, b, c).view(f"u{size}").tolist() == scalar_fma(a, b, c, keeps_flags=False) == exact
