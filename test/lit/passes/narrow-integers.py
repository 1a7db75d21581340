# RUN: %lower %s narrow-integers | FileCheck %s

import mtiac
import mtiac.language as tl

F16, F32, I32, U8 = (tl.pointer_type(each) for each in (tl.float16, tl.float32, tl.int32, tl.uint8))


# CHECK-LABEL: @counting
# CHECK: arith.uitofp {{.*}} tensor<64xi1> to tensor<64xf32>
# CHECK: "tt.reduce"
# CHECK: arith.addf
# CHECK: arith.fptosi {{.*}} f32 to i32
@mtiac.jit
def counting(x: F32, out: I32):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 64)) > 0))


# CHECK-LABEL: @argmax
# CHECK: arith.select {{.*}} tensor<64xf32>
# CHECK: arith.minnumf
@mtiac.jit
def argmax(x: F32, out: I32):
    tl.store(out, tl.argmax(tl.load(x + tl.arange(0, 64)), 0))


# FP32 would round these.
# CHECK-LABEL: @large
# CHECK-NOT: f32
# CHECK: return
@mtiac.jit
def large(x: I32, out: I32):
    tl.store(out, tl.sum(tl.load(x + tl.arange(0, 64)) & 0xFFFFF))


# CHECK-LABEL: @nibbles
# CHECK: arith.shrui {{.*}} tensor<64xi8>
# CHECK: arith.sitofp {{.*}} tensor<64xi8> to
@mtiac.jit
def nibbles(x: U8, out: F16):
    i = tl.arange(0, 64)
    tl.store(out + i, ((tl.load(x + i).to(tl.int32) >> 4) - 8).to(tl.float16))
