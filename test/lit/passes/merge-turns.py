# RUN: %lower %s merge-turns | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# CHECK-LABEL: @two_for_each
# CHECK-NOT: scf.for
# CHECK: "mtia.load"{{.*}} -> tensor<32xf32>
# CHECK: arith.select
# CHECK-COUNT-2: "mtia.store"{{.*}}tensor<32xf32>
@mtiac.jit
def two_for_each(x: F32, out: F32, n: tl.int32):
    for i in range(min(n, 32)):
        value = tl.load(x + i)
        if value < 0:
            value = tl.exp(value)
        tl.store(out + 2 * i, value)
        tl.store(out + 2 * i + 1, -value)


# Each turn loads what the one before it stored.
# CHECK-LABEL: @recurrence
# CHECK-NOT: tensor
# CHECK: return
@mtiac.jit
def recurrence(x: F32, n: tl.int32):
    for i in range(n):
        tl.store(x + i + 1, tl.load(x + i) * 2)
