# RUN: mtiac compile %s -k shared --emit mtia | FileCheck %s
# RUN: not mtiac compile %s -k scattered --emit mtia 2>&1 | FileCheck %s --check-prefix=REFUSED

import triton
import triton.language as tl

F32 = tl.pointer_type(tl.float32)


# Broadcasts run ahead like other loads, also one whose data nothing uses. A store's sum is made first.
# CHECK-LABEL: @shared.scalar_core
# CHECK: "mtia.dma_in"{{.*}} {direction = "right"
# CHECK: "mtia.dma_in"{{.*}} {direction = "down"
# CHECK-LABEL: @shared.vector_core
# CHECK: "mtia.re_reduce"{{.*}} {direction = "down"}
# CHECK: "mtia.dma_out"
@triton.jit
def shared(x: F32, out: F32, n: tl.int32):
    for k in range(n):
        i = k * 64 + tl.arange(0, 64)
        block = tl.load(x + i, direction="right")
        tl.consume(x + i, direction="down")
        tl.store(out + i, block, direction="down")


# REFUSED: directions.py:[[# @LINE + 4]]:5: error: this load cannot be broadcast
@triton.jit
def scattered(x: F32):
    i = tl.arange(0, 64)
    tl.consume(x + i * i, direction="right")
