# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F16, F32 = tl.pointer_type(tl.float16), tl.pointer_type(tl.float32)


# A constant is inverted while compiling.
# CHECK-LABEL: @by_constant
# CHECK: %[[QUARTER:\w+]] = arith.constant 2.5{{0*}}e-01
# CHECK: "mtia.binary"(%{{\w+}}, %{{\w+}}, %[[QUARTER]], %c64_i64) {function = "mul"}
# CHECK-NEXT: "mtia.dma_out"
@mtiac.jit
def by_constant(x: F32, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i) / 4)


# The core inverts a scalar. Only if an argument was huge or tiny does it take a second command.
# CHECK-LABEL: @by_scalar
# CHECK: %[[INVERSE:\w+]] = arith.divf
# CHECK: "mtia.binary"(%[[OUT:\w+]], %{{\w+}}, %[[INVERSE]], %c64_i64) {function = "mul"}
# CHECK: scf.if
# CHECK-NEXT: "mtia.binary"(%[[OUT]], %[[OUT]], {{.*}} {function = "mul"}
@mtiac.jit
def by_scalar(x: F32, out: F32, divisor: tl.float32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i) / divisor)


# A tensor is scaled lane by lane, before the reciprocal and after the product.
# CHECK-LABEL: @by_tensor
# CHECK: "abs"
# CHECK: "mtia.ternary"
# CHECK: "mtia.ternary"(%[[SCALE:\w+]],
# CHECK: "mtia.binary"(%{{\w+}}, %{{\w+}}, %[[SCALE]], %c64_i64) {function = "mul"}
# CHECK: "reciprocal"
# CHECK: "mul"
# CHECK: "mtia.binary"(%{{\w+}}, %{{\w+}}, %[[SCALE]], %c64_i64) {function = "mul"}
@mtiac.jit
def by_tensor(x: F32, y: F32, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i) / tl.load(y + i))


# What was FP16 is never huge or tiny in FP32, and needs no scaling.
# CHECK-LABEL: @by_moderate_tensor
# CHECK-NOT: "abs"
# CHECK: "reciprocal"
# CHECK: "mul"
# CHECK-NEXT: "mtia.dma_out"
@mtiac.jit
def by_moderate_tensor(x: F32, y: F16, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i) / tl.load(y + i).to(tl.float32))


# CHECK-LABEL: @reciprocal
# CHECK-NOT: "abs"
# CHECK: {function = "reciprocal"}
# CHECK-NEXT: "mtia.dma_out"
@mtiac.jit
def reciprocal(x: F32, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, 1 / tl.load(x + i))


# Only the vector core divides exactly.
# CHECK-LABEL: @exact
# CHECK: "mtia.lanes"
# CHECK: "tt.precise_divf"
@mtiac.jit
def exact(x: F32, y: F32, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.div_rn(tl.load(x + i), tl.load(y + i)))
