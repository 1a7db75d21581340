import math

import ml_dtypes
import numpy as np
import pytest

import mtiac
from mtiac import ops
from mtiac.ops import gemm
from mtiac.ops.gemm_plan import Cost, Plan, Product, best_plan
from mtiac.ops.launching import machine_for
from mtiac.target.machine import default_machine


def exact(a, b):
    return a.astype(float) @ b.astype(float)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
def test_ragged_product_of_each_type(normal, close, dtype):
    a, b = normal(70, 45, dtype=dtype), normal(45, 101, dtype=dtype)
    found = ops.matmul(a, b)
    assert found.dtype == dtype
    close(found, exact(a, b))


@pytest.mark.parametrize(
    "plan",
    [
        Plan("m", "n", 32, 96, 32),
        Plan("n", "m", 32, 32, 128, "a"),
        Plan("k", "m", 96, 128, 32),
        Plan("n", "k", 32, 32, 32, "a"),
        Plan("k", "k", 64, 32, 32),
        Plan("batch", "n", 32, 32, 32),
        Plan("m", "batch", 32, 64, 128, "b"),
    ],
    ids=str,
)
def test_every_way_to_share_gives_the_same_product(normal, close, monkeypatch, use_settings, plan):
    use_settings("[chip]\nrows = 2\ncolumns = 3\n")
    monkeypatch.setattr(gemm, "best_plan", lambda *_: plan)
    a, b, bias = normal(5, 70, 75), normal(5, 75, 101), normal(101)
    close(ops.matmul(a, b, bias, check=True), exact(a, b) + bias)


def test_int8_is_exact_and_scales_to_floats(normal, close):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (40, 2100), np.int8), rng.integers(-128, 128, (2100, 50), np.int8)
    a[0], b[:, 0] = 127, 127  # an odd sum above 2**24
    a[0, 0] = 126
    found = ops.matmul(a, b)
    assert found.dtype == np.int32
    np.testing.assert_array_equal(found, exact(a, b))
    rows, columns = normal(40, dtype=np.float32), normal(50, dtype=np.float32)
    close(ops.matmul(a, b, row_scale=rows, column_scale=columns), exact(a, b) * rows[:, None] * columns)


@pytest.mark.parametrize(
    ("name", "function"),
    {
        "relu": lambda x: np.maximum(x, 0),
        "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2,
        "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
        "silu": lambda x: x / (1 + np.exp(-x)),
        "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "tanh": np.tanh,
    }.items(),
)
def test_activation_after_a_bias_for_each_element(normal, close, name, function):
    a, b, bias = normal(9, 5), normal(5, 11), normal(9, 11)
    bias[0, 0] = np.nan
    found = ops.matmul(a, b, bias, activation=name, out=np.empty((9, 11), np.float32))
    close(found, function(exact(a, b) + bias))


def test_strided_arrays_and_only_the_result_is_written(normal, close):
    a, b, whole = normal(80, 50)[::-2, 3:40].T, normal(35, 40).T, np.full((80, 40), 7, np.float16)
    out = whole[4:74:2, 1:38].T
    assert ops.matmul(a, b, out=out) is out
    close(out, exact(a, b))
    out[:] = 7
    assert (whole == 7).all()


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 1), (1, 1)),
        ((3, 0), (0, 5)),
        ((0, 4), (4, 5)),
        ((0, 3, 4), (4, 5)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((3, 2, 5, 7), (7, 4)),
        ((6, 1, 7), (6, 7, 1)),
    ],
)
def test_tiny_empty_and_broadcast_shapes(normal, close, left, right):
    a, b, bias = normal(*left), normal(*right), normal(right[-1])
    close(ops.matmul(a, b, bias), exact(a, b) + bias)


def test_a_batch_that_cannot_fold_into_the_rows(normal, close):
    a, b, bias = normal(3, 5, 2, 7).swapaxes(1, 2), normal(7, 4), normal(3, 1, 1, 4)
    close(ops.matmul(a, b, bias), exact(a, b) + bias)


def test_the_plan_follows_the_shape():
    def cuts(m, n, k, batch=1):
        plan = best_plan(Product(batch, m, n, k, 2, 2, 1, 0), default_machine())
        return {plan.down, plan.right}

    assert cuts(2048, 2048, 2048) == {"m", "n"}
    assert "k" in cuts(64, 64, 65536)
    assert cuts(65536, 64, 64) == {"m"}
    assert cuts(64, 64, 64, batch=640) == {"batch"}


def test_the_other_factor_stays_resident_while_one_streams_from_dram():
    product = Product(1, 256, 16384, 1024, 2, 2, 1, 0, dram_bytes=(0, 16384 * 1024 * 2))
    assert best_plan(product, default_machine()).resident == "a"


@pytest.mark.parametrize(("rows", "transposed"), [(1, True), (256, True), (384, False), (640, True)])
def test_weights_on_a_device_stream_from_dram_and_are_then_cached(use_settings, rows, transposed):
    use_settings()
    weights, (x, out) = np.empty((2048, 2048), np.float16), np.empty((2, rows, 2048), np.float16)
    with mtiac.Device() as device, ops.reports() as reports:
        for each in (x, out):
            device.place(each, "sram")
        for _ in range(2):
            ops.matmul(x, weights.T if transposed else weights, out=out, timing_only=True)
    assert [each.bytes["dram"] for each in reports] == [weights.nbytes, 0]
    assert weights.nbytes / default_machine().dram.bytes_per_cycle > 0.85 * reports[0].cycles


def test_a_square_product_is_near_the_dpe_rate_as_estimated(normal, close):
    a, b, machine = normal(512, 512), normal(512, 512), machine_for({})
    with ops.reports() as reports:
        close(ops.matmul(a, b), exact(a, b))
    assert 0.9 < 512**3 / (4 * 1024) / reports[0].cycles < 1
    product = Product(1, 512, 512, 512, 2, 2, 1, 0)
    estimate = Cost(best_plan(product, machine), product, machine).cycles() + machine.chip.launch_cycles
    assert reports[0].cycles == pytest.approx(estimate, rel=0.05)


def test_a_small_local_memory_gets_small_blocks(normal, close, use_settings):
    use_settings("[chip]\nrows = 1\ncolumns = 2\n[local]\nbytes = 65536\n")
    a, b = normal(200, 300), normal(300, 260)
    close(ops.matmul(a, b), exact(a, b))


def test_int8_weights_are_widened_on_the_chip(normal, close):
    a, b = normal(3, 70), np.random.default_rng(1).integers(-128, 128, (50, 70), dtype=np.int8).T
    close(ops.matmul(a, b, out=np.empty((3, 50), np.float32)), a.astype(float) @ b, 1e-4)


def test_each_run_of_rows_has_its_own_matrix(normal, close):
    a, b, ends = normal(150, 40), normal(4, 40, 70), np.array([3, 3, 140, 147], np.int32)
    runs = np.split(a.astype(float), ends)
    close(ops.grouped_matmul(a, b, ends), np.concatenate(list(map(np.matmul, runs, [*b, 0 * b[0]]))))
    with pytest.raises(mtiac.SimulationError, match="`ends` must never fall"):
        ops.grouped_matmul(a, b, ends[::-1].copy())


def test_prefetching_stays_within_ragged_factors(normal, close):
    a, b = normal(70, 2100), normal(50, 2100).T
    close(ops.matmul(a, b, out=np.empty((70, 50), np.float32), dram=["a", "b"], prefetch_ahead=3), exact(a, b), 1e-3)
