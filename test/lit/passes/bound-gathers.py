# RUN: %lower %s convert-tt-to-mtia | FileCheck %s --check-prefix=ROWS
# RUN: %lower %s bound-gathers | FileCheck %s

import mtiac
import mtiac.language as tl

F16, I32 = tl.pointer_type(tl.float16), tl.pointer_type(tl.int32)


# CHECK: %[[DEAD:\w+]] = "mtia.dead_tail"
# CHECK: %[[COUNT:\w+]] = arith.subi %c64_i64, %[[DEAD]]
# CHECK: "tt.dot"
# CHECK: "mtia.prefix"(%[[COUNT]]) {axis = 0
# ROWS: %[[COUNT:\w+]] = arith.subi %c64_i64,
# ROWS: "mtia.matmul"({{.*}}, %[[COUNT]], %c32_i64, %c32_i64)
@mtiac.jit
def routed(a: F16, b: F16, tokens: I32, out: F16, valid: tl.int32):
    rows, k = tl.load(tokens + tl.arange(0, 64))[:, None], tl.arange(0, 32)
    live, total = rows < valid, tl.zeros((64, 32), tl.float32)
    for _ in range(valid):
        total += tl.dot(tl.load(a + rows * 32 + k, mask=live), tl.load(b + k[:, None] * 32 + k))
    tl.store(out + rows * 32 + k, total, mask=live)
