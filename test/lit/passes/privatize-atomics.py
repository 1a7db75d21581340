# RUN: %lower %s privatize-atomics | FileCheck %s

import mtiac
import mtiac.language as tl

F16, I32 = tl.pointer_type(tl.float16), tl.pointer_type(tl.int32)


# The copy is in FP32. What falls outside it is updated as before, and all PEs merge the copies after their programs.
# CHECK-LABEL: @sums
# CHECK: %[[COPY:\w+]] = "mtia.alloc"() : () -> memref<16384xf32>
# CHECK: "mtia.unary"(%[[COPY]],{{.*}}function = "fill"
# CHECK: "mtia.view"(%[[COPY]],
# CHECK: "mtia.binary"
# CHECK: } else {
# CHECK: "mtia.update"
# CHECK: } {programs =
# CHECK: "mtia.dma_out"(%[[COPY]],
# CHECK: "tt.barrier"() {all_pes = true}
# CHECK: "mtia.dma_in"
# CHECK: "mtia.store"{{.*}} why = "it merges the PEs' copies"
@mtiac.jit
def sums(x: F16, out: F16):
    i = tl.arange(0, 64)
    tl.atomic_add(out + i, tl.load(x + tl.program_id(0) * 64 + i))


# Old values that are used, a load, a store, and two kinds of update each rule a copy out.
# CHECK-LABEL: @shared
# CHECK-NOT: all_pes
# CHECK: return
@mtiac.jit
def shared(used: I32, loaded: I32, stored: I32, mixed: I32):
    tl.store(stored, tl.atomic_add(used, 1) + tl.load(loaded))
    tl.atomic_add(loaded, 1)
    tl.atomic_add(stored, 1)
    tl.atomic_add(mixed, 1)
    tl.atomic_max(mixed, 1)
