# RUN: %lower %s look-up-tables | FileCheck %s

import mtiac
import mtiac.language as tl

F32, U8 = tl.pointer_type(tl.float32), tl.pointer_type(tl.uint8)


# CHECK-LABEL: @loaded
# CHECK: "mtia.table"{{.*}} -> tensor<4xf32>
# CHECK-COUNT-3: arith.select {{.*}} tensor<256xf32>
@mtiac.jit
def loaded(x: U8, table: F32, out: F32):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(table + (tl.load(x + i) & 3)))


# The indices are searched only if the array is too short to have an entry for each.
# CHECK-LABEL: @larger
# CHECK: scf.if
# CHECK-NEXT: scf.yield
# CHECK-COUNT-2: "tt.reduce"
# CHECK: "mtia.table"{{.*}} -> tensor<256xf32>
# CHECK: "tt.gather"
@mtiac.jit
def larger(x: U8, table: F32, out: F32):
    i = tl.arange(0, 256)
    tl.store(out + i, tl.load(table + tl.load(x + i)))


# CHECK-LABEL: @chained
# CHECK-COUNT-3: arith.cmpi ne
# CHECK-NOT: arith.cmpi
# CHECK: return
@mtiac.jit
def chained(x: U8, out: F32):
    i = tl.arange(0, 256)
    code, value = tl.load(x + i) & 7, tl.zeros([256], tl.float32)
    for n in tl.static_range(8):
        value = tl.where(code == n, n * n, value)
    tl.store(out + i, value)
