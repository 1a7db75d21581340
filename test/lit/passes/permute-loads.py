# RUN: %lower %s permute-loads | FileCheck %s

import mtiac
import mtiac.language as tl

F32, I32 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int32)


# CHECK-LABEL: @repeated
# CHECK: "mtia.load"{{.*}} -> tensor<32xf32>
# CHECK: "tt.broadcast"{{.*}} -> tensor<32x2xf32>
# CHECK-NOT: arith.select
# CHECK: "mtia.store"
@mtiac.jit
def repeated(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i // 2, mask=i // 2 < n))


# The mask may end between the repeats of an element.
# CHECK-LABEL: @cut_short
# CHECK: "mtia.load"{{.*}} -> tensor<8xf32>
# CHECK: arith.select
@mtiac.jit
def cut_short(x: F32, out: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i // 8, mask=i < n))


# Swapped neighbours come from the load that the kernel has anyway.
# CHECK-LABEL: @swapped
# CHECK: "mtia.load"
# CHECK-NOT: "mtia.load"
# CHECK: "tt.join"
# CHECK: "mtia.store"
@mtiac.jit
def swapped(x: F32, out: F32):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(out + i, tl.load(x + i) * tl.load(x + (i ^ 1)))


# A gather finds its runs in the load of its indices, which must therefore stay.
# CHECK-LABEL: @pages
# CHECK-NOT: tt.reshape
# CHECK: return
@mtiac.jit
def pages(x: F32, table: I32, out: F32):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + tl.load(table + i // 16) * 16 + i % 16))
