# RUN: %lower %s convert-tt-to-mtia | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# A print is a message for each lane, with the program's ids, the lane's index and the value's bits.
# CHECK-LABEL: @printing
# CHECK: scf.for %[[I:\w+]] = %c0_i64 to %c4_i64
# CHECK: arith.bitcast {{.*}} : f32 to i32
# CHECK: "mtia.message"({{.*}}, %[[I]], %{{\w+}}) {template = "pid ({}, {}, {}) idx ({}) x{{.*}}", trap = false
@mtiac.jit
def printing(x: F32):
    tl.device_print("x", tl.load(x + tl.arange(0, 4)))


# An assertion traps on the first false lane. Braces in its text are no fields.
# CHECK-LABEL: @asserting
# CHECK: scf.for
# CHECK: scf.if
# CHECK-NEXT: "mtia.message"() {template = "device assertion failed: {{[{][{]x[}][}]}} > 0", trap = true
@mtiac.jit
def asserting(x: F32):
    tl.device_assert(tl.load(x + tl.arange(0, 4)) > 0, "{x} > 0")
