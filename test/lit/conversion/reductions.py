# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F16, F32, I32 = (tl.pointer_type(each) for each in (tl.float16, tl.float32, tl.int32))


# A sum of floats is one command, over the live columns alone.
# CHECK-LABEL: @row_sums
# CHECK: "mtia.dma_in"(%[[X:\w+]], %x, %c16_i64, %[[N:\w+]], %c128_i64, %c4_i64)
# CHECK-NOT: "fill"
# CHECK: "mtia.reduce"(%{{\w+}}, %[[X]], %{{\w+}}, %c16_i64, %[[N]]) {axis = 1 : i64, kind = "sum"}
@mtiac.jit
def row_sums(x: F32, out: F32, n: tl.int32):
    rows, columns = tl.arange(0, 16), tl.arange(0, 32)[None, :]
    tl.store(out + rows, tl.sum(tl.load(x + rows[:, None] * 32 + columns, mask=columns < n), 1))


# Any other reduction folds a copy in half, six times for 64 lanes.
# CHECK-LABEL: @integer_sum
# CHECK: "mtia.copy"
# CHECK: scf.for %[[LEVEL:\w+]] = %c0_i64 to %c6_i64
# CHECK: %[[HALF:\w+]] = arith.shrsi %c32_i64, %[[LEVEL]]
# CHECK: "mtia.lanes"(%[[HALF]])
# CHECK: arith.addi {{.*}} : i32
@mtiac.jit
def integer_sum(x: I32, out: I32):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 64)), 0))


# A scan of long rows steps along its axis, a row at a time: on the SE, if that has every step of the combiner.
# CHECK-LABEL: @scan
# CHECK: scf.for %{{\w+}} = %c1_i64 to %c16_i64
# CHECK: "mtia.binary"({{.*}}, %c1_i64, %c1024_i64) {function = "add"}
@mtiac.jit
def scan(x: F32, out: F32):
    at = tl.arange(0, 16)[:, None] * 1024 + tl.arange(0, 1024)[None, :]
    tl.store(out + at, tl.cumsum(tl.load(x + at), 0))


# Otherwise the SE takes one command each time that the runs double.
# CHECK-LABEL: @scan_by_halves
# CHECK-COUNT-6: "mtia.binary"
# CHECK-NOT: "mtia.binary"
# CHECK: return
@mtiac.jit
def scan_by_halves(x: F32, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.cumsum(tl.load(x + i), 0))


# The DPE takes a transposed operand as it lies, and starts from a scalar zero.
# CHECK-LABEL: @product
# CHECK-NOT: mtia.copy
# CHECK: "mtia.matmul"({{.*}}, %c16_i64, %c16_i64, %c32_i64) : {{.*}} memref<32x16xf16, strided<[1, 32]>>, f32,
@mtiac.jit
def product(x: F16, out: F32):
    i = tl.arange(0, 16)
    a = tl.load(x + i[:, None] * 32 + tl.arange(0, 32)[None, :])
    tl.store(out + i[:, None] * 16 + i[None, :], tl.dot(a, a.T))


# A batch is a loop of products.
# CHECK-LABEL: @batched_product
# CHECK: scf.for %{{\w+}} = %c0_i64 to %c4_i64
# CHECK: "mtia.matmul"({{.*}}, %c16_i64, %c16_i64, %c16_i64)
@mtiac.jit
def batched_product(x: F16, out: F32):
    i = tl.arange(0, 16)
    at = tl.arange(0, 4)[:, None, None] * 256 + i[None, :, None] * 16 + i[None, None, :]
    a = tl.load(x + at)
    tl.store(out + at, tl.dot(a, a))


# With too few lanes side by side, the vector core scans eight runs at once, then their totals, and combines the two.
# CHECK-LABEL: @narrow_scan
# CHECK: "mtia.lanes"(%c1_i64, %c8_i64)
# CHECK: "mtia.lanes"(%c1_i64, %c1_i64)
# CHECK: "mtia.lanes"(%c7_i64, %c7_i64)
@mtiac.jit
def narrow_scan(x: I32, out: I32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.cumsum(tl.load(x + i), 0))
