# RUN: %lower %s lock-updates private_atomics=0 merge_programs=0 | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# A tile goes in cells of 8 KB. The lock is taken once the values are there, and freed once the DMA has finished.
# CHECK-LABEL: @tile
# CHECK-SAME: mtia.spill_bytes = 512
# CHECK: "mtia.wait"
# CHECK: "mtia.atomic_rmw"{{.*}} kind = "and"{{.*}} why = "DMA under a lock for each 32 x 64 elements"
# CHECK: "mtia.dma_in"(%[[PART:\w+]], %[[ADDRESS:\w+]],
# CHECK: "mtia.binary"(%[[PART]], %[[PART]],{{.*}}function = "add"
# CHECK: "mtia.dma_out"(%[[PART]], %[[ADDRESS]],
# CHECK: "mtia.drain"() {unit = "dma_out"}
# CHECK: "mtia.store"(%{{\w+}}, %c-1_i64,
# CHECK-NOT: mtia.update
@mtiac.jit
def tile(x: F32, out: F32, pitch: tl.int32):
    at = tl.arange(0, 64)[:, None] * pitch + tl.arange(0, 64)[None, :]
    tl.atomic_add(out + at, tl.load(x + at))


# A scalar on the same array is a plain load and store under its lock.
# CHECK-LABEL: @scalar
# CHECK: "mtia.dma_out"
# CHECK: why = "under a lock, as blocks update the array"
# CHECK: %[[OLD:\w+]] = "mtia.load"(%out,
# CHECK-NEXT: %[[NEW:\w+]] = arith.addf %[[OLD]],
# CHECK-NEXT: "mtia.store"(%out, %[[NEW]],
# CHECK: "mtia.store"(%{{\w+}}, %c-1_i8,
@mtiac.jit
def scalar(out: F32):
    tl.atomic_add(out + tl.arange(0, 64), 1.0)
    tl.atomic_add(out, 1.0)
