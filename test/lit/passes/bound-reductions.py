# RUN: %lower %s bound-reductions | FileCheck %s

import mtiac
import mtiac.language as tl

F16, F32, I32 = (tl.pointer_type(each) for each in (tl.float16, tl.float32, tl.int32))


# The maximum stops where the mask does, and starts from the padding if there is any.
# CHECK-LABEL: @padded_maximum
# CHECK: "mtia.prefix"(%[[N:\w+]])
# CHECK: %[[SEED:\w+]] = arith.select {{.*}} tensor<1xf32>
# CHECK: "mtia.fold"(%{{\w+}}, %[[SEED]], %[[N]]) {axis = 0 : i64, kind = "max"}
@mtiac.jit
def padded_maximum(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out, tl.max(tl.load(x + i, mask=i < n, other=7.0), 0))


# A sum counts the padding once for each lane beyond the mask, after the same arithmetic as the live lanes.
# CHECK-LABEL: @padded_sum
# CHECK: "mtia.prefix"(%[[N:\w+]])
# CHECK: %[[BEYOND:\w+]] = arith.subi %c64_i64, %[[N]]
# CHECK: arith.sitofp %[[BEYOND]]
# CHECK: arith.mulf {{.*}} tensor<1xf32>
# CHECK: "mtia.fold"(%{{\w+}}, %{{\w+}}, %[[N]]) {axis = 0 : i64, kind = "sum"}
@mtiac.jit
def padded_sum(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out, tl.sum(tl.load(x + i, mask=i < n, other=1.0) + 2, 0))


# Here the lanes beyond the mask differ from each other, so all are summed.
# CHECK-LABEL: @uneven_padding
# CHECK: "mtia.fold"(%{{\w+}}, %{{\w+}}, %c64_i64)
@mtiac.jit
def uneven_padding(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out, tl.sum(tl.load(x + i, mask=i < n, other=0.0) + i, 0))


# The SE has no integer sums.
# CHECK-LABEL: @integers
# CHECK: "tt.reduce"
@mtiac.jit
def integers(x: I32, out: I32):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 64)), 0))


# A product stops early only if both operands are zero from there on: zero times infinity is not zero.
# CHECK-LABEL: @products
# CHECK: "mtia.prefix"(%[[K:\w+]])
# CHECK: "mtia.dot"({{.*}}, %[[K]])
# CHECK: "mtia.dot"({{.*}}, %c32_i64)
@mtiac.jit
def products(x: F16, out: F32, k: tl.int32):
    i = tl.arange(0, 32)
    at, live = i[:, None] * 32 + i[None, :], i < k
    a, b = tl.load(x + at, mask=live[None, :], other=0.0), tl.load(x + at, mask=live[:, None], other=0.0)
    tl.store(out + at, tl.dot(a, b))
    tl.store(out + 1024 + at, tl.dot(a, tl.load(x + at)))


# The padding of a sum of FP16 may add up to more than FP16 holds, so the seed is FP32.
# CHECK-LABEL: @half_precision
# CHECK: "mtia.fold"{{.*}} : (tensor<64xf16>, tensor<1xf32>, i64) -> f16
@mtiac.jit
def half_precision(x: F16, out: F16, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out, tl.sum(tl.load(x + i, mask=i < n, other=2000.0), 0))


# If the loop turns once, the sums beyond its mask are still zero. With another padding they are not.
# CHECK-LABEL: @carried
# CHECK: %[[REACHED:\w+]] = arith.select {{.*}}, %c64_i64
# CHECK-NEXT: scf.for
# CHECK: "mtia.prefix"(%[[REACHED]])
# CHECK: "mtia.fold"(%{{\w+}}, %{{\w+}}, %[[REACHED]])
# CHECK: "mtia.fold"(%zeros#1, %{{\w+}}, %c64_i64)
@mtiac.jit
def carried(x: F32, out: F32, n: tl.int32):
    zeros, ones = tl.zeros([64], tl.float32), tl.zeros([64], tl.float32)
    for first in range(0, n, 64):
        i = first + tl.arange(0, 64)
        zeros += tl.load(x + i, mask=i < n, other=0.0)
        ones += tl.load(x + i, mask=i < n, other=1.0)
    tl.store(out, tl.sum(zeros) + tl.sum(ones))
