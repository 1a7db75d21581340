# RUN: mtiac compile %s --emit tt | FileCheck %s

import ctypes

import numpy as np
import triton
import triton.language as tl

import mtiac


class Span(ctypes.Structure):
    _fields_ = (("data", ctypes.POINTER(ctypes.c_float)), ("sizes", ctypes.c_uint16 * 2), ("extra", ctypes.c_void_p))


# Each field is an argument of its declared type. A pointer into a known array has an alias group.
# CHECK: func.func @fill
# CHECK-SAME: tt.alias_group = 0 : i64, {{[^%]*}}tt.name = "span.data", tt.type = "*fp32"
# CHECK-SAME: tt.name = "span.sizes.0", tt.type = "u16"
# CHECK-SAME: tt.name = "span.sizes.1", tt.type = "u16"
# CHECK-SAME: {tt.divisibility = 16 : i64, tt.name = "span.extra", tt.type = "*u8"}
@triton.jit
def fill(span):
    tl.store(span.data, span.sizes[1])


x = np.zeros(4, np.float32)
fill[(1,)](Span(ctypes.cast(mtiac.register(x), ctypes.POINTER(ctypes.c_float)), (2, 3)))
