# RUN: %lower %s stream-blocks | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# The two sums share a pass, and the store makes another.
# CHECK-LABEL: @two_passes
# CHECK-NOT: 131072x
# CHECK: scf.for {{.*}} step %c8192_i32
# CHECK: "mtia.load"{{.*}} -> tensor<8192xf32>
# CHECK-COUNT-2: "tt.reduce"
# CHECK: scf.for
# CHECK: "mtia.load"{{.*}} -> tensor<8192xf32>
# CHECK: "mtia.store"
# CHECK-NOT: 131072x
@mtiac.jit
def two_passes(x: F32):
    at = x + tl.arange(0, 131072)
    v = tl.load(at)
    tl.store(at, (v - tl.sum(v)) * tl.sum(v * v))


# One part's store would change the next part's load.
# CHECK-LABEL: @shifted
# CHECK-NOT: scf.for
# CHECK: return
@mtiac.jit
def shifted(x: F32):
    at = x + tl.arange(0, 131072)
    tl.store(at + 1, tl.load(at))
