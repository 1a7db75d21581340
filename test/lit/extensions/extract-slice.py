# RUN: mtiac compile %s -k window --emit mtia | FileCheck %s
# RUN: not mtiac compile %s -k outside --emit tt 2>&1 | FileCheck %s --check-prefix=REFUSED

import triton
import triton.language as tl

F32 = tl.pointer_type(tl.float32)


# The offset is checked, and the store reads the loaded block in place.
# CHECK-LABEL: @window.vector_core
# CHECK-DAG: %[[WHOLE:\w+]] = "mtia.front"
# CHECK-DAG: must be from 0 to 48
# CHECK: %[[PART:\w+]] = "mtia.view"(%[[WHOLE]],
# CHECK: "mtia.dma_out"(%[[PART]],
@triton.jit
def window(x: F32, out: F32, start: tl.int32):
    whole = tl.load(x + tl.program_id(0) * 64 + tl.arange(0, 64))
    tl.store(out + tl.program_id(0) * 16 + tl.arange(0, 16), tl.extract_slice(whole, [start], [16]))


# REFUSED: extract-slice.py:[[# @LINE + 3]]:5: error: {{.*}} must be from 0 to 48, not 49
@triton.jit
def outside(x: F32):
    tl.extract_slice(tl.load(x + tl.arange(0, 64)), [49], [16])
