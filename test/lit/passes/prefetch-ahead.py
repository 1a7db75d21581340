# RUN: %lower %s prefetch-ahead prefetch_ahead=2 | FileCheck %s

import mtiac
import mtiac.language as tl

F32, I64 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int64)


# One PE of those that share the block prefetches it, two turns early and only if the loop gets that far.
# CHECK-LABEL: @stepping
# CHECK: scf.for %first =
# CHECK: scf.if
# CHECK-NEXT: arith.addi %first, %c512_i64
# CHECK: "mtia.prefetch"(%{{\w+}}, %c1024_i64, %c1_i64)
# CHECK: "mtia.dma_in"
@mtiac.jit
def stepping(x: F32, out: F32, n: tl.int64):
    i, total = tl.arange(0, 256), tl.zeros((256,), tl.float32)
    for first in range(0, n, 256):
        total += tl.load(x + first + i, direction="down")
    tl.store(out + i, total)


# Where a later turn will load is not known yet.
# CHECK-LABEL: @chained
# CHECK-NOT: mtia.prefetch
@mtiac.jit
def chained(x: F32, links: I64, out: F32, n: tl.int64):
    i, total, place = tl.arange(0, 256), tl.zeros((256,), tl.float32), n
    for turn in range(n):
        total += tl.load(x + place + turn + i)
        place = tl.load(links + place)
    tl.store(out + i, total)
