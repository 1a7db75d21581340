# RUN: %lower %s convert-tt-to-mtia | FileCheck %s
# RUN: %lower %s convert-tt-to-mtia resident_scalars=0 | FileCheck %s --check-prefix CORE

import mtiac
import mtiac.language as tl

F32, I32 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int32)


# A sum is worked on and stored where the SE left it, so the core never waits for it.
# CHECK-LABEL: @resident
# CHECK: "mtia.reduce"
# CHECK-NOT: mtia.read
# CHECK: "mtia.binary"(%[[MEAN:\w+]], {{.*}} {function = "mul"} : (memref<f32>,
# CHECK: "mtia.dma_out"(%[[MEAN]], %out)
# CORE-LABEL: @resident
# CORE: "mtia.read"
# CORE: arith.mulf {{.*}} : f32
# CORE: "mtia.store"
@mtiac.jit
def resident(x: F32, out: F32):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 64)), 0) * 0.125)


# A scalar that only ends up in tensors is loaded by DMA. One that decides a branch is loaded by the core.
# CHECK-LABEL: @loaded
# CHECK: "mtia.dma_in"(%{{\w+}}, %scale) {groups = array<i64: 0>} : (memref<f32>, i64)
# CHECK: "mtia.load"(%limit,
@mtiac.jit
def loaded(scale: F32, limit: F32, x: F32):
    at = x + tl.arange(0, 64)
    scaled = tl.load(at) * tl.load(scale)
    if tl.load(limit) > 0:
        tl.store(at, scaled)


# The cores have no exponential, so they borrow the SE's.
# CHECK-LABEL: @table_function
# CHECK: "mtia.unary"(%[[Y:\w+]], %x) {function = "exp"}
# CHECK: "mtia.read"(%[[Y]],
# CHECK: arith.fptosi
@mtiac.jit
def table_function(out: I32, x: tl.float32):
    tl.store(out, tl.exp(x).to(tl.int32))
