# RUN: %lower %s plan-atomics | FileCheck %s

import mtiac
import mtiac.language as tl

F32, I32 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int32)


# A scalar takes the locks of the block on its array, and not of another. Only the count is read, so it stays a fence.
# CHECK-LABEL: @beside_scalars
# CHECK-COUNT-2: "mtia.atomic_rmw"{{.*}} kind = "fadd", locked = true, sem = "relaxed"
# CHECK: "mtia.atomic_rmw"{{.*}} kind = "add", sem = "acq_rel"
@mtiac.jit
def beside_scalars(sums: F32, count: I32, out: I32):
    tl.atomic_add(sums + tl.arange(0, 64), 1.0)
    tl.atomic_add(sums, 1.0)
    tl.store(out, tl.atomic_add(count, 1))


# CHECK-LABEL: @waited_on
# CHECK-NOT: locked
# CHECK: why = "a `while` loop or a volatile load reads the same array"
@mtiac.jit
def waited_on(sums: I32):
    while tl.atomic_cas(sums + 256, 0, 1) == 1:
        pass
    tl.atomic_add(sums + tl.arange(0, 256), 1)


# CHECK-LABEL: @two_widths
# CHECK-NOT: locked
# CHECK: why = "atomics of another width may touch the same array"
@mtiac.jit
def two_widths(sums: F32):
    tl.atomic_add(sums + tl.arange(0, 64), 1.0)
    tl.atomic_add(sums.to(tl.pointer_type(tl.int64)), 1)
