# RUN: %lower %s hoist-indices | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# CHECK-LABEL: @triangle
# CHECK: arith.cmpi sgt, {{.*}} : tensor<64x64xi32>
# CHECK: scf.for
# CHECK: scf.if
# CHECK-NOT: arith.cmpi sgt, {{.*}} : tensor
# CHECK: "mtia.store"
@mtiac.jit
def triangle(x: F32, n: tl.int32):
    if tl.program_id(0) >= n:
        return
    i = tl.arange(0, 64)
    at = x + tl.program_id(0) * 4096 + i[:, None] * 64 + i
    tl.store(at, tl.where(i[:, None] > i, tl.load(at), 0.0))
