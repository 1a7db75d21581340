# RUN: %lower %s merge-programs | FileCheck %s

import mtiac
import mtiac.language as tl

F32, I32 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int32)


# The scalar load becomes a vector's, and the sum is along the second dimension. The shared row is loaded as it was.
# CHECK-LABEL: @rows
# CHECK: "mtia.run_length"() {axis = 0 : i64, is_fixed = false, width = [[#WIDTH:]] : i64}
# CHECK-NOT: scf.while
# CHECK: "mtia.load"{{.*}} -> tensor<[[#WIDTH]]xi32>
# CHECK: "mtia.load"{{.*}} -> tensor<[[#WIDTH]]x128xf32>
# CHECK: "mtia.load"{{.*}} -> tensor<128xf32>
# CHECK: }) {axis = 1 : i64,
@mtiac.jit
def rows(x: F32, row_of: I32, gain: F32, out: F32):
    i, row = tl.arange(0, 128), tl.load(row_of + tl.program_id(0))
    tl.store(out + tl.program_id(0), tl.sum(tl.load(x + row * 128 + i) * tl.load(gain + i)))


# A run ends before the first program that would take the other branch.
# CHECK-LABEL: @early_return
# CHECK: scf.while
# CHECK: scf.while
# CHECK: scf.if
# CHECK: "mtia.store"{{.*}}x64xf32>
# CHECK: {programs = "runs"}
@mtiac.jit
def early_return(x: F32, n: tl.int32):
    if tl.program_id(0) >= n:
        return
    tl.store(x + tl.program_id(0) * 64 + tl.arange(0, 64), 1.0)


# The length that is loaded behind the return cannot be had early, but it is the same for all. So the mask decides.
# CHECK-LABEL: @late_length
# CHECK: run_length
@mtiac.jit
def late_length(x: F32, length: I32, n: tl.int32):
    if n > 0:
        i = tl.program_id(0) * 64 + tl.arange(0, 64)
        tl.store(x + i, 1.0, mask=(tl.load(length) > 0) | (i < n))


# Tokens go to slots of their own, and a token's heads lie together.
# CHECK-LABEL: @heads
# CHECK: "mtia.run_length"() {axis = 1
@mtiac.jit
def heads(x: F32, slots: I32, cache: F32):
    token, i = tl.program_id(0), tl.program_id(1) * 64 + tl.arange(0, 64)
    tl.store(cache + tl.load(slots + token) * 512 + i, tl.load(x + token * 512 + i))


# CHECK-LABEL: @large
# CHECK-NOT: run_length
@mtiac.jit
def large(x: F32):
    tl.store(x + tl.program_id(0) * 4096 + tl.arange(0, 4096), 1.0)


# CHECK-LABEL: @waits
# CHECK-NOT: run_length
@mtiac.jit
def waits(turn: I32):
    while tl.load(turn, volatile=True) != tl.program_id(0):
        pass
    tl.store(turn, tl.program_id(0) + 1)
