# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F32, I32 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int32)


# An element gather is a loop of the vector core over the live lanes. Its addresses are never stored.
# CHECK-LABEL: @gather
# CHECK: "mtia.dma_in"(%[[IDS:\w+]], %ids, %[[N:\w+]], %c4_i64)
# CHECK-NOT: memref<64xi64>
# CHECK: "mtia.lanes"(%[[N]])
# CHECK: "mtia.read"(%[[IDS]],
# CHECK: "mtia.load"{{.*}} why = "its addresses or its mask are computed lane by lane"
@mtiac.jit
def gather(x: F32, ids: I32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + tl.load(ids + i)), mask=i < n)


# A mask that depends on data makes a contiguous store a scatter.
# CHECK-LABEL: @masked_by_data
# CHECK-NOT: mtia.dma_out
# CHECK: "mtia.lanes"
# CHECK: "mtia.store"
@mtiac.jit
def masked_by_data(x: F32, out: F32):
    i = tl.arange(0, 64)
    values = tl.load(x + i)
    tl.store(out + i, values, mask=values > 0)


# DMA does neither volatile loads nor a few atomics on integers.
# CHECK-LABEL: @ordered
# CHECK-NOT: mtia.dma
# CHECK: "mtia.load"{{.*}} volatile = true, why = "it is volatile"
# CHECK: "mtia.atomic_rmw"{{.*}} why = "it has under 128 lanes, of one instruction each"
@mtiac.jit
def ordered(x: I32, out: I32):
    i = tl.arange(0, 64)
    tl.atomic_add(out + i, tl.load(x + i, volatile=True))


# `tl.gather` reads local memory, and keeps a stray index within the buffer.
# CHECK-LABEL: @within_a_block
# CHECK: "mtia.dma_in"(%[[X:\w+]], %x,
# CHECK: "mtia.lanes"
# CHECK: arith.andi %{{\w+}}, %c63_i32
# CHECK: "mtia.read"(%[[X]],
@mtiac.jit
def within_a_block(x: F32, ids: I32, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.gather(tl.load(x + i), tl.load(ids + i), 0))
