# RUN: %lower %s check-masked-loads check=1 | FileCheck %s

import mtiac
import mtiac.language as tl

F32, I32 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int32)


# The store's mask is not the load's, so it is checked first.
# CHECK-LABEL: @stored
# CHECK: "tt.assert"{{.*}} of the load at check-masked-loads.py:{{[0-9]+}} reaches a store
# CHECK-NEXT: "tt.store"
@mtiac.jit
def stored(x: F32, n: tl.int32, m: tl.int32):
    i = tl.arange(0, 64)
    tl.store(x + i, tl.exp(tl.load(x + i, mask=i < n)), mask=i < m)


# CHECK-LABEL: @used_as_address
# CHECK: "tt.assert"{{.*}} reaches an address
# CHECK-NEXT: "tt.load"
@mtiac.jit
def used_as_address(x: F32, ids: I32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(x + i, tl.load(x + tl.load(ids + i, mask=i < n)))


# Under the load's own mask, or with `other`, there is nothing to check.
# CHECK-LABEL: @safe
# CHECK-NOT: tt.assert
# CHECK: return
@mtiac.jit
def safe(x: F32, n: tl.int32):
    i = tl.arange(0, 64)
    tl.store(x + i, tl.exp(tl.load(x + i, mask=i < n)), mask=i < n)
    tl.store(x + i, tl.load(x + i, mask=i < n, other=0.0))
