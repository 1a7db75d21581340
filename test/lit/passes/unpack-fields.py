# RUN: %lower %s unpack-fields | FileCheck %s

import mtiac
import mtiac.language as tl

I32 = tl.pointer_type(tl.int32)


# CHECK-LABEL: @interleaved
# CHECK: "mtia.unpack"{{.*}} {axis = 0 : i64, bits = 4 : i64, shifts = array<i64: 0, 4, 8, 12>}
# CHECK-SAME: (tensor<16xi32>) -> tensor<64xi8>
@mtiac.jit
def interleaved(x: I32, out: I32):
    words, i = tl.load(x + tl.arange(0, 16)), tl.arange(0, 64)
    words = tl.interleave(words, words)
    tl.store(out + i, tl.interleave(words, words) >> i % 4 * 4 & 15)


# CHECK-LABEL: @broadcast
# CHECK: "mtia.unpack"{{.*}} {axis = 1 : i64, bits = 2 : i64, shifts = array<i64: 0, 2, 4, 6>}
@mtiac.jit
def broadcast(x: I32, out: I32):
    i, field = tl.arange(0, 16)[:, None], tl.arange(0, 4)[None, :]
    tl.store(out + i * 4 + field, tl.load(x + i) >> field * 2 & 3)


# The third field lies in two bytes.
# CHECK-LABEL: @three_bits
# CHECK-NOT: mtia.unpack
# CHECK: return
@mtiac.jit
def three_bits(x: I32, out: I32):
    i, field = tl.arange(0, 16)[:, None], tl.arange(0, 4)[None, :]
    tl.store(out + i * 4 + field, tl.load(x + i) >> field * 3 & 7)


# CHECK-LABEL: @loaded_again
# CHECK: %[[WORDS:\w+]] = "mtia.load"{{.*}} -> tensor<8xi32>
# CHECK: "mtia.unpack"(%[[WORDS]])
@mtiac.jit
def loaded_again(x: I32, out: I32):
    k = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(out + k, tl.load(x + k // 8) >> k % 8 * 4 & 15)


# The columns wrap round at a whole number of words, so the words do.
# CHECK-LABEL: @wrapped
# CHECK: arith.remsi {{.*}} : tensor<8xi32>
# CHECK: "mtia.unpack"
@mtiac.jit
def wrapped(x: I32, out: I32, words: tl.int32):
    n = tl.program_id(0) * 64 + tl.arange(0, 64)
    column = n % (words * 8)
    tl.store(out + n, tl.load(x + column // 8) >> column % 8 * 4 & 15)
