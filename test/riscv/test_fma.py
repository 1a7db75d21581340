"""Random operands hardly ever show a second rounding, so these are made to."""

import numpy as np
import pytest

from mtiac.sim.riscv.formats import fraction_bits
from mtiac.sim.riscv.instruction import Csr
from mtiac.target.registers import LOCAL_BASE

from .harness import A0, A1, A2, A3, RETURN, System, encode, vtype

A4 = 14


def run_fma(a, b, c, body, keeps_flags=False):
    """`body` replaces the element at a2 by the product of those at a0 and a1, plus itself."""
    steps = [encode("addi", each, each, a.itemsize) for each in (A0, A1, A2)]
    loop = [*body, *steps, encode("addi", A3, A3, -1)]
    code = [*loop, encode("bne", A3, 0, -4 * len(loop)), *[encode("csrrs", A4, Csr.FFLAGS, 0)] * keeps_flags, RETURN]
    starts = [LOCAL_BASE + index * a.nbytes for index in range(3)]
    system = System(code, *starts, len(a), local=a.tobytes() + b.tobytes() + c.tobytes())
    system.run()
    return np.frombuffer(bytes(system.local[2 * a.nbytes :]), a.dtype)


def fma(a, b, c):
    bits = 8 * a.itemsize
    loads = [encode(f"vle{bits}.v", number, place) for number, place in enumerate((A0, A1, A2), 1)]
    body = [
        encode("vsetivli", 0, 1, vtype(bits, 1)),
        *loads,
        encode("vfmacc.vv", 3, 1, 2),
        encode(f"vse{bits}.v", 3, A2),
    ]
    return run_fma(a, b, c, body)


def scalar_fma(a, b, c, keeps_flags):
    width, form = {2: "hh", 4: "ws", 8: "dd"}[a.itemsize]
    loads = [encode(f"fl{width}", number, 0, place) for number, place in enumerate((A0, A1, A2), 1)]
    body = [*loads, encode(f"fmadd.{form}", 3, 1, 2, 3), encode(f"fs{width}", 3, 0, A2)]
    return run_fma(a, b, c, body, keeps_flags).view(f"u{a.itemsize}").tolist()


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
    random, spread = np.random.default_rng(size), fraction_bits(size) + 1
    terms = random.choice([-1, 1], (3, 3, 3000)) * 2.0 ** -random.integers(0, spread, (3, 3, 3000))
    a, b, c = (terms.sum(axis=0) * 2.0 ** -random.integers(0, spread, (3, 3000))).astype(f"f{size}")
    exact = scalar_fma(a, b, c, keeps_flags=True)
    assert fma(a, b, c).view(f"u{size}").tolist() == scalar_fma(a, b, c, keeps_flags=False) == exact
