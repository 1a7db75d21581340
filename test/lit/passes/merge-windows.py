# RUN: %lower %s merge-windows | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# CHECK-LABEL: @three_taps
# CHECK-NOT: scf.for
# CHECK: "mtia.load"{{.*}} -> tensor<66xf32>
# CHECK-NOT: "mtia.load"
# CHECK-COUNT-3: "tt.extract_slice"
# CHECK-NOT: "mtia.load"
# CHECK: return
@mtiac.jit
def three_taps(x: F32, out: F32, n: tl.int32):
    t, total = tl.program_id(0) * 64 + tl.arange(0, 64), tl.zeros((64,), tl.float32)
    for k in range(3):
        total += tl.load(x + (t - k), mask=(t - k >= 0) & (t - k < n), other=0.0)
    tl.store(out + t, total)


# One block for both would take lanes that neither may touch.
# CHECK-LABEL: @unlike_masks
# CHECK-NOT: tt.extract_slice
# CHECK: return
@mtiac.jit
def unlike_masks(x: F32, out: F32, n: tl.int32):
    t = tl.arange(0, 64)
    tl.store(out + t, tl.load(x + t, mask=t > n) + tl.load(x + (t + 1), mask=t > n))


# CHECK-LABEL: @store_between
# CHECK-NOT: tt.extract_slice
# CHECK: return
@mtiac.jit
def store_between(x: F32, out: F32):
    t = tl.arange(0, 64)
    tl.store(x + t, tl.load(x + t) * 2)
    tl.store(out + t, tl.load(x + (t + 1)))
