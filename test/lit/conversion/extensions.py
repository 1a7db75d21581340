# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# A slice is a view, and moves no data.
# CHECK-LABEL: @sliced
# CHECK: "mtia.dma_in"(%[[X:\w+]],
# CHECK-NEXT: %[[PART:\w+]] = "mtia.view"(%[[X]], %c64_i64)
# CHECK-NEXT: "mtia.dma_out"(%[[PART]], %out, %c32_i64, %c4_i64)
@mtiac.jit
def sliced(x: F32, out: F32):
    tl.store(out + tl.arange(0, 32), tl.extract_slice(tl.load(x + tl.arange(0, 64)), [16], [32]))


# A broadcast is an attribute of the DMA. A sum across PEs takes the whole block, whatever this PE needs of it.
# CHECK-LABEL: @across_pes
# CHECK: "mtia.dma_in"(%[[X:\w+]], {{.*}} {direction = "right"
# CHECK: "mtia.re_reduce"(%{{\w+}}, %[[X]], %c64_i64) {direction = "down"}
@mtiac.jit
def across_pes(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.mtia.re_reduce(tl.load(x + i, direction="right"), "down"), mask=i < n)
