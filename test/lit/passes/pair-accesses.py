# RUN: %lower %s pair-accesses | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# CHECK-LABEL: @complex_numbers
# CHECK: "mtia.load"{{.*}} -> tensor<64x2xf32>
# CHECK-NEXT: "tt.split"
# CHECK-NOT: "mtia.load"
# CHECK: "tt.join"
# CHECK: "mtia.store"
# CHECK-NOT: "mtia.store"
@mtiac.jit
def complex_numbers(x: F32, out: F32):
    i = tl.arange(0, 64)
    real, imaginary = tl.load(x + 2 * i), tl.load(x + (2 * i + 1))
    tl.store(out + 2 * i + 1, real * imaginary * 2)
    tl.store(out + 2 * i, real * real - imaginary * imaginary)


# The second load must see the store in front of it.
# CHECK-LABEL: @store_between
# CHECK-NOT: tt.split
# CHECK: return
@mtiac.jit
def store_between(x: F32, out: F32):
    i = tl.arange(0, 64)
    tl.store(x + 2 * i + 1, tl.load(x + 2 * i))
    tl.store(out + i, tl.load(x + 2 * i + 1))
