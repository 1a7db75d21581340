"""Kernels give right answers on chips that are little like the default."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

import mtiac
import mtiac.language as tl
from mtiac import ops
from mtiac.target.machine import COMPILER_KEYS

CHIPS = {
    "v1": 'base = "mtia-v1"',
    "least": "chip = {rows = 1, columns = 1}\nlocal = {bytes = 32768, circular_buffers = 1, granule = 8}\n"
    "vector.register_bytes = 16\ndpe.tile = 8\nre.banks = 1\nse.max_rows = 5\nsram.bytes = 4096\n"
    "commands = {contexts = 1, queue_depth = 1}\nfabric = {in_flight = 1, beat = 8}",
    "odd": "chip = {rows = 3, columns = 5}\nlocal = {bytes = 50000, circular_buffers = 6}\n"
    "vector.register_bytes = 32\ndpe.tile = 16\nre.banks = 3\ncommands.contexts = 3\nsram.bytes = 100000",
    "most": "chip = {rows = 7, columns = 10}\nlocal = {bytes = 1048576, circular_buffers = 16, granule = 256}\n"
    "vector.register_bytes = 512\ndpe.tile = 128\nre.banks = 32\nfabric.beat = 256",
}


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def softmax_of(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def standardised(x):
    return (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)


def attention_of(q, k, v):
    q, k, v = (each.astype(np.float32) for each in (q, k, v))
    scores = q @ k.swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    return softmax_of(np.where(np.tri(q.shape[-2], dtype=bool), scores, -np.inf)) @ v


def gpu_matmul(kernels):
    a, b, out = normal(150, 70, dtype=np.float16), normal(70, 140, dtype=np.float16), np.zeros((150, 140), np.float32)
    kernels.matmul[(6,)](a, b, out, 150, 140, 70, 70, 1, 140, 1, tl.float32, 64, 128, 32, 2)
    return out, a.astype(np.float32) @ b.astype(np.float32)


def gpu_attention(kernels):
    (q, k, v), out = normal(3, 2, 128, 32, dtype=np.float16), np.zeros((2, 128, 32), np.float16)
    kernels.causal_attention[(2, 2)](q, k, v, out, 128, 32**-0.5, 32, 64, 32)
    return out, attention_of(q, k, v)


def gpu_softmax(kernels):
    x, out = normal(17, 5000), np.zeros((17, 5000), np.float32)
    kernels.softmax[(17,)](x, out, 5000, 5000, 8192)
    return out * 5000, softmax_of(x) * 5000


def gpu_add(kernels):
    (x, y), out = normal(2, 20_017), np.zeros(20_017, np.float32)
    kernels.add[(20,)](x, y, out, 20_017, 1024)
    return out, x + y


def gpu_gelu(kernels):
    (x, residual), bias, out = normal(2, 9, 1536), normal(1536), np.zeros((9, 1536), np.float32)
    kernels.bias_gelu_residual[(7,)](x, bias, residual, out, x.size, 1536, 2048)
    return out, 0.5 * (x + bias) * (1 + np.vectorize(math.erf)((x + bias) / 2**0.5)) + residual


def gpu_layer_norm(kernels):
    x, (gain, shift), out = normal(17, 2000), normal(2, 2000), np.zeros((17, 2000), np.float32)
    kernels.layernorm_sigmoid[(17,)](x, gain, shift, out, 2000, 2000, 1e-5, 2048)
    return out, 1 / (1 + np.exp(-standardised(x) * gain - shift))


def gpu_transpose(kernels):
    x, out = normal(200, 130, dtype=np.float16), np.zeros((130, 200), np.float16)
    kernels.transpose[(4, 3)](x, out, 200, 130, 64)
    return out, x.T


def gpu_embedding_bag(kernels):
    table, indices = normal(50, 128, dtype=np.float16), np.random.default_rng(0).integers(0, 50, 100, np.int32)
    offsets, out = np.array([0, 3, 3, 40, 100], np.int32), np.zeros((4, 128), np.float32)
    kernels.embedding_bag[(4,)](table, indices, offsets, out, 128, 32)
    return out, [table[bag].sum(0, np.float32) for bag in np.split(indices, offsets[1:-1])]


@mtiac.jit
def _on_the_vector_core(x, order, out, total, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    picked = tl.load(x + tl.load(order + i))
    tl.store(out + i, tl.cumsum(tl.sort(picked) * 3 // 2, 0))
    tl.atomic_add(total, tl.argmax(picked, 0))


def vector_core(kernels):
    x, order = np.random.default_rng(0).permuted(np.tile(np.arange(768, dtype=np.int32), (2, 1)), axis=1)
    out, total = np.zeros(768, np.int32), np.zeros(1, np.int32)
    _on_the_vector_core[(3,)](x, order, out, total, 256)
    picked = x[order].reshape(3, 256)
    assert total == picked.argmax(1).sum()
    return out - (np.sort(picked) * 3 // 2).cumsum(1).ravel(), 0


def matmul(kernels):
    a, b, bias = normal(100, 300, dtype=np.float16), normal(300, 90, dtype=np.float16), normal(90)
    return ops.matmul(a, b, bias, activation="relu"), np.maximum(a.astype(np.float32) @ b.astype(np.float32) + bias, 0)


def attention(kernels):
    q, k, v = normal(3, 2, 70, 40, dtype=np.float16)
    return ops.attention(q, k, v, causal=True), attention_of(q, k, v)


def layer_norm(kernels):
    x, weight = normal(20, 3000), normal(3000)
    return ops.layer_norm(x, weight), standardised(x) * weight


def embedding_bag(kernels):
    table, indices = normal(50, 72), np.random.default_rng(0).integers(0, 50, 100)
    offsets = np.array([0, 3, 3, 40])
    return ops.embedding_bag(table, indices, offsets), [table[bag].sum(0) for bag in np.split(indices, offsets[1:])]


def int8_matmul(kernels):
    a, b = np.random.default_rng(0).integers(-64, 64, (2, 70, 70), np.int8)
    return ops.matmul(a, b) - a.astype(np.int32) @ b.astype(np.int32), 0


def gpu_int8_matmul(kernels):
    (a, b), out = np.random.default_rng(0).integers(-64, 64, (2, 256, 256), np.int8), np.zeros((256, 256), np.int32)
    kernels.matmul[(2,)](a, b, out, 256, 256, 256, 256, 1, 256, 1, tl.int32, 128, 256, 128, 8, dram=["b"])
    return out - a.astype(np.float32) @ b.astype(np.float32), 0


def softmax(kernels):
    x = normal(300, 40)
    return ops.softmax(x, axis=0) * 300, softmax_of(x.T).T * 300


GPU = [gpu_add, gpu_gelu, gpu_softmax, gpu_layer_norm, gpu_transpose, gpu_matmul, gpu_int8_matmul, gpu_attention]
WORKLOADS = {
    "v1": [*GPU, gpu_embedding_bag, vector_core, matmul, attention, embedding_bag],
    "least": [gpu_add, gpu_transpose, gpu_embedding_bag, vector_core, int8_matmul],
    "odd": [gpu_softmax, gpu_matmul, gpu_layer_norm, matmul, layer_norm],
    "most": [gpu_gelu, gpu_attention, attention, softmax, embedding_bag],
}


@pytest.mark.parametrize(("chip", "workload"), [(chip, each) for chip in CHIPS for each in WORKLOADS[chip]])
def test_the_answer_is_right(workload, chip, workload_kernels, use_settings):
    use_settings(CHIPS[chip])
    np.testing.assert_allclose(*workload(workload_kernels), rtol=5e-3, atol=5e-3)


def compiled(kernels):
    x = np.zeros(8192, np.float32)
    return kernels.add.warmup(x, x.copy(), x.copy(), 8192, 4096, grid=(2,))


def test_the_compiler_uses_the_memory_that_there_is_and_no_more(workload_kernels, use_settings):
    for size in (100_000, 200_000):
        use_settings(f"local.bytes = {size}")
        assert size * 0.8 < compiled(workload_kernels).metadata.shared <= size


def test_machines_that_differ_in_rates_or_grid_share_a_compile(workload_kernels, use_settings):
    first = compiled(workload_kernels)
    use_settings("chip.rows = 3\nsram.bytes_per_cycle = 100")
    assert compiled(workload_kernels).hash == first.hash


def test_the_compiler_reads_just_the_keys_that_it_is_given():
    root = Path(__file__).parents[2]
    text = "".join(path.read_text() for path in [*(root / "passes").rglob("*.py"), root / "mtiac/codegen/backend.py"])
    assert set(re.findall(r"(?<!target\.)\bmachine\.(\w[\w.]*)", text)) == set(COMPILER_KEYS)


@pytest.mark.parametrize("workload", [gpu_add, softmax, embedding_bag])
def test_a_local_memory_smaller_than_the_stacks_is_refused(workload, workload_kernels, use_settings):
    use_settings("local.bytes = 1")
    with pytest.raises(mtiac.MtiacError, match="bytes is 1, and the cores' stacks alone take 16,384"):
        workload(workload_kernels)
