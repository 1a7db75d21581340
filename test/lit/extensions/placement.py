# RUN: mtiac compile %s -k where --emit tt | FileCheck %s --check-prefix=TT
# RUN: mtiac compile %s -k where --emit tt -O pid_mapping=linear | FileCheck %s --check-prefix=LINEAR
# RUN: mtiac run %s | FileCheck %s

import numpy as np
import triton
import triton.language as tl


@triton.jit
def backwards(pe, turn, pes, programs):
    return turn * pes + pes - 1 - pe


# TT: func.func @where
# TT-NEXT: "tt.pid_mapping"
# TT: "tt.pid_mapping_return"
# LINEAR: func.func @where
# LINEAR-NOT: tt.pid_mapping
@triton.jit
def where(out):
    tl.store(out + tl.program_id(0), tl.mtia.get_pe_id(0) * 10 + tl.mtia.get_pe_id(1))


out = np.zeros(8, np.int32)
run = where[(8,)](out, pid_mapping=backwards, tile_height=2, tile_width=2, base_pe=9)
# CHECK: [11, 10, 1, 0, 11, 10, 1, 0] on [9, 10, 17, 18]
print(out.tolist(), "on", np.flatnonzero(run.report.pe_cycles).tolist())
