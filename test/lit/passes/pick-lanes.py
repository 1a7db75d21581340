# RUN: %lower %s pick-lanes | FileCheck %s

import mtiac
import mtiac.language as tl

F32 = tl.pointer_type(tl.float32)


# CHECK-LABEL: @written
# CHECK: "mtia.select_within"({{.*}}) {axis = 1 : i64, outside = false}
@mtiac.jit
def written(x: F32, column: tl.int32):
    i = tl.arange(0, 16)
    at = x + i[:, None] * 16 + i
    tl.store(at, tl.where((i != column)[None, :], tl.load(at), 0.0))


# CHECK-LABEL: @read
# CHECK: %[[LANE:\w+]] = "tt.extract_slice"
# CHECK: "tt.unsplat"(%[[LANE]])
@mtiac.jit
def read(x: F32, out: F32, label: tl.int32):
    i = tl.arange(0, 64)
    tl.store(out, tl.sum(tl.where(i == label, tl.load(x + i), 0.0)))


# The logarithm is taken only by the program whose block holds the label.
# CHECK-LABEL: @seldom
# CHECK: scf.if
# CHECK-NEXT: math.log
# CHECK: "mtia.select_within"
@mtiac.jit
def seldom(x: F32, label: tl.int32, y: tl.float32):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(x + i, tl.where(i == label, tl.log(y), tl.load(x + i)))
