# RUN: %lower %s carry-scalars | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# CHECK-LABEL: @running
# CHECK: scf.for {{.*}} -> (tensor<1xf32>)
# CHECK-NEXT: "tt.unsplat"
@mtiac.jit
def running(x: F32, n: tl.int32):
    top = 0.0
    for first in range(0, n, 64):
        top = tl.maximum(top, tl.max(tl.load(x + first + tl.arange(0, 64))))
    tl.store(x, top)


# A core needs this one anyway, to branch on.
# CHECK-LABEL: @steering
# CHECK: scf.for {{.*}} -> (f32)
@mtiac.jit
def steering(x: F32, n: tl.int32):
    top = 0.0
    for first in range(0, n, 64):
        if top < 9:
            top += tl.max(tl.load(x + first + tl.arange(0, 64)))
    tl.store(x, top)
