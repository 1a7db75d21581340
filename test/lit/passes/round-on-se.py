# RUN: %lower %s round-on-se | FileCheck %s

import mtiac
import mtiac.language as tl
from mtiac.language.extra import libdevice

F32, I8 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int8)


# CHECK-LABEL: @clamped
# CHECK-NOT: math.roundeven
# CHECK: arith.fptosi {{.*}} {in_range = true}
@mtiac.jit
def clamped(x: F32, out: I8):
    i = tl.arange(0, 128)
    tl.store(out + i, tl.clamp(libdevice.rint(tl.load(x + i)), -127, 127).to(tl.int8))


# CHECK-LABEL: @scaled_by_its_largest
# CHECK: arith.fptosi {{.*}} {in_range = true}
@mtiac.jit
def scaled_by_its_largest(x: F32, out: I8):
    i = tl.arange(0, 128)
    row = tl.load(x + i)
    tl.store(out + i, (row / (tl.maximum(tl.max(tl.abs(row)), 1e-10) / 127)).to(tl.int8))


# CHECK-LABEL: @scaled_by_another
# CHECK-NOT: in_range
# CHECK: return
@mtiac.jit
def scaled_by_another(x: F32, out: I8):
    i = tl.arange(0, 128)
    tl.store(out + i, (tl.load(x + 128 + i) / (tl.maximum(tl.max(tl.abs(tl.load(x + i))), 1e-10) / 127)).to(tl.int8))


# CHECK-LABEL: @unbounded
# CHECK: arith.bitcast
# CHECK: arith.trunci {{.*}} tensor<128xi32> to tensor<128xi8>
@mtiac.jit
def unbounded(x: F32, out: I8):
    i = tl.arange(0, 128)
    tl.store(out + i, libdevice.round(tl.load(x + i)).to(tl.int8))


# CHECK-LABEL: @saturated
# CHECK: %[[X:.*]] = "mtia.load"
# CHECK: math.fma %[[X]],
# CHECK: arith.fptosi {{.*}} {in_range = true}
@mtiac.jit
def saturated(x: F32, out: I8):
    i = tl.arange(0, 128)
    row = tl.load(x + i)
    tl.store(out + i, libdevice.rint(tl.minimum(tl.maximum(tl.where(row == row, row, 0.0), -128), 127)).to(tl.int8))


# CHECK-LABEL: @tested
# CHECK: math.absf
# CHECK: "tt.reduce"
# CHECK: scf.if
# CHECK-NEXT: arith.fptosi {{.*}} {in_range = true}
# CHECK: } else {
# CHECK: arith.trunci
@mtiac.jit
def tested(x: F32, out: I8):
    i = tl.arange(0, 512)
    tl.store(out + i, tl.load(x + i).to(tl.int8))
