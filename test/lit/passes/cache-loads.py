# RUN: %lower %s cache-loads | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# Programs come back to the same rows of the bias. It is fetched only on a miss, and always copied from the cache.
# CHECK-LABEL: @repeating
# CHECK: %[[CACHE:\w+]] = "mtia.alloc"() : () -> memref<12288xf32>
# CHECK: %[[PLACE:\w+]] = "mtia.view"(%[[CACHE]],
# CHECK-NEXT: "mtia.dma_in"(%[[PLACE]],
# CHECK-COUNT-3: "mtia.write"
# CHECK-NEXT: }
# CHECK: %[[ROW:\w+]] = "mtia.view"(%[[CACHE]],
# CHECK-NEXT: "mtia.copy"(%{{\w+}}, %[[ROW]], %c256_i64)
@mtiac.jit
def repeating(bias: F32, out: F32):
    i, program = tl.arange(0, 256), tl.program_id(0)
    tl.store(out + program * 256 + i, tl.load(bias + program % 8 * 256 + i))


# Two loops over one row share a cache.
# CHECK-LABEL: @two_passes
# CHECK: %[[CACHE:\w+]] = "mtia.alloc"() : () -> memref<12288xf32>
# CHECK: "mtia.view"(%[[CACHE]],
# CHECK: "mtia.reduce"
# CHECK: scf.for
# CHECK: "mtia.view"(%[[CACHE]],
@mtiac.jit
def two_passes(x: F32, out: F32, n: tl.int32):
    i, total = tl.program_id(0) * n + tl.arange(0, 256), 0.0
    for first in range(0, n, 256):
        total += tl.sum(tl.load(x + first + i), 0)
    for first in range(0, n, 256):
        tl.store(out + first + i, tl.load(x + first + i) * total)


# Each program has its own row of `x`, and the rows of `out` come back but may have changed.
# CHECK-LABEL: @not_cached
# CHECK-NOT: memref<12288xf32>
# CHECK: return
@mtiac.jit
def not_cached(x: F32, out: F32):
    i, program = tl.arange(0, 256), tl.program_id(0)
    tl.store(out + program * 256 + i, tl.load(x + program * 256 + i) + tl.load(out + program % 8 * 256 + i))
