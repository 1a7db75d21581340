# RUN: %lower %s merge-branch-loads | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# CHECK-LABEL: @edge_or_inside
# CHECK-NOT: scf.if
# CHECK: %[[MASK:\w+]] = arith.ori
# CHECK: "mtia.load"(%{{\w+}}, %[[MASK]],
# CHECK-NOT: "mtia.load"
# CHECK: return
@mtiac.jit
def edge_or_inside(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    if n < 64:  # noqa: SIM108
        values = tl.load(x + i, mask=i < n, other=1.0)
    else:
        values = tl.load(x + i)
    tl.store(out + i, values)


# CHECK-LABEL: @two_places
# CHECK: scf.if
@mtiac.jit
def two_places(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    if n < 64:  # noqa: SIM108
        values = tl.load(x + i, mask=i < n, other=1.0)
    else:
        values = tl.load(x + i * 2)
    tl.store(out + i, values)


# Where the other arm gives the load's own padding, the condition joins the mask.
# CHECK-LABEL: @or_zeros
# CHECK-NOT: scf.if
# CHECK: "mtia.load"
# CHECK-NOT: scf.if
# CHECK: return
@mtiac.jit
def or_zeros(x: tl.pointer_type(tl.float32), n: tl.int32):
    i = tl.arange(0, 64)
    y = tl.zeros([64], tl.float32) if n == 0 else tl.load(x + 64 + i, mask=i < n, other=0.0)
    tl.store(x + i, y)
