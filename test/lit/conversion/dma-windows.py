# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# Limits at both ends need no loop.
# CHECK-LABEL: @padded
# CHECK-NOT: scf.while
# CHECK: "mtia.dma_in"
@mtiac.jit
def padded(x: F32, out: F32, start: tl.int32, n: tl.int32):
    t = start + tl.arange(0, 64)
    tl.store(out + tl.arange(0, 64), tl.load(x + t, mask=(t >= 0) & (t < n), other=0.0))


# Within the loop, only an index that is negative or may wrap is divided.
# CHECK-LABEL: @flat_index
# CHECK: scf.while
# CHECK-NOT: arith.divsi
# CHECK: scf.if
# CHECK-NEXT: scf.yield
# CHECK-NEXT: else
# CHECK: arith.divsi
# CHECK: "mtia.dma_in"
@mtiac.jit
def flat_index(x: F32, out: F32, width: tl.int32):
    p = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + p, tl.load(x + p // width * 100 + p % width))
