# RUN: %lower %s convert-tt-to-mtia | FileCheck %s
# RUN: %lower %s convert-tt-to-mtia effective_shapes=0 | FileCheck %s --check-prefix WHOLE

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# Nothing looks beyond the mask, so there is no fill, no mask tensor and no work on dead lanes.
# CHECK-LABEL: @masked
# CHECK: "mtia.dma_in"(%{{\w+}}, %x, %[[N:\w+]], %c4_i64)
# CHECK-NEXT: "mtia.alloc"
# CHECK-NEXT: "mtia.unary"(%{{\w+}}, %{{\w+}}, %[[N]]) {function = "exp"}
# CHECK-NEXT: "mtia.dma_out"(%{{\w+}}, %out, %[[N]], %c4_i64)
# WHOLE-LABEL: @masked
# WHOLE: {function = "fill"}
# WHOLE: "mtia.unary"(%{{\w+}}, %{{\w+}}, %c64_i64) {function = "exp"}
@mtiac.jit
def masked(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.exp(tl.load(x + i, mask=i < n)), mask=i < n)


# Here the dead lanes are stored, so they are filled: with zero, as the kernel gives no `other`.
# CHECK-LABEL: @padding_is_seen
# CHECK: %[[ZERO:\w+]] = arith.constant 0.0{{.*}} : f32
# CHECK: "mtia.dma_in"(%{{\w+}}, %x, %[[N:\w+]], %c4_i64)
# CHECK: %[[REST:\w+]] = arith.subi %c64_i64, %[[N]]
# CHECK: "mtia.unary"(%{{\w+}}, %[[ZERO]], %[[REST]]) {function = "fill"}
# CHECK: "mtia.dma_out"(%{{\w+}}, %out, %c64_i64, %c4_i64)
@mtiac.jit
def padding_is_seen(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i, mask=i < n))


# A store's mask reaches back through a broadcast and round a loop, and bounds each dimension by itself.
# CHECK-LABEL: @round_a_loop
# CHECK: "mtia.dma_in"(%{{\w+}}, %x, %[[N:\w+]], %c4_i64)
# CHECK: scf.for
# CHECK: "mtia.binary"({{.*}}, %[[M:[0-9]+]], %[[N]]) {function = "add"}
# CHECK: "mtia.dma_out"(%{{\w+}}, %out, %[[M]], %[[N]], %c128_i64, %c4_i64)
@mtiac.jit
def round_a_loop(x: F32, out: F32, m: tl.int32, n: tl.int32):
    rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
    row, total = tl.load(x + columns), tl.zeros([16, 32], tl.float32)
    for _ in range(n):
        total += row
    tl.store(out + rows * 32 + columns, total, mask=(rows < m) & (columns < n))


# A select by the store's own mask changes nothing that is stored.
# CHECK-LABEL: @needless_select
# CHECK: "mtia.dma_in"(%[[X:\w+]],
# CHECK-NEXT: "mtia.dma_out"(%[[X]],
@mtiac.jit
def needless_select(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.where(i < n, tl.load(x + i), 1.0), mask=i < n)
