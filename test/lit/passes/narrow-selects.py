# RUN: %lower %s narrow-selects | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# The comparison narrows to 32 bits, is skipped below the diagonal, and leaves the box to a select of its own.
# CHECK-LABEL: @causal
# CHECK: %[[KEPT:\w+]] = arith.cmpi sge, {{.*}} : tensor<64x64xi32>
# CHECK: %[[BOX:\w+]] = "mtia.prefix"
# CHECK: %[[INNER:\w+]] = "mtia.select_within"(%[[KEPT]], {{.*}}) {axis = 0 : i64, outside = true}
# CHECK: arith.select %[[BOX]], %[[INNER]],
@mtiac.jit
def causal(x: F32, n: tl.int32):
    i = tl.arange(0, 64)
    rows, columns = tl.program_id(0).to(tl.int64) * 64 + i, tl.program_id(1).to(tl.int64) * 64 + i
    at = x + rows[:, None] * 1024 + columns
    tl.store(at, tl.where((rows[:, None] >= columns) & (i < n), tl.load(at), 0.0))


# Nothing is known of a mask that was loaded.
# CHECK-LABEL: @loaded
# CHECK-NOT: select_within
# CHECK: return
@mtiac.jit
def loaded(x: F32, keep: tl.pointer_type(tl.int32)):
    i = tl.arange(0, 1024)
    tl.store(x + i, tl.where(tl.load(keep + i) > 0, tl.load(x + i), 0.0))
