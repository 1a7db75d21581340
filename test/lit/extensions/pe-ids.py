# RUN: mtiac compile %s --emit tt | FileCheck %s

import triton
import triton.language as tl

F32 = tl.pointer_type(tl.float32)


# PEs are numbered row by row, so the row is a quotient by the columns and the column a remainder.
# CHECK: "mtia.pe_id"
# CHECK: slot = "pe_columns"
# CHECK: arith.divsi
# CHECK: slot = "pe_columns"
# CHECK: arith.remsi
# CHECK: slot = "pe_rows"
@triton.jit
def place(out: F32):
    tl.store(out, tl.mtia.get_pe_id(0))
    tl.store(out + 1, tl.mtia.get_pe_id(1))
    tl.store(out + 2, tl.mtia.get_pe_grid_size(0))
