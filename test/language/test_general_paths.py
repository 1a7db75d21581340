"""Kernels that push the back end to its limits, or that a plausible shortcut in it would get wrong."""

import ml_dtypes
import numpy as np
import pytest

import mtiac

f16, f32, bf16 = np.float16, np.float32, ml_dtypes.bfloat16
rng = np.random.default_rng(0)


def test_a_softmax_larger_than_local_memory(launch):
    x = rng.standard_normal((2, 131_000)).astype(f32)
    out = np.zeros_like(x)
    body = """
        i = tl.arange(0, 131072)
        v = tl.load(x + tl.program_id(0) * n + i, mask=i < n, other=-float("inf"))
        e = tl.exp(v - tl.max(v))
        tl.store(out + tl.program_id(0) * n + i, e / tl.sum(e), mask=i < n)
    """
    launch(body, grid=(2,), x=x, out=out, n=x.shape[1])
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


def test_a_matrix_product_larger_than_local_memory(launch):
    a, b = rng.integers(-3, 4, (2, 512, 512)).astype(f16)
    out = np.zeros((512, 512), f32)
    body = """
        i = tl.arange(0, 512)[:, None] * 512 + tl.arange(0, 512)[None, :]
        tl.store(out + i, tl.dot(tl.load(a + i), tl.load(b + i).T))
    """
    launch(body, a=a, b=b, out=out)
    np.testing.assert_array_equal(out, a.astype(f32) @ b.T.astype(f32))


def test_more_live_tensors_than_circular_buffers(launch):
    x = rng.integers(-9, 9, (130, 24, 64)).astype(f32)
    out = np.zeros_like(x)
    loads = [f"v{n} = tl.load(x + i + {n * 64})" for n in range(24)]
    stores = [f"tl.store(out + i + {n * 64}, v{n} * v{23 - n})" for n in range(24)]
    launch("\n".join(["i = tl.program_id(0) * 1536 + tl.arange(0, 64)", *loads, *stores]), grid=(130,), x=x, out=out)
    np.testing.assert_array_equal(out, x * x[:, ::-1])


def test_a_program_sees_its_own_stores_through_another_argument(launch):
    whole = np.zeros((70, 9, 64), f32)
    body = """
        i = tl.program_id(0) * 576 + tl.arange(0, 64)
        for step in range(8):
            tl.store(later + i + step * 64, tl.load(earlier + i + step * 64) + 1)
    """
    launch(body, grid=(70,), earlier=whole.reshape(-1), later=whole.reshape(-1)[64:])
    np.testing.assert_array_equal(whole, np.broadcast_to(np.arange(9)[:, None], whole.shape))


def test_a_store_does_not_pass_an_earlier_load(launch):
    x = rng.standard_normal((70, 4096)).astype(f32)
    before, out = x.copy(), np.zeros_like(x)
    body = """
        i = tl.program_id(0) * 4096 + tl.arange(0, 4096)
        old = tl.load(x + i)
        tl.store(x + tl.program_id(0) * 4096 + 4095, 0.0)
        tl.store(out + i, old)
    """
    launch(body, grid=(70,), x=x, out=out)
    np.testing.assert_array_equal(out, before)


def test_a_long_unrolled_kernel_fits_the_stacks(launch):
    x, out = rng.integers(0, 9, (150, 64)).astype(f32), np.zeros(64, f32)
    body = """
        i, total = tl.arange(0, 64), tl.zeros((64,), tl.float32)
        for repeat in range(n // 64):
            for k in tl.static_range(150):
                total += tl.load(x + k * n + i, mask=i < n - k % 7, other=0.0)
        tl.store(out + i, total)
    """
    launch(body, x=x, out=out, n=64)
    np.testing.assert_array_equal(out, (x * (np.arange(64) < 64 - np.arange(150)[:, None] % 7)).sum(0))


def test_an_offset_that_overflows_between_live_lanes_is_an_error(launch):
    body = "tl.store(x + tl.arange(0, 16), tl.load(x - start + (start + tl.arange(0, 16))))"
    with pytest.raises(mtiac.SimulationError, match="32-bit offset overflows"):
        launch(body, x=np.zeros(16, f32), start=2**31 - 3)


def test_an_overflow_in_the_arm_not_taken_is_harmless(launch):
    x, out = np.arange(64, dtype=f32), np.zeros(64, f32)
    body = "i = tl.arange(0, 64)\ntl.store(out + i, tl.load(tl.where(far > 0, x + i * stride, x + i)))"
    launch(body, x=x, out=out, stride=2**30, far=0)
    np.testing.assert_array_equal(out, x)


@pytest.mark.parametrize("divisor", [3e38, -1e38, 1e-39, 3e-45, 7.0])
@pytest.mark.parametrize("spelling", ["b", "tl.max(b)"])
def test_division_is_within_two_ulp_over_the_whole_range(evaluate, divisor, spelling):
    b = np.full(64, divisor, f32)
    a = (b.astype(np.float64) * rng.uniform(0.01, 1, 64)).astype(f32)
    (quotient,) = evaluate({f"a / {spelling}": a}, a=a, b=b).values()
    np.testing.assert_array_max_ulp(quotient, a / b, 2)


def test_converted_integers_compare_as_floats(evaluate):
    a, b = np.full(64, 2**24 + 1, np.int32), np.full(64, 2**24, np.int32)
    (equal,) = evaluate({"a.to(tl.float32) == b.to(tl.float32)": np.zeros(64, bool)}, a=a, b=b).values()
    assert equal.all()


@pytest.mark.parametrize(
    ("value", "nearest"), [(np.int32(2**30 + 2**22 + 1), 2**30 + 2**23), (np.float64(1 + 2**-8 + 2**-40), 1 + 2**-7)]
)
def test_wide_values_round_to_bf16_once(evaluate, value, nearest):
    (rounded,) = evaluate({"a.to(tl.bfloat16)": np.zeros(16, bf16)}, a=np.full(16, value)).values()
    assert (rounded.astype(np.float64) == nearest).all()


def test_padding_may_sum_to_more_than_fp16_holds(launch):
    x, out = np.full(30, -2000, f16), np.zeros(1, f16)
    launch("i = tl.arange(0, 64)\ntl.store(out, tl.sum(tl.load(x + i, mask=i < n, other=2000.0)))", x=x, out=out, n=30)
    assert out[0] == 8000


def test_operations_that_ask_for_their_own_rounding_are_not_fused(evaluate):
    a = np.full(64, 1 + 2**-12, f32)
    (sums,) = evaluate({"libdevice.add_rn(libdevice.mul_rn(a, a), b)": a}, a=a, b=-(a * a)).values()
    assert not sums.any()


@pytest.mark.parametrize(("precision", "error"), [("tf32", 2.0**-14), ("ieee", 2.0**-21)])
def test_fp32_products_keep_their_precision_and_their_infinities(evaluate, precision, error):
    a, b = rng.uniform(1, 1000, (2, 16, 16)).astype(f32)
    a[3, 5], b[5, 7], a[9, 0] = np.inf, -np.inf, -np.inf
    (product,) = evaluate({f"tl.dot(a, b, input_precision='{precision}')": a}, a=a, b=b).values()
    np.testing.assert_allclose(product, (a[:, :, None].astype(np.float64) * b).sum(1), rtol=error)
