# RUN: mtiac compile %s --emit mtia | FileCheck %s

import triton
import triton.language as tl

F32 = tl.pointer_type(tl.float32)


# The copy crosses to the vector core in a CB.
# CHECK-LABEL: @exchange.scalar_core
# CHECK: "mtia.copy"
# CHECK-NEXT: "mtia.push"() {bytes = 256 : i64, cb = [[CB:[0-9]+]] :
# CHECK-LABEL: @exchange.vector_core
# CHECK: "mtia.front"() {cb = [[CB]] :
# The store has finished before the barrier, and the load does not pass it.
# CHECK: "mtia.dma_out"
# CHECK: "mtia.drain"() {unit = "dma_out"}
# CHECK-NEXT: "tt.barrier"() {all_pes = true}
# CHECK: "mtia.dma_in"
@triton.jit
def exchange(x: F32, shared: F32, out: F32):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    with tl.mtia.on_core(0):
        loaded = tl.load(x + i)
        handed, doubled = tl.copy(loaded), loaded * 2
    tl.store(shared + i, handed)
    tl.pe_runtime_barrier()
    tl.store(out + i, doubled + tl.load(shared + tl.arange(0, 64)))
