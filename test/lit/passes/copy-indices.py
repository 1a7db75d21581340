# RUN: %lower %s schedule-dma | FileCheck %s --check-prefix=AHEAD
# RUN: %lower %s copy-indices | FileCheck %s

import mtiac
import mtiac.language as tl

F32, I32 = tl.pointer_type(tl.float32), tl.pointer_type(tl.int32)


# The scatter in front of the gather gets indices of its own, so the gather can go to the scalar core.
# CHECK-LABEL: @cleared_then_gathered
# CHECK: "mtia.dma_in"(%{{\w+}}, %[[AT:\w+]], %c16_i64, %c4_i64)
# CHECK: %[[AGAIN:\w+]] = "mtia.alloc"
# CHECK: "mtia.dma_in"(%{{\w+}}, %[[AT]], %c16_i64, %c4_i64)
# CHECK: "mtia.read"(%[[AGAIN]],
# CHECK: "mtia.dma_out"
# CHECK: "mtia.read"(%chosen,
# AHEAD-COUNT-3: "mtia.dma_in"{{.*}}core = 0
@mtiac.jit
def cleared_then_gathered(table: F32, ids: I32, marks: F32, out: F32):
    rows, columns = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None], tl.arange(0, 1024)[None, :]
    chosen = tl.load(ids + rows)
    tl.store(marks + chosen * 1024 + columns, 0.0)
    tl.store(out + rows * 1024 + columns, tl.load(table + chosen * 1024 + columns))
