"""The workloads' kernels, at small sizes on a sixteenth of the chip. Cycles are exact, so tests can bound them."""

import math

import numpy as np
import pytest

import mtiac.language as tl

SIXTEENTH = "[chip]\nrows = 2\ncolumns = 2\n[sram]\nbytes_per_cycle = 125\n[dram]\nbytes_per_cycle = 9.48\n"
f16, f32 = np.float16, np.float32


@pytest.fixture
def kernels(workload_kernels):
    return workload_kernels


@pytest.fixture(autouse=True)
def small_chip(use_settings):
    use_settings(SIXTEENTH)


def normal(*shape, dtype=f32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


# Each launches a kernel, checks its answer, and gives the report and the roofline in cycles.


def add(kernels, **options):
    x, out = normal(2**18 + 17), np.zeros(2**18 + 17, f32)
    run = kernels.add[(257,)](x, x[::-1].copy(), out, x.size, 1024, **options)
    np.testing.assert_array_equal(out, x + x[::-1])
    return run.report, 3 * x.nbytes / 125


def bias_gelu_residual(kernels, **options):
    x, bias, out = normal(128, 1536), normal(1536), np.zeros((128, 1536), f32)
    run = kernels.bias_gelu_residual[(96,)](x, bias, x.copy(), out, x.size, 1536, 2048, **options)
    h = x + bias
    np.testing.assert_allclose(out, h * (1 + np.vectorize(math.erf)(h / math.sqrt(2))) / 2 + x, atol=1e-5)
    return run.report, 3 * x.nbytes / 125


def softmax(kernels, **options):
    x, out = normal(256, 1100), np.zeros((256, 1100), f32)
    run = kernels.softmax[(256,)](x, out, 1100, 1100, 2048, **options)
    np.testing.assert_allclose(out, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
    return run.report, 2 * x.nbytes / 125


def layernorm_sigmoid(kernels, **options):
    x, gain, out = normal(128, 2000), normal(2000), np.zeros((128, 2000), f32)
    run = kernels.layernorm_sigmoid[(128,)](x, gain, -gain, out, 2000, 2000, 1e-5, 2048, **options)
    y = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gain - gain
    np.testing.assert_allclose(out, 1 / (1 + np.exp(-y)), atol=1e-5)
    return run.report, 2 * x.nbytes / 125


def transpose(kernels, **options):
    x, out = normal(512, 992, dtype=f16), np.zeros((992, 512), f16)
    run = kernels.transpose[8, 16](x, out, 512, 992, 64, **options)
    np.testing.assert_array_equal(out, x.T)
    return run.report, 2 * x.nbytes / 125


def matmul(kernels, m=512, n=512, k=1024, bn=256, **options):
    a, b, out = normal(m, k, dtype=f16), normal(k, n, dtype=f16) / 32, np.zeros((m, n), f16)
    grid = (-(-m // 128) * -(-n // bn),)
    run = kernels.matmul[grid](a, b, out, m, n, k, k, 1, n, 1, tl.float32, 128, bn, 64, 8, **options)
    np.testing.assert_allclose(out, a.astype(f32) @ b.astype(f32), atol=4e-3)
    return run.report, m * n * k / 4096


def matmul_ragged(kernels, **options):
    return matmul(kernels, 250, 760, 700, 128, **options)


def causal_attention(kernels, **options):
    q, k, v = normal(3, 1024, 128, dtype=f16)
    out = np.zeros_like(q)
    run = kernels.causal_attention[8, 1](q, k, v, out, 1024, 128**-0.5, 128, 128, 64, **options)
    weight = np.tril(np.exp(q.astype(f32) @ k.astype(f32).T * 128**-0.5))
    np.testing.assert_allclose(out, weight / weight.sum(1, keepdims=True) @ v.astype(f32), atol=3e-3)
    return run.report, 1024 * 1024 * 128 / 4096


def embedding_bag(kernels, **options):
    table, out, rng = normal(5000, 128, dtype=f16), np.zeros((64, 128), f32), np.random.default_rng(0)
    offsets = np.concatenate([[0], rng.integers(0, 80, 64).cumsum()]).astype(np.int32)
    indices = rng.permutation(5000)[: offsets[-1]].astype(np.int32)
    run = kernels.embedding_bag[(64,)](table, indices, offsets, out, 128, 32, dram=["table"], **options)
    np.testing.assert_allclose(
        out, [rows.sum(0, dtype=f32) for rows in np.split(table[indices], offsets[1:-1])], atol=1e-4
    )
    return run.report, len(indices) * 256 / 9.48


@pytest.mark.parametrize(
    ("workload", "share"),
    [
        (add, 0.94),
        (bias_gelu_residual, 0.90),
        (softmax, 0.92),
        (layernorm_sigmoid, 0.87),
        (transpose, 0.91),
        (matmul, 0.90),
        (matmul_ragged, 0.72),
        (causal_attention, 0.62),
        (embedding_bag, 0.93),
    ],
)
def test_share_of_the_roofline(kernels, workload, share):
    report, roofline = workload(kernels)
    assert share <= roofline / report.cycles <= 1


@pytest.mark.parametrize(
    ("workload", "option", "value", "slowdown"),
    [
        (add, "pipeline", 0, 1.8),
        (softmax, "pipeline", 0, 2.5),
        (matmul, "pipeline", 0, 1.8),
        (matmul, "cb_multiplier", 1, 1.6),
        (causal_attention, "use_dual_core", 0, 1.5),
        (causal_attention, "pid_mapping", "linear", 1.4),
        (softmax, "effective_shapes", 0, 1.2),
        (bias_gelu_residual, "cache_loads", 0, 1.2),
    ],
)
def test_without_an_optimisation_the_answer_stays_and_the_cycles_grow(kernels, workload, option, value, slowdown):
    assert workload(kernels, **{option: value})[0].cycles / workload(kernels)[0].cycles >= slowdown
