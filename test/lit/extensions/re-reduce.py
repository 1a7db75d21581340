# RUN: mtiac compile %s --emit mtia | FileCheck %s

import triton
import triton.language as tl

F32 = tl.pointer_type(tl.float32)


# FP16 is widened for the network, and a scalar travels as one lane.
# CHECK-LABEL: @sums.vector_core
# CHECK: function = "convert"
# CHECK: "mtia.re_reduce"{{.*}} {direction = "right"} : (memref<1x64xf32
# CHECK: "mtia.re_reduce"{{.*}} {direction = "down"} : (memref<{{(1x)+}}i32
@triton.jit
def sums(x: tl.pointer_type(tl.float16), out: F32):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(out + i, tl.mtia.re_reduce(tl.load(x + i), direction="right"))
    tl.store(out, tl.mtia.re_reduce(tl.program_id(0), direction="down"))
