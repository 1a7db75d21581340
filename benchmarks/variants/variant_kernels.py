"""Kernels of the workloads' kinds, spelled in the other ways that people write them for a GPU."""

import mtiac
import mtiac.language as tl


@mtiac.jit
def axpy_wide_offsets(x, y, out, alpha, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, alpha * tl.load(x + i, mask=i < n, other=0.0) + tl.load(y + i, mask=i < n, other=0.0), mask=i < n)


@mtiac.jit
def add_in_place(out, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(out + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@mtiac.jit
def add_grid_stride(x, y, out, n, BLOCK: tl.constexpr):
    for first in range(tl.program_id(0) * BLOCK, n, tl.num_programs(0) * BLOCK):
        i = first + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@mtiac.jit
def add_tiles(x, y, out, rows, cols, pitch, BR: tl.constexpr, BC: tl.constexpr):
    r = tl.program_id(0) * BR + tl.arange(0, BR)[:, None]
    c = tl.program_id(1) * BC + tl.arange(0, BC)[None, :]
    live, at = (r < rows) & (c < cols), r * pitch + c
    tl.store(out + at, tl.load(x + at, live) + tl.load(y + at, live), live)


@mtiac.jit
def swiglu(gate, up, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    g = tl.load(gate + i, mask=i < n)
    tl.store(out + i, g / (1 + tl.exp(-g)) * tl.load(up + i, mask=i < n), mask=i < n)


@mtiac.jit
def scale_rows_flat(x, scale, bias, out, n, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    y = tl.load(x + i, live) * tl.load(scale + i // WIDTH, live) + tl.load(bias + i % WIDTH, live)
    tl.store(out + i, tl.where(y > 0, y, 0.0), live)


@mtiac.jit
def softmax_persistent(x, out, rows, width, BLOCK: tl.constexpr):
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0)):
        col = tl.arange(0, BLOCK)
        v = tl.load(x + row * width + col, mask=col < width, other=-float("inf")).to(tl.float32)
        e = tl.exp(v - tl.max(v, axis=0))
        tl.store(out + row * width + col, e / tl.sum(e, axis=0), mask=col < width)


@mtiac.jit
def softmax_rows(x, out, rows, width, BR: tl.constexpr, BLOCK: tl.constexpr):
    r = (tl.program_id(0) * BR + tl.arange(0, BR))[:, None]
    c = tl.arange(0, BLOCK)[None, :]
    live = (r < rows) & (c < width)
    v = tl.load(x + r * width + c, mask=live, other=-float("inf"))
    e = tl.exp(v - tl.max(v, axis=1)[:, None])
    tl.store(out + r * width + c, e / tl.sum(e, axis=1)[:, None], mask=live)


@mtiac.jit
def log_softmax(x, out, width, BLOCK: tl.constexpr):
    start, col = tl.program_id(0).to(tl.int64) * width, tl.arange(0, BLOCK)
    v = tl.load(x + start + col, mask=col < width, other=-float("inf"))
    v -= tl.max(v)
    tl.store(out + start + col, v - tl.log(tl.sum(tl.exp(v))), mask=col < width)


@mtiac.jit
def rms_norm(x, gain, out, inverse_rms, width, eps, BLOCK: tl.constexpr):
    row, col = tl.program_id(0), tl.arange(0, BLOCK)
    v = tl.load(x + row * width + col, mask=col < width, other=0.0)
    inverse = 1 / tl.sqrt(tl.sum(v * v) / width + eps)
    tl.store(inverse_rms + row, inverse)
    tl.store(out + row * width + col, v * inverse * tl.load(gain + col, mask=col < width), mask=col < width)


@mtiac.jit
def layer_norm_rows(x, gain, shift, out, rows, width, eps, BR: tl.constexpr, BLOCK: tl.constexpr):
    r = (tl.program_id(0) * BR + tl.arange(0, BR))[:, None]
    c = tl.arange(0, BLOCK)[None, :]
    live = (r < rows) & (c < width)
    v = tl.load(x + r * width + c, live, other=0.0)
    centred = tl.where(live, v - tl.sum(tl.where(live, v, 0.0), 1, keep_dims=True) / width, 0.0)
    deviation = tl.sqrt(tl.sum(centred * centred, 1, keep_dims=True) / width + eps)
    y = centred / deviation * tl.load(gain + c, c < width) + tl.load(shift + c, c < width)
    tl.store(out + r * width + c, y, live)


@mtiac.jit
def layer_norm_passes(x, gain, shift, out, width, eps, BLOCK: tl.constexpr):
    x, out = x + tl.program_id(0) * width, out + tl.program_id(0) * width
    sums, squares = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for first in range(0, width, BLOCK):
        c = first + tl.arange(0, BLOCK)
        sums += tl.load(x + c, c < width, 0.0)
    mean = tl.sum(sums) / width
    for first in range(0, width, BLOCK):
        c = first + tl.arange(0, BLOCK)
        centred = tl.where(c < width, tl.load(x + c, c < width, 0.0) - mean, 0.0)
        squares += centred * centred
    scale = tl.rsqrt(tl.sum(squares) / width + eps)
    for first in range(0, width, BLOCK):
        c = first + tl.arange(0, BLOCK)
        y = (tl.load(x + c, c < width) - mean) * scale
        tl.store(out + c, y * tl.load(gain + c, c < width) + tl.load(shift + c, c < width), c < width)


@mtiac.jit
def transpose_by_strides(x, out, rows, cols, TILE: tl.constexpr):
    r = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    c = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    live = (r < rows) & (c < cols)
    tl.store(out + c * rows + r, tl.load(x + r * cols + c, live), live)


@mtiac.jit
def transpose_block_pointers(x, out, rows, cols, TILE: tl.constexpr):
    r, c = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    source = tl.make_block_ptr(x, (rows, cols), (cols, 1), (r, c), (TILE, TILE), (1, 0))
    target = tl.make_block_ptr(out, (cols, rows), (rows, 1), (c, r), (TILE, TILE), (1, 0))
    tl.store(target, tl.load(source, boundary_check=(0, 1)).T, boundary_check=(0, 1))


@mtiac.jit
def matmul_masked(
    a, b, bias, out, M, N, K, a_row, a_col, b_row, b_col, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    m = (tl.program_id(0) * BM + tl.arange(0, BM)).to(tl.int64)
    n = (tl.program_id(1) * BN + tl.arange(0, BN)).to(tl.int64)
    acc = tl.zeros((BM, BN), tl.float32)
    for step in range(tl.cdiv(K, BK)):
        k = step * BK + tl.arange(0, BK)
        lhs = tl.load(a + m[:, None] * a_row + k[None, :] * a_col, (m[:, None] < M) & (k[None, :] < K), 0.0)
        rhs = tl.load(b + k[:, None] * b_row + n[None, :] * b_col, (k[:, None] < K) & (n[None, :] < N), 0.0)
        acc = tl.dot(lhs, rhs, acc)
    if bias is not None:
        acc += tl.load(bias + n, n < N)[None, :]
        acc = tl.where(acc >= 0, acc, 0.01 * acc)
    tl.store(out + m[:, None] * N + n[None, :], acc, (m[:, None] < M) & (n[None, :] < N))


@mtiac.jit
def matmul_block_pointers(a, b, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    m, n = tl.program_id(0) * BM, tl.program_id(1) * BN
    lhs = tl.make_block_ptr(a, (M, K), (K, 1), (m, 0), (BM, BK), (1, 0))
    rhs = tl.make_block_ptr(b, (K, N), (N, 1), (0, n), (BK, BN), (1, 0))
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(0, K, BK):
        acc += tl.dot(tl.load(lhs, boundary_check=(0, 1)), tl.load(rhs, boundary_check=(0, 1)))
        lhs, rhs = tl.advance(lhs, (0, BK)), tl.advance(rhs, (BK, 0))
    target = tl.make_block_ptr(out, (M, N), (N, 1), (m, n), (BM, BN), (1, 0))
    tl.store(target, acc.to(tl.float16), boundary_check=(0, 1))


@mtiac.jit
def matmul_persistent(a, b, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    lhs = tl.make_tensor_descriptor(a, (M, K), (K, 1), (BM, BK))
    rhs = tl.make_tensor_descriptor(b, (N, K), (K, 1), (BN, BK))
    target = tl.make_tensor_descriptor(out, (M, N), (N, 1), (BM, BN))
    across = tl.cdiv(N, BN)
    for tile in range(tl.program_id(0), tl.cdiv(M, BM) * across, tl.num_programs(0)):
        m, n = tile // across * BM, tile % across * BN
        acc = tl.zeros((BM, BN), tl.float32)
        for k in range(0, K, BK):
            acc = tl.dot(lhs.load([m, k]), rhs.load([n, k]).T, acc)
        target.store([m, n], acc.to(tl.float16))


@mtiac.jit
def attention_one_loop(
    q, k, v, out, seq, scale, CAUSAL: tl.constexpr, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    head = tl.program_id(1).to(tl.int64) * seq * D
    rows, d = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    query = tl.load(q + head + rows[:, None] * D + d[None, :], rows[:, None] < seq, 0.0)
    query = (query * scale).to(tl.float16)
    acc, total = tl.zeros((BM, D), tl.float32), tl.zeros((BM,), tl.float32)
    peak = tl.full((BM,), -float("inf"), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * BM if CAUSAL else seq, BN):
        cols = first + tl.arange(0, BN)
        score = tl.dot(query, tl.load(k + head + cols[None, :] * D + d[:, None], cols[None, :] < seq, 0.0))
        score = tl.where(rows[:, None] >= cols[None, :] if CAUSAL else cols[None, :] < seq, score, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(score, 1))
        weight, decay = tl.exp(score - new_peak[:, None]), tl.exp(peak - new_peak)
        values = tl.load(v + head + cols[:, None] * D + d[None, :], cols[:, None] < seq, 0.0)
        acc = acc * decay[:, None] + tl.dot(weight.to(tl.float16), values)
        total, peak = total * decay + tl.sum(weight, 1), new_peak
    tl.store(out + head + rows[:, None] * D + d[None, :], acc / total[:, None], rows[:, None] < seq)


@mtiac.jit
def embedding_bag_by_row(table, indices, offsets, out, D: tl.constexpr):
    bag, d = tl.program_id(0), tl.arange(0, D)
    acc = tl.zeros((D,), tl.float32)
    for slot in range(tl.load(offsets + bag), tl.load(offsets + bag + 1)):
        acc += tl.load(table + tl.load(indices + slot) * D + d)
    tl.store(out + bag * D + d, acc)


@mtiac.jit
def embedding_bag_weighted(table, indices, weights, offsets, out, width, D: tl.constexpr, CHUNK: tl.constexpr):
    bag, d = tl.program_id(0), tl.arange(0, D)
    start = tl.load(offsets + bag)
    count = tl.load(offsets + bag + 1) - start
    acc = tl.zeros((D,), tl.float32)
    for done in range(0, count, CHUNK):
        slot = done + tl.arange(0, CHUNK)
        live = slot < count
        row = tl.load(indices + start + slot, live, 0)
        rows = tl.load(table + row[:, None] * width + d[None, :], live[:, None] & (d[None, :] < width), 0.0)
        acc += tl.sum(rows * tl.load(weights + start + slot, live, 0.0)[:, None], 0)
    tl.store(out + bag * width + d, acc, d < width)


@mtiac.jit
def embedding(table, indices, out, n, D: tl.constexpr, BLOCK: tl.constexpr):
    i, d = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), tl.arange(0, D)[None, :]
    row = tl.load(indices + i, i < n)
    tl.store(out + i[:, None] * D + d, tl.load(table + row[:, None] * D + d, i[:, None] < n), i[:, None] < n)


@mtiac.jit
def dropout(x, out, rate, seed, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.where(tl.rand(seed, i) > rate, tl.load(x + i) / (1 - rate), 0.0))


@mtiac.jit
def batched_matmul(a, b, out, scale, M, N, K, b_row, b_col, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """The first and last steps of unfused attention. The blocks divide the sizes."""
    batch = tl.program_id(2).to(tl.int64)
    m, n = tl.program_id(0) * BM + tl.arange(0, BM), tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        k = first + tl.arange(0, BK)
        lhs = tl.load(a + batch * M * K + m[:, None] * K + k[None, :])
        acc += tl.dot(lhs, tl.load(b + batch * K * N + k[:, None] * b_row + n[None, :] * b_col))
    tl.store(out + batch * M * N + m[:, None] * N + n[None, :], acc * scale)
