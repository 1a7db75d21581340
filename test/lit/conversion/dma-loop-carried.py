# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# Pointers that a loop advances become one scalar, and the load stays DMA.
# CHECK-LABEL: @advancing
# CHECK-NOT: mtia.lanes
# CHECK: scf.for {{.*}} iter_args(%[[MOVED:\w+]] = %c0_i64)
# CHECK: %[[AT:\w+]] = arith.addi %x, %[[MOVED]]
# CHECK: "mtia.dma_in"(%{{\w+}}, %[[AT]], %c64_i64, %c4_i64)
# CHECK: arith.addi %[[MOVED]], %c256_i64
@mtiac.jit
def advancing(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    pointers = x + i
    for _ in range(n):
        tl.store(out + i, tl.load(pointers))
        pointers += 64


# So do pointers that move only sometimes, in a `while`.
# CHECK-LABEL: @sometimes
# CHECK-NOT: mtia.lanes
# CHECK: scf.while
# CHECK-NOT: mtia.lanes
# CHECK: "mtia.dma_in"(%{{\w+}}, %{{\w+}}, %c64_i64, %c4_i64)
@mtiac.jit
def sometimes(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    pointers = x + i
    while n > 0:
        if n % 3 == 0:
            pointers += 64
        tl.store(out + i, tl.load(pointers))
        n -= 1


# Lanes that move apart are carried in a buffer, and gathered.
# CHECK-LABEL: @spreading
# CHECK: "mtia.alloc"() {carried = true} : () -> memref<64xi64>
# CHECK: scf.for
# CHECK: "mtia.load"{{.*}} why = "its addresses or its mask are computed lane by lane"
@mtiac.jit
def spreading(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    pointers = x + i
    for _ in range(n):
        tl.store(out + i, tl.load(pointers))
        pointers += i
