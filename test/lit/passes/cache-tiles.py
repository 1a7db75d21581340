# RUN: %lower %s cache-tiles | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# A group of heads shares a tile of `w`, which is copied from the cache or into it. Each has its own tile of `x`.
# CHECK-LABEL: @heads
# CHECK: %[[POOL:\w+]] = "mtia.alloc"() : () -> memref<32768xi8>
# CHECK: %[[HELD:\w+]] = "mtia.view"(%[[POOL]],
# CHECK-NEXT: "mtia.copy"(%[[W:\w+]], %[[HELD]],
# CHECK: } else {
# CHECK-NEXT: "mtia.dma_in"(%[[W]],
# CHECK: %[[FREE:\w+]] = "mtia.view"(%[[POOL]],
# CHECK-NEXT: "mtia.copy"(%[[FREE]], %[[W]],
# CHECK-NOT: %[[POOL]]
# CHECK: return
@mtiac.jit
def heads(w: F32, x: F32, out: F32, group: tl.int32):
    at, head = tl.arange(0, 64)[:, None] * 1024 + tl.program_id(0) * 64 + tl.arange(0, 64), tl.program_id(1)
    tl.store(out + head * 65536 + at, tl.load(w + head // group * 65536 + at) * tl.load(x + head * 65536 + at))


# Every ninth element costs nearly as much as all nine, so the programs along the first axis share them.
# CHECK-LABEL: @one_tap_of_nine
# CHECK: "mtia.copy"
# CHECK: } else {
# CHECK-NEXT: "mtia.dma_in"
@mtiac.jit
def one_tap_of_nine(w: F32, out: F32):
    at = (tl.program_id(1) * 64 + tl.arange(0, 64)[:, None]) * 128 + tl.arange(0, 64)
    tl.store(out + tl.program_id(0) * 65536 + at, tl.load(w + at * 9) * 2)
