# RUN: %lower %s bound-loads | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# CHECK-LABEL: @repeated
# CHECK: "mtia.prefix"{{.*}} -> tensor<8xi1>
# CHECK: "mtia.load"{{.*}} -> tensor<8xf32>
@mtiac.jit
def repeated(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i // 8), mask=i < n)


# A sum needs every lane.
# CHECK-LABEL: @summed
# CHECK-NOT: "mtia.prefix"{{.*}} -> tensor<8xi1>
# CHECK: return
@mtiac.jit
def summed(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    v = tl.load(x + i // 8)
    tl.store(out + i, v / tl.sum(v), mask=i < n)
